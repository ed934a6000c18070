"""The control files of a converted package's parts, for a version V and a group G:

    libfoo0       the host code. It needs libfoo0-gfx, or any one group.
    libfoo0-gfx   empty. It needs every group that the marker has not ruled out.
    libfoo0-G     that group's packs, at no path that Debian's libfoo0 has.

Debian's next libfoo0 must be able to replace ours as a plain upgrade, with nothing to remove, since
apt-get upgrade and unattended-upgrades remove nothing. So the library keeps its name, and no part
asks for exactly V of it. The groups are then stale, and autoremove takes them. The archive would
refuse the circle of dependencies, so the add-on has another layout.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from debgen.base import names, relations
from debgen.base.deb822 import Stanza
from debgen.gpus.archmap import ArchMap, Group
from debgen.machine import loaderpackage
from debgen.packs import relations as split_relations
from debgen.packs.allocation import Allocation

# The original, as apt's command line names it. The way back installs these.
ORIGINAL_FIELD = "X-Original-Package"

_GPU_FIELD = names.GPU_FIELD.title()  # as dpkg spells it, and so lintian's override
_SHARED = (
    "Architecture", "Maintainer", "Original-Maintainer", "Section", "Priority", "Multi-Arch",
    "Homepage",
)  # fmt: skip
_LONGEST_SYNOPSIS = 79

Fields = dict[str, str]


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

    def library(self) -> Fields:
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
        return _filled(
            {
                **self._identity(self._package),
                **self._kept(),
                "Depends": depends,
                "Breaks": [*self._own("Breaks"), *map(self._older, outdated)],
                "Replaces": [*self._own("Replaces"), *map(self._older, self.old_parts)],
                # libfoo-dev depends on exactly Debian's version.
                "Provides": [*self._own("Provides"), f"{self._package} (= {original['Version']})"],
                **declared,
                ORIGINAL_FIELD: exact_name,
                "Description": self._description(),
            }
        )

    def all_groups(self) -> Fields:
        # Else apt may give another library only the groups that this one has.
        depends = [names.all_groups(library) for library in sorted(self.dependencies)]
        for group in self.groups:
            exact = self._exactly(names.group_package(self._package, group.name))
            depends.append(f"{exact} | {names.without(group.name)}")
        text = split_relations.metapackage_description(self._package, self.allocation)
        return _filled(
            {
                **self._identity(names.all_groups(self._package)),
                "Section": "metapackages",
                "Depends": [*depends, self._at_least(self._package)],
                "Description": self._description(text, "all AMD GPUs"),
            }
        )

    def group(self, group: Group) -> Fields:
        split = split_relations.group(
            self._package, group, self.allocation, self.archmap, self.version, self.dependencies
        )
        text = split_relations.group_description(self._package, group)
        gpus = split_relations.gpu_list(self.allocation.groups[group], self.archmap)
        return _filled(
            {
                **self._identity(names.group_package(self._package, group.name)),
                # apt reads from the left, and would choose every group for a plain name.
                "Depends": [*split.depends, self._at_least(self._package)],
                # A pack has one path, whichever package held it before.
                "Replaces": [self._older(self._package), *split.replaces],
                "Provides": names.code(group.name),
                _GPU_FIELD: split.architecture,
                "Description": self._description(
                    f"{text}\n{gpus}", f"{group.name}: {group.family}", group.name
                ),
            }
        )

    def debug(self, owner: str) -> Fields:
        """The package of the device debug information of `owner`."""
        # Debian's libfoo0-dbgsym has the host's symbols, which still fit: do not displace it.
        name = names.dbgsym(f"{owner}-gpu" if owner == self._package else owner)
        return _filled(
            {
                **self._identity(name),
                "Section": "debug",
                "Homepage": "",
                "Auto-Built-Package": "debug-symbols",
                "Depends": self._at_least(owner),
                "Description": f"debug symbols for {owner}",
            }
        )

    def transitional(self, name: str) -> Fields:
        """An old part that is made no more. apt upgrade would not remove it, so it is emptied."""
        return _filled(
            {
                **self._identity(name),
                "Section": "oldlibs",
                "Depends": self._at_least(self._package),
                "Description": f"transitional package for {self._package}\n"
                " It is empty, and can be removed.",
            }
        )

    def _exactly(self, name: str) -> str:
        return f"{name} (= {self.version})"

    def _at_least(self, name: str) -> str:
        return f"{name} (>= {self.version})"

    def _older(self, name: str) -> str:
        return f"{name} (<< {self.version})"

    def _identity(self, name: str) -> Fields:
        """Source keeps its version, by which debsecan and the bug tracker know the package."""
        source = self.original.get("Source", self._package)
        if "(" not in source:
            source += f" ({self.original['Version']})"
        shared = {field_name: self.original.get(field_name, "") for field_name in _SHARED}
        return {"Package": name, "Source": source, "Version": self.version, **shared}

    def _kept(self) -> Fields:
        changed = ("package", "source", "version")
        return {name: value for name, value in self.original.items() if name.lower() not in changed}

    def _own(self, field_name: str) -> list[str]:
        return relations.split(self.original.get(field_name, ""))

    def _description(self, paragraph: str = "", *labels: str) -> str:
        """The synopsis gets the first label that fits. To make room for the last, it is cut."""
        original, *lines = (self.original.get("Description") or self._package).split("\n")
        synopsis = original
        for label in labels:
            synopsis = f"{original} ({label})"
            if len(synopsis) <= _LONGEST_SYNOPSIS:
                break
            room = _LONGEST_SYNOPSIS - len(f" ({label})")
            synopsis = f"{original[:room].rsplit(' ', 1)[0]} ({label})"
        if paragraph and lines:
            lines.append(" .")
        return "\n".join([synopsis, *lines, *(f" {line}" for line in paragraph.splitlines())])


def _filled(fields: Mapping[str, str | list[str]]) -> Fields:
    """Relations are joined and empty fields dropped. Of two spellings of a name, the later wins."""
    joined = {name: v if isinstance(v, str) else ", ".join(v) for name, v in fields.items()}
    return {name: value for name, value in Stanza(joined).items() if value}
