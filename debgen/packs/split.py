"""Take the GPU code out of a staged package, and give it to the packages of its groups."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from debgen.base.errors import UserError
from debgen.base.wording import printable
from debgen.formats import elf, scan
from debgen.formats.codeobject import is_code_object
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import datafiles, staging
from debgen.packs.allocation import Allocation, allocate
from debgen.packs.cutter import CutFile, PackDestination, Settings, Uncuttable, cut_file

_MOST_PATHS_IN_A_NOTICE = 3
_WHY_NOT_CUT = {
    "archive": "a static archive's GPU code is copied into the programs that link it",
    "elf": "an object file's GPU code is copied into the programs that link it",
    "bundle": "a program reads such a file by itself, and its name has no ISA",
    "code-object": "a program reads such a file by itself, and its name has no ISA",
}


@dataclass(frozen=True)
class SplitResult:
    allocation: Allocation = field(default_factory=Allocation)
    cut_files: tuple[CutFile, ...] = ()
    data_files: Mapping[str, Group] = field(default_factory=dict)  # those that moved, by path
    notices: tuple[str, ...] = ()


def split(
    root: Path,
    home: PackDestination,
    groups: Mapping[Group, PackDestination],
    archmap: ArchMap,
    settings: Settings,
    exclude: Collection[str] = (),
) -> SplitResult:
    """Cut every linked file under `root`, and move the per-ISA data files to their groups.

    Host code and shared data stay in `root`. Packs that no group takes go to `home`. Paths from
    `root` that match one of the fnmatch patterns in `exclude` are left as they are.
    """
    cut = cut_linked_files(root, home, groups, archmap, settings, exclude)
    roots = {group: destination.root for group, destination in groups.items()}
    data = move_data_files(root, home.package, roots, cut.allocation.targets, archmap, exclude)
    return SplitResult(data.allocation, cut.cut_files, data.data_files, cut.notices + data.notices)


def cut_linked_files(
    root: Path,
    home: PackDestination,
    groups: Mapping[Group, PackDestination],
    archmap: ArchMap,
    settings: Settings,
    exclude: Collection[str] = (),
) -> SplitResult:
    """The first half of split()."""

    def destination_of(target: Target) -> PackDestination:
        group = archmap.group_of(target.processor, groups)
        return groups[group] if group else home

    members = staging.members(root)
    hard_linked = {member.link for member in members if member.kind == "hardlink"}
    excluded = _excluded(members, exclude)
    cut_files = []
    whole: dict[str, list[str]] = {}  # by reason, the files whose GPU code stays in them
    for member in members:
        path = member.path
        if member.kind != "file" or path in excluded:
            continue
        with open(root / path, "rb") as file:
            head = file.read(scan.HEAD_SIZE)
        is_host_elf = head.startswith(elf.MAGIC) and not is_code_object(head)
        if not is_host_elf and (not scan.is_binary(head) or datafiles.targets_of(path, archmap)):
            continue
        try:
            cuttable = is_host_elf and path not in hard_linked
            cut = cut_file(root, path, destination_of, archmap, settings) if cuttable else None
        except Uncuttable as error:
            whole.setdefault(error.cause, []).append(path)
            continue
        if cut:
            cut_files.append(cut)
        elif reason := _why_whole(root / path, path in hard_linked, archmap):
            whole.setdefault(reason, []).append(path)

    targets = [target for cut in cut_files for target in cut.targets]
    notices = [f"not cut: {_some(paths)}: {reason}" for reason, paths in whole.items()]
    return SplitResult(allocate(targets, groups, archmap), tuple(cut_files), {}, tuple(notices))


def _why_whole(file: Path, hard_linked: bool, archmap: ArchMap) -> str | None:
    """The reason why a binary keeps its GPU code, or None if it has none to cut."""
    try:
        binary = scan.read_path(file, archmap).members[0].binary
    except UserError as error:
        return f"it cannot be read ({error.cause})"
    if binary is None or not binary.bundles:
        return None
    if binary.elf and binary.elf.type != "object":
        # Of a linked file that the cutter passed over, there is nothing to say: it is cut already.
        return "it has hard links; make them symbolic" if hard_linked else None
    return _WHY_NOT_CUT.get(binary.kind)


def move_data_files(
    root: Path,
    home_package: str,
    group_roots: Mapping[Group, Path],
    cut_targets: Collection[Target],
    archmap: ArchMap,
    exclude: Collection[str] = (),
) -> SplitResult:
    """The second half of split(). Its allocation is that of the package as a whole.

    The add-on runs this later than the first half, so that debhelper, and the maintainer's
    overrides of it, find the data files where they were installed.
    """
    if not group_roots:
        return SplitResult(allocate(cut_targets, (), archmap))
    members = staging.members(root)
    # A group's package stands for the whole library. Data alone must not make one for GPUs that
    # the linked code does not run on.
    groups = allocate(cut_targets, group_roots, archmap).groups if cut_targets else group_roots
    plan = datafiles.plan(members, groups, archmap, _excluded(members, exclude))
    for path, group in plan.owners.items():
        staging.move(path, root, group_roots[group])
    staging.remove_emptied_directories(root, plan.owners, keep=plan.link_targets)

    if cut_targets:
        allocation = allocate(cut_targets, group_roots, archmap)
    else:
        allocation = _allocate_data(members, plan.owners, group_roots, archmap)
    notices = []
    if plan.linked:
        notices.append(f"kept in {home_package}, where links need them: {_some(plan.linked)}")
    if allocation.home:
        listed = " ".join(map(str, allocation.home))
        notices.append(f"{listed} went into {home_package}, for want of a group's package")
    return SplitResult(allocation, (), plan.owners, tuple(notices))


def _allocate_data(
    members: Iterable[Member], owners: Mapping[str, Group], groups: Collection[Group],
    archmap: ArchMap,
) -> Allocation:  # fmt: skip
    """Where a package has no linked GPU code, its data files say which GPUs it serves."""
    named = {t for member in members for t in datafiles.targets_of(member.path, archmap)}
    filled = set(owners.values())
    return allocate(named, [group for group in groups if group in filled], archmap)


def _excluded(members: Iterable[Member], patterns: Collection[str]) -> set[str]:
    paths = (member.path for member in members)
    return {path for path in paths if any(fnmatchcase(path, pattern) for pattern in patterns)}


def _some(paths: Collection[str]) -> str:
    shown = [printable(path) for path in list(paths)[:_MOST_PATHS_IN_A_NOTICE]]
    others = len(paths) - len(shown)
    return ", ".join(shown) + (f" and {others:,} more" if others else "")
