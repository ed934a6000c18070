"""The GPU libraries that are installed below a root directory, split or not."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.textfile import read_or_empty
from debgen.formats.target_id import Target
from debgen.machine import dpkg
from debgen.machine.detect.package import GpuPackage, holds_gpu_code
from debgen.packs import manifest
from debgen.packs.manifest import Manifest


@dataclass(frozen=True)
class SplitLibrary:
    """A package that one of the two methods has split, for one architecture."""

    package: str
    triplet: str
    built: Mapping[str, tuple[Target, ...]]  # by group, installed or not
    installed: Mapping[str, Manifest]  # by group; those of packs have no links
    packs: bool = False
    common_targets: tuple[Target, ...] = ()  # packs: the code that is in -common
    active: str | None = None  # rebuild: the group that the alternatives point to

    @property
    def selector(self) -> str:
        return f"/{names.selector_path(self.package, self.triplet)}"

    def as_gpu_package(self) -> GpuPackage:
        in_common = self.common_targets or None
        return GpuPackage(self.package, self.built, targets=in_common, packs=self.packs)


def split_libraries(root: str = "/") -> tuple[SplitLibrary, ...]:
    if not os.path.isdir(root):
        raise UserError("not a directory", path=root, remedy="give the root of a Debian system")
    libraries = []
    top = os.path.join(root, names.MANIFEST_DIRECTORY)
    for package in _list(top):
        for triplet in _list(f"{top}/{package}"):
            packs = os.path.exists(f"{top}/{package}/{triplet}/{manifest.PACKS_FILE}")
            library = (_read_packs if packs else _read_rebuild)(root, package, triplet)
            if library.built:
                libraries.append(library)
    return tuple(libraries)


def _list(directory: str) -> list[str]:
    try:
        return sorted(os.listdir(directory))
    except OSError:
        return []


def _read_manifest(path: str) -> Manifest:
    return manifest.parse(read_or_empty(path), path)


def _read_groups(directory: str) -> dict[str, tuple[Target, ...]]:
    return manifest.parse_groups(read_or_empty(f"{directory}/{manifest.GROUPS_FILE}"))


def _read_packs(root: str, package: str, triplet: str) -> SplitLibrary:
    directory = os.path.join(root, names.MANIFEST_DIRECTORY, package, triplet)
    common = _read_manifest(f"{directory}/{manifest.PACKS_FILE}")
    built = _read_groups(directory)
    present = {record.name for record in dpkg.packages(root, re.escape(package))}
    installed = {
        group: Manifest(group, targets, links=())
        for group, targets in built.items()
        if names.group_package(package, group) in present
    }
    return SplitLibrary(
        package, triplet, built, installed, packs=True, common_targets=common.targets
    )


def _read_rebuild(root: str, package: str, triplet: str) -> SplitLibrary:
    directory = os.path.join(root, names.MANIFEST_DIRECTORY, package, triplet)
    built = _read_groups(directory)
    installed = {}
    active = None
    for name in _list(directory):
        if name.endswith(manifest.SUFFIX):
            group = name.removesuffix(manifest.SUFFIX)
            installed[group] = _read_manifest(f"{directory}/{name}")
            built[group] = installed[group].targets
            if _is_active(root, installed[group]):
                active = group
    return SplitLibrary(package, triplet, built, installed, active=active)


def _is_active(root: str, variant: Manifest) -> bool:
    if not variant.links:
        return False
    master = variant.links[0]
    alternative = os.path.join(root, "etc/alternatives", master.name)
    return os.path.islink(alternative) and os.readlink(alternative) == master.target


def unsplit_libraries(root: str) -> list[str]:
    """The installed libraries that hold GPU code and are not part of a split."""
    found = []
    for package in dpkg.packages(root, r"(?s)\APackage: lib.*(?:roc|rccl|miopen|-slim\n)"):
        companion = names.is_companion(package.name) or package.name.endswith(names.COMMON_SUFFIX)
        of_a_group = any(map(names.is_virtual, package.fields.related_names("Provides")))
        if holds_gpu_code(package.fields) and not (companion or of_a_group):
            found.append(package.name)
    return found
