"""The rules on built packages, provoked by breaking hipdemo as the real hipcc built it."""

import os
import re
import shutil
import subprocess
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
broken = Cases()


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
            gcc -shared -fPIC no-target.o large.c -o no-target.so -Wl,-rpath,/opt/rocm/lib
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
    shutil.copy(packages.extras / "no-target.so", packages.libdir("gfx10") / "gfx10/plugin.so")


CARELESS = "bundle-lacks-isa unexpected-isa rpath near-link-limit"
broken("unexpected-isa", "code for gfx906", "plugin.so", also=CARELESS)(add_careless)
broken("rpath", '"/opt/rocm/lib" is outside', "plugin.so", also=CARELESS)(add_careless)
broken("near-link-limit", "1,900 MiB", "plugin.so", also=CARELESS)(add_careless)


def pack_one_build_twice(packages):
    shutil.copy(packages.library("gfx11"), packages.library("gfx10"))


TWICE = "bundle-lacks-isa unexpected-isa build-id-in-two-packages"
broken("bundle-lacks-isa", "gfx1010, gfx1030 in", LIB, also=TWICE)(pack_one_build_twice)
broken("build-id-in-two-packages", "libhipdemo0-gfx10", LIB, also=TWICE)(pack_one_build_twice)


@broken("bundle-lacks-isa", "no code for gfx1030 in 1 of 2 bundles", "uneven.so")
def one_source_file_missed(packages):
    shutil.copy(packages.extras / "uneven.so", packages.library("gfx10").parent)


@broken("bundle-lacks-isa", "no code for gfx803", "hipdemo-test")
def tests_built_with_one_group(packages):
    program = next(packages.root("tests").rglob("hipdemo-test"))
    old, new = b"amdgcn-amd-amdhsa--gfx803", b"nvptx64-nvidia-cuda-sm_70"
    program.write_bytes(program.read_bytes().replace(old, new))


@broken("unexpected-isa", "code for gfx900", "hipdemo-test", also="bundle-lacks-isa")
def tests_built_for_another_gpu(packages):
    shutil.copy(packages.extras / "gfx900.so", next(packages.root("tests").rglob("hipdemo-test")))


@broken("bundle-lacks-isa", "gfx90a loads only with HSA_XNACK=1", "xnack.so")
def one_xnack_form(packages):
    shutil.copy(packages.extras / "xnack.so", packages.library("gfx9-cdna").parent)


@broken("bundle-format-unreadable", "trixie cannot read compressed-2", LIB)
def newer_compiler(packages):
    path, bundle = packages.library("gfx10"), packages.bundles("gfx10")[-1]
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


@broken("gpu-code-damaged", "ends at byte", LIB)
def cut_short(packages):
    os.truncate(packages.library("gfx10"), 5000)


@broken("gpu-code-damaged", "named for gfx1030, but holds gfx1010", ".hsaco")
def misnamed(packages):
    packages.add_kernels()
    shutil.copy(*sorted(packages.kernels("gfx10").glob("*.hsaco")))


@broken("isa-data-missing", "no code file for gfx1030", "kernels/")
def one_isa_not_generated(packages):
    packages.add_kernels()
    next(packages.kernels("gfx10").glob("*gfx1030.hsaco")).unlink()


@broken("isa-data-missing", "no code file for gfx1100", "gfx11/kernels/")
def one_group_not_installed(packages):
    packages.add_kernels()
    shutil.rmtree(packages.kernels("gfx11"))


@broken("isa-data-empty", "gfx1030", ".dat")
def generator_failed(packages):
    packages.add_kernels()
    (packages.kernels("gfx10") / "TensileLibrary_lazy_gfx1030.dat").write_text("")


@broken("isa-data-stripped", "no symbol table", "gfx1030.hsaco")
def not_excluded(packages):
    packages.add_kernels()
    path = next(packages.kernels("gfx10").glob("*gfx1030.hsaco"))
    shutil.copy(packages.extras / "no-symtab.hsaco", path)


@broken("gpu-code-damaged", "gfx1030 cannot load", "gfx1030.hsaco")
def no_string_table(packages):
    """What llvm-strip leaves, and HIP refuses."""
    packages.add_kernels()
    path = next(packages.kernels("gfx10").glob("*gfx1030.hsaco"))
    shutil.copy(packages.extras / "stripped.hsaco", path)


