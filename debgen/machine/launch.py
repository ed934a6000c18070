"""The environment in which a program uses the chosen GPUs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from debgen.base.errors import UserError
from debgen.base.wording import listed, unique
from debgen.gpus import override, visible
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.gpu import Gpu, Survey
from debgen.machine import health
from debgen.machine.detect.catalogue import installed_packages
from debgen.machine.detect.choice import choose, group_name, usual_fit
from debgen.machine.doctor.advice import advise


@dataclass(frozen=True)
class Launch:
    variables: Mapping[str, str]
    notices: tuple[str, ...]


def select_devices(
    archmap: ArchMap,
    gpus: Sequence[Gpu],
    numbers: Sequence[int],
    suite: Suite | None,
    environment: Mapping[str, str],
    root: str,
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
    for number in numbers:
        if number >= len(seen):
            menu = ", ".join(f"{place} is {device.gpu}" for place, device in enumerate(seen))
            raise UserError(f"there is no GPU {number} among the visible ones", remedy=menu)
    chosen = [seen[number] for number in dict.fromkeys(numbers)]
    if not numbers:
        packages = list(installed_packages(root).values())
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
    root: str,
) -> Launch:
    gpus = list(dict.fromkeys(device.gpu for device in devices))
    variables = {visible.ROCR: ",".join(device.token for device in devices)}
    # These index what ROCR_VISIBLE_DEVICES leaves. HIP reads CUDA's only without its own.
    renumbered = ",".join(map(str, range(len(devices))))
    if visible.HIP in environment or visible.CUDA in environment:
        variables[visible.HIP] = renumbered
    if "GPU_DEVICE_ORDINAL" in environment:
        variables["GPU_DEVICE_ORDINAL"] = renumbered

    notices = []
    needy = _needing_an_override(archmap, gpus, suite, environment, root)
    overrides = override.settings(archmap, gpus, suite, needy)
    if overrides is None:
        notices.append(
            f"{listed(needy)} needs an override, and this HIP would apply it to every GPU. "
            "Choose that GPU alone."
        )
    elif overrides:
        settings = " ".join(f"{name}={value}" for name, value in overrides.items())
        notices.append(f"Set {settings}, since libraries have no code for {listed(needy)}.")
        variables.update(overrides)
    notices += health.of_the_runtime(archmap, gpus, suite, {**environment, **variables})
    return Launch(variables, unique(notices))


def _needing_an_override(
    archmap: ArchMap,
    gpus: Sequence[Gpu],
    suite: Suite | None,
    environment: Mapping[str, str],
    root: str,
) -> list[Gpu]:
    """The user's own override wins. A packed library that serves near GPUs needs none."""
    candidates = [
        gpu
        for gpu in gpus
        if archmap.isas[gpu.isa or ""].override
        and not override.variable_for(gpu, suite, environment)
    ]
    if not candidates:
        return []
    # All of them are judged, whichever the user's own lists leave visible.
    unlisted = {k: v for k, v in environment.items() if not k.endswith("_VISIBLE_DEVICES")}
    of_files = advise(archmap, root, candidates, unlisted, suite, local=True)
    if of_files.sizes:
        return [gpu for gpu in candidates if gpu.isa in of_files.needing_override]
    return [gpu for gpu in candidates if usual_fit(archmap, suite, gpu) in (None, Fit.OVERRIDE)]
