"""The one apt client: ask what its lists offer, download, and change what is installed."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from debgen.base import deb822, names, programs
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.formats.model import Progress
from debgen.formats.region import CHUNK
from debgen.machine import dpkg

_HELPER = "/usr/lib/apt/apt-helper"

Marks = Mapping[str, Sequence[str]]  # for a mark such as "hold", the packages that are so marked


class PackageList(NamedTuple):
    """A Packages file that apt has fetched. A field that its Release file lacks is empty."""

    path: str
    uri: str
    origin: str
    label: str  # such as Debian-Security
    codename: str
    suite: str


class Offer(NamedTuple):
    """A version that some source has."""

    version: str
    priority: int


class Simulation(NamedTuple):
    installs: list[str]
    removals: list[str]


class Apt:
    """apt, with this machine's configuration, and then a file and settings on top of it.

    Where apt is not installed, it knows no package.
    """

    def __init__(
        self, settings: Mapping[str, object] | None = None, configuration: Path | None = None
    ) -> None:
        self.exists = shutil.which("apt-cache") is not None
        self._options = ["-c", str(configuration)] if configuration else []
        # Otherwise libfoo.0 is a regular expression.
        self._options += ["-o", "APT::Cmd::Pattern-Only=true"]
        for name, value in (settings or {}).items():
            self._options += ["-o", f"{name}={value}"]
        self._candidates: dict[str, Stanza | None] = {}

    def _command(self, program: str, *arguments: str) -> list[str]:
        return [program, *self._options, *arguments]

    def _ask(self, program: str, *arguments: str) -> str:
        # The status says nothing: it is that of an error whenever apt knows none of the names.
        return programs.attempt(self._command(program, *arguments)).stdout if self.exists else ""

    # What the lists say. None of this needs root.

    def lists(self) -> list[PackageList]:
        """Empty before the first `apt update`, as in a fresh container."""
        layout = "$(FILENAME)\t$(REPO_URI)\t$(ORIGIN)\t$(LABEL)\t$(CODENAME)\t$(SUITE)"
        output = self._ask("apt-get", "indextargets", "--format", layout, "Created-By: Packages")
        found = []
        for line in output.splitlines():
            fields = re.sub(r"\$\(\w+\)", "", line).split("\t")  # apt leaves what it cannot fill.
            if len(fields) == len(PackageList._fields) and os.path.isfile(fields[0]):
                found.append(PackageList(*fields))
        return found

    def has_lists(self) -> bool:
        return " Packages\n" in self._ask("apt-cache", "policy")

    def show(self, packages: Sequence[str]) -> list[Stanza]:
        """Each is a name, for the version that apt would install, or NAME=VERSION."""
        if not packages:
            return []
        return list(deb822.stanzas(self._ask("apt-cache", "--no-all-versions", "show", *packages)))

    def candidates(self, packages: Iterable[str]) -> list[Stanza]:
        """As show(), for names alone. The answers are remembered."""
        wanted = list(dict.fromkeys(packages))
        new = [name for name in wanted if name not in self._candidates]
        for stanza in self.show(new):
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
        output = self._ask("apt-cache", "depends", "--recurse", *options, *packages)
        self.candidates(re.findall(rf"^{names.PACKAGE_NAME}$", output, re.MULTILINE))
        for virtual in re.findall(rf"^<({names.PACKAGE_NAME})>$", output, re.MULTILINE):
            self._candidates.setdefault(virtual, None)

    def offers(self, packages: Sequence[str]) -> dict[str, list[Offer]]:
        """The versions that can be fetched, newest first, by apt's name for each package.

        That name has an architecture only if it is a foreign one.
        """
        found: dict[str, list[Offer]] = {}
        name, offer = "", None
        policy = self._ask("apt-cache", "policy", *packages) if packages else ""
        for line in policy.splitlines():
            if not line.startswith(" "):
                name = line.removesuffix(":")
            elif version := re.match(r" (?:\*\*\*|   ) (\S+) (-?\d+)", line):
                offer = Offer(version[1], int(version[2]))
            elif offer and line.endswith(" Packages"):  # and not dpkg's status, nor a lone .deb
                found.setdefault(name, []).append(offer)
                offer = None
        return found

    def names_starting(self, prefix: str) -> list[str]:
        return self._ask("apt-cache", "pkgnames", prefix).split()

    def other_versions(self, package: str) -> list[str]:
        """Packages that differ from this one in their number alone, as librocsparse1 does."""
        stem = package.rstrip("0123456789.-")
        alike = self.names_starting(stem) if stem else []
        return sorted(name for name in alike if re.fullmatch(r"[0-9][0-9.-]*", name[len(stem) :]))

    def simulate(self, arguments: Sequence[str]) -> Simulation:
        """What change() would do."""
        command = self._command("apt-get", "--simulate", *arguments)
        output = programs.output(command, "apt refuses", "run `apt update`, and try again")
        return Simulation(
            installs=re.findall(r"^Inst (\S+)", output, re.MULTILINE),
            removals=re.findall(r"^(?:Remv|Purg) (\S+)", output, re.MULTILINE),
        )

    def download_size(self, arguments: Sequence[str]) -> int:
        """How many bytes change() would fetch."""
        uris = self._ask("apt-get", "--print-uris", "--yes", *arguments)
        return sum(map(int, re.findall(r"^'\S+' \S+ (\d+)", uris, re.MULTILINE)))

    def marks(self, packages: Iterable[str]) -> Marks:
        """Those of these packages that are installed automatically, and those that are held."""
        among = {name.partition(":")[0] for name in packages}
        found = {}
        for mark in ("auto", "hold"):
            marked = self._ask("apt-mark", f"show{mark}").split()
            found[mark] = [name for name in marked if name.partition(":")[0] in among]
        return found

    # Fetching. This needs no root if the settings put the lists in a directory of the user's.

    def update(self) -> str:
        """Fetch the lists anew. Returns apt's complaint if any source failed, or else nothing."""
        result = programs.attempt(self._command("apt-get", "update", "--quiet", "--error-on=any"))
        self._candidates.clear()
        return programs.complaint(result) if result.returncode else ""

    def download(self, fields: Stanza, directory: Path, progress: Progress | None = None) -> Path:
        """Into an empty directory. apt checks the file against the archive's signed index."""

        def tick() -> None:
            with suppress(OSError):  # apt renames a file that fails its check.
                done = sum(path.stat().st_size for path in directory.iterdir())
                if progress:
                    progress(done, int(fields["Size"]))

        wanted = f"{fields.package}:{fields['Architecture']}={fields['Version']}"
        result = programs.attempt(self._command("apt-get", "download", wanted), directory, tick)
        files = list(directory.glob("*deb"))
        if result.returncode or not files:
            cause = f"cannot download {fields.package} ({programs.complaint(result)})"
            raise UserError(cause, remedy="run this command again")
        return files[0]

    # Changing the machine, as root.

    def change(self, arguments: Sequence[str]) -> None:
        """Run apt-get where the user sees it. Naming a package can clear its marks()."""
        if subprocess.run(self._command("apt-get", "--yes", *arguments), check=False).returncode:
            cause = f"`apt-get {shlex.join(arguments)}` failed"
            raise UserError(cause, remedy="put right what it reports, and run this command again")

    def mark(self, marks: Marks) -> None:
        """A package that is no longer installed is passed over."""
        installed = {package.name for package in dpkg.packages("/")}
        for mark, packages in marks.items():
            if present := [name for name in packages if name.partition(":")[0] in installed]:
                command = self._command("apt-mark", mark, *present)
                programs.output(command, "apt-mark failed", "run this command again")


@contextmanager
def open_apt(root: str = "/") -> Iterator[Apt]:
    """For many questions about the machine at this root. Nothing below it is written."""
    settings = {}
    if root != "/":
        root = os.path.abspath(root)
        settings = {"Dir": f"{root}/", "Dir::State::status": f"{root}/var/lib/dpkg/status"}
    with tempfile.TemporaryDirectory() as scratch:
        # Without a cache, as in most containers, apt would parse its lists for every question.
        if root != "/" or not os.path.exists("/var/cache/apt/pkgcache.bin"):
            settings["Dir::Cache::pkgcache"] = f"{scratch}/pkgcache.bin"
            settings["Dir::Cache::srcpkgcache"] = ""
        yield Apt(settings)


def read_list(path: str) -> Iterator[bytes]:
    """A list in a compression that only apt reads, as its lz4 is, a piece at a time."""
    if not os.path.exists(_HELPER):
        raise UserError("reading this list needs apt", path=path, remedy="unpack it first")
    command = [_HELPER, "cat-file", os.path.abspath(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as helper:
        assert helper.stdout
        while piece := helper.stdout.read(CHUNK):
            yield piece
    if helper.returncode:
        raise UserError("this list does not unpack", path=path, remedy="download it again")
