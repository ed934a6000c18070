"""The hole that the GPU code leaves in a linked file, and the writing of the file around it."""

import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from debgen.formats import elf
from debgen.formats.bundle import FATBIN
from debgen.formats.elf import Elf, Section, Segment
from debgen.formats.region import Region
from debgen.packs.cut import wrappers
from debgen.packs.cut.room import MOVABLE, SEGMENT_SIZE, overlap
from debgen.packs.cut.sink import Sink
from debgen.packs.cut.wrappers import refusal

PAGE = 4096
_HEADER_SIZE = 64


class Hole(NamedTuple):
    """All that lies in the input from offset `resume` on moves down by `shift`."""

    resume: int
    shift: int

    def lowered(self, offset: int) -> int:
        return offset - self.shift if offset >= self.resume else offset


class Layout(NamedTuple):
    """The output file. Offsets are final."""

    hole: Hole
    segments: list[Segment]
    moved: dict[int, Section]  # by index, with their new address, offset and size
    section_table: int  # its offset
    size: int
    added: Mapping[str, Section]  # new sections, by name


class BundlePlace(NamedTuple):
    """Where a bundle, or what stands for it, is in the output."""

    address: int
    size: int


def alignment_unit(file: Elf) -> int:
    """Offsets and addresses must stay congruent, so the file shrinks by whole such units."""
    for segment in file.segments:
        file.region.part(segment.offset, segment.file_size, "an ELF segment")
        if segment.align & (segment.align - 1):
            raise refusal("a segment's alignment is not a power of two")
    return max(PAGE, *(segment.align for segment in file.segments))


def lower(
    file: Elf, hole: Hole, segments: Sequence[Segment], moved: Mapping[int, Section]
) -> Layout:
    """The layout of parts whose offsets are still those of the input."""
    return Layout(
        hole,
        [segment._replace(offset=hole.lowered(segment.offset)) for segment in segments],
        {index: new._replace(offset=hole.lowered(new.offset)) for index, new in moved.items()},
        hole.lowered(file.header.shoff),
        file.region.size - hole.shift,
        {},
    )


def segment_of(file: Elf, fatbin: Section) -> Segment:
    """The load segment that holds the GPU code, in a file that can be cut there."""
    header = file.header
    holders = [
        segment
        for segment in file.segments
        if overlap(segment.offset, segment.file_size, fatbin.offset, fatbin.size)
        or overlap(segment.address, segment.memory_size, fatbin.address, fatbin.size)
    ]
    if (
        len(holders) != 1
        or holders[0].file_size != holders[0].memory_size
        or wrappers.file_offset(file, fatbin.address, fatbin.size) != fatbin.offset
        or (fatbin.address - fatbin.offset) % PAGE
    ):
        raise refusal(f"{FATBIN} is not in one plain load segment")
    others = [(s.offset, s.size) for s in file.sections if s.in_file and s is not fatbin]
    others += [
        (0, _HEADER_SIZE),
        (header.phoff, header.phnum * SEGMENT_SIZE),
        (header.shoff, len(file.sections) * elf.SECTION_SIZE),
    ]
    if any(overlap(*other, fatbin.offset, fatbin.size) for other in others):
        raise refusal(f"{FATBIN} overlaps another part of the file")
    for segment in file.segments:
        # Before Linux 5.18, a program's headers must keep their distance from its first byte.
        if segment.type == elf.PT_INTERP and header.phoff > fatbin.offset:
            raise refusal(f"its program headers were moved to after {FATBIN}")
    return holders[0]


def reference_patches(
    file: Elf, fatbin: Section | None, layout: Layout, bundles: Mapping[int, BundlePlace]
) -> dict[int, bytes]:
    """By input offset, the bytes that make wrappers and symbols follow what has moved.

    `bundles` has the new place for each bundle's old address.
    """
    pointers = wrappers.pointers(file, fatbin) if fatbin else []
    if {pointer.address for pointer in pointers} != bundles.keys():
        raise refusal("its bundles and their wrappers do not match one another")
    patches = {}
    for pointer in pointers:
        for place in pointer.places:
            patches[place] = struct.pack("<Q", bundles[pointer.address].address)

    for named in wrappers.symbols_in(file, set(layout.moved)):
        symbol = named.symbol
        old, new = file.sections[symbol.section], layout.moved[symbol.section]
        if old is not fatbin or named.is_section:
            value, size = symbol.value - old.address + new.address, symbol.size
        elif bundle := bundles.get(symbol.value):
            value, size = bundle.address, symbol.size and bundle.size
        elif symbol.value == old.address + old.size and not symbol.size:
            value, size = new.address + new.size, 0
        else:
            raise refusal(f"a symbol points into a bundle, at {symbol.value:#x}")
        patches[named.place] = struct.pack("<QQ", value % (1 << 64), size)
    return patches


def dynamic_section(
    file: Elf, layout: Layout, entries: Sequence[tuple[int, int]]
) -> dict[int, Region]:
    """By its index, the contents of .dynamic: these entries, following the moved tables."""
    section = file.first(elf.SHT_DYNAMIC)
    if not section:
        return {}
    addresses = {
        (MOVABLE.get(new.type), file.sections[index].address): new.address
        for index, new in layout.moved.items()
    }
    table = _table("QQ", [(tag, addresses.get((tag, value), value)) for tag, value in entries])
    index = file.sections.index(section)
    return {index: Region.of(table.ljust(layout.moved.get(index, section).size, b"\0"))}


def write(
    file: Elf,
    fatbin: Section | None,
    layout: Layout,
    contents: Mapping[int, Region],
    patches: Mapping[int, bytes],
    sink: Sink,
) -> None:
    """`contents` has the sections that are new as a whole, by index. `patches` change others."""
    region, old, hole = file.region, file.sections, layout.hole
    tables = {index: new for index, new in layout.moved.items() if old[index] is not fatbin}

    def output_offset(offset: int) -> int:
        for index, new in tables.items():
            if 0 <= offset - old[index].offset < old[index].size:
                return offset - old[index].offset + new.offset
        return hole.lowered(offset)

    sections = [
        layout.moved.get(index) or section._replace(offset=hole.lowered(section.offset))
        for index, section in enumerate(old)
    ]
    sink.copy(0, region.part(0, fatbin.offset if fatbin else region.size))
    sink.copy(hole.resume - hole.shift, region.rest(hole.resume))
    for index in tables:
        sink.write(hole.lowered(old[index].offset), bytes(old[index].size))
    for index in sorted({*tables, *contents}):
        sink.copy(sections[index].offset, contents.get(index, file.data(old[index])))
    for offset, data in patches.items():
        sink.write(output_offset(offset), data)

    header = file.header._replace(
        phoff=hole.lowered(file.header.phoff),
        phnum=len(layout.segments),
        shoff=layout.section_table,
        shnum=file.header.shnum + len(layout.added),
    )
    try:
        sink.write(elf.IDENT_SIZE, struct.pack("<" + elf.HEADER, *header))
        sink.write(header.phoff, _table(elf.SEGMENT, layout.segments))
        sink.write(header.shoff, _table(elf.SECTION, [*sections, *layout.added.values()]))
    except struct.error:
        raise refusal("its headers hold addresses that are out of range") from None


def _table(fields: str, rows: Sequence[tuple[int, ...]]) -> bytes:
    return b"".join(struct.pack("<" + fields, *row) for row in rows)
