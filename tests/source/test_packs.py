"""The add-on's settings in a source package: init, generate and revert. tests/addon builds it."""

import subprocess

import pytest

from debgen.base.errors import UserError
from debgen.formats.exclude import covers
from debgen.source.build_settings import read_build_settings
from tests.source import upstream
from tests.source.conftest import NO_NEW, snapshot
from tests.source.test_init import FIVE, config, group_packages, stanzas
from tests.support import toy
from tests.support.cli import debgen

FOUR_FILES = {
    f"debian/{name}" for name in ("changelog", "control", "debgen.yaml", "debgen/state.json")
}
TESTS_STANZA = "\nPackage: libtoy0-tests\nArchitecture: any\nDepends: libtoy0\nDescription: tests\n"


@pytest.fixture
def packs(unsplit):
    debgen("init", unsplit)
    return unsplit


@pytest.fixture
def with_tests(unsplit):
    path = unsplit / "debian/control"
    path.write_text(path.read_text() + TESTS_STANZA)
    return unsplit


def changed_files(before, after):
    return {path for path in {*before, *after} if before.get(path) != after.get(path)} - {
        "debian/debgen"
    }


def test_four_files_change_and_revert_restores_them(unsplit):
    before = snapshot(unsplit)
    debgen("init", unsplit)
    assert changed_files(before, snapshot(unsplit)) == FOUR_FILES
    assert config(unsplit) == {
        "format": 2,
        "method": "packs",
        "packages": {"libtoy0": "1.0-2"},
        "soname": "libtoy.so.0",
        "groups": FIVE,
    }
    control = (unsplit / "debian/control").read_text()
    assert "Build-Depends: debhelper-compat (= 13), dh-sequence-debgen, cmake\n" in control
    state = snapshot(unsplit)
    debgen("init", "--method", "packs", "--package", "libtoy0", unsplit)
    debgen("generate", "--check", unsplit)
    assert snapshot(unsplit) == state
    debgen("revert", unsplit)
    assert snapshot(unsplit) == before


def test_the_library_s_relations_go_where_its_files_go(unsplit):
    fields = "Recommends: extra\nBuild-Profiles: <!a>\nDepends: firmware, "
    toy.edit(unsplit / "debian/control", "Depends: ${misc:Depends}, ${shl", fields + "${shl")
    debgen("init", unsplit)
    common, group = stanzas(unsplit)["libtoy0-common"], stanzas(unsplit)["libtoy0-gfx10"]
    assert "firmware" in common["Depends"] and "${shlibs:Depends}" in common["Depends"]
    assert (common["Recommends"], common["Conflicts"]) == ("extra", "libtoy0 (<< 1.0-2~)")
    assert "firmware" not in group.dump() and "libtoy0-common (=" in group["Depends"]
    assert group["Provides"] == "libtoy0 (= ${binary:Version}), amdgpu-code-gfx10"
    assert common["Build-Profiles"] == group["Build-Profiles"] == "<!a>"


@pytest.mark.parametrize(
    "rules",
    [
        "#!/usr/bin/make -f\ninclude debian/elsewhere.mk\n",
        '%:\n\tdh $@\noverride_dh_auto_configure:\n\tfor x in a; do cmake -DGPU_TARGETS="$$x\n',
        "A = $(B)$(B)\nB = $(A)$(A)\nexport GPU_TARGETS = $(A)\n",
        "\xff\0 no text at all",
    ],
    ids=["no list", "shell loop", "recursive", "binary"],
)
def test_rules_need_not_be_understood(unsplit, rules):
    (unsplit / "debian/rules").write_text(rules)
    debgen("init", unsplit)
    assert group_packages(unsplit) == FIVE
    debgen("revert", unsplit)
    assert (unsplit / "debian/rules").read_text() == rules


def test_an_isa_without_a_group_package_changes_nothing(packs):
    toy.edit(packs / "debian/rules", "gfx1102", "gfx1102;gfx1201;gfx701")
    before = snapshot(packs)
    report = " ".join(debgen("generate", packs).stderr.split())
    assert "libtoy0-common gfx1201 gfx701" in report
    assert snapshot(packs) == before


@pytest.mark.chroot
@pytest.mark.parametrize(
    ("suite", "source", "options"),
    [
        ("trixie", "rocsparse", []),
        ("trixie", "rocblas", []),
        ("sid", "rocsolver", []),
        ("sid", "rocfft", ["--package", "librocfft0", "--package", "librocfft0-tests"]),
        ("trixie", "rocthrust", ["--package", "librocthrust-tests"]),
        ("trixie", "rocthrust", ["--no-groups"]),
    ],
)
def test_debian_s_packaging_adopts_with_no_hand_edit(tmp_path, suite, source, options):
    tree = upstream.unpack_packaging(tmp_path / source, suite, source)
    before = snapshot(tree)
    assert "warning" not in debgen("init", *options, tree).stderr
    assert changed_files(before, snapshot(tree)) == FOUR_FILES
    missing = subprocess.run(["dpkg-checkbuilddeps"], cwd=tree, capture_output=True, text=True)
    assert "dh-sequence-debgen" in missing.stderr
    assert bool(read_build_settings(tree).splits) != ("--no-groups" in options)
    debgen("revert", tree)
    assert snapshot(tree) == before


