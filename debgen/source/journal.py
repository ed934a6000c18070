"""Change several files of debian/ so that a rerun can undo what a killed run left half done.

The staging directory first gets each file as it is and as it will be, and then the journal, which
lists them. Only then do files change places. Removing the journal makes the change final.
"""

import hashlib
import json
import os
import shutil
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.base.textfile import read_bytes

STAGING = "debian/.debgen-staging"
_JOURNAL = f"{STAGING}/journal.json"
_VERSION = 1
_BY_HAND = f"keep what you need of the copies in {STAGING}, and remove that directory"


@dataclass(frozen=True)
class FileContents:
    data: bytes
    executable: bool


@dataclass(frozen=True)
class FileChange:
    """None stands for no file."""

    path: str
    before: FileContents | None
    after: FileContents | None


def read_file(root: Path, path: str) -> FileContents | None:
    real = root / path
    if not real.exists():
        return None
    if not real.is_file():
        raise UserError("not a regular file", path=path, remedy="move it away")
    return FileContents(read_bytes(real), bool(real.stat().st_mode & 0o100))


def check_writable(root: Path, path: str) -> None:
    parts = PurePosixPath(path).parts
    if len(parts) < 2 or parts[0] != "debian" or ".." in parts:
        raise UserError("refusing to write outside debian/", path=path, remedy="fix the name")
    for depth in range(1, len(parts) + 1):
        if os.path.islink(os.path.join(root, *parts[:depth])):
            raise UserError(
                "refusing to write through a symbolic link",
                path="/".join(parts[:depth]),
                remedy="replace the link with what it points to",
            )


def is_interrupted(root: Path) -> bool:
    return os.path.lexists(root / _JOURNAL)


def require_finished(root: Path) -> None:
    """For those who only read: half of a change is neither the old packaging nor the new."""
    if is_interrupted(root):
        cause = "debgen was interrupted while changing this tree"
        raise UserError(cause, path=STAGING, remedy="run that command again")


def apply(root: Path, changes: Sequence[FileChange]) -> None:
    """Make all the changes or none. The caller holds the tree's lock, and has called recover()."""
    for change in changes:
        if read_file(root, change.path) != change.before:
            cause = "this changed while debgen was running"
            raise UserError(cause, path=change.path, remedy="nothing was changed; run debgen again")
    path = "debian"
    try:
        _stage(root, changes)
        with _signals_held():
            for number, change in enumerate(changes):
                path = change.path
                _put(root, path, root / STAGING / f"{number}.after" if change.after else None)
            _finish(root, [change.path for change in changes])
    except BaseException as error:
        recover(root)
        if isinstance(error, OSError):
            remedy = "nothing was changed; fix that and run debgen again"
            raise UserError(f"cannot write: {error.strerror}", path=path, remedy=remedy) from None
        raise


def recover(root: Path) -> bool:
    """Undo an interrupted change, and say whether there was one. This too may be interrupted."""
    check_writable(root, _JOURNAL)
    if not is_interrupted(root):
        # debgen 0.1 kept no journal, and its copies, under these names, may be the only ones.
        if any((root / STAGING).glob("*.old")):
            raise UserError("an older debgen was interrupted here", path=STAGING, remedy=_BY_HAND)
        with atomic.writing(STAGING):
            _finish(root, [])
        return False
    entries = _read_journal(root)
    restore = {}
    for number, (path, before, after) in enumerate(entries):
        now = _digest(read_file(root, path))
        if now == before:
            continue
        copy = f"{STAGING}/{number}.before"
        check_writable(root, copy)
        if now != after or _digest(read_file(root, copy)) != before:
            cause = "debgen was interrupted while changing this, and it has been edited since"
            raise UserError(cause, path=path, remedy=f"{_BY_HAND}; its journal.json lists them")
        restore[path] = root / copy if before else None
    with _signals_held(), atomic.writing("debian"):
        for path, source in restore.items():
            _put(root, path, source)
        _finish(root, [path for path, _, _ in entries])
    return True


def _digest(file: FileContents | None) -> str:
    if file is None:
        return ""
    return hashlib.sha256(file.data).hexdigest() + ("+x" if file.executable else "")


def _read_journal(root: Path) -> list[tuple[str, str, str]]:
    try:
        journal = json.loads(read_bytes(root / _JOURNAL))
        if journal["version"] != _VERSION:
            raise ValueError
        entries = [(str(f["path"]), f["before"], f["after"]) for f in journal["files"]]
    except (ValueError, KeyError, TypeError):
        cause = "this is damaged, or from a newer debgen"
        raise UserError(cause, path=_JOURNAL, remedy=_BY_HAND) from None
    # It may have come with someone else's source package.
    for path, _, _ in entries:
        check_writable(root, path)
    return entries


def _stage(root: Path, changes: Sequence[FileChange]) -> None:
    staging = root / STAGING
    _make_directory(staging)
    files = []
    for number, change in enumerate(changes):
        real, before, after = root / change.path, change.before, change.after
        if before:
            copy = staging / f"{number}.before"
            copy.write_bytes(before.data)
            atomic.copy_attributes(real, real.stat(), copy)
            atomic.sync(copy)
        if after:
            new = staging / f"{number}.after"
            new.write_bytes(after.data)
            _own_like(real if before else staging, new)
            if before and before.executable == after.executable:
                shutil.copymode(real, new)
            else:
                new.chmod(0o755 if after.executable else 0o644)
            atomic.sync(new)
        files.append(
            {
                "path": change.path,
                "copy": f"{number}.before" if before else None,
                "before": _digest(before),
                "after": _digest(after),
            }
        )
    draft = staging / "journal.draft"
    draft.write_text(json.dumps({"version": _VERSION, "files": files}, indent=1))
    _own_like(staging, draft)
    atomic.sync(draft)
    draft.replace(root / _JOURNAL)
    atomic.sync(staging)


def _put(root: Path, path: str, source: Path | None) -> None:
    if source is None:
        (root / path).unlink()
    else:
        _make_directory((root / path).parent)
        source.replace(root / path)


def _finish(root: Path, paths: Sequence[str]) -> None:
    if not (root / STAGING).exists():
        return
    for directory in _directories_above(paths):
        with suppress(OSError):  # Only an empty one goes.
            (root / directory).rmdir()
        if (root / directory).is_dir():
            atomic.sync(root / directory)
    (root / _JOURNAL).unlink(missing_ok=True)
    shutil.rmtree(root / STAGING)
    with suppress(OSError):
        (root / "debian").rmdir()


def _directories_above(paths: Iterable[str]) -> list[PurePosixPath]:
    """The deepest first."""
    directories: set[PurePosixPath] = set()
    for path in paths:
        directories.update(PurePosixPath(path).parents[:-1])
    return sorted(directories, reverse=True)


def _make_directory(path: Path) -> None:
    if not path.is_dir():
        _make_directory(path.parent)
        path.mkdir()
        _own_like(path.parent, path)


def _own_like(model: Path, path: Path) -> None:
    """Under sudo, the maintainer's files must stay the maintainer's."""
    status = model.stat()
    with suppress(OSError):  # Only root may give files away, and only root needs to.
        os.chown(path, status.st_uid, status.st_gid)


@contextmanager
def _signals_held() -> Iterator[None]:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
