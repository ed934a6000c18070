"""Write a .deb as a stream, as dpkg-deb would, with no tree on disk and no need for root."""

import hashlib
import os
import tarfile
from collections.abc import Iterable, Iterator, Mapping

from debgen.base import atomic
from debgen.formats import ar, streams
from debgen.formats.region import Region

# A member of a tar archive. Only a regular file has contents.
TarEntry = tuple[tarfile.TarInfo, Region | None]

_SCRIPTS = ("preinst", "postinst", "prerm", "postrm", "config")


def tar_header(path: str, kind: bytes, mode: int, mtime: float) -> tarfile.TarInfo:
    """Root's. `path` has no leading slash, and `kind` is one of tarfile's, such as REGTYPE."""
    header = tarfile.TarInfo(f"./{path}")
    header.type, header.mode, header.mtime = kind, mode, int(mtime)
    header.uname = header.gname = "root"
    return header


def tar_chunks(entries: Iterable[TarEntry]) -> Iterator[bytes]:
    for header, contents in entries:
        header.size = contents.size if contents else 0
        yield header.tobuf(tarfile.GNU_FORMAT, "utf-8")
        if contents:
            yield from contents.chunks()
            yield bytes(-contents.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def control_chunks(files: Mapping[str, bytes], mtime: int) -> Iterator[bytes]:
    """The control.tar of these files: "control", "md5sums", "postinst" and so on."""
    entries: list[TarEntry] = [(tar_header("", tarfile.DIRTYPE, 0o755, mtime), None)]
    for name, data in sorted(files.items()):
        mode = 0o755 if name in _SCRIPTS else 0o644
        entries.append((tar_header(name, tarfile.REGTYPE, mode, mtime), Region.of(data)))
    return tar_chunks(entries)


def md5(chunks: Iterable[bytes]) -> str:
    """For the md5sums file."""
    digest = hashlib.md5(usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def installed_size(headers: Iterable[tarfile.TarInfo]) -> int:
    """As dpkg-gencontrol counts: files in KiB rounded up, hard links 0, and all else 1."""
    total = 0
    for header in headers:
        if header.isreg():
            total += -(-header.size // 1024)
        elif not header.islnk():
            total += 1
    return total


def write_deb(
    descriptor: int, control: Iterable[bytes], data: Iterable[bytes], suffix: str, mtime: int
) -> None:
    """`control` and `data` are plain tar archives, and `suffix` is a key of streams.CODECS."""
    streams.compress(descriptor, [ar.MAGIC], "")
    for name, chunks, method in (
        ("debian-binary", [b"2.0\n"], ""),
        (f"control.tar{suffix}", control, suffix),
        (f"data.tar{suffix}", data, suffix),
    ):
        # The header holds the member's size, so it is written afterwards.
        start = os.lseek(descriptor, ar.HEADER_SIZE, os.SEEK_CUR)
        streams.compress(descriptor, chunks, method)
        size = os.lseek(descriptor, 0, os.SEEK_CUR) - start
        header = f"{name:<16}{mtime:<12}{0:<6}{0:<6}{'100644':<8}{size:<10}`\n"
        os.pwrite(descriptor, header.encode(), start - ar.HEADER_SIZE)
        streams.compress(descriptor, [b"\n" * (size % 2)], "")


def write_empty_package(path: atomic.StrPath, control: str, mtime: int) -> None:
    """A package of relations alone, which anyone may read, put in place atomically."""
    data = tar_chunks([(tar_header("", tarfile.DIRTYPE, 0o755, mtime), None)])
    with atomic.new_file(path) as descriptor:
        os.fchmod(descriptor, 0o644)  # apt reads it as the user _apt.
        files = {"control": control.encode()}
        write_deb(descriptor, control_chunks(files, mtime), data, ".gz", mtime)
