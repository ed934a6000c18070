"""debgen generate: what it keeps, what it protects, and how it fails."""

import subprocess

import pytest

from tests.source.conftest import snapshot
from tests.source.test_init import stanzas
from tests.support import toy
from tests.support.cli import ROOT, debgen
from tests.support.needs import need_tools

EXAMPLES = sorted(path for path in (ROOT / "debian-examples").iterdir() if path.is_dir())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_examples_are_current(example):
    debgen("generate", "--check", example)


def test_generated_shell_passes_shellcheck():
    need_tools("shellcheck")
    example = ROOT / "debian-examples/hipdemo-rebuild"
    files = (path for path in (example / "debian").rglob("*") if path.is_file())
    scripts = [path for path in files if path.read_bytes().startswith(b"#!/bin/sh")]
    assert {"select", "gpu-variant"} <= {path.name for path in scripts}
    subprocess.run(["shellcheck", *scripts], check=True)


def test_the_maintainers_text_stays(unsplit):
    before = (unsplit / "debian/control").read_text()
    debgen("init", unsplit)
    after = (unsplit / "debian/control").read_text()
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
    assert (variant["Recommends"], variant["Breaks"]) == ("extra", "old (<< 2)")
    assert stanzas(split)["libtoy0-common"]["Breaks"] == "old (<< 2)"


def test_an_exclusive_virtual_package_does_not_set_variants_at_odds(unsplit):
    fields = "Package: libtoy0\nProvides: toy-api\nConflicts: toy-api\nReplaces: toy-api\n"
    fields += "Build-Profiles: <!a> <b>\n"
    toy.edit(unsplit / "debian/control", "Package: libtoy0\n", fields)
    debgen("init", unsplit)
    variant = stanzas(unsplit)["libtoy0-gfx8"]
    assert "toy-api" not in variant.dump() + stanzas(unsplit)["libtoy0-common"].dump()
    assert variant["Build-Profiles"] == (
        "<!a !pkg.toy.only> <!a pkg.toy.gfx8> <b !pkg.toy.only> <b pkg.toy.gfx8>"
    )


def test_a_second_run_touches_nothing(split):
    times = {path: path.stat().st_mtime_ns for path in split.rglob("*")}
    assert "up to date" in debgen("generate", cwd=split / "debian/tests").stderr
    assert {path: path.stat().st_mtime_ns for path in split.rglob("*")} == times


def test_diff_and_check_write_nothing_and_the_diff_applies(split):
    need_tools("patch")
    toy.edit(split / "debian/rules", "gfx803;", "gfx1200;")
    before = snapshot(split)
    assert "debian/control: stale" in debgen("generate", "--check", split, status=1).stderr
    diff = debgen("generate", "--diff", split).stdout
    assert snapshot(split) == before
    subprocess.run(["patch", "-sp1"], input=diff, text=True, cwd=split, check=True)
    debgen("generate", "--check", split)


def test_a_script_that_lost_its_mode_gets_it_back(split):
    need_tools("patch")
    clean = snapshot(split)
    scripts = [split / "debian" / name for name in ("debgen/select", "tests/gpu-variant")]
    for script in scripts:
        script.chmod(0o644)
    assert "select: stale" in debgen("generate", "--check", split, status=1).stderr
    assert "generated-file-stale" in debgen("check", split, status=1).stdout
    diff = debgen("generate", "--diff", split).stdout
    subprocess.run(["patch", "-sp1"], input=diff, text=True, cwd=split, check=True)
    assert snapshot(split) == clean

    scripts[0].chmod(0o644)
    assert "1 updated" in debgen("generate", split).stderr
    assert snapshot(split) == clean


