"""A report as text like lintian's, as JSON and as JUnit XML."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import click

from debgen.base.wording import counted, few, printable, unique, wrap
from debgen.check.rule import SEVERITIES, CheckResult, Finding, Severity

_COLOURS = {"E": "red", "W": "yellow", "I": "cyan", "O": "green"}


def failing(report: CheckResult, level: Severity | None) -> list[Finding]:
    """The findings of this severity or a higher one."""
    levels = SEVERITIES[: SEVERITIES.index(level) + 1] if level else ()
    return [finding for finding in report.findings if finding.severity in levels]


def _line(finding: Finding, letter: str = "", *, colour: bool = False) -> str:
    place, letter = finding.place, letter or finding.severity[0].upper()
    tag = printable(finding.tag)
    tag = click.style(tag, fg=_COLOURS[letter], bold=True) if colour else tag
    pointer = f"[{place.path}:{place.line}]" if place.line else f"[{place.path}]"
    rest = printable(f"{finding.message} {pointer}".lstrip())
    return f"{letter}: {printable(place.package)}: {tag} {rest}"


def _note(text: str) -> str:
    return wrap(printable(text), "N: ", "N:   ", 100)


def text(report: CheckResult, *, verbose: bool) -> Iterator[str]:
    yield from (_line(finding, colour=True) for finding in report.findings)
    for finding, reason in report.overridden if verbose else ():
        yield _note(reason)
        yield _line(finding, "O", colour=True)
    yield from map(_note, report.notes)
    if report.earlier:
        names = few(map(os.path.basename, report.earlier), 3)
        yield _note(f"compared with as an earlier version, and not checked: {names}")
    # With no input of some kind, dozens of checks are skipped. They come last, as a number.
    no_input = [item for item in report.skipped if item.input is None]
    others = [item for item in report.skipped if item.input is not None]
    for items, by_name in ((others, True), (no_input, verbose)):
        for reason in unique(item.reason for item in items):
            tags = unique(item.tag for item in items if item.reason == reason)
            what = ", ".join(tags) if by_name else counted(len(tags), "check")
            yield _note(f"skipped {what}: {reason}")


def summary(report: CheckResult) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    skipped = len({item.tag for item in report.skipped})
    parts = [counted(counts["error"], "error"), counted(counts["warning"], "warning")]
    if counts["info"]:
        parts.append(f"{counts['info']} info")
    if report.overridden:
        parts.append(f"{len(report.overridden)} overridden")
    ran = f"all {len(report.tags)} checks ran"
    if skipped:
        ran = f"{skipped} of {len(report.tags)} checks skipped, wholly or in part"
    line = f"{', '.join(parts)}; {ran}."
    first = next((f.tag for f in report.findings if f.tag in report.tags), None)
    return f"{line}\nFor the reason and the fix: debgen check --explain {first}" if first else line


def as_json(report: CheckResult) -> str:
    def described(finding: Finding) -> dict[str, Any]:
        place = finding.place
        return {
            "tag": finding.tag,
            "severity": finding.severity,
            "path": place.path,
            "line": place.line,
            "message": finding.message,
            "package": place.package,
            "input": place.input,
        }

    document = {
        "findings": [described(finding) for finding in report.findings],
        "overridden": [{**described(f), "reason": reason} for f, reason in report.overridden],
        "new": report.new,
        "earlier": report.earlier,
        "notes": report.notes,
        "skipped": [{"tag": s.tag, "reason": s.reason, "input": s.input} for s in report.skipped],
    }
    return json.dumps(document, indent=2)


def as_junit(report: CheckResult, level: Severity | None) -> str:
    """One test case for each tag. It fails when the command would."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="debgen check")
    failed = set(failing(report, level))
    for tag in dict.fromkeys((*report.tags, *(finding.tag for finding in report.findings))):
        case = ElementTree.SubElement(suite, "testcase", classname="debgen.check")
        case.set("name", printable(tag))
        findings = [finding for finding in report.findings if finding.tag == tag]
        reasons = dict.fromkeys(printable(s.reason) for s in report.skipped if s.tag == tag)
        if bad := [finding for finding in findings if finding in failed]:
            failure = ElementTree.SubElement(case, "failure", type=bad[0].severity)
            failure.set("message", printable(bad[0].message))
            failure.text = "\n".join(map(_line, bad))
        elif reasons:
            ElementTree.SubElement(case, "skipped", message="; ".join(reasons))
        others = [_line(finding) for finding in findings if finding not in failed]
        others += [_line(finding, "O") for finding, _ in report.overridden if finding.tag == tag]
        if others:
            ElementTree.SubElement(case, "system-out").text = "\n".join(others)
    for name, path in (("tests", "*"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(name, str(len(suite.findall(path))))
    suite.set("errors", "0")
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()
