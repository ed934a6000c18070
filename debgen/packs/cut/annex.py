"""Take all GPU code out of a linked file, and put a stub and new imports in its place.

The whole of .hip_fatbin becomes a hole. What is new or has grown goes into the annex, a read-only
segment after all the others:

    before  | headers notes .gnu.hash .dynstr | .rodata .hip_fatbin......... .eh_frame | data |
    after   | headers+2 notes                 | .rodata |  | .eh_frame | data | annex |

    annex   | .hip_fatbin (the stub) .gnu.hash .dynstr |
"""

from collections.abc import Mapping

from debgen.formats import elf
from debgen.formats.elf import Elf, Section, Segment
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
    file: Elf, stub: bytes, records: Mapping[int, range], redirection: Redirection, sink: Sink
) -> int:
    """Write the file to `sink`, read it back, and give its size.

    `records` tells, for each bundle's offset in the input, which part of `stub` stands for it.
    """
    fatbin = wrappers.fatbin_of(file)
    fatbin_index = file.sections.index(fatbin)
    edit = imports.plan(file, redirection)
    room = rooms.find(file, fatbin, headers=2)
    if room.obstacle:
        raise refusal(room.obstacle)

    old_strings = file.sections[edit.strings_index]
    contents = {index: file.sections[index] for index in room.evicted}
    contents[edit.strings_index] = old_strings._replace(
        size=old_strings.size + len(edit.more_strings)
    )
    contents[fatbin_index] = fatbin._replace(size=len(stub), align=_ALIGNMENT, flags=elf.SHF_ALLOC)
    layout, size = _layout(file, fatbin, room, contents)

    new_fatbin = layout.moved[fatbin_index]
    places = {
        offset - fatbin.offset + fatbin.address: BundlePlace(
            new_fatbin.address + part.start, len(part)
        )
        for offset, part in records.items()
    }
    patches = hole.reference_patches(file, fatbin, layout, places) | edit.patches
    patches |= hole.dynamic_patches(file, layout, edit.dynamic)
    hole.write(file, fatbin, layout, patches, sink)
    sink.write(new_fatbin.offset, stub)
    sink.write(layout.moved[edit.strings_index].offset + old_strings.size, edit.more_strings)

    if written := sink.finish(size):
        with verify.reading_back():
            new = Elf(written)
            verify.pointers(file, new, {old: place.address for old, place in places.items()})
            verify.host_code(file, new, patches, grown=old_strings)
            verify.stub_and_imports(file, new, stub, redirection)
    return size


def _layout(
    file: Elf, fatbin: Section, room: Room, contents: Mapping[int, Section]
) -> tuple[Layout, int]:
    """The layout with these sections in the annex, and the size of the output."""
    load = hole.segment_of(file, fatbin)
    resume, load_end = fatbin.offset + fatbin.size, load.offset + load.file_size
    start = room.end if fatbin.offset < room.end <= resume else fatbin.offset
    unit = hole.alignment_unit(file)
    gap = Hole(resume, (resume - start) // unit * unit)

    segments = list(file.segments)
    if gap.shift:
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
