"""HSA_OVERRIDE_GFX_VERSION, which makes a GPU pass for another ISA.

The plain variable changes every GPU. From HIP 6.4 on, HSA_OVERRIDE_GFX_VERSION_N changes one, and
wins over the plain one. N is the GPU's KFD node, and CPUs have nodes too, so the first is mostly 1.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from debgen.formats.target_id import Target
from debgen.gpus.archmap import OVERRIDE, ArchMap, Suite
from debgen.gpus.gpu import Gpu, isa_name


def isa_of_value(archmap: ArchMap, value: str) -> str | None:
    """gfx90a for 9.0.10. None for a value that stops the runtime."""
    match = re.fullmatch(r"\s*([0-9]{1,3})\.([0-9]{1,3})\.([0-9]{1,3})", value)
    name = isa_name(*map(int, match.groups())) if match else None
    return name if name in archmap.isas else None


def variables(environment: Mapping[str, str]) -> list[str]:
    """The names of those that are set, the plain one first."""
    return sorted(name for name in environment if re.fullmatch(rf"{OVERRIDE}(_[0-9]+)?", name))


def overrides(archmap: ArchMap, environment: Mapping[str, str]) -> dict[str, Target]:
    """By variable, the ISA that GPUs pass for."""
    found = {}
    for name in variables(environment):
        if isa := isa_of_value(archmap, environment[name]):
            found[name] = Target(isa)
    return found


def works_per_gpu(suite: Suite | None) -> bool:
    return suite is None or suite.hip_version >= (6, 4)


def variable_for(gpu: Gpu, suite: Suite | None, environment: Mapping[str, str]) -> str | None:
    """The variable that the runtime obeys for this GPU, if one is set."""
    own = [f"{OVERRIDE}_{node}" for node in gpu.nodes] if works_per_gpu(suite) else []
    return next((name for name in (*own, OVERRIDE) if name in environment), None)


def forced_isa(
    archmap: ArchMap, gpu: Gpu, suite: Suite | None, environment: Mapping[str, str]
) -> str | None:
    name = variable_for(gpu, suite, environment)
    return isa_of_value(archmap, environment[name]) if name else None


def settings(
    archmap: ArchMap,
    gpus: Sequence[Gpu],
    suite: Suite | None,
    needy: Collection[Gpu] | None = None,
) -> dict[str, str] | None:
    """The variables that give each needy GPU the override in the map, and harm none of `gpus`.

    `gpus` are all that the process sees, and by default all are needy. None if there is no way.
    """
    values = {}
    for gpu in gpus if needy is None else needy:
        isa = archmap.isas.get(gpu.isa or "")
        if isa and isa.override:
            values[gpu] = archmap.isas[isa.override]
    if not values:
        return {}
    first = next(iter(values.values()))
    code = Target(first.name)
    if all(gpu.target and archmap.fit(code, gpu.target, override=True) for gpu in gpus):
        return {OVERRIDE: first.dotted}
    if not (works_per_gpu(suite) and all(gpu.nodes for gpu in values)):
        return None
    return {f"{OVERRIDE}_{node}": isa.dotted for gpu, isa in values.items() for node in gpu.nodes}


def override_note(archmap: ArchMap, forced: Target, gpus: Iterable[Target]) -> str:
    """What OVERRIDE does to these GPUs."""
    unknown = [str(gpu) for gpu in gpus if not archmap.fit(forced, gpu, override=True)]
    doubt = f", which is not known to work on {', '.join(unknown)}" if unknown else ""
    return f"{OVERRIDE} makes every GPU load {forced} code{doubt}."
