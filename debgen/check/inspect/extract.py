"""Write code objects out as plain files, for `debgen inspect --extract`."""

import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from debgen.formats import ccob, pack, stub
from debgen.formats.bundle import FATBIN
from debgen.formats.elf import Elf
from debgen.formats.model import Member
from debgen.formats.region import Region, Spool
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_OBJECT_SUFFIXES


class _Code(NamedTuple):
    bundle: int
    target: Target
    contents: Region  # valid until the next one


class Extractor:
    """Its `visit` is for Scan.visit. A library and its packs give the same names and bytes."""

    def __init__(self, directory: Path, wanted: Callable[[Target], bool]) -> None:
        self._directory, self._wanted = directory, wanted
        self.count = self.size = 0

    def visit(self, member: Member, file: Region) -> None:
        for code in _codes(member, file):
            if self._wanted(code.target):
                self._write(_name(member, code), code.contents)

    def _write(self, name: str, contents: Region) -> None:
        path = first_choice = self._directory / name
        number = 1
        # Two inputs may have files of one name.
        while path.exists():
            number += 1
            path = first_choice.with_stem(f"{first_choice.stem}~{number}")
        path.parent.mkdir(exist_ok=True)
        with open(path, "wb") as output:
            output.writelines(contents.chunks())
        self.count += 1
        self.size += contents.size


def _name(member: Member, code: _Code) -> str:
    """A lone code object keeps its name. Those of any other file get a directory."""
    directory, name = posixpath.split(member.path)
    count = sum(len(bundle.targets) for bundle in member.bundles)
    if count == 1 and name.endswith(CODE_OBJECT_SUFFIXES):
        return name
    suffix = ".co"
    if member.pack:
        suffix = ".debug.co" if name.endswith(".debug") else suffix
        # A pack's directory is named for its cut file.
        name = posixpath.basename(directory) or name
    if code.contents.peek(0, 2) == b"BC":
        suffix = ".bc"
    target = str(code.target).replace(":", "-")
    return f"{name.strip('.') or 'unnamed'}.d/{target}-{code.bundle:04}{suffix}"


def _codes(member: Member, file: Region) -> Iterator[_Code]:
    if member.pack:
        yield from _in_pack(file)
    elif member.stub:
        host = Elf(file)
        section = host.data(host.named(FATBIN)[0])
        for entry in member.stub.packs:
            if entry.place == "inside":
                yield from _in_pack(stub.inside_pack(section, entry))
    else:
        yield from _in_bundles(member, file)


def _in_pack(file: Region) -> Iterator[_Code]:
    target = pack.read_header(file).target
    for number, contents in pack.code_objects(file):
        yield _Code(number, target, contents)


def _in_bundles(member: Member, file: Region) -> Iterator[_Code]:
    with Spool() as spool:
        for number, bundle in enumerate(member.bundles):
            holder = file.rest(bundle.offset)
            if bundle.compression:
                holder = ccob.inflate(holder, spool).plain
            for entry in bundle.entries:
                if entry.target and entry.size:
                    yield _Code(number, entry.target, holder.part(entry.offset, entry.size))
