"""Make the .debs of one converted package, with the add-on's own split() and divide()."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from debgen.base import deb822, names, textfile
from debgen.base.errors import UserError
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import overrides, staging
from debgen.packs.cutter import PackDestination, Settings
from debgen.packs.divide import divide
from debgen.packs.split import SplitResult, split
from debgen.repository import assemble, tools
from debgen.repository.controls import (
    ORIGINAL_FIELD,
    WATCHER_PACKAGE,
    Controls,
    Fields,
    SplitDependency,
)
from debgen.repository.unpack import Unpacked

# What dh_installdocs and dh_installchangelogs give to every package of a source.
_FOR_EVERY_PACKAGE = ("copyright", "changelog*", "NEWS.Debian.gz")


@dataclass(frozen=True)
class ConvertOptions:
    """All that the user chooses and that shapes the packages."""

    split: bool = True
    only_groups: tuple[str, ...] = ()  # none: all
    keep_debug: bool = False
    dbgsym: bool = True
    compress: bool = True


@dataclass(frozen=True)
class Parts:
    """A package's trees, once its GPU code has been cut out."""

    package: str
    root: Path
    home: PackDestination
    groups: Mapping[Group, PackDestination] = field(default_factory=dict)
    result: SplitResult = field(default_factory=SplitResult)

    @property
    def has_changed(self) -> bool:
        return bool(self.result.cut_files or self.result.data_files)

    @property
    def group_targets(self) -> dict[str, tuple[Target, ...]]:
        return {group.name: tuple(t) for group, t in self.result.allocation.groups.items()}

    def saving(self) -> int:
        """The bytes that a machine saves which needs the largest group."""
        cut = sum(file.size_before - file.size_after for file in self.result.cut_files)
        moved = sum(
            (self.groups[g].root / p).lstat().st_size for p, g in self.result.data_files.items()
        )
        largest = max((_size(group.root) for group in self.groups.values()), default=0)
        return cut + moved - largest


def _size(root: Path) -> int:
    return sum(path.lstat().st_size for path in root.rglob("*") if not path.is_dir())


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
    wanted = [g for g in archmap.groups.values() if g in named or not g.joins]
    return [group for group in wanted if group.name not in displaced]


def _is_wanted(group: Group, options: ConvertOptions) -> bool:
    return not options.only_groups or group.name in options.only_groups


def cut(package: str, root: Path, options: ConvertOptions, archmap: ArchMap) -> Parts:
    """The other packages' trees are made beside `root`."""

    def destination(name: str, tree: Path, wanted: bool = True) -> PackDestination:
        tree.mkdir(exist_ok=True)
        debug_root = root.parent / f"{name}.debug" if options.dbgsym and wanted else None
        return PackDestination(name, tree, debug_root)

    groups = {}
    for group in chosen_groups(archmap, options):
        name = names.group_package(package, group.name)
        groups[group] = destination(name, root.parent / name, _is_wanted(group, options))
    home = destination(names.common(package) if groups else package, root)
    settings = Settings(compress=options.compress, keep_debug=options.keep_debug, threads=2)
    return Parts(package, root, home, groups, split(root, home, groups, archmap, settings))


def build(
    parts: Parts, unpacked: Unpacked, version: str, dependencies: Mapping[str, SplitDependency],
    options: ConvertOptions, archmap: ArchMap, directory: Path,
) -> None:  # fmt: skip
    """Write the .debs into `directory`. The trees are used up."""
    original = deb822.first_stanza(textfile.decode_lossy(unpacked.control))
    allocation, needs_loader = parts.result.allocation, bool(parts.result.cut_files)
    controls = Controls(original, version, allocation, dependencies, archmap, needs_loader)
    headers = dict(unpacked.headers)
    trees: dict[Path, Fields] = {}
    if parts.groups:
        common_root = parts.root.parent / parts.home.package
        common_root.mkdir()
        roots = {group: destination.root for group, destination in parts.groups.items()}
        triplet = tools.triplet(original["Architecture"])
        divide(parts.package, parts.root, common_root, roots, allocation, triplet)
        trees[common_root] = controls.common()
        for group in allocation.groups:
            if _is_wanted(group, options):
                trees[roots[group]] = controls.group(group)
        for tree, fields in trees.items():
            _add_documentation(parts.root, parts.package, tree, fields["Package"])
        trees[parts.root] = controls.metapackage()
    else:
        trees[parts.root] = controls.unsplit()

    for owner in (parts.home, *parts.groups.values()):
        if owner.debug_root and owner.debug_root.exists():
            trees[owner.debug_root] = fields = controls.debug(owner.package)
            (owner.debug_root / "usr/share/doc").mkdir(parents=True)
            (owner.debug_root / "usr/share/doc" / fields["Package"]).symlink_to(owner.package)

    _refuse_taken_names(original, [fields["Package"] for fields in trees.values()])
    for tree, fields in trees.items():
        if ORIGINAL_FIELD in fields:
            _explain_to_lintian(tree, fields["Package"])
        assemble.build(tree, fields, headers, unpacked.mtime, directory)
        shutil.rmtree(tree)


def _explain_to_lintian(tree: Path, package: str) -> None:
    path = f"{overrides.DIRECTORY}/{package}"
    override = f"# {WATCHER_PACKAGE} reads this field.\nunknown-field {ORIGINAL_FIELD}\n"
    staging.write_text(tree, path, f"{staging.read_text(tree, path)}\n{override}".lstrip())


def _refuse_taken_names(original: deb822.Stanza, new_names: list[str]) -> None:
    for name in original.related_names("Pre-Depends", "Depends", "Recommends", "Suggests"):
        if name in new_names:
            cause = f"{original.package} needs another package that is called {name}"
            raise UserError(cause, remedy="convert it with --no-split")


def _add_documentation(root: Path, package: str, tree: Path, name: str) -> None:
    """A part can be installed without the metapackage, so it needs the licence too."""
    source, copy = root / "usr/share/doc" / package, tree / "usr/share/doc" / name
    copy.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        # It leads to the directory of a package that -common, and so each part, depends on.
        copy.symlink_to(source.readlink().name)
        return
    copy.mkdir()
    for pattern in _FOR_EVERY_PACKAGE:
        for file in source.glob(pattern):
            if file.is_file():
                shutil.copyfile(file, copy / file.name)