def test_several_packages_and_their_soname_bump(with_tests):
    before = snapshot(with_tests)
    both = ("--package", "libtoy0", "--package", "libtoy0-tests")
    debgen("init", *both, with_tests)
    assert list(read_build_settings(with_tests).splits) == ["libtoy0", "libtoy0-tests"]
    debgen("revert", with_tests)
    assert snapshot(with_tests) == before

    debgen("init", *both, with_tests)
    toy.release(with_tests)
    toy.edit(with_tests / "debian/debgen.yaml", "libtoy.so.0", "libtoy.so.1")
    assert (
        "NEW, for: libtoy1, libtoy1-tests, libtoy1-common" in debgen("generate", with_tests).stderr
    )
    assert config(with_tests)["packages"] == {"libtoy1": "1.0-2", "libtoy1-tests": "1.0-2"}
    assert not [name for name in stanzas(with_tests) if "libtoy0" in name]
    debgen("generate", "--check", with_tests)


def test_a_package_is_added_later_and_taken_out_again(with_tests):
    debgen("init", with_tests)
    toy.release(with_tests)
    path = with_tests / "debian/debgen.yaml"
    toy.edit(path, "soname:", "  libtoy0-tests:\nsoname:")
    assert "NEW, for: libtoy0-tests-common, " in debgen("generate", with_tests).stderr
    assert stanzas(with_tests)["libtoy0-tests-common"]["Conflicts"] == "libtoy0-tests (<< 1.0-3~)"
    assert stanzas(with_tests)["libtoy0-common"]["Conflicts"] == "libtoy0 (<< 1.0-2~)"

    toy.release(with_tests)
    toy.edit(path, "  libtoy0-tests: 1.0-3\n", "")
    report = debgen("generate", with_tests).stderr
    assert "Now transitional: libtoy0-tests-common" in report and NO_NEW in report
    merged = stanzas(with_tests)["libtoy0-tests"]
    assert "debgen" not in merged.dump() and "libtoy0-tests-gfx10 (<< 1.0-4~)" in merged["Replaces"]
    assert "Section" not in stanzas(with_tests)["libtoy0-gfx10"]
    debgen("generate", "--check", with_tests)


def test_a_dropped_group_s_code_goes_to_common(packs):
    toy.release(packs)
    toy.edit(packs / "debian/debgen.yaml", "gfx8, ", "")
    report = " ".join(debgen("generate", packs).stderr.split())
    assert "libtoy0-common gfx803 No longer built: libtoy0-gfx8." in report and NO_NEW in report
    assert group_packages(packs) == FIVE[1:]


def test_whole_gfx9_becomes_transitional_for_its_halves(unsplit):
    debgen("init", "--whole", "gfx9", unsplit)
    toy.release(unsplit)
    toy.edit(unsplit / "debian/debgen.yaml", "gfx9,", "gfx9-gcn, gfx9-cdna,")
    assert "NEW, for: libtoy0-gfx9-gcn, libtoy0-gfx9-cdna." in debgen("generate", unsplit).stderr
    assert "libtoy0-gfx9-gcn | libtoy0-gfx9-cdna" in stanzas(unsplit)["libtoy0-gfx9"]["Depends"]
    assert [group.name for group in read_build_settings(unsplit).splits["libtoy0"]] == FIVE


def test_no_group_packages_and_a_split_later(unsplit):
    packages = stanzas(unsplit)
    assert NO_NEW in debgen("init", "--no-groups", unsplit).stderr
    assert stanzas(unsplit) == packages
    assert read_build_settings(unsplit).splits == {}
    toy.release(unsplit)
    toy.edit(unsplit / "debian/debgen.yaml", "\npackages:\n", "\npackages:\n  libtoy0:\n")
    assert "needs a trip through NEW" in debgen("generate", unsplit).stderr
    assert config(unsplit)["packages"] == {"libtoy0": "1.0-3"} and group_packages(unsplit) == FIVE
    assert "libtoy0-gfx8" not in debgen("revert", unsplit).stderr
    assert stanzas(unsplit) == packages
    changelog = (unsplit / "debian/changelog").read_text()
    assert "Build with dh-sequence-debgen" in changelog and "Split libtoy0" not in changelog
    assert "in the linked files again" in changelog


