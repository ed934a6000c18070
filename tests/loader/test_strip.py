"""Device debug information leaves real code objects, judged by LLVM's own tools."""

import pytest

from debgen.base.errors import UserError
from debgen.formats import pack, strip
from debgen.formats.elf import Elf
from debgen.formats.region import Region, open_region

from .conftest import LIB

pytestmark = pytest.mark.chroot


def code_of(path):
    with open_region(path) as region:
        return [code.read(0, code.size) for _, code in pack.code_objects(region)]


def without_debug(code):
    return b"".join(piece.read(0, piece.size) for piece in strip.pieces(Region.of(code)))


@pytest.mark.parametrize("name", ["libplain.so", "libvariables.so", "librdc.so"])
def test_symbols_notes_and_loaded_bytes_stay(bench, name):
    packs = f"{LIB}/amdgpu-packs/{name}"
    full = code_of(bench.top / "plain" / packs / "gfx1030.pack")
    assert code_of(bench.top / "debug/usr/lib/debug" / packs / "gfx1030.debug") == full
    (bench.top / "full.co").write_bytes(full[0])
    (bench.top / "lean.co").write_bytes(code_of(bench.top / "cut" / packs / "gfx1030.pack")[0])

    def shown(command):
        script = (
            f"cp $F one.co; $(ls /usr/lib/llvm-*/bin/llvm-{command.replace(' ', ' | tail -1) ', 1)}"
        )
        results = [bench.chroot.run(script, env={"F": f}) for f in ("full.co", "lean.co")]
        return [result.stdout for result in results]

    for command in (
        "readelf --symbols --notes --dynamic one.co",
        "objdump -d one.co",
        "objcopy -O binary one.co loaded; md5sum loaded",
    ):
        before, after = shown(command)
        assert before == after != ""
    before, after = shown("readelf --sections one.co")
    assert ".debug_info" in before
    assert ".debug" not in after
    assert "warning" not in after


def test_the_check_notices_any_other_change(bench):
    full = code_of(bench.top / "plain" / LIB / "amdgpu-packs/libplain.so/gfx1030.pack")[0]
    lean = without_debug(full)
    assert without_debug(lean) == lean
    for name in ".text", ".note", ".symtab", ".strtab":
        (section,) = Elf(Region.of(lean)).named(name)
        damaged = bytearray(lean)
        damaged[section.offset + section.size // 2] ^= 1
        with pytest.raises(UserError, match="changed its"):
            strip.check(Region.of(full), Region.of(bytes(damaged)))
