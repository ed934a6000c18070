"""A flat apt repository that is whole at every moment.

New .debs have new names, and so disturb nothing. apt fetches the index by its hash, so renaming
one file, Release or InRelease, moves every client from the old repository to the new one. Only
then are old files removed. debgen.json records what each .deb was made from.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from debgen.base import atomic, deb822, names, textfile
from debgen.base.errors import UserError
from debgen.repository import tools

STATE = "debgen.json"
PUBLIC_KEY = "key.asc"
_FORMAT = 1
_BY_HASH = "by-hash/SHA256"
_FTPARCHIVE = (
    "apt-ftparchive",
    *(f"-oAPT::FTPArchive::{digest}=false" for digest in ("MD5", "SHA1", "SHA512")),
)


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
    kind: str  # "converted", "copied", "left-out", or "support" for the loader and the watcher
    fingerprint: str  # of all that went into it
    original_version: str
    revision: int
    version: str = ""
    reason: str = ""  # why it was not converted
    from_apt: bool = False
    groups: dict[str, list[str]] = field(default_factory=dict)  # each one's targets
    needs: dict[str, str] = field(default_factory=dict)  # split_versions() of its dependencies
    notices: list[str] = field(default_factory=list)
    files: list[DebFile] = field(default_factory=list)

    @property
    def offered_groups(self) -> list[str]:
        """Those whose packages were made."""
        made = {file.package for file in self.files}
        return [group for group in self.groups if names.group_package(self.package, group) in made]


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.suite: str | None = None
        self.key: str | None = None
        self._published = ""  # the digest of the index and key that clients were last given
        self._records: list[Record] = []  # oldest first, with those that are superseded
        if (path / STATE).exists():
            self._load()
        elif path.exists():
            self._refuse_foreign()

    def _refuse_foreign(self) -> None:
        remedy = "name a new or empty directory"
        if not self.path.is_dir():
            raise UserError("not a directory", path=self.path, remedy=remedy)
        for name in os.listdir(self.path):
            if not atomic.is_partial(name) and name != "lost+found":
                cause = "this has files that debgen convert did not make"
                raise UserError(cause, path=self.path, remedy=remedy)

    def _load(self) -> None:
        path = self.path / STATE
        try:
            state = json.loads(textfile.read_text(path, limit=1 << 30))
            if state["format"] != _FORMAT:
                raise UserError("a newer debgen wrote this", path=path, remedy="upgrade debgen")
            self.suite, self.key, self._published = state["suite"], state["key"], state["published"]
            for fields in state["records"]:
                files = [DebFile(**file) for file in fields["files"]]
                # These names are removed one day, so they must not lead anywhere else.
                if any("/" in file.file or not file.file.endswith(".deb") for file in files):
                    raise ValueError
                self._records.append(Record(**{**fields, "files": files}))
        except (ValueError, KeyError, TypeError, AttributeError):
            remedy = "convert into a new directory"
            raise UserError("this file is damaged", path=path, remedy=remedy) from None

    def _save(self) -> None:
        state = {
            "format": _FORMAT,
            "suite": self.suite,
            "key": self.key,
            "published": self._published,
            "records": [asdict(record) for record in self._records],
        }
        self._write(STATE, json.dumps(state, indent=1).encode() + b"\n")

    def _write(self, name: str, data: bytes, mtime: float | None = None) -> None:
        with atomic.new_file(self.path / name) as descriptor:
            os.fchmod(descriptor, 0o644)  # for the user _apt, and for a web server
            with open(descriptor, "wb", closefd=False) as file:
                file.write(data)
            if mtime:
                os.utime(descriptor, (mtime, mtime))
            os.fsync(descriptor)

    def _is_whole(self, record: Record) -> bool:
        paths = {self.path / file.file: file.size for file in record.files}
        return all(path.is_file() and path.stat().st_size == size for path, size in paths.items())

    def current(self) -> dict[tuple[str, str], Record]:
        """By package and architecture, the newest record whose files are all there."""
        return {(r.package, r.architecture): r for r in self._records if self._is_whole(r)}

    def split_versions(self, packages: Iterable[str], architecture: str) -> dict[str, str]:
        """Each one's version here if it is split into groups, and otherwise an empty string."""
        current = self.current()
        records = {package: current.get((package, architecture)) for package in packages}
        return {package: r.version if r and r.groups else "" for package, r in records.items()}

    def lost(self) -> list[str]:
        """The packages that have no whole record left."""
        current = self.current()
        return sorted(
            {r.package for r in self._records if (r.package, r.architecture) not in current}
        )

    def next_revision(self, package: str, original_version: str) -> int:
        """Different contents never share a version, or apt would not upgrade."""
        revisions = [0]
        for record in self._records:
            same = (record.package, record.original_version) == (package, original_version)
            if same and self._is_whole(record):
                revisions.append(record.revision)
        return max(revisions) + 1

    def add(self, record: Record, directory: Path | None = None) -> Record:
        """Move in the .debs from `directory`. Clients see them after publish()."""
        if directory:
            record = replace(record, files=self._index(directory))
        # First the record: so the files of a run that is killed here are known, and get removed.
        new = {file.file for file in record.files}
        self._records = [r for r in self._records if not new & {file.file for file in r.files}]
        self._records.append(record)
        self._save()
        for file in record.files:
            assert directory
            (directory / file.file).chmod(0o644)
            atomic.sync(directory / file.file)
            (directory / file.file).rename(self.path / file.file)
        return record

    def _index(self, directory: Path) -> list[DebFile]:
        in_use = {file.file for record in self.current().values() for file in record.files}
        for path in list(directory.iterdir()):
            # A package that is copied unchanged may come again, rebuilt, with its old version.
            name = path.name
            while name in in_use:
                name = f"{name.removesuffix('.deb')}.new.deb"
            path.rename(directory / name)
        command = [*_FTPARCHIVE, "packages", "."]
        text = tools.output(command, "apt cannot index it", "check the package", cwd=directory)
        files = []
        for paragraph in text.strip().split("\n\n"):
            fields = deb822.first_stanza(paragraph)
            kib = fields.get("Installed-Size", "")
            name, size = os.path.basename(fields["Filename"]), int(fields["Size"])
            installed = int(kib) * 1024 if kib.isdecimal() else 0
            files.append(DebFile(fields.package, name, size, installed, f"{paragraph}\n\n"))
        return sorted(files, key=lambda file: file.package)

    def publish(self) -> None:
        current = self.current()
        files = [file for key in sorted(current) for file in current[key].files]
        index = "".join(file.index for file in files).encode()
        digest = hashlib.sha256(index).hexdigest()
        published = f"{digest} {self.key or ''}".strip()
        needed = ["Packages", "Release", f"{_BY_HASH}/{digest}"]
        needed += ["InRelease", PUBLIC_KEY] if self.key else []
        if published != self._published or not all((self.path / n).exists() for n in needed):
            self._switch(index, digest)
            self._published = published
        elif len(self._records) == len(current):
            return
        for record in self._records:
            for name in {file.file for file in record.files} - {file.file for file in files}:
                (self.path / name).unlink(missing_ok=True)
        self._records = list(current.values())
        self._save()

    def _switch(self, index: bytes, digest: str) -> None:
        with atomic.scratch_directory(self.path / STATE) as scratch:
            Path(scratch, "Packages").write_bytes(index)
            options = {"Origin": "debgen", "Label": "debgen", "Acquire-By-Hash": "yes"}
            settings = [f"-oAPT::FTPArchive::Release::{n}={value}" for n, value in options.items()]
            command = [*_FTPARCHIVE, *settings, "release", "."]
            release = tools.output(command, "apt cannot index it", "free some space", cwd=scratch)
            new = {"Release": release, "Packages": index.decode()}
            if self.key:
                Path(scratch, "Release").write_text(release)
                public = _gpg(self.key, "--armor", "--export", self.key)
                new = {
                    PUBLIC_KEY: public,
                    "InRelease": _signed(self.key, f"{scratch}/Release"),
                    **new,
                }

        for name in ("by-hash", _BY_HASH):
            (self.path / name).mkdir(exist_ok=True)
            (self.path / name).chmod(0o755)
        self._write(f"{_BY_HASH}/{digest}", index)
        atomic.sync(self.path)
        # apt takes a Release file of the same second for the one that it has.
        last = (self.path / "Release").stat().st_mtime if (self.path / "Release").exists() else 0
        for name, text in new.items():
            self._write(name, text.encode(), max(time.time(), last + 1))
        # A client may be between reading the last Release and fetching its index.
        for path in (self.path / _BY_HASH).iterdir():
            if path.name not in (digest, self._published.partition(" ")[0]):
                path.unlink()


