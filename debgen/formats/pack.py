"""A pack: the code objects that one linked file has for one target.

docs/packs.md describes the format, and loader/format.h is the same layout in C.
"""

import hashlib
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import IO, NamedTuple

from debgen.base.errors import UserError
from debgen.formats import limits, streams
from debgen.formats.region import Region, Spool, corrupt
from debgen.formats.target_id import Target

MAGIC = b"AMDGPUPK"
VERSION = 2
ALIGNMENT = 4096  # of each code object, as in clang's bundles
TARGET_SIZE = 48  # the room for its name, which ends in a zero byte

# The checksum covers all that follows it, up to the end of the tables.
_START = struct.Struct("<8sII")
_FIELDS = struct.Struct(f"<16s16s{TARGET_SIZE}sIIQQQ")
_ROW = struct.Struct("<QQ")
_FRAME_COUNT = struct.Struct("<Q")
_FRAME = struct.Struct("<QQI4x")
_PLAIN, _ZSTD = 0, 1
_LEVEL = 3  # Level 9 takes twice the time, and saves 4% of rocSPARSE's packs.


class Frame(NamedTuple):
    """What the loader unpacks in one go. It starts where the frame before it ends."""

    stored_end: int
    end: int  # in the unpacked data
    checksum: int  # Adler-32 of a plain frame; zstd has its own


@dataclass(frozen=True)
class PackHeader:
    id: bytes  # that of the cut file's stub
    digest: bytes  # half of the SHA-256 of the unpacked data
    target: Target
    compressed: bool
    data_offset: int
    stored_size: int
    size: int  # of the data, unpacked
    index: tuple[tuple[int, int], ...]  # each bundle's offset and size in it; size 0 for none
    frames: tuple[Frame, ...]


def is_pack(head: bytes) -> bool:
    return head.startswith(MAGIC)


def header_bytes(header: PackHeader) -> bytes:
    body = _FIELDS.pack(
        header.id, header.digest, str(header.target).encode(),
        _ZSTD if header.compressed else _PLAIN, len(header.index),
        header.data_offset, header.stored_size, header.size,
    )  # fmt: skip
    body += b"".join(_ROW.pack(*row) for row in header.index)
    body += _FRAME_COUNT.pack(len(header.frames))
    body += b"".join(_FRAME.pack(*frame) for frame in header.frames)
    return _START.pack(MAGIC, VERSION, zlib.adler32(body)) + body


def read_header(region: Region) -> PackHeader:
    """Check all that the loader checks before it touches the data."""
    magic, version, checksum = region.unpack(_START.format, 0, "the pack's header")
    if magic != MAGIC:
        raise corrupt("it is not a pack")
    if version not in (1, VERSION):
        raise UserError(f"the pack has format {version}", remedy="use a newer debgen")
    fields = region.read(_START.size, _FIELDS.size, "the pack's header")
    pack_id, digest, name, method, count, data_offset, stored_size, size = _FIELDS.unpack(fields)
    limits.check(count, limits.BUNDLES, "the number of bundles")
    rows = region.read(_START.size + _FIELDS.size, count * _ROW.size, "the pack's index")
    table = b""
    frames: tuple[Frame, ...] = (Frame(stored_size, size, 0),)
    if version > 1:
        table, frames = _read_frames(region, _START.size + _FIELDS.size + len(rows))
    if zlib.adler32(fields + rows + table) != checksum or method not in (_PLAIN, _ZSTD):
        raise corrupt("the pack's header is damaged")
    if data_offset + stored_size != region.size:
        raise corrupt(f"the pack has {region.size:,} bytes of {data_offset + stored_size:,}")
    limits.check(size, limits.MEMBER_BYTES, "the unpacked size of the pack")

    index, end = tuple(_ROW.iter_unpack(rows)), 0
    for offset, length in index:
        if not length:
            continue
        if offset < end:
            raise corrupt("the code objects of the pack overlap")
        end = offset + length
    if end > size or (method == _PLAIN and size != stored_size):
        raise corrupt("the pack's index does not match its data")
    target = Target.parse(name.rstrip(b"\0").decode("latin-1"))
    return PackHeader(
        pack_id, digest, target, method == _ZSTD, data_offset, stored_size, size, index, frames
    )


def _read_frames(region: Region, offset: int) -> tuple[bytes, tuple[Frame, ...]]:
    """The table as it is stored, and what it says."""
    (count,) = region.unpack(_FRAME_COUNT.format, offset, "the pack's frames")
    limits.check(count, limits.BUNDLES, "the number of frames")
    table = region.read(offset, _FRAME_COUNT.size + count * _FRAME.size, "the pack's frames")
    rows = _FRAME.iter_unpack(table[_FRAME_COUNT.size :])
    return table, tuple(Frame(*row) for row in rows)


