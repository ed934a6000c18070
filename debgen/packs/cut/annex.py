"""Take all GPU code out of a linked file, and put a stub and new imports in its place.

The whole of .hip_fatbin becomes a hole. What is new or has grown goes into the annex, a read-only
segment after all the others:

    before  | headers notes .gnu.hash .dynstr | .rodata .hip_fatbin......... .eh_frame | data |
    after   | headers+2 notes                 | .rodata |  | .eh_frame | data | annex |

    annex   | .hip_fatbin (the stub, and packs) .gnu.hash .dynstr |
"""

from collections.abc import Mapping

from debgen.formats import elf
from debgen.formats.elf import Elf, Section, Segment
from debgen.formats.region import Region
from debgen.packs.cut import hole, imports, verify, wrappers
from debgen.packs.cut import room as rooms
from debgen.packs.cut.hole import BundlePlace, Hole, Layout
from debgen.packs.cut.imports import Redirection
from debgen.packs.cut.repack import align_up
from debgen.packs.cut.room import Room, span
from debgen.packs.cut.sink import Sink
from debgen.packs.cut.wrappers import refusal

_ALIGNMENT = 16
_READ_ONLY = 4


def replace_bundles(
    file: Elf,
    stub: Region | None,
    records: Mapping[int, range],
    redirection: Redirection | None,
    sink: Sink,
) -> int:
    """Write the file to `sink`, read it back, and give its size.

    `records` tells, for each bundle's offset in the input, which part of `stub` stands for it.
    Without `stub` only the imports change, and without `redirection` only .hip_fatbin does.
    """
    fatbin = wrappers.fatbin_of(file) if stub else _no_section(file)
    edit = imports.plan(file, redirection) if redirection else None
    room = rooms.find(file, fatbin, headers=2)
    if room.obstacle:
        raise refusal(room.obstacle)

    contents = {index: file.sections[index] for index in room.evicted}
    old_strings = file.sections[edit.strings_index] if edit else None
    if edit and old_strings:
        contents[edit.strings_index] = old_strings._replace(
            size=old_strings.size + len(edit.more_strings)
        )
    if stub:
        contents[file.sections.index(fatbin)] = fatbin._replace(
            size=stub.size, align=_ALIGNMENT, flags=elf.SHF_ALLOC
        )
    layout, size = _layout(file, fatbin, room, contents)

    new_fatbin = layout.moved[file.sections.index(fatbin)] if stub else fatbin
    places = {
        offset - fatbin.offset + fatbin.address: BundlePlace(
            new_fatbin.address + part.start, len(part)
        )
        for offset, part in records.items()
    }
    patches = hole.reference_patches(file, fatbin, layout, places)
    patches |= edit.patches if edit else {}
    patches |= hole.dynamic_patches(file, layout, edit.dynamic if edit else file.dynamic)
    hole.write(file, fatbin, layout, patches, sink)
    if stub:
        sink.copy(new_fatbin.offset, stub)
    if edit and old_strings:
        sink.write(layout.moved[edit.strings_index].offset + old_strings.size, edit.more_strings)

    if written := sink.finish(size):
        with verify.reading_back():
            new = Elf(written)
            verify.host_code(file, new, patches, grown=old_strings)
            if stub:
                verify.pointers(file, new, {old: place.address for old, place in places.items()})
                verify.stub(new, stub)
            if redirection:
                verify.renamed_imports(file, new, redirection)
    return size


def _no_section(file: Elf) -> Section:
    """What stands for .hip_fatbin in a file that has none: an empty hole at its end."""
    wrappers.check_kind(file)
    return Section(0, elf.SHT_NULL, 0, 0, file.region.size, 0, 0, 0, 1, 0)


def _layout(
    file: Elf, fatbin: Section, room: Room, contents: Mapping[int, Section]
) -> tuple[Layout, int]:
    """The layout with these sections in the annex, and the size of the output."""
    load = hole.segment_of(file, fatbin) if fatbin.size else None
    resume = fatbin.offset + fatbin.size
    start = room.end if fatbin.offset < room.end <= resume else fatbin.offset
    unit = hole.alignment_unit(file)
    gap = Hole(resume, (resume - start) // unit * unit)

    segments = list(file.segments)
    if load and gap.shift:
        load_end = load.offset + load.file_size
        parts = [span(load, load.offset, start), span(load, resume, load_end)]
        position = segments.index(load)
        segments[position : position + 1] = [part for part in parts if part.file_size]

    # Load segments are listed by address, so the annex follows the last of them.
    loads = [number for number, segment in enumerate(segments) if segment.type == elf.PT_LOAD]
    memory_end = max(segments[number].address + segments[number].memory_size for number in loads)
    offset = align_up(file.region.size - gap.shift, rooms.STEP)
    address = align_up(memory_end, unit) + offset % unit
    in_annex, size = {}, 0
    for index in sorted(contents):
        size = align_up(size, min(max(contents[index].align, 1), rooms.STEP))
        in_annex[index] = contents[index]._replace(address=address + size, offset=offset + size)
        size += contents[index].size

    # It is placed as if it were in the input, and moves down with all else.
    annex = Segment(elf.PT_LOAD, _READ_ONLY, offset + gap.shift, address, address, size, size, unit)
    segments.insert(loads[-1] + 1, annex)
    layout = hole.lower(gap, rooms.follow(file, room, segments), rooms.moved_notes(file, room))
    layout.moved.update(in_annex)
    return layout, offset + size
