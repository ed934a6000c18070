"""The rules on source trees: split by debgen, split by hand, and unsplit."""

import subprocess

import pytest

from tests.check.support import (
    EMPTY_ARCHIVE,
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
from tests.support.cli import ROOT, debgen
from tests.support.toy import edit

generated, handmade = Cases(), Cases()
RULES, CONTROL, CONFIG = "debian/rules", "debian/control", "debian/debgen.yaml"
GPU = "X-ROCm-GPU-Architecture"


def add_rules(tree, text):
    edit(tree / RULES, "\n%:\n", f"\n{text}\n\n%:\n")


@generated("generated-file-stale", "would update", CONTROL, "Description")
def new_synopsis(tree):
    substitute(tree / CONTROL, "AMD GPUs - library$", "AMD cards - library")


@generated("generated-file-edited", "gfx10", CONTROL, "Package", "variant-provides-wrong")
def stanza(tree):
    edit(tree / CONTROL, ", amdgpu-code-gfx10", "")


@generated("generation-fails", 'did you mean "gfx9-cdna"', CONFIG, "groups")
def misspelt_group(tree):
    edit(tree / CONFIG, "gfx9-cdna", "gfx9-cnda")


@generated("generation-fails", "no such file", CONFIG)
def no_settings(tree):
    (tree / CONFIG).unlink()


@generated("generation-warns", "without libhipdemo0", RULES, "link-doc")
def fix_up(tree):
    add_rules(tree, "override_dh_installdocs:\n\tdh_installdocs --link-doc=libhipdemo0")


@generated("isa-in-two-groups", "gfx9-gcn and gfx9 both", CONFIG, "groups")
def whole_and_half(tree):
    edit(tree / CONFIG, "gfx10,", "gfx9, gfx10,")


@generated("invalid-target", "gfx000", RULES, "gfx000")
def placeholder(tree):
    edit(tree / RULES, "gfx803;", "gfx000;gfx803;")


@generated("invalid-target", "has no xnack", RULES, "xnack")
def feature(tree):
    edit(tree / RULES, "gfx1030", "gfx1030:xnack-")


@generated("target-not-in-suite", "trixie cannot compile gfx1200", RULES, "gfx1200")
def gfx12_on_trixie(tree):
    edit(tree / RULES, "gfx1100", "gfx1100;gfx1200")
    edit(tree / "debian/changelog", "UNRELEASED", "trixie-backports")
    debgen("generate", tree)


@generated("unquoted-target-list", "gfx803;gfx906", RULES, "AMDGPU_TARGETS")
def unquoted(tree):
    substitute(tree / RULES, r'"(gfx803.*)"', r"\1")


@generated("version-below-split", "0.1-2", "changelog", "(0.1-1.1)")
def nmu_of_the_past(tree):
    edit(tree / "debian/changelog", "(0.1-2)", "(0.1-1.1)")


@generated("changelog-lacks-reason", "why libhipdemo0 is split", "changelog", "(0.1-2)")
def terse(tree):
    substitute(tree / "debian/changelog", r"  \* Split(?:.+\n)+", "  * Split the library.\n")


@generated("name-soname-mismatch", "libhipdemo1", CONTROL, "libhipdemo0", "generated-file-stale")
def soname_bumped(tree):
    edit(tree / CONFIG, "libhipdemo.so.0", "libhipdemo.so.1")


@handmade("rules-write-control", "control.in", RULES, "control.in")
def through_a_prerequisite(tree):
    add_rules(tree, "clean: debian/control\ndebian/control:\n\tm4 debian/control.in > $@")


@handmade("rules-call-debgen", "debgen generate", RULES, "debgen")
def in_clean(tree):
    add_rules(tree, "execute_before_dh_clean:\n\tdebgen generate")


@handmade("rules-call-debgen", "names debgen", CONTROL, "Build-Depends")
def build_dependency(tree):
    edit(tree / CONTROL, "libbar-dev", "debgen")


@handmade("isa-in-no-group", "needs group gfx9-cdna", RULES, "gfx90a")
def stray(tree):
    edit(tree / RULES, "= gfx1100", "= gfx1100;gfx90a")


@handmade("invalid-target", "gfx90a and gfx90a:xnack+", RULES, "xnack", "isa-in-no-group")
def with_and_without_a_feature(tree):
    add_rules(tree, 'build:\n\tcmake -DGPU_TARGETS="gfx90a;gfx90a:xnack+"')


@handmade("declared-isa-mismatch", "rules differ in gfx1010", CONTROL, GPU)
def literal_field_left_behind(tree):
    edit(tree / CONTROL, "libfoo1-meta\n", f"libfoo1-meta\nXB-{GPU}: gfx1030 gfx1100\n")


@handmade("variant-lacks-common", "no package libfoo1-common", CONTROL, also="conflicts-missing")
def common_not_built(tree):
    substitute(tree / CONTROL, r"^Package: libfoo1-common\n(?:.+\n)+\n", "")


@handmade("invalid-package-name", "rdna3 in libfoo1-rdna3 is not a group", CONTROL, "rdna3")
def named_for_a_family(tree):
    substitute(tree / CONTROL, "-gfx11", "-rdna3", count=0)


@handmade("empty-group", "libfoo1-gfx11", CONTROL, "libfoo1-gfx11")
def empty_list(tree):
    edit(tree / RULES, "= gfx1100", "=")


@handmade("target-not-loadable", "sid cannot load gfx909", RULES, "gfx909", "isa-in-no-group")
def unusable(tree):
    edit(tree / RULES, "= gfx1100", "= gfx1100;gfx909")


@handmade("declared-isa-mismatch", "gfx11 has no gfx908", CONTROL, GPU)
def literal_field(tree):
    edit(tree / CONTROL, "${gfx11:Targets}", "gfx1100 gfx908")


@handmade("invalid-package-name", "libFoo_dev", CONTROL, "libFoo_dev")
def capitals(tree):
    edit(tree / CONTROL, "libfoo-dev", "libFoo_dev")


@handmade("invalid-package-name", "an ISA of gfx11", CONTROL, "gfx1100")
def named_for_an_isa(tree):
    substitute(tree / CONTROL, "-gfx11", "-gfx1100", count=0)


@handmade("name-soname-mismatch", "libfoo2", CONTROL, "libfoo1-gfx10")
def symbols_of_another_soname(tree):
    edit(tree / "debian/libfoo1-gfx10.symbols", ".so.1", ".so.2")


@handmade("variant-provides-wrong", "libfoo1 (= ${binary:Version})", CONTROL, "Provides")
def unversioned(tree):
    substitute(tree / CONTROL, r"Provides: libfoo1 \(.*?\)", "Provides: libfoo1")


@handmade("variant-lacks-common", "libfoo1-common", CONTROL, "Depends")
def any_version(tree):
    substitute(tree / CONTROL, r"(^Depends: .*libfoo1-common) \(.*?\)", r"\1")


@handmade("conflicts-missing", "Conflicts: libfoo1 (<<", CONTROL, "libfoo1-common")
def breaks(tree):
    edit(tree / CONTROL, "Conflicts:", "Breaks:")


@handmade("variants-conflict", "Conflicts: libfoo1", CONTROL, "Conflicts")
def one_at_a_time(tree):
    edit(tree / CONTROL, "amdgpu-code-gfx10\n", "amdgpu-code-gfx10\nConflicts: libfoo1\n")


@handmade("version-below-split", "1.0-3", "changelog", "(1.0-2)")
def bound_too_high(tree):
    edit(tree / CONTROL, "1.0-2~", "1.0-3~")


@handmade("metapackage-wrong", "| amdgpu-without-gfx11", CONTROL, "Depends")
def or_dependency_only(tree):
    substitute(tree / CONTROL, r"^ .*amdgpu-without-gfx11,\n", "")


@handmade("metapackage-wrong", "the marker cannot satisfy", CONTROL, "Depends")
def insists_on_a_group(tree):
    substitute(tree / CONTROL, r"^# A comment between.*", " libfoo1-gfx10 | libfoo1-gfx11,")


@handmade("metapackage-wrong", "libfoo1-meta", CONTROL, "Package: libfoo1")
def no_provides(tree):
    edit(tree / CONTROL, "Provides: libfoo1-meta\n", "")


@handmade("metapackage-wrong", "no package libfoo1", CONTROL, "Package")
def virtual_only(tree):
    substitute(tree / CONTROL, r"^Package: libfoo1\n(?:.+\n)+\n", "")


@handmade("tied-to-variant", "libfoo1-gfx10", CONTROL, "Depends")
def dev_takes_the_first(tree):
    substitute(tree / CONTROL, r"^Depends: libfoo1 .*", "Depends: libfoo1-gfx10 | libfoo1-gfx11")


@handmade("tied-to-variant", "one group", CONTROL, "libfoo1-tests-gfx10")
def tests_per_group(tree):
    edit(tree / CONTROL, "libfoo-dev", "libfoo1-tests-gfx10")


@handmade("architecture-mismatch", 'Architecture "amd64"', CONTROL, "Architecture")
def fewer_architectures(tree):
    edit(tree / CONTROL, "gfx11\nArchitecture: amd64 arm64", "gfx11\nArchitecture: amd64")


@handmade("architecture-mismatch", 'Multi-Arch "no"', CONTROL, "libfoo1-common")
def not_coinstallable(tree):
    edit(tree / CONTROL, "Multi-Arch: same\nConflicts", "Conflicts")


@handmade("shlibs-name-variant", "libfoo1-gfx10", "gfx10.symbols", "#PACKAGE#")
def package_macro(tree):
    edit(tree / "debian/libfoo1-gfx10.symbols", " libfoo1 ", " #PACKAGE# ")


@handmade("compressed-bundles-abort", "abort on sid", RULES, "--offload-compress")
def compressed_for_unstable(tree):
    add_rules(tree, "export HIPFLAGS = -O2 \\\n --offload-compress")


@handmade("sibling-version-wrong", '"libfoo1 (= 1.0-1)", but that is 1.0-2', CONTROL, "Depends")
def version_written_out(tree):
    edit(tree / CONTROL, "Depends: libfoo1 (= ${binary:Version})", "Depends: libfoo1 (= 1.0-1)")


@handmade("bad-override", "needs a comment", "debgen-overrides", "isa-dropped")
def no_reason(tree):
    (tree / "debian/debgen-overrides").write_text("# Too far away.\n\nisa-dropped\n")


@handmade("bad-override", 'did you mean "isa-dropped"', "debgen-overrides", "isa-droped")
def misspelt_tag(tree):
    (tree / "debian/debgen-overrides").write_text("# Why.\nisa-droped\n")


@handmade("unused-override", "empty-group", "debgen-overrides", "empty-group")
def fixed_long_ago(tree):
    (tree / "debian/debgen-overrides").write_text("# Why.\nempty-group\n")


@handmade("new-binary-package", "libfoo1-gfx11", CONTROL, "libfoo1")
def first_upload(tree):
    pass


def verify(case, tree):
    case.damage(tree)
    case.verify(check(tree), lambda place: (tree / place.path).read_text())


@generated.parametrize()
def test_split_by_debgen(case, by_debgen):
    verify(case, by_debgen)


@handmade.parametrize()
def test_split_by_hand(case, by_hand):
    verify(case, by_hand)


@pytest.mark.parametrize("example", sorted(p.name for p in ROOT.glob("debian-examples/*/")))
def test_example_is_clean(example):
    assert not faults(check(ROOT / "debian-examples" / example))


@pytest.mark.parametrize(
    ("suite", "source"), [("trixie", "rocsparse"), ("trixie", "rocblas"), ("sid", "rocsolver")]
)
def test_debians_packaging_is_clean(suite, source, tmp_path):
    subprocess.run(
        ["tar", "-xf", archive.packaging_tarball(suite, source)], cwd=tmp_path, check=True
    )
    report = check(tmp_path)
    assert not faults(report)
    assert not skips(report, "invalid-target")


@pytest.mark.parametrize("style", ["crlf", "bom", "lower-case fields"])
def test_saved_differently(style, by_hand):
    edit(by_hand / CONTROL, "Conflicts:", "Breaks:")
    before = check(by_hand).findings
    for path in (by_hand / "debian").iterdir():
        data = path.read_bytes()
        forms = {"crlf": data.replace(b"\n", b"\r\n"), "bom": b"\xef\xbb\xbf" + data}
        path.write_bytes(forms.get(style, data.replace(b"\nProvides:", b"\nprovides:")))
    assert check(by_hand).findings == before != ()


def test_rules_are_never_run(by_debgen):
    add_rules(by_debgen, f"NOW := $(shell touch {by_debgen}/ran)")
    before = {path: path.read_bytes() for path in by_debgen.rglob("*") if path.is_file()}
    check(by_debgen)
    assert {path: path.read_bytes() for path in by_debgen.rglob("*") if path.is_file()} == before


WRITES, CALLS, CUT = "rules-write-control", "rules-call-debgen", "unquoted-target-list"


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("override_dh_clean:\n\tsed -i 's/a b/c/' debian/control", WRITES),
        ("override_dh_clean:\n\tcp debian/control.in $(CURDIR)/debian/control", WRITES),
        ('F = debian/control\nbuild-arch:\n\techo "Package: x" >> "$(F)"', WRITES),
        ("clean:\n\t$(MAKE) -f debian/rules again\nagain:\n\tgen | tee debian/control", WRITES),
        ("X := $(shell gen >debian/control)", WRITES),
        ("DEB_AUTO_UPDATE_DEBIAN_CONTROL = yes", WRITES),
        ("clean: debian/control\ndebian/control: debian/control.in\n\t./generate $<", WRITES),
        ("clean: debian/control\ndebian/control: debian/control.in\n\techo stale; exit 1", None),
        ("debian/control: debian/control.in\n\tm4 $< > $@", None),
        ("override_dh_clean:\n\tcp debian/control debian/control.bak", None),
        ("override_dh_clean:\n\tsed -n 's/^Package: //p' debian/control > list", None),
        ("override_dh_clean:\n\tgen > debian/tests/control", None),
        ("LIST = $(shell debgen targets gfx10)", CALLS),
        ("override_dh_clean:\n\tcd . && LC_ALL=C python3 -m debgen generate", CALLS),
        ("regenerate:\n\tdebgen generate", None),
        ('clean:\n\techo "stale; debgen generate fixes it"\n\trm -r debian/debgen', None),
        ("build:\n\tcmake -DGPU_TARGETS=$(shell rocm-target-arch --sep ';')", CUT),
        ("build:\n\tcmake -DGPU_TARGETS=$(LOW)", CUT),
        ("build:\n\tcmake -DGPU_TARGETS=\"$(shell rocm-target-arch --sep ';')\"", None),
        ("build:\n\tcmake '-DGPU_TARGETS=gfx1010;gfx1030' -DGPU_TARGETS=gfx1010\\;gfx1030", None),
    ],
)  # fmt: skip
def test_recipes(text, tag, by_hand):
    add_rules(by_hand, text)
    assert tags(check(by_hand)) == {tag} - {None}