def _gpg(key: str, *arguments: str) -> str:
    tools.require("gpg", "gpg", "--sign")
    remedy = "name a key that gpg --list-secret-keys shows"
    return tools.output(["gpg", "--no-tty", *arguments], f"cannot sign with {key}", remedy)


def _signed(key: str, path: str) -> str:
    return _gpg(key, f"--local-user={key}", "--digest-algo=SHA512", "-o-", "--clearsign", path)


def usable_key(key: str) -> str:
    """Its fingerprint. It signs once now, so that a long run does not fail at its end."""
    listing = _gpg(key, "--with-colons", "--list-secret-keys", "--", key)
    fingerprint = next(line.split(":")[9] for line in listing.splitlines() if line[:4] == "fpr:")
    _signed(fingerprint, os.devnull)
    return fingerprint


@contextmanager
def opened(path: Path, say: Callable[[str], None]) -> Iterator[Repository]:
    """For this run alone. A directory that it made goes again, if a failure leaves it empty."""
    is_new = not os.path.lexists(path)
    with atomic.parents_of(path / STATE):
        if is_new:
            path.chmod(0o755)
        with atomic.locked(path, lambda: say(f"Waiting for another debgen convert in {path}.")):
            repository = Repository(path)
            atomic.remove_leftovers(path)
            with atomic.writing(path):
                yield repository
