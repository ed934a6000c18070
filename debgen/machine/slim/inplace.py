"""Change files where they lie: write all the new ones first, and only then swap.

Whatever needs room on the disk comes before the first change, so a full disk changes nothing.
"""

import errno
import os
from collections.abc import Collection
from contextlib import ExitStack

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.base.wording import counted
from debgen.formats.model import Member
from debgen.formats.region import open_region
from debgen.machine.slim import piprecord
from debgen.machine.slim.files import Slimmer, naming_errors
from debgen.machine.slim.tree import TreeEntries
from debgen.packs.cut.sink import Sink


class _Staging:
    """New files that wait beside their places, in directories that no later run mistakes."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._directories: dict[str, str] = {}
        self.files: dict[str, str] = {}  # by the path that each will take

    def place_for(self, path: str) -> str:
        directory, name = os.path.split(path)
        if directory not in self._directories:
            self._directories[directory] = self._stack.enter_context(atomic.scratch_directory(path))
        self.files[path] = os.path.join(self._directories[directory], name)
        return self.files[path]


def apply(
    root: str, entries: TreeEntries, slimmer: Slimmer, *, pip_records: bool = True
) -> list[str]:
    """Do what `tree.rehearse` found to do, and give the notes. `root` must be a real path."""
    removed = [os.path.join(root, path) for path in slimmer.tally.removed]
    _check_removable(removed)
    for directory in [root, *(m.path for m, _ in entries if m.kind == "directory")]:
        atomic.remove_leftovers(os.path.join(root, directory))

    with ExitStack() as stack:
        staging = _Staging(stack)
        shared = _stage_slim_files(root, entries, slimmer, staging)
        slim_files = list(staging.files)
        if pip_records:
            _stage_records(root, entries, slimmer, staging)
        # RECORD first. If this run is killed, the next still finds files to slim, and gives them
        # the same bytes; it would not notice a RECORD that is behind.
        records = [path for path in staging.files if path not in slim_files]
        for path in records + slim_files:
            with atomic.writing(path):
                os.rename(staging.files[path], path)
    for path in sorted(removed, reverse=True):  # a directory after its files
        with atomic.writing(path):
            _remove(path)
    return linked_elsewhere(shared)


def _check_removable(paths: Collection[str]) -> None:
    for directory in sorted({os.path.dirname(path) for path in paths}):
        if not os.access(directory, os.W_OK):
            cause = "cannot remove other GPUs' files from here"
            raise UserError(cause, path=directory, remedy="check its permissions")


def _remove(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        os.unlink(path)
        return
    try:
        os.rmdir(path)
    except OSError as error:
        # A package's listing does not show what others have put in its directories.
        if error.errno != errno.ENOTEMPTY:
            raise


def _stage_slim_files(root: str, entries: TreeEntries, slimmer: Slimmer, staging: _Staging) -> int:
    """Give the number of files that also have names outside these entries."""
    shrunk = slimmer.tally.shrunk
    other_names: dict[str, list[str]] = {path: [] for path in shrunk}
    for member, _ in entries:
        if member.kind == "hardlink" and member.link in shrunk:
            other_names[member.link].append(os.path.join(root, member.path))

    shared = done = 0
    total = sum(member.size for member, _ in entries if member.path in shrunk)
    for member, status in entries:
        if member.path not in shrunk:
            continue
        path = os.path.join(root, member.path)
        staged = staging.place_for(path)
        _write_slim_file(path, member, status, staged, slimmer)
        for name in other_names[member.path]:
            with atomic.writing(name):
                os.link(staged, staging.place_for(name))
        shared += status.st_nlink > 1 + len(other_names[member.path])
        done += member.size
        slimmer.progress(done, total)
    return shared


def _write_slim_file(
    path: str, member: Member, status: os.stat_result, staged: str, slimmer: Slimmer
) -> None:
    expected = slimmer.tally.new_sizes[member.path]
    with atomic.writing(path), open_region(path) as region, open(staged, "xb+", 0) as file:
        with naming_errors(member):
            size = slimmer.slim(member, region, Sink(file.fileno()))
        if size != expected:
            raise UserError("the file changed while it was being read", remedy="try again")
        atomic.copy_attributes(path, status, file.fileno())
        os.fsync(file.fileno())


def _stage_records(root: str, entries: TreeEntries, slimmer: Slimmer, staging: _Staging) -> None:
    records = set(piprecord.records_above(root))
    for member, _ in entries:
        if member.kind in ("file", "hardlink") and piprecord.is_record(member.path):
            records.add(os.path.join(root, member.path))
    new_files = dict(staging.files)
    for record in sorted(records):
        for path, data in piprecord.installed_updates(record, root, new_files, slimmer).items():
            with atomic.writing(path), open(staging.place_for(path), "xb") as file:
                file.write(data)
                file.flush()
                atomic.copy_attributes(record, os.stat(record), file.fileno())
                os.fsync(file.fileno())


def linked_elsewhere(count: int) -> list[str]:
    """The note for files that were replaced while they had other names."""
    files = counted(count, "full file")
    note = f"Hard links elsewhere, as in a cache, keep {files}. Remove them to free the space."
    return [note] if count else []
