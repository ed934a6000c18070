"""Ask apt and download with it, without root.

apt runs with this machine's configuration, so mirrors, proxies and keys apply. Its lists are kept
in the user's cache and fetched anew, so that a new version is never missed.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from debgen.base import atomic, deb822
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.formats.model import Progress
from debgen.gpus.archmap import release_of
from debgen.repository import tools, versions

_COMPONENTS = {"Debian": "main", "Ubuntu": "main universe"}
_ROLLING = ("sid", "unstable")
_ABOVE_UNSTABLE = ("experimental", "rc-buggy")
# These hooks are root's, and concern the machine's own lists.
_NO_HOOKS = "".join(
    f"#clear APT::Update::{hook};\n"
    for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success", "Post-Invoke-Stats")
)


class Archive:
    """What apt offers from a suite, or with none from this machine's own sources."""

    def __init__(self, suite: str | None, directory: Path) -> None:
        self.suite = suite
        self._directory = directory

    def _command(self, program: str, *arguments: str) -> list[str]:
        settings = {
            "Dir::State::lists": self._directory / "lists",
            "Dir::State::status": self._directory / "status",  # as if nothing were installed
            "Dir::Cache": self._directory,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Cache::srcpkgcache": "",
            "APT::Cmd::Pattern-Only": "true",  # else libfoo.0 is a regular expression
            "Acquire::Languages": "none",
            "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
            "Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled": "false",
            "Acquire::IndexTargets::deb-src::Sources::DefaultEnabled": "false",
        }
        if self.suite:
            settings["Dir::Etc::SourceList"] = self._directory / "sources.list"
            settings["Dir::Etc::Preferences"] = self._directory / "preferences"
            settings["Dir::Etc::SourceParts"] = self._directory / "empty"
            settings["Dir::Etc::PreferencesParts"] = self._directory / "empty"
            settings["APT::Default-Release"] = ""
        options = [f"-o{name}={value}" for name, value in settings.items()]
        return [program, "-c", str(self._directory / "apt.conf"), *options, *arguments]

    def update(self, say: Callable[[str], None]) -> None:
        """One source that fails need not stop the others, but the user must hear of it."""
        result = tools.attempt(self._command("apt-get", "update", "--quiet", "--error-on=any"))
        if not result.returncode:
            return
        failure = f"apt cannot update its lists ({tools.complaint(result)})"
        if not self.mirrors():
            raise UserError(failure, remedy="check the suite's name, the network and apt's keys")
        say(f"Warning: {failure}. A newer version may be missed.")

    def mirrors(self) -> dict[str, str]:
        return _mirrors(self._command("apt-get"))

    def newest(self, names: Iterable[str]) -> dict[str, Stanza]:
        """Debian's version of each, even where this machine has the converted repository too."""
        names = list(names)
        if not names:
            return {}
        policy = self._ask("policy", *names)
        wanted = [f"{name}={version}" for name, version in _candidates(policy).items()]
        shown = self._ask("show", *wanted) if wanted else ""
        return {stanza.package: stanza for stanza in deb822.stanzas(shown)}

    def names_starting(self, prefix: str) -> list[str]:
        return self._ask("pkgnames", prefix).split()

    def _ask(self, *arguments: str) -> str:
        command = self._command("apt-cache", *arguments)
        return tools.output(command, "apt-cache failed", "check apt's configuration")

    def download(self, fields: Stanza, directory: Path, progress: Progress | None = None) -> Path:
        """Into an empty directory. apt checks the file against the archive's signed index."""

        def tick() -> None:
            with suppress(OSError):  # apt renames a file that fails its check.
                done = sum(path.stat().st_size for path in directory.iterdir())
                if progress:
                    progress(done, int(fields["Size"]))

        wanted = f"{fields.package}:{fields['Architecture']}={fields['Version']}"
        result = tools.attempt(self._command("apt-get", "download", wanted), directory, tick)
        files = list(directory.glob("*deb"))
        if result.returncode or not files:
            cause = f"cannot download {fields.package} ({tools.complaint(result)})"
            raise UserError(cause, remedy="run convert again")
        return files[0]


