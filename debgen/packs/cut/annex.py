"""Take all GPU code out of a linked file, and put a stub and new imports in its place.

The whole of .hip_fatbin becomes a hole. What is new or has grown goes into the annex, a read-only
segment after all the others:

    before  | headers notes .gnu.hash .dynstr | .rodata .hip_fatbin......... .eh_frame | data |
    after   | headers+2 notes                 | .rodata |  | .eh_frame | data | annex |

    annex   | .gnu.hash .dynstr .hip_fatbin (the stub, and any packs) |

.dynamic stays where it is if the new entries fit. If not, it gets a writable segment of its own,
just before the annex. .hip_fatbin ends the annex, so a later cut that drops packs only shortens it.
"""

from collections.abc import Mapping

from debgen.formats import elf
from debgen.formats.bundle import FATBIN
from debgen.formats.elf import Elf, Section, Segment
from debgen.formats.region import Region
from debgen.packs.cut import hole, imports, marks, verify, wrappers
from debgen.packs.cut import room as rooms
from debgen.packs.cut.hole import BundlePlace, Hole, Layout
from debgen.packs.cut.imports import Redirection
from debgen.packs.cut.room import Room, align_up, span
from debgen.packs.cut.sink import Sink

_ALIGNMENT = 16
_READ_ONLY, _READ_WRITE = 4, 6


def replace_bundles(
    file: Elf,
    stub: Region | None,
    records: Mapping[int, range],
    redirection: Redirection | None,
    sink: Sink,
) -> int:
    """Write the file to `sink`, read it back, and give its size.

    `records` tells, for each bundle's offset in the input, which part of `stub` stands for it.
    With no `stub`, only the imports change. With no `redirection`, the file is cut already.
    """
    wrappers.check_machine(file)
    fatbin = None if stub is None else wrappers.fatbin_of(file)
    edit = imports.plan(file, redirection) if redirection else None
    entries = edit.dynamic if edit else list(file.dynamic)

    # By index, the sections that get new contents.
    contents: dict[int, Region] = {}
    if edit:
        contents[edit.strings_index] = Region.of(edit.strings)
    if fatbin and stub is not None:
        contents[file.sections.index(fatbin)] = stub

    if fatbin and stub is not None and not edit and _can_shorten(file, fatbin, stub.size):
        layout = _shortened(file, fatbin, stub.size)
    else:
        layout = _with_annex(file, fatbin, contents, len(entries))
    layout, names = marks.with_longer_tables(file, layout)
    contents |= names | hole.dynamic_section(file, layout, entries)

    places = {}
    if fatbin:
        stub_address = layout.moved[file.sections.index(fatbin)].address
        for offset, part in records.items():
            old_address = offset - fatbin.offset + fatbin.address
            places[old_address] = BundlePlace(stub_address + part.start, len(part))
    patches = hole.reference_patches(file, fatbin, layout, places) | (edit.patches if edit else {})
    hole.write(file, fatbin, layout, contents, patches, sink)

    if written := sink.finish(layout.size):
        with verify.reading_back():
            new = Elf(written)
            if fatbin:
                verify.pointers(file, new, {old: place.address for old, place in places.items()})
            verify.sections(file, new, contents, patches)
            if redirection:
                verify.new_imports(file, new, redirection)
    return layout.size


def _can_shorten(file: Elf, fatbin: Section, size: int) -> bool:
    load = hole.segment_of(file, fatbin)
    return size <= fatbin.size and load.offset + load.file_size == fatbin.offset + fatbin.size


def _shortened(file: Elf, fatbin: Section, size: int) -> Layout:
    """.hip_fatbin stays where it is, at the end of its segment."""
    load, unit = hole.segment_of(file, fatbin), hole.alignment_unit(file)
    end, resume = fatbin.offset + size, fatbin.offset + fatbin.size
    # Whatever follows must keep its place within a page.
    shift = resume - end if resume == file.region.size else (resume - end) // unit * unit
    segments = [span(load, load.offset, end) if s is load else s for s in file.segments]
    moved = {file.sections.index(fatbin): fatbin._replace(size=size)}
    return hole.lower(file, Hole(resume, shift), segments, moved)


