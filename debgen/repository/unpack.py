"""Put a stranger's package on disk, so that nothing in it can lead a write or a read elsewhere.

The files on disk are plain ones of this user's. Their owners, modes and times, and the targets of
links that leave their directory, stay in the headers, and come back when the tree is packed.
dpkg-deb --raw-extract would lose the owners, unless root ran it.
"""

import os
import posixpath
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.formats import deb
from debgen.formats.debbuild import CONTROL_DIRECTORY, Headers
from debgen.formats.model import Member, Progress
from debgen.formats.region import Region, corrupt, open_region
from debgen.repository import inputs

_NOWHERE = ".link-kept-in-its-header"
_LATEST_TIME = 10**12 - 1  # An ar header has room for twelve digits.


@dataclass(frozen=True)
class Unpacked:
    fields: Stanza
    headers: Headers  # by path
    mtime: int  # the package's date, for all that is added to it

    def restore_links(self, root: Path) -> None:
        """The last step before the tree is packed."""
        for path, header in self.headers.items():
            link = root / path
            if header.issym() and link.is_symlink() and os.readlink(link) == _NOWHERE:
                link.unlink()
                link.symlink_to(header.linkname)


def unpack(package: Path, root: Path, progress: Progress | None) -> Unpacked:
    """Into a new directory."""
    with open_region(package) as region:
        return _unpack(region, root, progress)


def _unpack(region: Region, root: Path, progress: Progress | None) -> Unpacked:
    control_tar, data_tar = deb.tarballs(region)
    control = deb.control_of(control_tar)
    fields = inputs.checked(Stanza(control.fields))
    (root / CONTROL_DIRECTORY).mkdir(parents=True)
    for name, data in control.files.items():
        if "/" in name or name in ("", ".."):
            raise _unsafe(f"the control file {name!r} leads outside the package")
        (root / CONTROL_DIRECTORY / name).write_bytes(data)

    kinds = {"": "directory"}
    headers = {}
    for item in deb.walk(data_tar, progress):
        member = item.member
        _check(member, item.header, kinds)
        _make_parents(root, member.path, kinds)
        _create(root, member, item.chunks, kinds)
        kinds[member.path] = member.kind
        headers[member.path] = item.header
    newest = max([0, *(int(header.mtime) for header in headers.values())])
    return Unpacked(fields, headers, min(newest, _LATEST_TIME))


def _unsafe(cause: str) -> UserError:
    return UserError(cause, remedy="do not install it; get the package from a source you trust")


def _check(member: Member, header: tarfile.TarInfo, kinds: Mapping[str, str]) -> None:
    path = member.path
    parts = path.split("/")
    if ".." in parts or (path and header.name.startswith("/")):
        raise _unsafe(f"the path {header.name!r} leads outside the package")
    if parts[0] == CONTROL_DIRECTORY or "\n" in path or "\0" in path + member.link:
        raise _unsafe(f"a package cannot hold the name {path!r}")
    if member.kind == "symlink" and not member.link:
        raise corrupt(f"the link {path!r} has no target")
    if member.kind == "other":
        raise _unsafe(f"{path!r} is a device or a pipe")
    if path in kinds and (member.kind, kinds[path]) != ("directory", "directory"):
        raise corrupt(f"the package holds {path!r} twice")
    if member.kind == "hardlink" and kinds.get(member.link) not in ("file", "hardlink"):
        raise _unsafe(f"the hard link {path!r} leads to no file of the package")
    if (header.uid or header.gid) and os.geteuid() != 0:
        cause = f"/{path} does not belong to root, and only root can keep its owner"
        raise UserError(cause, remedy="run this command under fakeroot")


def _make_parents(root: Path, path: str, kinds: dict[str, str]) -> None:
    parent = ""
    for part in path.split("/")[:-1]:
        parent = posixpath.join(parent, part)
        if parent not in kinds:
            (root / parent).mkdir()
            kinds[parent] = "directory"
        elif kinds[parent] != "directory":
            raise _unsafe(f"the path {path!r} leads outside the package, through {parent!r}")


def _create(root: Path, member: Member, chunks: Iterator[bytes], kinds: Mapping[str, str]) -> None:
    path = root / member.path
    if member.kind == "directory":
        if member.path not in kinds:
            path.mkdir()
    elif member.kind == "hardlink":
        os.link(root / member.link, path)
    elif member.kind == "symlink":
        leaves = member.link[0] == "/" or ".." in member.link.split("/")
        path.symlink_to(_NOWHERE if leaves else member.link)
    else:
        with open(path, "xb") as file:
            file.writelines(chunks)
