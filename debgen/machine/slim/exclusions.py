"""The paths that --exclude protects."""

import fnmatch
import posixpath
from collections.abc import Collection, Iterable

from debgen.formats.model import Member


class Exclusions:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._as_typed = {posixpath.normpath(text).strip("/"): text for text in patterns}
        self._matched: set[str] = set()
        self.link_targets: set[str] = set()  # the paths that excluded links lead to

    def covers(self, path: str) -> bool:
        """A pattern matches a whole path, a base name, or a directory above the path."""
        if not self._as_typed:
            return False
        parts = path.split("/")
        paths = ["/".join(parts[: n + 1]) for n in range(len(parts))]
        matched = [pattern for pattern in self._as_typed if fnmatch.filter(parts + paths, pattern)]
        self._matched.update(matched)
        return bool(matched) or not self.link_targets.isdisjoint(paths)

    def follow_links(self, members: Collection[Member]) -> None:
        """Cover what excluded links lead to: slimming that would change what they hold."""
        leads_to = {member.path: _link_target(member) for member in members if member.link}
        for path in [path for path in leads_to if self.covers(path)]:
            while path in leads_to and leads_to[path] not in self.link_targets:
                path = leads_to[path]
                self.link_targets.add(path)

    def unused(self) -> list[str]:
        """A sentence for each pattern that has matched nothing."""
        return [
            f"--exclude {text!r} matches no path within the input"
            for pattern, text in self._as_typed.items()
            if pattern not in self._matched
        ]


def _link_target(member: Member) -> str:
    if member.kind == "hardlink":
        return member.link
    absolute = posixpath.join("/", posixpath.dirname(member.path), member.link)
    return posixpath.normpath(absolute).lstrip("/")
