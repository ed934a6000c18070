"""Find the GPU libraries in a tree, and who put each one there: dpkg, pip or nobody."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.wording import unique
from debgen.formats.listing import Listing
from debgen.formats.model import Member, Scan
from debgen.formats.scan import input_kind, read_files, read_path
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.needs import reach, requirements, tensile
from debgen.gpus.needs.unit import Unit
from debgen.machine import dpkg, installed, runtime, setuprecord
from debgen.machine.doctor import linker
from debgen.machine.doctor.wheels import Wheel
from debgen.machine.dpkg import InstalledPackage
from debgen.machine.installed import SplitLibrary
from debgen.machine.slim import piprecord
from debgen.packs.paths import DIRECTORY as PACKS_DIRECTORY

# Opening every file of every package would take a minute. dpkg's record of one that may hold GPU
# code names HIP, the loader, its ISAs or its group.
_MAY_HOLD_CODE = "|".join(
    ["amdhip64", "hiprtc", "hip-runtime", names.LOADER_PACKAGE, names.GPU_FIELD, names.CODE_PREFIX]
)
_OUTSIDE_DPKG = ("opt", "usr/local")


@dataclass(frozen=True)
class Library:
    """One row of the table: a Debian package with its groups, or a file with its kernel files."""

    name: str
    members: Sequence[Member]
    units: Sequence[Unit]
    suite: Suite | None = None  # of its runtime; None for upstream's rules
    packages: Mapping[str, InstalledPackage] = field(default_factory=dict)  # by the paths they own
    absent: tuple[str, ...] = ()  # paths that dpkg lists, and that are gone
    split: SplitLibrary | None = None
    wheel: Wheel | None = None

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def distinct_packages(self) -> list[InstalledPackage]:
        return list({each.qualified_name: each for each in self.packages.values()}.values())


@dataclass(frozen=True)
class ScannedTree:
    archmap: ArchMap
    environment: Mapping[str, str]
    path: str
    root: str  # the directory that members' paths start from
    is_image: bool  # it has dpkg's database, so commands are for typing inside it
    installed: frozenset[str]  # the names of dpkg's GPU packages, and the marker's
    splits: Mapping[str, SplitLibrary]
    suite: Suite | None
    record: setuprecord.SetupRecord | None
    preferred: Mapping[str, str]  # the kernel directories that variables name
    libraries: Sequence[Library] = ()
    unjudged: Sequence[Member] = ()  # unreadable, damaged or not opened, and of no library

    @property
    def is_this_system(self) -> bool:
        return _is_this_system(self.path)

    @property
    def settings(self) -> setuprecord.SetupSettings:
        """setup's, or else its defaults."""
        return self.record.settings if self.record else setuprecord.SetupSettings()

    def slimmed(self, package: InstalledPackage) -> setuprecord.SlimmedPackage | None:
        return self.record.packages.get(package.qualified_name) if self.record else None

    def on_disk(self, path: str) -> str:
        return os.path.abspath(os.path.join(self.root, path))

    def as_typed(self, path: str) -> str:
        """A member's path, for a command."""
        return f"/{path}" if self.is_image else self.on_disk(path)


def _is_this_system(path: str) -> bool:
    return os.path.realpath(path) == "/"


def is_a_system(path: str) -> bool:
    return os.path.isfile(os.path.join(path, dpkg.DATABASE, "status"))


