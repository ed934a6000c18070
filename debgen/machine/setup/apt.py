"""Run apt, without disturbing what the administrator has marked."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from debian.debian_support import Version

from debgen.base.errors import UserError
from debgen.machine.dpkg import InstalledPackage


class Simulation(NamedTuple):
    installs: list[str]
    removals: list[str]


def _query(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            env={**os.environ, "LC_ALL": "C"},
        )
    except FileNotFoundError:
        raise UserError(
            f"setup is for systems that apt manages, and there is no {command[0]}",
            remedy="use `debgen slim --in-place` on the directory that holds the libraries",
        ) from None


def simulate(arguments: Sequence[str]) -> Simulation:
    result = _query("apt-get", "--simulate", *arguments)
    if result.returncode:
        errors = [line[3:] for line in result.stderr.splitlines() if line.startswith("E: ")]
        cause = errors[0].rstrip(".") if errors else result.stderr.strip()
        raise UserError(f"apt refuses ({cause})", remedy="run `apt update`, and try again")
    return Simulation(
        installs=re.findall(r"^Inst (\S+)", result.stdout, re.MULTILINE),
        removals=re.findall(r"^(?:Remv|Purg) (\S+)", result.stdout, re.MULTILINE),
    )


def run(arguments: Sequence[str]) -> None:
    """Naming a package to apt can make it manually installed, and lifts its hold: undo both."""
    named = {re.split("[:=]", argument)[0] for argument in arguments}
    marks = {mark: _marked(mark, named) for mark in ("auto", "hold")}
    command = ["apt-get", "--yes", *arguments]
    try:
        status = subprocess.run(command, check=False).returncode
    finally:
        for mark, packages in marks.items():
            if lost := sorted(packages - _marked(mark, named)):
                _query("apt-mark", mark, *lost)
    if status:
        cause = f"`{shlex.join(command)}` failed"
        raise UserError(cause, remedy="put right what it reports, and run this command again")


def _marked(mark: str, among: set[str]) -> set[str]:
    packages = _query("apt-mark", f"show{mark}").stdout.split()
    return {name for name in packages if name.partition(":")[0] in among}


def fetchable(packages: Iterable[InstalledPackage]) -> dict[str, str]:
    """By qualified name, what makes `apt-get install --reinstall` bring a package's files back.

    That is its own version if a repository still has it, or else an upgrade. A package that came
    from a file, or that is held at a version that is gone, is not in the result.
    """
    packages = list(packages)
    offered: dict[str, list[str]] = {}
    if packages:
        output = _query("apt-cache", "madison", *(p.qualified_name for p in packages)).stdout
        for name, version in re.findall(r"^ *([^\s:]+)\S* \| +(\S+) \|.* Packages$", output, re.M):
            offered.setdefault(name, []).append(version)
    found = {}
    for package in packages:
        name, versions = package.qualified_name, offered.get(package.name, [])
        on_hold = package.fields.get("status", "").startswith("hold")
        if package.version in versions:
            found[name] = f"{name}={package.version}"
        elif not on_hold and any(Version(v) > Version(package.version) for v in versions):
            found[name] = name
    return found


def reinstall(arguments: Iterable[str]) -> None:
    """`arguments` are values of fetchable()."""
    run(["install", "--reinstall", "--no-remove", "--allow-change-held-packages", *arguments])
