"""Find the GPU libraries in a tree, and who put each one there: dpkg, pip or nobody."""

import functools
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.textfile import read_bytes, read_or_empty
from debgen.formats import kernelfiles
from debgen.formats.join import join
from debgen.formats.model import Member, Progress, Scan
from debgen.formats.scan import read_files, read_joined
from debgen.formats.target_id import Target
from debgen.formats.targets import kernel_directory
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.needs import aotriton, requirements
from debgen.gpus.needs.requirements import Unit
from debgen.machine import dpkg, installed, runtime, setuprecord
from debgen.machine.dpkg import InstalledPackage
from debgen.machine.installed import SplitLibrary
from debgen.machine.slim import piprecord

# Opening every file of every package would take a minute. dpkg's record of one that may hold GPU
# code names HIP, the loader, its ISAs or its group.
_MAY_HOLD_CODE = "|".join(
    ["amdhip64", "hiprtc", "hip-runtime", names.LOADER_PACKAGE, names.GPU_FIELD, names.CODE_PREFIX]
)
_OUTSIDE_DPKG = ("opt", "usr/local")
_RECORD_BYTES = 64 << 20


@dataclass(frozen=True)
class Wheel:
    """A distribution that pip has installed."""

    name: str
    version: str
    site: str  # the site-packages directory, on this machine
    dropped: tuple[Target, ...]  # by `debgen slim`, or with files that someone deleted


@dataclass(frozen=True)
class Library:
    """One row of the table: a Debian package with all its split, or one file or directory."""

    name: str
    members: Sequence[Member]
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
    libraries: Sequence[Library]
    unjudged: Sequence[Member]  # unreadable, damaged or not opened, and of no library
    installed: frozenset[str] = frozenset()  # the names of dpkg's GPU packages, and the marker's
    suite: Suite | None = None
    record: setuprecord.SetupRecord | None = None
    suite_was_named: bool = False  # then it holds for all libraries, not only Debian's

    @property
    def is_this_system(self) -> bool:
        return os.path.realpath(self.path) == "/"


def is_a_system(path: str) -> bool:
    return os.path.isfile(os.path.join(path, dpkg.DATABASE, "status"))


def units(archmap: ArchMap, members: Sequence[Member], suite: Suite | None = None) -> list[Unit]:
    """All that doctor judges of these files."""
    of_aotriton = aotriton.files(archmap, members)
    others = [member for member in members if member.path not in of_aotriton]
    return requirements.units(archmap, others, suite) + aotriton.units(archmap, members)


def read_tree(
    path: str,
    archmap: ArchMap,
    is_used: Callable[[Target], bool],
    progress: Progress | None = None,
    *,
    whole: bool = True,
) -> ScannedTree:
    """The packs of targets that are used are verified.

    Without `whole`, only dpkg's GPU packages are read, and what lies in /opt and /usr/local.
    """
    is_system = is_a_system(path)
    packages = _gpu_packages(path) if is_system else []
    owners = {file: package for package in packages for file in dpkg.files(path, package)}
    scan = Scan(progress=progress, verify_packs=is_used)
    root = path
    if whole:
        contents = read_joined(path, archmap, scan)
        if contents.kind in ("deb", "wheel"):
            raise UserError("this is not installed", path=path, remedy="ask `debgen inspect --gpu`")
        members = list(contents.members)
        root = path if contents.kind == "directory" else os.path.dirname(path) or "."
    else:
        members = _read_likely_places(path, owners, archmap, scan)

    record = setuprecord.read(path) if is_system else None
    libraries = list(_packaged(archmap, root, members, owners, record))
    others = [member for member in members if member.path not in owners]
    libraries += _unpackaged(archmap, root, others)
    judged = {member.path for library in libraries for member in library.members}
    unjudged = [m for m in members if m.path not in judged and (m.error or _hides_code(m))]
    present = frozenset(package.name for package in packages)
    suite = runtime.find_suite(archmap, path) if is_system else None
    return ScannedTree(path, libraries, unjudged, present, suite, record)


def _hides_code(member: Member) -> bool:
    """Of all that is not opened, only this is code that a program would load as it lies."""
    return member.binary is not None and member.binary.kpacked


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
            for member in read_joined(os.path.join(root, place), archmap, scan).members:
                path = posixpath.normpath(f"{place}/{member.path}")
                link = f"{place}/{member.link}" if member.kind == "hardlink" else member.link
                members.setdefault(path, replace(member, path=path, link=link))
    return join(members.values())