@pytest.mark.parametrize(
    ("name", "old", "place"),
    [
        ("libtoy0-gfx10.postinst", "set -e", "debian/libtoy0-gfx10.postinst:3:"),
        ("control", "amdgpu-code-gfx8", "debian/control:33: the stanza for libtoy0-gfx8"),
        ("tests/control", "needs-root", "debian/tests/control:2:"),
    ],
)
def test_hand_edits_are_never_overwritten_silently(split, name, old, place):
    clean = snapshot(split)
    toy.edit(split / "debian" / name, old, f"{old}, mine")
    edited = snapshot(split)
    error = debgen("generate", split, status=2).stderr
    assert place in error and "--force" in error
    assert "edited by hand" in debgen("generate", "--check", split, status=1).stderr
    debgen("revert", split, status=2)
    assert snapshot(split) == edited
    debgen("generate", "--force", split)
    assert snapshot(split) == clean


def test_an_edited_file_is_not_removed_silently(split):
    toy.edit(split / "debian/libtoy0-gfx8.prerm", "set -e", "set -ex")
    toy.edit(split / "debian/rules", "gfx803;", "")
    assert "libtoy0-gfx8.prerm" in debgen("generate", split, status=2).stderr


def test_a_package_of_the_maintainers_is_not_taken_over(unsplit):
    toy.edit(unsplit / "debian/control", "Package: libtoy-dev", "Package: libtoy0-common")
    error = debgen("init", "--package=libtoy0", unsplit, status=2).stderr
    assert "the stanza for libtoy0-common is in the way" in error and "--force" not in error


def test_the_include_is_kept_last(split):
    path = split / "debian/rules"
    path.write_text(path.read_text() + "CMAKE_FLAGS += -DLATE=1\n")
    debgen("generate", split)
    assert path.read_text().count("include") == 1
    assert path.read_text().endswith("-DLATE=1\n\ninclude debian/debgen/rules.mk\n")


def test_a_template_override(split):
    override = split / "debian/debgen/templates/README.Debian"
    override.parent.mkdir()
    override.write_text('{% include "default/README.Debian" %}\nMore on {{ package }}.\n')
    debgen("generate", split)
    text = (split / "debian/libtoy0-common.README.Debian").read_text()
    assert text.startswith("libtoy0 and your GPU") and text.endswith("More on libtoy0.\n")

    for mistake in ("{{ pakage }}", "{% if %}", "{{ package.__class__.__mro__ }}"):
        override.write_text(f"fine\n{mistake}\n")
        assert "templates/README.Debian:2: " in debgen("generate", split, status=2).stderr
    override.rename(override.with_name("README.debian"))
    assert 'did you mean "README.Debian"' in debgen("generate", split, status=2).stderr


def test_symbols_with_a_cuid(split):
    symbols = split / "debian/libtoy0.symbols.amd64"
    symbols.write_text("libtoy.so.0 libtoy0 #MINVER#\n __hip_cuid_12ab@Base 1.0\n")
    assert "symbols.amd64:2: each GPU group exports" in debgen("generate", split).stderr
    text = (split / "debian/libtoy0-gfx8.symbols.amd64").read_text()
    assert '(optional|regex)"^__hip_cuid_"' in text and '#include "libtoy0.symbols.amd64"' in text


AFTER_CONFIGURE = "execute_after_dh_auto_configure:\n\t"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("rules", f"{AFTER_CONFIGURE}cp a.h obj-$(T)/", "rules:5: this command runs for the first"),
        ("rules", f"{AFTER_CONFIGURE}cp a.h $(B)/\nB = obj-x", "rules:5: this command runs for"),
        ("rules", f"{AFTER_CONFIGURE}cp a.h out/\nDH_OPTIONS = -Bout", "rules:5: this command"),
        ("rules", "override_dh_auto_test:\n\tcd obj-* && ctest", "rules:5: obj-* matches the"),
        ("rules", "execute_after_dh_fixperms:\n\tchmod -R a+x debian/libtoy0/usr/lib",
         "rules:5: at this step the files of libtoy0 are in its variants"),
        ("libtoy-dev.install", "obj-*/a.h usr/include", "libtoy-dev.install:1: obj-* matches the"),
        ("postinst", "#!/bin/sh", "postinst: this acts only when the metapackage"),
        ("libtoy0.triggers", "activate a", "libtoy0.triggers: this acts only when"),
        ("control.in", "Source: toy", "control.in: debian/control loses the split"),
    ],
)  # fmt: skip
def test_what_the_split_changes_the_meaning_of_is_pointed_out(unsplit, name, text, message):
    path = unsplit / "debian" / name
    path.write_text(path.read_text().replace("%:", f"{text}\n%:") if name == "rules" else text)
    assert f"warning: debian/{message}" in debgen("init", unsplit).stderr


