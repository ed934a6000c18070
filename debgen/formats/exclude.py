"""What "exclude" means: in debgen.yaml, for dh_debgen's -X, and on the command line.

A pattern covers a path if it stands anywhere in it, as with debhelper's -X. With wildcards, it
covers a path if it matches all of it, a directory above it, or one of the names in it.
"""

import fnmatch
from collections.abc import Collection, Iterable

from debgen.formats import links
from debgen.formats.model import Member


def covers(pattern: str, path: str) -> bool:
    """`path` is relative to the root of its package or directory. It may be a package's name."""
    if pattern.startswith("./"):
        pattern = pattern.removeprefix(".")
    if pattern in f"/{path}/":
        return True
    return bool(fnmatch.filter(_with_parents(path) + path.split("/"), pattern.strip("/")))


def excluded_paths(members: Collection[Member], patterns: Collection[str]) -> set[str]:
    """The covered paths, and all that covered links lead to: to change that is to change them."""
    if not patterns:
        return set()
    covered = [m.path for m in members if any(covers(pattern, m.path) for pattern in patterns)]
    excluded = _behind_symlinks(members, covered)
    hard_links = [member for member in members if member.kind == "hardlink"]
    excluded |= {link.link for link in hard_links if link.path in excluded}
    excluded |= {link.path for link in hard_links if link.link in excluded}
    return excluded


def _behind_symlinks(members: Collection[Member], paths: Iterable[str]) -> set[str]:
    """These paths, and what is at or below the end of each."""
    read_link = links.symlinks(members)
    found: set[str] = set()
    new = set(paths)
    # A directory that a link leads to may hold further links.
    while new:
        found |= new
        ends = {links.follow(path, read_link).end for path in new if read_link(path)}
        new = {m.path for m in members if not ends.isdisjoint(_with_parents(m.path))} - found
    return found


def _with_parents(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[: count + 1]) for count in range(len(names))]
