"""The rules on built packages, provoked by breaking hipdemo as the real hipcc built it."""

import os
import re
import shutil
from itertools import combinations

import pytest

from tests.check.debs import GPU, GROUPS, LIB, Debs
from tests.check.support import (
    Cases,
    check,
    faults,
    messages,
    pack,
    skips,
    substitute,
    tags,
    write_archive,
)
from tests.formats import samples
from tests.formats.samples import compressed
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import debgen
from tests.support.toy import edit, write_files

pytestmark = pytest.mark.chroot
fat, split = Cases(), Cases()
ISAS = "gfx803 gfx906 gfx90a gfx1010 gfx1030 gfx1100"


@pytest.fixture(scope="module")
def extras(tmp_path_factory):
    """What the real tools make when they are used carelessly."""
    directory = tmp_path_factory.mktemp("extras")
    (directory / "a.hip").write_text("__attribute__((device)) int a = 1;\n")
    (directory / "b.hip").write_text("__attribute__((device)) int b = 1;\n")
    (directory / "large.c").write_text("char table[1900L << 20];\n")
    with Chroot("trixie", "build", shared=directory) as builder:
        builder.run(
            """
            export HIP_PLATFORM=amd
            compile="hipcc -nogpuinc -fPIC -c"
            $compile a.hip -o no-target.o
            gcc -shared -fPIC no-target.o large.c -o no-target.so
            $compile --offload-arch=gfx1010 --offload-arch=gfx1030 a.hip
            $compile --offload-arch=gfx1010 b.hip
            gcc -shared a.o b.o -o uneven.so
            $compile --offload-arch=gfx900 b.hip && gcc -shared b.o -o gfx900.so
            $compile --offload-arch=gfx90a:xnack+ b.hip && gcc -shared b.o -o xnack.so
            $compile --offload-arch=gfx1030 --cuda-device-only --no-gpu-bundle-output a.hip -o a.co
            /usr/lib/llvm-17/bin/llvm-strip a.co -o stripped.hsaco
            /usr/lib/llvm-17/bin/llvm-objcopy -R .symtab a.co no-symtab.hsaco
            """
        )
    return directory


def add_careless(packages):
    shutil.copy(packages.extras / "no-target.so", packages.libdir("") / "plugin.so")


CARELESS = "bundle-lacks-isa near-link-limit"
fat("bundle-lacks-isa", "no code for gfx803", "plugin.so", also=CARELESS)(add_careless)
fat("near-link-limit", "1,900 MiB", "plugin.so", also=CARELESS)(add_careless)


@fat("bundle-lacks-isa", "no code for gfx1030 in 1 of 2 bundles", "uneven.so")
def one_source_file_missed(packages):
    shutil.copy(packages.extras / "uneven.so", packages.library().parent)


@fat("bundle-lacks-isa", "no code for gfx803", "hipdemo-test")
def tests_built_with_one_group(packages):
    program = next(packages.root("tests").rglob("hipdemo-test"))
    old, new = b"amdgcn-amd-amdhsa--gfx803", b"nvptx64-nvidia-cuda-sm_70"
    program.write_bytes(program.read_bytes().replace(old, new))


@fat("unexpected-isa", "code for gfx900", "hipdemo-test", also="bundle-lacks-isa")
def tests_built_for_another_gpu(packages):
    shutil.copy(packages.extras / "gfx900.so", next(packages.root("tests").rglob("hipdemo-test")))


@fat("bundle-lacks-isa", "gfx90a loads only with HSA_XNACK=1", "xnack.so")
def one_xnack_form(packages):
    shutil.copy(packages.extras / "xnack.so", packages.library().parent)


@fat("bundle-format-unreadable", "trixie cannot read compressed-2", LIB)
def newer_compiler(packages):
    path, bundle = packages.library(), packages.bundles()[-1]
    data, span = bytearray(path.read_bytes()), slice(bundle.offset, bundle.offset + bundle.size)
    data[span] = compressed(bytes(data[span])).ljust(bundle.size, b"\0")
    path.write_bytes(data)


