"""Compressed offload bundles: a "CCOB" header of version 1, 2 or 3, then zlib or zstd data."""

import hashlib
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from debgen.base.errors import UserError
from debgen.formats import limits, streams
from debgen.formats.region import CHUNK, Region, Spool, corrupt
from debgen.formats.streams import RegionFile

# Magic, version, method; from version 2 the stored size; the unpacked size; half of its MD5.
_HEADERS = {1: "<4sHHI8s", 2: "<4sHHII8s", 3: "<4sHHQQ8s"}
_METHODS: tuple[Literal["zlib", "zstd"], ...] = ("zlib", "zstd")


@dataclass(frozen=True)
class Inflated:
    version: int
    method: Literal["zlib", "zstd"]
    stored_size: int
    plain: Region


def inflate(region: Region, spool: Spool) -> Inflated:
    """Unpack the bundle at the start of `region`, and check it against its header."""
    what = "a compressed bundle"
    version, method = region.unpack("<HH", 4, what)
    if version not in _HEADERS or method >= len(_METHODS):
        raise UserError(
            f"a compressed bundle has version {version} and method {method}",
            remedy="debgen reads versions 1 to 3, with zlib (0) or zstd (1)",
        )
    fields = region.unpack(_HEADERS[version], 0, what)
    size, digest = fields[-2:]
    header_size = struct.calcsize(_HEADERS[version])
    if version > 1:
        region = region.part(0, max(fields[3], header_size), what)
    limit = min(limits.INFLATED_BYTES, CHUNK + limits.INFLATION * region.size)
    limits.check(size, limit, f"the unpacked size of {what}")

    packed = RegionFile(region.rest(header_size))
    md5 = hashlib.md5(usedforsecurity=False)

    def checked() -> Iterator[bytes]:
        done = 0
        for chunk in _unzstd(packed) if method else _unzlib(packed):
            done += len(chunk)
            if done > size:
                break
            md5.update(chunk)
            yield chunk
        if done != size or md5.digest()[:8] != digest:
            raise corrupt(f"{what} does not match the size and checksum in its header")

    plain = spool.hold(checked())
    stored_size = region.size if version > 1 else header_size + packed.position
    return Inflated(version, _METHODS[method], stored_size, plain)


def _unzlib(packed: RegionFile) -> Iterator[bytes]:
    decoder = zlib.decompressobj()
    try:
        while not decoder.eof:
            data = decoder.unconsumed_tail or packed.read(1 << 16)
            chunk = decoder.decompress(data, CHUNK)
            if not data and not chunk:
                raise corrupt("a compressed bundle is cut short")
            yield chunk
    except zlib.error as error:
        raise corrupt(f"a compressed bundle does not unpack ({error})") from None
    packed.position -= len(decoder.unused_data)


def _unzstd(packed: RegionFile) -> Iterator[bytes]:
    what = "a compressed bundle"
    # Version 1 does not store where it ends.
    packed.position = streams.zstd_frame_size(packed.region, what)
    yield from streams.zstd_contents(packed.region.part(0, packed.position, what), what)
