"""What a source and a build have in common: binary packages, bound for one suite."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from debgen.check.archive import ArchiveIndex, Archives
from debgen.check.package import Package, older
from debgen.check.rule import Place, Skip
from debgen.check.split import GroupPackage, SplitPackages, find_splits
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Suite


@dataclass(frozen=True)
class GpuSupport:
    """The GPUs that a library, split or not, is built for."""

    package: Package
    targets: tuple[Target, ...]
    place: Place
    may_shrink: bool = False  # the build drops the ISAs that its dependencies lack


@dataclass(frozen=True, eq=False, kw_only=True)
class Packages:
    absent: ClassVar[str] = "no source or built package was given"

    input: str
    name: str  # of the source package
    version: str
    packages: tuple[Package, ...]
    archmap: ArchMap
    distribution: str
    archives: Archives
    others: tuple[Package, ...] = ()  # built packages of other sources and versions, also given

    @cached_property
    def splits(self) -> list[SplitPackages]:
        return find_splits(self.packages, self.archmap)

    @cached_property
    def group_packages(self) -> dict[str, GroupPackage]:
        return {part.package.name: part for split in self.splits for part in split.group_packages}

    @property
    def archive(self) -> ArchiveIndex:
        return self.archives.index(self.distribution)

    @property
    def suite(self) -> Suite:
        if suite := self.archmap.find_suite(self.distribution):
            return suite
        unknown = f'the map has no suite "{self.distribution}"'
        raise Skip(f"{unknown if self.distribution else 'the suite is not known'}; pass --suite")

    @property
    def listed(self) -> tuple[Target, ...]:
        """The ISA list of debian/rules; empty if there is no source, or only a build can tell."""
        raise NotImplementedError

    def gpu_support(self) -> list[GpuSupport]:
        raise NotImplementedError

    def split_of(self, package: Package) -> SplitPackages | None:
        return next((split for split in self.splits if package in split.packages), None)

    def partial(self) -> list[Skip]:
        """For a rule that compares a split's packages. A source always has them all."""
        return []

    def was_unsplit(self, split: SplitPackages) -> bool:
        """Whether an earlier version had the library whole. A new library never had one."""
        fields = ("Conflicts", "Breaks", "Replaces")
        says_so = any(package.upper_bound(split.base, *fields) for package in split.packages)
        return says_so or self.unsplit_predecessor(split) is not None

    def unsplit_predecessor(self, split: SplitPackages) -> Package | None:
        """The library's previous version, if that is whole and has the same name."""
        old = self.previous(split.base)
        is_whole = old and old.name == split.base and not find_splits([old], self.archmap)
        return old if is_whole else None

    def previous(self, name: str) -> Package | None:
        """The last version of a package before this one, even across a SONAME bump."""
        if given := self._newest(name, [p for p in self.others if p.version != self.version]):
            return given
        archive = self.archive.exact()
        found = self._newest(name, archive.records)
        if found is None and name in archive.names:
            raise Skip(f"the archive has no earlier version of {name}; name an earlier .deb too")
        return found

    def _newest(self, name: str, packages: list[Package]) -> Package | None:
        newest = None
        for package in packages:
            renumbered = package.source == self.name and _stem(package.name) == _stem(name)
            if package.name != name and not renumbered:
                continue
            if older(self.version, package.source_version):
                continue
            if newest is None or not older(package.version, newest.version):
                newest = package
        return newest


def _stem(name: str) -> str:
    """What a SONAME bump leaves of a package's name."""
    return re.sub(r"[\d.]+", "", name)
