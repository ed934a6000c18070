"""One binary package, whether a stanza of debian/control, a .deb or a record of the archive."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from debian.debian_support import Version

from debgen.base import names, relations
from debgen.base.deb822 import Stanza
from debgen.base.relations import Clause, Relation
from debgen.check.rule import Place
from debgen.formats.model import ElfFacts, Member
from debgen.formats.target_id import Target, parse_targets
from debgen.source.stanzas import is_gpu_field

DEPENDS = ("Depends", "Pre-Depends")

# The linker's directory, or the one below it that a split by hand has for a group.
_PUBLIC_PATH = re.compile(r"usr/lib/[^/]+-linux-[^/]+(?:/gfx[^/]+)?/[^/]+")
# These never name a package of a split, so a field with no other substvar can be judged.
_HELPER_SUBSTVAR = re.compile(r"\$\{(?:misc|shlibs|python3|perl|sphinxdoc):[\w-]+\}")


@functools.lru_cache(maxsize=1024)
def plain_clauses(value: str) -> tuple[Clause, ...]:
    """A field's clauses, reduced to names and versions: no substvars, architectures or profiles."""
    found = []
    for clause in relations.parse(value):
        named = [relation for relation in clause.alternatives if not relation.is_substvar]
        if named:
            found.append(Clause.of(*(Relation(r.name, r.operator, r.version) for r in named)))
    return tuple(found)


def text_of(member: Member) -> str:
    """The text of a file in manifest.DIRECTORY. The contents of other files are not kept."""
    return (member.content or b"").decode(errors="surrogateescape")


def older(first: str, second: str) -> bool:
    """Whether both are versions, and the first is the lower."""
    try:
        return bool(Version(first) < Version(second))
    except ValueError:
        return False


@dataclass(frozen=True, eq=False)
class Package:
    stanza: Stanza
    origin: Place  # of its control file
    version: str
    built: bool = False
    # The text of its shlibs, symbols and preinst files, by their paths in debian/ or DEBIAN/.
    scripts: Mapping[str, str] = field(default_factory=dict)
    members: tuple[Member, ...] = ()
    lines: Mapping[str, int] = field(default_factory=dict)  # of each field, by lower-case name

    @property
    def name(self) -> str:
        return self.stanza.package

    @property
    def source(self) -> str:
        return (self.get("Source") or self.name).split()[0]

    @property
    def source_version(self) -> str:
        """It differs from `version` after a binary-only rebuild."""
        match = re.search(r"\(\s*(\S+?)\s*\)", self.get("Source"))
        return match[1] if match else self.version

    @property
    def same_version(self) -> str:
        """How a relation of this package spells its own version."""
        return self.version if self.built else "${binary:Version}"

    @property
    def is_debug(self) -> bool:
        return self.name.endswith(names.DBGSYM_SUFFIX)

    @property
    def is_converted(self) -> bool:
        """Whether `debgen convert` made it from another .deb, or built it to go with those."""
        is_ours = self.name == names.LOADER_PACKAGE
        return names.is_converted(self.version) or (is_ours and "~local" in self.version)

    @property
    def is_transitional(self) -> bool:
        return self.get("Section").rpartition("/")[2] == "oldlibs"

    @property
    def is_metapackage(self) -> bool:
        return names.meta(self.name) in self.related_names("Provides")

    def get(self, name: str) -> str:
        return self.stanza.get(name, "")

    def place(self, name: str = "Package") -> Place:
        """Where a field is, or else where the stanza starts."""
        line = self.lines.get(name.lower()) or min(self.lines.values(), default=None)
        return self.origin.at(self.origin.path, line)

    def at(self, member: Member) -> Place:
        return self.origin.at(member.path)

    def elf_files(self) -> Iterator[tuple[Member, ElfFacts]]:
        for member in self.members:
            if member.elf:
                yield member, member.elf

    def public_libraries(self) -> dict[str, str]:
        """The SONAME, by path, of each library that the linker finds."""
        public = ((m.path, elf) for m, elf in self.elf_files() if _PUBLIC_PATH.fullmatch(m.path))
        return {path: elf.soname for path, elf in public if elf.soname}

    def clauses(self, *fields: str) -> list[Clause]:
        return [clause for name in fields for clause in plain_clauses(self.get(name))]

    def related(self, *fields: str) -> list[Relation]:
        return [relation for clause in self.clauses(*fields) for relation in clause.alternatives]

    def related_names(self, *fields: str) -> list[str]:
        return [relation.name for relation in self.related(*fields)]

    def upper_bound(self, other: str, *fields: str) -> str | None:
        """The VERSION, if one of these fields has "other (<< VERSION)"."""
        bounds = (r for r in self.related(*fields) if r.name == other and r.operator == "<<")
        return next((relation.version for relation in bounds), None)

    def has_substvar(self, name: str) -> bool:
        """Whether a substvar of the maintainer's or of debgen's may add to this field."""
        clauses = relations.split(self.get(name))
        return any(c.startswith("${") and not _HELPER_SUBSTVAR.fullmatch(c) for c in clauses)

    @cached_property
    def gpu_field(self) -> str:
        """The field's name as this package spells it."""
        return next(filter(is_gpu_field, self.stanza), names.GPU_FIELD)

    @property
    def gpu_place(self) -> Place:
        return self.place(self.gpu_field)

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The ISA list in that field as written; empty if a substvar fills it."""
        value = self.get(self.gpu_field)
        return () if "${" in value else tuple(re.findall(r"[^\s,;]+", value))

    @cached_property
    def declared(self) -> tuple[Target, ...]:
        return parse_targets(self.words)
