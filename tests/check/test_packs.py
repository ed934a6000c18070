"""The rules on packs, provoked by breaking hipdemo as the real add-on built it."""

import os
import shutil
from dataclasses import replace

import pytest

from debgen.formats import pack as pack_format
from debgen.formats.region import Region
from debgen.packs.cutter import PackDestination, Settings, cut_file
from tests.check.debs import GPU, LIB, Debs
from tests.check.support import Cases, check, faults, messages, skips, substitute, tags
from tests.formats import samples
from tests.formats.split import packs_inside
from tests.support.toy import edit, write_files

pytestmark = pytest.mark.chroot
broken = Cases()
ISAS = {
    "gfx8": ["gfx803"], "gfx9-gcn": ["gfx906"], "gfx9-cdna": ["gfx90a"],
    "gfx10": ["gfx1010", "gfx1030"], "gfx11": ["gfx1100"],
}  # fmt: skip


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0xFF
    path.write_bytes(data)


def give_another_id(path):
    """Make it a sound pack of another build."""
    data = path.read_bytes()
    header = replace(pack_format.read_header(Region.of(data)), id=b"another build...")
    start = pack_format.header_bytes(header)
    path.write_bytes(start + data[len(start) :])


def add_kernels(debs):
    """Per-ISA files at their original paths, and a shared one, as the add-on leaves rocBLAS's."""
    directory = "usr/lib/rocblas/library"
    write_files(debs.root("common"), {f"{directory}/TensileLibrary_Type_SS_fallback.dat": "x"})
    for group, isas in ISAS.items():
        for isa in isas:
            write_files(debs.root(group), {f"{directory}/TensileLibrary_lazy_{isa}.dat": "x"})
            code = debs.root(group) / directory / f"Kernels.so-000-{isa}.hsaco"
            code.write_bytes(samples.code_object(isa, size=2000))


def kernel_file(debs, part, pattern):
    add_kernels(debs)
    return next(debs.root(part).rglob(pattern))


def drop_from_metapackage(debs, group):
    control, name = debs.control(""), rf"libhipdemo0-{group} \(= \S+\)"
    substitute(control, rf"{name} \| amdgpu-without-{group}, ", "")
    for part in (group, f"{group}-dbgsym"):
        debs.remove(part)


@broken("pack-missing", "libhipdemo0-gfx10 lacks its pack for gfx1030", LIB)
def pack_removed(debs):
    debs.pack("gfx10", "gfx1030").unlink()


@broken("pack-missing", "its code for gfx803 was left out", "hipdemo-test")
def promised_pack_of_a_program_left_out(debs):
    promise = " ".join(isa for isas in ISAS.values() for isa in isas)
    substitute(debs.control("tests"), "Section:", f"X-ROCm-GPU-Architecture: {promise}\nSection:")
    root = debs.root("tests")
    home, path = PackDestination("", root, None), next(root.rglob("hipdemo-test")).relative_to(root)

    def keep(targets):
        return [target for target in targets if target.processor != "gfx803"]

    cut_file(root, str(path), lambda _: home, samples.MAP, Settings(), keep=keep)


@broken(
    "pack-missing", "in libhipdemo0-gfx8, which nothing installs", LIB,
    also="declared-isa-mismatch group-list-wrong unexpected-isa",
)  # fmt: skip
def group_dropped_after_the_cut(debs):
    drop_from_metapackage(debs, "gfx8")


@broken("pack-foreign", "another build", "gfx1030.pack")
def pack_of_another_build(debs):
    give_another_id(debs.pack("gfx10", "gfx1030"))


@broken("pack-foreign", "another file", "gfx1030.pack")
def pack_of_another_file(debs):
    program = next(debs.root("tests").rglob("hipdemo-test"))
    debs.pack("gfx10", "gfx1030").write_bytes(packs_inside(program.read_bytes())["gfx1030"])


@broken("pack-foreign", "holds code for gfx1010", "gfx1030.pack")
def pack_of_another_isa(debs):
    shutil.copy(debs.pack("gfx10", "gfx1010"), debs.pack("gfx10", "gfx1030"))


@broken("pack-foreign", "no file of these packages uses it", "gfx1031.pack")
def pack_left_over(debs):
    path = debs.pack("gfx10", "gfx1030")
    shutil.copy(path, path.with_name("gfx1031.pack"))


@broken("pack-damaged", "bytes of", "gfx1030.pack")
def pack_cut_short(debs):
    path = debs.pack("gfx10", "gfx1030")
    os.truncate(path, path.stat().st_size - 1)


@broken("pack-damaged", "empty", "gfx1030.pack")
def pack_emptied(debs):
    debs.pack("gfx10", "gfx1030").write_text("")


@broken("pack-damaged", "header is damaged", "gfx1030.pack")
def bit_rot_in_the_header(debs):
    flip(debs.pack("gfx10", "gfx1030"), 20)


@broken("pack-damaged", "pack", "gfx1030.pack")
def bit_rot_in_the_code(debs):
    flip(debs.pack("gfx10", "gfx1030"), -200)


