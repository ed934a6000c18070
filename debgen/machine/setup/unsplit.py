"""Pack an installed package where it lies. It keeps its name, and dpkg is not told."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.formats import debbuild, tree
from debgen.formats.model import Member, ProgressDisplay
from debgen.formats.stub import Remedy
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.machine import dpkg, installed
from debgen.machine.dpkg import InstalledPackage
from debgen.machine.setup import fetching
from debgen.machine.setup.settings import gpus_to_keep
from debgen.machine.setup.stamp import GPU_WORDS
from debgen.machine.setuprecord import SetupSettings, SlimmedPackage
from debgen.packs import cutter, packing, table
from debgen.packs.packing import PackedTree

ROOT = "/"

_MOST_THREADS = 4  # Each holds a window of up to 128 MiB.
_NOT_FETCHABLE = (
    "apt could not fetch it again to bring code back; run `apt update`, or pass --local if you "
    "keep its .deb"
)


class LeftWhole(UserError):
    """The package is not to be packed, and another try would end the same way."""


def candidates() -> list[InstalledPackage]:
    """The packages that may hold GPU code. A split's groups are the marker's business."""
    found = []
    for package in dpkg.packages(ROOT, "|".join(GPU_WORDS)):
        # The loader is installed for one architecture, and it calls the runtime.
        is_native = package.fields.get("Architecture") in (dpkg.architecture(), "all")
        is_the_runtime = package.name.startswith("libamdhip64")
        if is_native and not (is_the_runtime or installed.is_of_a_group(package.fields)):
            found.append(package)
    return found


@dataclass(frozen=True)
class Staged:
    """A package's new files, which wait in a scratch directory."""

    package: InstalledPackage
    packed: PackedTree
    directory: Path
    entry: SlimmedPackage  # the record of it, once they are in place
    originals: Mapping[str, object]  # the _identity() of each file that they replace

    def is_fresh(self) -> bool:
        """False if the package was upgraded or reinstalled meanwhile."""
        return all(_identity(path) == before for path, before in self.originals.items())


@contextmanager
def staged(
    archmap: ArchMap,
    package: InstalledPackage,
    settings: SetupSettings,
    earlier: SlimmedPackage | None,
    display: ProgressDisplay,
    scratch: str | None = None,
) -> Iterator[Staged]:
    """Pack the package's own files, and change none of them.

    The new files wait on the same file system, unless `scratch` names a directory for a dry run.
    """
    members = list(tree.listed(ROOT, dpkg.files(ROOT, package)))
    before = {member.path: _identity(member.path) for member in members}
    gpus = gpus_to_keep(archmap, settings)
    remedy = Remedy("run: sudo debgen setup", f"run: sudo apt install --reinstall {package.name}")
    threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
    place = os.path.join(scratch or _scratch_place(members), package.name)
    with atomic.scratch_directory(place) as directory:
        with display(f"Packing {package.qualified_name}") as progress:
            packed = packing.pack_tree(
                Path(ROOT),
                cutter.PackDestination(package.name, Path(ROOT), None),
                archmap,
                cutter.Settings(keep_debug=settings.keep_debug, threads=threads, remedy=remedy),
                keep=partial(_kept_targets, archmap, gpus) if gpus else None,
                members=members,
                into=Path(directory),
                progress=progress,
            )
        paths = [change.path for change in packed.changes]
        if paths and not (settings.local or fetching.fetchable([package.qualified_name])):
            raise LeftWhole(_NOT_FETCHABLE)
        # apt could not bring back a file that the administrator put there, or diverted there.
        untouched = [path for path in paths if not (earlier and path in earlier.sizes)]
        if modified := first_modified(package, untouched):
            raise LeftWhole(f"/{modified} is not the file that the package shipped")
        entry = _entry(package, packed, gpus, settings, earlier or SlimmedPackage(package.version))
        yield Staged(package, packed, Path(directory), entry, {p: before[p] for p in paths})


def _kept_targets(
    archmap: ArchMap, gpus: Collection[Target], targets: Collection[Target]
) -> Collection[Target]:
    """With no code for these GPUs it keeps all: they may run it by an override of their own."""
    return table.worth_keeping(archmap, targets, gpus) or targets


def _scratch_place(members: Collection[Member]) -> str:
    """Such as /usr/lib: on the files' own file system, and the same for every run."""
    largest = max(members, key=lambda member: member.size, default=None)
    return os.path.join(ROOT, *Path(largest.path).parent.parts[:2]) if largest else ROOT


def remove_leftovers(entries: Iterable[SlimmedPackage]) -> None:
    """A run that was killed leaves its unfinished files, which can be large."""
    places = {os.path.join(ROOT, os.path.dirname(path)) for e in entries for path in e.sizes}
    for package in candidates():
        places.add(_scratch_place(list(tree.listed(ROOT, dpkg.files(ROOT, package)))))
    for place in places:
        atomic.remove_leftovers(place)


def _identity(path: str) -> object:
    try:
        status = os.lstat(os.path.join(ROOT, path))
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def first_modified(package: InstalledPackage, paths: Iterable[str]) -> str | None:
    """The first of these files whose checksum is not the package's."""
    sums = dpkg.checksums(ROOT, package)
    for path in paths:
        file = Path(ROOT, path)
        if file.is_file() and not file.is_symlink() and debbuild.md5(file) != sums.get(path):
            return path
    return None


def _entry(
    package: InstalledPackage,
    packed: PackedTree,
    gpus: Collection[Target],
    settings: SetupSettings,
    earlier: SlimmedPackage,
) -> SlimmedPackage:
    """`earlier` is of a cut that now goes further, or that was interrupted."""
    sizes, full_sizes, removed = dict(earlier.sizes), dict(earlier.full_sizes), set(earlier.removed)
    for change in packed.changes:
        for path in change.path, *change.other_names:
            if change.size_after is None:
                removed.add(path)
                continue
            if path not in sizes:
                full_sizes[path] = change.size_before
            sizes[path] = change.size_after
    return SlimmedPackage(
        package.version,
        cut_for=tuple(map(str, gpus)),
        dropped=tuple(dict.fromkeys([*earlier.dropped, *map(str, packed.dropped)])),
        stripped=earlier.stripped if earlier.sizes else not settings.keep_debug,
        sizes=sizes,
        removed=tuple(sorted(removed)),
        full_sizes=full_sizes,
    )
