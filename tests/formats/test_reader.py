import bz2
import gzip
import lzma
import random
import re
import struct
import subprocess

import pytest
import zstandard

from debgen.base.errors import UserError
from debgen.formats import deb, limits
from debgen.formats.elf import Elf
from debgen.formats.model import Scan
from debgen.formats.region import Region
from debgen.formats.scan import read_deb, read_path
from debgen.formats.targets import entry_target, named_target

from . import samples
from .samples import FAT, MAP, bundle, code_object, compressed, targets_in


def saved(tmp_path, data, name="input"):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


def test_facts_agree_with_binutils(library):
    (member,) = read_path(library, MAP).members
    facts, file = member.elf, Elf(Region.of(library.read_bytes()))
    text = subprocess.check_output(["readelf", "-dnW", library], text=True, env={"LC_ALL": "C"})
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert facts.needed == tuple(re.findall(r"Shared library: \[(.*)\]", text))
    assert file.build_id() == re.search(r"Build ID: (\w+)", text)[1]
    assert file.exports() == set(symbols.split())
    assert (facts.type, facts.soname) == ("shared", "libfoo.so.0")
    assert facts.rpath + facts.runpath == ("/opt/a", "/opt/b")
    assert [entry.code.debug_bytes for entry in member.bundles[0].device_entries] == [1000] * 7


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_bundles_follow_one_another(tmp_path, version, method):
    first = compressed(bundle(["gfx906"]), version, method)
    path = saved(tmp_path, first + compressed(bundle(), version, method) + b"\0")
    found = read_path(path, MAP).members[0].bundles
    assert (found[0].format, found[0].compression) == (f"compressed-{version}", method)
    assert (found[0].size, found[1].offset) == (len(first), len(first))
    assert targets_in(path) == [["gfx906"], list(FAT)]


@pytest.mark.parametrize("target", ["gfx803", "gfx90a:sramecc+:xnack-", "gfx10-3-generic"])
def test_a_bare_code_object_names_its_own_target(tmp_path, target):
    assert targets_in(saved(tmp_path, code_object(target), "k_gfx900.co")) == [[target]]


def test_static_archive(tmp_path, library):
    members = [("/", b"\0" * 5), ("a.o/", library.read_bytes()), ("b.co/", bundle(["gfx803"]))]
    assert targets_in(saved(tmp_path, samples.ar(members))) == [list(FAT), list(FAT), ["gfx803"]]


@pytest.mark.parametrize(
    ("entry", "target"),
    [
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", "gfx90a:xnack-"),
        ("hip-amdgcn-amd-amdhsa-gfx900", "gfx900"),
        ("hip-amdgcn-amd-amdhsa-unknown-gfx9-4-generic", "gfx9-4-generic"),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", "None"),
        ("host-x86_64-unknown-linux", "None"),
    ],
)
def test_entry_ids(entry, target):
    assert str(entry_target(entry)) == target


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("Kernels.so-000-gfx90a-xnack+.hsaco", "gfx90a:xnack+"),
        ("TensileLibrary_Type_HH_CU104_gfx90a.co", "gfx90a"),
        ("TensileLibrary_gfx803.yaml", "gfx803"),
        ("k_gfx10-3-generic.co", "gfx10-3-generic"),
        ("k_gfx1399.co", "gfx1399"),
        ("gfx90a68.HIP.fdb.txt", "gfx90a"),
        ("gfx942130.db", "gfx942"),
        ("gfx1030_36.kdb", "gfx1030"),
        ("gfx900_gfx906.co", "None"),
        ("gfx11.co", "None"),
        ("gfx900.h", "None"),
        ("gfx900.py", "None"),
        ("gfx900/shared.dat", "None"),
    ],
)
def test_data_file_names(name, target):
    assert str(named_target(f"lib/{name}", MAP)) == target


