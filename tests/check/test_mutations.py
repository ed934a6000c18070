"""Damage a good build of each method in every way, and require a finding for each."""

import re
import shutil

import pytest

from debgen.base import relations
from tests.check.debs import LIB, Debs
from tests.check.support import Cases, check, faults, substitute, tags
from tests.support.toy import edit, write_files

pytestmark = pytest.mark.chroot
either, rebuild = Cases(), Cases()

# What a split can lose without harm to a machine or a dependant.
HARMLESS_FILES = re.compile(r"usr/share/(doc|lintian)/|DEBIAN/(control|md5sums)")
HARMLESS_RELATIONS = re.compile(r"libc6|libgcc-s1|libstdc\+\+6")
# This one matters only if an ISA was in another package of the split before.
REPLACES_SIBLING = re.compile(r"libhipdemo0-\S+ \(<<")


@pytest.fixture(params=["built", "built_packs"], ids=["rebuild", "packs"])
def debs(request):
    return Debs(request.getfixturevalue(request.param))


def host(debs):
    """The part that holds the library."""
    return "common" if (debs.libdir("common") / LIB).exists() else "gfx10"


@pytest.mark.parametrize("part", ["common", "gfx10"])
def test_every_file_is_missed(part, debs):
    root = debs.root(part)
    paths = [path for path in sorted(root.rglob("*")) if path.is_symlink() or path.is_file()]
    paths = [path for path in paths if not HARMLESS_FILES.match(str(path.relative_to(root)))]
    unnoticed = []
    for path in paths:
        # ld.so finds a library at its usual path without the cache that ldconfig's trigger renews.
        if path.name == "triggers" and "amdgpu" not in path.read_text():
            continue
        # Either of the two is enough for dpkg-shlibdeps.
        if path.name in ("shlibs", "symbols") and len(list(root.glob("DEBIAN/s*s"))) == 2:
            continue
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


@either("architecture-mismatch", 'gfx10 has Architecture "ppc64el"', "control", "Architecture")
def variant_of_another_architecture(debs):
    set_field(debs, "gfx10", "Architecture", "ppc64el")


@either("architecture-mismatch", 'common has Architecture "ppc64el"', "control", "Architecture")
def common_of_another_architecture(debs):
    set_field(debs, "common", "Architecture", "ppc64el")


@either("architecture-mismatch", 'demo0 has Architecture "ppc64el"', "control", "Architecture")
def metapackage_of_another_architecture(debs):
    set_field(debs, "", "Architecture", "ppc64el")


@either("architecture-mismatch", "it is for ppc64el", LIB)
def library_of_another_architecture(debs):
    with open(next(debs.libdir(host(debs)).glob(f"**/{LIB}")), "r+b") as library:
        library.seek(18)  # e_machine
        library.write(b"\x15\0")


@either("sibling-version-wrong", '-dev needs "libhipdemo0 (= 0.0-1)"', "control", "Depends")
def dev_pinned_to_another_version(debs):
    set_field(debs, "dev", "Depends", "libhipdemo0 (= 0.0-1)")


@either("sibling-version-wrong", '-dev needs "libhipdemo0 (= ', "control", "Depends")
def dev_not_pinned(debs):
    set_field(debs, "dev", "Depends", "libhipdemo0")


@either("sibling-version-wrong", "but that is 0.0-1", "control", "Depends")
def variant_of_an_earlier_build(debs):
    set_field(debs, "gfx10", "Version", "0.0-1")


@either("sibling-version-wrong", "but that is 0.0-1", "control", "Depends")
def common_of_an_earlier_build(debs):
    set_field(debs, "common", "Version", "0.0-1")


@either("shlibs-missing", "libhipdemo.so.0", LIB)
def neither_shlibs_nor_symbols(debs):
    for path in debs.root(host(debs)).glob("DEBIAN/s*s"):
        path.unlink()


@either("shlibs-missing", "libhipdemo.so.0", LIB)
def shlibs_of_another_soname(debs):
    (debs.root(host(debs)) / "DEBIAN/symbols").unlink(missing_ok=True)
    edit(debs.root(host(debs)) / "DEBIAN/shlibs", "libhipdemo 0", "libhipdemo 1")


@either("shlibs-name-variant", "libhipdemo0-common", "shlibs", "libhipdemo 0")
def shlibs_name_common(debs):
    edit(debs.root(host(debs)) / "DEBIAN/shlibs", "libhipdemo0", "libhipdemo0-common")


