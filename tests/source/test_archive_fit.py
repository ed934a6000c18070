"""What the archive and its reviewers ask of the packaging that init and generate write."""

import shutil

import pytest

from debgen.source.build_settings import read_build_settings
from tests.check.support import check, faults, messages
from tests.source import upstream
from tests.source.test_init import FIVE, config, group_packages, stanzas
from tests.support import toy
from tests.support.cli import ROOT, debgen

TAKEOVER = ("Conflicts", "Breaks", "Replaces")


@pytest.fixture
def from_tools(unsplit, tmp_path, monkeypatch):
    lists = {"unstable": "gfx906\ngfx1030\n", "experimental": "gfx906\ngfx1030\ngfx1200\n"}
    monkeypatch.setenv("DEBGEN_BUILD_TARGETS", str(toy.write_files(tmp_path / "lists", lists)))
    toy.edit(unsplit / "debian/rules", toy.TEN_ISAS, "$(shell rocm-target-arch --sep ';')")
    return unsplit


def test_a_group_that_only_another_distribution_builds_gets_no_stanza(from_tools):
    debgen("init", from_tools)
    assert group_packages(from_tools) == ["gfx9-gcn", "gfx10"]
    assert not faults(check(from_tools))


def test_a_group_goes_when_the_upload_goes_where_it_is_not_built(from_tools):
    toy.edit(from_tools / "debian/changelog", "unstable", "experimental")
    debgen("init", from_tools)
    assert group_packages(from_tools)[-1] == "gfx12" and not faults(check(from_tools))
    toy.edit(from_tools / "debian/changelog", "UNRELEASED", "unstable")
    assert messages(check(from_tools), "empty-group") == [
        "the ISA list for unstable has nothing for libtoy0-gfx12"
    ]
    assert 'Removed gfx12 from "groups"' in debgen("generate", from_tools).stderr
    assert group_packages(from_tools) == config(from_tools)["groups"] == ["gfx9-gcn", "gfx10"]
    assert not faults(check(from_tools))


@pytest.mark.parametrize(
    ("dependency", "library", "expected"),
    [
        ("hipcc", "any", "any"),
        ("hipcc (>= 7) [arm64 amd64]", "any", "amd64 arm64"),
        ("libamdhip64-dev [any-amd64]", "linux-any", "amd64"),
        ("hipcc [!ppc64el !s390x]", "any", "amd64 arm64"),
        ("hipcc [amd64 arm64]", "amd64 s390x", "amd64"),
        ("hipcc [amd64], hipcc [arm64]", "any", "amd64 arm64"),
        ("hipcc [linux-any]", "any", "any"),
    ],
)
def test_a_split_is_for_the_architectures_with_hip(unsplit, dependency, library, expected):
    toy.edit(unsplit / "debian/control", "cmake", f"cmake, {dependency}")
    toy.edit(unsplit / "debian/control", "Architecture: any", f"Architecture: {library}")
    debgen("init", unsplit)
    fields = {name: stanza["Architecture"] for name, stanza in stanzas(unsplit).items()}
    assert fields.pop("libtoy0") == fields.pop("libtoy-dev") == library
    assert set(fields.values()) == {expected}
    assert not faults(check(unsplit))


@pytest.mark.parametrize(
    ("dependency", "flags", "reason"),
    [
        ("hipcc", "", None),
        ("hipcc", "-DSUPPORT_HIP=OFF", "debian/rules has -DSUPPORT_HIP=OFF"),
        ("hipcc", "$(if $(A),-DUSE_ROCM=OFF , -DUSE_ROCM=ON )", None),
        ("hipcc", "-DUSE_HIPRAND=OFF", None),
        ("gfortran", "", "no build dependency brings HIP"),
    ],
)
def test_init_says_when_there_is_no_gpu_code(unsplit, dependency, flags, reason):
    toy.edit(unsplit / "debian/control", "cmake", f"cmake, {dependency}")
    toy.edit(unsplit / "debian/rules", "CMAKE_FLAGS = ", f"CMAKE_FLAGS = {flags} ")
    report = debgen("init", unsplit).stderr
    assert f"no GPU code: {reason}" in report if reason else "no GPU code" not in report


