"""What the archive holds: from apt's lists, or from the Packages files that the user names."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from debgen.base import deb822
from debgen.base.errors import UserError
from debgen.base.textfile import SIZE_LIMIT, decode_lossy
from debgen.check.package import Package
from debgen.check.rule import Place, Skip
from debgen.formats import streams
from debgen.formats.region import CHUNK, open_region
from debgen.gpus.archmap import release_of
from debgen.machine import apt

_NAME = re.compile(rb"\npackage:[ \t]*(\S+)")
_NO_SUITE = "the suite is not known"
# These share one NEW queue and one toolchain.
_DEVELOPMENT = {"sid", "unstable", "experimental", "rc-buggy"}


@dataclass(frozen=True)
class ArchiveIndex:
    label: str
    names: set[str]
    records: list[Package]  # those that were asked for, and those with GPU code
    caveat: str = ""  # set if these are the lists of another suite

    def exact(self) -> "ArchiveIndex":
        """For a rule that would be misled by another suite's lists."""
        if self.caveat:
            option = "--suite or --archive" if self.caveat == _NO_SUITE else "--archive"
            raise Skip(f"{self.caveat}; pass {option}")
        return self


class Archives:
    """Reads the lists for a distribution once, when a rule first asks."""

    def __init__(self, files: Sequence[str]) -> None:
        self.wanted: set[str] = set()  # the packages whose records the rules will look up
        self._files = files
        self._indexes: dict[str, ArchiveIndex] = {}

    def index(self, distribution: str) -> ArchiveIndex:
        if self._files:
            return self._from_files
        if distribution not in self._indexes:
            self._indexes[distribution] = self._from_apt(distribution)
        return self._indexes[distribution]

    @cached_property
    def _from_files(self) -> ArchiveIndex:
        return self._read(self._files, ", ".join(self._files))

    @cached_property
    def _apt_lists(self) -> list[apt.PackageList]:
        lists = apt.Apt().lists()
        return [entry for entry in lists if entry.origin.startswith("Debian")] or lists

    def _from_apt(self, distribution: str) -> ArchiveIndex:
        if not self._apt_lists:
            raise Skip("apt has no package lists; run apt-get update, or pass --archive")
        lists = [entry for entry in self._apt_lists if _is_for(distribution, entry)]
        caveat = ""
        if not lists:
            lists = self._apt_lists
            caveat = f"apt has no list for {distribution}" if distribution else _NO_SUITE
        suites = {release_of(entry.codename) or "local repositories" for entry in lists}
        label = f"apt's lists for {', '.join(sorted(suites))}"
        try:
            return self._read([entry.path for entry in lists], label, caveat)
        except UserError as error:
            raise Skip(f"{error.path}: {error.cause}; run apt-get update") from None

    def _read(self, paths: Sequence[str], label: str, caveat: str = "") -> ArchiveIndex:
        """Of sid's 70,000 stanzas, only a few dozen are worth parsing."""
        names, records = set(), []
        for path in paths:
            for data in filter(bytes.strip, _stanzas(path)):
                lower = b"\n" + data.removeprefix(codecs.BOM_UTF8).lower()
                match = _NAME.search(lower)
                is_source = b"\ndirectory: " in lower and b"\nbinary: " in lower
                if match is None or is_source:
                    raise _not_a_list(path)
                name = match[1].decode(errors="replace")
                names.add(name)
                has_gpu_code = b"-gpu-architecture:" in lower or b"libamdhip64-" in lower
                if has_gpu_code or name in self.wanted:
                    stanza = deb822.first_stanza(decode_lossy(data))
                    origin = Place(path, stanza.package, "")
                    records.append(Package(stanza, origin, stanza.get("Version", ""), built=True))
        return ArchiveIndex(label, names, records, caveat)


def _is_for(distribution: str, entry: apt.PackageList) -> bool:
    """Whether a list of apt's is part of the archive that an upload goes to."""
    wanted = _DEVELOPMENT if distribution in _DEVELOPMENT else {distribution} - {""}
    return release_of(entry.codename) in wanted or release_of(entry.suite) in wanted


def _stanzas(path: str) -> Iterator[bytes]:
    unfinished = b""
    for chunk in _chunks(path):
        *stanzas, unfinished = re.split(rb"\n[ \t\r]*\n", unfinished + chunk)
        if len(unfinished) > SIZE_LIMIT:
            raise _not_a_list(path)
        yield from stanzas
    yield unfinished


def _chunks(path: str) -> Iterator[bytes]:
    suffix = os.path.splitext(path)[1].lower()
    with open_region(path) as region:
        if suffix == ".lz4":
            yield from apt.read_list(path)
        elif suffix in (".gz", ".xz", ".zst", ".bz2", ".lzma"):
            with streams.unpacked(region, suffix) as stream:
                yield from iter(lambda: stream.read(CHUNK), b"")
        else:
            yield from region.chunks()


def _not_a_list(path: str) -> UserError:
    remedy = "name a file such as dists/sid/main/binary-amd64/Packages.xz"
    return UserError("this is not a Packages file", path=path, remedy=remedy)
