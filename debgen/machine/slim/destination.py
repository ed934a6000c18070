"""Where a result goes, and what it may replace."""

import os
from typing import NamedTuple

from debgen.base.errors import UserError
from debgen.base.wording import printable
from debgen.formats.scan import read_joined
from debgen.gpus.needs.coverage import listed
from debgen.machine.slim.choice import Request


class Destination(NamedTuple):
    path: str | None = None
    in_place: bool = False
    dry_run: bool = False
    compression: str | None = None  # of a .deb; by default that of debgen convert
    force: bool = False  # replace a cut for other GPUs


def output_path(source: str, kind: str, to: Destination, name: str) -> str | None:
    """A file gets `name` in a directory. None for a dry run that names no place."""
    if to.compression and kind != "deb":
        raise UserError("--compression is for a .deb", path=source, remedy="leave it out")
    if to.in_place:
        return source if kind == "directory" else os.path.realpath(source)
    if to.path is None:
        return None
    _refuse_detour(to.path)
    if kind == "directory":
        return _directory_path(source, to.path)
    return _file_path(source, kind, to.path, name)


def _refuse_detour(path: str) -> None:
    """new/../input looks unused only until new/ is made."""
    parts = path.split("/")
    for index, part in enumerate(parts):
        if part == ".." and not os.path.isdir(above := "/".join(parts[:index]) or "."):
            raise UserError(f"{above} is no directory", path=path, remedy="name it without the ..")


def _directory_path(source: str, given: str) -> str:
    path, root = given.rstrip("/") or "/", os.path.realpath(source)
    if os.path.commonpath((os.path.realpath(given), root)) == root:
        remedy = "name a place outside it, or pass --in-place"
        raise UserError("the output would be inside the input", path=given, remedy=remedy)
    if os.path.lexists(path) and (os.path.islink(path) or os.path.isfile(path) or os.listdir(path)):
        raise UserError("this exists already", path=path, remedy="name a new or empty directory")
    if os.path.isdir(path) and (os.path.ismount(path) or os.path.samefile(path, ".")):
        cause = "the copy cannot take the place of a mount point or of the current directory"
        raise UserError(cause, path=path, remedy="name a new directory inside it")
    return path


def _file_path(source: str, kind: str, path: str, name: str) -> str:
    if path.endswith("/") or os.path.isdir(path):
        path = os.path.join(path, name)
    if os.path.exists(path) and os.path.samefile(path, source):
        remedy = "name another" + ("" if kind == "deb" else ", or pass --in-place")
        raise UserError("the output is the input", path=path, remedy=remedy)
    if os.path.exists(path) and not os.path.isfile(path):
        raise UserError("not a regular file", path=path, remedy="name a file or a directory")
    return path


def check_replacement(path: str, to: Destination, request: Request) -> list[str]:
    """Notes on replacing a file that has code for other GPUs, or UserError.

    Cuts of one input all get the same name in a directory, which the user may not have foreseen.
    A file that the user named is replaced, with a warning.
    """
    try:
        members = read_joined(path, request.archmap).members
    except UserError:
        return []  # There is no earlier cut.
    linked = [member for member in members if member.binary and member.binary.is_linked]
    had = {target for member in linked for bundle in member.bundles for target in bundle.targets}
    targets = listed(request.archmap, [target for target in had if not request.keep([target])])
    if not targets:
        return []
    if path != to.path and not to.force:
        raise UserError(
            f"this is there already, with code for {targets} that the new cut would lack",
            path=path,
            remedy="give each GPU's cut a directory of its own, or pass --force",
        )
    return [f"Warning: this replaces a {printable(path)} that had code for {targets}."]
