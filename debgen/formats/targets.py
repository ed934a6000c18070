"""The target that a bundle entry's ID or a data file's name stands for."""

import functools
import re

from debgen.base.errors import UserError
from debgen.formats.region import corrupt
from debgen.formats.target_id import GENERIC_NAME, KnownProcessors, Target

CODE_OBJECT_SUFFIXES = (".hsaco", ".co")
# A GPU cannot run without its per-ISA files of these kinds. Other kinds only tune or index.
CODE_SUFFIXES = (*CODE_OBJECT_SUFFIXES, ".kpack")
# Tensile (rocBLAS, hipBLASLt), MIOpen's databases and AMD's kernel packs. Headers, scripts and
# documents may be named after an ISA too, and must not be taken for its data.
_DATA_FILE = re.compile(
    r"(?:\.(?:hsaco|co|dat|bin|u?[kf]?db|model|kpack)(?:\.(?:txt|zlib|bz2|gz|zst))?"
    r"|^TensileLibrary.*\.yaml)$"
)
_NAMED = re.compile(
    rf"(?<![A-Za-z0-9])({GENERIC_NAME}|gfx[0-9][0-9a-f]+)(?![A-Za-z])"
    r"((?:[-_:](?:sramecc|xnack)[+-])*)"
)
_FEATURE = re.compile(r"([a-z]+)([+-])")


@functools.lru_cache(maxsize=256)
def entry_target(entry_id: str) -> Target | None:
    """The target in an ID such as hipv4-amdgcn-amd-amdhsa--gfx906:xnack-, if it is an AMD ISA."""
    start = entry_id.find("-gfx")
    if start < 0 or "-amdgcn-" not in entry_id:
        return None
    try:
        return Target.parse(entry_id[start + 1 :])
    except UserError:
        raise corrupt(f"the bundle entry {entry_id[:80]!r} has no valid target ID") from None


def named_target(path: str, archmap: KnownProcessors) -> Target | None:
    """The target of a per-ISA data file, as in Kernels.so-000-gfx90a-xnack+.hsaco.

    A file that names several ISAs, or a family such as gfx11, counts as shared.
    """
    name = path.rpartition("/")[2]
    if "gfx" not in name or not _DATA_FILE.search(name):
        return None
    found = set()
    for word, suffix in _NAMED.findall(name):
        if processor := _processor(word, archmap):
            features = {feature: sign == "+" for feature, sign in _FEATURE.findall(suffix)}
            found.add(Target(processor, tuple(sorted(features.items()))))
    return found.pop() if len(found) == 1 else None


def kernel_directory(path: str) -> str:
    """Where a file's alternatives for other ISAs lie: lib/*/ for lib/gfx942/a.co."""
    return _NAMED.sub("*", path.rpartition("/")[0] or ".") + "/"


def _processor(word: str, archmap: KnownProcessors) -> str | None:
    if word.endswith("-generic") or word in archmap.isas:
        return word
    # MIOpen appends the number of compute units: gfx90a68.db, gfx942130.db.
    for length in (7, 6):
        if word[:length] in archmap.isas and len(word) - length in (2, 3):
            return word[:length]
    is_newer_isa = re.fullmatch(r"gfx(?:[6-9]|[1-5][0-9])[0-9a-f]{2}", word)
    return word if is_newer_isa else None
