"""debian/rules and debian/changelog."""

import re

from debgen.base import relations
from debgen.base.wording import few
from debgen.check.package import older
from debgen.check.recipes import COMMAND_START, Command, automatic_commands
from debgen.check.rule import DESIGN, Hit, Hits, Skip, reference, reject_faq, rule
from debgen.check.source import Source
from debgen.source import changelog, control

_CONTROL = r"""["']?(?:\S*/)?debian/control["']?(?![\w.+/-])"""
_PROGRAM = rf"{COMMAND_START}(?:\S*/)?"
_SHELL_WRITES_CONTROL = (
    rf"(?:>\s*|\s(?:-o|--output)[\s=]*){_CONTROL}",
    rf"{_PROGRAM}(?:sed|perl)\s(?:.*\s)?(?:-[a-zA-Z]*i|--in-place).*{_CONTROL}",
    rf"{_PROGRAM}(?:tee|sponge)\s.*{_CONTROL}",
    rf"{_PROGRAM}(?:cp|mv|ln|install)\s[^;&|]*\s{_CONTROL}\s*(?:$|[;&|)])",
    rf"{_PROGRAM}wrap-and-sort\b",
)
_SCRIPT_WRITES_CONTROL = (
    r"""debian/control["']\s*,\s*(?:mode=)?["'][wa]""",  # Python's open()
    r"""debian/control["']\)\.write_""",  # Python's pathlib
    r""">["']?[\s,]*["']?debian/control["']""",  # Perl's open
)
_ONLY_TESTS = re.compile(r"\s*(?:echo|printf|exit|false|test|\[|:|if|diff|cmp|\0)(?:\s|$)")
_CALLS_DEBGEN = re.compile(rf"{_PROGRAM}(?:python3?\s+-m\s*)?(?<!debian/)debgen(?:\s|$)")
_ABOUT_SPLIT = re.compile(r"split|group package|per[- ](?:GPU|arch|ISA)|GPU (?:group|famil)", re.I)
_REASON = re.compile(
    r"\b(?:so|because|since|due to|in order|otherwise)\b"
    r"|\b(?:to (?:keep|make|let|cut|fit|get|stay|support))\b"
    r"|\b(?:limit|size|space|large|small|big|sav[ei]|reduc|shrink|avoid|allow|enabl)|\d ?[GM]i?B\b",
    re.IGNORECASE,
)


def _unquoted(command: str) -> str:
    """Without quoted text, except that a quoted path stays."""
    return re.sub(r""""[^"]*"|'[^']*'""", lambda m: "''" if " " in m[0] else m[0], command)


def _at(source: Source, command: Command) -> Hit:
    return Hit(source.place(command.path, command.line), " ".join(command.written.split())[:100])


@rule(
    "rules-write-control", "error", Source,
    reject_faq("debian/control breakage #2"), reject_faq("CDBS"),
    fix="Commit the finished `debian/control`. A target that regenerates it is allowed if only a "
    "person ever runs it.",
)  # fmt: skip
def rules_write_control(source: Source) -> Hits:
    """The build changes `debian/control`. Every binary package must be listed there before the
    build starts, and this alone gets an upload rejected. The makefiles and scripts of `debian/`
    that the build reaches are read too."""
    for command in automatic_commands(source.tree):
        patterns = _SHELL_WRITES_CONTROL if command.is_shell else _SCRIPT_WRITES_CONTROL
        # A recipe for debian/control may also just say that it is stale, and fail.
        remakes = command.target == control.PATH and not _ONLY_TESTS.match(command.text)
        if remakes or re.search("|".join(patterns), _unquoted(command.text)):
            yield _at(source, command)
    if "DEB_AUTO_UPDATE_DEBIAN_CONTROL" in source.rules.assignments:
        yield Hit(source.in_rules("DEB_AUTO_UPDATE_DEBIAN_CONTROL"), "cdbs is told to rewrite it")


@rule(
    "rules-call-debgen", "error", Source, reject_faq("debian/control breakage #2"), DESIGN,
    fix="Run debgen by hand and commit what it writes. Drop it from the build dependencies.",
)  # fmt: skip
def rules_call_debgen(source: Source) -> Hits:
    """The build runs debgen. The packages would then depend on the version of debgen that happens
    to be installed, and `debgen generate` would write `debian/control` during the build.
    The add-on, `dh_debgen`, is made for builds and does not count."""
    for command in automatic_commands(source.tree):
        if command.is_shell and _CALLS_DEBGEN.search(_unquoted(command.text)):
            yield _at(source, command)
    for field in (f for f in source.stanza.fields if f.name.lower().startswith("build-depends")):
        # debgen's package is also the one that provides the add-on.
        if not source.has_addon and "debgen" in relations.names(field.value):
            yield Hit(source.place(control.PATH, field.line), f"{field.name} names debgen")


def _items(entry: changelog.ChangelogEntry) -> list[str]:
    """The bullet points between its heading and its trailer."""
    return re.split(r"\n  \* |\n -- ", entry.text)[1:-1]


@rule(
    "changelog-lacks-reason", "warning", Source,
    "reject FAQ for the NEW queue, introduction", reference("5.1"),
    fix='Say it in the entry, as in "Split libfoo0 by GPU group, so that a machine installs only '
    'the code for its GPU".',
)  # fmt: skip
def changelog_lacks_reason(source: Source) -> Hits:
    """The changelog does not say why the library is split, or why a group package is added. The
    reviewers of NEW ask for the reason for every new binary package, and look hard at splits."""
    for split in source.splits:
        # Where the first split version is known, older entries cannot be about this split.
        first = source.config.packages.get(split.base, "") if source.config else ""
        since = [entry for entry in source.changelog if not older(entry.version, f"{first}~")]
        entries = since if first and since else source.changelog
        items = [item for entry in entries for item in _items(entry)]
        about = [item for item in items if _ABOUT_SPLIT.search(item) or f"{split.base}-gfx" in item]
        if not any(_REASON.search(" ".join(item.split())) for item in about):
            place = source.place(changelog.PATH, entries[-1 if first else 0].line)
            yield Hit(place, f"no entry says why {split.base} is split")
            continue
        try:
            known = source.archive.exact().names
        except Skip as reason:
            yield reason
            continue
        added = [part for part in split.group_packages if part.package.name not in known]
        unnamed = [part.package.name for part in added if part.suffix not in "\n".join(items)]
        # The first split adds them all, and one reason does for that.
        if unnamed and len(added) < len(split.group_packages):
            place = source.place(changelog.PATH, entries[0].line)
            yield Hit(place, f"no entry says why {few(unnamed)} is added")
