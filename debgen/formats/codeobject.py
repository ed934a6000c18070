"""AMDGPU code objects: their target, their debug information, and whether they can load."""

import re
from functools import lru_cache

from debgen.base.errors import UserError
from debgen.formats import elf
from debgen.formats.model import Code
from debgen.formats.region import Region
from debgen.formats.target_id import KnownProcessors, Target

_OSABI_HSA = b"\x40"
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FEATURE_SHIFTS = (("sramecc", 10), ("xnack", 8))
_OFF, _ON = 2, 3  # A feature has two bits. 0 is "absent" and 1 is "any".


def is_code_object(head: bytes) -> bool:
    """Told by the ABI and not by the machine, which an older GNU strip erases."""
    return head.startswith(elf.MAGIC) and head[7:8] == _OSABI_HSA


def is_host_file(head: bytes) -> bool:
    return head.startswith(elf.MAGIC) and not is_code_object(head)


class CodeReader:
    def __init__(self, archmap: KnownProcessors) -> None:
        self._processors = {isa.mach: name for name, isa in archmap.isas.items()}
        self._processors |= {generic.mach: name for name, generic in archmap.generics.items()}

    def read(self, region: Region) -> Code:
        try:
            return self._read_elf(elf.Elf(region))
        except UserError as error:
            head = region.peek(0, 4)
            if head == elf.MAGIC:
                return Code(damage=error.cause)
        if head in _BITCODE:
            return Code()
        return Code(damage="it is not a code object" if head else "it is empty")

    def _read_elf(self, code: elf.Elf) -> Code:
        damage = None
        if code.header.machine != elf.EM_AMDGPU:
            damage = "its ELF machine is not AMDGPU, as after a strip that does not know GPU code"
        elif not code.names:
            damage = "it has no section table"
        elif ".strtab" not in code.names:
            damage = "it has no .strtab section, as after llvm-strip, and HIP refuses such code"
        return Code(
            target=self._target(code),
            debug_bytes=code.size_of(".debug_"),
            stripped=".symtab" not in code.names,
            damage=damage,
        )

    def _target(self, code: elf.Elf) -> Target | None:
        flags = code.header.flags
        processor = self._processors.get(flags & 0xFF) or _processor_in_note(code)
        version = code.ident[8] + 2  # the ELF header's ABI version counts from version 2
        return _target_with_features(processor, flags, version) if processor else None


@lru_cache(maxsize=256)
def _target_with_features(processor: str, flags: int, version: int) -> Target:
    if version < 4:
        return Target(processor)  # Its flags do not tell "off" from "any".
    settings = {name: flags >> shift & 3 for name, shift in _FEATURE_SHIFTS}
    features = [(name, bits == _ON) for name, bits in settings.items() if bits in (_OFF, _ON)]
    return Target(processor, tuple(features))


def _processor_in_note(code: elf.Elf) -> str | None:
    """For an ISA newer than the map. The metadata's keys are sorted, so this one comes late."""
    if section := code.first(elf.SHT_NOTE):
        tail = code.data(section).peek(max(0, section.size - 512), 512)
        if match := re.search(rb"amdgcn-amd-amdhsa--(gfx[0-9a-z-]+)", tail):
            return match[1].decode()
    return None