def test_compressed_bundles_on_sid(tmp_path):
    linker = samples.Linker(tmp_path)

    def severities(count, suite):
        bundle = compressed(samples.bundle(["gfx1030"]))
        library = linker.link([bundle] * count).read_bytes()
        (tmp_path / "a.deb").write_bytes(samples.deb({"usr/lib/libfoo.so.0": library}))
        findings = check(tmp_path / "a.deb", suite=suite).findings
        return [f.severity for f in findings if f.tag == "compressed-bundles-abort"]

    assert (severities(2, "sid"), severities(1, "forky")) == (["error"], ["warning"])
    assert severities(2, "trixie") == []


@fat("gpu-code-damaged", "ends at byte", LIB)
def cut_short(packages):
    os.truncate(packages.library(), 5000)


@fat("gpu-code-damaged", "named for gfx1030, but holds gfx1010", ".hsaco")
def misnamed(packages):
    packages.add_kernels()
    shutil.copy(*sorted(packages.kernels().glob("*gfx10?0.hsaco")))


@fat("isa-data-missing", "000-gfx1030.hsaco: it is missing", "kernels/")
def one_isa_not_generated(packages):
    packages.add_kernels()
    next(packages.kernels().glob("*gfx1030.hsaco")).unlink()


@fat("isa-data-empty", "gfx1030", ".dat")
def generator_failed(packages):
    packages.add_kernels()
    (packages.kernels() / "TensileLibrary_lazy_gfx1030.dat").write_text("")


@fat("isa-data-stripped", "no symbol table", "gfx1030.hsaco")
def not_excluded(packages):
    packages.add_kernels()
    path = next(packages.kernels().glob("*gfx1030.hsaco"))
    shutil.copy(packages.extras / "no-symtab.hsaco", path)


@fat("gpu-code-damaged", "gfx1030 cannot load", "gfx1030.hsaco")
def no_string_table(packages):
    """What llvm-strip leaves, and HIP refuses."""
    packages.add_kernels()
    path = next(packages.kernels().glob("*gfx1030.hsaco"))
    shutil.copy(packages.extras / "stripped.hsaco", path)


@fat("isa-data-missing", "lazy_gfx1010.dat: it is missing", "kernels/")
def no_index(packages):
    packages.add_kernels()
    (packages.kernels() / "TensileLibrary_lazy_gfx1010.dat").unlink()


@fat("isa-data-missing", "gfx90a load only with HSA_XNACK=1", "kernels/")
def only_xnack_kernels_left(packages):
    packages.add_kernels()
    path = packages.kernels() / "Kernels.so-000-gfx90a.hsaco"
    path.rename(path.with_name("Kernels.so-000-gfx90a-xnack+.hsaco"))


@fat("isa-data-missing", "no data file for gfx1030", "tuning/")
def tuning_for_some_isas(packages):
    isas = set(ISAS.split()) - {"gfx1030"}
    write_files(packages.libdir(""), {f"tuning/{isa}.db": "x" for isa in isas})


@fat("isa-data-missing", "gfx1030.hsaco: it is empty", "kernels/")
def link_to_an_empty_file(packages):
    packages.add_kernels()
    path = packages.kernels() / "Kernels.so-000-gfx1030.hsaco"
    path.unlink()
    path.symlink_to("empty")
    path.with_name("empty").touch()


@split("empty-variant", "libhipdemo0-gfx11", "control", "Package", "pack-missing")
def nothing_installed(packages):
    shutil.rmtree(packages.libdir("gfx11"))


@split("gpu-architecture-field-missing", "gfx10 does not list", "control", "Package")
def no_field(packages):
    substitute(packages.control("gfx10"), f"^{GPU}.*\n", "")


