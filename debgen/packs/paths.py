"""Where the packs of a linked file lie. All paths are relative to the tree's root."""

import posixpath
import re

from debgen.formats.target_id import Target

DIRECTORY = "amdgpu-packs"
DEBUG_ROOT = "usr/lib/debug"
_MULTIARCH = re.compile(r"(usr/lib/[^/]+-linux-[^/]+)/(.+)")


def directory(path: str) -> str:
    """Within usr, not in the file's own directory: that may be searched for programs or tests."""
    if match := _MULTIARCH.fullmatch(path):
        return f"{match[1]}/{DIRECTORY}/{match[2]}"
    if path.startswith("usr/"):
        return f"usr/lib/{DIRECTORY}/{path.removeprefix('usr/')}"
    parent, name = posixpath.split(path)
    return posixpath.join(parent, DIRECTORY, name)


def debug_directory(path: str) -> str:
    """As gdb does, the debug tree repeats the path."""
    return f"{DEBUG_ROOT}/{directory(path)}"


def seen_from(path: str, other: str) -> str:
    """`other`, relative to the directory of the file `path`."""
    return posixpath.relpath(f"/{other}", posixpath.dirname(f"/{path}"))


def file_name(target: Target) -> str:
    return f"{_stem(target)}.pack"


def debug_file_name(target: Target) -> str:
    """A -dbgsym package may hold only files with this suffix."""
    return f"{_stem(target)}.debug"


def _stem(target: Target) -> str:
    return str(target).replace(":", "-")
