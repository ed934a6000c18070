"""The environment in which a program uses one GPU and that GPU's variants."""

import os
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.wording import MISSING_CODE_SYMPTOM
from debgen.formats.target_id import parse_targets
from debgen.gpus import visible
from debgen.gpus.archmap import OVERRIDE, ArchMap, Fit, Suite
from debgen.gpus.gpu import Gpu, Survey
from debgen.machine import setuprecord
from debgen.machine.detect.advice.obstacles import ignored_by_hip
from debgen.machine.detect.advice.overrides import wrong_override
from debgen.machine.detect.advice.situation import listed
from debgen.machine.detect.choice import choose, fit, group_name, unique, variant_group
from debgen.machine.installed import SplitLibrary
from debgen.packs.manifest import Link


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
    seen = visible.devices(gpus, environment)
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
    # Packs and unsplit libraries serve any mixture. Of the others a process has one variant.
    for library in (library for library in libraries if not library.packs):
        if len({variant_group(archmap, device.gpu, library.built) for device in chosen}) > 1:
            cause = f"one process cannot use {library.package} on GPUs of different groups"
            raise UserError(cause, remedy=menu)
    return chosen


def prepare(
    archmap: ArchMap,
    devices: Sequence[visible.Device],
    libraries: Sequence[SplitLibrary],
    suite: Suite | None,
    environment: Mapping[str, str],
    root: str = "/",
) -> Launch:
    gpus = list(dict.fromkeys(device.gpu for device in devices))
    variables = {visible.ROCR: ",".join(device.token for device in devices)}
    # These index what ROCR_VISIBLE_DEVICES leaves. HIP reads CUDA's only without its own.
    renumbered = ",".join(map(str, range(len(devices))))
    if visible.HIP in environment or visible.CUDA in environment:
        variables[visible.HIP] = renumbered
    if "GPU_DEVICE_ORDINAL" in environment:
        variables["GPU_DEVICE_ORDINAL"] = renumbered

    warnings = list(wrong_override(archmap, gpus, environment))
    if OVERRIDE not in environment:
        warnings += ignored_by_hip(archmap, suite, gpus)
    lacks = [
        lack
        for library in libraries
        for gpu in gpus
        if (lack := _lack(archmap, suite, library, gpu, environment))
    ]
    lacks += _cut_by_setup(archmap, suite, gpus, root)
    warnings += [*lacks, MISSING_CODE_SYMPTOM] if lacks else []

    paths: dict[str, list[str]] = {}
    native = sysconfig.get_config_var("MULTIARCH")
    for library in sorted(libraries, key=lambda library: library.triplet != native):
        group = variant_group(archmap, gpus[0], library.installed)
        if group and not library.packs:  # the loader finds packs by itself
            for variable, directory in _search_paths(library, group, root):
                paths.setdefault(variable, []).append(directory)
            warnings += _not_redirected(library, group, root)
    for variable, directories in paths.items():
        old = environment.get(variable, os.defpath if variable == "PATH" else "")
        # An empty entry would mean the current directory.
        variables[variable] = ":".join(unique([*directories, *(old.split(":") if old else ())]))
    return Launch(variables, unique(warnings))


def _variant_directory(library: SplitLibrary, group: str) -> str:
    return f"/usr/lib/{library.triplet}/{group}"


def _search_paths(library: SplitLibrary, group: str, root: str) -> Iterator[tuple[str, str]]:
    """Each variable that leads to some of the variant's files, and the directory to add to it."""
    directory = _variant_directory(library, group)
    real = os.path.join(os.path.abspath(root), directory[1:])
    yield "LD_LIBRARY_PATH", real
    targets = [link.target for link in library.installed[group].links]
    for variable, part in (("PATH", "bin"), ("PYTHONPATH", "python3")):
        if any(target.startswith(f"{directory}/{part}/") for target in targets):
            yield variable, f"{real}/{part}"


def _not_redirected(library: SplitLibrary, group: str, root: str) -> Iterator[str]:
    if library.active == group:
        return
    links = library.installed[group].links
    if stuck := [link.path for link in links if _is_stuck(link, library, root)]:
        yield (
            f"cannot redirect {listed(stuck)}: programs load it by its full path, and get "
            f"{library.package}-{library.active or 'none'}, not {library.package}-{group}. Point "
            f"the program to {_variant_directory(library, group)}, or switch with "
            "update-alternatives."
        )


def _lack(
    archmap: ArchMap,
    suite: Suite | None,
    library: SplitLibrary,
    gpu: Gpu,
    environment: Mapping[str, str],
) -> str | None:
    """Why the library's installed groups do not serve the GPU."""
    if fit(archmap, suite, library.common_targets, gpu) not in (Fit.NO, Fit.OVERRIDE):
        return None
    group = variant_group(archmap, gpu, library.installed)
    built = variant_group(archmap, gpu, library.built)
    if group is None and (built or not fit(archmap, suite, library.common_targets, gpu)):
        variant = names.group_package(library.package, built or "")
        remedy = f"Run `sudo apt install {variant}`." if built else "None is built."
        return f"{library.package} has no variant installed for {gpu.isa}. {remedy}"
    targets = library.installed[group].targets if group else library.common_targets
    name = names.group_package(library.package, group) if group else library.package
    how = fit(archmap, suite, targets, gpu)
    if how is Fit.OVERRIDE and OVERRIDE not in environment:
        setting = archmap.override_setting(gpu.isa or "")
        return f"{name} has no code for {gpu.isa}; it is known to work with `export {setting}`."
    return f"{name} has no code for {gpu.isa}." if how is Fit.NO else None


def _cut_by_setup(
    archmap: ArchMap, suite: Suite | None, gpus: Sequence[Gpu], root: str
) -> Iterator[str]:
    record = setuprecord.read(root)
    for name, slimmed in record.packages.items() if record else ():
        kept_for = {target.processor for target in parse_targets(slimmed.cut_for)}
        for gpu in gpus:
            was_served = fit(archmap, suite, parse_targets(slimmed.dropped), gpu)
            if was_served and gpu.isa not in kept_for:
                yield f"{name} was slimmed without {gpu.isa}. `debgen doctor` has the remedy."


def _is_stuck(link: Link, library: SplitLibrary, root: str) -> bool:
    """Whether no search path leads to the file. A library finds its data beside itself."""
    libdir = f"/usr/lib/{library.triplet}"
    if link.path.startswith(("/usr/bin/", "/usr/lib/python3/dist-packages/")):
        return False
    if not link.path.startswith(f"{libdir}/"):
        return True
    nested = os.path.dirname(link.path) != libdir
    inside = (
        name for _, _, names in os.walk(os.path.join(root, link.target[1:])) for name in names
    )
    return (nested and _is_shared_object(link.path)) or any(map(_is_shared_object, inside))


def _is_shared_object(name: str) -> bool:
    return name.endswith(".so") or ".so." in os.path.basename(name)
