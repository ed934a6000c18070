"""Look files up in a list of members as a program would: by path, and through links."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from debgen.formats import links
from debgen.formats.model import Member

# A member may lie above the root, as ../rocblas/library does. So that links.follow() can get
# there, the listing is kept under 16 made-up directories.
_ROOT = "/".join(["(above)"] * 16)
_NOWHERE = "(nowhere)"  # where links that go round in a circle lead


class Listing:
    """A directory exists if anything lies in it, since a wheel lists none."""

    def __init__(self, members: Iterable[Member]) -> None:
        self._members: dict[str, Member] = {}
        self._names: dict[str, set[str]] = defaultdict(set)
        self._directories: dict[str, str] = {}  # a cache of where their paths lead
        for member in members:
            key = _key(member.path)
            self._members[key] = member
            directory, name = posixpath.split(key)
            while name and name not in self._names[directory]:
                self._names[directory].add(name)
                directory, name = posixpath.split(directory)

    def entry(self, path: str) -> Member | None:
        """What has this name, as lstat() would say: it may be a link."""
        return self._members.get(self._entry_key(path))

    def file(self, path: str) -> Member | None:
        """What open() would give."""
        found = self.entry(path)
        if found and found.kind == "symlink":
            found = self._members.get(self._end(path))
        if found and found.kind == "hardlink":
            return self._members.get(_key(found.link), found)
        return found

    def is_directory(self, path: str) -> bool:
        found = self.file(path)
        if found:
            return found.kind == "directory"
        return (self._end(path) if self.entry(path) else self._entry_key(path)) in self._names

    def exists(self, path: str) -> bool:
        return self.file(path) is not None or self.is_directory(path)

    def names(self, directory: str) -> list[str]:
        return sorted(self._names.get(self._end(directory), ()))

    def links_to(self, file: Member) -> list[Member]:
        """Its other names, whether they are symbolic or hard links."""
        others = [m for m in self._members.values() if m.kind in ("symlink", "hardlink")]
        return [other for other in others if self.file(other.path) is file]

    def _entry_key(self, path: str) -> str:
        directory, name = posixpath.split(path)
        if directory not in self._directories:
            self._directories[directory] = self._end(directory)
        return posixpath.normpath(f"{self._directories[directory]}/{name}")

    def _end(self, path: str) -> str:
        return links.follow(f"{_ROOT}/{path}", self._read_link).end or _NOWHERE

    def _read_link(self, key: str) -> str | None:
        member = self._members.get(key)
        if member is None or member.kind != "symlink":
            return None
        return f"/{_ROOT}{member.link}" if member.link.startswith("/") else member.link


def _key(path: str) -> str:
    return posixpath.normpath(f"{_ROOT}/{path}")
