"""A source tree, as the rules see it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from debgen.base import deb822, names
from debgen.base.errors import UserError
from debgen.base.relations import Clause
from debgen.check.archive import Archives
from debgen.check.package import Package, plain_clauses
from debgen.check.rule import Place, Skip
from debgen.check.split import SplitPackages
from debgen.check.subject import GpuSupport, Packages
from debgen.formats.target_id import Target, parse_targets
from debgen.gpus import archmap as archmaps
from debgen.gpus.archmap import ArchMap, release_of
from debgen.source import changelog, config, control, generate, isa_lists, rules
from debgen.source.config import Config
from debgen.source.control import ControlStanza, SourceControl
from debgen.source.isa_lists import IsaList
from debgen.source.tree import Tree


@dataclass(frozen=True, eq=False, kw_only=True)
class Source(Packages):
    absent: ClassVar[str] = "no source tree or .dsc was given"

    tree: Tree
    stanza: ControlStanza
    rules: rules.Rules
    changelog: list[changelog.ChangelogEntry]
    config: Config | None  # None unless debgen made the split, and its settings can be read
    archmap_path: str | None

    @property
    def by_debgen(self) -> bool:
        return self.tree.exists(config.PATH)

    @property
    def build_dependencies(self) -> list[Clause]:
        return list(plain_clauses(self.stanza.build_depends))

    @property
    def uses_rebuild(self) -> bool:
        """Whether an earlier debgen's rebuild method split it, and generate has yet to move it."""
        if isinstance(self.regeneration, generate.Update):
            return self.regeneration.was_rebuild
        return bool(self.config and self.config.is_rebuild)

    @property
    def has_addon(self) -> bool:
        """Whether the build cuts GPU code into packs."""
        by_dependency = any(names.ADDON_PACKAGE in c.names for c in self.build_dependencies)
        by_option = re.search(r"(?m)^\t.*\bdh\s.*--with[= ](?:\S*,)?debgen\b", self.rules.text)
        return by_dependency or by_option is not None

    @property
    def compression_places(self) -> list[Place]:
        """Where debian/rules has --offload-compress outside every conditional and function."""
        option = "--offload-compress"
        places = []
        for line in self.rules.statements:
            text = rules.mask(line.text, quotes=False)
            has_condition = line.is_conditional or re.search(r"!=|\bif(?:n?eq)?\b|\|\|", text)
            if re.search(rf"{option}(?![\w-])", text) and not has_condition:
                # A statement may be continued over several lines.
                before = self.rules.text[line.start :].partition(option)[0]
                places.append(self.place(rules.PATH, line.number + before.count("\n")))
        return places

    def place(self, path: str, line: int | None = None) -> Place:
        return Place(self.input, f"{self.name} source", path, line)

    def in_rules(self, word: str) -> Place:
        """The line of debian/rules that has this word, or else the one that fetches the list."""
        line = self.rules.line_of(word) or self.rules.line_of("rocm-target-arch")
        return self.place(rules.PATH, line)

    @cached_property
    def own_list(self) -> IsaList | None:
        """The ISA list in debian/rules, or pkg-rocm-tools' for this distribution, if known."""
        with suppress(UserError):
            return isa_lists.for_distribution(isa_lists.read(self.rules), self.distribution)
        return None

    def was_unsplit(self, split: SplitPackages) -> bool:
        has_past = not self.by_debgen and len(self.changelog) > 1
        return has_past or super().was_unsplit(split)

    def unless_built(self, reason: str) -> list[Skip]:
        """Skip a question that only built packages answer, unless those were given too."""
        built = {p.name for p in self.others if p.source_version == self.version}
        needed = self.group_packages or [p.name for p in self.packages if p.get(p.gpu_field)]
        return [] if built >= set(needed) else [Skip(f"{reason}; check the built packages")]

    @property
    def words(self) -> tuple[str, ...]:
        """The ISA list that the build gets, as written."""
        if self.own_list is None:
            reason = "debian/rules has no ISA list that can be read without a build"
            uses_tools = self.rules.line_of("rocm-target-arch") and not isa_lists.rocm_tools_lists()
            raise Skip(f"{reason}; install pkg-rocm-tools, which has it" if uses_tools else reason)
        return self.own_list.words

    @property
    def targets(self) -> tuple[Target, ...]:
        """Those of the list that the map knows. invalid-target reports the others."""
        known = {*self.archmap.isas, *self.archmap.generics}
        return tuple(target for target in parse_targets(self.words) if target.processor in known)

    @property
    def listed(self) -> tuple[Target, ...]:
        # The pkg-rocm-tools of this machine need not be the one that the packages were built with.
        return self.targets if self.own_list and not self.own_list.distribution else ()

    def _libraries(self) -> list[Package]:
        """The packages that presumably get the GPU code."""
        if self.splits:
            return [split.first for split in self.splits]
        if with_field := [package for package in self.packages if package.get(package.gpu_field)]:
            return with_field
        built_per_machine = (p for p in self.packages if p.get("Architecture") != "all")
        return [package for package in built_per_machine if not names.is_companion(package.name)]

    def gpu_support(self) -> list[GpuSupport]:
        found = []
        for package in self._libraries():
            if package.declared and self.own_list is None:
                found.append(GpuSupport(package, package.declared, package.gpu_place))
            else:
                place = self.in_rules(self.words[0] if self.words else "dh")
                may_shrink = bool(self.own_list and self.own_list.may_shrink)
                found.append(GpuSupport(package, self.targets, place, may_shrink))
        return found

    @cached_property
    def regeneration(self) -> generate.Update | UserError:
        """What debgen generate would do, or why it would refuse. Nothing is written."""
        try:
            return generate.update(Tree(self.tree.root), self.archmap_path)
        except UserError as error:
            return error

    @property
    def update(self) -> generate.Update:
        if isinstance(self.regeneration, UserError):
            raise Skip("debgen generate fails on this source")
        return self.regeneration


