""".changes and .dsc files: their fields, and the files that they list."""

import os
import re
from dataclasses import dataclass
from typing import ClassVar

from debgen.base.errors import UserError
from debgen.base.textfile import read_text
from debgen.check.archive import ArchiveIndex, Archives
from debgen.check.package import Package
from debgen.check.rule import Place
from debgen.source.control import ControlStanza, parse_stanzas


@dataclass(frozen=True, eq=False, kw_only=True)
class Listing:
    """A .changes or a .dsc. Their checksums are for lintian and the archive to verify."""

    input: str
    kind: str  # "changes" or "source"
    stanza: ControlStanza
    files: tuple[str, ...]  # the names of the files that it lists

    @property
    def name(self) -> str:
        return self.stanza.get("Source").split()[0]

    @property
    def is_released(self) -> bool:
        return "UNRELEASED" not in self.stanza.get("Distribution").upper()

    def place(self, field: str) -> Place:
        line = (self.stanza.field(field) or self.stanza).line
        return Place(self.input, f"{self.name} {self.kind}", os.path.basename(self.input), line)

    def path(self, name: str) -> str:
        return os.path.join(os.path.dirname(self.input), name)

    def named(self, pattern: str) -> list[str]:
        return [name for name in self.files if re.search(pattern, name)]


@dataclass(frozen=True, eq=False)
class Upload:
    absent: ClassVar[str] = "no .changes was given"

    changes: Listing
    dsc: Listing | None
    packages: list[Package]
    distribution: str
    archives: Archives

    @property
    def input(self) -> str:
        return self.changes.input

    @property
    def archive(self) -> ArchiveIndex:
        return self.archives.index(self.distribution)

    @property
    def uploaded(self) -> list[str]:
        """The binary packages whose files are listed."""
        return [name.partition("_")[0] for name in self.changes.named(r"\.[ud]?deb$")]

    @property
    def buildable(self) -> dict[str, list[str]]:
        """The binary packages that the source can build, each with the architectures on which
        it does so when no build profile is on."""
        if self.dsc is None:
            return {}
        names = re.findall(r"[^\s,]+", self.dsc.stanza.get("Binary"))
        found = {name: ["any"] for name in names}
        lines = self.dsc.stanza.get("Package-List").split("\n")
        for name, *words in (line.split() for line in lines if line.strip()):
            keys = dict(word.split("=", 1) for word in words if "=" in word)
            is_usual = "profile" not in keys or _holds_with_no_profile(keys["profile"])
            found[name] = keys.get("arch", "any").split(",") if is_usual else []
        return found


def _holds_with_no_profile(formula: str) -> bool:
    """In Package-List, "+" is "or" and "," is "and". With no profile on, negated terms hold."""
    alternatives = (part.split(",") for part in formula.split("+"))
    return any(all(term.startswith("!") for term in terms) for terms in alternatives)


def _unsigned(text: str) -> str:
    """The text inside an OpenPGP signature, with every line where it was."""
    head = re.match(r"\s*-----BEGIN PGP SIGNED MESSAGE-----[ \t]*\n(?:.*\S.*\n)*", text)
    if head is None:
        return text
    body = re.split(r"(?m)^-----BEGIN PGP SIGNATURE-----", text[head.end() :], maxsplit=1)[0]
    return "\n" * head[0].count("\n") + re.sub(r"(?m)^- ", "", body)


def read_listing(path: str, kind: str) -> Listing:
    stanzas = parse_stanzas(_unsigned(read_text(path)), path)
    if stanzas[1:]:
        remedy = "remove the empty line above, or name a file that dpkg-buildpackage wrote"
        raise UserError("a second stanza", path=path, line=stanzas[1].line, remedy=remedy)
    for name in ("Source", "Version", "Files"):
        if not stanzas or not stanzas[0].get(name):
            remedy = "name a file that dpkg-buildpackage wrote"
            raise UserError(f"no {name} field", path=path, line=1, remedy=remedy)
    return Listing(input=path, kind=kind, stanza=stanzas[0], files=_files(stanzas[0], path))


def _files(stanza: ControlStanza, path: str) -> tuple[str, ...]:
    field, names = stanza.field("Files"), []
    for line, text in enumerate(field.value.splitlines(), field.line + 1) if field else ():
        match = re.fullmatch(r"\s*[0-9a-fA-F]+\s+[0-9]+\s+(?:\S+\s+\S+\s+)?([^\s/\0]+)", text)
        if match is None:
            remedy = "write a checksum, a size and a file name with no directory"
            raise UserError(f"cannot parse {text[:100]!r}", path=path, line=line, remedy=remedy)
        names.append(match[1])
    return tuple(names)
