"""What a file says of the kernel files that go with it.

The files that remain in a damaged tree cannot tell what is lost. The library can, and so can the
indexes that it reads. The scanner keeps the telling words of each as `Member.mentions`, and
debgen.gpus.needs draws the conclusions.
"""

import posixpath
import re
from collections.abc import Iterator

from debgen.formats.elf import Elf
from debgen.formats.model import Member
from debgen.formats.region import CHUNK, Region, corrupt
from debgen.formats.tensilefile import STORE

# An index has source kernels, which lie in a .hsaco file, or assembly kernels, in a .co, or both.
SOURCE_KERNELS = "sourceKernel\xc3"
ASSEMBLY_KERNELS = "sourceKernel\xc2"

# The libraries that open kernel files. auditwheel puts a hash before the ".so".
_READER = re.compile(r"lib(rocblas|hipblaslt|hipsparselt|aotriton)(?:_v\d+)?(?:-[0-9a-f]+)?\.so\b")
_IN_TENSILE_READERS = (
    rb"/((?:rocblas|hipblaslt|hipsparselt)/[0-9][0-9.]*/library)",  # Debian's, with its version
    rb"(TensileLibrary|TensileLiteLibrary|Kernels\.so-000-|rocBLAS)",
    rb"(hipblasltExtOpLibrary|hipblasltTransform)",
)
_IN_AOTRITON = (rb"(aotriton\.images)", rb"(amd-gfx[0-9a-fx]{3,4})/")

# Tensile's indexes are MessagePack, in which strings stand as they are.
_INDEX_HEAD = re.compile(rb"[\x81-\x8f]\xa9solutions")
_LAZY_INDEX_HEAD = re.compile(rb"[\x81-\x8f]\xa9solutions\x90")  # no kernels, only parts
_EXTENSIONS_HEAD = re.compile(rb"(?s)(?:[\x81-\x8f]|\xde..)[\xa6\xa7]gfx")
_INDEX_NAME = re.compile(r"(?:TensileLibrary|hipblasltExtOpLibrary).*\.(?:dat|yaml)$")
_IN_INDEXES = (
    rb"(TensileLibrary_[\w-]+)",  # a part, which is loaded when a call needs it
    rb"(extop_gfx\w+\.co)",
    rb"\xac(sourceKernel[\xc2\xc3])",
    rb"\xa9Processor\xa5value[\xa6\xa7](gfx\w+)",  # an ISA that has tuned kernels
    rb"\xa7(library)[\x81-\x8f]",
)
_LONGEST_WORD = 512
# By a MessagePack value's first byte, how many bytes hold its number, its length or its count.
_NUMBERS = {
    0xCA: 4, 0xCB: 8, 0xCC: 1, 0xCD: 2, 0xCE: 4, 0xCF: 8, 0xD0: 1, 0xD1: 2, 0xD2: 4, 0xD3: 8,
}  # fmt: skip
_STRINGS = {0xD9: 1, 0xDA: 2, 0xDB: 4}
_ARRAYS = {0xDC: 2, 0xDD: 4}
_MAPS = {0xDE: 2, 0xDF: 4}


def reader_name(member: Member) -> str | None:
    """Which library this file is, if any: "rocblas", "hipblaslt", "hipsparselt" or "aotriton"."""
    match = _READER.match(member.soname)
    return match[1] if match else None


def is_named_as_a_reader(path: str) -> bool:
    """With a version, as in librocblas.so.4. A link without one is only for building programs."""
    if STORE in path.split("/"):
        return False  # The directory of a library's packs has the library's name.
    return bool(re.match(rf"{_READER.pattern}\.\d[\d.]*$", posixpath.basename(path)))


def in_library(member: Member, region: Region) -> frozenset[str]:
    """Nothing, unless it is one of the libraries that open kernel files."""
    name = reader_name(member)
    if name is None:
        return frozenset()
    file = Elf(region)
    words: set[str] = set()
    for section in file.named(".rodata"):
        patterns = _IN_AOTRITON if name == "aotriton" else _IN_TENSILE_READERS
        words.update(_search(file.data(section), patterns))
    return frozenset(words)


def is_index(path: str, head: bytes) -> bool:
    """By its contents too, since a file behind a link may have any name."""
    by_name = _INDEX_NAME.match(posixpath.basename(path))
    return bool(by_name or _INDEX_HEAD.match(head) or _EXTENSIONS_HEAD.match(head))


def in_index(region: Region) -> frozenset[str]:
    head = region.peek(0, 32)
    if head.startswith(b"version https://git-lfs"):
        raise corrupt("it is a Git LFS pointer, and not an index")
    if head and not any(head):
        raise corrupt("it starts with zeros, and is not an index")
    words = frozenset(_search(region, _IN_INDEXES))
    # The list of kernels comes first, and then the "library" that chooses among them.
    if _INDEX_HEAD.match(head) and "library" not in words:
        raise corrupt("the index is cut short")
    # A lazy index is nearly all "library". It is also small enough to be gone through.
    is_lazy = _LAZY_INDEX_HEAD.match(head) and region.size <= CHUNK
    if is_lazy and _ends_early(region.peek(0, CHUNK)):
        raise corrupt("the index is cut short")
    return words


def _ends_early(data: bytes) -> bool:
    """Whether the data ends before the MessagePack value that it starts with does."""
    widths = _NUMBERS | _STRINGS | _ARRAYS | _MAPS
    position, values_to_come = 0, 1
    while values_to_come and position < len(data):
        first = data[position]
        end = position + 1 + widths.get(first, 0)
        count = int.from_bytes(data[position + 1 : end])
        position = end
        values_to_come -= 1
        if 0x80 <= first <= 0x8F or first in _MAPS:
            values_to_come += 2 * (count if first in _MAPS else first - 0x80)
        elif 0x90 <= first <= 0x9F or first in _ARRAYS:
            values_to_come += count if first in _ARRAYS else first - 0x90
        elif 0xA0 <= first <= 0xBF or first in _STRINGS:
            position += count if first in _STRINGS else first - 0xA0
    return values_to_come > 0 or position > len(data)


def _search(region: Region, patterns: tuple[bytes, ...]) -> Iterator[str]:
    """One pattern at a time is many times faster than all as alternatives."""
    for offset in range(0, region.size, CHUNK):
        data = region.peek(offset, CHUNK + _LONGEST_WORD)
        for pattern in patterns:
            for match in re.finditer(pattern, data):
                if match.start() < CHUNK:
                    yield match[1].decode("latin-1")