@broken("isa-data-missing", "for gfx1010: has no index file", "gfx10/kernels/")
def no_index(packages):
    packages.add_kernels()
    (packages.kernels("gfx10") / "TensileLibrary_lazy_gfx1010.dat").unlink()


@broken("isa-data-missing", "gfx90a load only with HSA_XNACK=1", "gfx9-cdna/kernels/")
def only_xnack_kernels_left(packages):
    packages.add_kernels()
    path = packages.kernels("gfx9-cdna") / "Kernels.so-000-gfx90a.hsaco"
    path.rename(path.with_name("Kernels.so-000-gfx90a-xnack+.hsaco"))


@broken("isa-data-missing", "no data file for gfx1030", "gfx10/tuning/")
def tuning_for_some_isas(packages):
    for group in GROUPS:
        isas = {str(target) for target in packages.bundles(group)[0].targets} - {"gfx1030"}
        write_files(packages.libdir(group) / group, {f"tuning/{isa}.db": "x" for isa in isas})


@broken("isa-data-missing", "gfx1030.hsaco: it is empty", "gfx10/kernels/")
def link_to_an_empty_file(packages):
    packages.add_kernels()
    path = packages.kernels("gfx10") / "Kernels.so-000-gfx1030.hsaco"
    path.unlink()
    path.symlink_to("empty")
    path.with_name("empty").touch()


@broken("unexpected-isa", "code for gfx1100", "kernels/")
def kernels_of_all_groups(packages):
    packages.add_kernels()
    shutil.copytree(packages.kernels("gfx11"), packages.kernels("gfx10"), dirs_exist_ok=True)


@broken("empty-variant", "libhipdemo0-gfx11", "control", "Package", "dangling-link")
def nothing_installed(packages):
    shutil.rmtree(packages.libdir("gfx11"))


@broken("gpu-architecture-field-missing", "gfx10 does not list", "control", "Package")
def no_field(packages):
    substitute(packages.control("gfx10"), f"^{GPU}.*\n", "")


@broken("declared-isa-mismatch", "differ in gfx1101", "control", GPU)
def metapackage_promises_more(packages):
    substitute(packages.control(""), f"^{GPU}:", f"{GPU}: gfx1101")


@broken("manifest-mismatch", "gfx1031", "gfx10.manifest")
def selector_misled(packages):
    edit(next(packages.root("gfx10").rglob("*.manifest")), "gfx1030", "gfx1030 gfx1031")


@broken("path-in-two-packages", "also in libhipdemo0-gfx10", "NOTICE")
def shared_file(packages):
    for group in ("gfx10", "gfx11"):
        write_files(packages.root(group), {"usr/share/hipdemo/NOTICE": "shared"})


@broken("path-in-two-packages", "link to the active variant", "libhipdemo.so.0")
def directory_in_the_way(packages):
    (packages.libdir("common") / "libhipdemo.so.0").mkdir()


@broken("variant-symbols-differ", "lacks hipdemo_dot", LIB)
def symbol_renamed(packages):
    path = packages.library("gfx8")
    path.write_bytes(path.read_bytes().replace(b"\0hipdemo_dot\0", b"\0hipdemo_DOT\0"))


@broken("shlibs-name-variant", "libhipdemo0-gfx10", "shlibs", "libhipdemo 0")
def default_shlibs(packages):
    edit(packages.root("gfx10") / "DEBIAN/shlibs", "libhipdemo0", "libhipdemo0-gfx10")


@broken("dangling-link", "libhipdemo0-gfx11", "libhipdemo.so")
def dev_link_into_the_first_group(packages):
    link = packages.libdir("dev") / "libhipdemo.so"
    link.unlink()
    link.symlink_to("gfx8/libhipdemo.so.0")


@broken("dangling-link", "which is missing", "gfx10.manifest", "libhipdemo.so.0")
def soname_link_left_out(packages):
    packages.library("gfx10").with_name("libhipdemo.so.0").unlink()


@broken("dangling-link", "no package has the directory", "gfx10.manifest", "/usr/plugins")
def no_parent(packages):
    manifest = next(packages.root("gfx10").rglob("*.manifest"))
    substitute(manifest, rf"^(link\t.*\t)/.*/({LIB}\t)", r"\1/usr/plugins/\2")


@broken("metapackage-wrong", "amdgpu-without-gfx10", "control", "Depends")
def variant_forgotten(packages):
    substitute(packages.control(""), r"libhipdemo0-gfx10 \S+ \S+ \| amdgpu-without-gfx10, ", "")


