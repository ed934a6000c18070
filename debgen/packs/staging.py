"""Move and write files in staged packages: directories that dpkg-deb is yet to pack."""

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from debgen.base.errors import UserError
from debgen.formats import tree
from debgen.formats.debbuild import CONTROL_DIRECTORY
from debgen.formats.model import Member


def members(root: Path) -> list[Member]:
    """What the package will install, in a fixed order."""
    if not root.is_dir():
        return []
    found = []
    for member in tree.walk(str(root)):
        if member.error:
            raise UserError(member.error, path=root / member.path, remedy=member.remedy)
        if member.path.partition("/")[0] != CONTROL_DIRECTORY:
            found.append(member)
    return found


def leaves(members: Collection[Member]) -> list[Member]:
    """Files, links and empty directories. To move them all is to move everything."""
    parents = {os.path.dirname(member.path) for member in members}
    return [member for member in members if member.path not in parents]


def move(path: str, source_root: Path, destination_root: Path) -> None:
    """Move a file, link or empty directory to the same place in another package."""
    for parent in reversed(PurePosixPath(path).parents):
        directory = inside(destination_root, str(parent))
        if not directory.is_dir():
            directory.mkdir(parents=True)
            shutil.copymode(source_root / parent, directory)
    source, destination = source_root / path, destination_root / path
    if not os.path.lexists(destination):
        shutil.move(source, destination)
    elif source.is_dir() and not source.is_symlink() and destination.is_dir():
        source.rmdir()
    else:
        raise UserError(
            f"{path} is in both {source_root} and {destination_root}",
            remedy="install it into the library package alone",
        )


def remove_emptied_directories(
    root: Path, moved: Iterable[str], keep: Collection[str] = ()
) -> None:
    """Remove the directories that held nothing but the `moved` paths."""
    parents = {str(parent) for path in moved for parent in PurePosixPath(path).parents}
    # In reverse order, a directory comes after all that is below it.
    for parent in sorted(parents - {".", *keep}, reverse=True):
        if not any((root / parent).iterdir()):
            (root / parent).rmdir()


def read_text(root: Path, path: str) -> str:
    """A text file of the package, or "" if there is none. Any bytes survive write_text()."""
    file = inside(root, path)
    return file.read_bytes().decode(errors="surrogateescape") if file.is_file() else ""


def write_text(root: Path, path: str, text: str, mode: int = 0o644) -> None:
    """Write a file, with modes that do not depend on the umask."""
    file = inside(root, path)
    make_parents(root, path)
    file.write_bytes(text.encode(errors="surrogateescape"))
    file.chmod(mode)


def make_parents(root: Path, path: str) -> None:
    """Create the directories above a file, with modes that do not depend on the umask."""
    for parent in reversed(PurePosixPath(path).parents):
        if not (root / parent).is_dir():
            (root / parent).mkdir(parents=True)
            (root / parent).chmod(0o755)


def inside(root: Path, path: str) -> Path:
    """root/path, unless a link in the package would make that a file of this machine."""
    if not (root / path).resolve().is_relative_to(root.resolve()):
        raise UserError(
            f"a symbolic link leads {path} out of the package",
            path=root,
            remedy="ship a directory or file in place of that link",
        )
    return root / path
