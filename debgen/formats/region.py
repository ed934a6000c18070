"""Bounds-checked random access to part of a file or of a byte string."""

import os
import stat
import struct
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from debgen.base.errors import UserError
from debgen.base.textfile import unreadable

CHUNK = 1 << 20
_IN_MEMORY = 4 << 20
_STRIDE = 1 << 16  # small enough to stay in the processor's cache


def corrupt(cause: str) -> UserError:
    return UserError(cause, remedy="the file is truncated or corrupt: download or build it again")


class Region(NamedTuple):
    """`size` bytes at `start` of an open file descriptor or of bytes in memory."""

    source: int | bytes
    start: int
    size: int

    @classmethod
    def of(cls, data: bytes) -> "Region":
        return cls(data, 0, len(data))

    def part(self, offset: int, size: int, what: str = "a part") -> "Region":
        source, start, limit = self
        if not 0 <= offset <= offset + size <= limit:
            raise self._outside(offset + size, what)
        return Region(source, start + offset, size)

    def rest(self, offset: int) -> "Region":
        return self.part(offset, self.size - offset)

    def read(self, offset: int, size: int, what: str = "a part") -> bytes:
        source, start, limit = self
        if not 0 <= offset <= offset + size <= limit:
            raise self._outside(offset + size, what)
        offset += start
        if isinstance(source, bytes):
            return source[offset : offset + size]
        data = os.pread(source, size, offset)
        if len(data) != size:
            raise UserError("the file shrank while it was being read", remedy="try again")
        return data

    def peek(self, offset: int, size: int) -> bytes:
        """Like read(), but cut short at the end."""
        return self.read(offset, min(size, self.size - offset)) if offset < self.size else b""

    def unpack(self, layout: str, offset: int, what: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout), what))

    def chunks(self) -> Iterator[bytes]:
        for offset in range(0, self.size, CHUNK):
            yield self.peek(offset, CHUNK)

    def find(self, text: bytes) -> int | None:
        for offset in range(0, self.size, CHUNK):
            found = self.peek(offset, CHUNK + len(text)).find(text)
            if found >= 0:
                return offset + found
        return None

    def skip_zeros(self, offset: int) -> int:
        """The first offset from this one on that holds no zero byte, or the size."""
        while data := self.peek(offset, 8192):
            if data != bytes(len(data)):
                return offset + len(data) - len(data.lstrip(b"\0"))
            offset += len(data)
        return offset

    def _outside(self, end: int, what: str) -> UserError:
        return corrupt(f"{what} ends at byte {end:,} of only {self.size:,}")


@contextmanager
def errors_in(path: str | os.PathLike[str]) -> Iterator[None]:
    """Give this path to errors that name no file yet."""
    try:
        yield
    except UserError as error:
        raise (error if error.path else error.at(path)) from None


@contextmanager
def open_region(path: str | os.PathLike[str]) -> Iterator[Region]:
    """A whole regular file. Errors raised while it is open name it."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        raise unreadable(error, path) from None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise UserError("not a regular file", path=path, remedy="save it to a file first")
        with errors_in(path):
            yield Region(descriptor, 0, status.st_size)
    finally:
        os.close(descriptor)


def same(one: Region, other: Region, patches: Mapping[int, bytes] | None = None) -> bool:
    """Whether `other` is `one` with these patches, none of which crosses a multiple of 8."""
    if one.size != other.size:
        return False
    by_stride: dict[int, list[tuple[int, bytes]]] = {}
    for offset, data in (patches or {}).items():
        by_stride.setdefault(offset - offset % _STRIDE, []).append((offset % _STRIDE, data))
    for offset in range(0, one.size, _STRIDE):
        expected: bytes | bytearray = one.peek(offset, _STRIDE)
        if offset in by_stride:
            expected = bytearray(expected)
            for at, data in by_stride[offset]:
                expected[at : at + len(data)] = data
        if expected != other.peek(offset, _STRIDE):
            return False
    return True


def scratch_space() -> str:
    """The directory for large temporary files: $TMPDIR, or /var/tmp, as /tmp is often memory."""
    on_disk = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return "/var/tmp" if on_disk else tempfile.gettempdir()


class Spool:
    """Gives random access to one stream after another: small ones in memory, large ones in a file.

    The file has no name, so nothing is left behind. Without `directory` it is in scratch_space().
    """

    def __init__(self, directory: str | None = None) -> None:
        self._directory = directory
        self._file: IO[bytes] | None = None

    def hold(self, chunks: Iterable[bytes]) -> Region:
        """The region is valid until the next call."""
        chunks = iter(chunks)
        first, size = [], 0
        for chunk in chunks:
            first.append(chunk)
            size += len(chunk)
            if size > _IN_MEMORY:
                break
        else:
            return Region.of(b"".join(first))
        if self._file is None:
            directory = self._directory or scratch_space()
            self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        file = self._file
        try:
            file.seek(0)
            file.writelines(first)
            file.writelines(chunks)
            file.flush()
        except OSError as error:
            remedy = "free some space, or set TMPDIR to a directory that has more"
            error.strerror = f"cannot write a temporary file: {error.strerror}; {remedy}"
            raise
        return Region(file.fileno(), 0, file.tell())

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()
