"""The commands that let this machine use a repository."""

import os
import re
import shlex
import stat
import urllib.parse
from pathlib import Path

from debgen.repository.directory import PUBLIC_KEY

_SOURCE_LIST = "/etc/apt/sources.list.d/{}.list"
_SETTINGS = "/etc/apt/apt.conf.d/50{}"
_KEYRING = "/etc/apt/keyrings/{}.asc"
_COPY = "/srv/{}"
# Going from Debian's package to a converted one adds packages. Without this, apt-get upgrade would
# keep the library back, and with it the fix that the converted version holds.
ALLOW_NEW = 'APT::Get::Upgrade-Allow-New "true";'


def source_line(directory: Path, signed: bool) -> str | None:
    """None if apt must not trust the directory: whoever can write it could become root."""
    if signed:
        return _line(f"signed-by={_KEYRING.format(_name(directory))}", directory)
    return _line("trusted=yes", directory) if _only_root_can_write(directory.resolve()) else None


def place_for_a_copy(directory: Path) -> Path:
    """Where commands() puts a copy that is root's, if apt must not trust the directory itself."""
    # cp leaves the owner of what is there already, which may be the repository itself.
    copy = Path(_COPY.format(_name(directory)))
    while copy.exists() and not _only_root_can_write(copy.resolve()):
        copy = copy.with_name(f"{copy.name}-copy")
    return copy


def commands(directory: Path, signed: bool) -> list[str]:
    name, source = _name(directory), directory.resolve()
    steps = []
    if signed:
        key = shlex.quote(str(source / PUBLIC_KEY))
        steps.append(f"sudo install -D -m 644 {key} {_KEYRING.format(name)}")
    line = source_line(directory, signed)
    if line is None:
        copy = place_for_a_copy(directory)
        steps.append(f"sudo cp -RT {shlex.quote(str(source))} {copy}")
        steps.append(f"sudo chmod -R u=rwX,go=rX {copy}")
        line = _line("trusted=yes", copy)
    steps.append(f"echo {shlex.quote(line)} | sudo tee {_SOURCE_LIST.format(name)}")
    steps.append(f"echo {shlex.quote(ALLOW_NEW)} | sudo tee {_SETTINGS.format(name)}")
    return [*steps, "sudo apt update", "sudo apt upgrade"]


def _line(trust: str, directory: Path) -> str:
    return f"deb [{trust}] file:{urllib.parse.quote(os.fsencode(directory.resolve()))} ./"


def _name(directory: Path) -> str:
    """apt ignores a file of sources whose name has other characters."""
    plain = re.sub("[^A-Za-z0-9]", "-", directory.resolve().name)
    return "debgen-" + plain.removeprefix("debgen-")


def _only_root_can_write(directory: Path) -> bool:
    """Below a sticky directory such as /tmp too, a user can take the name once it is cleared."""
    for path in (*directory.parents, directory, *directory.rglob("*")):
        if path.exists():
            status = path.stat()
            if status.st_uid != 0 or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                return False
    return True
