"""Compress Tensile's files, in a tree whose rocBLAS or hipBLASLt reads them through the loader."""

import os
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from debgen.base.errors import UserError
from debgen.base.wording import printable
from debgen.formats import elf, tensilefile, tensilereader
from debgen.formats.codeobject import is_host_file
from debgen.formats.model import Reading
from debgen.formats.region import Region, Spool, open_region
from debgen.formats.tensilereader import Reader
from debgen.packs.cut import verify


class Library(NamedTuple):
    """A copy of rocBLAS or hipBLASLt in the tree."""

    path: str
    name: str  # as in Reader.library
    reading: Reading


def library_at(root: Path, path: str) -> Library | None:
    name = tensilereader.library_named(posixpath.basename(path))
    with open_region(root / path) as region, suppress(UserError):
        if is_host_file(region.peek(0, elf.IDENT_SIZE)):
            file = elf.Elf(region)
            name = tensilereader.library_named(file.facts().soname or "") or name
            return Library(path, name, tensilereader.reading_of(file)) if name else None
    # A static archive, or a file that cannot be read.
    return Library(path, name, Reading.UNKNOWN) if name else None


def why_plain(reader: Reader, libraries: Iterable[Library]) -> str | None:
    """Why some files must stay as they are. Any copy of their library might open them."""
    copies = [library for library in libraries if library.name == reader.library]
    if not any(_looks_in(library.path, reader.beside) for library in copies):
        return "no library that is known to read them lies beside them"
    for library in copies:
        if library.reading == Reading.UNKNOWN:
            return f"{printable(library.path)} opens them in a way that the loader does not know"
        if library.reading == Reading.KNOWN:
            return f"{printable(library.path)} reads them, and was not cut"
    return None


def _looks_in(library: str, directory: str) -> bool:
    """A library finds its files from its own directory, or from the one above."""
    home = posixpath.dirname(library)
    return directory.rstrip("/") in (home, posixpath.dirname(home))


def compress(source: Path, output: Path, remedy: str) -> bool:
    """Write the compressed file, and read it back. False if there is nothing to compress."""
    with open_region(source) as region, Spool(os.fspath(output.parent)) as spool:
        if tensilefile.is_tensile_file(region.peek(0, 32)):
            return False
        plain = tensilereader.contents_to_load(region, spool)
        if not 0 < plain.size <= tensilefile.MOST_BYTES:
            return False
        with open(output, "w+b") as file:
            file.writelines(tensilefile.compressed(source.name, remedy, plain))
            file.flush()
            with verify.reading_back():
                _compare(plain, tensilefile.plain_chunks(Region(file.fileno(), 0, file.tell())))
    return True


def _compare(plain: Region, chunks: Iterable[bytes]) -> None:
    position = 0
    for chunk in chunks:
        if chunk != plain.peek(position, len(chunk)):
            raise UserError("its contents differ")
        position += len(chunk)


def leave_out(source: Path, output: Path, remedy: str) -> bool:
    """Write a placeholder. False if the file is one already."""
    with open_region(source) as region:
        is_ours = tensilefile.is_tensile_file(region.peek(0, 32))
        if is_ours and tensilefile.read_header(region).left_out:
            return False
    output.write_bytes(tensilefile.placeholder(source.name, remedy))
    return True
