"""One of Tensile's files, compressed, or the placeholder that stands for one that was left out.

    | header: name, remedy | one zstd frame, with the file's size and a checksum |

The header is a frame that zstd skips, so `zstd -d` gives the plain file. A placeholder is a header
alone. docs/tensile.md describes the format, and loader/tensile_format.c reads it.
"""

import re
import struct
from collections.abc import Iterator

import zstandard

from debgen.base.errors import UserError
from debgen.formats import limits, streams
from debgen.formats.model import TensileHeader
from debgen.formats.region import Region, corrupt

VERSION = 1
MOST_BYTES = 2 << 30  # of a plain file; the loader refuses more
# In a split, a link at Debian's path leads to such a file in the group's package.
STORE = "amdgpu-packs"
_IN_STORE = re.compile(rf"(?:.*/)?{STORE}/(?P<package>[^/]+)/[0-9a-f]{{10}}(?:\.zst|-[^/]+)")

_SKIPPABLE_FRAME = b"\x5a\x2a\x4d\x18"
_MAGIC = b"AMDGPUTF"
# The frame's mark and the size of its contents, the magic, the version and the flags. The name and
# the remedy follow, each ended by a zero byte.
_START = struct.Struct("<4sI8sII")
_FRAME_START_SIZE = 8
_MOST_HEADER_BYTES = 1024
_LEFT_OUT = 1

_LEVEL = 9


def is_tensile_file(head: bytes) -> bool:
    return head.startswith(_SKIPPABLE_FRAME) and head[_FRAME_START_SIZE:].startswith(_MAGIC)


def package_of_stored(path: str) -> str | None:
    """The group package that holds this per-ISA file, if the path or link text is of such a one."""
    match = _IN_STORE.fullmatch(path)
    return match["package"] if match else None


def placeholder(name: str, remedy: str) -> bytes:
    return _header_bytes(name, remedy, _LEFT_OUT)


def compressed(name: str, remedy: str, plain: Region) -> Iterator[bytes]:
    """The compressed file, in pieces."""
    yield _header_bytes(name, remedy, 0)
    yield from streams.zstd_frame(plain.chunks(), plain.size, _LEVEL)


def _header_bytes(name: str, remedy: str, flags: int) -> bytes:
    texts = f"{name}\0{remedy}\0".encode(errors="surrogateescape")
    size = _START.size + len(texts)
    if size > _MOST_HEADER_BYTES:
        raise UserError(f"the advice to store with {name} is too long", remedy="use a shorter name")
    return _START.pack(_SKIPPABLE_FRAME, size - _FRAME_START_SIZE, _MAGIC, VERSION, flags) + texts


def read_header(region: Region) -> TensileHeader:
    return _split(region)[0]


def _split(region: Region) -> tuple[TensileHeader, Region]:
    """The header, and the frame that follows it."""
    _, length, _, version, flags = region.unpack(_START.format, 0, "the header")
    if version != VERSION:
        raise UserError(f"it is compressed in format {version}", remedy="use a newer debgen")
    end = _FRAME_START_SIZE + length
    limits.check(end, _MOST_HEADER_BYTES, "the size of the header")
    texts = region.read(_START.size, end - _START.size, "the header").split(b"\0")
    if len(texts) != 3 or texts[2] or flags not in (0, _LEFT_OUT):
        raise corrupt("its header is damaged")
    name, remedy, _ = (text.decode(errors="surrogateescape") for text in texts)
    frame = region.rest(end)
    if flags == _LEFT_OUT:
        return TensileHeader(name, remedy, left_out=True), frame
    try:
        size = zstandard.frame_content_size(frame.peek(0, 18))
    except zstandard.ZstdError:
        size = 0
    if not 0 < size <= MOST_BYTES:
        raise corrupt("its compressed contents are damaged")
    return TensileHeader(name, remedy, size=size), frame


def plain_chunks(region: Region) -> Iterator[bytes]:
    """The plain file, in pieces. Damage may show only at the end."""
    header, frame = _split(region)
    if streams.zstd_frame_size(frame, "it") != frame.size:
        raise corrupt("its compressed contents do not end where the file does")
    size = 0
    for chunk in streams.zstd_contents(frame, "it"):
        size += len(chunk)
        yield chunk
    if size != header.size:
        raise corrupt("its compressed contents are cut short")
