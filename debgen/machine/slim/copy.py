"""Complete a directory of staged files, so that it is a packed copy of the whole tree."""

import os
import shutil
import stat
from collections.abc import Sequence

from debgen.base import atomic
from debgen.formats.model import Member, Progress
from debgen.machine.slim.stage import StagedTree
from debgen.packs import staging


def complete(staged: StagedTree, members: Sequence[Member], progress: Progress | None) -> None:
    root, into = staged.root, staged.into
    removed = staged.removed
    done, total = 0, sum(member.size for member in members)
    for member in members:
        if member.path not in removed and not os.path.lexists(into / member.path):
            _copy(staged, member)
        done += member.size
        if progress:
            progress(done, total)
    staging.remove_emptied_directories(into, removed)
    for record, data in staged.records.items():
        copy, model = into / record.relative_to(root), record.with_name("RECORD")
        atomic.write_bytes(copy, data)
        atomic.copy_attributes(model, model.stat(), copy)
    # Last, and from the inside out: a directory may be read-only, and filling it sets its time.
    directories = [member.path for member in reversed(members) if member.kind == "directory"]
    for path in (*directories, "."):
        if (into / path).exists():
            atomic.copy_attributes(root / path, (root / path).stat(), into / path)


def _copy(staged: StagedTree, member: Member) -> None:
    source, copy = staged.root / member.path, staged.into / member.path
    status = source.lstat()
    if member.kind == "directory":
        copy.mkdir(0o700)
        return
    if member.kind == "hardlink":
        os.link(staged.into / member.link, copy)
        return
    if member.kind == "other":
        os.mknod(copy, stat.S_IFMT(status.st_mode) | 0o600, status.st_rdev)
    else:
        shutil.copyfile(source, copy, follow_symlinks=False)
    atomic.copy_attributes(source, status, copy)
