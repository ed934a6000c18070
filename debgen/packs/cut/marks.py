"""Sections that hold nothing, and are there so that patchelf and strip leave a cut file working."""

from debgen.formats import elf
from debgen.formats.elf import Elf, Section
from debgen.formats.region import Region
from debgen.packs.cut.hole import Layout
from debgen.packs.cut.room import Room, align_up
from debgen.packs.cut.wrappers import refusal

ANCHOR_SIZE = 8

_PREFIX = ".amdgpu_packs."
_SHT_PROGBITS = 1


def end_of_notes(layout: Layout, room: Room) -> Layout:
    """For a program that is not PIE, and patchelf before 0.19.

    patchelf takes all that lies before the first PROGBITS section, or up to .dynstr, for its own to
    rearrange. With .dynstr gone from there it finds spare room, and moves .dynamic into that
    read-only segment. The program then crashes at its start. This section leaves it no spare room,
    so it adds a writable segment, as it does in the uncut program.
    """
    offset = layout.hole.lowered(room.end)
    return _with_mark(layout, "end_of_notes", elf.SHF_ALLOC, room.end_address, offset, 0)


def anchor(layout: Layout, address: int, offset: int, *, writable: bool) -> Layout:
    """For a new segment that patchelf could empty: GNU strip misaligns an empty segment."""
    flags = elf.SHF_ALLOC | (elf.SHF_WRITE if writable else 0)
    name = "anchor_rw" if writable else "anchor"
    return _with_mark(layout, name, flags, address, offset, ANCHOR_SIZE)


def _with_mark(
    layout: Layout, name: str, flags: int, address: int, offset: int, size: int
) -> Layout:
    mark = Section(0, _SHT_PROGBITS, flags, address, offset, size, 0, 0, 1, 0)
    return layout._replace(added={**layout.added, _PREFIX + name: mark})


def with_longer_tables(file: Elf, layout: Layout) -> tuple[Layout, dict[int, Region]]:
    """The sections' names and their table go to the end of the file. Gives the new names too."""
    if not layout.added:
        return layout, {}
    names_index = file.header.shstrndx
    if not 0 < names_index < file.header.shnum < elf.SHN_LORESERVE - len(layout.added):
        raise refusal("it has too many sections")
    old_names = file.sections[names_index]
    names, added = file.table(old_names), {}
    for name, section in layout.added.items():
        added[name] = section._replace(name_offset=len(names))
        names += name.encode() + b"\0"
    moved = {**layout.moved, names_index: old_names._replace(offset=layout.size, size=len(names))}
    table = align_up(layout.size + len(names), 8)
    size = table + (len(file.sections) + len(added)) * elf.SECTION_SIZE
    layout = layout._replace(moved=moved, added=added, section_table=table, size=size)
    return layout, {names_index: Region.of(names)}