@broken("tied-to-variant", "libhipdemo0-gfx8", "control", "Depends")
def shlibdeps_of_the_tests(packages):
    edit(packages.control("tests"), "Depends: ", "Depends: libhipdemo0-gfx8 (>= 0.1), ")


@broken("split-saves-little", "KiB", "control")
def tiny(packages):
    pass


def unsplit(packages, version="0.1-1", field=""):
    """The gfx10 build, as the only package of an earlier version."""
    root = packages.directory / "fat"
    libdir = root / "usr/lib" / packages.libdir("gfx10").name
    shutil.copytree(packages.library("gfx10").parent, libdir, symlinks=True)
    control = f"Package: libhipdemo0\nSource: hipdemo\nVersion: {version}\nArchitecture: amd64\n"
    write_files(root, {"DEBIAN/control": f"{control}Section: libs\nDescription: fat\n{field}"})
    return root, libdir


@broken(
    "could-be-smaller",
    "packs split by group: a machine with one GPU saves about 120 MiB",
    "control",
)
def large(packages):
    root, libdir = unsplit(packages)
    edit(root / "DEBIAN/control", "Source: hipdemo", "Source: other")
    for isa in ("gfx1010", "gfx1030", "gfx1100"):
        with open(libdir / f"{isa}.dat", "w") as file:
            file.truncate((120 << 20) // (1 if isa == "gfx1100" else 2))
    pack(root, packages.directory / "old.deb")


@broken("isa-dropped", "0.1-1 had code for gfx1101", "control", GPU)
def older_deb_beside(packages):
    """It lacks the gfx1101 that it promises, which is not held against the new version."""
    root, _ = unsplit(packages, field=f"{GPU}: gfx1010 gfx1030 gfx1101\n")
    pack(root, packages.directory / "old.deb")


@broken.parametrize()
def test_broken_build(case, built, extras):
    packages = Debs(built, extras)
    case.damage(packages)
    case.verify(check(*packages.done()), packages.read)


def test_unsplit_package_without_the_field(built, extras):
    root, libdir = unsplit(Debs(built))
    shutil.copy(extras / "uneven.so", libdir)
    report = check(pack(root, built / "fat.deb"))
    assert [f.message for f in faults(report)] == ["no code for gfx1030 in 1 of 2 bundles"]
    assert "gfx1010, gfx1030" in messages(report, "gpu-architecture-field-missing")[0]


def test_sound_build_is_clean(built):
    packages = Debs(built)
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
        "architecture-mismatch", "build-id-in-two-packages", "dangling-link",
        "declared-isa-mismatch", "duplicate-description", "isa-data-missing", "isa-in-two-groups",
        "path-in-two-packages", "split-saves-little", "variant-symbols-differ", "variants-conflict",
    }  # fmt: skip


def test_unreadable_file_is_skipped_by_the_rules_on_its_code(built):
    packages = Debs(built)
    os.truncate(packages.library("gfx10"), 5000)
    report = check(*packages.done())
    for tag in ("bundle-lacks-isa", "unexpected-isa", "bundle-format-unreadable"):
        assert f"{LIB} cannot be read" in skips(report, tag), tag


def test_unsplit_package_is_held_to_the_list_of_its_source(built, tmp_path):
    deb = pack(unsplit(Debs(built), "1.0-1")[0], built / "fat.deb")
    for tag in ("bundle-lacks-isa", "unexpected-isa"):
        assert "no source or library gives its ISA list" in skips(check(deb), tag)
    tree = toy.write_library(tmp_path / "tree", targets="gfx1030;gfx1100")
    substitute(tree / "debian/changelog", r"^\S+ \(.*?\)", "hipdemo (1.0-1)")
    substitute(tree / "debian/control", "^Source: .*", "Source: hipdemo")
    report = check(tree, deb)
    assert [(f.severity, f.message.partition(" in ")[0]) for f in faults(report)] == [
        ("warning", "no code for gfx1100"),
        ("warning", "it has code for gfx1010"),
    ]
    assert not skips(report, "unexpected-isa")


