"""The ELF reader. It reads tables on demand, so its cost does not depend on the file's size."""

import struct
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from debgen.formats import limits
from debgen.formats.model import ElfFacts
from debgen.formats.region import Region, corrupt

MAGIC = b"\x7fELF"

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
EM_PPC64, EM_X86_64, EM_AARCH64, EM_AMDGPU = 21, 62, 183, 224
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_PHDR = 1, 2, 3, 6
SHT_NULL, SHT_SYMTAB, SHT_RELA, SHT_DYNAMIC, SHT_NOTE = 0, 2, 4, 6, 7
SHT_NOBITS, SHT_REL, SHT_DYNSYM, SHT_RELR = 8, 9, 11, 19
SHF_WRITE, SHF_ALLOC = 1, 2
SHN_LORESERVE = 0xFF00
DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH, DT_FLAGS_1 = 1, 14, 15, 29, 0x6FFFFFFB

_DF_1_PIE = 0x08000000
_SHN_XINDEX = 0xFFFF
_NT_GNU_BUILD_ID = 3
_MACHINES = {
    (3, "<"): "i386", (EM_PPC64, "<"): "ppc64el", (EM_PPC64, ">"): "ppc64", (22, ">"): "s390x",
    (EM_X86_64, "<"): "amd64", (EM_AARCH64, "<"): "arm64", (243, "<"): "riscv64",
    (258, "<"): "loong64",
}  # fmt: skip

# The 64-bit layouts, without byte order.
HEADER, SEGMENT, SECTION, SYMBOL = "HHIQQQIHHHHHH", "IIQQQQQQ", "IIQQQQIIQQ", "IBBHQQ"
IDENT_SIZE, SECTION_SIZE, DYNAMIC_ENTRY_SIZE = 16, 64, 16
_NAME, _OFFSET, _SIZE = 0, 4, 5  # the places of these fields in a Section
_IS_WIDE = {1: False, 2: True}
_BYTE_ORDERS = {1: "<", 2: ">"}


class Header(NamedTuple):
    type: int
    machine: int
    version: int
    entry: int
    phoff: int
    shoff: int
    flags: int
    ehsize: int
    phentsize: int
    phnum: int
    shentsize: int
    shnum: int
    shstrndx: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical: int
    file_size: int
    memory_size: int
    align: int


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int

    @property
    def in_file(self) -> bool:
        return self.type not in (SHT_NULL, SHT_NOBITS)


class Symbol(NamedTuple):
    name_offset: int
    info: int
    other: int
    section: int
    value: int
    size: int


