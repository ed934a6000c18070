"""Run lintian, and take its findings as ours."""

import os
import re
import shutil

from debgen.base import programs
from debgen.check.rule import Finding, Place, Severity, Skipped

TAG = "lintian"
PREFIX = "lintian/"
_SEVERITIES: dict[str, Severity] = {"E": "error", "W": "warning", "I": "info"}
# As in "W: libfoo0: some-tag its context [debian/rules:12]".
_LINE = re.compile(
    r"(?P<letter>[EWI]): (?P<package>[^:]+): (?P<tag>\S+) ?(?P<context>.*?)"
    r"(?: ?\[(?P<file>[^\[\]]+?)(?::(?P<line>\d+))?\])?"
)


def run(path: str) -> list[Finding | Skipped]:
    """The findings that the package's lintian overrides leave, or why lintian cannot tell."""
    if os.path.isdir(path):
        return [Skipped(TAG, "lintian reads a .changes, .dsc or .deb, and not a source tree", path)]
    if not shutil.which("lintian"):
        return [Skipped(TAG, "lintian is not installed", path)]
    options = ["--no-cfg", "--display-info", "--tag-display-limit", "0", "--color", "never"]
    result = programs.attempt(["lintian", *options, os.path.abspath(path)])
    matches = list(filter(None, map(_LINE.fullmatch, result.stdout.splitlines())))
    # Status 2 means that there are errors to show.
    if result.returncode and not (result.returncode == 2 and matches):
        last = result.stderr.strip().rpartition("\n")[2]
        return [Skipped(TAG, f"lintian failed with status {result.returncode}: {last}", path)]
    return [_finding(path, match) for match in matches]


def _finding(path: str, match: re.Match[str]) -> Finding:
    line = int(match["line"]) if match["line"] else None
    place = Place(path, match["package"], match["file"] or os.path.basename(path), line)
    return Finding(PREFIX + match["tag"], _SEVERITIES[match["letter"]], place, match["context"])
