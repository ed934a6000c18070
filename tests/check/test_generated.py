"""Sources that build with the add-on, and those whose ISA list is computed."""

import subprocess

import pytest

from tests.check.support import (
    Cases,
    append,
    check,
    faults,
    messages,
    skips,
    substitute,
    tags,
    write_archive,
)
from tests.support import archive, toy
from tests.support.cli import debgen
from tests.support.toy import edit, write_files

packs = Cases()
RULES, CONTROL, CONFIG = "debian/rules", "debian/control", "debian/debgen.yaml"
GPU = "X-ROCm-GPU-Architecture"
FROM_TOOLS = "$(shell rocm-target-arch --sep ';')"


@packs(
    "addon-dependency-missing",
    "lacks dh-sequence-debgen",
    CONTROL,
    "Build-Depends",
    "generated-file-stale",
)
def build_dependency_dropped(tree):
    substitute(tree / CONTROL, r"\s*dh-sequence-debgen,?", "")


@packs("rebuild-method", "remove it", RULES, "rules.mk")
def fragment_included(tree):
    append(tree / RULES, "\ninclude debian/debgen/rules.mk\n")


@packs("generated-file-stale", "would update", CONTROL)
def group_added_to_the_settings(tree):
    edit(tree / RULES, "gfx1100", "gfx1100;gfx1200")
    edit(tree / CONFIG, "gfx11]", "gfx11, gfx12]")


@packs("generated-file-edited", "gfx10", CONTROL, "Package", "variant-provides-wrong")
def stanza_edited(tree):
    edit(tree / CONTROL, ", amdgpu-code-gfx10", "")


@packs("isa-in-no-group", "gfx803 goes into -common", RULES, "gfx803")
def isa_added(tree):
    edit(tree / RULES, "gfx906", "gfx803;gfx906")


@packs("empty-group", "libtoy0-gfx11", CONTROL, "libtoy0-gfx11", "generated-file-stale")
def isa_dropped(tree):
    edit(tree / RULES, ";gfx1100", "")


@packs.parametrize()
def test_source_with_packs(case, by_packs):
    case.damage(by_packs)
    case.verify(check(by_packs), lambda place: (by_packs / place.path).read_text())


def test_an_isa_needs_no_group_package(by_packs):
    edit(by_packs / RULES, "gfx1100", "gfx1100;gfx803")
    assert not faults(check(by_packs))


def test_new_names(by_packs, tmp_path):
    known = write_archive(tmp_path / "Packages", "libtoy0 0.1-1", "libtoy-dev 0.1-1")
    new = set(check(by_packs, archive=known).new)
    assert new == {f"libtoy0-{part}" for part in ("common", "gfx9-gcn", "gfx10", "gfx11")}


def test_rules_need_not_be_understood(by_packs):
    (by_packs / RULES).write_text('#!/usr/bin/make -f\n%:\n\t./configure "$(shell ./isas\n')
    report = check(by_packs)
    assert not faults(report) and "without a build" in skips(report, "isa-dropped")


def test_packs_unpack_what_the_compiler_compressed(by_packs):
    append(by_packs / RULES, "\nexport HIPFLAGS = --offload-compress\n")
    assert not faults(check(by_packs, suite="sid"))


@pytest.mark.parametrize("how", ["init", "dependency", "option"])
def test_packs_with_no_groups(how, tmp_path):
    tree = toy.write_library(tmp_path)
    if how == "init":
        debgen("init", "--no-groups", tree)
    elif how == "dependency":
        edit(tree / CONTROL, "Build-Depends:", "Build-Depends: dh-sequence-debgen,")
    else:
        edit(tree / CONTROL, "Build-Depends:", "Build-Depends: debgen,")
        edit(tree / RULES, "dh $@", "dh $@ --with python3,debgen")
    assert not faults(check(tree))


def test_files_of_a_newer_debgen_are_not_called_stale(by_debgen):
    path = by_debgen / "debian/debgen/state.json"
    substitute(by_debgen / CONTROL, "AMD GPUs - library$", "AMD cards - library")
    debgen("generate", by_debgen)
    substitute(path, r'("debgen[-_\w]*": ")\d[^"]*', r"\g<1>99.0")
    substitute(by_debgen / CONTROL, "AMD cards - library$", "AMD GPUs - library")
    report = check(by_debgen)
    assert not faults(report) and "debgen 99.0" in skips(report, "generated-file-stale")


@pytest.fixture
def from_tools(tmp_path):
    """Split for unstable's list alone."""
    write_files(tmp_path, {"build-targets/unstable": "gfx906\ngfx1030\n"})
    tree = toy.write_library(tmp_path / "foo", targets=FROM_TOOLS)
    debgen("init", tree)
    write_files(tmp_path, {"build-targets/experimental": "gfx1030\ngfx1200\n"})
    return tree


def test_list_that_shrinks_to_its_dependencies(from_tools, tmp_path):
    dev = "libbar-dev 2-1\nSource: bar\nDepends: libbar2"
    known = write_archive(tmp_path / "Packages", dev, f"libbar2 2-1\nSource: bar\n{GPU}: gfx1030")
    edit(from_tools / CONTROL, "Build-Depends:", "Build-Depends: libbar-dev,")
    assert "dependency-lacks-isa" in tags(check(from_tools, archive=known))
    edit(from_tools / RULES, "--sep", "--reduce --sep")
    assert "dependency-lacks-isa" not in tags(check(from_tools, archive=known))


def test_list_that_is_fixed_under_a_build_profile_only(tmp_path):
    """As ggml has it. That one ISA is not what the archive's build gets."""
    tree = toy.write_library(tmp_path / "foo", targets=FROM_TOOLS)
    profile = "ifneq (,$(filter pkg.toy.quick,$(DEB_BUILD_PROFILES)))"
    edit(
        tree / RULES, "\n%:\n", f"\n{profile}\nexport ROCM_TARGET_ARCH_FIXED=gfx1030\nendif\n\n%:\n"
    )
    known = write_archive(
        tmp_path / "Packages", f"libtoy0 0.0-1\nSource: toy\n{GPU}: gfx906 gfx1030"
    )
    report = check(tree, archive=known)
    assert not faults(report) and "install pkg-rocm-tools" in skips(report, "isa-dropped")
    write_files(tmp_path, {"build-targets/unstable": "gfx906\ngfx1030\n"})
    report = check(tree, archive=known)
    assert not faults(report) and not skips(report, "isa-dropped")
    write_files(tmp_path, {"build-targets/unstable": "gfx1030\n"})
    assert messages(check(tree, archive=known), "isa-dropped") == [
        "libtoy0 0.0-1 had code for gfx906"
    ]


def test_split_of_a_tests_package(tmp_path):
    tarball = archive.packaging_tarball("trixie", "rocthrust")
    subprocess.run(["tar", "-xf", tarball], cwd=tmp_path, check=True)
    debgen("init", "--package", "librocthrust-tests", tmp_path)
    report = check(tmp_path)
    assert not faults(report) and "librocthrust-tests-gfx10" in report.new
