"""Write results so that they appear whole or not at all, and keep two runs apart.

A result is made under a partial name beside its place, and renamed into it. Its maker holds a lock
on it meanwhile. The kernel drops that lock however the process ends, so a later run can tell what
a killed run left from what a living one is still writing.
"""

import errno
import fcntl
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from debgen.base.errors import UserError

StrPath = str | os.PathLike[str]

_PARTIAL = re.compile(r"\.debgen-[0-9a-f]{12}\.partial")


def beside(path: StrPath) -> str:
    """An unused name in the same directory, so that a rename can put it in place."""
    return os.path.join(os.path.dirname(path), f".debgen-{os.urandom(6).hex()}.partial")


def is_partial(path: StrPath) -> bool:
    """Whether `beside` gave this name."""
    return bool(_PARTIAL.fullmatch(os.path.basename(path)))


@contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Report a failure under the output's final name."""
    try:
        yield
    except OSError as error:
        remedy = "check the path and its permissions"
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "free some space; --dry-run shows the size"
        raise UserError(f"cannot write: {error.strerror}", path=path, remedy=remedy) from None


@contextmanager
def locked(path: StrPath, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold the lock of an existing file or directory, which needs no lock file.

    If another run holds it, `waiting` is called first: it can say so, or raise to give up.
    """
    with writing(path):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        if not _try_lock(descriptor):
            waiting()
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    """False if another process holds it. True on a file system that has no locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass
    return True


@contextmanager
def new_file(path: StrPath, mode: int = 0o666) -> Iterator[int]:
    """A descriptor whose file takes the name `path` if the block succeeds."""

    def create(partial: str) -> int:
        return os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)

    with writing(path), _partial(path, create) as (partial, descriptor):
        yield descriptor
        if os.path.lexists(path):
            os.fsync(descriptor)  # A power cut must not trade the old contents for none.
        os.rename(partial, path)


def write_bytes(path: StrPath, data: bytes, mode: int = 0o666) -> None:
    with new_file(path, mode) as descriptor, open(descriptor, "wb", closefd=False) as file:
        file.write(data)


def new_link(existing: StrPath, path: StrPath) -> None:
    """Make `path` another name of the file `existing`, in place of whatever it was."""

    def create(partial: str) -> int:
        os.link(existing, partial)
        return os.open(existing, os.O_RDONLY)

    with writing(path), _partial(path, create) as (partial, _):
        os.rename(partial, path)


@contextmanager
def scratch_directory(neighbour: StrPath) -> Iterator[str]:
    """A private directory beside `neighbour`. It goes with the block, or after a kill with the
    next run."""

    def create(partial: str) -> int:
        os.mkdir(partial, 0o700)
        return os.open(partial, os.O_RDONLY)

    with writing(neighbour), _partial(neighbour, create) as (partial, _):
        yield partial


@contextmanager
def new_directory(path: StrPath) -> Iterator[str]:
    """A directory that takes the name `path` if the block succeeds."""
    with scratch_directory(path) as partial:
        yield partial
        os.rename(partial, path)


@contextmanager
def _partial(path: StrPath, create: Callable[[str], int]) -> Iterator[tuple[str, int]]:
    remove_leftovers(os.path.dirname(path))
    while True:
        partial = beside(path)
        descriptor = None
        try:
            descriptor = create(partial)
            # Until it is locked, another run can take it for a leftover. Then start again.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            if os.path.lexists(partial):
                yield partial, descriptor
                return
        finally:
            _remove(partial)
            if descriptor is not None:
                os.close(descriptor)


def remove_leftovers(directory: StrPath) -> list[str]:
    """Remove the partial results of killed runs from this one directory, and give their paths.

    Every writer here does so for the directory that it writes to.
    """
    try:
        names = [name for name in os.listdir(directory or ".") if is_partial(name)]
    except OSError:
        return []
    removed = []
    for name in sorted(names):
        path = os.path.join(directory, name)
        with suppress(OSError):  # It is in use, gone already, or another user's.
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(path)
                removed.append(path)
            finally:
                os.close(descriptor)
    return removed


def _remove(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    # A copied directory may be read-only, which would keep its files.
    for directory, children, _ in os.walk(path):
        for name in (".", *children):
            if not os.path.islink(child := os.path.join(directory, name)):
                os.chmod(child, 0o700)
    shutil.rmtree(path, ignore_errors=True)


@contextmanager
def parents_of(path: StrPath) -> Iterator[None]:
    """Create the missing directories above `path`, and remove them again on failure."""
    missing, directory = [], os.path.dirname(path)
    while directory and not os.path.lexists(directory):
        missing.append(directory)
        directory = os.path.dirname(directory)
    try:
        if missing:
            with writing(path):
                os.makedirs(missing[0], exist_ok=True)
        yield
    except BaseException:
        for directory in missing:
            with suppress(OSError):
                os.rmdir(directory)
        raise


def sync(path: StrPath) -> None:
    """Wait until a file's contents, or a directory's names, would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_attributes(source: StrPath, status: os.stat_result, copy: int | StrPath) -> None:
    """Owner, mode, extended attributes and times, as far as this user may set them."""
    mode, link = stat.S_IMODE(status.st_mode), stat.S_ISLNK(status.st_mode)
    try:
        os.chown(copy, status.st_uid, status.st_gid, follow_symlinks=not link)
    except OSError:
        mode &= ~(stat.S_ISUID | stat.S_ISGID)  # They would now grant this user's rights.
    if not link:
        with suppress(OSError):
            for name in os.listxattr(source):
                with suppress(OSError):
                    os.setxattr(copy, name, os.getxattr(source, name))
        os.chmod(copy, mode)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=not link)
