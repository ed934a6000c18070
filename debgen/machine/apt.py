"""What apt's lists say, through apt-cache. Nothing below the root is written."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from debgen.base import deb822, names
from debgen.base.deb822 import Stanza
from debgen.base.textfile import decode_lossy


class Apt:
    def __init__(self, options: list[str]) -> None:
        self._options = [word for option in options for word in ("-o", option)]
        self.exists = shutil.which("apt-cache") is not None
        self._candidates: dict[str, Stanza | None] = {}

    def _ask(self, *arguments: str) -> str:
        if not self.exists:
            return ""
        # Its status is that of an error whenever it knows none of the names.
        result = subprocess.run(
            ["apt-cache", *self._options, *arguments],
            stdin=subprocess.DEVNULL, capture_output=True, check=False,
            env={**os.environ, "LC_ALL": "C"},
        )  # fmt: skip
        return decode_lossy(result.stdout)

    def candidates(self, packages: Iterable[str]) -> list[Stanza]:
        """The version that apt would install, of each of these packages that it knows."""
        wanted = list(dict.fromkeys(packages))
        if new := [name for name in wanted if name not in self._candidates]:
            for stanza in deb822.stanzas(self._ask("--no-all-versions", "show", *new)):
                self._candidates.setdefault(stanza.package, stanza)
            for name in new:
                self._candidates.setdefault(name, None)
        return [known for name in wanted if (known := self._candidates[name])]

    def candidate(self, package: str) -> Stanza | None:
        return next(iter(self.candidates([package])), None)

    def prefetch_dependencies(self, packages: list[str]) -> None:
        """Read all that their Depends and Recommends lead to: two questions, not one a level."""
        if not packages:
            return
        skipped = ("suggests", "conflicts", "breaks", "replaces", "enhances")
        options = ["-o", "APT::Cache::ShowOnlyFirstOr=true", *(f"--no-{kind}" for kind in skipped)]
        output = self._ask("depends", "--recurse", *options, *packages)
        self.candidates(re.findall(rf"^{names.PACKAGE_NAME}$", output, re.MULTILINE))
        for virtual in re.findall(rf"^<({names.PACKAGE_NAME})>$", output, re.MULTILINE):
            self._candidates.setdefault(virtual, None)

    def has_lists(self) -> bool:
        """False before the first `apt update`, as in a fresh container."""
        return " Packages\n" in self._ask("policy")

    def other_versions(self, package: str) -> list[str]:
        """Packages that differ from this one in their number alone, as librocsparse1 does."""
        stem = package.rstrip("0123456789.-")
        alike = self._ask("pkgnames", stem).split() if stem else []
        return sorted(name for name in alike if re.fullmatch(r"[0-9][0-9.-]*", name[len(stem) :]))


@contextmanager
def open_apt(root: str = "/") -> Iterator[Apt]:
    options = ["APT::Cmd::Pattern-Only=true"]
    if root != "/":
        root = os.path.abspath(root)
        options += [f"Dir={root}/", f"Dir::State::status={root}/var/lib/dpkg/status"]
    with tempfile.TemporaryDirectory() as scratch:
        # Without a cache, as in most containers, apt would parse its lists for every question.
        if root != "/" or not os.path.exists("/var/cache/apt/pkgcache.bin"):
            options += [f"Dir::Cache::pkgcache={scratch}/pkgcache.bin", "Dir::Cache::srcpkgcache="]
        yield Apt(options)
