"""Tell the user about the GPUs of this machine that a cut leaves without code."""

import os
from collections.abc import Collection, Sequence

from debgen.formats.target_id import Target
from debgen.gpus import visible
from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.gpus.gpu import Gpu
from debgen.gpus.override import overrides


def notes(
    archmap: ArchMap, present: Sequence[Gpu], kept: Collection[Target], dropped: Collection[Target]
) -> list[str]:
    forced = overrides(archmap, os.environ)
    lost = {target.processor for target in dropped} - {target.processor for target in kept}
    lines = [
        f"Warning: {name} is set, and asks for the {target} code that is dropped. "
        f"To use the result here, unset it or add --isa {target}."
        for name, target in forced.items()
        if target.processor in lost
    ]
    if OVERRIDE in forced:
        return lines  # Every GPU then asks for one ISA, whatever its own is.

    gpus = [gpu for gpu in present if gpu.target and not gpu.vfio]
    working = [gpu for gpu in gpus if _runs(archmap, kept, gpu)]
    without_code = []
    for gpu in (gpu for gpu in gpus if gpu not in working):
        if _runs(archmap, dropped, gpu):
            without_code.append(
                f"Warning: this machine's {gpu} had code here, and loses it."
                " A program that needs that code will stop."
            )
        elif working and gpu in visible.gpus_in_view(gpus, os.environ):
            without_code.append(f"This machine's {gpu} never had code of its own here.")
    # A program that uses every GPU would stop on one without code.
    if without_code and (command := visible.hiding(gpus, working, os.environ)):
        without_code.append(f"To hide it from programs: {command}")
    return lines + without_code


def _runs(archmap: ArchMap, codes: Collection[Target], gpu: Gpu) -> bool:
    """Under some runtime, with no override."""
    assert gpu.target
    suites = [None, *archmap.suites.values()]
    return any(archmap.best_fit(codes, gpu.target, suite) for suite in suites)
