"""Follow symbolic links in a listing of files, such as a package's, as if it were installed."""

import os
import posixpath
from collections.abc import Callable, Iterable
from typing import NamedTuple

from debgen.formats.model import Member

_MOST_LINKS = 40  # Linux gives up there too.

# Given a path, the text of the symbolic link that is there, or None for anything else.
ReadLink = Callable[[str], str | None]


class Way(NamedTuple):
    """Paths are relative to the listing's root, which is also where an absolute link starts."""

    links: list[str]  # those that were passed, in order
    end: str | None  # it need not exist; None if the links go round in a circle


def symlinks(members: Iterable[Member]) -> ReadLink:
    return {member.path: member.link for member in members if member.kind == "symlink"}.get


def on_disk(root: str) -> ReadLink:
    def read_link(path: str) -> str | None:
        full = os.path.join(root, path)
        return os.readlink(full) if os.path.islink(full) else None

    return read_link


def follow(path: str, read_link: ReadLink) -> Way:
    """Where `path` leads. Any part of it may be a link, and not just the last."""
    passed: list[str] = []
    here = ""
    remaining = path.split("/")
    while remaining:
        step = posixpath.normpath(posixpath.join("/", here, remaining.pop(0))).lstrip("/")
        text = read_link(step)
        if text is None:
            here = step
            continue
        if len(passed) == _MOST_LINKS:
            return Way(passed, None)
        passed.append(step)
        remaining[:0] = text.split("/")
        if text.startswith("/"):
            here = ""
    return Way(passed, here)
