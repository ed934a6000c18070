"""Put the staged files into the tree that they were made from.

Whatever needs room on the disk comes before the first change, so a full disk changes nothing.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.machine.slim.stage import StagedTree
from debgen.packs import packing, staging


def apply(staged: StagedTree) -> None:
    root, into = staged.root, staged.into
    written, removed = staged.written, staged.removed
    _check_directories(into, {(root / path).parent for path in (*written, *removed)})
    for path in {*written.values(), *staged.loaders}:
        with atomic.writing(root / path):
            atomic.sync(into / path)

    # RECORD comes before the files. If this run is killed, the next still finds files to pack, and
    # gives them the same bytes; it would not notice a RECORD that is behind.
    with ExitStack() as records:
        # The stack names them in reverse order, and the labels are to come before the RECORDs.
        for record, data in reversed(staged.records.items()):
            _write_record(records.enter_context(atomic.new_file(record)), record, data)
        add_loaders(into, staged.loaders, root)
    for part in staged.parts:
        packing.swap(root, into, part)
    staging.remove_emptied_directories(root, removed)


def _check_directories(into: Path, directories: set[Path]) -> None:
    for directory in sorted(directories):
        if not os.access(directory, os.W_OK):
            raise UserError("cannot write here", path=directory, remedy="check its permissions")
        if directory.stat().st_dev != into.stat().st_dev:
            raise UserError(
                "this is on another file system",
                path=directory,
                remedy="leave it out with --exclude, and slim it by itself",
            )


def _write_record(descriptor: int, path: Path, data: bytes) -> None:
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)
    model = path.with_name("RECORD")
    atomic.copy_attributes(model, model.stat(), descriptor)
    os.fsync(descriptor)


def add_loaders_beside_link(link: Path, staged: StagedTree) -> None:
    """A file that is opened through a link in another directory looks for its loader there."""
    if staged.loaders and link.parent.resolve() != staged.root:
        with atomic.scratch_directory(link) as copies:
            for directory in map(os.path.dirname, staged.loaders):
                shutil.copytree(staged.into / directory, Path(copies, directory))
            add_loaders(Path(copies), staged.loaders, link.parent)


def add_loaders(into: Path, loaders: Iterable[str], root: Path) -> None:
    """Nothing uses them yet, so it does no harm if the run ends after this."""
    for path in loaders:
        new, place = into / path, root / path
        with atomic.writing(place):
            if place.parent.is_dir():
                os.rename(new, place)
            else:
                os.rename(new.parent, place.parent)
            atomic.sync(place.parent.parent)
