"""The control files of a converted package's parts, for a version V and a group G:

    libfoo0       the host code. It needs libfoo0-gfx, or any one group.
    libfoo0-gfx   empty. It needs every group that the marker has not ruled out.
    libfoo0-G     that group's packs, at no path that Debian's libfoo0 has.

Debian's next libfoo0 must be able to replace ours as a plain upgrade, with nothing to remove, since
apt-get upgrade and unattended-upgrades remove nothing. So the library keeps its name, and no part
asks for exactly V of it. The groups are then stale, and autoremove takes them. The archive would
refuse the circle of dependencies, so the add-on has another layout.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from debgen.base import names, relations
from debgen.base.deb822 import Stanza
from debgen.gpus.archmap import ArchMap, Group
from debgen.machine import loaderpackage
from debgen.packs import relations as split_relations
from debgen.packs import stanzas
from debgen.packs.allocation import Allocation

# The original, as apt's command line names it. The way back installs these.
ORIGINAL_FIELD = "X-Original-Package"

_GPU_FIELD = names.GPU_FIELD.title()  # as dpkg spells it, and so lintian's override


@dataclass(frozen=True)
class Controls:
    original: Stanza
    version: str
    archmap: ArchMap
    allocation: Allocation = field(default_factory=Allocation)
    groups: Sequence[Group] = ()  # those that get a package; none if the library is not split
    dependencies: split_relations.Dependencies = field(default_factory=dict)
    old_parts: Sequence[str] = ()  # as in Record

    @property
    def _package(self) -> str:
        return self.original.package

    def library(self) -> Stanza:
        original = self.original
        depends = [*self._own("Depends"), loaderpackage.DEPENDENCY]
        group_packages = [names.group_package(self._package, g.name) for g in self.groups]
        if self.groups:
            choices = [names.all_groups(self._package), *group_packages]
            depends.append(" | ".join(map(self._exactly, choices)))
        # A stale group is of no use to this version, so each installed one must come along.
        outdated = dict.fromkeys([*group_packages, *self.old_parts])
        targets = " ".join(map(str, self.allocation.targets))
        declared = {_GPU_FIELD: targets} if self.groups else {}
        exact_name = f"{self._package}:{original['Architecture']}={original['Version']}"
        return self._finished(
            {
                **original,
                "Depends": depends,
                "Breaks": [*self._own("Breaks"), *map(self._older, outdated)],
                "Replaces": [*self._own("Replaces"), *map(self._older, self.old_parts)],
                # libfoo-dev depends on exactly Debian's version.
                "Provides": [*self._own("Provides"), f"{self._package} (= {original['Version']})"],
                **declared,
                ORIGINAL_FIELD: exact_name,
                "Description": original.get("Description") or self._package,
            }
        )

    def all_groups(self) -> Stanza:
        # Without these, apt may give the libraries below this one only the groups that it has.
        depends = [names.all_groups(library) for library in sorted(self.dependencies)]
        for group in self.groups:
            exact = self._exactly(names.group_package(self._package, group.name))
            depends.append(f"{exact} | {names.without(group.name)}")
        text = split_relations.metapackage_description(self._package, self.allocation)
        return self._finished(
            {
                **stanzas.part(names.all_groups(self._package), self.original, "metapackages"),
                "Depends": [*depends, self._at_least(self._package)],
                "Description": self._description(text, "all AMD GPUs"),
            }
        )

    def group(self, group: Group) -> Stanza:
        split = split_relations.group(
            self._package, group, self.allocation, self.archmap, self.version, self.dependencies
        )
        fields = stanzas.group(
            self._package,
            group.name,
            self.original,
            depends=[*split.depends, self._at_least(self._package)],
            # A pack has one path, whichever package held it before.
            replaces=[self._older(self._package), *split.replaces],
        )
        text = split_relations.group_description(self._package, group)
        gpus = split_relations.gpu_list(self.allocation.groups[group], self.archmap)
        labels = (f"{group.name}: {group.family}", group.name)
        description = self._description(f"{text}\n{gpus}", *labels)
        return self._finished(
            {**fields, _GPU_FIELD: split.architecture, "Description": description}
        )

    def debug(self, owner: str) -> Stanza:
        """The package of the device debug information of `owner`."""
        # Debian's libfoo0-dbgsym has the host's symbols, which still fit: do not displace it.
        name = names.dbgsym(f"{owner}-gpu" if owner == self._package else owner)
        return self._finished(
            {
                **stanzas.part(name, self.original, "debug"),
                "Auto-Built-Package": "debug-symbols",
                "Depends": self._at_least(owner),
                "Description": f"debug symbols for {owner}",
            }
        )

    def transitional(self, name: str) -> Stanza:
        """An old part that is made no more. apt upgrade would not remove it, so it is emptied."""
        fields = stanzas.transitional(name, self.original, [self._at_least(self._package)])
        text = f"transitional package for {self._package}\n It is empty, and can be removed."
        return self._finished({**fields, "Description": text})

    def _exactly(self, name: str) -> str:
        return f"{name} (= {self.version})"

    def _at_least(self, name: str) -> str:
        return f"{name} (>= {self.version})"

    def _older(self, name: str) -> str:
        return f"{name} (<< {self.version})"

    def _own(self, field_name: str) -> list[str]:
        return relations.split(self.original.get(field_name, ""))

    def _description(self, paragraph: str, *labels: str) -> str:
        """The library's, with a label in its synopsis and a paragraph more."""
        synopsis, *lines = (self.original.get("Description") or self._package).split("\n")
        if lines:
            lines.append(" .")
        lines += [f" {line}" for line in paragraph.splitlines()]
        return "\n".join([stanzas.labelled(synopsis, *labels), *lines])

    def _finished(self, fields: stanzas.Fields) -> Stanza:
        """With the versions, and no empty field. Of two spellings of a name, the later wins."""
        # Source keeps its version, by which debsecan and the bug tracker know the package.
        source = self.original.get("Source", self._package)
        if "(" not in source:
            source += f" ({self.original['Version']})"
        texts = {"Package": "", "Source": source, "Version": self.version}
        for name, value in fields.items():
            if name.lower() not in ("source", "version"):
                texts[name] = value if isinstance(value, str) else ", ".join(value)
        return Stanza({name: text for name, text in Stanza(texts).items() if text})
