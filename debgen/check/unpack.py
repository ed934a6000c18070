"""Take debian/ out of a source package. Only plain files are written, so nothing can lead out."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from debgen.base.errors import UserError
from debgen.base.textfile import SIZE_LIMIT
from debgen.check.upload import Listing
from debgen.formats import deb, limits, streams
from debgen.formats.links import follow
from debgen.formats.model import Member, Progress
from debgen.formats.region import open_region

_TOTAL_LIMIT = 512 << 20
_REBUILD = "build the source package again"


def packaging_file(dsc: Listing) -> str:
    """The listed file that holds debian/."""
    for pattern in (r"\.debian\.tar\.\w+$", r"\.diff\.gz$", r"(?<!\.orig)\.tar\.\w+$"):
        if names := [name for name in dsc.named(pattern) if ".orig-" not in name]:
            return names[0]
    remedy = "unpack it with dpkg-source -x, and check the tree"
    raise UserError("it lists no file that holds debian/", path=dsc.input, remedy=remedy)


def unpack(path: str, root: Path, progress: Progress | None = None) -> None:
    links: dict[str, str] = {}
    total = 0
    files = _from_diff(path) if path.endswith(".diff.gz") else _from_tar(path, progress)
    for member, data in files:
        if ".." in member.path.split("/"):
            cause = f"the file name {member.path[:200]!r} leads out of the source tree"
            raise UserError(cause, remedy=_REBUILD)
        total += member.size
        limits.check(total, _TOTAL_LIMIT, "the size of debian/")
        if member.kind == "file":
            _write(root, member.path, data, member.mode)
        else:
            links[member.path] = f"/{member.link}"
    for name in links:
        target = follow(name, links.get).end or ""
        # A link to a file of debian/ becomes a copy, and any other link is left out.
        usable = target.startswith("debian/") and os.path.isfile(root / target)
        if usable and not os.path.exists(root / name):
            total += os.path.getsize(root / target)
            limits.check(total, _TOTAL_LIMIT, "the size of debian/")
            _write(root, name, (root / target).read_bytes(), (root / target).stat().st_mode)


def _write(root: Path, name: str, data: bytes, mode: int) -> None:
    try:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
        (root / name).chmod(0o755 if mode & 0o100 else 0o644)
    except (OSError, ValueError, RecursionError) as error:
        cause = f"cannot unpack {name[:200]!r}: {getattr(error, 'strerror', error)}"
        raise UserError(cause, remedy=_REBUILD) from None


def _from_tar(path: str, progress: Progress | None) -> Iterator[tuple[Member, bytes]]:
    """Links are given by their target's path from the top of the tree."""
    # A native package has debian/ inside a top directory.
    top = "" if ".debian.tar." in os.path.basename(path) else r"^(?:[^/]+/)?(?=debian/)"
    with open_region(path) as region:
        for item in deb.walk(deb.Tarball(region, os.path.splitext(path)[1]), progress):
            member = item.member
            name = re.sub(top, "", member.path)
            if not name.startswith("debian/"):
                continue
            if member.kind == "file" and member.size <= SIZE_LIMIT:
                yield Member(name, "file", member.size, member.mode), b"".join(item.chunks)
            elif member.kind in ("symlink", "hardlink"):
                link = re.sub(top, "", member.link)
                if member.kind == "symlink":
                    link = posixpath.join(posixpath.dirname(name), member.link)
                yield Member(name, member.kind, link=posixpath.normpath(link)), b""


def _from_diff(path: str) -> Iterator[tuple[Member, bytes]]:
    """Format 1.0. A diff has no modes, so scripts count as executable."""
    with open_region(path) as region, streams.unpacked(region, ".gz") as stream:
        text = stream.read(limits.CONTROL_BYTES + 1)
        limits.check(len(text), limits.CONTROL_BYTES, "the size of the diff")
    # The name and the lines of each file that the diff creates in debian/.
    added = rb"^\+\+\+ [^/\n]+/(debian/[^\t\n]+).*\n@@ -0,0 .*\n((?:\+.*\n)*)"
    for match in re.finditer(added, text, re.MULTILINE):
        data = re.sub(rb"(?m)^\+", b"", match[2])
        mode = 0o755 if data.startswith(b"#!") else 0o644
        yield Member(os.fsdecode(match[1]), "file", len(data), mode), data
