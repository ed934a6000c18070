"""Read a wheel, which is a zip file, one member at a time."""

import lzma
import os
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from debgen.base.errors import UserError
from debgen.formats import limits
from debgen.formats.model import Member
from debgen.formats.region import CHUNK, Region, corrupt

_ZIP64_END_SIZE = 56 + 20 + 22  # its record, its locator and the plain record
_FAILURES = (
    zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, RuntimeError,
    ValueError, OverflowError, OSError,
)  # fmt: skip


@contextmanager
def open_wheel(region: Region) -> Iterator[zipfile.ZipFile]:
    assert isinstance(region.source, int)
    limits.check(_claimed_files(region), limits.MEMBERS, "the number of files")
    with os.fdopen(region.source, "rb", closefd=False) as file:
        try:
            archive = zipfile.ZipFile(file)
        except _FAILURES as error:
            raise corrupt(f"the zip archive is not valid ({error})") from None
        headers = archive.infolist()
        limits.check(len(headers), limits.MEMBERS, "the number of files")
        limits.check(sum(h.file_size for h in headers), limits.PACKAGE_BYTES, "the unpacked size")
        for header in headers:
            limits.check(header.file_size, limits.MEMBER_BYTES, f"the size of {header.filename!r}")
            # zipfile bounds the output of one read for these two methods only.
            if header.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UserError(
                    f"{header.filename!r} is neither stored nor deflated",
                    remedy="repack it with `wheel pack`",
                )
        yield archive


def _claimed_files(region: Region) -> int:
    """What the end of a Zip64 file says, before zipfile spends many seconds on its whole index."""
    tail = region.peek(max(region.size - _ZIP64_END_SIZE, 0), _ZIP64_END_SIZE)
    return int.from_bytes(tail[32:40], "little") if tail.startswith(b"PK\x06\x06") else 0


def member_of(header: zipfile.ZipInfo) -> Member:
    mode = stat.S_IMODE(header.external_attr >> 16)
    if header.filename.endswith("/"):
        return Member(header.filename.rstrip("/"), "directory", 0, mode)
    return Member(header.filename, "file", header.file_size, mode)


def chunks(archive: zipfile.ZipFile, header: zipfile.ZipInfo) -> Iterator[bytes]:
    try:
        with archive.open(header) as file:
            size = 4096  # Most files are put aside after a look at their start.
            while chunk := file.read(size):
                yield chunk
                size = CHUNK
            if file.tell() != header.file_size:
                raise EOFError("it is cut short")
    except _FAILURES as error:
        raise corrupt(f"{header.filename!r} does not unpack ({error})") from None
