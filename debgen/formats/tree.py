"""Walk a directory in a fixed order, without following links."""

import os
import stat
from collections.abc import Iterable, Iterator

from debgen.base.errors import UserError
from debgen.formats.model import Member


def walk(root: str) -> Iterator[Member]:
    """Everything below `root`, a directory before its contents.

    A mounted /proc, /sys or /dev, as in a running container's root, counts as empty. So does a
    directory that cannot be listed, which has `error` set.
    """
    first_names: dict[tuple[int, int], str] = {}
    device = os.stat(root).st_dev
    pending = _children(root, "")
    while pending:
        path, status = pending.pop()
        member = _member(root, path, status, first_names)
        is_mount = status.st_dev != device and path in ("proc", "sys", "dev")
        if member.kind == "directory" and not is_mount:
            try:
                pending += _children(os.path.join(root, path), f"{path}/")
            except UserError as error:
                member = member.with_error(error)
        yield member


def listed(root: str, paths: Iterable[str]) -> Iterator[Member]:
    """Those of these paths below `root` that exist. A directory's contents are not added."""
    first_names: dict[tuple[int, int], str] = {}
    for path in paths:
        try:
            status = os.lstat(os.path.join(root, path))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            yield Member(path, "other", error=error.strerror, remedy="check its permissions")
        else:
            yield _member(root, path, status, first_names)


def _member(
    root: str, path: str, status: os.stat_result, first_names: dict[tuple[int, int], str]
) -> Member:
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return Member(path, "directory", 0, mode)
    if stat.S_ISLNK(status.st_mode):
        return Member(path, "symlink", 0, mode, os.readlink(os.path.join(root, path)))
    if not stat.S_ISREG(status.st_mode):
        return Member(path, "other", 0, mode)
    if status.st_nlink > 1:
        first = first_names.setdefault((status.st_dev, status.st_ino), path)
        if first != path:
            return Member(path, "hardlink", 0, mode, first)
    return Member(path, "file", status.st_size, mode)


def _children(directory: str, prefix: str) -> list[tuple[str, os.stat_result]]:
    """In reverse order. A directory may give its names, and yet refuse access to its files."""
    try:
        names = sorted(os.listdir(directory), reverse=True)
        return [(prefix + name, os.lstat(os.path.join(directory, name))) for name in names]
    except OSError as error:
        raise UserError(
            f"cannot list: {error.strerror}", path=directory, remedy="check its permissions"
        ) from None
