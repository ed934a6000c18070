"""Take the debug information out of a code object, and prove that nothing else changed.

The linker puts it after all that is loaded, so only sections that are not loaded have to move.
"""

import struct

from debgen.base.errors import UserError
from debgen.formats import elf
from debgen.formats.elf import Elf, Section
from debgen.formats.region import Region, same

_HEADER_SIZE = 64
_SHF_INFO_LINK = 0x40
_UNUSED = Section(*[0] * 10)


def _is_debug(name: str, section: Section) -> bool:
    prefixes = (".debug_", ".zdebug_", ".rela.debug_")
    return name.startswith(prefixes) and not section.flags & elf.SHF_ALLOC


def pieces(code: Region) -> list[Region]:
    """The stripped code object, in pieces. One that is not understood comes back as it is."""
    try:
        return _stripped(Elf(code)) or [code]
    except UserError:
        return [code]


def _stripped(file: Elf) -> list[Region] | None:
    header, sections = file.header, file.sections
    debug = {n for n, section in enumerate(sections) if _is_debug(file.names[n], section)}
    usual = file.wide and file.order == "<" and header.type == elf.ET_DYN and header.shnum
    if not debug or not usual or not file.segments or header.shstrndx >= elf.SHN_LORESERVE:
        return None
    loaded_end = max(segment.offset + segment.file_size for segment in file.segments)
    loaded_end = max(loaded_end, header.phoff + header.phnum * header.phentsize)
    if min(sections[number].offset for number in debug) < loaded_end:
        return None

    # Symbols name sections by number. So that no symbol changes, a debug section that comes
    # before a named one leaves an unused header behind.
    last_named = _last_named_section(file)
    kept = [n for n in range(len(sections)) if n not in debug or n <= last_named]
    numbers = {old: new for new, old in enumerate(kept)}

    body = [file.region.part(_HEADER_SIZE, loaded_end - _HEADER_SIZE)]
    table, position = [], loaded_end
    for number in kept:
        section = _UNUSED if number in debug else sections[number]
        if section.in_file and section.offset >= loaded_end:
            padding = -position % min(max(section.align, 1), 4096)
            body += [Region.of(bytes(padding)), file.data(section)]
            section = section._replace(offset=position + padding)
            position += padding + section.size
        section = section._replace(link=numbers.get(section.link, 0))
        if section.type == elf.SHT_RELA or section.flags & _SHF_INFO_LINK:
            section = section._replace(info=numbers.get(section.info, 0))
        table.append(struct.pack("<" + elf.SECTION, *section))

    # The section table comes last: the runtime takes its end for the end of the code object.
    padding = -position % 8
    header = header._replace(
        shoff=position + padding, shnum=len(kept), shstrndx=numbers.get(header.shstrndx, 0)
    )
    start = file.ident[: elf.IDENT_SIZE] + struct.pack("<" + elf.HEADER, *header)
    return [Region.of(start), *body, Region.of(bytes(padding) + b"".join(table))]


def _last_named_section(file: Elf) -> int:
    last = 0
    for section in file.sections:
        if section.type in (elf.SHT_SYMTAB, elf.SHT_DYNSYM):
            # The fourth of a symbol's twelve 16-bit words; parsing each symbol is far slower.
            words = memoryview(file.table(section, 24)).cast("H")[3::12]
            last = max([last, *(number for number in set(words) if number < elf.SHN_LORESERVE)])
    return last


def check(original: Region, stripped: Region) -> None:
    """UserError, unless the loaded bytes and every section but the debug ones are identical."""
    if stripped.size == original.size and same(original, stripped):
        return
    old, new = Elf(original), Elf(stripped)
    blank = {"shoff": 0, "shnum": 0, "shstrndx": 0}
    if (
        old.ident[: elf.IDENT_SIZE] != new.ident[: elf.IDENT_SIZE]
        or old.header._replace(**blank) != new.header._replace(**blank)
        or old.segments != new.segments
    ):
        raise _changed("its headers")
    loaded_end = max([_HEADER_SIZE, *(s.offset + s.file_size for s in old.segments)])
    loaded = (_HEADER_SIZE, loaded_end - _HEADER_SIZE)
    if not same(original.part(*loaded), stripped.part(*loaded)):
        raise _changed("its loaded bytes")

    before, after = _other_sections(old), _other_sections(new)
    if [name for name, _ in before] != [name for name, _ in after]:
        raise _changed("its list of sections")
    for (name, was), (_, now) in zip(before, after, strict=True):
        moved = was.in_file and was.offset >= loaded_end
        if (
            was._replace(link=0, info=0, offset=0) != now._replace(link=0, info=0, offset=0)
            or old.names[was.link : was.link + 1] != new.names[now.link : now.link + 1]
            or not (same(old.data(was), new.data(now)) if moved else was.offset == now.offset)
        ):
            raise _changed(f"its section {name[:80]!r}")


def _other_sections(file: Elf) -> list[tuple[str, Section]]:
    return [
        (name, section)
        for name, section in zip(file.names, file.sections, strict=True)
        if section.type != elf.SHT_NULL and not _is_debug(name, section)
    ]


def _changed(what: str) -> UserError:
    return UserError(
        f"taking the debug information out of a code object changed {what}",
        remedy="keep the debug information, and report this as a bug in debgen",
    )
