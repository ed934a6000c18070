"""Compressed streams, read and written forwards in bounded memory. CODECS lists the formats."""

import bz2
import errno
import fcntl
import gzip
import lzma
import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

import zstandard

from debgen.base.errors import UserError
from debgen.formats import limits
from debgen.formats.region import CHUNK, Region, corrupt

_WORTH_THREADS = 2 << 20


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


class Stream:
    """Unpacked bytes. `consumed` tells how many packed ones have been used."""

    def __init__(self, read: Callable[[int], bytes], consumed: Callable[[], int]) -> None:
        self._read = read
        self.consumed = consumed
        self.position = 0

    def read(self, size: int) -> bytes:
        """Fewer bytes than asked for only at the end."""
        data = self._read(size)
        self.position += len(data)
        limits.check(self.position, limits.PACKAGE_BYTES, "the unpacked size of the package")
        return data


Read = Callable[[int], bytes]


class Encoder(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...

    def flush(self) -> bytes: ...


class _Plain:
    """The encoder that changes nothing."""

    def compress(self, data: bytes, /) -> bytes:
        return data

    def flush(self) -> bytes:
        return b""


def _gzip_reader(file: RegionFile) -> Read:
    return gzip.GzipFile(fileobj=file, mode="rb").read


def _bzip2_reader(file: RegionFile) -> Read:
    read: Read = bz2.BZ2File(file).read  # type: ignore[call-overload]
    return read


def _zstd_reader(file: RegionFile) -> Read:
    decoder = zstandard.ZstdDecompressor(max_window_size=limits.WINDOW_BYTES)
    return decoder.stream_reader(file, read_across_frames=True).read


def _zstd_encoder() -> Encoder:
    # Any number of threads above zero gives the same bytes. Each takes memory, and more than
    # four would only wait for the disk.
    threads = min(os.cpu_count() or 1, 4)
    return zstandard.ZstdCompressor(level=3, write_checksum=True, threads=threads).compressobj()


def _lzma_reader(file: RegionFile) -> Read:
    """lzma.LZMAFile cannot be given a memory limit."""
    decoder = lzma.LZMADecompressor(memlimit=limits.WINDOW_BYTES)

    def read(size: int) -> bytes:
        parts = []
        while size and not decoder.eof:
            starved = decoder.needs_input
            data = file.read(1 << 16) if starved else b""
            if starved and not data:
                raise lzma.LZMAError("it is cut short")
            parts.append(decoder.decompress(data, size))
            size -= len(parts[-1])
        return b"".join(parts)

    return read


@dataclass(frozen=True)
class Codec:
    name: str  # as in dpkg-deb -Z
    reader: Callable[[RegionFile], Read]
    failures: tuple[type[Exception], ...]  # what the reader raises for damaged data
    encoder: Callable[[], Encoder] | None = None  # with dpkg-deb's settings; None if it only reads


# By the suffix of a file's name.
CODECS = {
    ".xz": Codec("xz", _lzma_reader, (lzma.LZMAError,), lzma.LZMACompressor),
    ".zst": Codec("zstd", _zstd_reader, (zstandard.ZstdError,), _zstd_encoder),
    ".gz": Codec(
        "gzip",
        _gzip_reader,
        (gzip.BadGzipFile, EOFError, zlib.error),
        lambda: zlib.compressobj(9, wbits=31),
    ),
    "": Codec("none", lambda file: file.read, (), _Plain),
    ".bz2": Codec("bzip2", _bzip2_reader, (OSError, EOFError)),
    ".lzma": Codec("lzma", _lzma_reader, (lzma.LZMAError,)),
}

# The suffix for each name of a codec that can write.
SUFFIXES = {codec.name: suffix for suffix, codec in CODECS.items() if codec.encoder}


@contextmanager
def unpacked(region: Region, suffix: str) -> Iterator[Stream]:
    """The contents of a file whose name ends in `suffix`."""
    if suffix not in CODECS:
        raise UserError(f"unknown compression {suffix!r}", remedy="repack it with dpkg-deb")
    program = suffix == ".xz" and region.size > _WORTH_THREADS and shutil.which("xz")
    if program and isinstance(region.source, int):
        with _unpacked_by_xz(program, region.source, region.start) as stream:
            yield stream
        return
    file = RegionFile(region)
    decode = CODECS[suffix].reader(file)

    def read(size: int) -> bytes:
        try:
            return decode(size)
        except CODECS[suffix].failures as error:
            raise corrupt(f"the compressed data does not unpack ({error})") from None

    yield Stream(read, lambda: file.position)


@contextmanager
def _unpacked_by_xz(program: str, descriptor: int, start: int) -> Iterator[Stream]:
    """xz unpacks on several cores, as dpkg does; Python's lzma uses one."""
    # Regions use pread, so the file position is free to be xz's, and to show its progress.
    os.lseek(descriptor, start, os.SEEK_SET)
    memory = f"--memlimit-decompress={limits.WINDOW_BYTES + (16 << 20)}"
    with subprocess.Popen(
        [program, "--decompress", "--stdout", "--single-stream", "--threads=0", memory],
        stdin=descriptor, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env={"LC_ALL": "C"},
    ) as process:  # fmt: skip
        output, errors = process.stdout, process.stderr
        assert output and errors
        with suppress(OSError):
            fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, CHUNK)

        def read(size: int) -> bytes:
            data = output.read(size)
            if len(data) < size and process.wait():
                reason = errors.read().decode(errors="replace").partition("\n")[0].split(": ")[-1]
                raise corrupt(f"the compressed data does not unpack ({reason})")
            return data

        try:
            yield Stream(read, lambda: os.lseek(descriptor, 0, os.SEEK_CUR) - start)
        finally:
            process.kill()


def compress(descriptor: int, chunks: Iterable[bytes], suffix: str) -> None:
    """Write at the descriptor's position."""
    if suffix == ".xz" and (program := shutil.which("xz")):
        _compress_by_xz(program, descriptor, chunks)
        return
    make_encoder = CODECS[suffix].encoder
    assert make_encoder
    encoder = make_encoder()
    for chunk in chunks:
        _write(descriptor, encoder.compress(chunk))
    _write(descriptor, encoder.flush())


def _write(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def _compress_by_xz(program: str, descriptor: int, chunks: Iterable[bytes]) -> None:
    """On all cores. In this mode, the bytes do not depend on how many there are."""
    with subprocess.Popen(
        [program, "-6", "--stdout", "--threads=0", "--quiet"], bufsize=0, restore_signals=False,
        stdin=subprocess.PIPE, stdout=descriptor, stderr=subprocess.PIPE, env={"LC_ALL": "C"},
    ) as process:  # fmt: skip
        assert process.stdin and process.stderr
        try:
            with suppress(BrokenPipeError):  # Its message says why.
                for chunk in chunks:
                    _write(process.stdin.fileno(), chunk)
            process.stdin.close()
            message = process.stderr.read().decode(errors="replace").strip()
            if process.wait():
                raise _as_os_error(message.split(": ")[-1] or "xz failed")
        finally:
            process.kill()


def _as_os_error(reason: str) -> OSError:
    """So that a full disk is reported alike, whoever met it."""
    return OSError(next((n for n in errno.errorcode if os.strerror(n) == reason), 0), reason)