def _with_annex(
    file: Elf, fatbin: Section | None, contents: Mapping[int, Region], entry_count: int
) -> Layout:
    """The sections in `contents` go into the annex, with those that have to make way."""
    dynamic = file.first(elf.SHT_DYNAMIC)
    dynamic_size = (entry_count + 1) * elf.DYNAMIC_ENTRY_SIZE
    dynamic_moves = dynamic is not None and dynamic_size > dynamic.size
    # One header for the annex, one for the far side of the hole, and one for .dynamic.
    room = rooms.find(file, fatbin, headers=1 + bool(fatbin) + dynamic_moves)
    gap, segments = _around_the_hole(file, fatbin, room)
    segments = rooms.follow(file, room, segments)
    layout = hole.lower(file, gap, segments, rooms.moved_notes(file, room))

    tables = {index: file.sections[index] for index in room.evicted}
    for index, data in contents.items():
        tables[index] = file.sections[index]._replace(size=data.size)
    if fatbin:
        index = file.sections.index(fatbin)
        tables[index] = tables.pop(index)._replace(align=_ALIGNMENT, flags=elf.SHF_ALLOC)

    if file.header.type == elf.ET_EXEC:
        layout = marks.end_of_notes(layout, room)
    if dynamic and dynamic_moves:
        grown = {file.sections.index(dynamic): dynamic._replace(size=dynamic_size)}
        layout = _with_segment(file, layout, grown, _READ_WRITE)
    return _with_headers_following(file, _with_segment(file, layout, tables, _READ_ONLY))


def _around_the_hole(file: Elf, fatbin: Section | None, room: Room) -> tuple[Hole, list[Segment]]:
    segments = list(file.segments)
    if fatbin is None:
        return Hole(file.region.size, 0), segments
    load, unit = hole.segment_of(file, fatbin), hole.alignment_unit(file)
    resume, load_end = fatbin.offset + fatbin.size, load.offset + load.file_size
    start = room.end if fatbin.offset < room.end <= resume else fatbin.offset
    gap = Hole(resume, (resume - start) // unit * unit)
    if gap.shift:
        parts = [span(load, load.offset, start), span(load, resume, load_end)]
        position = segments.index(load)
        segments[position : position + 1] = [part for part in parts if part.file_size]
    return gap, segments


def _with_segment(file: Elf, layout: Layout, tables: Mapping[int, Section], flags: int) -> Layout:
    """A new load segment with these sections, at the end of the file and of its addresses."""
    unit, segments = hole.alignment_unit(file), list(layout.segments)
    loads = [number for number, segment in enumerate(segments) if segment.type == elf.PT_LOAD]
    memory_end = max(segments[number].address + segments[number].memory_size for number in loads)
    offset = align_up(layout.size, rooms.STEP)
    address = align_up(memory_end, unit) + offset % unit
    moved, size = dict(layout.moved), 0
    for index, table in tables.items():
        size = align_up(size, min(table.align, rooms.STEP))
        moved[index] = table._replace(address=address + size, offset=offset + size)
        size += table.size
    if all(file.names[index] != FATBIN for index in tables):
        layout = marks.anchor(layout, address + size, offset + size, writable=flags == _READ_WRITE)
        size += marks.ANCHOR_SIZE
    # Load segments are listed by address.
    segment = Segment(elf.PT_LOAD, flags, offset, address, address, size, size, unit)
    segments.insert(loads[-1] + 1, segment)
    return layout._replace(segments=segments, moved=moved, size=offset + size)


def _with_headers_following(file: Elf, layout: Layout) -> Layout:
    """The two program headers that describe the headers' own table, and .dynamic."""
    section = file.first(elf.SHT_DYNAMIC)
    dynamic = layout.moved.get(file.sections.index(section)) if section else None
    table_size = len(layout.segments) * rooms.SEGMENT_SIZE
    segments = []
    for segment in layout.segments:
        if segment.type == elf.PT_PHDR:
            segment = segment._replace(file_size=table_size, memory_size=table_size)
        elif segment.type == elf.PT_DYNAMIC and dynamic:
            segment = segment._replace(
                offset=dynamic.offset, address=dynamic.address, physical=dynamic.address,
                file_size=dynamic.size, memory_size=dynamic.size,
            )  # fmt: skip
        segments.append(segment)
    return layout._replace(segments=segments)
