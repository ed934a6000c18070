"""The packages of a split, worked out from debgen.yaml, the map and debian/control."""

import re
from dataclasses import dataclass

from debgen.base import names
from debgen.base.errors import UserError, suggest
from debgen.gpus.archmap import ArchMap, Group
from debgen.source import config as configs
from debgen.source import control, isa_lists, pitfalls
from debgen.source.config import Config
from debgen.source.control import ControlStanza, SourceControl
from debgen.source.tree import Tree


@dataclass(frozen=True)
class Split:
    """One binary package that is split."""

    stanza: ControlStanza  # the maintainer's, which is also the metapackage's
    first_version: str

    @property
    def package(self) -> str:
        return self.stanza.package

    @property
    def common(self) -> str:
        return names.common(self.package)

    @property
    def unsplit_versions(self) -> str:
        """The relation that matches the package as it was before the split."""
        return f"{self.package} (<< {self.first_version}~)"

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


def read_plan(tree: Tree, archmap_path: str | None = None) -> Plan:
    config = configs.read(tree)
    archmap = configs.load_archmap(tree, config, archmap_path)
    source = control.read(tree)
    splits = read_splits(config, source)
    _require_compat(tree, source.source)
    # The build needs nothing from debian/rules. What can be read there only improves the report.
    makefile = isa_lists.readable_rules(tree)
    plan = Plan(
        config=config,
        archmap=archmap,
        splits=splits,
        groups=configs.listed_groups(config, archmap),
        targets=isa_lists.written(makefile),
        warnings=tuple(pitfalls.find(tree, source, config.packages, makefile)),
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
        splits.append(Split(stanza, version))
    return tuple(splits)


def _require_compat(tree: Tree, source: ControlStanza) -> None:
    """Below level 13, dh_missing lets a file that is installed nowhere pass."""
    declared = re.search(r"debhelper-compat\s*\(\s*=\s*(\d+)", source.get("Build-Depends"))
    level = declared[1] if declared else source.get("X-DH-Compat") or tree.read("debian/compat")
    if not (level or "").strip().isdecimal() or int(level or 0) < 13:
        raise UserError(
            "debgen needs debhelper compat level 13 or later",
            path=control.PATH,
            line=(source.field("Build-Depends") or source).line,
            remedy="build-depend on debhelper-compat (= 13)",
        )
