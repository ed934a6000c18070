"""Bring a package's own files back, which only apt can do."""

import re
from collections.abc import Iterable, Sequence

from debian.debian_support import Version

from debgen.machine.apt import Apt
from debgen.machine.dpkg import InstalledPackage


def run(arguments: Sequence[str]) -> None:
    """Naming a package to apt can make it manually installed, and lifts its hold: undo both."""
    apt = Apt()
    marks = apt.marks(re.split("[:=]", argument)[0] for argument in arguments)
    try:
        apt.change(arguments)
    finally:
        apt.mark(marks)


def fetchable(packages: Iterable[InstalledPackage]) -> dict[str, str]:
    """By qualified name, what makes `apt-get install --reinstall` bring a package's files back.

    That is its own version if a repository still has it, or else an upgrade. A package that came
    from a file, or that is held at a version that is gone, is not in the result.
    """
    packages = list(packages)
    offers = Apt().offers([package.qualified_name for package in packages])
    found = {}
    for package in packages:
        name = package.qualified_name
        versions = [offer.version for offer in offers.get(name) or offers.get(package.name, [])]
        on_hold = package.fields.get("status", "").startswith("hold")
        if package.version in versions:
            found[name] = f"{name}={package.version}"
        elif not on_hold and any(Version(v) > Version(package.version) for v in versions):
            found[name] = name
    return found


def reinstall(arguments: Iterable[str]) -> None:
    """`arguments` are values of fetchable()."""
    run(["install", "--reinstall", "--no-remove", "--allow-change-held-packages", *arguments])
