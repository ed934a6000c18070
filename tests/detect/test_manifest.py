import pytest

from debgen.base.errors import UserError
from debgen.formats.target_id import Target
from debgen.packs import manifest

TEXT = """format 1
group gfx10
targets gfx1010 gfx10-3-generic
colour blue
link\tlibfoo.so.0-T\t/usr/lib/T/lib foo.so.0\t/usr/lib/T/gfx10/lib foo.so.0
"""


def test_a_manifest_is_read_past_lines_of_unknown_kinds():
    found = manifest.parse(TEXT, "gfx10.manifest")
    assert (found.group, found.targets) == ("gfx10", (Target("gfx1010"), Target("gfx10-3-generic")))
    paths = ("/usr/lib/T/lib foo.so.0", "/usr/lib/T/gfx10/lib foo.so.0")
    assert found.links == (manifest.Link("libfoo.so.0-T", *paths, line=5),)


@pytest.mark.parametrize("text", ["", TEXT.replace("format 1", "format 2")])
def test_another_format_is_refused(text):
    with pytest.raises(UserError, match=r"^gfx10\.manifest: not a manifest of format 1; upgrade"):
        manifest.parse(text, "gfx10.manifest")


def test_the_files_of_packs_read_back():
    groups = {"gfx9-cdna": (Target.parse("gfx90a:xnack+"),), "gfx10": (Target("gfx1030"),)}
    files = manifest.packs_files("libfoo0", "T", groups, [Target("gfx1200")])
    directory = "usr/share/amdgpu-variants/libfoo0/T"
    assert manifest.parse_groups(files[f"{directory}/groups"]) == groups
    assert manifest.parse(files[f"{directory}/packs"], "packs").targets == (Target("gfx1200"),)
