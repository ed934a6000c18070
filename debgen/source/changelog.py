"""debian/changelog: its entries' headers, and new entries."""

import os
import re
import time
from dataclasses import dataclass
from email.utils import formatdate

from debgen.base.errors import UserError
from debgen.base.wording import wrap
from debgen.gpus.archmap import release_of
from debgen.source import control
from debgen.source.state import Edit
from debgen.source.tree import Tree

PATH = "debian/changelog"
VERSION = r"(?:[0-9]+:)?[0-9](?:[A-Za-z0-9.+~-]*[A-Za-z0-9.+~])?"
_HEADER = re.compile(rf"^([a-z0-9][a-z0-9+.-]+)[ \t]+\(({VERSION})\)[ \t]+([^;\n]+);.*", re.M)
# The lines that dpkg skips: comments of the shell's and C's kind, and version control's keywords.
_IGNORED = re.compile(r"(?:[ \t]*\n|#.*\n|/\*.*\*/.*\n|\$\w+:.*\$.*\n)*")
# Debian's own revisions: a maintainer's, an NMU, a rebuild or a stable update.
_DEBIAN_REVISION = re.compile(r"(\d+)(?:\.\d+)*(?:\+deb\d+u\d+|\+b\d+|\+nmu\d+|build\d+)*")


@dataclass(frozen=True)
class ChangelogEntry:
    source: str
    version: str
    distribution: str
    line: int
    text: str

    @property
    def released(self) -> bool:
        return self.distribution.upper() != "UNRELEASED"

    @property
    def header(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def trailer(self) -> str:
        match = re.search(r"^ -- .*", self.text, re.MULTILINE)
        return match[0] if match else ""

    @property
    def items(self) -> list[str]:
        """Each change, on one line."""
        found = re.findall(r"^ +\* (.*(?:\n {3,}[^*\s].*)*)", self.text, re.MULTILINE)
        return [" ".join(item.split()) for item in found]


def parse(text: str, path: str = PATH) -> list[ChangelogEntry]:
    """The entries, newest first."""
    headers = list(_HEADER.finditer(text))
    start = _first_entry(text)
    if not headers or headers[0].start() != start:
        line = text.count("\n", 0, start) + 1
        cause = "this is not a changelog header"
        remedy = 'start it like "foo (1.0-1) unstable; urgency=medium"'
        version = re.match(r"\S+ \((.*)\)", text[start:].lstrip())
        if version and not re.fullmatch(VERSION, version[1]):
            cause = f"{version[1][:80]!r} is not a valid version"
            remedy = "start it with a digit, and use only letters, digits and . + ~ -"
        raise UserError(cause, path=path, line=line, remedy=remedy)
    ends = [header.start() for header in headers[1:]] + [len(text)]
    entries, line = [], text.count("\n", 0, headers[0].start()) + 1
    for header, end in zip(headers, ends, strict=True):
        body = text[header.start() : end]
        entries.append(ChangelogEntry(header[1], header[2], header[3].strip(), line, body))
        line += body.count("\n")
    if not entries[0].trailer:
        remedy = 'end it with " -- Name <address>  date"'
        raise UserError("this entry has no trailer", path=path, line=entries[0].line, remedy=remedy)
    return entries


def _first_entry(text: str) -> int:
    ignored = _IGNORED.match(text)
    return ignored.end() if ignored else 0


def read(tree: Tree) -> list[ChangelogEntry]:
    return parse(tree.require(PATH))


def last_release(entries: list[ChangelogEntry]) -> str:
    """The newest released version, or "" if there is none."""
    return next((entry.version for entry in entries if entry.released), "")


def target_distribution(entries: list[ChangelogEntry]) -> str:
    """Where the next upload goes. An UNRELEASED entry is bound for where the last one went."""
    return release_of(next((entry.distribution for entry in entries if entry.released), "unstable"))


def next_version(version: str) -> str:
    """The version of the next upload. A vendor's suffix, as in -1ubuntu1, stays and counts up."""
    upstream, dash, revision = version.rpartition("-")
    if dash and (number := _DEBIAN_REVISION.fullmatch(revision)):
        return f"{upstream}-{int(number[1]) + 1}"
    if last := re.search(r"\d+$", version):
        return f"{version[: last.start()]}{int(last[0]) + 1}"
    return f"{version}1"


def author(fallback: str) -> str:
    """Who signs new entries: DEBFULLNAME and DEBEMAIL, as for dch, or else `fallback`."""
    address = os.environ.get("DEBEMAIL") or os.environ.get("EMAIL", "")
    name = os.environ.get("DEBFULLNAME") or os.environ.get("NAME", "")
    if both := re.fullmatch(r"(.*?)\s*<(.*)>\s*", address):
        name, address = name or both[1], both[2]
    person = " ".join((f"{name} <{address}>" if name and address else fallback).split())
    if not re.fullmatch(r"[^<>]+ <[^<>\s]+>", person):
        raise UserError(
            f"cannot sign a changelog entry as {person!r}", remedy="set DEBFULLNAME and DEBEMAIL"
        )
    return person


def now() -> float:
    """The time that generated text bears."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    return int(epoch) if epoch.isdecimal() else time.time()


def empty_entry(source: str, version: str, person: str) -> str:
    date = formatdate(now(), localtime=True)
    return f"{source} ({version}) UNRELEASED; urgency=medium\n\n\n -- {person}  {date}\n"


def add_item(text: str, item: str) -> tuple[str, str]:
    """Append an item to the newest entry. Returns the changelog and the inserted text."""
    trailer = text.index(parse(text)[0].trailer)
    before = text[:trailer].rstrip()
    line_end = text.index("\n", len(before))
    if "\n" not in before[_first_entry(text) :] and text.startswith("\n\n\n", line_end):
        line_end += 1
    inserted = "\n" + wrap(item, "  * ", "    ")
    return text[:line_end] + inserted + text[line_end:], inserted


def open_version(tree: Tree) -> str:
    """The version of the UNRELEASED entry, or of the one that record() would open."""
    newest = read(tree)[0]
    return next_version(newest.version) if newest.released else newest.version


def record(tree: Tree, item: str, package: str = "") -> list[Edit]:
    """Add an item about a package to the UNRELEASED entry, opening one if there is none."""
    text = tree.require(PATH)
    newest = parse(text)[0]
    edits = []
    if newest.released:
        maintainer = control.read(tree).source.get("Maintainer")
        entry = empty_entry(newest.source, open_version(tree), author(maintainer)) + "\n"
        start = _first_entry(text)
        text = text[:start] + entry + text[start:]
        edits.append(Edit(PATH, "", entry))
    text, inserted = add_item(text, item)
    tree.edit(PATH, text)
    return [*edits, Edit(PATH, "", inserted, package)]


def undo(tree: Tree, edit: Edit) -> None:
    """Take back an edit of any file, unless it is part of an entry that has been uploaded."""
    newest = read(tree)[0]
    if edit.path != PATH or (not newest.released and edit.new in newest.text):
        edit.undo(tree)


def drop_empty_entry(tree: Tree) -> None:
    """Remove an UNRELEASED entry that has nothing left between its header and its trailer."""
    newest, *older = read(tree)
    body = newest.text.partition("\n")[2]
    if older and not newest.released and body.strip() == newest.trailer.strip():
        tree.edit(PATH, tree.require(PATH).replace(newest.text, "", 1))
