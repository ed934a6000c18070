"""debgen generate: what it keeps, what it protects, and how it fails."""

import subprocess

import pytest

from tests.source.conftest import drop_gfx8, snapshot
from tests.source.test_init import stanzas
from tests.support import toy
from tests.support.cli import ROOT, debgen
from tests.support.needs import need_tools

EXAMPLES = sorted(path for path in (ROOT / "debian-examples").iterdir() if path.is_dir())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_examples_are_current(example):
    debgen("generate", "--check", example)


def test_the_maintainers_text_stays(unsplit):
    before = (unsplit / "debian/control").read_text()
    debgen("init", unsplit)
    after = (unsplit / "debian/control").read_text().replace(" dh-sequence-debgen,", "")
    assert after.startswith(before[: before.index("Package: libtoy0")])
    assert after.endswith(before[before.index("\n# The maintainer") :])


def test_relations_and_description_are_edited_in_one_place(split):
    path = split / "debian/control"
    new = "Recommends: extra\nBreaks: old (<< 2)\nDescription: a better summary\n"
    path.write_text(path.read_text().replace("Description: stand-in for a GPU library\n", new))
    debgen("generate", split)
    variant = stanzas(split)["libtoy0-gfx10"]
    assert variant["Description"].startswith("a better summary (gfx10")
    assert "debgen:Description" not in variant["Description"]
    common = stanzas(split)["libtoy0-common"]
    assert (common["Recommends"], common["Breaks"]) == ("extra", "old (<< 2)")


def test_an_exclusive_virtual_package_does_not_set_variants_at_odds(unsplit):
    fields = "Package: libtoy0\nProvides: toy-api\nConflicts: toy-api\nReplaces: toy-api\n"
    fields += "Build-Profiles: <!a> <b>\n"
    toy.edit(unsplit / "debian/control", "Package: libtoy0\n", fields)
    debgen("init", unsplit)
    variant = stanzas(unsplit)["libtoy0-gfx8"]
    assert "toy-api" not in variant.dump() + stanzas(unsplit)["libtoy0-common"].dump()
    assert variant["Build-Profiles"] == "<!a> <b>"


def test_a_second_run_touches_nothing(split):
    times = {path: path.stat().st_mtime_ns for path in split.rglob("*")}
    assert "up to date" in debgen("generate", cwd=split / "debian/source").stderr
    assert {path: path.stat().st_mtime_ns for path in split.rglob("*")} == times


def test_diff_and_check_write_nothing_and_the_diff_applies(split):
    need_tools("patch")
    drop_gfx8(split)
    before = snapshot(split)
    assert "debian/control: stale" in debgen("generate", "--check", split, status=1).stderr
    diff = debgen("generate", "--diff", split).stdout
    assert snapshot(split) == before
    subprocess.run(["patch", "-sp1"], input=diff, text=True, cwd=split, check=True)
    debgen("generate", "--check", split)


def test_hand_edits_are_never_overwritten_silently(split):
    clean = snapshot(split)
    toy.edit(split / "debian/control", "amdgpu-code-gfx8", "amdgpu-code-gfx8, mine")
    line = (split / "debian/control").read_text().split("\n").index("Package: libtoy0-gfx8") + 1
    place = f"debian/control:{line}: the stanza for libtoy0-gfx8"
    edited = snapshot(split)
    error = debgen("generate", split, status=2).stderr
    assert place in error and "--force" in error
    assert "edited by hand" in debgen("generate", "--check", split, status=1).stderr
    debgen("revert", split, status=2)
    assert snapshot(split) == edited
    debgen("generate", "--force", split)
    assert snapshot(split) == clean


def test_an_edited_stanza_is_not_removed_silently(split):
    toy.edit(split / "debian/control", "amdgpu-code-gfx8", "amdgpu-code-gfx8, mine")
    drop_gfx8(split)
    assert "the stanza for libtoy0-gfx8" in debgen("generate", split, status=2).stderr


def test_a_package_of_the_maintainers_is_not_taken_over(unsplit):
    toy.edit(unsplit / "debian/control", "Package: libtoy-dev", "Package: libtoy0-common")
    error = debgen("init", "--package=libtoy0", unsplit, status=2).stderr
    assert "the stanza for libtoy0-common is in the way" in error and "--force" not in error