@pytest.mark.parametrize(
    "text",
    [
        'build:\n\tcmake -DGPU_TARGETS="gfx900;gfx000"',
        "build:\n\tcmake -DCMAKE_HIP_ARCHITECTURES:STRING=gfx900\\;gfx000",
        "export PYTORCH_ROCM_ARCH = gfx900;gfx000",
        "build:\n\thipcc --offload-arch=gfx000 a.hip",
    ],
)
def test_lists_of_unsplit_packages(text, tmp_path):
    tree = toy.write_library(tmp_path)
    (tree / RULES).write_text(text + "\n")
    assert messages(check(tree), "invalid-target") == ['unknown ISA "gfx000"']


@pytest.mark.parametrize(
    ("call", "name", "text", "tag"),
    [
        ("include debian/x.mk", "x.mk", "clean:\n\tm4 in >debian/control", WRITES),
        ("include debian/x.mk", "x.mk", "control:\n\tm4 in >debian/control", None),
        ("clean:\n\t./debian/x", "x", "#!/bin/sh\nm4 in >debian/control", WRITES),
        ("clean:\n\tsh -e debian/x.sh", "x.sh", "debian/x.sh\ndebgen generate", CALLS),
        ("clean:\n\tpython3 debian/x", "x", "import os\nopen('debian/control', 'w')", WRITES),
        ("clean:\n\tperl debian/x", "x", "use strict;\nopen F, '>', 'debian/control';", WRITES),
        ("clean:\n\tpython3 debian/x", "x", "debgen = 1\nopen('debian/control')", None),
        ("clean:\n\tchmod +x debian/x.sh", "x.sh", "\nm4 in >debian/control", None),
        ("control:\n\tdebian/x.sh", "x.sh", "\nm4 in >debian/control", None),
    ],
)
def test_files_that_rules_reach(call, name, text, tag, by_hand):
    add_rules(by_hand, call)
    (by_hand / "debian" / name).write_text(text)
    found = [(f.tag, f.place.path, f.place.line) for f in faults(check(by_hand))]
    assert found == ([(tag, f"debian/{name}", 2)] if tag else [])


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("FLAGS = -O2 \\\n --offload-compress", True),
        ("ifeq ($(NEW),yes)\nFLAGS = --offload-compress\nendif", False),
        ("FLAGS = $(if $(NEW),--offload-compress)", False),
    ],
)
def test_compression_on_trixie(text, found, by_hand):
    add_rules(by_hand, text)
    lines = (by_hand / RULES).read_text().split("\n")
    report = check(by_hand, suite="trixie")
    hits = [(f.tag, lines[f.place.line - 1]) for f in faults(report)]
    assert hits == ([("target-not-in-suite", " --offload-compress")] if found else [])
    assert tags(check(by_hand, suite="sid")) == ({"compressed-bundles-abort"} if found else set())


