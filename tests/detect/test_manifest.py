import pytest

from debgen.base.errors import UserError
from debgen.formats.target_id import Target
from debgen.packs import manifest

TEXT = "format 1\ntargets gfx1010 gfx10-3-generic\ncolour blue\n"


def test_a_manifest_is_read_past_lines_of_unknown_kinds():
    assert manifest.parse_common_targets(TEXT, "packs") == (
        Target("gfx1010"),
        Target("gfx10-3-generic"),
    )


@pytest.mark.parametrize("text", ["", TEXT.replace("format 1", "format 2")])
def test_another_format_is_refused(text):
    with pytest.raises(UserError, match=r"^packs: not a manifest of format 1; upgrade"):
        manifest.parse_common_targets(text, "packs")


def test_the_files_of_packs_read_back():
    groups = {"gfx9-cdna": (Target.parse("gfx90a:xnack+"),), "gfx10": (Target("gfx1030"),)}
    files = manifest.packs_files("libfoo0", "T", groups, [Target("gfx1200")])
    directory = "usr/share/amdgpu-variants/libfoo0/T"
    assert manifest.parse_groups(files[f"{directory}/groups"]) == groups
    assert manifest.parse_common_targets(files[f"{directory}/packs"], "packs") == (
        Target("gfx1200"),
    )
