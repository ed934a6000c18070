"""Measure how far GPU code and Tensile's files shrink, by compressing part of it.

No constant would do: among Debian's libraries, packs are 4 to 17 times smaller than the code in
them, and compressed bundles 2.5 to 7 times.
"""

import io
import posixpath
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence

import zstandard

from debgen.formats import ccob, frames, pack, strip, tensilefile, tensilereader
from debgen.formats.model import Bundle, Member, Shrinkage
from debgen.formats.region import Region, Spool
from debgen.formats.target_id import Target

_MOST_CODE = 128 << 20  # of one target; the packs' window reaches no further back
_CLANG_LEVEL = 3
_COMPRESS_WHOLE = 4 << 20
_SLICE = 64 << 10
_MOST_SLICES = 200
# Slices miss the matches that lie far apart. That costs 6 to 13% on rocRAND, rocSPARSE and ggml.
_WHOLE_OVER_SLICED = 0.91
_ONE_TENSILE_FILE_IN = 6


class TensileSampler:
    """Compresses some of Tensile's files. Each is taken whole, as a part of one would mislead."""

    def __init__(self) -> None:
        self._suffixes: set[str] = set()  # of those measured so far

    def wants(self, member: Member) -> bool:
        if not member.size or not tensilereader.reader_of(member.path):
            return False
        if posixpath.splitext(member.path)[1] not in self._suffixes:
            return True
        name = posixpath.basename(member.path).encode(errors="surrogateescape")
        return zlib.crc32(name) % _ONE_TENSILE_FILE_IN == 0

    def measure(self, member: Member, file: Region, spool: Spool) -> int:
        self._suffixes.add(posixpath.splitext(member.path)[1])
        plain = tensilereader.contents_to_load(file, spool)
        return sum(map(len, tensilefile.compressed("", "", plain)))


def measure(file: Region, bundles: Sequence[Bundle], spool: Spool, *, on_demand: bool) -> Shrinkage:
    plain = [bundle for bundle in bundles if bundle.format == "plain" and bundle.targets]
    return Shrinkage(
        _in_packs(file, bundles, spool, on_demand), _as_compressed_bundles(file, plain)
    )


def _in_packs(file: Region, bundles: Sequence[Bundle], spool: Spool, on_demand: bool) -> float:
    """Write one real pack. Most of the gain lies between code objects, so a few would mislead."""
    target = _middling_target(bundles)
    originals, codes, size = [], [], 0
    for bundle in bundles:
        for entry in bundle.entries:
            if entry.target != target or size >= _MOST_CODE:
                continue
            holder = file.rest(bundle.offset)
            if bundle.compression:  # The spool holds one bundle at a time, so copy its part.
                unpacked = ccob.inflate(holder, spool).plain
                code = Region.of(unpacked.read(entry.offset, min(entry.size, _MOST_CODE)))
            else:
                code = holder.part(entry.offset, entry.size)
            originals.append({target: code})
            codes.append(strip.pieces(code))
            size += sum(piece.size for piece in codes[-1])
    numbers = frames.choose(originals, compress=True, on_demand=on_demand)
    header = pack.write_data(io.BytesIO(), target, codes, compress=True, frame_numbers=numbers)
    return (header.data_offset + header.stored_size) / max(size, 1)


def _middling_target(bundles: Sequence[Bundle]) -> Target:
    sizes: Counter[Target] = Counter()
    for bundle in bundles:
        sizes.update({entry.target: entry.size for entry in bundle.entries if entry.target})
    return sizes.most_common()[len(sizes) // 2][0]


def _as_compressed_bundles(file: Region, bundles: Sequence[Bundle]) -> float:
    compress = zstandard.ZstdCompressor(level=_CLANG_LEVEL).compress
    total = sum(bundle.size for bundle in bundles)
    if total <= _COMPRESS_WHOLE:
        stored = sum(len(compress(file.read(bundle.offset, bundle.size))) for bundle in bundles)
        return stored / total if total else 1.0
    count = min(_MOST_SLICES, total // (4 * _SLICE))
    shares = [len(compress(data)) / len(data) for data in _slices(file, bundles, total / count)]
    return _WHOLE_OVER_SLICED * sum(shares) / len(shares)


def _slices(file: Region, bundles: Sequence[Bundle], step: float) -> Iterator[bytes]:
    """Every `step` bytes, the same part of each entry: the targets have much in common there."""
    position = step / 2
    for bundle in bundles:
        while position < bundle.size:
            parts = []
            for entry in bundle.device_entries:
                middle = int(entry.size * position / bundle.size)
                start = max(min(middle - _SLICE // 2, entry.size - _SLICE), 0)
                code = file.part(bundle.offset + entry.offset, entry.size)
                parts.append(code.peek(start, _SLICE))
            yield b"".join(parts) or bytes(_SLICE)
            position += step
        position -= bundle.size