def test_forms_of_one_isa_that_may_be_built(tmp_path):
    tree = toy.write_library(tmp_path, targets="$(ISAS)")
    both, plain = "ISAS = gfx90a:xnack-;gfx90a:xnack+", "ISAS = gfx90a;amdgcnspirv"
    add_rules(tree, f"ifdef BOTH\n{both}\nelse\n{plain}\nendif")
    report = check(tree)
    assert not faults(report) and not skips(report, "invalid-target")


def test_split_by_hand_says_what_only_a_build_shows(by_hand):
    report = check(by_hand)
    for tag in ("shlibs-name-variant", "declared-isa-mismatch", "isa-in-two-groups"):
        assert "check the built packages" in skips(report, tag), tag


@pytest.mark.parametrize("targets", ["$(shell rocm-target-arch --sep ';')", "OFF", "all"])
def test_computed_list_is_skipped(targets, tmp_path):
    report = check(toy.write_library(tmp_path, targets=targets))
    assert not faults(report)
    assert "without a build" in skips(report, "target-not-in-suite")


def test_unknown_suite_is_skipped_until_named(tmp_path):
    tree = toy.write_library(tmp_path, targets="gfx1200")
    edit(tree / "debian/changelog", "unstable", "kali-rolling")
    assert "--suite" in skips(check(tree), "target-not-in-suite")
    assert tags(check(tree, suite="trixie")) == {"target-not-in-suite"}