def test_earlier_version_is_only_compared_with(built, by_debgen, tmp_path):
    """Following the advice of a skipped check makes it run."""
    archive = write_archive(tmp_path / "Packages", "libhipdemo0 0.1-1\nSource: hipdemo")
    assert "name its .deb too" in skips(check(by_debgen, archive=archive), "isa-dropped")
    old = pack(unsplit(Debs(built))[0], built / "old.deb")
    report = check(by_debgen, old, archive=archive)
    assert not skips(report, "isa-dropped") and report.earlier == (str(old),)
    assert "not checked: old.deb" in debgen("check", by_debgen, old, "--archive", archive).stdout


def test_split_by_hand_has_no_manifest(built):
    packages = Debs(built)
    shutil.rmtree(packages.root("common") / "usr/libexec")
    for group in (*GROUPS, "common"):
        shutil.rmtree(packages.root(group) / "usr/share/amdgpu-variants")
        (packages.root(group) / "DEBIAN/postinst").write_text(
            "#!/bin/sh\nupdate-alternatives ...\n"
        )
    assert not faults(check(*packages.done()))
    (packages.root("gfx11") / "DEBIAN/postinst").unlink()
    packages.library("gfx11").with_name("libhipdemo.so.0").unlink()
    assert messages(check(*packages.done()), "dangling-link") == [
        "-> libhipdemo.so.0 leads nowhere with libhipdemo0-gfx11 alone"
    ]


def test_allow_partial_of_the_current_tree(built, by_debgen, monkeypatch):
    packages = Debs(built)
    next(case for case in broken if "tests_built" in case.damage.__name__).damage(packages)
    monkeypatch.chdir(by_debgen / "src")
    assert tags(check(*packages.done())) == {"bundle-lacks-isa"}
    substitute(by_debgen / "debian/debgen.yaml", r"\Z", "allow-partial: [usr/libexec/*]\n")
    assert not faults(check(*packages.done()))


def test_slim_package_beside_its_original(built):
    root, _ = unsplit(Debs(built), field=f"{GPU}: gfx1010 gfx1030\n")
    fat = pack(root, built / "fat.deb")
    debgen("slim", fat, "--isa", "gfx1030", "-o", built / "slim.deb")
    report = check(fat, built / "slim.deb")
    assert not faults(report)
    assert report.new == ("libhipdemo0",)


@pytest.mark.parametrize(
    ("entry", "severity"),
    [
        ("$ORIGIN", None), ("$ORIGIN/../x", None), ("/usr/lib/hip", None), ("/usr/lib", "warning"),
        ("$ORIGIN/../gfx8", "error"), ("obj/lib", "error"), ("/usr/lib/hip:", "error"),
    ],
)  # fmt: skip
def test_search_paths(entry, severity, built):
    packages = Debs(built)
    plugin = packages.library("gfx10").with_name("host.so")
    command = ["gcc", "-shared", "-xc", os.devnull, "-o", plugin, f"-Wl,-rpath,{entry}"]
    subprocess.run(command, check=True)
    found = [(finding.tag, finding.severity) for finding in faults(check(*packages.done()))]
    assert found == ([("rpath", severity)] if severity else [])


def test_split_of_a_tests_package(built):
    """Its variants were not taken for such, and their average size was a division by zero."""
    packages = Debs(built)
    for part in ("", "common", *GROUPS):
        root = packages.root(part)
        for directory in list(root.glob("usr/*/amdgpu-variants/libhipdemo0")):
            directory.rename(directory.with_name("libhipdemo0-bench"))
        for path in root.glob("DEBIAN/*"):
            path.write_text(re.sub(r"\blibhipdemo0\b", "libhipdemo0-bench", path.read_text()))
    packages.done()
    report = check(*map(packages.deb, ("", "common", *GROUPS)))
    assert not faults(report) and messages(report, "split-saves-little")


def test_no_choice_of_packages_is_a_crash(built, built_packs):
    for directory in (built, built_packs):
        debs = [
            Debs(directory).deb(part) for part in ("", "common", "gfx10", "gfx10-dbgsym", "dev")
        ]
        for count in range(2, len(debs) + 1):
            for chosen in combinations(debs, count):
                assert not faults(check(*chosen)), chosen


def test_variants_that_do_not_say_so_are_no_crash(built):
    packages = Debs(built)
    for part in ("", *GROUPS):
        substitute(packages.control(part), r"\blibhipdemo0\b", "libhipdemo0-bench", count=0)
        substitute(packages.control(part), r"^Provides: .*\n", "")
    assert "tied-to-variant" in tags(check(*packages.done()))
