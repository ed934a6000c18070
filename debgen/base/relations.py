"""Package relations as values: `libfoo0 (= 1.0) | libbar0` is one Clause of two Relations."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass

from debian.deb822 import PkgRelation

_SUBSTVAR = re.compile(r"\$\{[^{}]*\}")
_PLACEHOLDER = re.compile(r"substvar(\d+)substvar")

# python-debian logs each relation that it cannot parse. Reporting those is dpkg's job.
logging.getLogger("debian.deb822").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Relation:
    """name:qualifier (operator version) [architectures] <profiles>.

    Any part may hold a substvar. Text that is no relation is kept whole, as the name.
    """

    name: str
    operator: str = ""
    version: str = ""
    qualifier: str = ""  # "any" or "native"
    architectures: tuple[str, ...] = ()  # ("!i386",)
    profiles: tuple[tuple[str, ...], ...] = ()  # all the terms of any one tuple must hold

    @property
    def is_substvar(self) -> bool:
        return self.name.startswith("${")

    def __str__(self) -> str:
        parts = [f"{self.name}:{self.qualifier}" if self.qualifier else self.name]
        if self.operator:
            parts.append(f"({self.operator} {self.version})")
        if self.architectures:
            parts.append(f"[{' '.join(self.architectures)}]")
        parts += [f"<{' '.join(terms)}>" for terms in self.profiles]
        return " ".join(parts)


@dataclass(frozen=True)
class Clause:
    """What stands between two commas. Any one of the alternatives satisfies it."""

    alternatives: tuple[Relation, ...]

    @classmethod
    def of(cls, *alternatives: Relation) -> "Clause":
        return cls(alternatives)

    @property
    def names(self) -> tuple[str, ...]:
        """The package of each alternative. A substvar names none."""
        return tuple(relation.name for relation in self.alternatives if not relation.is_substvar)

    def __str__(self) -> str:
        return " | ".join(map(str, self.alternatives))


def split(value: str) -> list[str]:
    """The text of each clause of a field, spelt as its author did, on one line."""
    return [" ".join(clause.split()) for clause in value.split(",") if clause.strip()]


def parse(value: str) -> list[Clause]:
    """The clauses of a relation field, from debian/control or from a built package."""
    clauses = []
    for text in split(value):
        alternatives = [_relation(part.strip()) for part in text.split("|") if part.strip()]
        if alternatives:
            clauses.append(Clause(tuple(alternatives)))
    return clauses


def names(value: str) -> list[str]:
    """Every package that a field or a clause names, as an alternative or not."""
    return [name for clause in parse(value) for name in clause.names]


def join(clauses: Iterable[Clause | Relation]) -> str:
    """The value of a relation field, on one line."""
    return ", ".join(map(str, clauses))


def _relation(text: str) -> Relation:
    # python-debian takes no substvars, so it is shown a plain word in place of each.
    substvars: list[str] = []

    def hide(match: re.Match[str]) -> str:
        substvars.append(match[0])
        return f"substvar{len(substvars) - 1}substvar"

    def restore(part: str) -> str:
        return _PLACEHOLDER.sub(lambda match: substvars[int(match[1])], part) if substvars else part

    def term(enabled: bool, word: str) -> str:
        return restore(word if enabled else f"!{word}")

    try:
        parsed = PkgRelation.parse_relations(_SUBSTVAR.sub(hide, text))[0][0]
        operator, version = parsed["version"] or ("", "")
        return Relation(
            name=restore(parsed["name"]),
            operator=operator,
            version=restore(version),
            qualifier=restore(parsed["archqual"] or ""),
            architectures=tuple(term(*item) for item in parsed["arch"] or ()),
            profiles=tuple(
                tuple(term(*item) for item in terms) for terms in parsed["restrictions"] or ()
            ),
        )
    except IndexError:  # python-debian trips over "foo [ ]"
        return Relation(text)