@pytest.mark.parametrize(
    ("suite", "builds_gfx12", "is_exact"),
    [
        ("forky", True, True), ("testing", True, True), ("unstable", True, True),
        ("trixie-backports", False, True), ("experimental", True, True),
        ("noble", False, False), ("ubuntu-devel", True, False),
    ],
)  # fmt: skip
def test_names_of_suites(suite, builds_gfx12, is_exact, tmp_path):
    tree = toy.write_library(tmp_path, targets="gfx1200")
    named = debgen("check", tree, "--suite", suite, "--archive", EMPTY_ARCHIVE, status=None)
    edit(tree / "debian/changelog", "unstable", suite)
    unnamed = debgen("check", tree, "--archive", EMPTY_ARCHIVE, status=None)
    assert named.stdout == unnamed.stdout
    assert named.returncode == (0 if builds_gfx12 else 1)
    assert ("nearest suite" in named.stdout) != is_exact


def test_metapackage_whose_parts_are_all_gone(by_hand):
    substitute(by_hand / CONTROL, r"^Package: libfoo1-\w+\n(?:.+\n)+", "", count=0)
    substitute(by_hand / CONTROL, r"^Depends: \$\{misc", "Depends: ${debgen:Depends}, ${misc")
    assert "which is not built" in messages(check(by_hand), "metapackage-wrong")[0]


