"""Compressed streams, read and written forwards in bounded memory."""

import bz2
import fcntl
import gzip
import os
import subprocess
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

import zstandard

from debgen.base import programs
from debgen.base.errors import UserError
from debgen.formats import limits
from debgen.formats.region import CHUNK, Region, corrupt

Read = Callable[[int], bytes]

_BY_XZ = (".xz", ".lzma")
_SUFFIXES = (*_BY_XZ, ".zst", ".gz", ".bz2", "")
_REPEATED_BYTE = 1  # a kind of zstd block, which stores one byte whatever its size
# What gzip, bz2 and zstandard raise for damaged data.
_FAILURES = (OSError, EOFError, zlib.error, zstandard.ZstdError)


class RegionFile:
    """A region as a file that is read forwards."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.position = 0

    def read(self, size: int = -1, /) -> bytes:
        data = self.region.peek(self.position, self.region.size if size < 0 else size)
        self.position += len(data)
        return data

    def seek(self, position: int, /) -> int:
        self.position = position
        return position


def zstd_frame(chunks: Iterable[bytes], size: int, level: int) -> Iterator[bytes]:
    """`size` bytes as one frame, which has that size and a checksum.

    Kernels that differ in a few instructions may lie far apart, hence long matching.
    """
    largest_window_log = limits.WINDOW_BYTES.bit_length() - 1
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level,
        source_size=size,
        enable_ldm=True,
        window_log=min(max(size.bit_length(), 10), largest_window_log),
        write_checksum=True,
        write_content_size=True,
    )
    encoder = zstandard.ZstdCompressor(compression_params=parameters).compressobj(size)
    for chunk in chunks:
        yield encoder.compress(chunk)
    yield encoder.flush()


def zstd_contents(frame: Region, what: str) -> Iterator[bytes]:
    """A frame's contents, in pieces. `what` names it in an error."""
    decoder = zstandard.ZstdDecompressor(max_window_size=limits.WINDOW_BYTES)
    try:
        yield from decoder.read_to_iter(RegionFile(frame), write_size=CHUNK)
    except zstandard.ZstdError as error:
        raise corrupt(f"{what} does not unpack ({error})") from None


def zstd_frame_size(region: Region, what: str) -> int:
    """Of the frame that starts the region. The decoder does not tell, so this walks the blocks."""
    head = region.peek(0, 18)
    try:
        end, last = zstandard.frame_header_size(head), False
        while not last:
            block = int.from_bytes(region.read(end, 3, "a compressed block"), "little")
            last, kind, size = bool(block & 1), block >> 1 & 3, block >> 3
            end += 3 + (1 if kind == _REPEATED_BYTE else size)
        return end + 4 * zstandard.get_frame_parameters(head).has_checksum
    except zstandard.ZstdError as error:
        raise corrupt(f"{what} does not unpack ({error})") from None


class Stream:
    """The unpacked bytes of a file."""

    def __init__(self, read: Read, packed: RegionFile) -> None:
        self._read = read
        self._packed = packed
        self.position = 0

    def read(self, size: int) -> bytes:
        """Fewer bytes than asked for only at the end."""
        try:
            data = self._read(size)
        except _FAILURES as error:
            raise _does_not_unpack(error) from None
        self.position += len(data)
        limits.check(self.position, limits.PACKAGE_BYTES, "the unpacked size of the package")
        return data

    def consumed(self) -> int:
        """How many packed bytes have been used."""
        return self._packed.position


@contextmanager
def unpacked(region: Region, suffix: str) -> Iterator[Stream]:
    """The contents of a file whose name ends in `suffix`."""
    if suffix not in _SUFFIXES:
        raise UserError(f"unknown compression {suffix!r}", remedy="repack it with dpkg-deb")
    file = RegionFile(region)
    if suffix in _BY_XZ:
        with _xz_reader(file) as read:
            yield Stream(read, file)
    else:
        yield Stream(_reader(file, suffix), file)


def _reader(file: RegionFile, suffix: str) -> Read:
    if suffix == ".gz":
        return gzip.GzipFile(fileobj=file, mode="rb").read
    if suffix == ".bz2":
        read: Read = bz2.BZ2File(file).read  # type: ignore[call-overload]
        return read
    if suffix == ".zst":
        decoder = zstandard.ZstdDecompressor(max_window_size=limits.WINDOW_BYTES)
        return decoder.stream_reader(file, read_across_frames=True).read
    return file.read


@contextmanager
def _xz_reader(file: RegionFile) -> Iterator[Read]:
    """xz unpacks on every core, as dpkg does. Python's lzma would use one."""
    programs.require("xz", "xz-utils", "reading data that is compressed with xz")
    memory = f"--memlimit-decompress={limits.WINDOW_BYTES + (16 << 20)}"
    # The user's XZ_OPT must not apply.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    with subprocess.Popen(
        ["xz", "--decompress", "--threads=0", memory], env=environment,
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
    ) as process:  # fmt: skip
        output, errors = process.stdout, process.stderr
        assert output and errors
        with suppress(OSError):  # The kernel may refuse a larger pipe, which only costs time.
            fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, CHUNK)

        def read(size: int) -> bytes:
            data = output.read(size)
            if len(data) < size and process.wait():
                message = errors.read().decode(errors="replace").partition("\n")[0]
                raise _does_not_unpack(message.split(": ")[-1])
            return data

        feeder = threading.Thread(target=_feed, args=(file, process.stdin))
        feeder.start()
        try:
            yield read
        finally:
            process.kill()
            feeder.join()


def _feed(file: RegionFile, pipe: IO[bytes]) -> None:
    """If either end fails, xz finds its input cut short, or has said already what is wrong."""
    with suppress(OSError, UserError), pipe:
        while chunk := file.read(CHUNK):
            pipe.write(chunk)


def _does_not_unpack(reason: object) -> UserError:
    return corrupt(f"the compressed data does not unpack ({reason})")
