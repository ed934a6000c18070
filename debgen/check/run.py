"""Run every rule on every subject."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from debgen.base.errors import UserError
from debgen.base.textfile import read_text
from debgen.check import lintian, overrides
from debgen.check.inputs import Options, Subjects
from debgen.check.overrides import Override, Overrides
from debgen.check.rule import SEVERITIES, CheckResult, Finding, Hit, LintRule, Place, Skip, Skipped
from debgen.check.rules import RULES
from debgen.check.rules.generated import generation_fails
from debgen.check.rules.upload import new_names
from debgen.check.subject import Packages


def check(paths: Sequence[str], options: Options) -> CheckResult:
    with ExitStack() as cleanup:
        inputs = Subjects(options, cleanup)
        for path in paths:
            inputs.add(path)
        subjects = inputs.subjects()
        if options.archives:
            inputs.archives("")  # A file that cannot be read is bad input, needed or not.
        results: list[Finding | Skipped] = []
        for rule in RULES.values():
            if rule.subject is not Overrides:
                results += _run(rule, subjects)
        if options.lintian:
            results += _lintian(paths, inputs)
        new = _new_names(subjects)
        override_files = _override_files(inputs, subjects)

    tags = (*RULES, lintian.TAG) if options.lintian else tuple(RULES)
    findings = _distinct([result for result in results if isinstance(result, Finding)])
    skipped = tuple(dict.fromkeys(result for result in results if isinstance(result, Skipped)))
    ran_in_full = set(tags) - {item.tag for item in skipped}
    reasons: dict[Finding, str] = {}
    for source_name, entries in override_files:
        own = [f for f in findings if source_name in (None, inputs.source_name(f.place.input))]
        reasons |= overrides.reasons(entries, own)
        findings += _check_overrides(entries, own, ran_in_full)

    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return CheckResult(
        tags=tags,
        findings=tuple(finding for finding in findings if finding not in reasons),
        overridden=tuple((f, reasons[f]) for f in findings if f in reasons),
        skipped=skipped,
        new=new,
        notes=_suite_notices(subjects),
        earlier=tuple(p.origin.input for p in inputs.debs.values() if inputs.is_earlier(p)),
    )


def _suite_notices(subjects: Iterable[object]) -> tuple[str, ...]:
    notices = (s.archmap.suite_notice(s.distribution) for s in subjects if isinstance(s, Packages))
    return tuple(dict.fromkeys(filter(None, notices)))


def _new_names(subjects: Iterable[object]) -> tuple[str, ...]:
    new: set[str] = set()
    for subject in subjects:
        if isinstance(subject, Packages):
            with suppress(Skip):  # new-binary-package reports it.
                new.update(new_names(subject))
    return tuple(sorted(new))


def _check_overrides(
    entries: tuple[Override, ...], findings: list[Finding], ran_in_full: set[str]
) -> Iterator[Finding]:
    """The findings on one file of overrides itself."""
    unused = []
    for entry in entries:
        # Where a check was skipped, the override may be for what it would have found.
        tag = lintian.TAG if entry.tag.startswith(lintian.PREFIX) else entry.tag
        if tag in ran_in_full and not any(map(entry.matches, findings)):
            unused.append(entry)
    file = Overrides(entries[0].place.input, entries, frozenset(RULES), tuple(unused))
    for rule in RULES.values():
        if rule.subject is Overrides:
            yield from (result for result in _apply(rule, file) if isinstance(result, Finding))


def _apply(rule: LintRule, subject: Any) -> Iterator[Finding | Skipped]:
    try:
        for result in rule.check(subject):
            if isinstance(result, Hit):
                severity = result.severity or rule.severity
                yield Finding(rule.tag, severity, result.place, result.message)
            else:
                yield Skipped(rule.tag, str(result), subject.input)
    except (Skip, UserError) as reason:
        yield Skipped(rule.tag, str(reason), subject.input)


def _run(rule: LintRule, subjects: Iterable[object]) -> Iterator[Finding | Skipped]:
    fitting = [subject for subject in subjects if isinstance(subject, rule.subject)]
    if not fitting:
        yield Skipped(rule.tag, getattr(rule.subject, "absent", ""))
    for subject in fitting:
        yield from _apply(rule, subject)


def _lintian(paths: Sequence[str], inputs: Subjects) -> Iterator[Finding | Skipped]:
    # lintian reads the files that a .changes lists by itself.
    covered = {
        os.path.realpath(upload.changes.path(name))
        for upload in inputs.uploads
        for name in upload.changes.files
    }
    covered |= {path for path, package in inputs.debs.items() if inputs.is_earlier(package)}
    for path in (path for path in dict.fromkeys(paths) if os.path.realpath(path) not in covered):
        try:
            yield from lintian.findings(path)
        except Skip as reason:
            yield Skipped(lintian.TAG, str(reason), path)


def _distinct(findings: list[Finding]) -> list[Finding]:
    """Without repeats, and without generate's refusal where a tag of its own names the cause."""
    refusal = generation_fails.tag
    causes = {f.place for f in findings if f.severity == "error" and f.tag != refusal}
    return [f for f in dict.fromkeys(findings) if f.tag != refusal or f.place not in causes]


def _override_files(
    inputs: Subjects, subjects: Iterable[object]
) -> list[tuple[str | None, tuple[Override, ...]]]:
    """Each file's entries, with the source package that they are for (None: for all)."""
    files: list[tuple[str | None, str, Place]] = []
    if path := inputs.options.overrides:
        files.append((None, read_text(path), Place(path, "overrides", path)))
    else:
        names = [s.name for s in subjects if isinstance(s, Packages)]
        for name in dict.fromkeys([*names, *(u.changes.name for u in inputs.uploads)]):
            if found := inputs.tree_of(name):
                place = Place(found[1], f"{name} source", overrides.PATH)
                files.append((name, found[0].read(overrides.PATH) or "", place))
    parsed = ((name, tuple(overrides.parse(text, place))) for name, text, place in files)
    return [(name, entries) for name, entries in parsed if entries]
