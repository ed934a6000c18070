"""Slim an installed package where it lies. It keeps its name, and dpkg is none the wiser."""

import fnmatch
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from debgen.base import atomic, names, relations
from debgen.base.errors import UserError
from debgen.base.textfile import read_or_empty
from debgen.formats import debwriter
from debgen.formats import tree as file_tree
from debgen.formats.model import Progress
from debgen.formats.region import Spool, open_region
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.machine import dpkg
from debgen.machine.dpkg import InstalledPackage
from debgen.machine.setup.hook import GPU_WORDS
from debgen.machine.setuprecord import SetupSettings, SlimmedPackage
from debgen.machine.slim import inplace, tree, verdict
from debgen.machine.slim.choice import Chooser, Request
from debgen.machine.slim.files import Slimmer

ROOT = "/"


def candidates() -> list[InstalledPackage]:
    """The packages that may hold GPU code. A split's groups are the marker's business."""
    found = []
    for package in dpkg.packages(ROOT, "|".join(GPU_WORDS)):
        provided = relations.names(package.fields.get("provides", ""))
        if not any(map(names.is_virtual, provided)):
            found.append(package)
    return found


def is_configured(package: InstalledPackage) -> bool:
    state = package.fields.get("status", "").rpartition(" ")[2]
    return state in ("installed", "triggers-pending", "triggers-awaited")


def is_excluded(package: InstalledPackage, settings: SetupSettings) -> bool:
    """The plan shows libfoo0:amd64, so that is what people copy."""
    spellings = (package.name, package.qualified_name)
    return any(fnmatch.filter(spellings, pattern) for pattern in settings.exclude)


def is_still_cut(package: InstalledPackage, entry: SlimmedPackage) -> bool:
    """Whether any of the entry's changes is left. An upgrade or a reinstall ends them all."""
    if entry.version != package.version:
        return False
    for path in filter(entry.has_changed, dpkg.files(ROOT, package)):
        absolute = os.path.join(ROOT, path)
        if not os.path.lexists(absolute):
            return True
        if os.lstat(absolute).st_size < entry.full_sizes.get(path, 0):
            return True
    return False


def remove_leftovers(entry: SlimmedPackage) -> None:
    """A run that was killed leaves its unfinished files, which can be large, beside the old."""
    for directory in {os.path.dirname(path) for path in entry.sizes}:
        atomic.remove_leftovers(os.path.join(ROOT, directory))


def lacks_wanted_code(archmap: ArchMap, entry: SlimmedPackage, request: Request) -> bool:
    """Whether it lost something that a GPU, for which it was not cut, could use."""
    others = tuple(gpu for gpu in request.all_gpus if str(gpu) not in entry.cut_for)
    chooser = Chooser(archmap, Request(others))
    return any(chooser.could_use(Target.parse(target)) for target in entry.dropped)


def is_up_to_date(entry: SlimmedPackage, request: Request) -> bool:
    """Whether slimming it again could change nothing, which saves reading it."""
    same_gpus = set(entry.cut_for) == set(map(str, request.all_gpus))
    stripped_enough = entry.stripped or not request.strip_debug
    return same_gpus and stripped_enough and entry.is_intact(ROOT)


@dataclass(frozen=True)
class Rehearsal:
    package: InstalledPackage
    entries: tree.TreeEntries
    slimmer: Slimmer

    @property
    def gain(self) -> int:
        return self.slimmer.tally.before - self.slimmer.tally.after

    @property
    def changes_anything(self) -> bool:
        return bool(self.slimmer.tally.shrunk or self.slimmer.tally.removed)

    @property
    def has_own_code(self) -> bool:
        """The code of a cut file may be in other packages."""
        is_cut = any(member.stub for member in self.slimmer.tally.evidence.values())
        return not is_cut and verdict.has_gpu_code(self.slimmer)


@contextmanager
def rehearsing(
    archmap: ArchMap, package: InstalledPackage, request: Request, progress: Progress | None = None
) -> Iterator[Rehearsal]:
    """A dry run on the package's own files, and on nothing else in its directories."""
    entries = []
    for member in file_tree.listed(ROOT, dpkg.files(ROOT, package)):
        entries.append((member, os.lstat(os.path.join(ROOT, member.path))))
    with Spool() as spool:
        slimmer = Slimmer(archmap, request, spool, progress)
        tree.rehearse(ROOT, entries, slimmer)
        yield Rehearsal(package, entries, slimmer)


def slim(
    rehearsal: Rehearsal, earlier: SlimmedPackage | None, record: Callable[[SlimmedPackage], None]
) -> None:
    """`record` comes before the first change, so that --undo knows of it even after a kill."""
    _check_unmodified(rehearsal, earlier)
    entry = _entry(rehearsal)
    record(_merged(earlier, entry) if earlier else entry)
    # A RECORD in a .deb is the package's file like any other, and pip does not manage it.
    inplace.apply(ROOT, rehearsal.entries, rehearsal.slimmer, pip_records=False)


def _check_unmodified(rehearsal: Rehearsal, earlier: SlimmedPackage | None) -> None:
    """apt could not bring back a file that the administrator put there, or diverted there."""
    name = rehearsal.package.qualified_name
    lines = read_or_empty(os.path.join(ROOT, dpkg.DATABASE, "info", f"{name}.md5sums")).splitlines()
    sums = {line[34:]: line[:32] for line in lines}
    tally = rehearsal.slimmer.tally
    removed = [path for path, member in tally.removed.items() if member.kind == "file"]
    paths = [p for p in (*tally.shrunk, *removed) if not (earlier and p in earlier.sizes)]
    done, total = 0, sum(tally.evidence[path].size for path in paths)
    for path in paths:
        with open_region(os.path.join(ROOT, path)) as region:
            if debwriter.md5(region.chunks()) != sums.get(path):
                raise UserError(f"/{path} is not the file that the package shipped")
            done += region.size
        rehearsal.slimmer.progress(done, total)


def _entry(rehearsal: Rehearsal) -> SlimmedPackage:
    slimmer, sizes = rehearsal.slimmer, dict(rehearsal.slimmer.tally.shrunk)
    full_sizes = {path: slimmer.tally.evidence[path].size for path in sizes}
    for member, _ in rehearsal.entries:
        if member.kind == "hardlink" and member.link in sizes:
            sizes[member.path] = sizes[member.link]
            full_sizes[member.path] = full_sizes[member.link]
    return SlimmedPackage(
        version=rehearsal.package.version,
        cut_for=tuple(map(str, slimmer.request.all_gpus)),
        dropped=tuple(map(str, slimmer.lost_targets())),
        stripped=slimmer.request.strip_debug and bool(sizes),
        saved=rehearsal.gain,
        sizes=sizes,
        removed=tuple(sorted(slimmer.tally.removed)),
        full_sizes=full_sizes,
    )


def _merged(earlier: SlimmedPackage, entry: SlimmedPackage) -> SlimmedPackage:
    """For a package that is cut further, or whose cut was interrupted."""
    was_finished = earlier.is_intact(ROOT)
    return replace(
        entry,
        cut_for=tuple(gpu for gpu in entry.cut_for if gpu in earlier.cut_for),
        dropped=tuple(dict.fromkeys(earlier.dropped + entry.dropped)),
        stripped=earlier.stripped or entry.stripped,
        saved=earlier.saved + entry.saved if was_finished else max(earlier.saved, entry.saved),
        sizes={**earlier.sizes, **entry.sizes},
        removed=tuple(sorted({*earlier.removed, *entry.removed})),
        full_sizes={**entry.full_sizes, **earlier.full_sizes},
    )