@split("declared-isa-mismatch", "differ in gfx1101", "control", GPU, "bundle-lacks-isa")
def metapackage_promises_more(packages):
    substitute(packages.control(""), f"^{GPU}:", f"{GPU}: gfx1101")


@split("path-in-two-packages", "also in libhipdemo0-gfx10", "NOTICE", also="file-in-wrong-group")
def shared_file(packages):
    for group in ("gfx10", "gfx11"):
        write_files(packages.root(group), {"usr/share/hipdemo/NOTICE": "shared"})


@split("shlibs-name-variant", "libhipdemo0-gfx10", "shlibs", "libhipdemo 0")
def default_shlibs(packages):
    edit(packages.root("common") / "DEBIAN/shlibs", "libhipdemo0", "libhipdemo0-gfx10")


@split("dangling-link", "libhipdemo0-gfx11", "libhipdemo.so")
def dev_link_into_the_first_group(packages):
    link = packages.libdir("dev") / "libhipdemo.so"
    link.unlink()
    link.symlink_to("gfx8/libhipdemo.so.0")


@split("metapackage-wrong", "amdgpu-without-gfx10", "control", "Depends")
def variant_forgotten(packages):
    substitute(packages.control(""), r"libhipdemo0-gfx10 \S+ \S+ \| amdgpu-without-gfx10, ", "")


@split("tied-to-variant", "libhipdemo0-gfx8", "control", "Depends")
def shlibdeps_of_the_tests(packages):
    edit(packages.control("tests"), "Depends: ", "Depends: libhipdemo0-gfx8 (>= 0.1), ")


@split("split-saves-little", "KiB", "control")
def tiny(packages):
    pass


@fat("could-be-smaller", "a machine with one GPU saves about", "control")
def large(packages):
    for isa in ISAS.split():
        with open(packages.libdir("") / f"{isa}.dat", "w") as file:
            file.truncate(40 << 20)


def earlier_version(directory, isas):
    """A .deb of the library before the split, with no files."""
    control = "Package: libhipdemo0\nSource: hipdemo\nVersion: 0.1-1\nArchitecture: amd64\n"
    control += f"{GPU}: {isas}\nDescription: fat\n"
    return pack(write_files(directory / "old", {"DEBIAN/control": control}), directory / "old.deb")


@split("isa-dropped", "0.1-1 had code for gfx1101", "control", GPU)
def older_deb_beside(packages):
    earlier_version(packages.directory, "gfx1010 gfx1030 gfx1101")


def with_the_field(packages):
    edit(packages.control(""), "Section:", f"{GPU}: {ISAS}\nSection:")
    return packages


@fat.parametrize()
def test_broken_fat_build(case, built_fat, extras):
    packages = with_the_field(Debs(built_fat, extras))
    case.damage(packages)
    case.verify(check(*packages.done()), packages.read)


@split.parametrize()
def test_broken_split(case, built):
    packages = Debs(built)
    case.damage(packages)
    case.verify(check(*packages.done()), packages.read)


def test_unsplit_package_without_the_field(built_fat, extras):
    packages = Debs(built_fat)
    shutil.copy(extras / "uneven.so", packages.libdir(""))
    packages.done()
    report = check(packages.deb(""))
    assert [f.message for f in faults(report)] == ["no code for gfx1030 in 1 of 2 bundles"]
    assert "gfx1010, gfx1030" in messages(report, "gpu-architecture-field-missing")[0]


def test_sound_fat_build_is_clean(built_fat):
    packages = with_the_field(Debs(built_fat))
    report = check(*packages.done())
    assert not faults(report)
    assert not [item for item in report.skipped if item.input]
    packages.add_kernels()
    assert not faults(check(*packages.done()))


def test_each_package_alone_is_clean_and_says_what_it_skipped(built):
    for deb in built.glob("*.deb"):
        assert not faults(check(deb)), deb
    report = check(Debs(built).deb("gfx10"))
    for tag in ("metapackage-wrong", "conflicts-missing", "isa-dropped"):
        assert "only part of the split" in skips(report, tag), tag