class Strings:
    """A string table. Names may overlap, so their total length is bounded too."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._taken = 0

    def at(self, offset: int) -> str:
        end = self._data.find(b"\0", offset) if offset < len(self._data) else -1
        if end < 0:
            raise corrupt("a name lies outside its ELF string table")
        self._taken += end - offset
        limits.check(self._taken, limits.TABLE_BYTES, "the length of the ELF names")
        return self._data[offset:end].decode(errors="backslashreplace")


def _names(table: bytes, offsets: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(map(Strings(table).at, offsets))


# The code objects of one library nearly all have the same sections.
_remembered_names = lru_cache(maxsize=64)(_names)


@lru_cache(maxsize=1)
def _starting(names: tuple[str, ...], prefix: str) -> list[int]:
    return [index for index, name in enumerate(names) if name.startswith(prefix)]


class Elf:
    def __init__(self, region: Region) -> None:
        self.region = region
        self.ident = region.read(0, 64, "the ELF header")
        width, order = self.ident[4:6]
        if not self.ident.startswith(MAGIC) or width not in _IS_WIDE or order not in _BYTE_ORDERS:
            raise corrupt("the ELF header is not valid")
        self.wide, self.order = _IS_WIDE[width], _BYTE_ORDERS[order]
        self.header = Header._make(struct.unpack_from(self._layout(HEADER), self.ident, IDENT_SIZE))
        # A library holds a thousand code objects, so Sections are made only when asked for.
        self._rows = self._section_rows()
        self.names = self._section_names()

    def _layout(self, wide: str) -> str:
        return self.order + (wide if self.wide else wide.replace("Q", "I"))

    def _table(self, layout: str, offset: int, count: int, size: int, what: str) -> bytes:
        if size != struct.calcsize(layout):
            raise corrupt(f"{what} has entries of {size} bytes")
        return self.region.read(offset, count * size, what)

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        header, layout = self.header, self._layout(SEGMENT)
        if not header.phnum:
            return ()
        what = "the ELF program header table"
        rows = struct.iter_unpack(
            layout, self._table(layout, header.phoff, header.phnum, header.phentsize, what)
        )
        if self.wide:
            return tuple(map(Segment._make, rows))
        # The 32-bit layout has the flags last but one.
        return tuple(Segment._make((r[0], r[6], *r[1:6], r[7])) for r in rows)

    def _section_rows(self) -> list[tuple[int, ...]]:
        header, layout, what = self.header, self._layout(SECTION), "the ELF section table"
        if not header.shoff:
            return []
        # A count that is too large for the header is stored as the first section's size.
        count = header.shnum or Section(*self.region.unpack(layout, header.shoff, what)).size
        limits.check(count, limits.SECTIONS, "the number of ELF sections")
        table = self._table(layout, header.shoff, count, header.shentsize, what)
        rows, end = list(struct.iter_unpack(layout, table)), self.region.size
        for row in rows:
            if row[_OFFSET] + row[_SIZE] > end and Section(*row).in_file:
                self.data(Section(*row))  # This raises the error.
        return rows

    def _section_names(self) -> tuple[str, ...]:
        rows, index = self._rows, self.header.shstrndx
        if not rows or not index:
            return ("",) * len(rows)
        table = self._string_table(Section(*rows[0]).link if index == _SHN_XINDEX else index)
        read = _remembered_names if len(table) < 1024 and len(rows) < 64 else _names
        return read(table, tuple([row[_NAME] for row in rows]))

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        return tuple(map(Section._make, self._rows))

    def size_of(self, prefix: str) -> int:
        """The total size of the sections whose names start like this."""
        return sum([self._rows[index][_SIZE] for index in _starting(self.names, prefix)])

    def named(self, name: str) -> list[Section]:
        """The sections of this name that have contents."""
        pairs = zip(self.names, self.sections, strict=True)
        return [section for other, section in pairs if other == name and section.in_file]

    def first(self, section_type: int) -> Section | None:
        return next((section for section in self.sections if section.type == section_type), None)

    def data(self, section: Section) -> Region:
        return self.region.part(section.offset, section.size, "an ELF section")

    def table(self, section: Section, entry_size: int = 1) -> bytes:
        limits.check(section.size, limits.TABLE_BYTES, "the size of an ELF table")
        if section.size % entry_size:
            raise corrupt("an ELF table ends within an entry")
        return self.region.read(section.offset, section.size, "an ELF table")

    def strings(self, index: int) -> Strings:
        return Strings(self._string_table(index))

    def _string_table(self, index: int) -> bytes:
        if index >= len(self._rows) or not (section := Section(*self._rows[index])).in_file:
            raise corrupt(f"ELF string table {index} does not exist")
        return self.table(section)

    def symbols(self, section: Section) -> Iterator[Symbol]:
        layout = self.order + (SYMBOL if self.wide else "IIIBBH")
        rows = struct.iter_unpack(layout, self.table(section, struct.calcsize(layout)))
        if self.wide:
            return map(Symbol._make, rows)
        # The 32-bit layout has the value and the size after the name.
        return (Symbol._make((r[0], *r[3:], *r[1:3])) for r in rows)

    @cached_property
    def dynamic(self) -> tuple[tuple[int, int], ...]:
        """The tags and values of the dynamic section."""
        entries = []
        if section := self.first(SHT_DYNAMIC):
            layout = self._layout("QQ")
            for entry in struct.iter_unpack(layout, self.table(section, struct.calcsize(layout))):
                if not entry[0]:
                    break
                entries.append(entry)
        return tuple(entries)

    def build_id(self) -> str | None:
        for section in self.named(".note.gnu.build-id")[:1]:
            note = self.data(section)
            name_size, size, note_type = note.unpack(self.order + "III", 0, "the build ID")
            if (name_size, note_type) == (4, _NT_GNU_BUILD_ID):
                limits.check(size, limits.ID_BYTES, "the length of the build ID")
                return note.read(16, size, "the build ID").hex()
        return None

    def exports(self) -> frozenset[str]:
        section = self.first(SHT_DYNSYM)
        if not section:
            return frozenset()
        strings = self.strings(section.link)
        return frozenset(
            strings.at(symbol.name_offset)
            for symbol in self.symbols(section)
            # Defined, not local, and of default or protected visibility.
            if symbol.section and symbol.info >> 4 and symbol.other & 3 in (0, 3)
        )

    def imports(self) -> Iterator[tuple[int, str, Symbol]]:
        """The dynamic symbols that other files must define, each with its number and name."""
        if section := self.first(SHT_DYNSYM):
            strings = self.strings(section.link)
            for number, symbol in enumerate(self.symbols(section)):
                if number and not symbol.section:
                    yield number, strings.at(symbol.name_offset), symbol

    def facts(self) -> ElfFacts:
        section = self.first(SHT_DYNAMIC)
        strings = self.strings(section.link) if section else Strings(b"")

        def texts(tag: int) -> tuple[str, ...]:
            return tuple(strings.at(value) for key, value in self.dynamic if key == tag)

        def paths(tag: int) -> tuple[str, ...]:
            return tuple(path for text in texts(tag) for path in text.split(":"))

        header = self.header
        loads = [segment for segment in self.segments if segment.type == PT_LOAD]
        lowest = min((load.address for load in loads), default=0)
        highest = max((load.address + load.memory_size for load in loads), default=0)
        is_pie = dict(self.dynamic).get(DT_FLAGS_1, 0) & _DF_1_PIE
        kind = {ET_REL: "object", ET_EXEC: "program", ET_DYN: "shared"}.get(header.type, "other")
        return ElfFacts(
            machine=_MACHINES.get((header.machine, self.order), f"machine-{header.machine}"),
            type="program" if is_pie else kind,
            soname=next(iter(texts(DT_SONAME)), None),
            needed=texts(DT_NEEDED),
            rpath=paths(DT_RPATH),
            runpath=paths(DT_RUNPATH),
            span=highest - lowest,
        )
