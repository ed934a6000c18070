"""Make a .deb of a tree on disk, as dpkg-deb --build would, with no need for root."""

import os
import posixpath
import stat
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from debgen.base import deb822
from debgen.formats import debwriter
from debgen.formats.debwriter import TarEntry
from debgen.formats.region import Region
from debgen.packs.staging import CONTROL_DIRECTORY
from debgen.repository.unpack import NOWHERE, Headers

# Packs are compressed already, and xz would take minutes over the kernel libraries' data files.
_COMPRESSION = ".zst"


def build(
    root: Path, fields: Mapping[str, str], originals: Headers, mtime: int, directory: Path
) -> Path:
    """Write it into `directory`. A path that is in `originals` gets that mode, owner and time."""
    headers = _headers(root, originals, mtime)
    files = {path.name: path.read_bytes() for path in (root / CONTROL_DIRECTORY).glob("*")}
    files.pop("md5sums", None)
    if sums := _md5sums(root, headers, files.get("conffiles", b"")):
        files["md5sums"] = sums
    sized = {**fields, "Installed-Size": str(debwriter.installed_size(headers))}
    sized["Description"] = sized.pop("Description")  # It goes last, by custom.
    files["control"] = deb822.dump(sized).encode()

    path = directory / file_name(fields)
    with open(path, "xb", buffering=0) as file:
        control = debwriter.control_chunks(files, mtime)
        data = debwriter.tar_chunks(_with_contents(root, headers))
        debwriter.write_deb(file.fileno(), control, data, _COMPRESSION, mtime)
    return path


def file_name(fields: Mapping[str, str]) -> str:
    without_epoch = fields["Version"].rpartition(":")[2]
    return f"{fields['Package']}_{without_epoch}_{fields['Architecture']}.deb"


def _md5sums(root: Path, headers: list[tarfile.TarInfo], conffiles: bytes) -> bytes:
    """As dh_md5sums writes it: dpkg keeps the sums of conffiles itself."""
    lines = []
    for header in headers:
        path = os.fsencode(header.name.removeprefix("./"))
        if (header.isreg() or header.islnk()) and b"/" + path not in conffiles.splitlines():
            with open(root / header.name, "rb") as file:
                whole = Region(file.fileno(), 0, file.seek(0, os.SEEK_END))
                lines.append(debwriter.md5(whole.chunks()).encode() + b"  " + path + b"\n")
    return b"".join(lines)


def _headers(root: Path, originals: Headers, mtime: int) -> list[tarfile.TarInfo]:
    """A tree's members in the order of dpkg-deb, which puts symbolic links last."""
    headers: list[tarfile.TarInfo] = []
    links: list[tarfile.TarInfo] = []
    first_names: dict[int, str] = {}
    for path in _paths(root, ""):
        status = (root / path).lstat()
        if stat.S_ISDIR(status.st_mode):
            header = debwriter.tar_header(path, tarfile.DIRTYPE, 0o755, mtime)
        elif stat.S_ISLNK(status.st_mode):
            header = debwriter.tar_header(path, tarfile.SYMTYPE, 0o777, mtime)
            target = os.readlink(root / path)
            header.linkname = originals[path].linkname if target == NOWHERE else target
        elif first_names.setdefault(status.st_ino, path) != path:
            header = debwriter.tar_header(path, tarfile.LNKTYPE, 0o644, mtime)
            header.linkname = f"./{first_names[status.st_ino]}"
        else:
            header = debwriter.tar_header(path, tarfile.REGTYPE, 0o644, mtime)
            header.size = status.st_size
        if old := originals.get(path):
            header.mode, header.mtime = old.mode, int(old.mtime)
            header.uid, header.gid, header.uname, header.gname = (
                old.uid,
                old.gid,
                old.uname,
                old.gname,
            )
        (links if header.issym() else headers).append(header)
    return headers + links


def _paths(root: Path, path: str) -> Iterator[str]:
    yield path
    if not (root / path).is_symlink() and (root / path).is_dir():
        for name in sorted(os.listdir(root / path)):
            if (child := posixpath.join(path, name)) != CONTROL_DIRECTORY:
                yield from _paths(root, child)


def _with_contents(root: Path, headers: list[tarfile.TarInfo]) -> Iterator[TarEntry]:
    """Each file is open until the next entry is taken."""
    for header in headers:
        if header.isreg():
            with open(root / header.name, "rb") as file:
                yield header, Region(file.fileno(), 0, header.size)
        else:
            yield header, None