@either("runtime-dependency-missing", "needs libamdhip64-5", "control", "Depends")
def runtime_is_optional(debs):
    edit(debs.control(host(debs)), "libamdhip64-5", "bash | libamdhip64-5")


@either("tied-to-variant", "libhipdemo0-common", "control", "Depends")
def tests_need_no_gpu_code(debs):
    set_field(debs, "tests", "Depends", "libhipdemo0-common, libamdhip64-5, libamdgpu-packs1")


@either("variant-provides-wrong", "common must not provide libhipdemo0", "control", "Provides")
def common_stands_in_for_the_library(debs):
    edit(debs.control("common"), "Section:", "Provides: libhipdemo0\nSection:")


@either("metapackage-wrong", "one variant alone would lack", "tool")
def program_left_in_the_metapackage(debs):
    write_files(debs.root(""), {"usr/bin/tool": ""})
    shutil.copy("/bin/true", debs.root("") / "usr/bin/tool")


@either("group-list-wrong", "differs from libhipdemo0-gfx10 in gfx1030", "groups")
def list_of_groups_is_stale(debs):
    edit(next(debs.root("common").rglob("groups")), " gfx1030", "")


@either("group-list-wrong", "gfx12", "groups")
def list_of_groups_promises_more(debs):
    substitute(next(debs.root("common").rglob("groups")), r"\Z", "gfx12 gfx1200\n")


@either("file-for-root-only", "0600, so users cannot read", LIB)
def library_for_root_only(debs):
    next(debs.libdir(host(debs)).glob(f"**/{LIB}")).chmod(0o600)


@either("file-for-root-only", "0750, so users cannot enter", "-linux-gnu")
def directory_for_root_only(debs):
    debs.libdir("gfx10").chmod(0o750)


@either("file-for-root-only", "0744, so users cannot run", "hipdemo-test")
def program_for_root_only(debs):
    (debs.root("tests") / "usr/libexec/rocm/libhipdemo0-tests/hipdemo-test").chmod(0o744)


@either.parametrize()
def test_damage_to_either_method(case, debs):
    case.damage(debs)
    case.verify(check(*debs.done()), debs.read)


@pytest.mark.parametrize("part", ["gfx10", "common"])
def test_part_of_a_later_build(part, debs):
    """The rest must not pass for an earlier version, which is only compared with."""
    substitute(debs.control(part), r"\b0\.1-\d+\b(?!~)", "9.0-1", count=0)
    assert "sibling-version-wrong" in tags(check(*debs.done()))


def selector(debs):
    return next(debs.root("common").rglob("select"))


def manifest(debs):
    return next(debs.root("gfx10").rglob("*.manifest"))


@rebuild("selector-incomplete", "not executable", "select")
def selector_lost_its_mode(debs):
    selector(debs).chmod(0o644)


@rebuild("selector-incomplete", "missing or empty", "select")
def selector_is_empty(debs):
    selector(debs).write_text("")


@rebuild("selector-incomplete", "CRLF", "select")
def selector_saved_with_crlf(debs):
    edit(selector(debs), "\n", "\r\n")


@rebuild("selector-incomplete", "CRLF", "postinst")
def script_saved_with_crlf(debs):
    edit(debs.root("gfx10") / "DEBIAN/postinst", "\n", "\r\n")


@rebuild("selector-incomplete", "it lacks", "postinst")
def script_replaced(debs):
    (debs.root("gfx10") / "DEBIAN/postinst").write_text("#!/bin/sh\nldconfig\n")


@rebuild(
    "selector-incomplete",
    "gfx10 has no postinst",
    "control",
    also="manifest-mismatch dangling-link",
)
def variant_with_no_trace_of_the_selector(debs):
    for path in (manifest(debs), *debs.root("gfx10").glob("DEBIAN/p*")):
        path.unlink()


@rebuild("manifest-mismatch", "not a manifest of format 1", "gfx10.manifest", also="dangling-link")
def manifest_is_empty(debs):
    manifest(debs).write_text("")


@rebuild("manifest-mismatch", "for group gfx11", "gfx10.manifest")
def manifest_of_another_group(debs):
    edit(manifest(debs), "group gfx10", "group gfx11")


@rebuild("manifest-mismatch", "no link to", "gfx10.manifest", also="dangling-link")
def library_is_not_linked(debs):
    substitute(manifest(debs), r"^link.*\.so\.0\n", "")


@rebuild.parametrize()
def test_damage_to_rebuild(case, built):
    debs = Debs(built)
    case.damage(debs)
    case.verify(check(*debs.done()), debs.read)
