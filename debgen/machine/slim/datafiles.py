"""Which whole files go: those of a kernel library, and packs, that are for other GPUs."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from debgen.formats import kernelfiles
from debgen.formats.kernelfiles import KernelFile
from debgen.formats.model import Member
from debgen.formats.target_id import GENERIC_NAME, ISA_NAME, Target
from debgen.gpus.archmap import ArchMap
from debgen.machine.slim.choice import Chooser
from debgen.packs import paths

_PACKS = "packs"
_PACK_PATH = re.compile(
    rf"(?P<directory>(?:.*/)?{paths.DIRECTORY}/.+/)"
    rf"(?P<isa>{GENERIC_NAME}|{ISA_NAME})(?P<sramecc>-sramecc[+-])?(?P<xnack>-xnack[+-])?"
    r"\.(?:pack|debug)"
)


def recognise(path: str, archmap: ArchMap) -> KernelFile | None:
    """None for every path that slim must not delete."""
    if match := _PACK_PATH.fullmatch(path):
        features = [match[name][1:] for name in ("sramecc", "xnack") if match[name]]
        target = Target.parse(":".join([match["isa"], *features]))
        return KernelFile(_PACKS, (target,), match["directory"], True)
    return kernelfiles.recognise(path, archmap)


def removable(
    members: Collection[Member],
    archmap: ArchMap,
    chooser: Chooser,
    is_excluded: Callable[[str], bool],
    keep_unmatched: bool,
) -> set[str]:
    """The paths of other GPUs, less whatever the paths that stay still need."""
    foreign = _for_other_gpus(members, archmap, chooser, keep_unmatched)
    going = {path for path in foreign if not is_excluded(path)}
    going -= _behind_remaining_links(members, going)
    for member in members:
        if going and member.path not in going:
            going.difference_update(_parents(member.path))
    return going


def _for_other_gpus(
    members: Collection[Member], archmap: ArchMap, chooser: Chooser, keep_unmatched: bool
) -> Iterator[str]:
    directories: dict[str, dict[str, KernelFile]] = defaultdict(dict)
    for member in members:
        if found := recognise(member.path, archmap):
            directories[found.directory][member.path] = found
    for files in directories.values():
        kept = chooser.keep(target for file in files.values() for target in file.targets)
        if keep_unmatched and not kept:
            continue
        for path, file in files.items():
            # A pack need not have every bundle, so a fallback's pack may fill its gaps.
            fills_gaps = file.library == _PACKS and chooser.could_use(file.targets[0])
            if kept.isdisjoint(file.targets) and not fills_gaps:
                yield path


def _behind_remaining_links(members: Collection[Member], going: Collection[str]) -> set[str]:
    """Matched by name alone, because the way there may lead through links to directories."""
    by_name: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        if member.path in going:
            by_name[posixpath.basename(member.path)].append(member)
    needed: set[str] = set()
    links = [member for member in members if member.link and member.path not in going]
    while links:
        name = posixpath.basename(links.pop().link.rstrip("/"))
        for target in by_name.pop(name, []):
            reached = [target]
            if target.kind == "directory":
                reached += [m for m in members if m.path.startswith(f"{target.path}/")]
            needed.update(member.path for member in reached)
            links += [member for member in reached if member.link]
    return needed


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
