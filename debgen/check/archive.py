"""What the archive holds: from apt's lists, or from the Packages files that the user names."""

import codecs
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from debgen.base import deb822
from debgen.base.errors import UserError
from debgen.base.textfile import decode_lossy
from debgen.check.package import Package
from debgen.check.rule import Place, Skip
from debgen.formats import streams
from debgen.formats.region import CHUNK, open_region
from debgen.gpus.archmap import release_of
from debgen.machine import apt

_NAME = re.compile(rb"\n[Pp](?:ackage|ACKAGE):[ \t]*(\S+)")
_MARKS = (b"-gpu-architecture:", b"libamdhip64-")
_NO_SUITE = "the suite is not known"
# These share one NEW queue and one toolchain.
_DEVELOPMENT = {"sid", "unstable", "experimental", "rc-buggy"}
_STANZA_LIMIT = 16 << 20


@dataclass(frozen=True)
class ArchiveIndex:
    label: str
    names: frozenset[str]
    records: list[Package]  # those that were asked for, and those with GPU code
    caveat: str = ""  # set if these are the lists of another suite

    def exact(self) -> "ArchiveIndex":
        if self.caveat:
            option = "--suite or --archive" if self.caveat == _NO_SUITE else "--archive"
            raise Skip(f"{self.caveat}; pass {option}")
        return self


def _is_for(distribution: str, entry: apt.PackageList) -> bool:
    """Whether a list of apt's is part of the archive that an upload goes to."""
    wanted = _DEVELOPMENT if distribution in _DEVELOPMENT else {distribution} - {""}
    return release_of(entry.codename) in wanted or release_of(entry.suite) in wanted


class Archives:
    """Reads each set of lists once, when a rule first asks."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = tuple(files)
        self._read: dict[tuple[str, ...], tuple[frozenset[str], list[Package]]] = {}
        self._lists: list[apt.PackageList] | None = None
        self.wanted: set[str] = set()

    def __call__(self, distribution: str) -> ArchiveIndex:
        if self._files:
            return ArchiveIndex(", ".join(self._files), *self._index(self._files))
        if self._lists is None:
            self._lists = apt.Apt().lists()
        lists = [entry for entry in self._lists if entry.origin.startswith("Debian")] or self._lists
        if not lists:
            raise Skip("apt has no package lists; run apt-get update, or pass --archive")
        fitting = [entry for entry in lists if _is_for(distribution, entry)]
        suites = {release_of(entry.codename) or "local repositories" for entry in fitting or lists}
        label = f"apt's lists for {', '.join(sorted(suites))}"
        caveat = f"apt has no list for {distribution}" if distribution else _NO_SUITE
        caveat = "" if fitting else caveat
        paths = tuple(entry.path for entry in fitting or lists)
        try:
            return ArchiveIndex(label, *self._index(paths), caveat)
        except UserError as error:
            raise Skip(f"{error.path}: {error.cause}; run apt-get update") from None

    def _index(self, files: tuple[str, ...]) -> tuple[frozenset[str], list[Package]]:
        if files not in self._read:
            wanted = {name.encode(errors="replace") for name in self.wanted}
            names: set[bytes] = set()
            records = [record for file in files for record in _records(file, wanted, names)]
            self._read[files] = frozenset(n.decode(errors="replace") for n in names), records
        return self._read[files]


def _chunks(path: str) -> Iterator[bytes]:
    suffix = os.path.splitext(path)[1].lower()
    with open_region(path) as region:
        if suffix == ".lz4":
            yield from apt.read_list(path)
            return
        suffix = suffix if suffix in (".gz", ".xz", ".zst", ".bz2", ".lzma") else ""
        with streams.unpacked(region, suffix) as stream:
            yield from iter(lambda: stream.read(CHUNK), b"")


def _blocks(chunks: Iterable[bytes], path: str) -> Iterator[bytes]:
    """Whole stanzas, many at a time, each after a newline."""
    rest = b"\n"
    for number, chunk in enumerate(chunks):
        rest += (chunk if number else chunk.removeprefix(codecs.BOM_UTF8)).replace(b"\r", b"")
        block, _, rest = rest.rpartition(b"\n\n")
        if len(rest) > _STANZA_LIMIT:
            raise _not_a_list(path)
        rest = b"\n" + rest
        yield block
    yield rest


def _not_a_list(path: str) -> UserError:
    remedy = "name a file such as dists/sid/main/binary-amd64/Packages.xz"
    return UserError("this is not a Packages file", path=path, remedy=remedy)


def _records(path: str, wanted: Collection[bytes], names: set[bytes]) -> Iterator[Package]:
    """Adds every name to `names`. Of sid's 70,000 stanzas only a few dozen are worth parsing."""
    empty, listed = True, False
    for block in _blocks(_chunks(path), path):
        empty = empty and not block.strip()
        spots, lower = [], block.lower()
        for match in _NAME.finditer(block):
            listed = True
            names.add(match[1])
            if match[1] in wanted:
                spots.append(match.end())
        spots += [match.start() for mark in _MARKS for match in re.finditer(mark, lower)]
        if listed and (b"\nbinary: " in lower and b"\ndirectory: " in lower):
            raise _not_a_list(path)  # A Sources file has Package fields too.
        for start in sorted({block.rfind(b"\n\n", 0, spot) + 1 for spot in spots}):
            end = block.find(b"\n\n", start)
            stanza = deb822.first_stanza(decode_lossy(block[start : end if end >= 0 else None]))
            if stanza.package:
                origin = Place(path, stanza.package, "")
                yield Package(stanza, origin, stanza.get("Version", ""), built=True)
    if not (listed or empty):
        raise _not_a_list(path)
