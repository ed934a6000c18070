"""The packages that dpkg has installed below a root directory. Its database is only read."""

import functools
import os
import re
from collections.abc import Collection
from dataclasses import dataclass

from debgen.base import deb822, programs
from debgen.base.deb822 import Stanza
from debgen.base.textfile import read_or_empty

DATABASE = "var/lib/dpkg"


@dataclass(frozen=True)
class InstalledPackage:
    fields: Stanza

    @property
    def name(self) -> str:
        return self.fields.package

    @property
    def version(self) -> str:
        return self.fields.get("Version", "")

    @property
    def qualified_name(self) -> str:
        """With the architecture where several can be installed at once, as dpkg prints it."""
        if self.fields.get("Multi-Arch") == "same":
            return f"{self.name}:{self.fields['Architecture']}"
        return self.name

    @property
    def is_configured(self) -> bool:
        state = self.fields.get("Status", "").rpartition(" ")[2]
        return state in ("installed", "triggers-pending", "triggers-awaited")


@functools.cache
def architecture() -> str:
    """This machine's own, such as amd64."""
    return programs.output(["dpkg", "--print-architecture"], "dpkg failed", "repair it").strip()


def packages(root: str, matching: str = "") -> list[InstalledPackage]:
    """The packages whose files are on disk, and whose record matches a regular expression."""
    found = []
    for stanza in deb822.stanzas(read_or_empty(os.path.join(root, DATABASE, "status")), matching):
        gone = stanza.get("Status", "").endswith(("not-installed", "config-files"))
        if stanza.package and not gone:
            found.append(InstalledPackage(stanza))
    return found


def named(root: str, names: Collection[str]) -> list[InstalledPackage]:
    """The packages with these names. One without an architecture stands for all of them."""
    bare = "|".join(re.escape(name.partition(":")[0]) for name in names)
    found = packages(root, f"(?m)^Package: (?:{bare})$")
    return [each for each in found if each.name in names or each.qualified_name in names]


def checksums(root: str, package: InstalledPackage) -> dict[str, str]:
    """By path, the MD5 of each file as the package shipped it."""
    listing = os.path.join(root, DATABASE, "info", f"{package.qualified_name}.md5sums")
    rows = (line.partition("  ") for line in read_or_empty(listing).splitlines())
    return {path: checksum for checksum, _, path in rows}


def files(root: str, package: InstalledPackage) -> list[str]:
    """The package's paths from the root, directories included, without a leading slash."""
    listing = os.path.join(root, DATABASE, "info", f"{package.qualified_name}.list")
    try:
        with open(listing, "rb") as file:
            lines = file.read().split(b"\n")
    except OSError:
        return []
    return [os.fsdecode(line[1:]) for line in lines if line not in (b"", b"/.")]
