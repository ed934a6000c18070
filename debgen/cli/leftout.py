"""Tell the user about the GPUs of this machine that a cut leaves without code."""

from collections.abc import Collection, Mapping, Sequence

from debgen.formats.target_id import Target
from debgen.gpus import visible
from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.gpus.gpu import Gpu
from debgen.gpus.override import overrides


def notes(
    archmap: ArchMap,
    present: Sequence[Gpu],
    kept: Collection[Target],
    dropped: Collection[Target],
    environment: Mapping[str, str],
) -> list[str]:
    """A program that uses every GPU would stop on one without code, so that is best hidden."""
    if OVERRIDE in overrides(archmap, environment):
        return []  # Every GPU then asks for one ISA, whatever its own is.
    gpus = [gpu for gpu in present if gpu.target and not gpu.vfio]
    working = [gpu for gpu in gpus if _runs(archmap, kept, gpu)]
    in_view = visible.gpus_in_view(gpus, environment)
    lines = []
    for gpu in gpus:
        if gpu in working:
            continue
        if _runs(archmap, dropped, gpu):
            lines.append(
                f"Warning: this machine's {gpu} had code here, and loses it."
                " A program that needs that code will stop."
            )
        elif working and gpu in in_view:
            lines.append(f"This machine's {gpu} never had code of its own here.")
    if lines and (command := visible.hiding(gpus, working, environment)):
        lines.append(f"To hide it from programs: {command}")
    return lines


def _runs(archmap: ArchMap, codes: Collection[Target], gpu: Gpu) -> bool:
    """Under some runtime, with no override."""
    assert gpu.target
    suites = [None, *archmap.suites.values()]
    return any(archmap.best_fit(codes, gpu.target, suite) for suite in suites)
