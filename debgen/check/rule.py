"""What a rule is, and what it yields."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")

# Authorities, and a fix, that several rules share.
DESIGN = "debgen's design of a split"
RUNTIME = "the HIP runtime's rules for loading code"
COMPILER = "the targets that clang accepts, as the architecture map records them"
ONE_BUILD = "Rebuild from a clean tree, and take all packages from one build."


def policy(section: str) -> str:
    return f"Debian Policy {section}"


def reference(section: str) -> str:
    return f"Debian Developer's Reference {section}"


def reject_faq(item: str) -> str:
    return f'reject FAQ for the NEW queue, "{item}"'


@dataclass(frozen=True)
class Place:
    input: str  # a source tree, .dsc, .changes or .deb
    package: str  # as lintian labels it: "libfoo0", "foo source", "foo changes"
    path: str  # within the input
    line: int | None = None

    def at(self, path: str, line: int | None = None) -> "Place":
        return replace(self, path=path, line=line)


@dataclass(frozen=True)
class Hit:
    place: Place
    message: str
    severity: Severity | None = None  # where this case is milder than the tag


class Skip(Exception):
    """Why a rule cannot judge. Raise it to give up, or yield it to leave out one part."""


Hits = Iterable[Hit | Skip]


@dataclass(frozen=True)
class LintRule:
    tag: str
    severity: Severity
    subject: type
    check: Callable[[Any], Hits]
    explanation: str
    fix: str
    authority: tuple[str, ...]


S = TypeVar("S")


def rule(
    tag: str, severity: Severity, on: type[S], *authority: str, fix: str, symptom: str = ""
) -> Callable[[Callable[[S], Hits]], LintRule]:
    """Make a rule of a function. Users read its docstring and `symptom` as the explanation."""

    def make(check: Callable[[S], Hits]) -> LintRule:
        explanation = " ".join(f"{inspect.getdoc(check) or ''} {symptom}".split())
        return LintRule(tag, severity, on, check, explanation, fix, authority)

    return make


@dataclass(frozen=True)
class Finding:
    tag: str
    severity: Severity
    place: Place
    message: str


@dataclass(frozen=True)
class Skipped:
    tag: str
    reason: str
    input: str | None = None  # None where nothing of the kind that the rule reads was given


@dataclass(frozen=True)
class CheckResult:
    tags: tuple[str, ...]  # all that were asked for
    findings: tuple[Finding, ...]
    overridden: tuple[tuple[Finding, str], ...]  # each with its reason
    skipped: tuple[Skipped, ...]
    new: tuple[str, ...]
    earlier: tuple[str, ...] = ()  # .debs that were compared with, and not checked
    notes: tuple[str, ...] = ()  # on what the verdicts rest on