COMPRESSORS = {
    "": lambda data: data,
    ".gz": gzip.compress,
    ".xz": lambda data: lzma.compress(data, preset=0),
    ".zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    ".bz2": bz2.compress,
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_deb(tmp_path, library, suffix):
    long_name = "usr/share/" + "é" * 120
    files = {
        "usr/lib/libfoo.so.0.1": library.read_bytes(),
        "usr/lib/libfoo.so.0": ("symlink", "libfoo.so.0.1"),
        "usr/lib/again": ("hardlink", "./usr/lib/libfoo.so.0.1"),
        "usr/lib/cut.so": library.read_bytes()[:5000],
        long_name: b"text",
    }
    data = samples.deb(files, "", {"shlibs": b"libfoo 0\n"}, suffix, COMPRESSORS[suffix])
    found = read_deb(saved(tmp_path, data), MAP, Scan(want=lambda member: "share" in member.path))
    members = {member.path: member for member in found.members}
    assert found.control.fields["package"] == "libfoo0"
    assert found.control.files["shlibs"] == b"libfoo 0\n"
    assert len(members["usr/lib/libfoo.so.0.1"].bundles) == 2
    assert members["usr/lib/libfoo.so.0.1"].content is None
    assert members["usr/lib/libfoo.so.0"].kind == "symlink"
    assert members["usr/lib/again"].link == "usr/lib/libfoo.so.0.1"
    assert "section table ends at byte" in members["usr/lib/cut.so"].error
    assert members[long_name].content == b"text"


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_data_member_that_stops_early_is_an_error(tmp_path, suffix):
    def half(data):
        packed = COMPRESSORS[suffix](data)
        return packed[: len(packed) // 2]

    data = samples.deb({"a.co": bundle()}, suffix=suffix, compress=half)
    with pytest.raises(UserError, match="truncated or corrupt"):
        read_deb(saved(tmp_path, data), MAP)


def test_a_damaged_tar_header_is_not_taken_for_the_end(tmp_path):
    data = samples.deb({"a": b"1", "lost.co": bundle()}).replace(b"./lost.co", b"./lOst.co")
    with pytest.raises(UserError, match="damaged header"):
        read_deb(saved(tmp_path, data), MAP)


def test_large_members_pass_through_xz_and_a_temporary_file(tmp_path, monkeypatch):
    files = {
        "big.co": bundle(["gfx906"], size=2_200_000) + bytes(3 << 20),
        "next.co": bundle(["gfx1030"]) + bytes(4 << 20),
    }
    data = samples.deb(files, suffix=".xz", compress=COMPRESSORS[".xz"])
    seen = []
    found = read_deb(saved(tmp_path, data), MAP, Scan(progress=lambda *pair: seen.append(pair)))
    assert [str(m.bundles[0].targets[0]) for m in found.members[1:]] == ["gfx906", "gfx1030"]
    assert seen == sorted(seen) and len(seen) > 5

    broken = bytearray(data)
    broken[1_000_000] ^= 1
    with pytest.raises(UserError, match=r"does not unpack .*corrupt"):
        read_deb(saved(tmp_path, broken), MAP)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="needs xz"):
        read_deb(saved(tmp_path, data), MAP)


def patched(data, offset, layout, value):
    data = bytearray(data)
    struct.pack_into(layout, data, offset, value)
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (patched(bundle(), 24, "<Q", 1 << 60), "number of entries in a bundle is"),
        (patched(bundle(), 48, "<Q", 1 << 40), "length of a bundle entry's ID is"),
        (patched(bundle(), 86, "<Q", 8), "overlap"),
        (bundle()[:-1], "a bundle ends at byte"),
        (bundle() + b"junk" * 9, "no offload bundle starts"),
        (patched(compressed(bundle(), 3), 16, "<Q", 1 << 50), "unpacked size of a compressed"),
        (compressed(bundle() + bytes(1 << 20))[:-9], "a compressed bundle ends at"),
        (compressed(bundle([]) + bytes(8 << 20)), "above the limit"),
        (patched(compressed(bundle()), 12, "<I", 100), "does not match the size and checksum"),
        (patched(compressed(bundle()), 16, "<Q", 0), "does not match the size and checksum"),
        (compressed(bundle(), 1, "zlib")[:-9], "cut short"),
        (patched(compressed(bundle()), 4, "<H", 4), "reads versions 1 to 3"),
        (b"\x7fELF", "the ELF header ends at byte"),
        (b"!<arch>\n" + b"x" * 60, "header at byte 8 is not valid"),
        (b"!<thin>\n", "thin archive"),
        (b"PK\x03\x04", "zip archive is not valid"),
        (samples.ar([("debian-binary", b"2.0\n")]), "has no control.tar"),
        (b"", "empty"),
        (random.Random(1).randbytes(99), "not an ELF file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_corrupt_input_is_named(tmp_path, data, message):
    with pytest.raises(UserError, match=message) as caught:
        read_path(saved(tmp_path, data), MAP)
    assert caught.value.path == str(tmp_path / "input")


@pytest.mark.parametrize(
    "limit", ["MEMBERS", "MEMBER_BYTES", "PACKAGE_BYTES", "CONTROL_BYTES", "HEADER_BYTES"]
)
def test_package_limits(tmp_path, monkeypatch, limit):
    path = saved(tmp_path, samples.deb({"a": b"12", "b": b"34"}))
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(UserError, match="above the limit of 1;"):
        read_path(path, MAP)


@pytest.mark.parametrize("limit", ["SECTIONS", "TABLE_BYTES", "BUNDLES"])
def test_elf_limits(library, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(UserError, match="above the limit of 1;"):
        read_path(library, MAP)


def test_a_hip_library_without_sections_is_not_called_free_of_gpu_code(tmp_path, linker):
    path = linker.link([bundle()], extra=".data\n.quad __hipRegisterFatBinary")
    with pytest.raises(UserError, match="no section names"):
        read_path(saved(tmp_path, patched(path.read_bytes(), 40, "<Q", 0)), MAP)


def test_a_debug_file_has_no_bundles(tmp_path, library):
    subprocess.run(["objcopy", "--only-keep-debug", library, tmp_path / "debug"], check=True)
    assert targets_in(tmp_path / "debug") == []


def test_a_deb_of_too_many_files_is_refused_before_they_are_read(tmp_path):
    one_file = samples.tar({"a": b""})[:512]

    def package(count):
        encoder = zstandard.ZstdCompressor(level=1).compressobj()
        parts = [encoder.compress(one_file * 1000) for _ in range(count // 1000)]
        data = b"".join([*parts, encoder.compress(bytes(1024)), encoder.flush()])
        return saved(tmp_path, samples.deb({}, suffix=".zst", compress=lambda _: data))

    seen = []
    with pytest.raises(UserError, match=r"number of files is 1,00\d,\d+, above the limit"):
        read_deb(package(1_001_000), MAP, Scan(want=seen.append))
    assert len(seen) < 25_000


def test_counting_ahead_counts_files_and_not_headers(tmp_path, monkeypatch):
    monkeypatch.setattr(deb, "_MANY_FILES", 2)
    monkeypatch.setattr(limits, "MEMBERS", 4)
    files = {name * 120: bytes(700_001) for name in "abc"}
    assert len(read_deb(saved(tmp_path, samples.deb(files)), MAP).members) == 4


def test_a_wheel_that_claims_too_many_files_is_refused_unread(tmp_path):
    end = b"PK\x06\x06" + bytes(28) + struct.pack("<Q", 2_000_000) + bytes(16 + 20 + 22)
    with pytest.raises(UserError, match="number of files is 2,000,000"):
        read_path(saved(tmp_path, b"PK\x03\x04" + end), MAP)
