"""debian/debgen-overrides: findings that the maintainer has judged, each with the reason."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from debgen.check.rule import Finding, Place

PATH = "debian/debgen-overrides"
_LINE = re.compile(r"(?:(?P<package>\S+?(?: source| changes)?):\s+)?(?P<tag>\S+)\s*(?P<pattern>.*)")


@dataclass(frozen=True)
class Override:
    package: str
    tag: str
    pattern: str
    reason: str
    place: Place

    def matches(self, finding: Finding) -> bool:
        label = finding.place.package  # "foo source" also goes by "foo"
        is_for_package = any(fnmatchcase(name, self.package) for name in (label, label.split()[0]))
        text = f"{finding.message} [{finding.place.path}]"
        pattern = self.pattern.replace("[", "[[]")  # A bracket stands for itself.
        return finding.tag == self.tag and is_for_package and fnmatchcase(text, f"*{pattern}*")


@dataclass(frozen=True)
class Overrides:
    """One file of them, as the subject of the rules on overrides."""

    input: str
    entries: list[Override]
    known: list[str]  # all tags
    unused: list[Override]


def parse(text: str, place: Place) -> list[Override]:
    """A comment is the reason for the lines below it, up to the next empty line or comment."""
    entries = []
    comment = previous = ""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line:
            comment = ""
        elif line.startswith("#"):
            above = comment if previous.startswith("#") else ""
            comment = f"{above} {line.lstrip('#')}"
        else:
            entry, *beside = re.split(r"\s+#", line, maxsplit=1)
            match = _LINE.fullmatch(entry)
            assert match
            package, tag = match["package"] or "*", match["tag"].lower()
            reason = " ".join((beside[0] if beside else comment).split())
            here = place.at(place.path, number)
            entries.append(Override(package, tag, match["pattern"], reason, here))
        previous = line
    return entries


def reasons(entries: Iterable[Override], findings: Sequence[Finding]) -> dict[Finding, str]:
    """The findings that are overridden, each with its reason. An entry without one does nothing."""
    return {
        finding: entry.reason
        for entry in entries
        for finding in findings
        if entry.reason and entry.matches(finding)
    }
