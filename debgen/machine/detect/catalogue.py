"""What apt and dpkg say of the packages that detect covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from debian.debian_support import version_compare

from debgen.base import names
from debgen.base.deb822 import Stanza
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.machine import installed
from debgen.machine.apt import Apt
from debgen.machine.detect.dependencies import gpu_dependencies

Targets = tuple[Target, ...]  # empty if they are not declared


@dataclass(frozen=True)
class GpuPackage:
    """It has group packages, or is `unsplit`, or else nothing is known of it."""

    name: str
    groups: Mapping[str, Targets] = field(default_factory=dict)
    unsplit: bool = False
    targets: Targets = ()  # of the code that is in no group package
    packed: bool = False
    holds_code: bool = True  # False if nothing says so, as of darktable
    sizes: Mapping[str, int] = field(default_factory=dict)  # installed bytes, by apt's names
    needed_by: str | None = None  # the package that the user named, if this is not it
    optional: bool = False  # that one only recommends it
    plug_in: bool = False  # that one only suggests it, so apt leaves it out unless it is named

    @property
    def is_known(self) -> bool:
        return self.unsplit or bool(self.groups)


@dataclass(frozen=True)
class Catalogue:
    packages: tuple[GpuPackage, ...]
    applications: tuple[str, ...] = ()  # asked about; only their dependencies hold GPU code
    absent: tuple[str, ...] = ()  # asked about, and known not to exist


def installed_packages(root: str) -> dict[str, GpuPackage]:
    """The GPU libraries that are installed, as far as can be told without apt."""
    found = {}
    for name, library in installed.split_libraries(root).items():
        found[name] = GpuPackage(name, library.built, targets=library.common_targets, packed=True)
    for stanza in installed.unsplit_libraries(root):
        found.setdefault(stanza.package, _unsplit(stanza))
    return found


def from_apt(archmap: ArchMap, apt: Apt, asked: Sequence[GpuPackage], *, follow: bool) -> Catalogue:
    """`asked` has what is known without apt. With `follow`, their dependencies are added."""
    packages: dict[str, GpuPackage] = {}
    applications = []
    asked_names = {package.name for package in asked}
    for known in asked:
        package = _described(archmap, apt, known.name) or known
        if package.groups:  # Without lists, apt knows only the groups that are installed.
            declared = {group: targets for group, targets in package.groups.items() if targets}
            package = replace(package, groups={**package.groups, **known.groups, **declared})
        is_offered = apt.candidate(package.name) is not None
        dependencies = gpu_dependencies(archmap, apt, known.name) if follow and is_offered else []
        if dependencies and not package.holds_code:
            applications.append(package.name)
        else:
            packages[package.name] = package
        for each in dependencies:
            described = _described(archmap, apt, each.name)
            if described and each.name not in asked_names and each.name not in packages:
                packages[each.name] = replace(
                    described, needed_by=known.name, optional=each.optional, plug_in=each.plug_in
                )
    unknown = tuple(name for name, package in packages.items() if not package.is_known)
    # Without lists, as in a fresh container, apt rules nothing out.
    absent = unknown if unknown and apt.has_lists() else ()
    return Catalogue(tuple(packages.values()), tuple(applications), absent)


def _described(archmap: ArchMap, apt: Apt, name: str) -> GpuPackage | None:
    group_packages = [names.group_package(name, group) for group in archmap.groups]
    stanzas = apt.candidates([name, names.common(name), *group_packages])
    family = {stanza.package: stanza for stanza in stanzas}
    main = family.get(name)
    if main:
        # An update of Debian's has replaced a converted library, and left its groups behind.
        version = main["Version"]
        family = {n: s for n, s in family.items() if version_compare(s["Version"], version) >= 0}
    groups = {}
    for group in archmap.groups:
        if stanza := family.get(names.group_package(name, group)):
            groups[group] = installed.declared_targets(stanza)
    if not groups:
        return _unsplit(main) if main else None
    # In the archive the host code is in -common. A converted library keeps it under its own name.
    is_converted = main is not None and names.is_converted(main["Version"])
    host = main if is_converted else family.get(names.common(name))
    return GpuPackage(
        name,
        groups,
        targets=installed.declared_targets(host) if host else (),
        packed=True,
        sizes={member: stanza.installed_size for member, stanza in family.items()},
    )


def _unsplit(stanza: Stanza) -> GpuPackage:
    packed = names.LOADER_PACKAGE in stanza.related_names("Depends")
    return GpuPackage(
        stanza.package,
        unsplit=True,
        targets=installed.declared_targets(stanza),
        packed=packed,
        holds_code=packed or installed.holds_gpu_code(stanza),
        sizes={stanza.package: stanza.installed_size},
    )
