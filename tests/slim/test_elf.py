"""The ELF surgery, judged by the host's own loader, unwinder, strip and ldconfig."""

import os
import subprocess

import pytest

from debgen.base.errors import UserError
from debgen.formats.target_id import Target
from debgen.machine.slim.choice import Request
from debgen.machine.slim.job import Destination, slim
from debgen.packs.cut.sink import Sink
from tests.formats import samples
from tests.formats.samples import MAP, bundle, compressed, targets_in


def cut(source, path, *isas, **options):
    request = Request(tuple(map(Target.parse, isas)), **options)
    return slim(str(source), Destination(str(path)), MAP, request)


def only(lines, *isas):
    return [line for line in lines if "gfx" not in line or any(f"-{i} " in line for i in isas)]


def quietly(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout


LAYOUTS = {
    "library": {},
    "relr": {"flags": "-shared -Wl,-z,pack-relative-relocs"},
    "one text segment, 64 KiB pages": {
        "flags": "-shared -Wl,-z,noseparate-code,-z,max-page-size=65536"
    },
    "two hash tables, no notes": {"flags": "-shared -Wl,--hash-style=both,--build-id=none"},
    "pie": {"flags": "-pie"},
    "fixed addresses": {"flags": "-no-pie"},
    "loosely aligned": {"align": 16},
    "exported bundle": {"extra": ".globl bundle1"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_output_loads_and_survives_strip_and_a_second_slim(tmp_path, linker, layout):
    program = "pie" in LAYOUTS[layout].get("flags", "")
    fat = linker.link([bundle(size=50000), bundle(size=30000, salt=1)], **LAYOUTS[layout])
    shown = linker.show(fat, program)
    assert shown[0] == "read-only data 42"

    once, stripped, twice = tmp_path / "once", tmp_path / "stripped", tmp_path / "twice"
    cut(fat, once, "gfx1030", "gfx1100")
    assert linker.show(once, program) == only(shown, "gfx1030", "gfx1100")
    assert once.stat().st_size < fat.stat().st_size - 5 * 80000 + 65536
    quietly("readelf", "-aW", once)

    quietly("strip", once, "-o", stripped)
    assert linker.show(stripped, program) == only(shown, "gfx1030", "gfx1100")
    assert stripped.stat().st_size <= once.stat().st_size

    cut(stripped, twice, "gfx1100")
    quietly("strip", twice)
    assert linker.show(twice, program) == only(shown, "gfx1100")
    assert twice.stat().st_size < stripped.stat().st_size - 60000


def test_ldconfig_finds_the_soname(tmp_path, library):
    cut(library, tmp_path / "libfoo.so.0.1", "gfx1030")
    quietly("/sbin/ldconfig", "-n", tmp_path)
    assert os.readlink(tmp_path / "libfoo.so.0") == "libfoo.so.0.1"


def test_symbols_follow_their_bundles(tmp_path, library):
    cut(library, tmp_path / "out", "gfx1030")
    (line,) = [s for s in quietly("nm", tmp_path / "out").splitlines() if s.endswith(" bundle1")]
    start = int(line.split()[0], 16)
    dump = ("objdump", "-s", f"--start-address={start}", f"--stop-address={start + 16}")
    assert "__CLANG_OFFLOAD_" in quietly(*dump, tmp_path / "out")


def test_a_saving_below_one_page_still_drops_the_code(tmp_path, linker):
    fat = linker.link([bundle(["gfx900", "gfx1030"], align=8, size=600)], align=8)
    cut(fat, tmp_path / "out", "gfx1030")
    assert linker.show(tmp_path / "out") == only(linker.show(fat), "gfx1030")
    assert samples.code_object("gfx900", size=600)[64:200] not in (tmp_path / "out").read_bytes()


def test_compressed_and_plain_bundles_side_by_side(tmp_path, linker):
    forms = [compressed(bundle(), 1, "zlib"), bundle(), compressed(bundle(), 3)]
    cut(linker.link(forms), tmp_path / "out", "gfx906")
    assert targets_in(tmp_path / "out") == [["gfx906"]] * 3
    assert linker.show(tmp_path / "out").count("CCOB") == 2


def test_entries_that_are_not_for_an_isa_stay(tmp_path, linker):
    entries = [(f"hipv4-amdgcn-amd-amdhsa--{t}", samples.code_object(t)) for t in samples.FAT]
    entries.append(("hip-spirv64-amd-amdhsa--amdgcnspirv", b"portable"))
    fat = linker.link([samples.raw_bundle(entries)])
    cut(fat, tmp_path / "out", "gfx1030")
    assert linker.show(tmp_path / "out") == only(linker.show(fat), "gfx1030")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra": ".data\n.quad bundle1 + 64"}, "something other than a wrapper"),
        (
            {
                "extra": ".data\n.balign 8\n.quad bundle1",
                "flags": "-shared -z pack-relative-relocs",
            },
            "something other than a wrapper",
        ),
        ({"extra": "inner = bundle0 + 99"}, "a symbol points into a bundle"),
        ({"extra": '.section .hip_fatbin\n.incbin "0.bin"'}, "do not match one another"),
        ({"extra": ".section .hip_fatbin\n.fill 40, 1, 7"}, "no offload bundle starts"),
        ({"magic": 0x4B504948}, "a wrapper has magic 0x4b504948"),
    ],
)
def test_a_layout_that_is_not_understood_is_refused(tmp_path, linker, options, message):
    with pytest.raises(UserError, match=message):
        cut(linker.link([bundle(), bundle()], **options), tmp_path / "new/out", "gfx1030")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("size", [20000, 8], ids=["code object", "pointer"])
def test_a_faulty_write_is_caught_before_the_output_has_its_name(
    tmp_path, library, monkeypatch, size
):
    write, copy = Sink.write, Sink.copy

    def bad_copy(sink, offset, region):
        copy(sink, offset, region)
        if region.size == size:
            write(sink, offset + 1000, b"bit rot")

    def bad_write(sink, offset, data):
        if len(data) != size:
            write(sink, offset, data)

    monkeypatch.setattr(Sink, "copy", bad_copy)
    monkeypatch.setattr(Sink, "write", bad_write)
    with pytest.raises(UserError, match="did not read back"):
        cut(library, tmp_path / "out", "gfx1030")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("present", "isa", "kept", "note"),
    [
        ("gfx900 gfx906", "gfx906", "gfx906", None),
        ("gfx900 gfx1030", "gfx906", "gfx900", "keeps gfx900: that runs on trixie."),
        ("gfx1010 gfx1030", "gfx1031", "gfx1030", "HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        ("gfx1030 gfx1031 gfx1032", "gfx1031", "gfx1030 gfx1031", None),
        ("gfx10-3-generic gfx11-generic", "gfx1103", "gfx11-generic", "keeps gfx11-generic"),
        ("gfx11-generic gfx1100 gfx1101", "gfx1100", "gfx11-generic gfx1100", None),
        ("gfx908 gfx90a:xnack+ gfx90a:xnack-", "gfx90a", "gfx90a:xnack+ gfx90a:xnack-", None),
        ("gfx90a:xnack+ gfx90a:xnack-", "gfx90a:xnack-", "gfx90a:xnack-", None),
        ("gfx908 gfx90a:xnack-", "gfx90a", "gfx90a:xnack-", "only with HSA_XNACK=0"),
    ],
)
def test_what_is_kept(tmp_path, present, isa, kept, note):
    (tmp_path / "in.co").write_bytes(bundle(present.split()))
    outcome = cut(tmp_path / "in.co", tmp_path / "out.co", isa)
    assert targets_in(tmp_path / "out.co") == [kept.split()]
    assert note in outcome.notes[0] if note else outcome.notes == []


def test_a_gpu_without_code_is_named(tmp_path, library):
    with pytest.raises(UserError, match=r"no code for gfx1201 in .* \(it has gfx900, gfx906"):
        cut(library, tmp_path / "out", "gfx1030", "gfx1201", allow_missing=True)
    assert os.listdir(tmp_path) == []


def test_a_bundle_that_never_had_the_gpu_needs_consent_and_stays_whole(tmp_path, linker):
    fat = linker.link([bundle(), bundle(["gfx908", "gfx942"])])
    with pytest.raises(UserError, match=r"gfx1030 in 1 of the 2 bundles.*--allow-missing"):
        cut(fat, tmp_path / "out", "gfx1030")
    assert "Warning" in cut(fat, tmp_path / "out", "gfx1030", allow_missing=True).notes[0]
    assert targets_in(tmp_path / "out") == [["gfx1030"], ["gfx908", "gfx942"]]
