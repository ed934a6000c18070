"""deb822 files such as debian/control, with the place of every field, so that edits are splices.

python-debian's lossless parser is private, so only this module touches it.
"""

import functools
import hashlib
import re
from dataclasses import dataclass
from typing import Any

from debian._deb822_repro import parsing

from debgen.base import relations
from debgen.base.errors import UserError
from debgen.base.names import PACKAGE_NAME
from debgen.source.tree import Tree

PATH = "debian/control"
TESTS_PATH = "debian/tests/control"
BUILD_DEPENDS = ("Build-Depends", "Build-Depends-Arch")
RELATION_FIELDS = (
    "pre-depends", "depends", "recommends", "suggests", "enhances", "breaks", "conflicts",
    "replaces", "provides", "built-using", "static-built-using",
)  # fmt: skip
_REQUIRED_OF_A_PACKAGE = ("Package", "Architecture", "Description")


@dataclass(frozen=True)
class Field:
    """`value` has no comments or outer blanks. The field is text[start:end], less any newline."""

    name: str
    value: str
    line: int
    start: int
    end: int


@dataclass(frozen=True)
class ControlStanza:
    fields: tuple[Field, ...]

    def field(self, name: str) -> Field | None:
        name = name.lower()
        return next((field for field in self.fields if field.name.lower() == name), None)

    def get(self, name: str) -> str:
        field = self.field(name)
        return field.value if field else ""

    @property
    def package(self) -> str:
        return self.get("Package")

    @property
    def name(self) -> str:
        """By which state.json knows it: a package's name, or a test's."""
        return self.package or self.get("Features").rstrip(",")

    @property
    def build_depends(self) -> str:
        """Of the source's stanza: what its architecture-dependent packages need."""
        return ",".join(map(self.get, BUILD_DEPENDS))

    def build_depends_on(self, package: str) -> bool:
        return package in relations.names(self.build_depends)

    @property
    def line(self) -> int:
        return self.fields[0].line

    @property
    def start(self) -> int:
        return self.fields[0].start

    @property
    def end(self) -> int:
        return self.fields[-1].end


@dataclass(frozen=True)
class SourceControl:
    """debian/control: the source's stanza, and one for each binary package."""

    source: ControlStanza
    binaries: tuple[ControlStanza, ...]

    def binary(self, name: str) -> ControlStanza | None:
        return next((stanza for stanza in self.binaries if stanza.package == name), None)

    def helper_file(self, tree: Tree, package: str, kind: str) -> str:
        """The debhelper file of a kind for a package. The first package's needs no prefix."""
        named, unnamed = f"debian/{package}.{kind}", f"debian/{kind}"
        is_first = package == self.binaries[0].package
        return unnamed if is_first and tree.exists(unnamed) and not tree.exists(named) else named

    def install_lines(self, tree: Tree, package: str) -> list[list[str]]:
        """The words of each line of a package's install list."""
        text = tree.read(self.helper_file(tree, package, "install")) or ""
        lines = (line.split() for line in text.split("\n"))
        return [words for words in lines if words and not words[0].startswith("#")]

    def symbols_files(self, tree: Tree, package: str) -> list[str]:
        """A package's symbols files that debhelper would use for some architecture."""
        is_first = package == self.binaries[0].package
        prefix = re.escape(f"{package}.")
        if is_first:
            prefix = f"(?:{prefix})?"
        pattern = rf"debian/{prefix}symbols(?:\.(?!common|old|orig|bak|new|in)[a-z][a-z0-9-]*)?"
        return [path for path in tree.names("debian") if re.fullmatch(pattern, path)]