def test_backup_of_a_symbols_file_is_not_judged(by_hand):
    (by_hand / "debian/libfoo1-gfx10.symbols.old").write_text("libfoo.so.0 #PACKAGE# #MINVER#\n")
    assert not faults(check(by_hand))


def test_transitional_package_is_no_variant(by_hand):
    stanza = "Section: oldlibs\nArchitecture: all\nDepends: libfoo1-gfx10\nDescription: old\n"
    append(by_hand / CONTROL, f"\nPackage: libfoo1-gfx9\n{stanza}")
    assert not faults(check(by_hand))


against = Cases()
BAR_DEV = "libbar-dev 2-1\nSource: bar\nDepends: libbar2 (= 2-1)"


@against("dependency-lacks-isa", "libbar2 2-1 has no code for gfx1010", RULES, "gfx1010")
def narrower():
    return BAR_DEV, f"libbar2 2-1\nSource: bar\n{GPU}: gfx10-3-generic gfx11-generic"


@against("isa-dropped", "libfoo0 0.9-1 had code for gfx803", RULES)
def before_the_soname_bump():
    return (f"libfoo0 0.9-1\nSource: foo\n{GPU}: gfx803 gfx1030",)


@against("isa-dropped", "gfx1101, gfx1102", RULES)
def generic_narrowed():
    return (f"libfoo1 1.0-1\nSource: foo\n{GPU}: gfx11-generic",)