def code_objects(region: Region) -> Iterator[tuple[int, Region]]:
    """Each bundle's number and code, valid until the next. Damage may show only at the end."""
    header = read_header(region)
    stored = region.rest(header.data_offset)
    data = _Data(_unpacked(stored, header.frames) if header.compressed else stored.chunks())
    with Spool() as spool:
        for number, (offset, size) in enumerate(header.index):
            if size:
                data.skip_to(offset)
                yield number, spool.hold(data.take(size))
    data.skip_to(header.size)
    if not data.ended() or data.hash.digest()[:16] != header.digest:
        raise corrupt("the pack's code does not match its checksum")


class _Data:
    """Reads a pack's unpacked data from start to end, and hashes it."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._chunk = b""
        self._used = 0  # of the chunk
        self._position = 0
        self.hash = hashlib.sha256()

    def ended(self) -> bool:
        if self._used == len(self._chunk):
            self._chunk, self._used = next(self._chunks, b""), 0
            self.hash.update(self._chunk)
        return not self._chunk

    def take(self, size: int) -> Iterator[bytes]:
        while size:
            if self.ended():
                raise corrupt("the pack's code is cut short")
            piece = self._chunk[self._used : self._used + size]
            self._used += len(piece)
            self._position += len(piece)
            size -= len(piece)
            yield piece

    def skip_to(self, offset: int) -> None:
        for _ in self.take(offset - self._position):
            pass


def _unpacked(stored: Region, frames: Sequence[Frame]) -> Iterator[bytes]:
    start = 0
    for frame in frames:
        part = stored.part(start, frame.stored_end - start, "a frame of the pack")
        yield from streams.zstd_contents(part, "the pack")
        start = frame.stored_end


def write_data(
    file: IO[bytes],
    target: Target,
    codes: Sequence[Sequence[Region]],
    *,
    compress: bool,
    frame_numbers: Sequence[int] | None = None,
) -> PackHeader:
    """Write all but the header, whose ID is not known until every pack has been written.

    `codes` has each bundle's code object, in pieces; none where the bundle lacks this target.
    `frame_numbers` has each bundle's frame, counting up from 0. Without it there is one frame.
    """
    numbered = zip(frame_numbers or [0] * len(codes), codes, strict=True)
    runs = [[code for _, code in run] for _, run in groupby(numbered, lambda pair: pair[0])]
    data_offset = _START.size + _FIELDS.size + len(codes) * _ROW.size
    data_offset += _FRAME_COUNT.size + len(runs) * _FRAME.size
    if not compress:
        data_offset += -data_offset % ALIGNMENT

    file.seek(data_offset)
    digest = hashlib.sha256()
    index: list[tuple[int, int]] = []
    frames: list[Frame] = []
    for run in runs:
        start = frames[-1].end if frames else 0
        pieces, rows = _laid_out(run, start, None if compress else target)
        size = sum(piece.size for piece in pieces)
        chunks = _hashed(pieces, digest.update)
        checksum = 0
        if not compress:
            checksum = _write_plain(file, chunks)
        elif size:
            file.writelines(streams.zstd_frame(chunks, size, _LEVEL))
        index += rows
        frames.append(Frame(file.tell() - data_offset, start + size, checksum))
    return PackHeader(
        bytes(16), digest.digest()[:16], target, compress,
        data_offset, frames[-1].stored_end, frames[-1].end, tuple(index), tuple(frames),
    )  # fmt: skip


def _laid_out(
    codes: Sequence[Sequence[Region]], start: int, bundled_as: Target | None
) -> tuple[list[Region], list[tuple[int, int]]]:
    """A frame's contents and its rows of the index.

    With `bundled_as`, each code object follows the header of a bundle that holds just that. The
    loader can then hand it to the runtime where it lies, so that processes share its pages.
    """
    pieces, rows, position = [], [], start
    for code in codes:
        size = sum(piece.size for piece in code)
        if not size:
            rows.append((0, 0))
            continue
        if bundled_as:
            pieces.append(Region.of(_bundle_header(bundled_as, size)))
            position += ALIGNMENT
        rows.append((position, size))
        padding = -size % ALIGNMENT
        pieces += [*code, Region.of(bytes(padding))]
        position += size + padding
    return pieces, rows


def _bundle_header(target: Target, size: int) -> bytes:
    entry_id = f"hipv4-amdgcn-amd-amdhsa--{target}".encode()
    fields = struct.pack("<QQQQ", 1, ALIGNMENT, size, len(entry_id))
    return (b"__CLANG_OFFLOAD_BUNDLE__" + fields + entry_id).ljust(ALIGNMENT, b"\0")


def _hashed(pieces: Iterable[Region], update: Callable[[bytes], None]) -> Iterator[bytes]:
    for piece in pieces:
        for chunk in piece.chunks():
            update(chunk)
            yield chunk


def _write_plain(file: IO[bytes], chunks: Iterable[bytes]) -> int:
    """Gives the checksum."""
    checksum = zlib.adler32(b"")
    for chunk in chunks:
        checksum = zlib.adler32(chunk, checksum)
        file.write(chunk)
    return checksum
