"""dh_debgen: pack each package's tree. Its files stay where they are."""

from collections.abc import Iterator
from dataclasses import replace

from debgen.base import names
from debgen.base.wording import counted
from debgen.gpus.needs.coverage import in_order
from debgen.packs.cut import debugfile
from debgen.packs.cutter import PackDestination
from debgen.packs.packing import pack_tree
from debgen.source.addon import substvars
from debgen.source.addon.build import BinaryPackage, CutNotes, RunningBuild


def run(build: RunningBuild) -> Iterator[str]:
    """Yields the lines for the build log."""
    for package in build.packages.values():
        if package.selected:
            for notice in _cut_package(build, package):
                yield f"{package.name}: {notice}"


def _cut_package(build: RunningBuild, package: BinaryPackage) -> Iterator[str]:
    split = build.splits.get(package.name)
    group_packages = split.groups if split else {}
    # Device debug information follows the host's. dh_strip has made no such directory for
    # noautodbgsym, --no-automatic-dbgsym or Architecture: all.
    has_dbgsym = package.debug_root.is_dir()

    def destination(name: str, staged: BinaryPackage) -> PackDestination:
        return PackDestination(name, staged.root, staged.debug_root if has_dbgsym else None)

    home = destination(split.common.name if split else package.name, package)
    groups = {group: destination(own.name, own) for group, own in group_packages.items()}
    settings = build.settings.packing
    if build.nostrip:
        settings = replace(settings, keep_debug=True)
    exclude = build.excluded_paths(package)
    archmap = build.settings.archmap
    result = pack_tree(package.root, home, archmap, settings, groups=groups, exclude=exclude)
    # dh_strip --dbg-package puts the debug files into another package.
    debug_roots = [package.debug_root, *(other.root for other in build.packages.values())]
    for file in result.cut_files:
        debugfile.follow_the_cut(package.root / file.path, debug_roots)

    # An override may run dh_debgen twice, and the second run finds the files cut.
    earlier = CutNotes.load(package)
    targets = tuple(in_order(archmap, {*earlier.targets, *result.allocation.targets}))
    CutNotes(targets, tuple(group.name for group in groups), exclude).save(package)
    for own in group_packages.values():
        link_debug_documentation(own)
    if compressed := len(result.changes) - len(result.cut_files):
        yield f"compressed {counted(compressed, 'file')} of Tensile's"
    if result.allocation.targets:
        listed = " ".join(map(str, targets))
        substvars.update(package, {substvars.ARCHITECTURE: listed})
        yield f"cut {counted(len(result.cut_files), 'file')}, with code for {listed}"
    yield from result.notices


def link_debug_documentation(package: BinaryPackage) -> None:
    """As dh_strip does, if the package has a -dbgsym."""
    link = package.debug_root / "usr/share/doc" / names.dbgsym(package.name)
    if package.debug_root.is_dir() and not link.is_symlink():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(package.name)
