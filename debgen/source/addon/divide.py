"""dh_debgen_installdeb: divide each split package, now that debhelper has finished with it."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from debgen.base import deb822, names, relations, textfile
from debgen.packs import manifest, staging
from debgen.packs.allocation import Allocation
from debgen.packs.cutter import PackDestination
from debgen.packs.divide import divide
from debgen.packs.relations import Dependencies
from debgen.packs.split import SplitResult, move_data_files
from debgen.source.addon import substvars
from debgen.source.addon.build import BinaryPackage, CutNotes, RunningBuild, StagedSplit
from debgen.source.addon.cut import link_debug_documentation

# The lists that dh_strip leaves for dh_gencontrol, beside a -dbgsym package's directory, with
# their separators. The second becomes Breaks and Replaces.
_BUILD_IDS = ("dbgsym-build-ids", " ")
_MIGRATION = ("dbgsym-migration", ", ")


def run(build: RunningBuild) -> Iterator[str]:
    """Yields the lines for the build log."""
    allocations: dict[str, Allocation] = {}
    for name, split in build.splits.items():
        done = split.library.notes / "divided"
        if not split.library.selected or done.exists():
            continue
        result = _divide_package(build, split)
        allocations[name] = result.allocation
        for notice in (*result.notices, *_leave_out_empty_groups(split, result.allocation)):
            yield f"{name}: {notice}"
        _touch(done)
    # One split package may depend on another, as a test program does on its library.
    for name, allocation in allocations.items():
        split = build.splits[name]
        dependencies = _split_dependencies(build, split.library)
        substvars.write_for_split(split, allocation, build.settings, dependencies)
        _replace_earlier_debug_packages(split, build.settings.earlier)
    for name in build.settings.splits.keys() - build.splits.keys():
        if name in build.packages and build.packages[name].selected:
            substvars.write_for_whole(build.packages[name])


def _divide_package(build: RunningBuild, split: StagedSplit) -> SplitResult:
    library = split.library
    notes = CutNotes.load(library)
    groups = {}
    for group in build.settings.splits[library.name]:
        if group.name in notes.groups:
            package = build.packages[names.group_package(library.name, group.name)]
            groups[group] = PackDestination(package.name, package.root, None)
    exclude = (*notes.exclude, *build.excluded_paths(library))
    result = move_data_files(
        library.root, split.common.name, groups, notes.targets, build.settings.archmap, exclude
    )
    roots = {group: destination.root for group, destination in groups.items()}
    divide(library.name, library.root, split.common.root, roots, result.allocation, build.triplet)
    _move_debug_symbols(library, split.common)
    return result


def _move_debug_symbols(library: BinaryPackage, common: BinaryPackage) -> None:
    if not library.debug_root.is_dir():
        return
    for member in staging.leaves(staging.members(library.debug_root)):
        if not member.path.startswith("usr/share/doc/"):
            staging.move(member.path, library.debug_root, common.debug_root)
    shutil.rmtree(library.debug_root)
    link_debug_documentation(common)

    for name, separator in (_BUILD_IDS, _MIGRATION):
        note = library.debug_root.with_name(name)
        _add_to_note(common.debug_root.with_name(name), textfile.read_or_empty(note), separator)
        note.unlink(missing_ok=True)


def _replace_earlier_debug_packages(split: StagedSplit, earlier: Collection[str]) -> None:
    """Debug files move between packages as their code does, and keep their paths."""
    name, separator = _MIGRATION
    for package in (split.common, *split.all_groups):
        if package.debug_root.is_dir():
            replaced = relations.names(substvars.read(package)[substvars.REPLACES])
            holders = [
                names.dbgsym(one) for one in (split.library.name, *replaced) if one in earlier
            ]
            clauses = ", ".join(f"{holder} (<< {substvars.VERSION})" for holder in holders)
            _add_to_note(package.debug_root.with_name(name), clauses, separator)


def _add_to_note(path: Path, text: str, separator: str) -> None:
    parts = [part.strip() for part in (textfile.read_or_empty(path), text) if part.strip()]
    if parts:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(separator.join(parts) + "\n")


def _leave_out_empty_groups(split: StagedSplit, allocation: Allocation) -> Iterator[str]:
    filled = {names.group_package(split.library.name, group.name) for group in allocation.groups}
    empty = [package for package in split.all_groups if package.name not in filled]
    for package in empty:
        _touch(package.notes / "left-out")  # for dh_debgen_builddeb
    if empty:
        yield f"left out, as they got no code: {', '.join(package.name for package in empty)}"


def _split_dependencies(build: RunningBuild, library: BinaryPackage) -> Dependencies:
    """The split libraries that the package cannot do without."""
    control = textfile.read_or_empty(Path("debian/control"))
    stanza = next(stanza for stanza in deb822.stanzas(control) if stanza.package == library.name)
    linked = relations.parse(substvars.read(library).get(substvars.SHLIBS, ""))
    found = {}
    for clause in (*stanza.clauses("Depends"), *linked):
        if len(clause.names) != 1 or clause.names == (library.name,):
            continue
        (name,) = clause.names
        # A library of this source is in the build, and any other is a build dependency.
        if name in build.splits:
            root = build.splits[name].common.root
        elif name not in build.packages:
            root = Path("/")
        else:
            continue
        path = root / manifest.DIRECTORY / name / build.triplet / manifest.GROUPS_FILE
        if path.is_file():
            found[name] = manifest.parse_groups(textfile.read_or_empty(path))
    return found


def _touch(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