def _stanza_as_package(
    tree: Tree, source: SourceControl, stanza: ControlStanza, origin: Place, version: str
) -> Package:
    shlibs = source.helper_file(tree, stanza.package, "shlibs")
    paths = source.symbols_files(tree, stanza.package)
    if shlibs in tree.names("debian"):
        paths.append(shlibs)
    scripts = {path: tree.require(path) for path in paths}
    fields = deb822.Stanza({field.name: field.value for field in stanza.fields})
    lines = {field.name.lower(): field.line for field in stanza.fields}
    return Package(fields, origin, version, scripts=scripts, lines=lines)


def read_source(
    root: Path,
    label: str,
    archmap: ArchMap,
    archmap_path: str | None,
    distribution: str | None,
    archives: Archives,
) -> Source:
    tree = Tree(root)
    stanzas = control.parse_stanzas(tree.require(control.PATH), control.PATH)
    # control.parse() raises the error for a missing stanza or name. It is not called otherwise,
    # because it also refuses an invalid name, which is a finding here.
    if len(stanzas) < 2 or not (stanzas[0].get("Source") and all(s.package for s in stanzas[1:])):
        control.parse(tree.require(control.PATH))
    entries = changelog.read(tree)
    settings = None
    with suppress(UserError):  # generation-fails reports it.
        settings = config.read(tree)
    if settings and settings.archmap and not archmap_path:
        archmap = archmaps.load(root / settings.archmap)
    name, version = stanzas[0].get("Source"), entries[0].version
    origin = Place(label, f"{name} source", control.PATH)
    source = SourceControl(stanzas[0], stanzas[1:])
    packages = [_stanza_as_package(tree, source, each, origin, version) for each in source.binaries]
    return Source(
        input=label,
        name=name,
        version=version,
        packages=tuple(packages),
        archmap=archmap,
        distribution=release_of(distribution or changelog.target_distribution(entries)),
        archives=archives,
        tree=tree,
        stanza=stanzas[0],
        rules=rules.Rules(tree.require(rules.PATH)),
        changelog=entries,
        config=settings,
        archmap_path=archmap_path,
    )
