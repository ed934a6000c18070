"""The environment in which a program uses the chosen GPUs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from debgen.base.errors import UserError
from debgen.gpus import visible
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.gpu import Gpu, Survey
from debgen.machine import health
from debgen.machine.detect.advice.situation import listed
from debgen.machine.detect.choice import choose, group_name, unique
from debgen.machine.installed import SplitLibrary


@dataclass(frozen=True)
class Launch:
    variables: Mapping[str, str]
    warnings: tuple[str, ...]


def select_devices(
    archmap: ArchMap,
    gpus: Sequence[Gpu],
    numbers: Sequence[int],
    libraries: Sequence[SplitLibrary],
    suite: Suite | None,
    environment: Mapping[str, str],
) -> list[visible.Device]:
    """The numbered devices among those in view; by default, all that are like the main one."""
    seen = visible.devices(gpus, environment, suite)
    if not seen:
        settings = visible.settings(environment)
        if settings and any(gpu.indexes for gpu in gpus):
            twice = len(settings) > 1
            remedy = "the second list counts within the first" if twice else "ask for a GPU"
            raise UserError(f"no GPU is visible with {listed(settings)}", remedy=remedy)
        raise UserError(f"ROCm cannot use {listed(gpus)}", remedy="`debgen detect` says why")
    menu = ", ".join(f"{number} is {device.gpu}" for number, device in enumerate(seen))
    for number in numbers:
        if number >= len(seen):
            raise UserError(f"there is no GPU {number} among the visible ones", remedy=menu)
    chosen = [seen[number] for number in dict.fromkeys(numbers)]
    if not numbers:
        packages = [library.as_gpu_package() for library in libraries]
        main = choose(archmap, Survey(tuple(d.gpu for d in seen)), packages, suite).gpus[0]
        chosen = [device for device in seen if device.gpu.isa == main.isa]
    for device in chosen:
        if group_name(archmap, device.gpu) is None:
            raise UserError(
                f"no group has code for {device.gpu}", remedy="`debgen detect` says why"
            )
    return chosen


def prepare(
    archmap: ArchMap,
    devices: Sequence[visible.Device],
    suite: Suite | None,
    environment: Mapping[str, str],
) -> Launch:
    gpus = list(dict.fromkeys(device.gpu for device in devices))
    variables = {visible.ROCR: ",".join(device.token for device in devices)}
    # These index what ROCR_VISIBLE_DEVICES leaves. HIP reads CUDA's only without its own.
    renumbered = ",".join(map(str, range(len(devices))))
    if visible.HIP in environment or visible.CUDA in environment:
        variables[visible.HIP] = renumbered
    if "GPU_DEVICE_ORDINAL" in environment:
        variables["GPU_DEVICE_ORDINAL"] = renumbered

    warnings = health.of_the_runtime(archmap, gpus, suite, environment)
    return Launch(variables, unique(warnings))
