"""debian/debgen-overrides: findings that the maintainer has judged, each with the reason."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from debgen.check.rule import Finding, Place

PATH = "debian/debgen-overrides"
_LINE = re.compile(r"(?:(\S+?(?: source| changes)?):\s+)?(\S+)\s*(.*)")


@dataclass(frozen=True)
class Override:
    package: str
    tag: str
    pattern: str
    reason: str
    place: Place

    def matches(self, finding: Finding) -> bool:
        place = finding.place
        text = f"{finding.message} [{place.path}]"
        return (
            finding.tag == self.tag
            and any(fnmatchcase(n, self.package) for n in (place.package, place.package.split()[0]))
            and fnmatchcase(text, f"*{self.pattern.replace('[', '[[]')}*")
        )


@dataclass(frozen=True)
class Overrides:
    """One file of them, as the subject of the rules on overrides."""

    input: str
    entries: tuple[Override, ...]
    known: frozenset[str]  # all tags
    unused: tuple[Override, ...]


def parse(text: str, place: Place) -> Iterator[Override]:
    """A comment is the reason for the lines below it, up to the next empty line."""
    comment: list[str] = []
    used = False
    for number, line in enumerate((line.strip() for line in text.split("\n")), 1):
        if not line:
            comment = []
        elif line.startswith("#"):
            comment, used = [*([] if used else comment), line.lstrip("#")], False
        else:
            line, *beside = re.split(r"\s+#", line, maxsplit=1)
            match = _LINE.fullmatch(line)
            assert match
            reason, used = " ".join(" ".join(beside or comment).split()), True
            here = place.at(place.path, number)
            yield Override(match[1] or "*", match[2].lower(), match[3], reason, here)


def reasons(entries: Iterable[Override], findings: Sequence[Finding]) -> dict[Finding, str]:
    """The findings that are overridden, each with its reason. An entry without one does nothing."""
    return {
        finding: entry.reason
        for entry in entries
        for finding in findings
        if entry.reason and entry.matches(finding)
    }
