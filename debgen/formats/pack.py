"""A pack: the code objects that one linked file has for one target.

docs/packs.md describes the format, and loader/format.h is the same layout in C.
"""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from debgen.base.errors import UserError
from debgen.formats import limits
from debgen.formats.region import CHUNK, Region, Spool, corrupt
from debgen.formats.target_id import Target

MAGIC = b"AMDGPUPK"
VERSION = 1
ALIGNMENT = 4096  # of each code object, as in clang's bundles
TARGET_SIZE = 48  # the room for its name, which ends in a zero byte

# The checksum covers all that follows it, up to the end of the index.
_START = struct.Struct("<8sII")
_FIELDS = struct.Struct(f"<16s16s{TARGET_SIZE}sIIQQQ")
_ROW = struct.Struct("<QQ")
_PLAIN, _ZSTD = 0, 1
_LEVEL = 3
_WINDOW_LOG = 27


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


def is_pack(head: bytes) -> bool:
    return head.startswith(MAGIC)


def header_bytes(header: PackHeader) -> bytes:
    body = _FIELDS.pack(
        header.id, header.digest, str(header.target).encode(),
        _ZSTD if header.compressed else _PLAIN, len(header.index),
        header.data_offset, header.stored_size, header.size,
    )  # fmt: skip
    body += b"".join(_ROW.pack(*row) for row in header.index)
    return _START.pack(MAGIC, VERSION, zlib.adler32(body)) + body


def read_header(region: Region) -> PackHeader:
    """Check all that the loader checks before it touches the data."""
    magic, version, checksum = region.unpack(_START.format, 0, "the pack's header")
    if magic != MAGIC:
        raise corrupt("it is not a pack")
    if version != VERSION:
        raise UserError(f"the pack has format {version}", remedy="use a newer debgen")
    fields = region.read(_START.size, _FIELDS.size, "the pack's header")
    pack_id, digest, name, method, count, data_offset, stored_size, size = _FIELDS.unpack(fields)
    limits.check(count, limits.BUNDLES, "the number of bundles")
    rows = region.read(_START.size + _FIELDS.size, count * _ROW.size, "the pack's index")
    if zlib.adler32(fields + rows) != checksum or method not in (_PLAIN, _ZSTD):
        raise corrupt("the pack's header is damaged")
    if data_offset + stored_size != region.size:
        raise corrupt(f"the pack has {region.size:,} bytes of {data_offset + stored_size:,}")
    limits.check(size, limits.MEMBER_BYTES, "the unpacked size of the pack")

    index, end = tuple(_ROW.iter_unpack(rows)), 0
    for offset, length in index:
        if length and offset < end:
            raise corrupt("the code objects of the pack overlap")
        end = offset + length if length else end
    if end > size or (method == _PLAIN and size != stored_size):
        raise corrupt("the pack's index does not match its data")
    target = Target.parse(name.rstrip(b"\0").decode("latin-1"))
    return PackHeader(
        pack_id, digest, target, method == _ZSTD, data_offset, stored_size, size, index
    )


def code_objects(region: Region) -> Iterator[tuple[int, Region]]:
    """Each bundle's number and code, valid until the next. Damage may show only at the end."""
    header = read_header(region)
    stored = region.rest(header.data_offset)
    data = _Data(_unpacked(stored) if header.compressed else stored.chunks())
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


def _unpacked(stored: Region) -> Iterator[bytes]:
    import zstandard

    from debgen.formats.streams import RegionFile

    decoder = zstandard.ZstdDecompressor(max_window_size=1 << _WINDOW_LOG)
    try:
        yield from decoder.read_to_iter(RegionFile(stored), write_size=CHUNK)
    except zstandard.ZstdError as error:
        raise corrupt(f"the pack does not unpack ({error})") from None


def write_data(
    file: IO[bytes], target: Target, codes: Sequence[Sequence[Region]], *, compress: bool
) -> PackHeader:
    """Write all but the header, whose ID is not known until every pack has been written.

    `codes` has each bundle's code object, in pieces; none where the bundle lacks this target.
    """
    index, size = [], 0
    for pieces in codes:
        length = sum(piece.size for piece in pieces)
        offset = size + -size % ALIGNMENT if length else 0
        index.append((offset, length))
        size = max(size, offset + length)
    data_offset = _START.size + _FIELDS.size + len(index) * _ROW.size
    if not compress:
        data_offset += -data_offset % ALIGNMENT

    digest = hashlib.sha256()

    def chunks() -> Iterator[bytes]:
        for chunk in _laid_out(codes, index):
            digest.update(chunk)
            yield chunk

    file.seek(data_offset)
    file.writelines(_compressed(chunks(), size) if compress else chunks())
    return PackHeader(
        bytes(16), digest.digest()[:16], target, compress,
        data_offset, file.tell() - data_offset, size, tuple(index),
    )  # fmt: skip


def _laid_out(
    codes: Sequence[Sequence[Region]], index: Sequence[tuple[int, int]]
) -> Iterator[bytes]:
    position = 0
    for pieces, (offset, length) in zip(codes, index, strict=True):
        if length:
            yield bytes(offset - position)
            for piece in pieces:
                yield from piece.chunks()
            position = offset + length


def _compressed(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """One stream for all bundles: long matching finds the templates that they share."""
    import zstandard

    parameters = zstandard.ZstdCompressionParameters.from_level(
        _LEVEL,
        source_size=size,
        enable_ldm=True,
        window_log=min(max(size.bit_length(), 10), _WINDOW_LOG),
        write_checksum=True,
        write_content_size=True,
    )
    encoder = zstandard.ZstdCompressor(compression_params=parameters).compressobj(size)
    for chunk in chunks:
        yield encoder.compress(chunk)
    yield encoder.flush()
