"""Take the GPU code out of a staged package, and give it to the packages of its groups."""

import filecmp
import hashlib
import posixpath
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from debgen.base.errors import UserError
from debgen.formats import scan, tensilefile
from debgen.formats.model import Member, Progress
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import datafiles, paths, staging
from debgen.packs.allocation import Allocation, allocate
from debgen.packs.cutter import CutFile, PackDestination, Settings
from debgen.packs.packing import pack_tree, some_paths


@dataclass(frozen=True)
class SplitResult:
    allocation: Allocation = field(default_factory=Allocation)
    cut_files: tuple[CutFile, ...] = ()
    data_files: Mapping[str, Group] = field(default_factory=dict)  # those that moved, by old path
    notices: tuple[str, ...] = ()


def split(
    root: Path,
    home: PackDestination,
    groups: Mapping[Group, PackDestination],
    archmap: ArchMap,
    settings: Settings,
    exclude: Collection[str] = (),
    *,
    behind_links: bool = False,
    progress: Progress | None = None,
) -> SplitResult:
    """Pack the tree, and move its per-ISA data files to their groups.

    Host code, shared data and the packs that no group takes stay in `root`.
    """
    packed = pack_tree(
        root, home, archmap, settings, groups=groups, exclude=exclude, progress=progress
    )
    targets = packed.allocation.targets
    data = move_data_files(
        root, home.package, groups, targets, archmap, exclude, behind_links=behind_links
    )
    notices = packed.notices + data.notices
    return SplitResult(data.allocation, packed.cut_files, data.data_files, notices)


def move_data_files(
    root: Path,
    home_package: str,
    groups: Mapping[Group, PackDestination],
    cut_targets: Collection[Target],
    archmap: ArchMap,
    exclude: Collection[str] = (),
    *,
    behind_links: bool = False,
) -> SplitResult:
    """The second half of split(). Its allocation is that of the package as a whole.

    A compressed Tensile file leaves a link at its path. Other files keep their paths in the group's
    package, unless `behind_links` asks for links to them too.

    The add-on runs this later than the first half, so that debhelper, and the maintainer's
    overrides of it, find the data files where they were installed.
    """
    if not groups:
        return SplitResult(allocate(cut_targets, (), archmap))
    members = staging.members(root)
    # A group's package stands for the whole library. Data alone must not make one for GPUs that
    # the linked code does not run on.
    takers = allocate(cut_targets, groups, archmap).groups if cut_targets else groups
    plan = datafiles.plan(members, takers, archmap, set(exclude))
    files = {member.path for member in members if member.kind in ("file", "hardlink")}
    moved = {}
    for path, group in plan.owners.items():
        if path in files and (behind_links or _is_compressed(root / path)):
            _move_behind_link(path, root, groups[group])
        elif behind_links:
            continue
        else:
            staging.move(path, root, groups[group].root)
        moved[path] = group
    staging.remove_emptied_directories(root, moved, keep=plan.link_targets)

    if cut_targets:
        allocation = allocate(cut_targets, groups, archmap)
    else:
        allocation = _allocate_data(members, moved, groups, archmap)
    notices = []
    if plan.linked:
        notices.append(f"kept in {home_package}, where links need them: {some_paths(plan.linked)}")
    if allocation.home:
        listed = " ".join(map(str, allocation.home))
        notices.append(f"{listed} went into {home_package}, for want of a group's package")
    return SplitResult(allocation, (), moved, tuple(notices))


def _is_compressed(file: Path) -> bool:
    with open(file, "rb") as opened:
        return tensilefile.is_tensile_file(opened.read(scan.HEAD_SIZE))


def _move_behind_link(path: str, root: Path, destination: PackDestination) -> None:
    """The link lets programs list the file, and names its package when it dangles.

    The new name comes from the contents, so a link never leads to another version's file. It is
    short enough for ext4 to keep the link in its inode.
    """
    source = root / path
    with open(source, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:10]
    name = f"{digest}.zst" if _is_compressed(source) else f"{digest}-{source.name}"
    top = paths.directory(path).partition(f"{paths.DIRECTORY}/")[0]
    new_path = posixpath.join(top, paths.DIRECTORY, destination.package, name)

    stored = staging.inside(destination.root, new_path)
    staging.make_parents(destination.root, new_path)
    if not stored.exists():
        shutil.move(source, stored)
    elif filecmp.cmp(source, stored, shallow=False):
        source.unlink()
    else:
        raise UserError(f"another file is at {new_path}", path=source, remedy="exclude this one")
    source.symlink_to(paths.seen_from(path, new_path))


def _allocate_data(
    members: Iterable[Member], owners: Mapping[str, Group], groups: Collection[Group],
    archmap: ArchMap,
) -> Allocation:  # fmt: skip
    """Where a package has no linked GPU code, its data files say which GPUs it serves."""
    named = {t for member in members for t in datafiles.targets_of(member.path, archmap)}
    filled = set(owners.values())
    return allocate(named, [group for group in groups if group in filled], archmap)