@functools.lru_cache(maxsize=32)
def parse_stanzas(text: str, path: str) -> tuple[ControlStanza, ...]:
    document: Any = parsing.parse_deb822_file(
        [f"{line}\n" for line in text.removesuffix("\n").split("\n")],
        accept_files_with_error_tokens=True,
        accept_files_with_duplicated_fields=True,
    )
    stanzas = []
    offset, line = 0, 1
    for element in document.iter_parts():
        is_stanza = isinstance(element, parsing.Deb822ParagraphElement)
        fields: dict[str, Field] = {}
        for part in element.iter_parts() if is_stanza else (element,):
            raw = part.convert_to_text()
            if is_stanza:
                field = _field(raw, offset, line)
                if fields.setdefault(field.name.lower(), field) is not field:
                    raise UserError(
                        f"a second {field.name} field in one stanza",
                        path=path,
                        line=field.line,
                        remedy="join the two, or put an empty line between two stanzas",
                    )
            elif stray := re.search(r"^(?!#).*\S.*", raw, re.MULTILINE):
                raise UserError(
                    f"cannot parse {stray[0][:60]!r}",
                    path=path,
                    line=line + raw.count("\n", 0, stray.start()),
                    remedy='write "Field: value", and continue a field on indented lines with no'
                    " empty line between",
                )
            offset += len(raw)
            line += raw.count("\n")
        if fields:
            stanzas.append(ControlStanza(tuple(fields.values())))
    return tuple(stanzas)


def _field(raw: str, offset: int, line: int) -> Field:
    body = re.sub(r"\A(?:#.*\n)+", "", raw)
    skipped = len(raw) - len(body)
    name, _, value = re.sub(r"\n#.*", "", body).partition(":")
    return Field(
        name=name.strip(),
        value="\n".join(part.rstrip() for part in value.strip().split("\n")),
        line=line + raw.count("\n", 0, skipped),
        start=offset + skipped,
        end=offset + len(raw) - 1,
    )


def parse(text: str, path: str = PATH) -> SourceControl:
    """A source package's control file."""
    stanzas = parse_stanzas(text, path)
    if len(stanzas) < 2:
        remedy = "write a Source stanza, an empty line and a Package stanza"
        raise UserError("no binary package", path=path, line=1, remedy=remedy)
    seen = set()
    for stanza in stanzas:
        required = ("Source",) if stanza is stanzas[0] else _REQUIRED_OF_A_PACKAGE
        key = required[0]
        for name in required:
            if not stanza.get(name):
                cause = f"this stanza has no {name} field"
                raise UserError(cause, path=path, line=stanza.line, remedy="add it")
        if not re.fullmatch(PACKAGE_NAME, stanza.get(key)):
            raise UserError(
                f"{stanza.get(key)[:80]!r} is not a valid package name",
                path=path,
                line=stanza.line,
                remedy="use two or more of a-z, 0-9, + - and .",
            )
        if (key, stanza.get(key)) in seen:
            cause = f"a second stanza for {stanza.package}"
            raise UserError(cause, path=path, line=stanza.line, remedy="remove one")
        seen.add((key, stanza.get(key)))
    return SourceControl(stanzas[0], stanzas[1:])


def read(tree: Tree) -> SourceControl:
    return parse(tree.require(PATH))


def digest(stanza: ControlStanza) -> str:
    """A hash of the stanza's meaning, which wrap-and-sort leaves alone."""

    def canonical(field: Field) -> str:
        name = field.name.lower()
        if name in (*RELATION_FIELDS, "restrictions", "features"):
            words = sorted({clause.replace(" ", "") for clause in relations.split(field.value)})
        else:
            words = sorted(field.value.split()) if name == "architecture" else field.value.split()
        return " ".join((name, *words))

    text = "\n".join(sorted(map(canonical, stanza.fields)))
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def format_field(name: str, value: str | list[str]) -> str:
    """A field's text, without a final newline. A list becomes a relation field."""
    if isinstance(value, str):
        return f"{name}: {value}"
    line = f"{name}: {', '.join(value)}"
    return line if len(line) < 80 else f"{name}:" + "".join(f"\n {item}," for item in value)
