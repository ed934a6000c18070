"""Shrink a linked file's .hip_fatbin to the entries that stay.

The bundles are repacked at the start of the section, and the load segment is split around the hole
that remains, so that everything after it can move down in the file:

    before  | headers notes .gnu.hash ... | .rodata .hip_fatbin................. .eh_frame_hdr |
    after   | headers+1 notes         ... | .rodata .hip_fatbin |   | .gnu.hash .eh_frame_hdr |

The split needs one more program header, and the table that this evicts goes to the far side of the
hole. .hip_fatbin then ends its segment, and a second cut only shortens it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from debgen.formats.bundle import FATBIN, BundleReader
from debgen.formats.elf import Elf, Section, Segment
from debgen.packs.cut import hole, wrappers
from debgen.packs.cut import room as rooms
from debgen.packs.cut.hole import BundlePlace, Hole, Layout
from debgen.packs.cut.repack import PAGE, Move, Selection, align_up, repack
from debgen.packs.cut.room import STEP, Room, span
from debgen.packs.cut.sink import Sink
from debgen.packs.cut.wrappers import refusal


class Result(NamedTuple):
    size: int
    moves: list[Move]
    patched: Mapping[int, bytes]  # what was changed within other sections, by input offset


def shrink(file: Elf, selection: Selection, reader: BundleReader, sink: Sink) -> Result:
    fatbin = wrappers.fatbin_of(file)
    load = hole.segment_of(file, fatbin)
    resume = fatbin.offset + fatbin.size
    followed = load.offset + load.file_size > resume
    room = rooms.find(file, fatbin, headers=1) if followed else Room()

    align = min(max(fatbin.align, 1), PAGE)
    start = align_up(room.end, align) if fatbin.offset < room.end <= resume else fatbin.offset
    moves = repack(file.data(fatbin), fatbin.offset, start, align, selection, reader, sink)
    if not moves:
        raise refusal(f"its {FATBIN} is empty")
    end = moves[-1].offset + moves[-1].size
    if end > resume:
        raise refusal("the kept code, compressed again, is larger than the whole was")

    layout = (
        _split(file, load, room, end, resume) if followed else _shorten(file, load, end, resume)
    )
    to_address = fatbin.address - fatbin.offset
    layout.moved[file.sections.index(fatbin)] = fatbin._replace(
        address=start + to_address, offset=start, size=end - start
    )
    places = {m.old.offset + to_address: BundlePlace(m.offset + to_address, m.size) for m in moves}
    patches = hole.reference_patches(file, fatbin, layout, places)
    patches |= hole.dynamic_patches(file, layout, file.dynamic)
    hole.write(file, fatbin, layout, patches, sink)
    return Result(file.region.size - layout.hole.shift, moves, patches)


def _shorten(file: Elf, load: Segment, end: int, resume: int) -> Layout:
    """Nothing follows the bundles in their segment, which now stops at `end`."""
    unit = hole.alignment_unit(file)
    segments = [span(load, load.offset, end) if s is load else s for s in file.segments]
    return hole.lower(Hole(resume, (resume - end) // unit * unit), segments, {})


def _split(file: Elf, load: Segment, room: Room, end: int, resume: int) -> Layout:
    """The bundles now stop at `end`, and their segment goes on at `resume`."""
    # The evicted tables go just before what follows the hole, and move down with it.
    evicted: dict[int, Section] = {}
    tail = resume
    for index in reversed(room.evicted):
        table = file.sections[index]
        tail = (tail - table.size) // STEP * STEP
        evicted[index] = table._replace(address=tail + load.address - load.offset, offset=tail)

    unit = hole.alignment_unit(file)
    shift = max(tail - end, 0) // unit * unit
    if not shift:
        return Layout(Hole(resume, 0), list(file.segments), {})
    if room.obstacle:
        raise refusal(room.obstacle)

    segments = list(file.segments)
    position = segments.index(load)
    segments[position : position + 1] = [
        span(load, load.offset, end),
        span(load, tail, load.offset + load.file_size),
    ]
    segments = rooms.follow(file, room, segments)
    layout = hole.lower(Hole(tail, shift), segments, evicted | rooms.moved_notes(file, room))
    return layout._replace(hole=Hole(resume, shift))
