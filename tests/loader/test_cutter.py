"""Cutting one file, judged by the host's dynamic linker and binutils, through the real loader."""

import os
import re
import shutil
import subprocess

import pytest

from debgen.base.errors import UserError
from debgen.formats import pack, strip
from debgen.formats.region import Region, open_region
from debgen.packs import cutter, interface, paths
from debgen.packs.cut.sink import Sink
from tests.formats.samples import FAT, HOST, bundle, code_object, compressed, raw_bundle
from tests.support.cli import ROOT
from tests.support.needs import need_tools

from .sample import PACKS, PATH, cut, real_code

SCRIPT = (
    "SECTIONS { .hip_fatbin : ALIGN(CONSTANT(MAXPAGESIZE)) { *(.hip_fatbin) } } INSERT AFTER .bss"
)
LAYOUTS = {
    "library": {},
    "relr": {"flags": "-shared -Wl,-z,pack-relative-relocs,-z,now"},
    "64 KiB pages": {"flags": "-shared -Wl,-z,noseparate-code,-z,max-page-size=65536"},
    "two hash tables, no notes": {"flags": "-shared -Wl,--hash-style=both,--build-id=none"},
    "no spare dynamic entries": {"flags": "-shared -Wl,--spare-dynamic-tags=1"},
    "gold": {"flags": "-shared -fuse-ld=gold"},
    "bundles after .bss": {"flags": "-shared -Wl,-T,last.ld"},
    "pie": {"flags": "-pie"},
    "fixed addresses": {"flags": "-no-pie"},
    "loosely aligned": {"align": 16},
    "exported bundle": {"extra": ".globl bundle1"},
}


def snapshot(root):
    return {p.relative_to(root): p.is_file() and p.read_bytes() for p in sorted(root.rglob("*"))}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_cut_file_loads_the_same_code_and_survives_strip(tmp_path, toolchain, layout):
    if layout == "gold":
        need_tools("ld.gold")
    (toolchain.directory / "last.ld").write_text(SCRIPT)
    program = "pie" in LAYOUTS[layout].get("flags", "")
    file = toolchain.link(tmp_path / PATH, [bundle(), bundle(FAT[:3], salt=1)], **LAYOUTS[layout])
    fat = toolchain.run(tmp_path, program=program).bundles
    assert [list(codes) for codes in fat] == [list(FAT), list(FAT[:3])]

    result = cut(tmp_path)
    assert sorted(map(str, result.targets)) == sorted(FAT)
    assert result.size_after == file.stat().st_size < result.size_before - 10 * 20000 + 65536
    for command in (["readelf", "-aW"], ["strip"]):
        assert subprocess.run([*command, file], capture_output=True, check=True).stderr == b""
        run = toolchain.run(tmp_path, program=program)
        assert (run.returncode, run.stderr) == (0, "")
        assert [list(codes.items()) for codes in real_code(run.bundles)] == [
            list(codes.items()) for codes in fat
        ]
    assert cut(tmp_path) is None


@pytest.mark.parametrize("compress", [True, False])
def test_compressed_bundles_come_out_plain(tmp_path, toolchain, compress):
    plain = [bundle(salt=salt) for salt in range(3)]
    toolchain.link(tmp_path / PATH, plain)
    fat = toolchain.run(tmp_path).bundles
    toolchain.link(
        tmp_path / PATH, [compressed(plain[0], 3), plain[1], compressed(plain[2], 2, "zlib")]
    )
    cut(tmp_path, compress=compress)
    assert real_code(toolchain.run(tmp_path).bundles) == fat


def test_code_that_is_smaller_than_its_stub_is_cut_too(tmp_path, toolchain):
    toolchain.link(tmp_path / PATH, [bundle(["gfx1030"], align=8, size=600)], align=8)
    fat = toolchain.run(tmp_path).bundles
    cut(tmp_path)
    assert real_code(toolchain.run(tmp_path).bundles) == fat


def test_ldconfig_finds_the_soname(tmp_path, toolchain):
    file = toolchain.link(tmp_path / PATH, [bundle()], "-shared -Wl,-soname,libbar.so.7")
    cut(tmp_path)
    subprocess.run(["/sbin/ldconfig", "-n", file.parent], check=True)
    assert os.readlink(file.parent / "libbar.so.7") == file.name


def test_the_result_is_reproducible_whatever_the_umask(tmp_path, toolchain):
    toolchain.link(tmp_path / "one" / PATH, [bundle()]).chmod(0o751)
    shutil.copytree(tmp_path / "one", tmp_path / "other")
    cut(tmp_path / "one")
    umask = os.umask(0o077)
    try:
        cut(tmp_path / "other")
    finally:
        os.umask(umask)
    assert snapshot(tmp_path / "one") == snapshot(tmp_path / "other")
    names = (PATH, PACKS, f"{PACKS}/gfx90a-xnack+.pack")
    assert [(tmp_path / "other" / n).stat().st_mode & 0o777 for n in names] == [0o751, 0o755, 0o644]