def test_a_copy_of_the_whole_exported_list_is_pointed_out(unsplit):
    rules = 'export GPUS = gfx906 gfx1030\nA := $(GPUS)\nB := $(GPUS)\nCMAKE_FLAGS = -DL="$(B)" #'
    toy.edit(unsplit / "debian/rules", "CMAKE_FLAGS =", rules)
    report = debgen("init", unsplit).stderr
    assert "rules:4: this takes GPUS before it is narrowed" in report and "rules:3" not in report


def test_the_first_packages_unnamed_lintian_overrides_reach_the_variants(split):
    (split / "debian/lintian-overrides").write_text("libtoy0: no-symbols-control-file\n")
    debgen("generate", split)
    assert "\nno-symbols-control" in (split / "debian/libtoy0-gfx8.lintian-overrides").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("soname:", "sonname:", ':4: unknown key "sonname"; did you mean "soname"?'),
        ("gfx9-cdna", "gfx9-cnda", ':8: unknown group "gfx9-cnda"; did you mean "gfx9-cdna"?'),
        ("gfx12]", "gfx12, gfx9]", ":8: gfx900 is in two groups, gfx9-gcn and gfx9; "),
        ("format: 1", "format: 3", ":2: format 3 is newer"),
        ("format: 1", "format: 1\nformat: 1", ':3: "format" is given twice'),
        ("package: libtoy0", "package: libtyo", ":3: debian/control has no package libtyo; did"),
        ("package: libtoy0", "package: ../../x", ":3: '../../x' is not valid"),
        ("CMAKE_FLAGS", "$(shell id)", ":9: '$(shell id)' is not valid"),
        ("1.0-2", '"1.0-2), evil (= 1"', ":6: '1.0-2), evil (= 1' is not valid"),
        ("format: 1", "format: 1\narchmap: debian/../../x", ":3: 'debian/../../x' is not valid"),
        ("format: 1", "format: 1\nhooks:\n\tbuild: x", ":4: invalid YAML"),
        ("format: 1", "format: 1\nx: &a [1]\ny: [*a, *a]", ":4: YAML aliases are not supported"),
        ("format: 1", "format: 1\nx: " + "[" * 50, ":3: nested more than 16 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_config(split, old, new, message):
    toy.edit(split / "debian/debgen.yaml", old, new)
    before = snapshot(split)
    assert f"debian/debgen.yaml{message}" in debgen("generate", split, status=2).stderr
    assert snapshot(split) == before


@pytest.mark.parametrize("link", ["debian/tests", "debian/debgen", "debian/control", "debian"])
def test_nothing_is_written_through_a_link(split, tmp_path, link):
    outside = (split / link).rename(tmp_path / "outside")
    (split / link).symlink_to(outside)
    toy.edit(split / "debian/rules", "gfx803;", "")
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
    toy.edit(split / "debian/debgen/state.json", '"debian/libtoy0-gfx8.prerm"', '"debian/../toy.c"')
    debgen("generate", "--force", split, status=2)
    assert (split / "toy.c").exists()


def test_the_state_file_cannot_add_a_field(split):
    toy.release(split)
    toy.edit(split / "debian/debgen/state.json", '"libtoy0-gfx8":', '"a1\\nEssential: yes":')
    assert "state.json: this file is damaged" in debgen("revert", split, status=2).stderr
