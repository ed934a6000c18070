"""An HSA_OVERRIDE_GFX_VERSION that is set, or that shows in a report."""

import re
from collections.abc import Iterable, Iterator, Mapping

from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.gpus.gpu import Gpu, isa_name
from debgen.machine.detect.advice.situation import Situation


def overrides(s: Situation) -> Iterator[str]:
    for gpu in s.choice.gpus:
        if gpu.isa and gpu.shown_as:
            known = s.archmap.isas[gpu.isa].override == gpu.shown_as
            verdict = "That is known to work." if known else "That is not known to work: unset it."
            yield f"{gpu} shows as {gpu.shown_as}, so {OVERRIDE} was set. {verdict}"
    yield from wrong_override(s.archmap, s.in_view(), s.environment)


def wrong_override(
    archmap: ArchMap, gpus: Iterable[Gpu], environment: Mapping[str, str]
) -> Iterator[str]:
    if (value := environment.get(OVERRIDE)) is None:
        return
    match = re.fullmatch(r"([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{1,2})", value)
    forced = isa_name(*map(int, match.groups())) if match else None
    if forced not in archmap.isas:
        yield (
            f"{OVERRIDE} is {value[:40]!r}, which names no ISA and stops the runtime. It takes "
            "three decimal numbers, like 10.3.0; correct it or unset it."
        )
        return
    for isa in (archmap.isas[gpu.isa] for gpu in gpus if gpu.isa):
        if forced not in (isa.name, isa.override):
            remedy = "Unset it"
            if isa.override:
                remedy += f", or use {archmap.override_setting(isa.name)}"
            yield (
                f"{OVERRIDE}={value} looks wrong: it makes the {isa.name} GPU run {forced} code, "
                f"which is not known to work. {remedy}."
            )
