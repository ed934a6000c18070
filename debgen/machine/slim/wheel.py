"""Unpack a wheel, and write it again with the staged files in place of its own."""

import os
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from debgen.base.errors import UserError
from debgen.formats import wheel
from debgen.formats.model import Progress
from debgen.formats.region import Region, open_region
from debgen.machine.slim import piprecord, platformtag
from debgen.machine.slim.piprecord import Digest
from debgen.machine.slim.stage import StagedTree
from debgen.packs.cut import verify

PIP_NOTE = (
    "pip skips a slim wheel if the full one is installed, since the version is the same: "
    "use pip install --force-reinstall --no-deps."
)

_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")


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
    staged: StagedTree,
    descriptor: int,
    progress: Progress | None,
) -> None:
    root = staged.root
    headers = {header.filename: header for header in source.infolist()}
    record_name = str(record.relative_to(root))
    left_out = staged.removed | {record_name + suffix for suffix in piprecord.SIGNATURES}
    for path, data in staged.records.items():
        path.write_bytes(data)
    _raise_platform_tag(record)
    record.write_bytes(piprecord.read(record).rewritten({}, [root / name for name in left_out]))

    files = {name: root / name for name in headers if name not in left_out}
    files |= {name: staged.into / name for name in (*staged.written, *staged.loaders)}
    files |= {str(path.relative_to(root)): path for path in staged.records}
    # The wheel format asks for the metadata at the end, and RECORD is last by custom.
    about = record_name.removesuffix("RECORD")
    names = sorted(files, key=lambda name: (name.startswith(about), name == record_name))

    written = {}
    with open(descriptor, "wb", closefd=False) as out, zipfile.ZipFile(out, "w") as archive:
        archive.comment = source.comment
        for number, name in enumerate(names):
            header = _header(name, headers.get(name, headers[record_name]))
            if name in staged.loaders:
                header.external_attr = (stat.S_IFREG | 0o755) << 16
            written[name] = _add(archive, header, files[name])
            if progress:
                progress(number + 1, len(names))
    _read_back(descriptor, written)


def _raise_platform_tag(record: Path) -> None:
    path = record.with_name("WHEEL")
    old = path.read_bytes() if path.is_file() else b""
    new = platformtag.wheel_file(old.decode("latin-1")).encode("latin-1")
    if new != old:
        path.write_bytes(new)
        record.write_bytes(piprecord.read(record).rewritten({path: piprecord.digest([new])}, ()))


def _header(name: str, like: zipfile.ZipInfo) -> zipfile.ZipInfo:
    header = zipfile.ZipInfo(name, like.date_time)
    header.compress_type = like.compress_type
    header.create_system, header.external_attr = like.create_system, like.external_attr
    return header


def _add(archive: zipfile.ZipFile, header: zipfile.ZipInfo, path: Path) -> Digest:
    if header.is_dir():
        archive.writestr(header, b"")
        return piprecord.digest([])
    header.file_size = os.path.getsize(path)
    with open_region(path) as region, archive.open(header, "w") as file:

        def written_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
            for chunk in chunks:
                file.write(chunk)
                yield chunk

        return piprecord.digest(written_chunks(region.chunks()))


def _read_back(descriptor: int, written: Mapping[str, Digest]) -> None:
    with verify.reading_back(), wheel.open_wheel(Region(descriptor, 0, 0)) as result:
        found = {h.filename: piprecord.digest(wheel.chunks(result, h)) for h in result.infolist()}
        if found != written:
            raise UserError("a file differs")
