"""Everything in a linked ELF file that points into its .hip_fatbin section.

The compiler gives each bundle a wrapper in .hipFatBinSegment, which a constructor hands to the
runtime. Its pointer is set by a RELA or RELR relocation, or by the linker in a non-PIE program.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from debgen.base.errors import UserError
from debgen.formats import elf
from debgen.formats.bundle import FATBIN
from debgen.formats.elf import Elf, Section

_WRAPPER = struct.Struct("<IIQQ")
_WRAPPER_START = (0x48495046, 1)  # "HIPF", version 1
_RELA = struct.Struct("<QIIQ")
# The numbers of the relative and the absolute 64-bit relocation.
_RELOCATIONS = {elf.EM_X86_64: (8, 1), elf.EM_AARCH64: (1027, 257), elf.EM_PPC64: (22, 38)}
_SHT_ANDROID_REL, _SHT_ANDROID_RELA, _SHT_CREL = 0x60000001, 0x60000002, 0x40000014
_STT_SECTION, _STT_TLS = 3, 6
_SYMBOL_SIZE, _SYMBOL_VALUE = 24, 8


class Pointer(NamedTuple):
    """The address that one wrapper holds at run time, and the file offsets that store it."""

    address: int
    places: tuple[int, ...]


class Named(NamedTuple):
    """A symbol, and the file offset of its value; its size follows that."""

    symbol: elf.Symbol
    place: int

    @property
    def is_section(self) -> bool:
        return self.symbol.info & 0xF == _STT_SECTION


def refusal(cause: str) -> UserError:
    return UserError(f"cannot cut it safely: {cause}", remedy="leave it whole")


def check_machine(file: Elf) -> None:
    if not file.wide or file.order != "<" or file.header.machine not in _RELOCATIONS:
        raise refusal("it is not for amd64, arm64 or ppc64el")


def fatbin_of(file: Elf) -> Section:
    """The one section of bundles, in a file whose kind is understood."""
    check_machine(file)
    sections = file.named(FATBIN)
    if len(sections) != 1 or not sections[0].flags & elf.SHF_ALLOC:
        raise refusal(f"it does not have exactly one loaded {FATBIN} section")
    return sections[0]


def file_offset(file: Elf, address: int, size: int) -> int | None:
    """Where the loader takes these bytes from."""
    for segment in file.segments:
        distance = address - segment.address
        if segment.type == elf.PT_LOAD and 0 <= distance <= segment.file_size - size:
            return segment.offset + distance
    return None


def pointers(file: Elf, fatbin: Section) -> list[Pointer]:
    """One for each wrapper, in order. Any other pointer into the section is refused."""
    slots: dict[int, Pointer] = {}
    for section in file.named(".hipFatBinSegment"):
        if section.size % _WRAPPER.size or slots:
            raise refusal("its .hipFatBinSegment is not one list of wrappers")
        if file_offset(file, section.address, section.size) != section.offset:
            raise refusal("its wrappers are not loaded from where their section says")
        for index, row in enumerate(_WRAPPER.iter_unpack(file.table(section))):
            if row[:2] != _WRAPPER_START:
                raise refusal(f"a wrapper has magic {row[0]:#x} and version {row[1]}")
            at = index * _WRAPPER.size + 8
            slots[section.address + at] = Pointer(row[2], (section.offset + at,))

    relocated = set()
    for slot, pointer in _relocations(file, fatbin, slots):
        if slot not in slots or slot in relocated:
            raise refusal(f"something other than a wrapper, at {slot:#x}, points into {FATBIN}")
        relocated.add(slot)
        # Some linkers also store the result in the wrapper, where the loader overwrites it.
        stored = slots[slot]
        copy = stored.places if stored.address == pointer.address else ()
        slots[slot] = Pointer(pointer.address, pointer.places + copy)
    if file.header.type == elf.ET_DYN and len(relocated) != len(slots):
        raise refusal("a wrapper has no relocation of a known kind")
    return list(slots.values())


def _relocations(
    file: Elf, fatbin: Section, slots: dict[int, Pointer]
) -> Iterator[tuple[int, Pointer]]:
    """Those that fill a slot or point into the section, with the address that each one fills."""
    # The section's first address is also the end of the one before, and it does not move.
    inside = range(fatbin.address + 1, fatbin.address + fatbin.size)
    for section in file.sections:
        if not section.flags & elf.SHF_ALLOC:
            continue
        if section.type in (elf.SHT_REL, _SHT_ANDROID_REL, _SHT_ANDROID_RELA, _SHT_CREL):
            raise refusal("its relocations are neither RELA nor RELR")
        if section.type == elf.SHT_RELR:
            yield from _from_relr(file, section, inside, slots)
        if section.type == elf.SHT_RELA:
            yield from _from_rela(file, section, inside, slots)


def _from_relr(
    file: Elf, section: Section, inside: range, slots: dict[int, Pointer]
) -> Iterator[tuple[int, Pointer]]:
    for slot in _relr_slots(file.table(section, 8)):
        offset = file_offset(file, slot, 8)
        if offset is None or slot in inside:
            raise refusal(f"a relocation applies to {slot:#x}")
        (address,) = file.region.unpack("<Q", offset, "a relocated word")
        if slot in slots or address in inside:
            yield slot, Pointer(address, ())


def _from_rela(
    file: Elf, section: Section, inside: range, slots: dict[int, Pointer]
) -> Iterator[tuple[int, Pointer]]:
    relative, absolute = _RELOCATIONS[file.header.machine]
    rows = _RELA.iter_unpack(file.table(section, _RELA.size))
    for index, (slot, kind, symbol, addend) in enumerate(rows):
        if slot in inside:
            raise refusal(f"a relocation applies to {slot:#x}")
        if kind == relative and (slot in slots or addend in inside):
            yield slot, Pointer(addend, (section.offset + index * _RELA.size + 16,))
        elif slot in slots:
            if kind != absolute or addend:
                raise refusal(f"a wrapper has a relocation of type {kind}")
            yield slot, Pointer(_symbol_value(file, section.link, symbol), ())


def _symbol_value(file: Elf, table: int, index: int) -> int:
    """The symbol moves with its bundle, so the relocation needs no change."""
    if table >= len(file.sections) or file.sections[table].type != elf.SHT_DYNSYM:
        raise refusal("a wrapper's relocation has no symbol table")
    symbols = file.data(file.sections[table])
    symbol = elf.Symbol(*symbols.unpack("<" + elf.SYMBOL, index * _SYMBOL_SIZE, "a symbol"))
    if not symbol.section:
        raise refusal("a wrapper points to a bundle in another file")
    return symbol.value


def _relr_slots(table: bytes) -> Iterator[int]:
    """An even word is an address. An odd one is a bitmap of the 63 words that follow."""
    address = 0
    for (word,) in struct.iter_unpack("<Q", table):
        if word & 1:
            yield from (address + 8 * bit for bit in range(63) if word >> (bit + 1) & 1)
            address += 8 * 63
        else:
            yield word
            address = word + 8


def symbols_in(file: Elf, indexes: set[int]) -> Iterator[Named]:
    """The symbols that are defined in the sections of these indexes."""
    for section in filter(None, (file.first(elf.SHT_SYMTAB), file.first(elf.SHT_DYNSYM))):
        for number, symbol in enumerate(file.symbols(section)):
            if symbol.section in indexes and symbol.info & 0xF != _STT_TLS:
                yield Named(symbol, section.offset + number * _SYMBOL_SIZE + _SYMBOL_VALUE)
