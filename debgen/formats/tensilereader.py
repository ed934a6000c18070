"""The libraries that read Tensile's files, and which of those files the loader can unpack for them.

rocBLAS and hipBLASLt open the files through a few imported functions. Once those imports are
renamed, the loader sees each file opened and hands over its plain contents (loader/tensile.c).
"""

import re
from typing import NamedTuple

from debgen.formats import bundle, ccob, elf
from debgen.formats.kernelfiles import TENSILE_DIRECTORY
from debgen.formats.model import Reading
from debgen.formats.region import Region, Spool

_IFSTREAM = "_ZNSt14basic_ifstreamIcSt11char_traitsIcEE"
_FILEBUF = "_ZNSt13basic_filebufIcSt11char_traitsIcEE"
_STRING = "RKNSt7__cxx1112basic_stringIcS1_SaIcEEE"
_MODE = "St13_Ios_Openmode"
_OPENERS = {
    f"{_IFSTREAM}C1E{_STRING}{_MODE}": "amdgpu_packs_ifstream",
    f"{_FILEBUF}4openEPKc{_MODE}": "amdgpu_packs_filebuf_open",
}
# With these the loader notices that a GPU's files are absent, whether or not they are compressed.
WATCHED_IMPORTS = {"glob": "amdgpu_packs_glob", "hipModuleLoad": "amdgpu_packs_hipModuleLoad"}
UNPACKING_IMPORTS = {**WATCHED_IMPORTS, **_OPENERS, "access": "amdgpu_packs_access"}
# With these it notices that rocBLAS finds a kernel in none of its files: loader/tensile_search.h.
ROCBLAS_IMPORTS = {
    "hipModuleLoadData": "amdgpu_packs_hipModuleLoadData",
    "hipModuleGetFunction": "amdgpu_packs_hipModuleGetFunction",
}
# Any other way to open a file by name. `open` is not among them: both libraries use it for logs.
_OTHER_OPENER = re.compile(
    rf"fopen(?:64)?|openat(?:64)?|gzopen.*|mmap(?:64)?|hipLibraryLoadFromFile|.*MemoryBuffer.*"
    rf"|_ZNSt\d+basic_(?:ifstream|fstream|filebuf).*{_MODE}"
)

# auditwheel adds a hash to the name of a library that it copies into a wheel.
_LIBRARY = re.compile(r"lib(rocblas|hipblaslt)(?:-[0-9a-f]{8})?\.(?:so|a)(?:\.[0-9.]+)?")
# hipBLASLt's three small shared files are not among these. They stay plain.
_FILE = re.compile(
    rf"{TENSILE_DIRECTORY}(?:gfx[^/]*/)?"
    r"(?:TensileLibrary|Kernels\.so-|extop_gfx)[^/]*\.(?:co|hsaco|dat)"
)


class Reader(NamedTuple):
    """Whose file it is."""

    library: str  # "rocblas", "hipblaslt" or "hipsparselt"
    beside: str  # the directory that holds the directory of that name: empty, or ends in "/"


def reader_of(path: str) -> Reader | None:
    """None unless this is one of the files that can be compressed."""
    match = _FILE.fullmatch(path)
    return Reader(match["library"], match["beside"]) if match else None


def library_named(name: str) -> str | None:
    """Which of the two libraries has this file name or SONAME, as in Reader.library."""
    match = _LIBRARY.fullmatch(name)
    return match[1] if match else None


def reading_of(file: elf.Elf) -> Reading:
    imports = {name for _, name, _ in file.imports()}
    if any(name in imports for name in _OPENERS.values()):
        return Reading.THROUGH_LOADER
    others = [name for name in imports if _OTHER_OPENER.fullmatch(name) and name not in _OPENERS]
    is_known = any(name in imports for name in _OPENERS) and not others
    return Reading.KNOWN if is_known else Reading.UNKNOWN


def contents_to_load(file: Region, spool: Spool) -> Region:
    """What to hand the library for this file: its contents, but a lone code object unwrapped.

    A compressed bundle would not shrink further. And on sid, comgr's cache gives every such bundle
    the code of the first that the process loaded, which breaks hipBLASLt's second matmul.
    """
    if not bundle.is_bundle(file.peek(0, 32)):
        return file
    plain = file
    if file.peek(0, 4) == bundle.COMPRESSED:
        inflated = ccob.inflate(file, spool)
        if file.skip_zeros(inflated.stored_size) < file.size:
            return file
        plain = inflated.plain
    rows, end = bundle.read_table(plain)
    codes = [plain.part(offset, size) for _, offset, size in rows if size]
    is_lone = len(codes) == 1 and plain.skip_zeros(end) >= plain.size
    return codes[0] if is_lone and codes[0].peek(0, 4) == elf.MAGIC else plain
