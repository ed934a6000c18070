"""Slim a wheel into a new one of the same name."""

import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from debgen.base.errors import UserError
from debgen.base.textfile import decode_lossy
from debgen.formats import limits, wheel
from debgen.formats.model import Member
from debgen.formats.region import Region, Spool
from debgen.machine.slim import piprecord
from debgen.machine.slim.files import Slimmer, naming_errors
from debgen.machine.slim.piprecord import Digest
from debgen.packs.cut import verify
from debgen.packs.cut.sink import Sink

_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")

PIP_NOTE = (
    "pip skips a slim wheel if the full one is installed, since the version is the same: "
    "use pip install --force-reinstall --no-deps."
)

# A member's header in the input, and its new size and contents.
_File = tuple[zipfile.ZipInfo, int, Iterable[bytes]]


def slim_wheel(
    region: Region, descriptor: int | None, scratch: str | None, slimmer: Slimmer
) -> None:
    """Write to `descriptor`, with temporary files in `scratch`; with None, only count."""
    with wheel.open_wheel(region) as source:
        record = _record_header(source)
        rows = piprecord.parse(b"".join(wheel.chunks(source, record)))
        label = record.filename.removesuffix("RECORD") + piprecord.LABEL
        members = {h.filename: slimmer.named(wheel.member_of(h)) for h in source.infolist()}
        gone = slimmer.plan_removals(members.values())
        gone |= {record.filename + suffix for suffix in piprecord.SIGNATURES}
        copied = {
            name: member
            for name, member in members.items()
            if member.path not in gone and name not in (record.filename, label)
        }
        files = _new_files(source, copied, region.size, scratch, slimmer, descriptor is not None)
        if descriptor is None:
            for _ in files:
                pass
            return

        with open(descriptor, "wb", closefd=False) as out, zipfile.ZipFile(out, "w") as archive:
            archive.comment = source.comment
            written = {}
            for header, size, chunks in files:
                written[header.filename] = _add(archive, header.filename, header, size, chunks)
            data = piprecord.label(slimmer, slimmer.dropped_targets(), _text_of(source, label))
            written[label] = _add(archive, label, record, len(data), [data])
            rows = piprecord.with_label(rows, record.filename, data)
            data = piprecord.rewritten(rows, written, gone)
            written[record.filename] = _add(archive, record.filename, record, len(data), [data])
    _read_back(descriptor, written)


def _record_header(source: zipfile.ZipFile) -> zipfile.ZipInfo:
    names = source.namelist()
    records = [name for name in names if _RECORD.fullmatch(name)]
    if len(records) != 1 or len(set(names)) != len(names):
        raise UserError(
            "not a wheel: it must have one .dist-info/RECORD, and no name twice",
            remedy="unpack it, and slim the directory",
        )
    header = source.getinfo(records[0])
    limits.check(header.file_size, limits.CONTROL_BYTES, "the size of RECORD")
    return header


def _text_of(source: zipfile.ZipFile, name: str) -> str:
    """The start of a small member, which need not be there."""
    if name not in source.namelist():
        return ""
    return decode_lossy(next(wheel.chunks(source, source.getinfo(name)), b""))


def _new_files(
    source: zipfile.ZipFile,
    members: Mapping[str, Member],
    total: int,
    scratch: str | None,
    slimmer: Slimmer,
    writing: bool,
) -> Iterator[_File]:
    """Each one's contents can be read until the next is taken."""
    with Spool(scratch) as spool:
        for name, member in members.items():
            header = source.getinfo(name)
            slimmer.progress(header.header_offset, total)
            rest = wheel.chunks(source, header)
            first = next(rest, b"")
            if not slimmer.looks_into(member, first):
                yield header, member.size, chain([first], rest)
                continue
            fat = spool.hold(chain([first], rest))
            with tempfile.TemporaryFile(dir=scratch) as slim:
                with naming_errors(member):
                    size = slimmer.slim(member, fat, Sink(slim.fileno() if writing else None))
                result = fat if size is None else Region(slim.fileno(), 0, size)
                yield header, result.size, result.chunks()


def _add(
    archive: zipfile.ZipFile, name: str, like: zipfile.ZipInfo, size: int, chunks: Iterable[bytes]
) -> Digest:
    header = zipfile.ZipInfo(name, like.date_time)
    header.compress_type, header.file_size = like.compress_type, size
    header.create_system, header.external_attr = like.create_system, like.external_attr

    with archive.open(header, "w") as file:

        def written_chunks() -> Iterator[bytes]:
            for chunk in chunks:
                file.write(chunk)
                yield chunk

        return piprecord.digest(written_chunks())


def _read_back(descriptor: int, written: Mapping[str, Digest]) -> None:
    with verify.reading_back(), wheel.open_wheel(Region(descriptor, 0, 0)) as result:
        found = {h.filename: piprecord.digest(wheel.chunks(result, h)) for h in result.infolist()}
        if found != written:
            raise UserError("a file differs")
