"""Turn the command's inputs into the packages to convert, each after those that it depends on."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from debian.deb822 import Changes

from debgen.base import names, textfile
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError, suggest
from debgen.formats import deb
from debgen.formats.region import errors_in
from debgen.gpus.archmap import ArchMap
from debgen.machine.detect.dependencies import gpu_dependencies
from debgen.repository.archive import Archive
from debgen.repository.state import Key

NEEDS = ("Pre-Depends", "Depends")
_FILE_SUFFIXES = (".deb", ".ddeb", ".changes", ".whl")
_HIP_RUNTIME = "libamdhip64-"
# These three fields become the names of files.
_VALID = {
    "Package": names.PACKAGE_NAME,
    "Version": r"[0-9][A-Za-z0-9.+:~-]*",
    "Architecture": r"[a-z0-9-]+",
}


@dataclass(frozen=True)
class Original:
    """A package as Debian or its maintainer built it."""

    fields: Stanza
    sha256: str
    size: int
    path: Path | None = None  # None if apt has to fetch it
    named: bool = True  # False for a mere dependency
    companion: bool = False  # a .changes file's -tests or like package, which gets no groups

    @property
    def package(self) -> str:
        return self.fields.package

    @property
    def version(self) -> str:
        return self.fields["Version"]

    @property
    def architecture(self) -> str:
        return self.fields["Architecture"]

    @property
    def key(self) -> Key:
        return self.package, self.architecture

    @property
    def needs(self) -> list[str]:
        """The packages that it depends on with no alternative."""
        clauses = self.fields.clauses(*NEEDS)
        return [one.alternatives[0].name for one in clauses if len(one.alternatives) == 1]

    @property
    def installed_size(self) -> int:
        """In bytes."""
        return self.fields.installed_size or self.size


def is_file(word: str) -> bool:
    return "/" in word or word.endswith(_FILE_SUFFIXES) or os.path.isfile(word)


def from_files(paths: Iterable[str]) -> Iterator[Original]:
    for path in paths:
        if path.endswith(".whl") or os.path.isdir(path):
            remedy = "for a wheel or a directory, use debgen slim"
            raise UserError("convert takes only Debian packages", path=path, remedy=remedy)
        if path.endswith(".changes"):
            yield from _from_changes(Path(path))
        else:
            yield from_deb(Path(path))


def from_deb(path: Path, in_upload: bool = False) -> Original:
    fields = fields_of(path)
    companion = in_upload and names.is_companion(fields.package)
    return Original(fields, sha256(path), path.stat().st_size, path, companion=companion)


def sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fields_of(package: Path) -> Stanza:
    with errors_in(package):
        return checked(Stanza(deb.read_control(package).fields))


def checked(fields: Stanza) -> Stanza:
    for name, pattern in _VALID.items():
        if not re.fullmatch(pattern, value := fields.get(name, "")):
            cause = f"the package's {name} field is not valid ({value[:80]!r})"
            raise UserError(cause, remedy="build the package again")
    if names.is_converted(fields["Version"]):
        raise UserError("this has been converted already", remedy="name the original")
    return fields


def _from_changes(path: Path) -> Iterator[Original]:
    rows = Changes(textfile.read_text(path)).get("Checksums-Sha256")
    # python-debian gives no list for a field of one line, which no program writes.
    rows = rows if isinstance(rows, list) else []
    packages = [row for row in rows if row.get("name", "").endswith((".deb", ".ddeb"))]
    if not packages:
        raise UserError("this lists no .deb", path=path, remedy="name that of a binary build")
    for row in packages:
        name, digest = row["name"], row["sha256"]
        if "/" in name:
            cause = f"the name {name!r} leads outside its directory"
            raise UserError(cause, path=path, remedy="build the package again")
        original = from_deb(path.parent / name, in_upload=True)
        if original.sha256 != digest.lower():
            cause = f"this is not the file that {path.name} lists"
            raise UserError(cause, path=original.path, remedy="download or build it again")
        yield original


def from_apt(
    archive: Archive, wanted: Sequence[str], remembered: Sequence[str], archmap: ArchMap
) -> Iterator[Original]:
    """These packages, and all that they need, however indirectly, that may hold GPU code.

    `remembered` are those among them that an earlier run named.
    """
    for name in wanted:
        if not re.fullmatch(names.PACKAGE_NAME, name):
            cause = f"{name[:80]!r} is neither a file nor a package's name"
            raise UserError(cause, remedy="name a .deb, a .changes file, or a package")
    found = archive.newest(wanted)
    for name in wanted:
        if name not in found:
            raise _unknown(archive, name, remembered)
    # llama.cpp needs no GPU library: its HIP back end is a plug-in that is only suggested.
    for name in wanted:
        dependencies = gpu_dependencies(archmap, archive.apt, name)
        found |= archive.newest(one.name for one in dependencies if one.plug_in)
    seen = set(found)
    while found:
        needed = set()
        for name, fields in found.items():
            if name in wanted or _may_have_gpu_code(fields):
                digest, size = fields.get("SHA256", ""), int(fields.get("Size", 0))
                yield Original(checked(fields), digest, size, named=name in wanted)
            # apt installs what is recommended too: hipBLAS brings rocSOLVER that way.
            needed.update(fields.related_names(*NEEDS, "Recommends"))
        # apt would take a word that starts with a hyphen for an option.
        unseen = [name for name in sorted(needed - seen) if re.match(r"[a-z0-9]", name)]
        found = archive.newest(unseen)
        seen |= needed


def _unknown(archive: Archive, name: str, remembered: Sequence[str]) -> UserError:
    place = f"in {archive.suite}" if archive.suite else "in this machine's sources"
    otherwise = "check the name" if archive.suite else "check the name, or pass --suite"
    others = [other for other in archive.apt.names_starting(name[:5]) if other != name]
    remedy = suggest(name, others, otherwise)
    if name in remembered:
        remedy = f"an earlier run named it: pass --forget {name}"
    return UserError(f'apt has no package "{name}" {place}', remedy=remedy)


def _may_have_gpu_code(fields: Stanza) -> bool:
    """As far as apt's lists tell. Linked GPU code always needs the HIP runtime."""
    if names.is_companion(fields.package) or fields.package.startswith(_HIP_RUNTIME):
        return False
    needs = fields.related_names(*NEEDS)
    return names.GPU_FIELD in fields or any(re.match(rf"{_HIP_RUNTIME}\d", n) for n in needs)


def in_order(originals: Iterable[Original]) -> list[Original]:
    """Each once, after those that it needs: its relations depend on how they were split."""
    unique: dict[Key, Original] = {}
    for original in originals:
        first = unique.setdefault(original.key, original)
        if original.named and first.sha256 != original.sha256:
            cause = f"two different inputs are {original.package} for {original.architecture}"
            raise UserError(cause, remedy="name only one")
    ordered = []

    def place(key: Key) -> None:
        if original := unique.pop(key, None):
            for name in original.fields.related_names(*NEEDS):
                place((name, original.architecture))
            ordered.append(original)

    for key in list(unique):
        place(key)
    return ordered
