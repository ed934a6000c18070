"""Which data files of a package belong to which group, or to GPUs that are not kept.

A file that stays with the host code costs disk space; one that moves to the wrong group breaks a
GPU. So a file moves only if its name says whose it is, and nothing outside that group needs it.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from debgen.formats import kernelfiles, links
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_OBJECT_SUFFIXES, named_target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import staging
from debgen.packs.cutter import Keep


@dataclass(frozen=True)
class DataPlan:
    owners: Mapping[str, Group]  # by path, the files that move
    linked: tuple[str, ...]  # per-ISA files that stay, for a link from outside their group
    link_targets: frozenset[str]  # paths that a link leads to; such a directory must not vanish


def targets_of(path: str, archmap: ArchMap) -> tuple[Target, ...]:
    """The targets that a per-ISA file or directory serves, or none if it is shared."""
    # Conffiles and documentation are for everyone, whatever they are called.
    if path.startswith(("etc/", "usr/share/doc/")):
        return ()
    if kernel_file := kernelfiles.recognise(path, archmap):
        return kernel_file.targets
    target = named_target(path, archmap) if path.endswith(CODE_OBJECT_SUFFIXES) else None
    return (target,) if target else ()


def plan(
    members: Collection[Member],
    groups: Collection[Group],
    archmap: ArchMap,
    excluded: Collection[str] = (),
) -> DataPlan:
    owners = {}
    for member in staging.leaves(members):
        targets = () if member.path in excluded else targets_of(member.path, archmap)
        # A directory for a family of ISAs can only go to a group that has them all.
        candidates = {archmap.group_of(target.processor, groups) for target in targets}
        if len(candidates) == 1 and (group := candidates.pop()):
            owners[member.path] = group

    needs, link_targets = _needs_of_links(members, archmap)
    linked: list[str] = []
    # A file that has to stay may be a link itself, so go on until nothing changes.
    while stranded := _stranded(needs, owners):
        for path in stranded:
            del owners[path]
        linked += stranded
    return DataPlan(owners, tuple(sorted(linked)), link_targets)


def unwanted(members: Collection[Member], keep: Keep | None, archmap: ArchMap) -> set[str]:
    """The kernel libraries' files that only GPUs which are not kept would open."""
    if keep is None:
        return set()
    directories: dict[str, dict[str, tuple[Target, ...]]] = defaultdict(dict)
    for member in members:
        if found := kernelfiles.recognise(member.path, archmap):
            directories[found.directory][member.path] = found.targets
    going = set()
    for files in directories.values():
        kept = set(keep({target for targets in files.values() for target in targets}))
        going |= {path for path, targets in files.items() if kept.isdisjoint(targets)}

    needs, _ = _needs_of_links(members, archmap)
    # A file that has to stay may be a link itself, so go on until nothing changes.
    while needed := {path for link, path in needs if path in going and link not in going}:
        going -= needed
    return going


def can_be_absent(path: str, archmap: ArchMap) -> bool:
    """Whether a GPU without this file fares well or fails loudly, with no help from the loader.

    MIOpen compiles what it does not find, and AOTriton returns an error.
    """
    found = kernelfiles.recognise(path, archmap)
    return found is not None and found.library in ("MIOpen", "AOTriton")


def _stranded(needs: list[tuple[str, str]], owners: Mapping[str, Group]) -> set[str]:
    """The files that would leave a link behind, or in another group."""
    return {
        needed for link, needed in needs if needed in owners and owners[needed] != owners.get(link)
    }


def _needs_of_links(
    members: Collection[Member], archmap: ArchMap
) -> tuple[list[tuple[str, str]], frozenset[str]]:
    """Pairs of a link and a path that must be installed with it, and where the links end."""
    read_link = links.symlinks(members)
    directories = {member.path for member in members if member.kind == "directory"}
    needs = []
    ends = set()
    for member in members:
        if member.kind == "hardlink":
            # A hard link cannot reach into another package, not even into -common.
            needs += [(member.path, member.link), (member.link, member.path)]
        elif member.kind == "symlink":
            on_the_way, end = links.follow(member.path, read_link)
            if end is None:
                continue
            needs += [(member.path, path) for path in (*on_the_way, end)]
            if end in directories and targets_of(end, archmap):
                below = (other.path for other in members if other.path.startswith(f"{end}/"))
                needs += [(member.path, path) for path in below]
            else:
                ends.add(end)
    return needs, frozenset(ends)