@against("isa-dropped", "1.0-2+b1 had code for gfx803", RULES)
def rebuilt_by_the_archive():
    depends = "Depends: libfoo1-gfx10"
    return (f"libfoo1 1.0-2+b1\nSource: foo (1.0-2)\n{depends}\n{GPU}: gfx803",)


@against("conflicts-missing", "unsplit version 1.0-2", CONTROL, "Conflicts")
def uploaded_meanwhile():
    return (f"libfoo1 1.0-2\nSource: foo\n{GPU}: gfx1030",)


@against("changelog-lacks-reason", "libfoo1-gfx11 is added", "changelog")
def variant_added():
    return ("libfoo1-gfx10 1.0-2\nSource: foo",)


@against.parametrize()
def test_against_the_archive(case, by_hand, tmp_path):
    report = check(by_hand, archive=write_archive(tmp_path / "Packages", *case.damage()))
    case.verify(report, lambda place: (by_hand / place.path).read_text())


def test_generic_targets_count_for_their_members(by_hand, tmp_path):
    edit(by_hand / RULES, "= gfx1100", "= gfx11-generic")
    packages = write_archive(
        tmp_path / "Packages",
        BAR_DEV,
        f"libbar2 2-1\nSource: bar\n{GPU}: gfx10-1-generic gfx1030 gfx1100",
        f"libfoo1 1.0-1\nSource: foo\n{GPU}: gfx1100 gfx1102",
    )
    report = check(by_hand, archive=packages)
    assert not faults(report)
    assert "gfx1101" in messages(report, "dependency-lacks-isa")[0]
    assert "libfoo1" not in report.new and "libfoo1-gfx10" in report.new


def test_archive_without_the_field_is_skipped(by_hand, tmp_path):
    bar = "libbar2 2-1\nSource: bar\nDepends: libamdhip64-5"
    packages = write_archive(tmp_path / "Packages", BAR_DEV, bar, "libfoo1 1.0-1\nSource: foo")
    report = check(by_hand, archive=packages)
    assert "libbar2 has no" in skips(report, "dependency-lacks-isa")
    assert "libfoo1 1.0-1 has no" in skips(report, "isa-dropped")
