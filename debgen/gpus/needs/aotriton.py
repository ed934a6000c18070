"""What AOTriton's directories of kernels, one for each ISA or family, require.

They are apart from `requirements.units` because PyTorch does without them on a GPU that it has none
for. A GPU fails only if its directory was there, and has been lost.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable

from debgen.formats import kernelfiles
from debgen.formats.kernelfiles import KernelFile
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs.requirements import Defect, Unit

_KIND = "AOTriton kernel"


def files(archmap: ArchMap, members: Iterable[Member]) -> dict[str, KernelFile]:
    """By path, those of the members that are AOTriton's."""
    # PyTorch has tens of thousands, and those of one kind in one directory are all alike.
    by_kind: dict[tuple[str, str], KernelFile | None] = {}
    found = {}
    for member in members:
        if member.kind == "directory" or "/amd-gfx" not in posixpath.dirname(member.path):
            continue
        kind = posixpath.dirname(member.path), posixpath.splitext(member.path)[1]
        if kind not in by_kind:
            by_kind[kind] = kernelfiles.recognise(member.path, archmap)
        if (file := by_kind[kind]) and file.library == "AOTriton":
            found[member.path] = file
    return found


def is_unit(unit: Unit) -> bool:
    return unit.kinds == (_KIND,)


def units(archmap: ArchMap, members: Collection[Member]) -> list[Unit]:
    """One for each aotriton.images. The archives are not opened, so only an empty one is spoilt."""
    present: dict[str, set[Target]] = defaultdict(set)
    defects: dict[str, list[Defect]] = defaultdict(list)
    recognised = files(archmap, members)
    for member in members:
        found = recognised.get(member.path)
        if found and found.holds_kernels:
            present[found.directory].update(found.targets)
            if member.kind == "file" and not member.size:
                defects[found.directory] += [
                    Defect(target, member.path, "it is empty") for target in found.targets
                ]
    found_units = []
    for path, targets in present.items():
        sound = frozenset(targets.difference(defect.target for defect in defects[path]))
        found_units.append(Unit(path, (sound,), (_KIND,), tuple(defects[path])))
    return found_units
