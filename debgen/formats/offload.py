"""GPU code outside offload bundles: LLVM's offload binaries, and OpenMP's plain images.

Clang's new driver writes offload binaries into object files, and into what it links for OpenMP.
GCC, and clang before version 15, put OpenMP's code objects among the file's data.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from debgen.base.errors import UserError
from debgen.formats import elf, limits
from debgen.formats.region import Region, corrupt

SECTION = ".llvm.offloading"

_WHAT = "an offload binary"
_MAGIC = b"\x10\xff\x10\xad"
_ENTRY_SIZE = 40
_ONLY_METADATA = 1
# The offsets of a key and its value. Version 2 adds the value's size, though it still ends in 0.
_STRING_ENTRY = {1: "<QQ", 2: "<QQ8x"}
_OPENMP_SECTIONS = (".gnu.offload_funcs", ".gnu.offload_vars", "omp_offloading_entries")
_CODE_OBJECT_START = elf.MAGIC + b"\x02\x01\x01\x40"


class Image(NamedTuple):
    id: str  # in the style of a bundle entry's
    offset: int  # within its section
    size: int


def images(section: Region) -> Iterator[Image]:
    """Those of all the offload binaries in a section."""
    start, total = section.skip_zeros(0), 0
    while start < section.size:
        magic, version, size, table, count = section.unpack("<4sIQQQ", start, _WHAT)
        if magic != _MAGIC:
            raise corrupt("no offload binary starts where one should")
        if version not in _STRING_ENTRY:
            raise UserError(f"{_WHAT} has version {version}", remedy="use a newer debgen")
        if version == 1:
            count = 1  # That field held the size of its only entry.
        total += count
        limits.check(total, limits.BUNDLES, "the number of offload images")
        binary = section.part(start, size, _WHAT)
        if not count:
            raise corrupt(f"{_WHAT} has no entries")
        for number in range(count):
            if image := _image(binary, table + number * _ENTRY_SIZE, _STRING_ENTRY[version]):
                yield image._replace(offset=start + image.offset)
        start = section.skip_zeros(start + size)


def _image(binary: Region, entry: int, string_entry: str) -> Image | None:
    flags, strings, pairs, offset, size = binary.unpack("<4xIQQQQ", entry, _WHAT)
    if flags & _ONLY_METADATA and not size:
        return None
    limits.check(pairs, limits.ENTRIES, f"the number of strings in {_WHAT}")
    table = binary.read(strings, pairs * struct.calcsize(string_entry), _WHAT)
    keys = {
        _text(binary, key): _text(binary, value)
        for key, value in struct.iter_unpack(string_entry, table)
    }
    binary.part(offset, size, _WHAT)  # The image must lie within it.
    return Image(f"offload-{keys.get('triple', '')}--{keys.get('arch', '')}", offset, size)


def _text(region: Region, offset: int) -> str:
    return region.peek(offset, limits.ID_BYTES).partition(b"\0")[0].decode(errors="replace")


def plain_images(file: elf.Elf) -> Iterator[Region]:
    """The code objects among the data of a file that uses OpenMP offloading."""
    if SECTION in file.names or not any(name in file.names for name in _OPENMP_SECTIONS):
        return
    count = 0
    for section in file.named(".rodata")[:1] + file.named(".data")[:1]:
        rest = file.data(section)
        while (start := rest.find(_CODE_OBJECT_START)) is not None:
            count += 1
            limits.check(count, limits.BUNDLES, "the number of offload images")
            rest = rest.rest(start)
            # The linker writes the section table last.
            header = elf.Header(*rest.unpack("<" + elf.HEADER, elf.IDENT_SIZE, "a code object"))
            size = header.shoff + header.shnum * header.shentsize
            if header.machine == elf.EM_AMDGPU and 0 < size <= rest.size:
                yield rest.part(0, size)
                rest = rest.rest(size)
            else:
                rest = rest.rest(1)