def read_tree(
    path: str,
    archmap: ArchMap,
    scan: Scan,
    environment: Mapping[str, str],
    named_suite: Suite | None = None,
    *,
    only: Collection[str] | None = None,
) -> ScannedTree:
    """All of `path`, but of this system only dpkg's GPU packages, /opt and /usr/local.

    With `only`, just dpkg's packages of these libraries are read, or of all if it is empty.
    """
    if input_kind(path) in ("deb", "wheel"):
        raise UserError("this is not installed", path=path, remedy="ask `debgen inspect --gpu`")
    root = path if os.path.isdir(path) else os.path.dirname(path) or "."
    is_image = is_a_system(path)
    packages = _gpu_packages(path) if is_image else []
    splits = installed.split_libraries(root) if is_image else {}
    families: dict[str, dict[str, InstalledPackage]] = defaultdict(dict)
    for package in packages:
        name = _library_name(archmap, package, splits)
        if not only or name in only:
            families[name].update(dict.fromkeys(dpkg.files(path, package), package))

    owned = dict.fromkeys(file for family in families.values() for file in family)
    if only is not None:
        members = read_files(root, owned, archmap, scan)
    elif _is_this_system(path):
        members = _read_likely_places(root, owned, archmap, scan)
    else:
        members = list(read_path(path, archmap, scan).members)
    preferred = _preferred_directories(root, is_image, environment)
    members = reach.completed(root, members, archmap, scan, is_image=is_image, preferred=preferred)
    members = [member for member in members if not _is_for_linking(member)]

    tree = ScannedTree(
        archmap,
        environment,
        path,
        root,
        is_image,
        installed=frozenset(package.name for package in packages),
        splits=splits,
        suite=named_suite or (runtime.find_suite(archmap, path) if is_image else None),
        record=setuprecord.read(path) if is_image else None,
        preferred=preferred,
    )
    files = {member.path: member for member in members if member.kind != "directory"}
    upstreams = _units(tree, members, named_suite)
    debians = upstreams if tree.suite is named_suite else _units(tree, members, tree.suite)
    libraries = []
    for name, owners in sorted(families.items()):
        is_amds = any(path.startswith("opt/") for path in owners)  # They bring their own runtime.
        units, suite = (upstreams, named_suite) if is_amds else (debians, tree.suite)
        library = _packaged(tree, name, owners, files, units, suite)
        if _is_to_be_judged(archmap, library):
            libraries.append(library)
    if only is None:
        loose = [unit for unit in upstreams if _main_file(unit) not in owned]
        libraries += _unpackaged(tree, files, loose, named_suite)
    return replace(tree, libraries=libraries, unjudged=_unjudged(members, libraries))


def _preferred_directories(
    root: str, is_image: bool, environment: Mapping[str, str]
) -> dict[str, str]:
    start = "/" if is_image else os.path.realpath(root)
    return {
        name: os.path.relpath(environment[name] or "/", start)
        for name in tensile.VARIABLES.values()
        if name in environment
    }


def _unjudged(members: Sequence[Member], libraries: Sequence[Library]) -> list[Member]:
    """What is damaged, and what may have its code in AMD's .kpack files, which are not opened."""
    judged = {member.path for library in libraries for member in library.members}
    return [
        member
        for member in members
        if member.path not in judged and (member.error or (member.binary and member.binary.kpacked))
    ]


def _gpu_packages(root: str) -> list[InstalledPackage]:
    """Those that may hold GPU code, and the others of their sources, which may hold its data."""

    def source(package: InstalledPackage) -> str:
        return package.fields.get("source", package.name).partition(" ")[0]

    sources = {source(package) for package in dpkg.packages(root, _MAY_HOLD_CODE)}
    return [
        package
        for package in dpkg.packages(root)
        if source(package) in sources and not package.name.endswith(("-doc", "-dbgsym"))
    ]


def _read_likely_places(
    root: str, owned: Iterable[str], archmap: ArchMap, scan: Scan
) -> list[Member]:
    members = {member.path: member for member in read_files(root, owned, archmap, scan)}
    for place in _OUTSIDE_DPKG:
        if os.access(os.path.join(root, place), os.R_OK | os.X_OK):
            for member in read_path(os.path.join(root, place), archmap, scan).members:
                path = posixpath.normpath(f"{place}/{member.path}")
                link = f"{place}/{member.link}" if member.kind == "hardlink" else member.link
                members.setdefault(path, replace(member, path=path, link=link))
    return list(members.values())


