"""Gathers what apt, dpkg and the installed files say of the packages that detect covers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from debgen.base import names
from debgen.base.deb822 import Stanza
from debgen.formats import join, scan
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.needs import requirements
from debgen.machine import dpkg, setuprecord
from debgen.machine.apt import Apt
from debgen.machine.detect.dependencies import Dependency, gpu_dependencies
from debgen.machine.detect.package import (
    GpuPackage,
    InstalledCode,
    declared_targets,
    holds_gpu_code,
    is_plain_library,
    is_slim,
)


@dataclass(frozen=True)
class Catalogue:
    packages: tuple[GpuPackage, ...]
    applications: tuple[str, ...] = ()  # asked about; only their dependencies hold GPU code
    absent: tuple[str, ...] = ()  # asked about, and known not to exist


def from_apt(archmap: ArchMap, apt: Apt, asked: Sequence[GpuPackage], *, follow: bool) -> Catalogue:
    """`asked` has what is known without apt. With `follow`, their dependencies are added."""
    # apt is slow to start, so it is asked about many names at once.
    apt.candidates(name for package in asked for name in _family(archmap, package.name))
    packages: dict[str, GpuPackage] = {}
    applications = []
    asked_names = {package.name for package in asked}
    for known in asked:
        package = _described(archmap, apt, known.name) or known
        stanza = apt.candidate(package.name)
        dependencies = gpu_dependencies(archmap, apt, known.name) if follow and stanza else []
        apt.candidates(name for each in dependencies for name in _family(archmap, each.name))
        if dependencies and stanza and package.unsplit and not holds_gpu_code(stanza):
            applications.append(package.name)
        else:
            packages[package.name] = package
        for dependency in dependencies:
            described = _described(archmap, apt, dependency.name)
            if described and dependency.name not in asked_names:
                packages.setdefault(dependency.name, _as_needed(described, dependency, known.name))
    unknown = tuple(name for name, package in packages.items() if not package.is_known)
    # Without lists apt rules nothing out, and a library is then taken to be split.
    if unknown and not apt.has_lists():
        unknown = tuple(name for name in unknown if not is_plain_library(name))
    return Catalogue(tuple(packages.values()), tuple(applications), unknown)


def _as_needed(package: GpuPackage, dependency: Dependency, user: str) -> GpuPackage:
    optional, plug_in = dependency.optional, dependency.plug_in
    return replace(package, needed_by=user, optional=optional, plug_in=plug_in)


def _family(archmap: ArchMap, name: str) -> list[str]:
    """The names that a split of this package may have."""
    return [name, names.common(name), *(names.group_package(name, g) for g in archmap.groups)]


def _described(archmap: ArchMap, apt: Apt, name: str) -> GpuPackage | None:
    family = {stanza.package: stanza for stanza in apt.candidates(_family(archmap, name))}
    sizes = {member: _installed_size(stanza) for member, stanza in family.items()}
    groups = {}
    for group in archmap.groups:
        if stanza := family.get(names.group_package(name, group)):
            groups[group] = declared_targets(stanza)
    # The package with the host code is the one that links to the loader.
    host = family.get(names.common(name) if groups else name)
    packs = host is not None and names.LOADER_PACKAGE in host.related_names("Depends")
    if groups:
        in_common = declared_targets(host) if host else None
        return GpuPackage(name, groups, targets=in_common, packs=True, sizes=sizes)
    if host is None:
        return None
    targets = declared_targets(host)
    return GpuPackage(name, unsplit=True, targets=targets, packs=packs, sizes={name: sizes[name]})


def _installed_size(stanza: Stanza) -> int:
    kibibytes = stanza.get("Installed-Size", "")
    return int(kibibytes) * 1024 if re.fullmatch("[0-9]{1,12}", kibibytes) else 0


def with_installed_code(
    archmap: ArchMap, apt: Apt, found: Catalogue, root: str, suite: Suite | None
) -> Catalogue:
    """Adds what the installed files hold, which a slimming makes less than they declare."""
    files = _InstalledFiles(archmap, root, suite, apt)
    return replace(found, packages=tuple(map(files.added_to, found.packages)))


class _InstalledFiles:
    def __init__(self, archmap: ArchMap, root: str, suite: Suite | None, apt: Apt) -> None:
        self._archmap = archmap
        self._root = root
        self._suite = suite
        self._apt = apt
        self._record = setuprecord.read(root)

    def added_to(self, package: GpuPackage) -> GpuPackage:
        on_disk = dpkg.packages(self._root, rf"\APackage: {re.escape(package.name)}")
        present = {each.name: each for each in on_disk}
        slim = present.get(names.slim(package.name))
        if slim and is_slim(slim.fields):
            # It has taken the package's place, whatever apt offers.
            code = {package.name: self._read(slim, [])}
            return replace(package, groups={}, unsplit=True, packs=False, installed=code)
        wanted = [names.group_package(package.name, g) for g in package.groups] or [package.name]
        if package.groups:
            wanted.append(package.name)  # which stands for the code in -common
        holders = [present[name] for name in wanted if name in present]
        # The loader joins a group's packs to the library in -common.
        common = present.get(names.common(package.name)) if package.packs else None
        beside = [common] if common else []
        installed = {holder.name: self._read(holder, beside) for holder in holders}
        return replace(package, installed=installed)

    def _read(
        self,
        package: dpkg.InstalledPackage,
        beside: list[dpkg.InstalledPackage],
    ) -> InstalledCode:
        paths = [path for each in (package, *beside) for path in dpkg.files(self._root, each)]
        members = join.join(scan.read_files(self._root, dict.fromkeys(paths), self._archmap))
        units = tuple(requirements.units(self._archmap, members, self._suite))
        errors = (f"/{member.path}: {member.error}" for member in members if member.error)
        candidate = self._apt.candidate(package.name)
        version = candidate.get("Version") if candidate else None
        slimmed = self._record.packages.get(package.qualified_name) if self._record else None
        # `dpkg -i` puts the full files back, and apt's hook does not hear of it.
        is_as_cut = bool(
            slimmed and slimmed.version == package.version and slimmed.is_intact(self._root)
        )
        return InstalledCode(
            package.name,
            size=sum(member.size for member in members),
            units=units if paths else None,
            unreadable=next(errors, None),
            slimmed_by_setup=is_as_cut,
            upgrade=version if version != package.version else None,
        )
