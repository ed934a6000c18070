"""The ISA that HSA_OVERRIDE_GFX_VERSION makes a GPU pass for."""

import re
from collections.abc import Iterable, Mapping

from debgen.formats.target_id import Target
from debgen.gpus.archmap import OVERRIDE, ArchMap


def overrides(archmap: ArchMap, environment: Mapping[str, str]) -> dict[str, Target]:
    """By variable, the ISA that GPUs pass for. OVERRIDE is for all, and OVERRIDE_N for one."""
    return {
        name: Target(isa.name)
        for name, value in sorted(environment.items())
        if re.fullmatch(rf"{OVERRIDE}(?:_[0-9]+)?", name)
        and (match := re.fullmatch(r"\s*(\d{1,3})\.(\d{1,3})\.(\d{1,3})\s*", value))
        for isa in archmap.isas.values()
        if isa.version == tuple(map(int, match.groups()))
    }


def override_note(archmap: ArchMap, forced: Target, gpus: Iterable[Target]) -> str:
    """What OVERRIDE does to these GPUs."""
    unknown = [str(gpu) for gpu in gpus if not archmap.fit(forced, gpu, override=True)]
    doubt = f", which is not known to work on {', '.join(unknown)}" if unknown else ""
    return f"{OVERRIDE} makes every GPU load {forced} code{doubt}."