@contextmanager
def archive(suite: str | None, say: Callable[[str], None]) -> Iterator[Archive]:
    """With fresh lists, which no other run changes meanwhile."""
    tools.require("apt-get", "apt", "fetching a package by its name")
    if suite and not re.fullmatch(r"[a-z][a-z0-9-]*", suite):
        raise UserError(f"{suite!r} is not a suite", remedy="name one such as trixie or sid")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    directory = cache / "debgen/apt" / (suite or "_this-machine")
    with atomic.writing(directory):
        for name in ("lists/partial", "empty"):
            (directory / name).mkdir(parents=True, exist_ok=True)
        (directory / "status").touch()
    with atomic.locked(directory, lambda: say("Waiting for another debgen convert's apt.")):
        atomic.write_bytes(directory / "apt.conf", _NO_HOOKS.encode())
        if suite:
            atomic.write_bytes(directory / "sources.list", _sources(suite, say).encode())
            # Backports and experimental would else lose to the suite that they build on.
            pins = (
                f"Package: *\nPin: release {key}={suite}\nPin-Priority: 500\n\n" for key in "an"
            )
            atomic.write_bytes(directory / "preferences", "".join(pins).encode())
        found = Archive(suite, directory)
        found.update(say)
        yield found


def _mirrors(apt_get: list[str]) -> dict[str, str]:
    """By their label, such as Debian-Security, the URIs of the sources that have lists."""
    command = [*apt_get, "indextargets", "--format", "$(REPO_URI) $(LABEL)"]
    mirrors: dict[str, str] = {}
    for line in tools.attempt(command).stdout.splitlines():
        uri, _, label = line.partition(" ")
        mirrors.setdefault(label, uri)
    return mirrors


def _sources(suite: str, say: Callable[[str], None]) -> str:
    """The suite with its updates and security fixes, from the mirrors that this machine uses."""
    mirrors = _mirrors(["apt-get"])
    if not mirrors.keys() & _COMPONENTS:  # A container often has no lists.
        with archive(None, say) as own:
            mirrors = own.mirrors()
    vendor = next((label for label in _COMPONENTS if label in mirrors), None)
    if vendor is None:
        remedy = "add one, or leave out --suite"
        raise UserError("apt's sources have no mirror of Debian or Ubuntu", remedy=remedy)
    release = "unstable" if suite in _ABOVE_UNSTABLE else release_of(suite)
    places = dict.fromkeys([suite, release], mirrors[vendor])
    if release not in _ROLLING:
        places[f"{release}-updates"] = mirrors[vendor]
        if security := mirrors.get("Debian-Security" if vendor == "Debian" else vendor):
            places[f"{release}-security"] = security
        else:
            say("Warning: apt's sources have no security mirror, so its fixes are not converted.")
    keyring = f"/usr/share/keyrings/{vendor.lower()}-archive-keyring.gpg"
    options = f"[signed-by={keyring}] " if os.path.exists(keyring) else ""
    lines = (f"deb {options}{uri} {name} {_COMPONENTS[vendor]}\n" for name, uri in places.items())
    return "".join(lines)


def _candidates(policy: str) -> dict[str, str]:
    """From the output of apt-cache policy, which lists each package's versions newest first."""
    best: dict[str, tuple[int, str]] = {}
    name = ""
    for line in policy.splitlines():
        if not line.startswith(" "):
            name = line.removesuffix(":")
        elif match := re.fullmatch(r" {5}(\S+) (\d+)(?: \(phased.*)?", line):
            version, priority = match[1], int(match[2])
            if priority > best.get(name, (0, ""))[0] and not versions.is_converted(version):
                best[name] = priority, version
    return {name: version for name, (_, version) in best.items()}
