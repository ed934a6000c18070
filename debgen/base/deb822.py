"""Read and write deb822: a .deb's control file, dpkg's status, apt's lists and apt-cache's output.

Programs wrote these, so reading is lenient. debian/control is typed by people and edited in
place: debgen.source.control reads that, and reports every mistake with its line.
"""

import re
from collections.abc import Iterator, Mapping

from debian.deb822 import Deb822

from debgen.base import relations
from debgen.base.relations import Clause

_EMPTY_LINES = re.compile(r"\n(?:[ \t\r]*\n)+")
# Python ends a line at each of these and dpkg does not, so python-debian refuses such a value.
_FALSE_LINE_ENDS = re.compile("[\r\v\f\x1c-\x1e\x85\u2028\u2029]")


class Stanza(Mapping[str, str]):
    """Fields in their order and spelling, which are looked up in any case."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        self._fields = {name.lower(): (name, value) for name, value in fields.items()}

    def __getitem__(self, name: str) -> str:
        return self._fields[name.lower()][1]

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._fields.values())

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"Stanza({dict(self)!r})"

    @property
    def package(self) -> str:
        return self.get("Package", "")

    @property
    def installed_size(self) -> int:
        """In bytes. It is 0 if the field is absent, or no number."""
        kibibytes = self.get("Installed-Size", "")
        return int(kibibytes) * 1024 if re.fullmatch("[0-9]{1,12}", kibibytes) else 0

    def clauses(self, *field_names: str) -> list[Clause]:
        """The clauses of these relation fields. An absent field has none."""
        return [clause for name in field_names for clause in relations.parse(self.get(name, ""))]

    def related_names(self, *field_names: str) -> list[str]:
        """Every package that these relation fields name, as an alternative or not."""
        return [name for clause in self.clauses(*field_names) for name in clause.names]


def stanzas(text: str, matching: str = "") -> Iterator[Stanza]:
    """The stanzas in whose text the regular expression is found, in any case.

    Only those are parsed: dpkg's status has thousands, and a caller wants a few.
    """
    pattern = re.compile(matching, re.IGNORECASE)
    for paragraph in _EMPTY_LINES.split(text):
        if pattern.search(paragraph.lstrip("\n")):
            lines = [_FALSE_LINE_ENDS.sub(" ", line).rstrip() for line in paragraph.split("\n")]
            if fields := Deb822(lines):
                yield Stanza(fields)


def first_stanza(text: str) -> Stanza:
    """The stanza of a .deb's control file. It is empty if the text has no field."""
    return next(stanzas(text), Stanza({}))


def dump(fields: Mapping[str, str]) -> str:
    """The text of one stanza. A value's further lines must begin with a space."""
    return Deb822(dict(fields)).dump()
