"""GPU code outside bundles: offload binaries of both versions, and OpenMP's plain images."""

import struct

import pytest

from debgen.formats.scan import read_path
from tests.support.chroot import Chroot
from tests.support.cli import debgen

from . import hipcc
from .samples import MAP, code_object, targets_in

ISAS = ["gfx1030", "gfx1100"]
OPENMP = "void f(float *x) {\n#pragma omp target map(x[0:1])\nx[0] *= 2; }\n"


def offload_binary(version, isas):
    """An ISA of None makes an entry that has only metadata."""
    data_start = 32 + 40 * len(isas)
    entries, data = b"", b""
    for isa in isas:
        texts = [text.encode() for text in ("triple", "amdgcn-amd-amdhsa", "arch", isa or "")]
        places = []
        for text in texts:
            places.append(data_start + len(data))
            data += text + b"\0"
        strings = data_start + len(data)
        for key, value in (0, 1), (2, 3):
            data += struct.pack("<QQ", places[key], places[value])
            data += struct.pack("<Q", len(texts[value])) if version == 2 else b""
        image = code_object(isa, 600) if isa else b""
        place = data_start + len(data)
        entries += struct.pack("<HHIQQQQ", 1, 4, not isa, strings, 2, place, len(image))
        data += image
    last = len(isas) if version == 2 else 40
    header = struct.pack("<4sIQQQ", b"\x10\xff\x10\xad", version, data_start + len(data), 32, last)
    return header + entries + data


@pytest.mark.parametrize(
    ("sections", "data"),
    [
        (".llvm.offloading", b"".join(offload_binary(1, [isa]) for isa in ISAS)),
        (".llvm.offloading", offload_binary(2, ["gfx1030", None, "gfx1100"])),
        (".gnu.offload_funcs .data", b"\0".join(code_object(isa, 600) for isa in ISAS)),
        ("omp_offloading_entries .rodata", b"".join(code_object(isa, 600) for isa in ISAS)),
    ],
    ids=["version 1", "version 2", "GCC", "old clang"],
)
def test_each_image_is_found(linker, sections, data):
    (linker.directory / "images.bin").write_bytes(data)
    extra = "".join(f".section {name}\n.quad 0\n" for name in sections.split())
    library = linker.link([], extra=f'{extra}.incbin "images.bin"')
    (member,) = read_path(library, MAP).members
    (bundle,) = member.bundles
    contents = library.read_bytes()[bundle.offset :]
    found = {str(e.target): contents[e.offset :][: e.size] for e in bundle.entries}
    assert found == {isa: code_object(isa, 600) for isa in ISAS}


@pytest.mark.long
@pytest.mark.chroot
def test_what_clang_23_and_gcc_write():
    compilers = ["clang-23", "clang-tools-23", "llvm-23", "gcc-offload-amdgcn"]
    with Chroot("sid", "build", compilers) as machine:
        hipcc.write_sources(machine.shared)
        (machine.shared / "openmp.c").write_text(OPENMP)
        machine.run("""
            mkdir tree
            clang-23 -nogpuinc -nogpulib -fgpu-rdc --offload-arch=gfx1030,gfx1100 -c a.hip
            ar rc tree/liba.a a.o
            gcc -fopenmp -foffload=amdgcn-amdhsa -foffload-options=-march=gfx10-3-generic \
                -fPIC -shared openmp.c -o tree/libopenmp.so
        """)
        tree = machine.shared / "tree"
        assert b"\x10\xff\x10\xad\x02" in (tree / "liba.a").read_bytes()
        assert targets_in(tree / "liba.a") == [ISAS]
        assert targets_in(tree / "libopenmp.so") == [["gfx10-3-generic"]]
        debgen("doctor", tree, "--gpu=gfx1030")
