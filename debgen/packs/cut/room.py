"""Make room for more program headers.

strip always writes that table right after the ELF header, so it has to grow there. The notes move
up, and a table that is in their way is evicted: the caller gives it a new place. Both are found
through headers alone, so no code refers to them.
"""

from typing import NamedTuple

from debgen.formats import elf
from debgen.formats.elf import Elf, Section, Segment
from debgen.packs.cut.wrappers import refusal

SEGMENT_SIZE = 56
STEP = 64  # room for one program header, and a multiple of any note's alignment
_PN_XNUM = 0xFFFF
# The tables that only the dynamic section points to: section type, and tag.
MOVABLE = {
    5: 4,  # .hash
    0x6FFFFFF6: 0x6FFFFEF5,  # .gnu.hash
    elf.SHT_DYNSYM: 6,
    3: 5,  # .dynstr
    0x6FFFFFFF: 0x6FFFFFF0,  # .gnu.version
    0x6FFFFFFE: 0x6FFFFFFE,  # .gnu.version_r
    0x6FFFFFFD: 0x6FFFFFFC,  # .gnu.version_d
}


class Room(NamedTuple):
    """How the program header table grows. `notes` and `evicted` are section indexes."""

    step: int  # how far the notes move up
    notes: tuple[int, ...]
    evicted: tuple[int, ...]
    end: int  # the offset where the notes end, once moved
    end_address: int


def align_up(value: int, alignment: int) -> int:
    return value + -value % max(alignment, 1)


def overlap(start: int, size: int, other_start: int, other_size: int) -> bool:
    return max(start, other_start) < min(start + size, other_start + other_size)


def span(segment: Segment, start: int, end: int) -> Segment:
    """The segment that maps these file offsets to the addresses that this one does."""
    step = start - segment.offset
    return segment._replace(
        offset=start, address=segment.address + step, physical=segment.physical + step,
        file_size=end - start, memory_size=end - start,
    )  # fmt: skip


def find(file: Elf, fatbin: Section | None, headers: int) -> Room:
    """What must move for this many more headers. The notes may grow into `fatbin`."""
    header, step = file.header, headers * STEP
    table_end = header.phoff + header.phnum * SEGMENT_SIZE
    following = sorted(
        (section.offset, index)
        for index, section in enumerate(file.sections)
        if section.in_file and section.size and section.offset + section.size > header.phoff
    )
    notes: list[int] = []
    evicted: list[int] = []
    end = table_end + step
    for offset, index in following:
        section, name = file.sections[index], file.names[index]
        if offset >= end or section is fatbin:
            break
        loaded = section.flags & elf.SHF_ALLOC and offset >= table_end and section.align <= STEP
        if loaded and not evicted and (section.type == elf.SHT_NOTE or name == ".interp"):
            notes.append(index)
            end = offset + section.size + step
        elif loaded and (MOVABLE.get(section.type), section.address) in file.dynamic:
            evicted.append(index)
        else:
            raise refusal(f"{name[:80]!r} follows the program headers and cannot move")
    for load in file.segments:
        holds_them = load.offset <= header.phoff and end <= load.offset + load.file_size
        if load.type == elf.PT_LOAD and holds_them and header.phnum + headers < _PN_XNUM:
            return Room(step, tuple(notes), tuple(evicted), end, end - load.offset + load.address)
    raise refusal("the program headers cannot grow within their segment")


def moved_notes(file: Elf, room: Room) -> dict[int, Section]:
    """The notes at their new addresses and offsets."""
    moved = {}
    for index in room.notes:
        note = file.sections[index]
        moved[index] = note._replace(
            address=note.address + room.step, offset=note.offset + room.step
        )
    return moved


def follow(file: Elf, room: Room, segments: list[Segment]) -> list[Segment]:
    """The new list of segments, with those of the notes brought in line."""
    notes = [file.sections[index] for index in room.notes]
    result = []
    for segment in segments:
        end = segment.offset + segment.file_size
        if segment.type not in (elf.PT_LOAD, elf.PT_PHDR) and any(
            overlap(segment.offset, segment.file_size, note.offset, note.size) for note in notes
        ):
            if end > notes[-1].offset + notes[-1].size:
                raise refusal("a segment holds both notes and other sections")
            segment = span(segment, segment.offset + room.step, end + room.step)
        result.append(segment)
    return result
