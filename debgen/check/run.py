"""Run every rule on every subject."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from debgen.base.errors import UserError
from debgen.base.textfile import read_text
from debgen.base.wording import unique
from debgen.check import lintian, overrides
from debgen.check.inputs import Inputs, Options, Subject
from debgen.check.overrides import Override, Overrides
from debgen.check.rule import SEVERITIES, CheckResult, Finding, Hit, LintRule, Place, Skip, Skipped
from debgen.check.rules import RULES
from debgen.check.rules.generated import generation_fails
from debgen.check.rules.upload import new_names
from debgen.check.subject import Packages


def check(paths: Sequence[str], options: Options) -> CheckResult:
    with ExitStack() as cleanup:
        return _check(Inputs(paths, options, cleanup), options)


def _check(inputs: Inputs, options: Options) -> CheckResult:
    subjects = inputs.subjects()
    if options.archives:
        inputs.archives.index("")  # A file that cannot be read is bad input, needed or not.
    tags = list(RULES)
    results: list[Finding | Skipped] = []
    for rule in RULES.values():
        if rule.subject is not Overrides:
            results += _run(rule, subjects)
    if options.lintian:
        tags.append(lintian.TAG)
        for path in inputs.outermost():
            results += lintian.run(path)
    findings = _distinct([result for result in results if isinstance(result, Finding)])
    skipped = tuple(dict.fromkeys(result for result in results if isinstance(result, Skipped)))

    ran_in_full = set(tags) - {item.tag for item in skipped}
    reasons: dict[Finding, str] = {}
    for entries, candidates in _override_files(inputs, options, tuple(findings)):
        reasons |= overrides.reasons(entries, candidates)
        findings += _check_overrides(entries, candidates, ran_in_full)

    new: set[str] = set()
    notes = []
    for subject in subjects:
        if isinstance(subject, Packages):
            notes.append(subject.archmap.suite_notice(subject.distribution))
            with suppress(Skip):  # new-binary-package reports it.
                new.update(new_names(subject))

    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return CheckResult(
        tags=tuple(tags),
        findings=tuple(finding for finding in findings if finding not in reasons),
        overridden=tuple((finding, reasons[finding]) for finding in findings if finding in reasons),
        skipped=skipped,
        new=tuple(sorted(new)),
        earlier=tuple(package.origin.input for package in inputs.earlier),
        notes=unique(filter(None, notes)),
    )


def _run(rule: LintRule, subjects: Sequence[Subject | Overrides]) -> Iterator[Finding | Skipped]:
    fitting = [subject for subject in subjects if isinstance(subject, rule.subject)]
    if not fitting:
        yield Skipped(rule.tag, getattr(rule.subject, "absent", ""))
    for subject in fitting:
        try:
            for result in rule.check(subject):
                if isinstance(result, Hit):
                    severity = result.severity or rule.severity
                    yield Finding(rule.tag, severity, result.place, result.message)
                else:
                    yield Skipped(rule.tag, str(result), subject.input)
        except (Skip, UserError) as reason:
            yield Skipped(rule.tag, str(reason), subject.input)


def _distinct(findings: list[Finding]) -> list[Finding]:
    """Without repeats, and without generate's refusal where a tag of its own names the cause."""
    refusal = generation_fails.tag
    causes = {f.place for f in findings if f.severity == "error" and f.tag != refusal}
    return [f for f in dict.fromkeys(findings) if f.tag != refusal or f.place not in causes]


def _override_files(
    inputs: Inputs, options: Options, findings: Sequence[Finding]
) -> Iterator[tuple[list[Override], Sequence[Finding]]]:
    """The entries of each file, with the findings that it may override."""
    if path := options.overrides:
        yield overrides.parse(read_text(path), Place(path, "overrides", path)), findings
        return
    source_names = inputs.source_names()
    for name in unique(source_names.values()):
        if found := inputs.tree_of(name):
            tree, label = found
            place = Place(label, f"{name} source", overrides.PATH)
            own = [f for f in findings if source_names.get(f.place.input) == name]
            yield overrides.parse(tree.read(overrides.PATH) or "", place), own


def _check_overrides(
    entries: list[Override], findings: Sequence[Finding], ran_in_full: set[str]
) -> Iterator[Finding]:
    """The findings on one file of overrides itself."""
    unused = []
    for entry in entries:
        # Where a check was skipped, the override may be for what it would have found.
        tag = lintian.TAG if entry.tag.startswith(lintian.PREFIX) else entry.tag
        if tag in ran_in_full and not any(map(entry.matches, findings)):
            unused.append(entry)
    file = Overrides(overrides.PATH, entries, sorted(RULES), unused)
    for rule in RULES.values():
        yield from (result for result in _run(rule, [file]) if isinstance(result, Finding))
