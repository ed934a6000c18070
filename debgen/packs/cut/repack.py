"""Write bundles again with fewer entries, in the format that they had."""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from debgen.formats.bundle import PLAIN, BundleReader
from debgen.formats.model import Bundle, Entry
from debgen.formats.region import Region
from debgen.packs.cut.sink import Sink

PAGE = 4096


class Selection(NamedTuple):
    """Which entries of a bundle stay, and what becomes of each code object that does."""

    keep: Callable[[Bundle], tuple[Entry, ...]]
    transform: Callable[[bytes], bytes] | None = None

    def contents(self, plain: Region, entry: Entry) -> Region:
        """What to write for an entry of this unpacked bundle."""
        code = plain.part(entry.offset, entry.size)
        if self.transform and entry.target:
            return Region.of(self.transform(code.read(0, code.size)))
        return code


class Move(NamedTuple):
    """A bundle of the input, and its place in the output."""

    old: Bundle
    offset: int
    size: int
    kept: tuple[Entry, ...]


def align_up(value: int, alignment: int) -> int:
    return value + -value % max(alignment, 1)


def alignment_of(offset: int) -> int:
    """The largest power of two, up to a page, that divides `offset`."""
    return (offset | PAGE) & -(offset | PAGE)


def repack(
    run: Region, base: int, start: int, align: int, selection: Selection, reader: BundleReader,
    sink: Sink,
) -> list[Move]:  # fmt: skip
    """Write the bundles of `run`, which lies at `base` in its file, from `start` on."""
    moves, position = [], start
    for bundle, plain in reader.walk(run, base):
        position = align_up(position, min(align, alignment_of(bundle.offset)))
        kept = selection.keep(bundle)
        if len(kept) == len(bundle.entries) and not selection.transform:
            size = bundle.size
            sink.copy(position, run.part(bundle.offset - base, size))
        elif bundle.compression:
            from debgen.formats import ccob

            pieces, plain_size = _pieces(plain, kept, selection)
            version, size = int(bundle.format[-1]), 0
            chunks = _joined(pieces)
            for offset, data in ccob.deflate(chunks, plain_size, version, bundle.compression):
                sink.write(position + offset, data)
                size = max(size, offset + len(data))
        else:
            pieces, size = _pieces(plain, kept, selection)
            for offset, piece in pieces:
                sink.copy(position + offset, piece)
        moves.append(Move(bundle, position, size, kept))
        position += size
    return moves


def _pieces(
    plain: Region, kept: Sequence[Entry], selection: Selection
) -> tuple[list[tuple[int, Region]], int]:
    """The parts of a plain bundle of these entries, each at its offset, and its size."""
    align = min((alignment_of(entry.offset) for entry in kept if entry.size), default=1)
    table = [PLAIN, struct.pack("<Q", len(kept))]
    pieces, end = [], len(PLAIN) + 8 + sum(24 + len(entry.id) for entry in kept)
    for entry in kept:
        offset = align_up(end, align)
        code = selection.contents(plain, entry)
        table += [struct.pack("<QQQ", offset, code.size, len(entry.id)), entry.id.encode()]
        pieces.append((offset, code))
        end = offset + code.size
    return [(0, Region.of(b"".join(table))), *pieces], end


def _joined(pieces: Sequence[tuple[int, Region]]) -> Iterator[bytes]:
    position = 0
    for offset, piece in pieces:
        yield bytes(offset - position)
        yield from piece.chunks()
        position = offset + piece.size
