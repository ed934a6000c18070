"""The packages that one library is split into: its metapackage, -common and the group packages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from debgen.base import names
from debgen.base.errors import UserError
from debgen.check.package import Package, text_of
from debgen.check.rule import Skip
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import manifest


def group_package_name(name: str, archmap: ArchMap) -> tuple[str, str] | None:
    """("libfoo0", "gfx10") for libfoo0-gfx10. The second need not be a group of the map."""
    if names.is_virtual(name) or names.is_companion(name):
        return None
    if parts := names.split_group_package(name, archmap.groups):
        return parts
    # A split made by hand may be named after an ISA or a marketing family.
    match = re.fullmatch(r"(.+?)-(gfx\d.*|(?:[rc]dna|gcn)\d*)", name, re.IGNORECASE)
    return (match[1], match[2]) if match else None


@dataclass(frozen=True, eq=False)
class GroupPackage:
    """libfoo0-gfx10: the package for one group."""

    package: Package
    suffix: str
    group: Group | None  # None if the map has no group of that name


@dataclass(frozen=True, eq=False)
class SplitPackages:
    """The packages of one split that are at hand."""

    base: str
    meta: Package | None
    common: Package | None
    group_packages: tuple[GroupPackage, ...]
    absent: tuple[str, ...]  # suffixes of group packages that only the metapackage's Depends names

    @property
    def packages(self) -> list[Package]:
        parts = (self.meta, self.common, *(part.package for part in self.group_packages))
        return list(dict.fromkeys(part for part in parts if part))

    @property
    def first(self) -> Package:
        """The package that stands for the split: its metapackage, if that was given."""
        return self.packages[0]

    @property
    def lacks_common(self) -> bool:
        """Whether it may have a -common package that was not given."""
        if self.common:
            return False
        needed = (part.package.related_names("Depends") for part in self.group_packages)
        return not self.group_packages or any(names.common(self.base) in each for each in needed)

    @property
    def lacks_groups(self) -> bool:
        """Whether it may have group packages that were not given. Only the metapackage names them
        all."""
        return bool(self.absent or not self.meta)

    @property
    def is_partial(self) -> bool:
        return self.lacks_groups or self.lacks_common

    @property
    def lacking_names(self) -> set[str]:
        """The parts that it is known to have, and that were not given."""
        lacking = {names.group_package(self.base, suffix) for suffix in self.absent}
        if self.lacks_common:
            lacking.add(names.common(self.base))
        if not self.meta:
            lacking.add(self.base)
        return lacking

    @property
    def skip(self) -> Skip:
        return Skip(f"only part of the split of {self.base} was given; name all its .debs")

    @property
    def declared(self) -> tuple[Target, ...]:
        """By the group packages' fields, and by -common for what it holds itself."""
        in_groups = [target for part in self.group_packages for target in part.package.declared]
        return tuple(dict.fromkeys([*in_groups, *self.common_targets]))

    @cached_property
    def packs_file(self) -> Member | None:
        """The file with which a built -common says that it holds packs."""
        for member in self.common.members if self.common else ():
            directory, _, name = member.path.rpartition("/")
            if name == manifest.PACKS_FILE and directory.startswith(manifest.DIRECTORY):
                return member
        return None

    @cached_property
    def has_packs(self) -> bool:
        """Whether the built packages show any sign of packs. A split made by hand has none."""
        members = (member for package in self.packages for member in package.members)
        return self.packs_file is not None or any(m.stub or m.pack for m in members)

    @cached_property
    def common_targets(self) -> tuple[Target, ...]:
        """Those that stay in -common, because their group has no package."""
        if self.packs_file is None:
            return ()
        try:
            return manifest.parse_common_targets(text_of(self.packs_file), self.packs_file.path)
        except UserError:
            return ()  # group-list-wrong reports it.


def find_splits(packages: Iterable[Package], archmap: ArchMap) -> list[SplitPackages]:
    by_name = {package.name: package for package in packages if not package.is_transitional}
    group_packages: dict[str, list[GroupPackage]] = {}
    depended_on: dict[str, list[str]] = {}  # the suffixes that each metapackage names
    for name, package in by_name.items():
        if parts := group_package_name(name, archmap):
            base, suffix = parts
            # libfoo-tests-gfx10 is a group package only if libfoo-tests is split on purpose.
            if not names.is_companion(base) or base in package.related_names("Provides"):
                part = GroupPackage(package, suffix, archmap.groups.get(suffix))
                group_packages.setdefault(base, []).append(part)
            continue
        for dependency in package.related_names("Depends"):
            if (parts := group_package_name(dependency, archmap)) and parts[0] == name:
                depended_on.setdefault(name, []).append(parts[1])
            elif dependency == names.common(name) and package.is_metapackage:
                depended_on.setdefault(name, [])  # A build may fill no group at all.

    splits = []
    for base in {**group_packages, **depended_on}:
        suffixes = dict.fromkeys(depended_on.get(base, ()))
        absent = tuple(s for s in suffixes if names.group_package(base, s) not in by_name)
        meta, common = by_name.get(base), by_name.get(names.common(base))
        if meta and meta.is_converted and not common:
            common = meta  # In convert's layout, the library keeps its files.
        given = tuple(group_packages.get(base, ()))
        splits.append(SplitPackages(base, meta, common, given, absent))
    return splits
