"""Make a linked file take some of its imported functions, under new names, from one more library.

An imported symbol is in no hash table that a lookup uses, so its name and version can change in
place. The new names go at the end of .dynstr, which the caller must move.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from debgen.formats import elf
from debgen.formats.elf import Elf
from debgen.packs.cut.wrappers import refusal

_SHT_GNU_VERSYM = 0x6FFFFFFF
_DT_STRSZ, _DT_RELACOUNT = 10, 0x6FFFFFF9
_SYMBOL_SIZE = 24
_UNVERSIONED = 1


class Redirection(NamedTuple):
    library: str
    names: Mapping[str, str]  # the new name of each function; a file need not import them all
    required: str  # the one that it must import
    search_path: str | None = None  # where the library lies, if not in a usual place


class ImportChanges(NamedTuple):
    strings_index: int  # of the section .dynstr
    strings: bytes  # its new contents
    dynamic: list[tuple[int, int]]  # without the entry that ends the list
    patches: dict[int, bytes]  # by input offset


def imported(file: Elf) -> dict[int, str]:
    """By their number, the names of the imported symbols that can be renamed."""
    # A program that takes a function's address gives its import a value, and others look that up.
    return {number: name for number, name, symbol in file.imports() if not symbol.value}


def plan(file: Elf, redirection: Redirection) -> ImportChanges:
    symbols, dynamic = file.first(elf.SHT_DYNSYM), file.first(elf.SHT_DYNAMIC)
    names = imported(file)
    if not symbols or not dynamic or redirection.required not in names.values():
        raise refusal(f"it does not import {redirection.required} from a shared HIP runtime")
    for _, name, symbol in file.imports():
        if symbol.value and name in redirection.names:
            raise refusal(f"it is not a PIE and takes the address of {name}")
    if symbols.link != dynamic.link:
        raise refusal("its symbols and its dynamic section have different string tables")
    versions = file.first(_SHT_GNU_VERSYM)
    if versions and versions.size * _SYMBOL_SIZE != symbols.size * 2:
        raise refusal("its symbols and their versions do not match one another")

    strings = bytearray(file.table(file.sections[symbols.link]))
    patches = {}
    for number, name in names.items():
        if name in redirection.names:
            name_offset = _append(strings, redirection.names[name].encode())
            patches[symbols.offset + number * _SYMBOL_SIZE] = struct.pack("<I", name_offset)
            if versions:
                patches[versions.offset + number * 2] = struct.pack("<H", _UNVERSIONED)

    entries = list(file.dynamic)
    # After the other libraries, so that every other symbol is still looked up in the same order.
    needed = [number for number, (tag, _) in enumerate(entries) if tag == elf.DT_NEEDED]
    library = (elf.DT_NEEDED, _append(strings, redirection.library.encode()))
    entries.insert(max(needed, default=-1) + 1, library)
    if redirection.search_path:
        _extend_search_path(entries, strings, redirection.search_path.encode())
    entries = [(tag, len(strings) if tag == _DT_STRSZ else value) for tag, value in entries]

    # Unlike GNU ld, lld leaves no spare entries. Where it is best, .dynamic is read-only once the
    # file is loaded. To keep it there, it is worth losing an entry that is only a hint for speed.
    if len(entries) == dynamic.size // elf.DYNAMIC_ENTRY_SIZE:
        entries = [entry for entry in entries if entry[0] != _DT_RELACOUNT]
    return ImportChanges(symbols.link, bytes(strings), entries, patches)


def _append(strings: bytearray, text: bytes) -> int:
    offset = len(strings)
    strings += text + b"\0"
    return offset


def _extend_search_path(entries: list[tuple[int, int]], strings: bytearray, path: bytes) -> None:
    """A RUNPATH hides every RPATH, even the program's. So a file that has none must not get one."""
    tags = [tag for tag, _ in entries]
    tag = elf.DT_RUNPATH if elf.DT_RUNPATH in tags else elf.DT_RPATH
    if tag not in tags:
        entries.append((tag, _append(strings, path)))
        return
    for number, (other_tag, offset) in enumerate(entries):
        if other_tag == tag:
            old = bytes(strings[offset:]).partition(b"\0")[0]
            entries[number] = (tag, _append(strings, old + b":" + path if old else path))
