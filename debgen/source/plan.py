"""The packages of a split, worked out from debgen.yaml, the map and debian/control."""

import re
from dataclasses import dataclass

from debgen.base import names
from debgen.base.errors import UserError, suggest
from debgen.gpus.archmap import ArchMap, Group
from debgen.source import config as configs
from debgen.source import control, isa_lists, pitfalls, rules
from debgen.source.config import Config
from debgen.source.control import ControlStanza, SourceControl
from debgen.source.rebuild import builds
from debgen.source.rebuild.builds import Builds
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

    def group_package(self, group: str) -> str:
        return names.group_package(self.package, group)


@dataclass(frozen=True)
class Plan:
    config: Config
    archmap: ArchMap
    source: str
    splits: tuple[Split, ...]  # none where the packs stay in their packages
    groups: tuple[Group, ...]  # those that get a package
    targets: tuple[str, ...] | None  # None if only a build can compute the ISA list
    rebuild: Builds | None  # None under packs
    warnings: tuple[UserError, ...]

    @property
    def package(self) -> str:
        """The first split package, which under rebuild is the only one."""
        return self.config.package

    @property
    def common(self) -> str:
        return names.common(self.package)

    def variant(self, group: str) -> str:
        return names.group_package(self.package, group)

    @property
    def example_group(self) -> str:
        """The group to name in texts for users."""
        group_names = [group.name for group in self.groups]
        return "gfx10" if "gfx10" in group_names else group_names[-1]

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
    if config.rebuild:
        makefile = rules.Rules(tree.require(rules.PATH))
        rebuild = builds.read(tree, config, archmap, makefile)
        groups, targets, warnings = rebuild.groups, rebuild.targets, rebuild.warnings
    else:
        # Packs need nothing from debian/rules. What can be read there only improves the report.
        makefile = isa_lists.readable_rules(tree)
        rebuild, warnings = None, ()
        groups, targets = configs.listed_groups(config, archmap), isa_lists.written(makefile)
    plan = Plan(
        config=config,
        archmap=archmap,
        source=source.source.get("Source"),
        splits=splits,
        groups=groups,
        targets=targets,
        rebuild=rebuild,
        warnings=(*warnings, *pitfalls.find(tree, source, config.packages, makefile)),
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