@pytest.mark.parametrize("parts", [("gfx10", "gfx11"), ("", "common", *GROUPS[1:])])
def test_comparisons_need_every_variant(parts, built):
    report = check(*map(Debs(built).deb, parts))
    assert not faults(report)
    assert {item.tag for item in report.skipped if "only part of the split" in item.reason} >= {
        "architecture-mismatch", "dangling-link",
        "declared-isa-mismatch", "isa-data-missing", "isa-in-two-groups",
        "path-in-two-packages", "split-saves-little", "variants-conflict",
    }  # fmt: skip


def test_unreadable_file_is_skipped_by_the_rules_on_its_code(built_fat):
    packages = Debs(built_fat)
    os.truncate(packages.library(), 5000)
    report = check(*packages.done())
    for tag in ("bundle-lacks-isa", "unexpected-isa", "bundle-format-unreadable"):
        assert f"{LIB} cannot be read" in skips(report, tag), tag


def test_unsplit_package_is_held_to_the_list_of_its_source(built_fat, tmp_path):
    deb = Debs(built_fat).deb("")
    for tag in ("bundle-lacks-isa", "unexpected-isa"):
        assert "no source or library gives its ISA list" in skips(check(deb), tag)
    tree = toy.write_library(
        tmp_path / "tree", targets=ISAS.replace("gfx1010", "gfx1101").replace(" ", ";")
    )
    substitute(tree / "debian/changelog", r"^\S+ \(.*?\)", "hipdemo (0.1-1)")
    substitute(tree / "debian/control", "^Source: .*", "Source: hipdemo")
    report = check(tree, deb)
    assert [(f.severity, f.message.partition(" in ")[0]) for f in faults(report)] == [
        ("warning", "no code for gfx1101"),
        ("warning", "it has code for gfx1010"),
    ]
    assert not skips(report, "unexpected-isa")


def test_earlier_version_is_only_compared_with(built_fat, by_debgen, tmp_path):
    """Following the advice of a skipped check makes it run."""
    archive = write_archive(tmp_path / "Packages", "libhipdemo0 0.1-1\nSource: hipdemo")
    assert "name its .deb too" in skips(check(by_debgen, archive=archive), "isa-dropped")
    old = Debs(built_fat).deb("").rename(tmp_path / "old.deb")
    report = check(by_debgen, old, archive=archive)
    assert not skips(report, "isa-dropped") and report.earlier == (str(old),)
    assert "not checked: old.deb" in debgen("check", by_debgen, old, "--archive", archive).stdout


def test_split_of_a_tests_package(built):
    """Its group packages count as such, although their names have "-bench" in them."""
    packages = Debs(built)
    for part in ("", "common", *GROUPS):
        root = packages.root(part)
        for directory in list(root.glob("usr/*/amdgpu-variants/libhipdemo0")):
            directory.rename(directory.with_name("libhipdemo0-bench"))
        for path in root.glob("DEBIAN/*"):
            path.write_text(re.sub(r"\blibhipdemo0\b", "libhipdemo0-bench", path.read_text()))
    packages.done()
    report = check(*map(packages.deb, ("", "common", *GROUPS)))
    assert "tied-to-variant" not in tags(report) and messages(report, "split-saves-little")


def test_no_choice_of_packages_is_a_crash(built):
    debs = [Debs(built).deb(part) for part in ("", "common", "gfx10", "gfx10-dbgsym", "dev")]
    for count in range(2, len(debs) + 1):
        for chosen in combinations(debs, count):
            assert not faults(check(*chosen)), chosen


def test_variants_that_do_not_say_so_are_no_crash(built):
    packages = Debs(built)
    for part in ("", *GROUPS):
        substitute(packages.control(part), r"\blibhipdemo0\b", "libhipdemo0-bench", count=0)
        substitute(packages.control(part), r"^Provides: .*\n", "")
    assert "tied-to-variant" in tags(check(*packages.done()))
