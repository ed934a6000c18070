"""Damage a good build in every way, and require a finding for each."""

import re
import shutil

import pytest

from debgen.base import relations
from tests.check.debs import LIB, Debs
from tests.check.support import Cases, check, faults, substitute, tags
from tests.support.toy import edit, write_files

pytestmark = pytest.mark.chroot
damaged = Cases()

# What a split can lose without harm, or only with a word from lintian.
HARMLESS_FILES = re.compile(r"usr/share/(doc|lintian)/|DEBIAN/")
HARMLESS_RELATIONS = re.compile(r"libc6|libgcc-s1|libstdc\+\+6")
# This one matters only if an ISA was in another package of the split before.
REPLACES_SIBLING = re.compile(r"libhipdemo0-\S+ \(<<")


@pytest.fixture
def debs(built):
    return Debs(built)


@pytest.mark.parametrize("part", ["common", "gfx10"])
def test_every_file_is_missed(part, debs):
    root = debs.root(part)
    paths = [path for path in sorted(root.rglob("*")) if path.is_symlink() or path.is_file()]
    paths = [path for path in paths if not HARMLESS_FILES.match(str(path.relative_to(root)))]
    unnoticed = []
    for path in paths:
        kept = path.rename(debs.directory / "kept")
        if not faults(check(*debs.done())):
            unnoticed.append(path.relative_to(root))
        kept.rename(path)
    assert paths and not unnoticed


@pytest.mark.parametrize("part", ["", "common", "gfx10", "dev"])
def test_every_relation_is_missed(part, debs):
    control = debs.control(part)
    original, dropped, unnoticed = control.read_text(), [], []
    for field in re.finditer(
        r"(?m)^(Depends|Provides|Conflicts|Breaks|Replaces): (.*)\n", original
    ):
        clauses = relations.split(field[2])
        for clause in (clause for clause in clauses if not HARMLESS_RELATIONS.match(clause)):
            if REPLACES_SIBLING.match(clause) or (part == "dev" and "hipdemo" not in clause):
                continue
            rest = ", ".join(other for other in clauses if other != clause)
            control.write_text(original.replace(field[0], f"{field[1]}: {rest}\n" if rest else ""))
            dropped.append(clause)
            if not faults(check(*debs.done())):
                unnoticed.append(f"{field[1]}: {clause}")
    assert dropped and not unnoticed


def set_field(debs, part, field, value):
    substitute(debs.control(part), f"^{field}: .*", f"{field}: {value}")


@damaged("architecture-mismatch", 'gfx10 has Architecture "ppc64el"', "control", "Architecture")
def variant_of_another_architecture(debs):
    set_field(debs, "gfx10", "Architecture", "ppc64el")


@damaged("architecture-mismatch", 'common has Architecture "ppc64el"', "control", "Architecture")
def common_of_another_architecture(debs):
    set_field(debs, "common", "Architecture", "ppc64el")


@damaged("architecture-mismatch", 'demo0 has Architecture "ppc64el"', "control", "Architecture")
def metapackage_of_another_architecture(debs):
    set_field(debs, "", "Architecture", "ppc64el")


@damaged("architecture-mismatch", "it is for ppc64el", LIB)
def library_of_another_architecture(debs):
    with open(next(debs.libdir("common").glob(f"**/{LIB}")), "r+b") as library:
        library.seek(18)  # e_machine
        library.write(b"\x15\0")


@damaged("sibling-version-wrong", '-dev needs "libhipdemo0 (= 0.0-1)"', "control", "Depends")
def dev_pinned_to_another_version(debs):
    set_field(debs, "dev", "Depends", "libhipdemo0 (= 0.0-1)")


@damaged("sibling-version-wrong", '-dev needs "libhipdemo0 (= ', "control", "Depends")
def dev_not_pinned(debs):
    set_field(debs, "dev", "Depends", "libhipdemo0")


@damaged("sibling-version-wrong", "but that is 0.0-1", "control", "Depends")
def variant_of_an_earlier_build(debs):
    set_field(debs, "gfx10", "Version", "0.0-1")


@damaged("sibling-version-wrong", "but that is 0.0-1", "control", "Depends")
def common_of_an_earlier_build(debs):
    set_field(debs, "common", "Version", "0.0-1")


@damaged("shlibs-name-variant", "libhipdemo0-common", "shlibs", "libhipdemo 0")
def shlibs_name_common(debs):
    edit(debs.root("common") / "DEBIAN/shlibs", "libhipdemo0", "libhipdemo0-common")


@damaged("runtime-dependency-missing", "needs libamdhip64-5", "control", "Depends")
def runtime_is_optional(debs):
    edit(debs.control("common"), "libamdhip64-5", "bash | libamdhip64-5")


@damaged("tied-to-variant", "libhipdemo0-common", "control", "Depends")
def tests_need_no_gpu_code(debs):
    set_field(debs, "tests", "Depends", "libhipdemo0-common, libamdhip64-5, libamdgpu-packs1")


@damaged("variant-provides-wrong", "common must not provide libhipdemo0", "control", "Provides")
def common_stands_in_for_the_library(debs):
    edit(debs.control("common"), "Section:", "Provides: libhipdemo0\nSection:")


@damaged("metapackage-wrong", "one group package alone would lack", "tool")
def program_left_in_the_metapackage(debs):
    write_files(debs.root(""), {"usr/bin/tool": ""})
    shutil.copy("/bin/true", debs.root("") / "usr/bin/tool")


@damaged("group-list-wrong", "differs from libhipdemo0-gfx10 in gfx1030", "groups")
def list_of_groups_is_stale(debs):
    edit(next(debs.root("common").rglob("groups")), " gfx1030", "")


@damaged("group-list-wrong", "gfx12", "groups")
def list_of_groups_promises_more(debs):
    substitute(next(debs.root("common").rglob("groups")), r"\Z", "gfx12 gfx1200\n")


@damaged.parametrize()
def test_damage(case, debs):
    case.damage(debs)
    case.verify(check(*debs.done()), debs.read)


@pytest.mark.parametrize("part", ["gfx10", "common"])
def test_part_of_a_later_build(part, debs):
    """The rest must not pass for an earlier version, which is only compared with."""
    substitute(debs.control(part), r"\b0\.1-\d+\b(?!~)", "9.0-1", count=0)
    assert "sibling-version-wrong" in tags(check(*debs.done()))
