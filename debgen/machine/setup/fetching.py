"""Run apt for setup. Only apt can bring a package's own files back."""

import json
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from debian.debian_support import Version

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.machine import dpkg
from debgen.machine.apt import Apt
from debgen.machine.setup import stamp

# What the administrator had marked, for as long as apt runs.
_MARKS = Path(stamp.STATE, "marks.json")
_MARKS_FORMAT = 1
_REINSTALL = ("install", "--reinstall", "--no-remove", "--allow-change-held-packages")


def run(arguments: Sequence[str]) -> None:
    """Naming a package to apt can make it manually installed, and lifts its hold: undo both."""
    marks = Apt().marks(re.split("[:=]", argument)[0] for argument in arguments)
    atomic.write_bytes(_MARKS, json.dumps({"format": _MARKS_FORMAT, "marks": marks}).encode())
    try:
        Apt().change(arguments)
    finally:
        restore_marks()


def has_marks_to_restore() -> bool:
    return _MARKS.exists()


def restore_marks() -> None:
    """Also those of a run that was killed. They stay on file until apt-mark has taken them."""
    if not has_marks_to_restore():
        return
    try:
        marks = json.loads(_MARKS.read_bytes())["marks"]
    except (ValueError, KeyError, TypeError):
        remedy = "delete it, and check `apt-mark showhold`"
        raise UserError("this file is damaged", path=_MARKS, remedy=remedy) from None
    Apt().mark(marks)
    os.unlink(_MARKS)


@contextmanager
def directory_for_packages() -> Iterator[Path]:
    """A temporary one that apt, which reads as the user _apt, can install from."""
    with tempfile.TemporaryDirectory(prefix="debgen-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


def fetchable(qualified_names: Collection[str]) -> dict[str, str]:
    """By qualified name, what makes `apt-get install --reinstall` bring a package's files back.

    That is its own version if a repository still has it, or else an upgrade. A package that came
    from a file, or that is held at a version that is gone, is not in the result.
    """
    offers = Apt().offers(list(qualified_names))
    found = {}
    for package in dpkg.named("/", qualified_names):
        name = package.qualified_name
        versions = [offer.version for offer in offers.get(name) or offers.get(package.name, [])]
        on_hold = package.fields.get("Status", "").startswith("hold")
        if package.version in versions:
            found[name] = f"{name}={package.version}"
        elif not on_hold and any(Version(v) > Version(package.version) for v in versions):
            found[name] = name
    return found


def download_size(reinstalls: Mapping[str, str]) -> int:
    """`reinstalls` is as fetchable() gives it."""
    return Apt().download_size([*_REINSTALL, *reinstalls.values()]) if reinstalls else 0


def reinstall(reinstalls: Mapping[str, str]) -> None:
    """As many as apt can. It says why it fails on the others, and the caller sees which."""
    if reinstalls and not _reinstalled(reinstalls.values()) and len(reinstalls) > 1:
        # One file that has left the mirror stops them all.
        for argument in reinstalls.values():
            _reinstalled([argument])


def _reinstalled(arguments: Iterable[str]) -> bool:
    try:
        run([*_REINSTALL, *arguments])
    except UserError:
        if has_marks_to_restore():
            raise
        return False
    return True
