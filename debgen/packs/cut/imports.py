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
_SYMBOL_SIZE, _ENTRY_SIZE = 24, 16
_UNVERSIONED = 1


class Redirection(NamedTuple):
    library: str
    names: Mapping[str, str]  # the new name of each function; a file need not import them all
    required: str  # the one that it must import


class ImportChanges(NamedTuple):
    strings_index: int  # of the section .dynstr
    more_strings: bytes
    dynamic: list[tuple[int, int]]
    patches: dict[int, bytes]  # by input offset


def imported(file: Elf) -> dict[int, str]:
    """The imported symbols' names, by their number."""
    table = file.first(elf.SHT_DYNSYM)
    if not table:
        return {}
    strings = file.strings(table.link)
    # A program that takes a function's address gives its import a value, and others look that up.
    return {
        number: strings.at(symbol.name_offset)
        for number, symbol in enumerate(file.symbols(table))
        if number and not symbol.section and not symbol.value
    }


def _addresses_taken(file: Elf) -> list[str]:
    """The imported functions that imported() leaves out, and that cannot be renamed."""
    table = file.first(elf.SHT_DYNSYM)
    if not table:
        return []
    strings = file.strings(table.link)
    return [strings.at(s.name_offset) for s in file.symbols(table) if not s.section and s.value]


def plan(file: Elf, redirection: Redirection) -> ImportChanges:
    symbols, dynamic = file.first(elf.SHT_DYNSYM), file.first(elf.SHT_DYNAMIC)
    names = imported(file)
    if not symbols or not dynamic or redirection.required not in names.values():
        raise refusal(f"it does not import {redirection.required} from a shared HIP runtime")
    for name in _addresses_taken(file):
        if name in redirection.names:
            raise refusal(f"it is not a PIE and takes the address of {name}")
    if symbols.link != dynamic.link:
        raise refusal("its symbols and its dynamic section have different string tables")
    versions = file.first(_SHT_GNU_VERSYM)
    if versions and versions.size * _SYMBOL_SIZE != symbols.size * 2:
        raise refusal("its symbols and their versions do not match one another")

    old_size = file.sections[symbols.link].size
    more_strings = redirection.library.encode() + b"\0"
    patches = {}
    for number, name in names.items():
        if name in redirection.names:
            name_offset = old_size + len(more_strings)
            more_strings += redirection.names[name].encode() + b"\0"
            patches[symbols.offset + number * _SYMBOL_SIZE] = struct.pack("<I", name_offset)
            if versions:
                patches[versions.offset + number * 2] = struct.pack("<H", _UNVERSIONED)

    entries = _with_free_entry(list(file.dynamic), dynamic.size // _ENTRY_SIZE)
    entries = [(t, old_size + len(more_strings) if t == _DT_STRSZ else v) for t, v in entries]
    # After the other libraries, so that every other symbol is still looked up in the same order.
    needed = [number for number, (tag, _) in enumerate(entries) if tag == elf.DT_NEEDED]
    entries.insert(max(needed, default=-1) + 1, (elf.DT_NEEDED, old_size))
    return ImportChanges(symbols.link, more_strings, [*entries, (0, 0)], patches)


def _with_free_entry(entries: list[tuple[int, int]], capacity: int) -> list[tuple[int, int]]:
    """The dynamic section stays where it is, read-only after relocation, so it cannot grow."""
    if len(entries) + 2 <= capacity:
        return entries
    # Unlike GNU ld, lld leaves no spare entries. This one is only a hint for speed.
    rest = [entry for entry in entries if entry[0] != _DT_RELACOUNT]
    if len(rest) + 2 > capacity:
        raise refusal("its dynamic section has no room for another library")
    return rest
