"""Recognise the per-ISA files of the kernel libraries: Tensile, MIOpen, AOTriton and kpack.

A split moves such a file to its group's package, and keeping only some GPUs may drop it. An ISA in
a name is not enough for either: results/timings_gfx90a.dat is somebody's work. So a file counts
only if it has the name that one of these libraries gives its files, or lies where that library
keeps them. packs/datafiles.py decides what happens to each.

To teach debgen another library's files:

1. Write a function like those below, and add it to `_RECOGNISERS`. It is given only paths that
   contain "gfx".
2. In targets.py, add a new suffix to `_DATA_FILE`, or `named_target` finds no ISA in the name. Add
   it to `CODE_SUFFIXES` too if a GPU cannot run without such a file. If only the directory names
   the ISA, it takes a module like needs/aotriton.py to notice missing files.
3. If the files come in a package that does not depend on HIP, add a word of its name to
   `GPU_WORDS` in machine/setup/stamp.py, so that `debgen setup` sees it.
4. Add paths to tests/formats/test_kernelfiles.py, and the library to the list in docs/addon.md.
"""

import fnmatch
import re
from typing import NamedTuple

from debgen.formats.target_id import GENERIC_NAME, ISA_NAME, KnownProcessors, Target
from debgen.formats.targets import CODE_OBJECT_SUFFIXES, kernel_directory, named_target


class KernelFile(NamedTuple):
    library: str  # "Tensile", "MIOpen", "AOTriton" or "kpack"
    targets: tuple[Target, ...]  # one, except in AOTriton's directories for a family
    directory: str  # shared with its alternatives for other ISAs: rocblas/library/*/
    holds_kernels: bool  # False for an index or a tuning database, and for a directory


def recognise(path: str, archmap: KnownProcessors) -> KernelFile | None:
    """What a path says of a file, link or directory, or None if that is shared.

    A directory that belongs to one ISA is recognised too, with all that is below it. It must go
    with its files: rocBLAS looks nowhere else if library/ISA/ exists, even empty.
    """
    if "gfx" not in path:
        return None
    for recogniser in _RECOGNISERS:
        if found := recogniser(path, archmap):
            return found
    return None


# rocBLAS, hipBLASLt and hipSPARSELt. Debian puts the version between the two directories.
TENSILE_DIRECTORY = (
    r"(?P<beside>(?:.*/)?)(?P<library>rocblas|hipblaslt|hipsparselt)/(?:[0-9][^/]*/)?library/"
)
_TENSILE_ISA_DIRECTORY = re.compile(
    rf"(?P<above>{TENSILE_DIRECTORY})(?P<isa>{GENERIC_NAME}|{ISA_NAME})"
    r"(?P<xnack>-xnack[+-])?(?:/.*)?"
)
_TENSILE_PREFIXES = ("TensileLibrary", "TensileLiteLibrary", "Kernels.so-", "extop_gfx")
_TENSILE_SUFFIX = re.compile(r"\.(?:hsaco|co|dat|yaml)(?:\.zlib)?$")


def _tensile(path: str, archmap: KnownProcessors) -> KernelFile | None:
    name = path.rpartition("/")[2]
    is_code = name.endswith(CODE_OBJECT_SUFFIXES)
    target = named_target(name, archmap)
    if match := _TENSILE_ISA_DIRECTORY.fullmatch(path):
        # The name may say more than the directory, as library/gfx90a/Kernels...-xnack+.hsaco does.
        if target is None or target.processor != match["isa"]:
            target = Target.parse(match["isa"] + (match["xnack"] or "").replace("-", ":", 1))
        return KernelFile("Tensile", (target,), f"{match['above']}*/", is_code)
    if target is None or not _TENSILE_SUFFIX.search(name):
        return None
    at_home = re.fullmatch(TENSILE_DIRECTORY, path.removesuffix(name))
    if name.startswith(_TENSILE_PREFIXES) or (at_home and is_code):
        return KernelFile("Tensile", (target,), kernel_directory(path), is_code)
    return None


# Not .udb, .ufdb or .ukdb: those hold the results of the user's own tuning.
_MIOPEN_FILE = re.compile(
    r"(?:.*/)?(?:miopen|MIOpen)/(?:[0-9][^/]*/)?db/"
    r"gfx[^/]*\.(?:db|kdb|fdb|model)(?:\.txt)?(?:\.bz2)?"
)


def _miopen(path: str, archmap: KnownProcessors) -> KernelFile | None:
    """MIOpen compiles what it does not find, so a GPU needs none of these to run."""
    target = _MIOPEN_FILE.fullmatch(path) and named_target(path.removesuffix(".bz2"), archmap)
    return KernelFile("MIOpen", (target,), kernel_directory(path), False) if target else None


_AOTRITON_DIRECTORY = re.compile(
    r"(?P<above>(?:.*/)?aotriton\.images/)amd-gfx(?P<digits>[0-9a-fx]{3,4})(?:/.*)?"
)


def _aotriton(path: str, archmap: KnownProcessors) -> KernelFile | None:
    """In amd-gfx110x and amd-gfx11xx, an x stands for any digit."""
    match = _AOTRITON_DIRECTORY.fullmatch(path)
    if not match:
        return None
    wildcard = "gfx" + match["digits"].replace("x", "?")
    targets = tuple(map(Target, fnmatch.filter(archmap.isas, wildcard)))
    if not targets:
        return None  # Newer than the map, so there is no telling which GPUs it is for.
    is_code = path.endswith((".aks2", ".zip", ".hsaco"))
    return KernelFile("AOTriton", targets, f"{match['above']}*/", is_code)


def _kpack(path: str, archmap: KnownProcessors) -> KernelFile | None:
    target = path.endswith(".kpack") and named_target(path, archmap)
    return KernelFile("kpack", (target,), kernel_directory(path), True) if target else None


_RECOGNISERS = (_aotriton, _tensile, _miopen, _kpack)
