"""Read a .deb forwards, without unpacking it."""

import os
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from debgen.base import deb822, textfile
from debgen.base.errors import UserError
from debgen.formats import ar, limits, streams
from debgen.formats.model import DebControl, Member, Progress
from debgen.formats.region import CHUNK, Region, corrupt, open_region

_MANY_FILES = 20_000  # No ROCm package has as many, and reading them takes about a second.
_NAME_HEADERS = b"LKxg"  # These types only describe the next header.


@dataclass(frozen=True)
class Tarball:
    region: Region
    suffix: str  # ".xz"


@dataclass(frozen=True)
class Item:
    """A tar member. Its `chunks` can be read, wholly or partly, until the next one is taken."""

    member: Member
    header: tarfile.TarInfo
    chunks: Iterator[bytes]


def tarballs(region: Region) -> tuple[Tarball, Tarball]:
    """The control and data members."""
    if region.peek(0, len(ar.MAGIC)) != ar.MAGIC:
        raise UserError("not a Debian package", remedy="name a .deb, or download it again")
    parts = (part for part in ar.members(region) if not part[0].startswith("_"))
    name, version = next(parts, ("", region))
    if name != "debian-binary" or version.peek(0, 2) != b"2.":
        raise UserError("not a Debian package of format 2", remedy="name a .deb")

    def take(stem: str) -> Tarball:
        name, data = next(parts, ("", region))
        if not name.startswith(stem):
            raise corrupt(f"the package has no {stem}")
        return Tarball(data, name.removeprefix(stem))

    return take("control.tar"), take("data.tar")


def read_control(path: str | os.PathLike[str]) -> DebControl:
    with open_region(path) as region:
        return control_of(tarballs(region)[0])


def control_of(tarball: Tarball) -> DebControl:
    files, size = {}, 0
    for item in walk(tarball):
        size += item.member.size
        limits.check(size, limits.CONTROL_BYTES, "the size of the control files")
        if item.member.kind == "file":
            files[item.member.path] = b"".join(item.chunks)
    fields = deb822.first_stanza(textfile.decode_lossy(files.get("control", b"")))
    for name in ("Package", "Version", "Architecture"):
        if not fields.get(name):
            raise corrupt(f"the package's control file has no {name}")
    return DebControl(fields, files)


def walk(tarball: Tarball, progress: Progress | None = None) -> Iterator[Item]:
    with streams.unpacked(tarball.region, tarball.suffix) as stream:

        def chunks(end: int) -> Iterator[bytes]:
            while stream.position < end:
                size = min(CHUNK, end - stream.position)
                chunk = stream.read(size)
                if len(chunk) < size:
                    raise corrupt("the package's tar archive is cut short")
                if progress:
                    progress(stream.consumed(), tarball.region.size)
                yield chunk

        for count, header in enumerate(_headers(stream), 1):
            limits.check(count, limits.MEMBERS, "the number of files")
            if count == _MANY_FILES:
                _refuse_too_many(tarball)
            member = _member(header)
            start = stream.position
            yield Item(member, header, chunks(start + member.size))
            for _ in chunks(start + member.size + -member.size % tarfile.BLOCKSIZE):
                pass
        while stream.read(CHUNK):  # The compressor's checksum comes last.
            pass


def _refuse_too_many(tarball: Tarball) -> None:
    """Count ahead from the headers' sizes alone, which is thirty times as fast as tarfile.

    Where the archive is unusual or damaged this just stops: the real reading will judge it.
    """
    count = offset = 0
    with suppress(ValueError, UserError), streams.unpacked(tarball.region, tarball.suffix) as ahead:
        while len(chunk := ahead.read(CHUNK)) >= tarfile.BLOCKSIZE:
            while offset + tarfile.BLOCKSIZE <= len(chunk):
                size = abs(int(chunk[offset + 124 : offset + 135], 8))
                count += chunk[offset + 156] not in _NAME_HEADERS
                offset += tarfile.BLOCKSIZE + size + -size % tarfile.BLOCKSIZE
            offset -= len(chunk)
            if count > limits.MEMBERS:
                break
    limits.check(count, limits.MEMBERS, "the number of files")


class _HeaderFile:
    """What tarfile reads headers from. The contents between them are read behind its back."""

    def __init__(self, stream: streams.Stream) -> None:
        self._stream = stream
        self.last = b""

    def read(self, size: int) -> bytes:
        if size < 0:
            raise corrupt("a tar header has a negative size")
        limits.check(size, limits.HEADER_BYTES, "the size of a tar header")
        self.last = self._stream.read(size)
        return self.last

    def tell(self) -> int:
        return self._stream.position

    def seek(self, _position: int) -> None:
        raise corrupt("a tar member is sparse, or has contents that its type does not allow")


def _headers(stream: streams.Stream) -> Iterator[tarfile.TarInfo]:
    file = _HeaderFile(stream)
    try:
        archive = tarfile.TarFile(fileobj=file, encoding="utf-8")  # type: ignore[arg-type]
        while header := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            yield header
    except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
        raise corrupt(f"the package's tar archive is not valid ({error})") from None
    # tarfile takes a damaged header for the end of the archive.
    if file.last != bytes(tarfile.BLOCKSIZE):
        raise corrupt("the package's tar archive is cut short or has a damaged header")


def _relative(name: str) -> str:
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def _member(header: tarfile.TarInfo) -> Member:
    path, mode = _relative(header.name), header.mode & 0o7777
    if header.issparse() or header.size < 0:
        raise corrupt(f"the tar member {path!r} is sparse or has a negative size")
    if header.isreg():
        limits.check(header.size, limits.MEMBER_BYTES, f"the size of {path!r}")
        return Member(path, "file", header.size, mode)
    if header.issym():
        return Member(path, "symlink", 0, mode, header.linkname)
    if header.islnk():
        return Member(path, "hardlink", 0, mode, _relative(header.linkname))
    return Member(path, "directory" if header.isdir() else "other", 0, mode)