def _library_name(
    archmap: ArchMap, package: InstalledPackage, splits: Mapping[str, SplitLibrary]
) -> str:
    stem, _ = names.split_group_package(package.name, archmap.groups) or ("", "")
    for candidate in (stem, package.name.removesuffix(names.COMMON_SUFFIX)):
        if candidate in splits:
            return candidate
    return package.name


def _is_for_linking(member: Member) -> bool:
    """A static archive or an object file: no GPU ever gets code from it."""
    binary = member.binary
    return binary is not None and binary.kind in ("archive", "elf") and not binary.is_linked


def _units(tree: ScannedTree, members: Sequence[Member], suite: Suite | None) -> list[Unit]:
    """Of the whole tree, since a library and its kernel files may have different owners."""
    units = requirements.units(
        tree.archmap, members, suite, complete=True, preferred=tree.preferred
    )
    listing = Listing(members)
    for member in filter(linker.needs_a_loader, members):
        all_names = [member, *listing.links_to(member)]
        if defect := linker.loader_defect(all_names, tree.root, tree.is_image, tree.environment):
            units.append(Unit(member.path, (frozenset(),), (defect,), files=(member.path,)))
    return units


def _packaged(
    tree: ScannedTree,
    name: str,
    owners: Mapping[str, InstalledPackage],
    files: Mapping[str, Member],
    units: Sequence[Unit],
    suite: Suite | None,
) -> Library:
    members = [files[path] for path in owners if path in files]
    units = [unit for unit in units if _main_file(unit) in owners]
    absent = tuple(path for path in owners if _is_gone(tree, path, owners[path]))
    return Library(name, members, units, suite, owners, absent, tree.splits.get(name))


def _is_to_be_judged(archmap: ArchMap, library: Library) -> bool:
    """Whether these packages hold GPU code that is used, or held it before they were damaged."""
    # A group has its own name here only once Debian's update has replaced its converted library.
    is_of_a_group = names.split_group_package(library.name, archmap.groups) is not None
    if is_of_a_group and any(f"/{PACKS_DIRECTORY}/" in path for path in library.packages):
        return False
    declares = any(names.GPU_FIELD in package.fields for package in library.distinct_packages)
    is_broken = library.absent or any(member.error for member in library.members)
    return bool(library.units or (library.split and library.packages) or (declares and is_broken))


def _unpackaged(
    tree: ScannedTree, files: Mapping[str, Member], units: Iterable[Unit], suite: Suite | None
) -> Iterator[Library]:
    by_library = defaultdict(list)
    for unit in units:
        by_library[unit.reader or unit.path].append(unit)
    main_files = {name: tree.on_disk(_main_file(units[0])) for name, units in by_library.items()}
    directories = {Path(file).parent for file in main_files.values()}
    records = [record for each in directories for record in piprecord.records_above(each)]
    distributions = piprecord.read_all(records)
    for name, units in sorted(by_library.items()):
        paths = unique([_main_file(units[0]), *(path for unit in units for path in unit.files)])
        owner = next((each for each in distributions if main_files[name] in each.rows), None)
        wheel = Wheel(tree.archmap, owner) if owner else None
        title = name.rpartition("site-packages/")[2] if wheel else name
        members = [files[path] for path in paths if path in files]
        yield Library(title, members, units, suite, wheel=wheel)


def _is_gone(tree: ScannedTree, path: str, package: InstalledPackage) -> bool:
    """Images leave out documentation, and administrators delete configuration files."""
    if not path.startswith(("usr/lib/", "opt/")) or "/share/" in path:
        return False
    slimmed = tree.slimmed(package)
    if slimmed and path in slimmed.removed:
        return False
    return not os.path.lexists(tree.on_disk(path))


def _main_file(unit: Unit) -> str:
    """The one whose owner answers for the unit."""
    return unit.reader or next(iter(unit.files), unit.path)