@pytest.mark.parametrize("options", [[], ["--package", "libtoy0"]])
def test_init_after_no_groups_says_how_to_split(unsplit, options):
    debgen("init", "--no-groups", unsplit)
    before = snapshot(unsplit)
    error = debgen("init", *options, unsplit, status=2).stderr
    assert "debian/debgen.yaml: debgen is already in use" in error
    assert 'list it under "packages"' in error and "run debgen generate" in error
    debgen("init", "--no-groups", unsplit)
    assert snapshot(unsplit) == before


def test_a_source_s_only_package_at_compat_14(unsplit):
    path = unsplit / "debian/control"
    text = path.read_text().partition("\n# The")[0]
    path.write_text(text.replace("(= 13), cmake", "(= 14), cmake, dh-sequence-single-binary"))
    before = snapshot(unsplit)
    debgen("init", unsplit)
    assert "single-binary" not in path.read_text()
    assert changed_files(before, snapshot(unsplit)) == {*FOUR_FILES, "debian/libtoy0.install"}
    debgen("revert", unsplit)
    assert snapshot(unsplit) == before


@pytest.mark.parametrize("released", [False, True])
def test_settings_that_were_not_committed_are_missed_by_every_command(packs, released):
    """Else the build would make the groups' packages, with nothing in them."""
    if released:
        toy.release(packs)
    before = snapshot(packs)
    (packs / "debian/debgen.yaml").unlink()
    for command in ("generate", "revert", "init"):
        assert "debgen has split" in debgen(*command.split(), packs, status=2).stderr
    assert "generation-fails no such file" in debgen("check", packs, status=1).stdout
    with pytest.raises(UserError, match="add it to version control"):
        read_build_settings(packs)
    debgen("init", "--package", "libtoy0", packs)
    assert snapshot(packs) == before


def test_build_settings(packs):
    defaults = read_build_settings(packs)
    assert (defaults.packing.compress, defaults.packing.keep_debug) == (True, False)
    assert (defaults.exclude, defaults.packing.on_demand) == ((), None)
    assert [group.name for group in defaults.splits["libtoy0"]] == FIVE
    more = "compress: No\nkeep-debug: true\nexclude: [/libexec/, usr/bin/*-bench]\ngroups:"
    toy.edit(packs / "debian/debgen.yaml", "groups:", f"on-demand: yes\nnear-gpus: false\n{more}")
    settings = read_build_settings(packs)
    assert (settings.packing.on_demand, settings.packing.near_gpus) == (True, False)
    assert (settings.packing.compress, settings.packing.keep_debug) == (False, True)
    paths = ("usr/libexec/a", "usr/bin/toy-bench", "usr/bin/toy", "usr/lib/libtoy.so.0")
    assert [any(covers(p, path) for p in settings.exclude) for path in paths] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("method: packs", "method: rebuild", ":2: this was written for the rebuild method"),
        ("gfx11]", "gfx11, gfx12]", ":6: debian/control has no stanza for libtoy0-gfx12; run"),
        ("  libtoy0: 1.0-2\n", "", ":3: libtoy0 is split in debian/control, but is not listed"),
    ],
)
def test_the_build_refuses_a_tree_that_was_not_generated(packs, old, new, message):
    toy.edit(packs / "debian/debgen.yaml", old, new)
    with pytest.raises(UserError, match=f"debian/debgen.yaml{message}"):
        read_build_settings(packs)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("method: packs", "method: pack", ':3: unknown method "pack"; did you mean "packs"?'),
        ("method: packs", "method: packs\ncompress: zstd", ':4: unknown value "zstd"'),
        ("method: packs", "method: packs\npackage: a1", ':4: "package" does not go with'),
        ("libtoy0: 1.0-2", "libtoy0: soon", ":6: 'soon' is not valid"),
        ("libtoy0: 1.0-2", "libtyo: 1.0-2", ":6: debian/control has no package libtyo; did you"),
        ("libtoy0: 1.0-2", "Lib$toy: 1.0-2", ":6: 'Lib$toy' is not valid"),
        ("groups:", "#", ':2: the key "groups" is missing'),
    ],
)
def test_bad_config(packs, old, new, message):
    toy.edit(packs / "debian/debgen.yaml", old, new)
    before = snapshot(packs)
    assert f"debian/debgen.yaml{message}" in debgen("generate", packs, status=2).stderr
    assert snapshot(packs) == before


def test_a_source_that_already_builds_with_the_add_on(unsplit):
    toy.edit(unsplit / "debian/control", "cmake", "cmake, dh-sequence-debgen")
    before = snapshot(unsplit)
    debgen("init", unsplit)
    debgen("revert", unsplit)
    assert snapshot(unsplit) == before


def test_no_groups_goes_with_no_package(unsplit):
    debgen("init", "--no-groups", "--package", "libtoy0", unsplit, status=2)
    assert not (unsplit / "debian/debgen.yaml").exists()