@pytest.mark.chroot
def test_rocalution_builds_no_gpu_code(tmp_path):
    tree = upstream.unpack_packaging(tmp_path / "rocalution", "sid", "rocalution")
    assert "no GPU code: debian/rules has -DSUPPORT_HIP=OFF" in debgen("init", tree).stderr


def takeovers(tree):
    values = (stanza.get(field, "") for stanza in stanzas(tree).values() for field in TAKEOVER)
    return [value for value in values if "<<" in value]


def test_a_library_that_was_never_uploaded_takes_over_from_nothing(unsplit):
    toy.edit(unsplit / "debian/changelog", "unstable", "UNRELEASED")
    debgen("init", unsplit)
    assert not takeovers(unsplit) and not read_build_settings(unsplit).earlier
    assert not faults(check(unsplit))
    toy.release(unsplit, "1.0-2")
    debgen("generate", "--check", unsplit)
    assert read_build_settings(unsplit).earlier == {f"libtoy0-{s}" for s in ("common", *FIVE)}


@pytest.mark.parametrize("has_state", [True, False])
def test_nor_does_one_with_a_new_soname(split, has_state):
    assert takeovers(split) and read_build_settings(split).earlier == {"libtoy0"}
    toy.release(split)
    toy.edit(split / "debian/debgen.yaml", "libtoy.so.0", "libtoy.so.1")
    debgen("generate", split)
    if not has_state:
        (split / "debian/debgen/state.json").unlink()
    debgen("generate", split)
    assert not takeovers(split)


def test_only_common_repeats_the_long_description(split):
    repeating = [n for n, s in stanzas(split).items() if "reports the GPU" in s["Description"]]
    assert repeating == ["libtoy0", "libtoy0-common"]


def test_the_library_s_scripts_need_no_warning(unsplit):
    toy.write_files(unsplit, {"debian/libtoy0.postinst": "#!/bin/sh\n"})
    assert "warning" not in debgen("init", unsplit).stderr


@pytest.fixture
def bare(tmp_path):
    ignore = shutil.ignore_patterns("debian")
    return shutil.copytree(ROOT / "debian-examples/hipdemo", tmp_path / "hipdemo", ignore=ignore)


@pytest.mark.parametrize(
    ("suite", "compat", "standards", "isas"),
    [("unstable", 14, "4.7.4", "$(shell rocm-target-arch"), ("trixie", 13, "4.7.2", "gfx803;")],
)
def test_a_new_library_is_packaged_as_its_suite_would_have_it(bare, suite, compat, standards, isas):
    debgen("init", "--suite", suite, bare)
    control = (bare / "debian/control").read_text()
    assert f"debhelper-compat (= {compat})" in control and f"Version: {standards}\n" in control
    assert ("pkg-rocm-tools" in control) == (suite == "unstable")
    assert f"isas = {isas}" in (bare / "debian/rules").read_text()
    assert "skippable" in (bare / "debian/tests/control").read_text()
    assert not takeovers(bare) and not faults(check(bare, suite=suite))


@pytest.mark.parametrize(
    ("readme", "expected"),
    [
        (
            "See https://github.com/ROCm/hipDemo.git.",
            "https://github.com/ROCm/hipDemo/tags .*/rocm-@",
        ),
        ("https://github.com/a/hipdemo-x https://github.com/b/hipdemo", "b/hipdemo/tags .*/v?@"),
        ("It needs https://github.com/ROCm/HIP.", "does not say where its releases are"),
    ],
)
def test_the_watch_file_names_only_what_the_source_does(bare, readme, expected):
    (bare / "README.md").write_text(readme)
    debgen("init", bare)
    assert expected in (bare / "debian/watch").read_text()


def test_a_suite_is_only_for_a_first_packaging(unsplit):
    assert "no debian/ yet" in debgen("init", "--suite", "sid", unsplit, status=2).stderr


def test_transitional_packages_are_only_for_the_architectures_with_hip(unsplit):
    toy.edit(unsplit / "debian/control", "cmake", "cmake, hipcc [amd64]")
    debgen("init", "--whole", "gfx9", unsplit)
    toy.release(unsplit)
    toy.edit(unsplit / "debian/debgen.yaml", "gfx9,", "gfx9-gcn, gfx9-cdna,")
    for command in ("generate", "revert"):
        debgen(command, unsplit)
        former = stanzas(unsplit)["libtoy0-gfx9"]
        assert (former["Section"], former["Architecture"]) == ("oldlibs", "amd64")