@broken("file-in-wrong-group", "belongs in libhipdemo0-gfx10", "gfx1030.pack")
def pack_in_another_group(debs):
    debs.move(debs.pack("gfx10", "gfx1030"), "gfx10", "gfx11")


@broken("file-in-wrong-group", "belongs in libhipdemo0-gfx10", "gfx1030.pack")
def pack_in_common(debs):
    debs.move(debs.pack("gfx10", "gfx1030"), "gfx10", "common")


@broken("file-in-wrong-group", "gfx1030, which is not in group gfx11", "lazy_gfx1030.dat")
def data_in_another_group(debs):
    debs.move(kernel_file(debs, "gfx10", "*lazy_gfx1030.dat"), "gfx10", "gfx11")


@broken("file-in-wrong-group", "belongs in -common", "fallback.dat")
def shared_data_in_one_group(debs):
    debs.move(kernel_file(debs, "common", "*fallback.dat"), "common", "gfx11")


@broken("isa-data-missing", "lazy_gfx1010.dat: it is missing", "library/")
def no_index(debs):
    kernel_file(debs, "gfx10", "*lazy_gfx1010.dat").unlink()


@broken("isa-data-missing", "no code file for gfx1100", "library/")
def no_kernels_in_one_group(debs):
    shutil.rmtree(kernel_file(debs, "gfx11", "rocblas"))


@broken("bundle-lacks-isa", "no code for gfx1031", LIB, also="group-list-wrong")
def promised_but_not_built(debs):
    for part in ("", "gfx10"):
        substitute(debs.control(part), f"^{GPU}:", f"{GPU}: gfx1031")


@broken("loader-dependency-missing", "common needs libamdgpu-packs1", "control", "Depends")
def loader_not_depended_on(debs):
    edit(debs.control("common"), "libamdgpu-packs1", "bash")


@broken("loader-dependency-missing", "does not link", LIB)
def loader_not_linked(debs):
    path = debs.libdir("common") / LIB
    path.write_bytes(path.read_bytes().replace(b"libamdgpu-packs.so.1", b"libamdgpu-other.so.1"))


@broken("replaces-missing", "Replaces: libhipdemo0 (<<", "control", "Package")
def no_replaces(debs):
    substitute(debs.control("gfx10"), r"^Replaces: .*\n", "")


@broken("debug-pack-wrong", "missing", "gfx1030.debug")
def debug_pack_removed(debs):
    debs.pack("gfx10-dbgsym", "gfx1030").unlink()


@broken("debug-pack-wrong", "another build", "gfx1030.debug")
def debug_pack_of_another_build(debs):
    give_another_id(debs.pack("gfx10-dbgsym", "gfx1030"))


@broken("debug-pack-wrong", "bytes of", "gfx1030.debug")
def debug_pack_cut_short(debs):
    os.truncate(debs.pack("gfx10-dbgsym", "gfx1030"), 1000)


@broken("group-list-wrong", "not a manifest", "packs")
def mark_of_the_method_emptied(debs):
    next(debs.root("common").glob("usr/share/amdgpu-variants/*/*/packs")).write_text("")


@broken.parametrize()
def test_broken_packs(case, built):
    debs = Debs(built)
    case.damage(debs)
    case.verify(check(*debs.done()), debs.read)


def test_sound_build_is_clean(built):
    changes = next(built.glob("*.changes"))
    report = check(changes)
    assert not faults(report) and not report.skipped
    assert "libhipdemo0-gfx10" in report.new and not any("dbgsym" in name for name in report.new)
    debs = Debs(built)
    add_kernels(debs)
    assert not faults(check(*debs.done()))


def test_each_package_alone_is_clean_and_says_what_it_skipped(built):
    debs = Debs(built)
    add_kernels(debs)
    for deb in debs.done():
        assert not faults(check(deb)), deb
    assert skips(check(debs.deb("common")), "pack-missing")
    assert skips(check(debs.deb("gfx10")), "pack-foreign")
    machine = check(*map(debs.deb, ("", "common", "gfx10")))
    assert not faults(machine) and "only part of the split" in skips(machine, "pack-missing")


def test_damage_shows_in_a_variant_alone(built):
    debs = Debs(built)
    flip(debs.pack("gfx10", "gfx1030"), -200)
    debs.done()
    assert tags(check(debs.deb("gfx10"))) == {"pack-damaged"}


def test_group_left_out_of_a_build_would_block_later_uploads(built):
    changes, dsc = next(built.glob("*.changes")), next(built.glob("*.dsc"))
    row = " libhipdemo0-gfx12 deb libs optional arch=any\n"
    edit(dsc, "Package-List:\n", f"Package-List:\n{row}")
    (finding,) = faults(check(changes))
    assert finding.severity == "error" and "libhipdemo0-gfx12 got no code" in finding.message
    edit(dsc, "libhipdemo0-gfx12", "libhipdemo0-extra")
    assert messages(check(changes), "incomplete-upload") == ["it lacks libhipdemo0-extra"]
