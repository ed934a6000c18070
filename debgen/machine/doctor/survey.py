"""Find the GPU libraries in a tree, and who put each one there: dpkg, pip or nobody."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from debgen.base import names
from debgen.base.errors import UserError
from debgen.formats.listing import Listing
from debgen.formats.model import Member, Scan
from debgen.formats.scan import input_kind, read_files, read_path
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.needs import reach, requirements, tensile
from debgen.gpus.needs.unit import Unit
from debgen.machine import dpkg, installed, runtime, setuprecord
from debgen.machine.doctor import linker
from debgen.machine.doctor.wheels import Wheel, Wheels
from debgen.machine.dpkg import InstalledPackage
from debgen.machine.installed import SplitLibrary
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
    path: str
    root: str  # the directory that members' paths start from
    is_image: bool  # it has dpkg's database, so commands are for typing inside it
    libraries: Sequence[Library]
    unjudged: Sequence[Member]  # unreadable, damaged or not opened, and of no library
    installed: frozenset[str]  # the names of dpkg's GPU packages, and the marker's
    suite: Suite | None
    record: setuprecord.SetupRecord | None
    preferred: Mapping[str, str]  # the kernel directories that variables name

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
    splits = {split.package: split for split in installed.split_libraries(root) if is_image}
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
        path,
        root,
        is_image,
        libraries=(),
        unjudged=(),
        installed=frozenset(package.name for package in packages),
        suite=named_suite or (runtime.find_suite(archmap, path) if is_image else None),
        record=setuprecord.read(path) if is_image else None,
        preferred=preferred,
    )
    sorter = _Sorter(archmap, tree, members, environment, named_suite)
    libraries = list(sorter.packaged(families, splits))
    if only is None:
        libraries += sorter.unpackaged(owned)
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


class _Sorter:
    """Makes libraries of a tree's members."""

    def __init__(
        self,
        archmap: ArchMap,
        tree: ScannedTree,
        members: Sequence[Member],
        environment: Mapping[str, str],
        named_suite: Suite | None,
    ) -> None:
        self._archmap = archmap
        self._tree = tree
        self._members = {member.path: member for member in members}
        self._listing = Listing(members)
        self._environment = environment
        self._named_suite = named_suite
        self._units_by_suite: dict[str, list[Unit]] = {}

    def packaged(
        self,
        families: Mapping[str, Mapping[str, InstalledPackage]],
        splits: Mapping[str, SplitLibrary],
    ) -> Iterator[Library]:
        for name, owners in sorted(families.items()):
            if not owners or self._is_left_over(name, owners):
                continue
            # AMD's packages in /opt bring their own runtime.
            is_amds = any(path.startswith("opt/") for path in owners)
            suite = self._named_suite if is_amds else self._tree.suite
            units = [unit for unit in self._units(suite) if _main_file(unit) in owners]
            members = [self._members[path] for path in owners if path in self._members]
            members = [member for member in members if member.kind != "directory"]
            absent = tuple(path for path in owners if self._is_gone(path, owners[path]))
            declares = any(names.GPU_FIELD.lower() in each.fields for each in owners.values())
            is_broken = bool(absent) or any(member.error for member in members)
            if units or name in splits or (declares and is_broken):
                yield Library(name, members, units, suite, owners, absent, splits.get(name))

    def _is_left_over(self, name: str, paths: Iterable[str]) -> bool:
        """Once Debian's update has replaced a converted library, nothing uses its groups' packs.

        Until then they are part of the library, and do not come here under their own name.
        """
        is_of_a_group = names.split_group_package(name, self._archmap.groups) is not None
        return is_of_a_group and any(f"/{PACKS_DIRECTORY}/" in path for path in paths)

    def unpackaged(self, owned: Collection[str]) -> Iterator[Library]:
        by_main_file = defaultdict(list)
        for unit in self._units(self._named_suite):
            if _main_file(unit) not in owned:
                by_main_file[unit.reader or unit.path].append(unit)
        wheels = Wheels(self._archmap)
        for name, units in sorted(by_main_file.items()):
            paths = [_main_file(units[0]), *(path for unit in units for path in unit.files)]
            members = [
                self._members[path] for path in dict.fromkeys(paths) if path in self._members
            ]
            wheel = wheels.owner_of(self._tree.on_disk(paths[0]))
            title = name.rpartition("site-packages/")[2] if wheel else name
            yield Library(title, members, units, self._named_suite, wheel=wheel)

    def _units(self, suite: Suite | None) -> list[Unit]:
        """Of the whole tree, since a library and its kernel files may have different owners."""
        key = suite.name if suite else ""
        if key not in self._units_by_suite:
            members, preferred = self._members.values(), self._tree.preferred
            units = requirements.units(
                self._archmap, members, suite, complete=True, preferred=preferred
            )
            self._units_by_suite[key] = units + list(self._lost_loaders())
        return self._units_by_suite[key]

    def _lost_loaders(self) -> Iterator[Unit]:
        tree = self._tree
        for member in filter(linker.needs_a_loader, self._members.values()):
            all_names = [member, *self._listing.links_to(member)]
            if defect := linker.loader_defect(
                all_names, tree.root, tree.is_image, self._environment
            ):
                yield Unit(member.path, (frozenset(),), (defect,), files=(member.path,))

    def _is_gone(self, path: str, package: InstalledPackage) -> bool:
        """Images leave out documentation, and administrators delete configuration files."""
        if not path.startswith(("usr/lib/", "opt/")) or "/share/" in path:
            return False
        slimmed = self._tree.slimmed(package)
        if slimmed and path in slimmed.removed:
            return False
        return not os.path.lexists(self._tree.on_disk(path))


def _main_file(unit: Unit) -> str:
    """The one whose owner answers for the unit."""
    return unit.reader or next(iter(unit.files), unit.path)
