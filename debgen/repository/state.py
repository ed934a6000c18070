"""debgen.json: a repository's inputs and options, and what became of each package."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from debgen.base import deb822, names, textfile
from debgen.base.errors import UserError

FILE = "debgen.json"
FORMAT = 2
# In format 1, every converted package depended on this one, which warned of Debian's updates.
OLD_WATCHER = "debgen-converted"

Key = tuple[str, str]  # a package's name and architecture


@dataclass(frozen=True)
class ConvertOptions:
    """All that the user chooses and that shapes the packages."""

    split: bool = True
    only_groups: tuple[str, ...] = ()  # none: all
    keep_debug: bool = False
    dbgsym: bool = True
    compress: bool = True


@dataclass(frozen=True)
class DebFile:
    package: str
    file: str
    size: int
    installed_size: int  # in bytes
    index: str  # its stanza of the Packages file


@dataclass(frozen=True)
class Record:
    """What became of one package."""

    package: str
    architecture: str
    kind: str  # "converted", "copied", "left-out", or "support" for the loader
    fingerprint: str  # of all that went into it
    original_version: str
    revision: int
    version: str = ""
    reason: str = ""  # why it was not converted
    from_apt: bool = False
    path: str = ""  # the input, if that was a file
    sha256: str = ""  # of the input
    companion: bool = False  # as in Original
    groups: dict[str, list[str]] = field(default_factory=dict)  # each one's targets
    # The packages that format 1 made of it. Machines may still have them.
    old_parts: list[str] = field(default_factory=list)
    is_old_layout: bool = False
    notices: list[str] = field(default_factory=list)
    files: list[DebFile] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return self.package, self.architecture

    @property
    def file_names(self) -> set[str]:
        return {file.file for file in self.files}

    @property
    def offered_groups(self) -> list[str]:
        """Those whose packages were made."""
        made = {file.package for file in self.files}
        return [group for group in self.groups if names.group_package(self.package, group) in made]

    def needed_groups(self, groups: Collection[str]) -> set[str]:
        """The group packages that its packages depend on with no alternative."""
        needed = set()
        for file in self.files:
            for clause in deb822.first_stanza(file.index).clauses("Depends"):
                if len(clause.names) == 1 and names.split_group_package(clause.names[0], groups):
                    needed.add(clause.names[0])
        return needed


@dataclass
class State:
    suite: str | None = None
    key: str | None = None
    published: str = ""  # "DIGEST KEY": the index and the key that clients were last given
    names: list[str] = field(default_factory=list)  # the inputs that apt fetches
    options: ConvertOptions = field(default_factory=ConvertOptions)
    records: list[Record] = field(default_factory=list)  # oldest first, superseded ones too


def dump(state: State) -> bytes:
    return json.dumps({"format": FORMAT, **asdict(state)}, indent=1).encode() + b"\n"


def load(path: Path) -> State:
    try:
        stored = json.loads(textfile.read_text(path, limit=1 << 30))
        if stored["format"] > FORMAT:
            raise UserError("a newer debgen wrote this", path=path, remedy="upgrade debgen")
        records = [_record(fields) for fields in stored["records"]]
        state = State(stored["suite"], stored["key"], stored["published"], records=records)
        if stored["format"] == 1:
            return _from_format_1(state)
        only_groups = tuple(stored["options"]["only_groups"])
        options = ConvertOptions(**{**stored["options"], "only_groups": only_groups})
        return replace(state, names=list(stored["names"]), options=options)
    except (ValueError, KeyError, TypeError, AttributeError):
        remedy = "convert into a new directory"
        raise UserError("this file is damaged", path=path, remedy=remedy) from None


def _record(fields: dict[str, Any]) -> Record:
    files = [DebFile(**file) for file in fields["files"]]
    # These names are removed one day, so they must not lead anywhere else.
    if any("/" in file.file or not file.file.endswith(".deb") for file in files):
        raise ValueError
    fields.pop("needs", None)  # of format 1
    return Record(**{**fields, "files": files})


def _from_format_1(state: State) -> State:
    """It kept neither inputs nor options, but its packages show most of them."""
    records = []
    for record in state.records:
        if record.kind == "converted":
            parts = [file.package for file in record.files if file.package != record.package]
            record = replace(record, is_old_layout=True, old_parts=parts)
        records.append(record)
    converted = [record for record in records if record.kind == "converted"]
    built = {group for record in converted for group in record.groups}
    offered = {group for record in converted for group in record.offered_groups}
    options = ConvertOptions(
        split=bool(built) or not converted,
        only_groups=tuple(sorted(offered)) if offered != built else (),
    )
    fetched = sorted({record.package for record in converted if record.from_apt})
    return replace(state, names=fetched, options=options, records=records)