@pytest.mark.parametrize(
    ("bundles", "options", "cause"),
    [
        (
            [raw_bundle([(HOST, b""), ("hip-spirv64-amd-amdhsa--amdgcnspirv", b"x")])],
            {},
            "not tied to an ISA",
        ),
        ([bundle(["gfx1030", "gfx1030"])], {}, "stands twice"),
        ([bundle()], {"extra": ".data\n.weak hipGraphAddNode\n.quad hipGraphAddNode"}, "weakly"),
        ([bundle(), bundle()], {"extra": ".data\n.quad bundle1 + 64"}, "other than a wrapper"),
    ],
)
def test_what_cannot_be_cut_stays_whole(tmp_path, toolchain, bundles, options, cause):
    toolchain.link(tmp_path / PATH, bundles, **options)
    before = snapshot(tmp_path)
    with pytest.raises(cutter.Uncuttable, match=cause):
        cut(tmp_path)
    assert snapshot(tmp_path) == before


def spoil_the_pack(monkeypatch):
    real = pack.write_data

    def write_data(file, target, codes, **options):
        codes = [[Region.of(code_object(str(target), salt=9))] for _ in codes]
        return real(file, target, codes, **options)

    monkeypatch.setattr(pack, "write_data", write_data)


def spoil_the_stripping(monkeypatch):
    monkeypatch.setattr(strip, "pieces", lambda code: [code.part(0, code.size - 64)])


def spoil_the_host(monkeypatch):
    real = Sink.write
    monkeypatch.setattr(Sink, "write", lambda s, at, data: len(data) == 4 or real(s, at, data))


@pytest.mark.parametrize("spoil", [spoil_the_pack, spoil_the_stripping, spoil_the_host])
def test_a_faulty_write_is_caught_and_leaves_nothing(tmp_path, toolchain, monkeypatch, spoil):
    toolchain.link(tmp_path / PATH, [bundle()])
    before = snapshot(tmp_path)
    spoil(monkeypatch)
    with pytest.raises(UserError, match="did not read back"):
        cut(tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("compress", [True, False])
def test_damage_anywhere_in_a_pack_is_found_by_the_reader(tmp_path, toolchain, compress):
    toolchain.link(tmp_path / PATH, [bundle(["gfx1030"], size=1000)])
    cut(tmp_path, compress=compress)
    with open_region(tmp_path / PACKS / "gfx1030.pack") as region:
        sound = region.read(0, region.size)
        ((number, code),) = pack.code_objects(region)
    assert (number, code.read(0, code.size)) == (0, code_object("gfx1030", size=1000))
    for position in [*range(0, 172, 3), *range(len(sound) - 900, len(sound), 97)]:
        damaged = bytearray(sound)
        damaged[position] ^= 1
        with pytest.raises(UserError):
            list(pack.code_objects(Region.of(bytes(damaged))))


@pytest.mark.parametrize(
    ("path", "directory"),
    [
        ("usr/lib/aarch64-linux-gnu/ggml/a.so", "usr/lib/aarch64-linux-gnu/amdgpu-packs/ggml/a.so"),
        ("usr/bin/tool", "usr/lib/amdgpu-packs/bin/tool"),
        ("usr/libexec/rocm/tests/one", "usr/lib/amdgpu-packs/libexec/rocm/tests/one"),
        ("opt/rocm/lib/a.so", "opt/rocm/lib/amdgpu-packs/a.so"),
        ("a.so", "amdgpu-packs/a.so"),
    ],
)
def test_where_packs_lie(tmp_path, toolchain, path, directory):
    assert paths.directory(path) == directory
    toolchain.link(tmp_path / "built" / path, [bundle(["gfx1030"])])
    cut(tmp_path / "built", path)
    (tmp_path / "built").rename(tmp_path / "moved")
    (codes,) = real_code(toolchain.run(tmp_path / "moved", path).bundles)
    assert list(codes) == ["gfx1030"]


def test_the_cutter_the_loader_and_its_package_name_the_same_functions(toolchain):
    library = toolchain.directory / interface.LOADER_SONAME
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    promised = re.findall(r"(\w+)@Base", (ROOT / "debian/libamdgpu-packs1.symbols").read_text())
    assert sorted(exported.split()) == sorted(promised)
    assert set(interface.REDIRECTION.names.values()) <= set(promised)
