"""Pack the GPU code of one unpacked package, and make the .debs of its parts."""

import os
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from debgen.base import names
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.formats import debbuild
from debgen.formats.model import Progress
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import manifest, overrides, portable, staging
from debgen.packs.cutter import PackDestination, Settings
from debgen.packs.split import SplitResult, split
from debgen.repository.controls import ORIGINAL_FIELD, Controls
from debgen.repository.state import ConvertOptions
from debgen.repository.unpack import Unpacked

# What dh_installdocs and dh_installchangelogs give to every package of a source.
_FOR_EVERY_PACKAGE = ("copyright", "changelog*", "NEWS.Debian.gz")
_ORIGINAL_FIELD_OVERRIDE = f"""\
# This field names the package that debgen converted, for the way back to it.
unknown-field {ORIGINAL_FIELD}
"""


@dataclass(frozen=True)
class Parts:
    """A package's trees, once its GPU code has been packed."""

    library: PackDestination
    groups: Mapping[Group, PackDestination]  # those that have code, and that the user wants
    result: SplitResult
    size_before: int

    @property
    def has_changed(self) -> bool:
        return bool(self.result.cut_files or self.result.data_files)

    @property
    def group_targets(self) -> dict[str, tuple[Target, ...]]:
        return {group.name: tuple(t) for group, t in self.result.allocation.groups.items()}

    def saving(self) -> int:
        """The bytes that a machine saves which needs the largest group."""
        largest = max((_size(group.root) for group in self.groups.values()), default=0)
        return self.size_before - _size(self.library.root) - largest


def _size(root: Path) -> int:
    return sum(path.lstat().st_size for path in root.rglob("*") if not path.is_dir())


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def chosen_groups(archmap: ArchMap, options: ConvertOptions) -> list[Group]:
    """The groups to split into. A joined group that is asked for takes the place of its parts."""
    if not options.split:
        return []
    named = [archmap.group(name) for name in options.only_groups]
    displaced: set[str] = set()
    for group in named:
        displaced.update(group.joins)
        for other in named:
            if other.name in group.joins:
                raise UserError(f"{group.name} includes {other.name}", remedy="name only one")
    usable = [group for group in archmap.groups.values() if group in named or not group.joins]
    return [group for group in usable if group.name not in displaced]


def cut(
    package: str, root: Path, options: ConvertOptions, archmap: ArchMap, progress: Progress | None
) -> Parts:
    """The other packages' trees are made beside `root`."""

    def is_wanted(group: Group) -> bool:
        return not options.only_groups or group.name in options.only_groups

    def destination(name: str, wanted: bool) -> PackDestination:
        (root.parent / name).mkdir(exist_ok=True)
        debug_root = root.parent / f"{name}_debug" if options.dbgsym and wanted else None
        return PackDestination(name, root.parent / name, debug_root)

    groups = {}
    for group in chosen_groups(archmap, options):
        groups[group] = destination(names.group_package(package, group.name), is_wanted(group))
    library, size_before = destination(package, wanted=True), _size(root)
    settings = Settings(compress=options.compress, keep_debug=options.keep_debug, threads=_cores())
    result = split(root, library, groups, archmap, settings, behind_links=True, progress=progress)
    made = {group: groups[group] for group in result.allocation.groups if is_wanted(group)}
    return Parts(library, made, result, size_before)


def build(parts: Parts, controls: Controls, unpacked: Unpacked, directory: Path) -> None:
    """Write the .debs into `directory`."""
    library = parts.library
    if parts.result.allocation.groups:
        _add_manifest(parts, unpacked.fields["Architecture"])
        if names.GPU_FIELD not in unpacked.fields:
            _add_override(library.root, library.package, overrides.GPU_FIELD)
    others = _other_trees(parts, controls)
    _refuse_taken_names(unpacked.fields, [fields["Package"] for fields in others.values()])

    def write(tree: Path) -> None:
        output = directory / debbuild.file_name(others[tree])
        debbuild.build(tree, others[tree], output, mtime=unpacked.mtime)

    fields = controls.library()
    write_library(library.root, fields, unpacked, directory / debbuild.file_name(fields))
    with ThreadPoolExecutor(_cores()) as pool:
        list(pool.map(write, others))


def write_library(
    root: Path,
    fields: Stanza,
    unpacked: Unpacked,
    output: Path,
    compression: str = debbuild.DEFAULT_COMPRESSION,
) -> None:
    """The package that takes the original's place, with its owners, modes and links."""
    _add_override(root, fields["Package"], _ORIGINAL_FIELD_OVERRIDE)
    unpacked.restore_links(root)
    debbuild.build(
        root, fields, output, headers=unpacked.headers, mtime=unpacked.mtime,
        compression=compression,
    )  # fmt: skip


def _other_trees(parts: Parts, controls: Controls) -> dict[Path, Stanza]:
    """Complete the tree of every package but the library's, and give each one's control fields."""
    library, scratch = parts.library, parts.library.root.parent
    trees = {}
    for group, destination in parts.groups.items():
        trees[destination.root] = controls.group(group)
        _add_override(destination.root, destination.package, overrides.GPU_FIELD)
    if parts.groups:
        trees[scratch / names.all_groups(library.package)] = controls.all_groups()

    debug_trees = {}
    for owner in (library, *parts.groups.values()):
        if owner.debug_root and owner.debug_root.exists():
            debug_trees[owner.debug_root] = fields = controls.debug(owner.package)
            (owner.debug_root / "usr/share/doc").mkdir(parents=True)
            (owner.debug_root / "usr/share/doc" / fields["Package"]).symlink_to(owner.package)

    made = [fields["Package"] for fields in (*trees.values(), *debug_trees.values())]
    for name in controls.old_parts:
        if name not in made:
            trees[scratch / f"{name}_empty"] = controls.transitional(name)
    for tree, fields in trees.items():
        _add_documentation(library, tree, fields["Package"])
    return trees | debug_trees


def _add_manifest(parts: Parts, architecture: str) -> None:
    library, home = parts.library, parts.result.allocation.home
    files = manifest.packs_files(
        library.package, portable.triplet_of(architecture), parts.group_targets, home
    )
    for path, text in files.items():
        staging.write_text(library.root, path, text)


def _add_override(tree: Path, package: str, override: str) -> None:
    path = f"{overrides.DIRECTORY}/{package}"
    staging.write_text(tree, path, f"{staging.read_text(tree, path)}\n{override}".lstrip())


def _refuse_taken_names(original: Stanza, new_names: Sequence[str]) -> None:
    for name in original.related_names("Pre-Depends", "Depends", "Recommends", "Suggests"):
        if name in new_names:
            cause = f"{original.package} needs another package that is called {name}"
            raise UserError(cause, remedy="convert it with --no-split")


def _add_documentation(library: PackDestination, tree: Path, name: str) -> None:
    """Every package needs its licence, and a part may outlive its version of the library."""
    source, copy = library.root / "usr/share/doc" / library.package, tree / "usr/share/doc" / name
    copy.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        copy.symlink_to(library.package)
        return
    copy.mkdir()
    for pattern in _FOR_EVERY_PACKAGE:
        for file in source.glob(pattern):
            if file.is_file():
                shutil.copyfile(file, copy / file.name)
