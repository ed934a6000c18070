"""Changes to the maintainer's stanzas in debian/control."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from debgen.base import relations
from debgen.source import control
from debgen.source.control import PATH, ControlStanza, format_field, parse_stanzas
from debgen.source.stanzas import (
    DEPENDS_SUBSTVAR,
    DESCRIPTION_PARAGRAPH,
    GPU_FIELD,
    GPU_SUBSTVAR,
    PROVIDES_SUBSTVAR,
    SUGGESTS_SUBSTVAR,
    is_gpu_field,
)
from debgen.source.state import Edit
from debgen.source.tree import Tree


class Editor:
    """Changes to the text of one stanza, each recorded so that it can be undone."""

    def __init__(self, text: str, package: str) -> None:
        self.text = text
        self._package = package
        self.edits: list[Edit] = []

    @property
    def stanza(self) -> ControlStanza:
        return parse_stanzas(self.text, PATH)[0]

    def _splice(self, start: int, end: int, new: str) -> None:
        self.edits.append(Edit(PATH, self.text[start:end], new, self._package))
        self.text = self.text[:start] + new + self.text[end:]

    def add_field(self, name: str, value: str | list[str], *, before: str = GPU_FIELD) -> None:
        anchor = self.stanza.field(before) or self.stanza.field("Description")
        if anchor:
            self._splice(anchor.start, anchor.start, f"{format_field(name, value)}\n")
        else:
            self._splice(len(self.text), len(self.text), f"\n{format_field(name, value)}")

    def add_relation(self, name: str, clause: str) -> None:
        field = self.stanza.field(name)
        if field is None:
            self.add_field(name, clause)
        elif clause not in relations.split(field.value):
            start = self.text.index(":", field.start) + 1
            indent = re.compile(r"[ \t]*\n([ \t]+)").match(self.text, start, field.end)
            item = f"\n{indent[1]}{clause}," if indent else f" {clause},"
            self._splice(field.start, start, self.text[field.start : start] + item)

    def add_relations(self, name: str, clauses: list[str]) -> None:
        if self.stanza.field(name):
            for clause in reversed(clauses):
                self.add_relation(name, clause)
        elif clauses:
            self.add_field(name, clauses)

    def add_build_dependency(self, package: str) -> None:
        """Put it after debhelper, on a line of its own if the field has one for each."""
        field = self.stanza.field("Build-Depends")
        debhelper = re.compile(r"(?<![\w-])debhelper(?:-compat)?\s*\([^)]*\)(?=\s*(?:,|\Z))")
        if field and (match := debhelper.search(self.text, field.start, field.end)):
            indent = re.compile(r"\n[ \t]+").search(self.text, field.start, field.end)
            separator = indent[0] if indent else " "
            self._splice(match.start(), match.end(), f"{match[0]},{separator}{package}")
        else:
            self.add_relation("Build-Depends", package)

    def drop_build_dependency(self, package: str) -> None:
        """Remove it with its comma, and leave the field's layout and comments as they are."""
        clause = rf"(?<![\w+.-]){re.escape(package)}(?![\w+.-])(?:[ \t]*[(\[<][^,\n]*)?"
        pattern = re.compile(rf",\s*{clause}|\n[ \t]+{clause},|[ \t]*{clause},?")
        for name in control.BUILD_DEPENDS:
            field = self.stanza.field(name)
            if field and package in relations.names(field.value):
                match = pattern.search(self.text, field.start, field.end)
                assert match is not None
                rest = self.text[field.start : match.start()] + self.text[match.end() : field.end]
                self._splice(field.start, field.end, rest)

    def drop_relations(self, unwanted: str) -> None:
        """Remove the clauses that match a pattern at their start, and any field left empty."""
        for field in reversed(self.stanza.fields):
            clauses = relations.split(field.value)
            rest = [clause for clause in clauses if not re.match(unwanted, clause)]
            if rest != clauses and field.name.lower() != "description":
                new = f"\n{format_field(field.name, rest)}" if rest else ""
                self._splice(field.start - 1, field.end, new)

    def make_metapackage(self) -> None:
        self.add_relation("Depends", DEPENDS_SUBSTVAR)
        self.add_relation("Provides", PROVIDES_SUBSTVAR)
        self.add_relation("Suggests", SUGGESTS_SUBSTVAR)
        field = next((f for f in self.stanza.fields if is_gpu_field(f.name)), None)
        if field is None:
            self.add_field(GPU_FIELD, GPU_SUBSTVAR)
        elif field.value != GPU_SUBSTVAR:
            self._splice(field.start, field.end, f"{GPU_FIELD}: {GPU_SUBSTVAR}")
        field = self.stanza.field("Description")
        if field and not DESCRIPTION_PARAGRAPH.search(field.value):
            separator = "\n ." if "\n" in field.value else ""
            self._splice(field.end, field.end, separator + "\n ${debgen:Description}")

    def undo(self, edits: Iterable[Edit]) -> None:
        """Take back the edits, and then any substvar that has moved since."""
        for edit in reversed(list(edits)):
            if edit.path == PATH and edit.package == self._package and edit.new:
                self.text = self.text.replace(edit.new, edit.old, 1)
        self.text = DESCRIPTION_PARAGRAPH.sub("", self.text)
        self.drop_relations(r"\$\{debgen:")


@contextmanager
def editing_stanza(tree: Tree, package: str = "") -> Iterator[Editor]:
    """An editor for a binary package's stanza, or else the source's. The tree gets the result."""
    text = tree.require(PATH)
    source = control.parse(text)
    stanza = source.binary(package) if package else source.source
    assert stanza is not None
    editor = Editor(text[stanza.start : stanza.end], package)
    yield editor
    tree.edit(PATH, text[: stanza.start] + editor.text + text[stanza.end :])