def _packaged(
    archmap: ArchMap,
    root: str,
    members: Sequence[Member],
    owners: Mapping[str, InstalledPackage],
    record: setuprecord.SetupRecord | None,
) -> Iterator[Library]:
    by_path = {member.path: member for member in members}
    split_of = {split.package: split for split in installed.split_libraries(root)}
    families: dict[str, dict[str, InstalledPackage]] = defaultdict(dict)
    for path, package in owners.items():
        if path not in by_path or by_path[path].kind != "directory":
            families[_library_name(archmap, package, split_of)][path] = package
    for name, packages in sorted(families.items()):
        found = [by_path[path] for path in packages if path in by_path]
        found = [member for member in found if not _is_for_linking(member)]
        absent = tuple(path for path in packages if _is_gone(root, path, packages[path], record))
        declares = any(names.GPU_FIELD.lower() in each.fields for each in packages.values())
        is_broken = bool(absent) or any(member.error for member in found)
        if units(archmap, found) or name in split_of or (declares and is_broken):
            yield Library(name, found, packages, absent, split_of.get(name))


def _library_name(
    archmap: ArchMap, package: InstalledPackage, splits: Mapping[str, SplitLibrary]
) -> str:
    stem, _ = names.split_group_package(package.name, archmap.groups) or ("", "")
    for candidate in (stem, package.name.removesuffix(names.COMMON_SUFFIX)):
        if candidate in splits:
            return candidate
    return package.name


def _is_gone(
    root: str, path: str, package: InstalledPackage, record: setuprecord.SetupRecord | None
) -> bool:
    """Images leave out documentation, and administrators delete configuration files."""
    if not path.startswith(("usr/lib/", "opt/")) or "/share/" in path:
        return False
    slimmed = record.packages.get(package.qualified_name) if record else None
    if slimmed and slimmed.has_changed(path):
        return False
    return not os.path.lexists(os.path.join(root, path))


def _is_for_linking(member: Member) -> bool:
    """A static archive or an object file: no GPU ever gets code from it."""
    binary = member.binary
    return binary is not None and binary.kind in ("archive", "elf") and not binary.is_linked


def _unpackaged(archmap: ArchMap, root: str, members: Sequence[Member]) -> Iterator[Library]:
    members = [member for member in members if not _is_for_linking(member)]
    belonging = defaultdict(list)
    of_aotriton = aotriton.files(archmap, members)
    for member in members:
        belonging[member.owner or member.path].append(member)
        if found := of_aotriton.get(member.path):
            belonging[found.directory].append(member)
        elif not (member.pack or member.stub) and (
            member.named_target or _is_kernel_or_index(member)
        ):
            belonging[kernel_directory(member.path)].append(member)
    wheel_of = functools.cache(functools.partial(_read_wheel, archmap))
    for unit in units(archmap, members):
        if files := belonging.get(unit.path):
            record = _record_of(os.path.abspath(os.path.join(root, files[0].path)))
            wheel = wheel_of(record) if record else None
            name = unit.path.rpartition("site-packages/")[2] if wheel else unit.path
            yield Library(name, files, wheel=wheel)


def _is_kernel_or_index(member: Member) -> bool:
    is_bare = member.binary is not None and member.binary.kind == "code-object"
    return is_bare or posixpath.basename(member.path).startswith("TensileLibrary")


def _record_of(path: str) -> str | None:
    """The RECORD of the wheel that installed this file."""
    for record in piprecord.records_above(os.path.dirname(path)):
        site = os.path.dirname(os.path.dirname(record))
        if os.fsencode(os.path.relpath(path, site)) in read_bytes(record, _RECORD_BYTES):
            return record
    return None


def _read_wheel(archmap: ArchMap, record: str) -> Wheel:
    about = os.path.dirname(record)
    site = os.path.dirname(about)
    name, _, version = os.path.basename(about).removesuffix(".dist-info").partition("-")
    dropped = set(piprecord.dropped_in(read_or_empty(os.path.join(about, piprecord.LABEL))))
    # Images are often made smaller with `rm -r`, which leaves RECORD as it was.
    for row in read_bytes(record, _RECORD_BYTES).splitlines():
        path = os.fsdecode(row.rsplit(b",", 2)[0].strip(b'"'))
        if "gfx" in path and not os.path.lexists(os.path.join(site, path)):
            found = kernelfiles.recognise(path, archmap)
            dropped.update(found.targets if found else ())
    return Wheel(name, version, site, tuple(sorted(dropped)))