def test_a_template_override(split):
    override = split / "debian/debgen/templates/common.control"
    override.parent.mkdir()
    override.write_text('{% include "default/common.control" %}\n More on {{ package }}.\n')
    debgen("generate", split)
    assert stanzas(split)["libtoy0-common"]["Description"].endswith("\n More on libtoy0.")

    for mistake in ("{{ pakage }}", "{% if %}", "{{ package.__class__.__mro__ }}"):
        override.write_text(f"fine\n{mistake}\n")
        assert "templates/common.control:2: " in debgen("generate", split, status=2).stderr
    override.rename(override.with_name("Common.control"))
    assert "the templates are common.control, " in debgen("generate", split, status=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("rules", "override_dh_installdocs:\n\tdh_installdocs --link-doc=a", "rules:5: a group"),
        ("control.in", "Source: toy", "control.in: debian/control loses the split"),
    ],
)  # fmt: skip
def test_what_the_split_changes_the_meaning_of_is_pointed_out(unsplit, name, text, message):
    path = unsplit / "debian" / name
    path.write_text(path.read_text().replace("%:", f"{text}\n%:") if name == "rules" else text)
    assert f"warning: debian/{message}" in debgen("init", unsplit).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("soname:", "sonname:", ':7: unknown key "sonname"; did you mean "soname"?'),
        ("gfx9-cdna", "gfx9-cnda", ':9: unknown group "gfx9-cnda"; did you mean "gfx9-cdna"?'),
        ("gfx11]", "gfx11, gfx9]", ":9: gfx900 is in two groups, gfx9-gcn and gfx9; "),
        ("format: 2", "format: 3", ":2: format 3 is newer"),
        ("format: 2", "format: 2\nformat: 2", ':3: "format" is given twice'),
        ("1.0-2", '"1.0-2), evil (= 1"', ":6: '1.0-2), evil (= 1' is not valid"),
        ("format: 2", "format: 2\narchmap: debian/../../x", ":3: 'debian/../../x' is not valid"),
        ("format: 2", "format: 2\nhooks:\n\tbuild: x", ":4: invalid YAML"),
        ("format: 2", "format: 2\nx: &a [1]\ny: [*a, *a]", ":4: YAML aliases are not supported"),
        ("format: 2", "format: 2\nx: " + "[" * 50, ":3: nested more than 16 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_config(split, old, new, message):
    toy.edit(split / "debian/debgen.yaml", old, new)
    before = snapshot(split)
    assert f"debian/debgen.yaml{message}" in debgen("generate", split, status=2).stderr
    assert snapshot(split) == before


@pytest.mark.parametrize("link", ["debian/debgen", "debian/control", "debian"])
def test_nothing_is_written_through_a_link(split, tmp_path, link):
    outside = (split / link).rename(tmp_path / "outside")
    (split / link).symlink_to(outside)
    drop_gfx8(split)
    before = snapshot(tmp_path)
    assert f"{link}: refusing to write through" in debgen("generate", split, status=2).stderr
    assert snapshot(tmp_path) == before


def test_a_link_to_a_file_in_debian_is_followed_and_kept(unsplit):
    link = unsplit / "debian/control"
    target = link.rename(unsplit / "debian/control.rocm")
    link.symlink_to(target.name)
    before = snapshot(unsplit)
    debgen("init", unsplit)
    assert link.is_symlink() and "Package: libtoy0-gfx10" in target.read_text()
    debgen("generate", "--check", unsplit)
    debgen("revert", unsplit)
    assert snapshot(unsplit) == before


def test_the_state_file_cannot_name_files_outside(split):
    toy.edit(split / "debian/debgen/state.json", '"files": {}', '"files": {"debian/../toy.c": ""}')
    debgen("generate", "--force", split, status=2)
    assert (split / "toy.c").exists()


def test_the_state_file_cannot_add_a_field(split):
    toy.release(split)
    toy.edit(split / "debian/debgen/state.json", '"libtoy0-gfx8":', '"a1\\nEssential: yes":')
    assert "state.json: this file is damaged" in debgen("revert", split, status=2).stderr
