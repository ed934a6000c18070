"""A flat apt repository that is whole at every moment.

New .debs have new names, and so disturb nothing. apt fetches the index by its hash, so renaming
one file, Release or InRelease, moves every client from the old repository to the new one. Only
then are old files removed.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from debgen.base import atomic, deb822, programs
from debgen.base.errors import UserError
from debgen.repository import state
from debgen.repository.state import DebFile, Key, Record, State

PUBLIC_KEY = "key.asc"
_BY_HASH = "by-hash/SHA256"
_FTPARCHIVE = (
    "apt-ftparchive",
    *(f"-oAPT::FTPArchive::{digest}=false" for digest in ("MD5", "SHA1", "SHA512")),
)


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.state = State()
        self._saved = b""
        if (path / state.FILE).exists():
            self.state = state.load(path / state.FILE)
            self._saved = (path / state.FILE).read_bytes()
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

    def _save(self) -> None:
        if (text := state.dump(self.state)) != self._saved:
            self._write(state.FILE, text)
            self._saved = text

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

    def current(self) -> dict[Key, Record]:
        """For each package, the newest record whose files are all there."""
        return {record.key: record for record in self.state.records if self._is_whole(record)}

    def latest(self) -> dict[Key, Record]:
        """Likewise, whether or not its files are there."""
        return {record.key: record for record in self.state.records}

    def converted(self) -> list[Record]:
        return [record for record in self.current().values() if record.kind == "converted"]

    def lost(self) -> list[Record]:
        """The packages that have no whole record left."""
        current = self.current()
        return [record for record in self.latest().values() if record.key not in current]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty directory on the repository's file system, which goes with the block."""
        with atomic.scratch_directory(self.path / state.FILE) as path, atomic.writing(self.path):
            yield Path(path)

    def next_revision(self, package: str, original_version: str) -> int:
        """Different contents never share a version, or apt would not upgrade."""
        revisions = [0]
        for record in self.state.records:
            same = (record.package, record.original_version) == (package, original_version)
            if same and self._is_whole(record):
                revisions.append(record.revision)
        return max(revisions) + 1

    def add(self, record: Record, directory: Path | None = None) -> Record:
        """Move in the .debs from `directory`. Clients see them after publish()."""
        if directory:
            record = replace(record, files=self._index(directory))
        # First the record: so the files of a run that is killed here are known, and get removed.
        others = [old for old in self.state.records if not old.file_names & record.file_names]
        self.state.records = [*others, record]
        self._save()
        if directory:
            for name in sorted(record.file_names):
                (directory / name).chmod(0o644)
                atomic.sync(directory / name)
                (directory / name).rename(self.path / name)
        return record

    def _names_in_use(self) -> set[str]:
        return {name for record in self.current().values() for name in record.file_names}

    def _index(self, directory: Path) -> list[DebFile]:
        in_use = self._names_in_use()
        for path in list(directory.iterdir()):
            # A package that is copied unchanged may come again, rebuilt, with its old version.
            name = path.name
            while name in in_use:
                name = f"{name.removesuffix('.deb')}.new.deb"
            path.rename(directory / name)
        command = [*_FTPARCHIVE, "packages", "."]
        text = programs.output(command, "apt cannot index it", "check the package", cwd=directory)
        files = []
        for paragraph in text.strip().split("\n\n"):
            fields = deb822.first_stanza(paragraph)
            name, size = os.path.basename(fields["Filename"]), int(fields["Size"])
            index = f"{paragraph}\n\n"
            files.append(DebFile(fields.package, name, size, fields.installed_size, index))
        return sorted(files, key=lambda file: file.package)

    def drop(self, package: str) -> None:
        """Its files go with publish(). Its revision is kept, in case it comes back."""
        for old in self.latest().values():
            if old.package == package and old.fingerprint:
                self.state.records.append(
                    Record(
                        package, old.architecture, "left-out", "", old.original_version,
                        old.revision, old_parts=old.old_parts,
                    )
                )  # fmt: skip

    def publish(self) -> None:
        current = self.current()
        files = [file for key in sorted(current) for file in current[key].files]
        index = "".join(file.index for file in files)
        digest = hashlib.sha256(index.encode()).hexdigest()
        published = f"{digest} {self.state.key or ''}".strip()
        needed = ["Packages", "Release", f"{_BY_HASH}/{digest}"]
        needed += ["InRelease", PUBLIC_KEY] if self.state.key else []
        if published != self.state.published or not all((self.path / n).exists() for n in needed):
            self._switch(index, digest)
            self.state.published = published
        in_use = self._names_in_use()
        for record in self.state.records:
            for name in record.file_names - in_use:
                (self.path / name).unlink(missing_ok=True)
        # A lost package stays on record, so that each run reports it until it is made again.
        self.state.records = [*current.values(), *self.lost()]
        self._save()

    def _release_files(self, index: str) -> dict[str, str]:
        """By name, in the order in which to write them."""
        options = {"Origin": "debgen", "Label": "debgen", "Acquire-By-Hash": "yes"}
        settings = [f"-oAPT::FTPArchive::Release::{n}={value}" for n, value in options.items()]
        command = [*_FTPARCHIVE, *settings, "release", "."]
        signed = {}
        with self.scratch() as scratch:
            (scratch / "Packages").write_bytes(index.encode())
            release = programs.output(command, "apt cannot index it", "free some space", scratch)
            if key := self.state.key:
                (scratch / "Release").write_text(release)
                signed[PUBLIC_KEY] = _gpg(key, "--armor", "--export", key)
                signed["InRelease"] = _signed(key, f"{scratch}/Release")
        return {**signed, "Release": release, "Packages": index}

    def _switch(self, index: str, digest: str) -> None:
        new = self._release_files(index)
        for name in ("by-hash", _BY_HASH):
            (self.path / name).mkdir(exist_ok=True)
            (self.path / name).chmod(0o755)
        self._write(f"{_BY_HASH}/{digest}", index.encode())
        atomic.sync(self.path)
        # apt takes a Release file of the same second for the one that it has.
        last = (self.path / "Release").stat().st_mtime if (self.path / "Release").exists() else 0
        for name, text in new.items():
            self._write(name, text.encode(), max(time.time(), last + 1))
        # A client may be between reading the last Release and fetching its index.
        for path in (self.path / _BY_HASH).iterdir():
            if path.name not in (digest, self.state.published.partition(" ")[0]):
                path.unlink()


