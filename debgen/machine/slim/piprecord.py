"""Keep RECORD, pip's list of a wheel's files, true, and say what the wheel was cut for."""

import base64
import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from debgen.base.errors import UserError
from debgen.base.textfile import read_bytes, read_or_empty
from debgen.formats import limits
from debgen.formats.region import corrupt, open_region
from debgen.formats.target_id import Target, parse_targets

LABEL = "debgen-slim.json"  # beside RECORD
LABEL_FORMAT = 1
SIGNATURES = (".jws", ".p7s")  # of RECORD, and false once that changes

Digest = tuple[str, str]  # the hash and the size, as RECORD writes them


@dataclass(frozen=True, eq=False)
class Distribution:
    """What one wheel installed, or will. Paths are absolute."""

    record: Path
    rows: dict[str, list[str]]  # by the path of each file: its name in RECORD, hash and size

    @property
    def name(self) -> str:
        return self._name_and_version()[0]

    @property
    def requirement(self) -> str:
        """As pip takes it."""
        return "==".join(filter(None, self._name_and_version()))

    def _name_and_version(self) -> tuple[str, str]:
        # It goes into a search path and into a command, so it keeps only what a wheel's name has.
        stem = re.sub(r"[^\w.+!-]", "_", self.record.parent.stem, flags=re.ASCII)
        name, _, version = stem.partition("-")
        return name, version

    @property
    def label(self) -> Path:
        return self.record.with_name(LABEL)

    def dropped(self) -> tuple[Target, ...]:
        """By earlier runs. Nothing, if the label is missing or damaged."""
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            return parse_targets(json.loads(read_or_empty(self.label))["dropped"])
        return ()

    def rewritten(self, digests: Mapping[Path, Digest], gone: Collection[Path]) -> bytes:
        """RECORD with these files changed or added, and without those that are gone."""
        rows, site = dict(self.rows), self.record.parent.parent
        for path, new in digests.items():
            name = rows[str(path)][0] if str(path) in rows else os.path.relpath(path, site)
            rows[str(path)] = [name, *new]
        for path in gone:
            rows.pop(str(path), None)
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows.values())
        return text.getvalue().encode(errors="surrogateescape")


def read(record: Path) -> Distribution:
    text = read_bytes(record, limits.CONTROL_BYTES).decode("utf-8-sig", "surrogateescape")
    site = record.parent.parent
    try:
        rows = [row for row in csv.reader(io.StringIO(text, newline="")) if row]
    except csv.Error as error:
        raise corrupt(f"RECORD is not valid ({error})").at(record) from None
    return Distribution(record, {os.path.normpath(site / row[0]): row for row in rows})


def read_all(records: Iterable[Path]) -> list[Distribution]:
    """A damaged one is passed over: pip cannot use it either, and it may be any package's."""
    found = []
    for record in sorted(set(records)):
        with suppress(UserError):
            found.append(read(record))
    return found


def records_above(directory: Path) -> list[Path]:
    """The RECORDs that may list what lies in this directory, as those of site-packages do."""
    places = (directory, *directory.parents)
    return [record for place in places for record in place.glob("*.dist-info/RECORD")]


def digest(chunks: Iterable[bytes]) -> Digest:
    sha256, size = hashlib.sha256(), 0
    for chunk in chunks:
        sha256.update(chunk)
        size += len(chunk)
    return f"sha256={base64.urlsafe_b64encode(sha256.digest()).decode().rstrip('=')}", str(size)


def digest_of_file(path: Path) -> Digest:
    with open_region(path) as region:
        return digest(region.chunks())


def label(cut_for: str, kept: Iterable[Target], dropped: Iterable[Target]) -> bytes:
    fields = {
        "format": LABEL_FORMAT,
        "cut_for": cut_for,
        "kept": list(map(str, kept)),
        "dropped": list(map(str, dropped)),
    }
    return (json.dumps(fields, indent=2) + "\n").encode()
