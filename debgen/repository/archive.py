"""Fresh lists of what a suite offers, without root.

This module only configures the client in debgen.machine.apt. That runs with this machine's
configuration, so mirrors, proxies and keys apply. Its lists are kept in the user's cache and
fetched anew. Whatever could hide a new version is an error, since nobody reads the warnings of a
nightly job.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from debgen.base import atomic, names, programs
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.gpus.archmap import release_of
from debgen.machine.apt import Apt, PackageList

_COMPONENTS = {"Debian": "main", "Ubuntu": "main universe"}
_SECURITY_LABELS = {"Debian": "Debian-Security", "Ubuntu": "Ubuntu"}
_ROLLING = ("sid", "unstable")
_ABOVE_UNSTABLE = ("experimental", "rc-buggy")
# Backports and experimental would otherwise lose to the suite that they build on. The user may have
# given the name of an archive (a) or a codename (n).
_PINS = (
    "Package: *\nPin: release a={suite}\nPin-Priority: 500\n\n"
    "Package: *\nPin: release n={suite}\nPin-Priority: 500\n"
)
# These hooks are root's, and concern the machine's own lists.
_NO_HOOKS = "".join(
    f"#clear APT::Update::{hook};\n"
    for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success", "Post-Invoke-Stats")
)


@dataclass(frozen=True)
class Archive:
    """What apt offers from a suite, or with none from this machine's own sources."""

    suite: str | None
    apt: Apt

    def newest(self, packages: Iterable[str]) -> dict[str, Stanza]:
        """Debian's version of each, even where this machine has the converted repository too."""
        wanted = []
        for name, offers in self.apt.offers(list(packages)).items():
            originals = [o for o in offers if o.priority > 0 and not names.is_converted(o.version)]
            if originals:
                # Of equal priorities, max() takes the first, which is the newest.
                best = max(originals, key=lambda offer: offer.priority)
                wanted.append(f"{name}={best.version}")
        return {stanza.package: stanza for stanza in self.apt.show(wanted)}


@contextmanager
def opened(suite: str | None, say: Callable[[str], None]) -> Iterator[Archive]:
    """With fresh lists, which no other run changes meanwhile."""
    programs.require("apt-get", "apt", "fetching a package by its name")
    if suite and not re.fullmatch(r"[a-z][a-z0-9-]*", suite):
        raise UserError(f"{suite!r} is not a suite", remedy="name one such as trixie or sid")
    with _updated(suite, say) as apt:
        if not suite:
            _require_security_source(apt.lists())
        yield Archive(suite, apt)


@contextmanager
def _updated(suite: str | None, say: Callable[[str], None]) -> Iterator[Apt]:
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
            atomic.write_bytes(directory / "preferences", _PINS.format(suite=suite).encode())
        apt = Apt(_settings(suite, directory), directory / "apt.conf")
        if complaint := apt.update():
            remedy = "check the suite's name, the network and apt's keys"
            raise UserError(f"apt cannot update its lists ({complaint})", remedy=remedy)
        yield apt


def _settings(suite: str | None, directory: Path) -> dict[str, object]:
    settings = {
        "Dir::State::lists": directory / "lists",
        "Dir::State::status": directory / "status",  # as if nothing were installed
        "Dir::Cache": directory,
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "Dir::Cache::srcpkgcache": "",
        "Acquire::Languages": "none",
        "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
        "Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled": "false",
        "Acquire::IndexTargets::deb-src::Sources::DefaultEnabled": "false",
    }
    if suite:
        settings["Dir::Etc::SourceList"] = directory / "sources.list"
        settings["Dir::Etc::Preferences"] = directory / "preferences"
        settings["Dir::Etc::SourceParts"] = directory / "empty"
        settings["Dir::Etc::PreferencesParts"] = directory / "empty"
        settings["APT::Default-Release"] = ""
    return settings


def _sources(suite: str, say: Callable[[str], None]) -> str:
    """The suite with its updates and security fixes, from the mirrors that this machine uses."""
    mirrors = _mirrors(Apt().lists())
    if not mirrors.keys() & _COMPONENTS:  # A container often has no lists.
        with _updated(None, say) as own:
            mirrors = _mirrors(own.lists())
    vendor = next((label for label in _COMPONENTS if label in mirrors), None)
    if vendor is None:
        remedy = "add one, or leave out --suite"
        raise UserError("apt's sources have no mirror of Debian or Ubuntu", remedy=remedy)

    release = "unstable" if suite in _ABOVE_UNSTABLE else release_of(suite)
    places = dict.fromkeys([suite, release], mirrors[vendor])
    if release not in _ROLLING:
        if _SECURITY_LABELS[vendor] not in mirrors:
            raise _no_security_source(release)
        places[f"{release}-updates"] = mirrors[vendor]
        places[f"{release}-security"] = mirrors[_SECURITY_LABELS[vendor]]
    keyring = f"/usr/share/keyrings/{vendor.lower()}-archive-keyring.gpg"
    options = f"[signed-by={keyring}] " if os.path.exists(keyring) else ""
    lines = (f"deb {options}{uri} {name} {_COMPONENTS[vendor]}\n" for name, uri in places.items())
    return "".join(lines)


def _mirrors(lists: Iterable[PackageList]) -> dict[str, str]:
    """The first URI for each label, such as Debian-Security."""
    mirrors: dict[str, str] = {}
    for one in lists:
        mirrors.setdefault(one.label, one.uri)
    return mirrors


def _require_security_source(lists: list[PackageList]) -> None:
    """For each release of Debian or Ubuntu among the machine's own sources."""
    known = {name for one in lists for name in (one.codename, one.suite)}
    if known.intersection(_ROLLING):
        return  # Unstable gets its fixes as ordinary uploads.
    for one in lists:
        release = release_of(one.codename)
        if one.label in _COMPONENTS and f"{release}-security" not in known:
            raise _no_security_source(release)


def _no_security_source(release: str) -> UserError:
    return UserError(
        f"apt's sources have no security archive, so {release}'s fixes would not be converted",
        remedy=f"add {release}-security to this machine's sources and run apt update,"
        " or name .deb files",
    )