def _gpg(key: str, *arguments: str) -> str:
    programs.require("gpg", "gpg", "--sign")
    remedy = "name a key that gpg --list-secret-keys shows"
    return programs.output(["gpg", "--no-tty", *arguments], f"cannot sign with {key}", remedy)


def _signed(key: str, path: str) -> str:
    return _gpg(key, f"--local-user={key}", "--digest-algo=SHA512", "-o-", "--clearsign", path)


def usable_key(key: str) -> str:
    """Its fingerprint. It signs once now, so that a long run does not fail at its end."""
    listing = _gpg(key, "--with-colons", "--list-secret-keys", "--", key)
    rows = (line.split(":") for line in listing.splitlines())
    fingerprint = next(row[9] for row in rows if row[0] == "fpr")
    _signed(fingerprint, os.devnull)
    return fingerprint


@contextmanager
def opened(path: Path, say: Callable[[str], None]) -> Iterator[Repository]:
    """For this run alone. A directory that it made goes again, if a failure leaves it empty."""
    is_new = not os.path.lexists(path)
    with atomic.parents_of(path / state.FILE):
        if is_new:
            path.chmod(0o755)
        with atomic.locked(path, lambda: say(f"Waiting for another debgen convert in {path}.")):
            repository = Repository(path)
            atomic.remove_leftovers(path)
            with atomic.writing(path):
                yield repository
