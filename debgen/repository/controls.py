"""The control files of a converted package's parts.

debgen.packs.relations decides the split's relations, as it does for the add-on. What is added here
comes from living beside Debian's own version V of the package, and its successors:

- -common provides `libfoo0 (= V)`, so that libfoo-dev still installs. No other part may, or
  -common's conflict with the unsplit package would hit it too; one with itself is ignored.
- So -common depends on the metapackage or a group. Else libfoo-dev would bring no GPU code.
- The parts break any later libfoo0, which has their files. Conflicts would loop on an upgrade to
  the next conversion. The watcher has them removed before that libfoo0, or V, is unpacked.
- A later, unsplit libfoo0 stands in for its groups. Else it would remove the libraries that use it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from debgen import __version__
from debgen.base import names, relations
from debgen.base.deb822 import Stanza
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import relations as split_relations
from debgen.packs.allocation import Allocation

# On the part that holds the host code. The watcher finds converted packages by it.
ORIGINAL_FIELD = "X-Converted-From"
WATCHER_PACKAGE = "debgen-converted"
LEAST_LOADER = f"{__version__}~"

_GPU_FIELD = names.GPU_FIELD.title()  # as dpkg spells it, and so lintian's override
_SHARED = (
    "Architecture", "Maintainer", "Original-Maintainer", "Section", "Priority", "Multi-Arch",
    "Homepage",
)  # fmt: skip
_OF_THE_HOST_CODE = (
    "Pre-Depends", "Recommends", "Suggests", "Enhances", "Built-Using", "Static-Built-Using",
)  # fmt: skip
_LONGEST_SYNOPSIS = 79

Fields = dict[str, str]


@dataclass(frozen=True)
class SplitDependency:
    """Another converted library that this one needs."""

    version: str
    groups: Mapping[str, Sequence[Target]]


@dataclass(frozen=True)
class Controls:
    original: Stanza
    version: str
    allocation: Allocation
    dependencies: Mapping[str, SplitDependency]
    archmap: ArchMap
    needs_loader: bool  # False if only data files were moved

    @property
    def _package(self) -> str:
        return self.original.package

    def unsplit(self) -> Fields:
        """For a package that keeps its packs, and so its place in all relations."""
        return _filled(
            {
                **self._identity(self._package),
                **self._kept(),
                "Depends": self._host_depends(),
                "Provides": [*self._own("Provides"), self._as_original()],
                ORIGINAL_FIELD: self._package,
                "Description": self._description(),
            }
        )

    def metapackage(self) -> Fields:
        split = split_relations.metapackage(
            self._package, self.allocation, self.version, self._dependency_groups()
        )
        text = split_relations.metapackage_description(self._package, self.allocation)
        return _filled(
            {
                **self._identity(self._package),
                **self._kept(),
                "Pre-Depends": "",
                "Depends": self._or_later(split.depends),
                "Conflicts": self._own_but_exclusive("Conflicts"),
                "Breaks": self._own_but_exclusive("Breaks"),
                "Provides": [*split.provides, *self._own_but_exclusive("Provides")],
                _GPU_FIELD: split.architecture,
                "Description": self._description(text),
            }
        )

    def common(self) -> Fields:
        split = split_relations.common(
            self._package, self.allocation, self.archmap, self.version, self._dependency_groups()
        )
        shared = self._own_but_exclusive("Provides")
        exclusive = [clause for clause in self._own("Provides") if clause not in shared]
        return _filled(
            {
                **self._identity(names.common(self._package)),
                **self._copied(_OF_THE_HOST_CODE),
                "Depends": [
                    *self._or_later(split.depends),
                    *self._host_depends(),
                    f"{self._package} (= {self.version})",
                ],
                "Conflicts": [f"{self._package} (<< {self.version}~)", *self._own("Conflicts")],
                "Breaks": [self._later(), *self._own("Breaks")],
                "Replaces": [*split.replaces, *self._own("Replaces")],
                "Provides": [self._as_original(), *exclusive],
                ORIGINAL_FIELD: self._package,
                "Description": self._description(
                    split_relations.common_description(), "common files"
                ),
            }
        )

    def group(self, group: Group) -> Fields:
        split = split_relations.group(
            self._package, group, self.allocation, self.archmap, self.version,
            self._dependency_groups(),
        )  # fmt: skip
        text = split_relations.group_description(self._package, group)
        gpus = split_relations.gpu_list(self.allocation.groups[group], self.archmap)
        return _filled(
            {
                **self._identity(names.group_package(self._package, group.name)),
                "Depends": [
                    *self._or_later(split.depends),
                    f"{names.common(self._package)} (= {self.version})",
                ],
                "Breaks": self._later(),
                # The data files keep their paths.
                "Replaces": [
                    f"{self._package} (<< {self.version}~)",
                    *split.replaces,
                    *self._own_but_exclusive("Replaces"),
                ],
                "Provides": [
                    f"{self._package} (= {self.version})",
                    names.code(group.name),
                    *self._own_but_exclusive("Provides"),
                ],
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
                "Depends": f"{owner} (= {self.version})",
                "Description": f"debug symbols for {owner}",
            }
        )

    def _identity(self, name: str) -> Fields:
        """Source keeps its version, by which debsecan and the bug tracker know the package."""
        source = self.original.get("Source", self._package)
        if "(" not in source:
            source += f" ({self.original['Version']})"
        return {"Package": name, "Source": source, "Version": self.version, **self._copied(_SHARED)}

    def _copied(self, field_names: Iterable[str]) -> Fields:
        return {name: self.original.get(name, "") for name in field_names}

    def _kept(self) -> Fields:
        changed = ("package", "source", "version")
        return {name: value for name, value in self.original.items() if name.lower() not in changed}

    def _own(self, field: str) -> list[str]:
        return relations.split(self.original.get(field, ""))

    def _own_but_exclusive(self, field: str) -> list[str]:
        """A name that the package both provides and conflicts with would set its parts at odds."""
        exclusive: set[str] = set()
        for clause in self.original.clauses("Conflicts", "Breaks"):
            exclusive.update(r.name for r in clause.alternatives if not r.operator.startswith("<"))
        exclusive &= set(self.original.related_names("Provides"))
        return [c for c in self._own(field) if not exclusive.intersection(relations.names(c))]

    def _host_depends(self) -> list[str]:
        loader = [f"{names.LOADER_PACKAGE} (>= {LEAST_LOADER})"] if self.needs_loader else []
        return [*self._own("Depends"), *loader, WATCHER_PACKAGE]

    def _as_original(self) -> str:
        return f"{self._package} (= {self.original['Version']})"

    def _later(self) -> str:
        return f"{self._package} (>> {self.version})"

    def _dependency_groups(self) -> split_relations.Dependencies:
        return {name: library.groups for name, library in self.dependencies.items()}

    def _or_later(self, clauses: Iterable[str]) -> list[str]:
        """Let a later version of another library satisfy each clause that asks for a part of it."""
        later = {}
        for name, library in self.dependencies.items():
            parts = [names.meta(name), *(names.group_package(name, g) for g in library.groups)]
            later.update(dict.fromkeys(parts, f" | {name} (>> {library.version})"))
        return [clause + later.get(relations.names(clause)[0], "") for clause in clauses]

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
