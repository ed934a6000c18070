"""Run lintian, and take its findings as ours."""

import os
import re
import shutil

from debgen.base import programs
from debgen.check.rule import Finding, Place, Severity, Skip

TAG = "lintian"
PREFIX = "lintian/"
_SEVERITIES: dict[str, Severity] = {"E": "error", "W": "warning", "I": "info"}
_LINE = re.compile(r"([EWI]): ([^:]+): (\S+) ?(.*?)(?: ?\[([^\[\]]+?)(?::(\d+))?\])?")


def findings(path: str) -> list[Finding]:
    """Those that the package's lintian overrides leave. Raises Skip if lintian cannot tell."""
    if os.path.isdir(path):
        raise Skip("lintian reads a .changes, .dsc or .deb, and not a source tree")
    if not shutil.which("lintian"):
        raise Skip("lintian is not installed")
    options = ["--no-cfg", "--display-info", "--tag-display-limit", "0", "--color", "never"]
    result = programs.attempt(["lintian", *options, os.path.abspath(path)])
    matches = [match for match in map(_LINE.fullmatch, result.stdout.splitlines()) if match]
    # Status 2 means that there are errors to show.
    if result.returncode and not (result.returncode == 2 and matches):
        last = result.stderr.strip().rpartition("\n")[2]
        raise Skip(f"lintian failed with status {result.returncode}: {last}")
    return [
        Finding(
            PREFIX + match[3],
            _SEVERITIES[match[1]],
            Place(path, match[2], match[5] or os.path.basename(path), int(match[6] or 0) or None),
            match[4],
        )
        for match in matches
    ]
