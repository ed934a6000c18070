"""Unpack a wheel, and write it again with some files changed."""

import os
import re
import shutil
import stat
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

from debgen.base.errors import UserError
from debgen.formats import wheel
from debgen.formats.model import Progress
from debgen.formats.region import Region
from debgen.machine.slim import piprecord
from debgen.machine.slim.piprecord import Digest
from debgen.packs.cut import verify

PIP_NOTE = (
    "pip skips a slim wheel if the full one is installed, since the version is the same: "
    "use pip install --force-reinstall --no-deps."
)

_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")
# The carried loader needs glibc 2.17. manylinux1 and manylinux2010 stand for 2.5 and 2.12.
_TOO_OLD = re.compile(r"manylinux(?:1|2010|_2_[0-9]|_2_1[0-6])_(?=x86_64)")
_OLDEST = "manylinux_2_17_"


def file_name(name: str) -> str:
    """With its platform tags raised. They are the name's last part, with dots between them."""
    start, dash, platforms = name.removesuffix(".whl").rpartition("-")
    if not name.endswith(".whl") or not _TOO_OLD.search(platforms):
        return name
    raised = dict.fromkeys(_TOO_OLD.sub(_OLDEST, platforms).split("."))
    return f"{start}{dash}{'.'.join(raised)}.whl"


def unpack(source: zipfile.ZipFile, root: Path, progress: Progress | None) -> Path:
    """Gives the path of its RECORD."""
    names = source.namelist()
    records = [name for name in names if _RECORD.fullmatch(name)]
    if len(records) != 1 or len(set(names)) != len(names):
        raise UserError(
            "not a wheel: it must have one .dist-info/RECORD, and no name twice",
            remedy="unpack it, and slim the directory",
        )
    for name in names:
        if {"", ".", ".."} & set(name.removesuffix("/").split("/")):
            cause = f"the file name {name[:200]!r} is not a plain path within the wheel"
            raise UserError(cause, remedy="build the wheel again")
    done, total = 0, sum(header.file_size for header in source.infolist())
    for header in source.infolist():
        if not header.is_dir():
            path = root / header.filename
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "xb") as file:
                file.writelines(wheel.chunks(source, header))
            done += header.file_size
            if progress:
                progress(done, total)
    return root / records[0]


def write(
    source: zipfile.ZipFile,
    record: Path,
    new: Mapping[str, Path],
    removed: Collection[str],
    descriptor: int,
    progress: Progress | None,
) -> None:
    """Of the tree that unpack() made, with `new` files in place of its own, or beside them."""
    root = record.parent.parent
    headers = {header.filename: header for header in source.infolist()}
    record_name = str(record.relative_to(root))
    signatures = [record_name + suffix for suffix in piprecord.SIGNATURES]
    digests = _raise_platform_tag(record.with_name("WHEEL"))
    record.write_bytes(piprecord.read(record).rewritten(digests, [root / s for s in signatures]))

    kept = [name for name in headers if name not in removed and name not in signatures]
    files = {name: root / name for name in kept} | dict(new)
    # The wheel format asks for the metadata at the end, and RECORD is last by custom.
    about = record_name.removesuffix("RECORD")
    names = sorted(files, key=lambda name: (name.startswith(about), name == record_name))

    with open(descriptor, "wb", closefd=False) as out, zipfile.ZipFile(out, "w") as archive:
        archive.comment = source.comment
        for number, name in enumerate(names, 1):
            like = headers.get(name, headers[record_name])
            header = zipfile.ZipInfo(name, like.date_time)
            header.compress_type = like.compress_type
            header.create_system, header.external_attr = like.create_system, like.external_attr
            if name not in headers and not name.startswith(about):  # It is a loader.
                header.external_attr = (stat.S_IFREG | 0o755) << 16
            _add(archive, header, files[name])
            if progress:
                progress(number, len(names))
    _read_back(descriptor, files)


def _raise_platform_tag(path: Path) -> dict[Path, Digest]:
    """In WHEEL, which has a line for each tag. The result is what changes in RECORD."""
    old = path.read_bytes().decode("latin-1") if path.is_file() else ""
    lines: list[str] = []
    for line in old.splitlines(keepends=True):
        if not line.startswith("Tag:"):
            lines.append(line)
        elif (raised := _TOO_OLD.sub(_OLDEST, line)) not in lines:
            lines.append(raised)
    if "".join(lines) == old:
        return {}
    path.write_bytes("".join(lines).encode("latin-1"))
    return {path: piprecord.digest_of_file(path)}


def _add(archive: zipfile.ZipFile, header: zipfile.ZipInfo, path: Path) -> None:
    if header.is_dir():
        archive.writestr(header, b"")
        return
    header.file_size = os.path.getsize(path)
    with open(path, "rb") as file, archive.open(header, "w") as member:
        shutil.copyfileobj(file, member)


def _read_back(descriptor: int, files: Mapping[str, Path]) -> None:
    wanted = {name: piprecord.digest_of_file(files[name]) for name in files if name[-1] != "/"}
    with verify.reading_back(), wheel.open_wheel(Region(descriptor, 0, 0)) as result:
        headers = [header for header in result.infolist() if not header.is_dir()]
        if {h.filename: piprecord.digest(wheel.chunks(result, h)) for h in headers} != wanted:
            raise UserError("a file differs")
