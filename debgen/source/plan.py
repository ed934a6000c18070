"""The packages of a split, worked out from debgen.yaml, the map and debian/control."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from debian.debian_support import Version

from debgen.base import names
from debgen.base.errors import UserError, suggest
from debgen.gpus.archmap import ArchMap, Group
from debgen.source import architectures, changelog, control, isa_lists, pitfalls
from debgen.source import config as configs
from debgen.source.config import Config
from debgen.source.control import ControlStanza, SourceControl
from debgen.source.tree import Tree


@dataclass(frozen=True)
class Split:
    """One binary package that is split."""

    source: ControlStanza
    stanza: ControlStanza  # the maintainer's, which is also the metapackage's
    first_version: str
    was_unsplit: bool = True  # whether any earlier version had this package, whole

    @property
    def package(self) -> str:
        return self.stanza.package

    @property
    def common(self) -> str:
        return names.common(self.package)

    @property
    def fields(self) -> dict[str, str]:
        """The library's, but with the architectures that the split is built for."""
        own = {field.name: field.value for field in self.stanza.fields}
        spelling = next(name for name in own if name.lower() == "architecture")
        return {**own, spelling: architectures.of_split(self.source, self.stanza)}

    @property
    def unsplit_versions(self) -> list[str]:
        """The relation that matches the package as it was before the split, if it ever was."""
        return [f"{self.package} (<< {self.first_version}~)"] if self.was_unsplit else []

    def group_package(self, group: str) -> str:
        return names.group_package(self.package, group)


@dataclass(frozen=True)
class Plan:
    config: Config
    archmap: ArchMap
    splits: tuple[Split, ...]  # none where the packs stay in their packages
    groups: tuple[Group, ...]  # those that get a package
    targets: tuple[str, ...] | None  # None if only a build can compute the ISA list
    warnings: tuple[UserError, ...]

    def successors(self, old_group: str) -> tuple[Group, ...]:
        """The groups that now hold a former group's ISAs."""
        old = self.archmap.groups.get(old_group)
        return tuple(group for group in self.groups if old and set(group.isas) & set(old.isas))


def read_plan(tree: Tree, archmap: ArchMap, born_split: Collection[str]) -> Plan:
    """`born_split` are the packages that got their names, by a SONAME bump, after the split."""
    config = configs.read(tree)
    source = control.read(tree)
    oldest = min(Version(entry.version) for entry in changelog.read(tree))
    splits = []
    for split in read_splits(config, source):
        has_past = oldest < f"{split.first_version}~" and split.package not in born_split
        splits.append(replace(split, was_unsplit=has_past))
    _require_compat(tree, source.source)
    plan = Plan(
        config=config,
        archmap=archmap,
        splits=tuple(splits),
        groups=configs.listed_groups(config, archmap),
        targets=isa_lists.of_upload(tree),
        warnings=tuple(pitfalls.find(tree, source, config.packages)),
    )
    for name in config.transitional:
        if not plan.successors(name) or name in (group.name for group in plan.groups):
            raise config.nodes["transitional"].error(
                f"{name} was not replaced by other groups", 'remove it from "transitional"'
            )
    return plan


def read_splits(config: Config, source: SourceControl) -> tuple[Split, ...]:
    splits = []
    for package, version in config.packages.items():
        stanza = source.binary(package)
        if stanza is None:
            raise config.node_of(package).error(
                f"debian/control has no package {package}",
                suggest(package, (other.package for other in source.binaries)),
            )
        if stanza.get("Architecture") == "all":
            raise UserError(
                f"{package} is Architecture: all, so it has no GPU code",
                path=control.PATH,
                line=stanza.line,
                remedy="split another package",
            )
        splits.append(Split(source.source, stanza, version))
    return tuple(splits)


def _require_compat(tree: Tree, source: ControlStanza) -> None:
    """Below level 13, dh_missing lets a file that is installed nowhere pass."""
    declared = re.search(r"debhelper-compat\s*\(\s*=\s*(\d+)", source.get("Build-Depends"))
    otherwise = source.get("X-DH-Compat") or tree.read("debian/compat") or ""
    level = declared[1] if declared else otherwise.strip()
    if not level.isdecimal() or int(level) < 13:
        raise UserError(
            "debgen needs debhelper compat level 13 or later",
            path=control.PATH,
            line=(source.field("Build-Depends") or source).line,
            remedy="build-depend on debhelper-compat (= 13)",
        )
