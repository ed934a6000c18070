"""Decide which GPUs to keep code for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from debgen.base.errors import UserError
from debgen.base.wording import unique
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu, Survey
from debgen.gpus.override import overrides
from debgen.machine.setuprecord import SetupSettings
from debgen.packs import table

_REMEDY = "name the GPUs to keep with --gpu or --group, or keep every GPU with --all"


def for_named(
    archmap: ArchMap,
    base: SetupSettings,
    gpus: Sequence[Target],
    groups: Sequence[str],
    survey: Survey,
) -> SetupSettings:
    """Whatever else the machine has now is left out on purpose, and is not taken for a new card."""
    texts = unique(map(str, gpus))
    chosen = replace(base, gpus=texts, groups=tuple(groups), named=True, all_gpus=False)
    present = {gpu.isa for gpu in survey.gpus if gpu.isa}
    return replace(chosen, ignored=tuple(sorted(present - chosen.isas(archmap))))


def for_all(base: SetupSettings) -> SetupSettings:
    return replace(base, gpus=(), groups=(), named=True, ignored=(), all_gpus=True)


def for_machine(
    archmap: ArchMap, base: SetupSettings, survey: Survey, environment: Mapping[str, str]
) -> SetupSettings:
    """Every GPU here, in view or not: they all share the files. Names given before stay."""
    if base.named:
        return with_newcomers(archmap, base, survey)
    for gpu in survey.gpus:
        if gpu.unknown:
            raise UserError(f"cannot tell the ISA of {gpu}", remedy=_REMEDY)
    present = [gpu.isa for gpu in survey.gpus if gpu.isa]
    if not present:
        raise UserError(survey.doubt or f"this machine has no AMD GPU that ROCm can use; {_REMEDY}")
    forced = map(str, overrides(archmap, environment).values())
    return replace(base, gpus=unique([*present, *forced]), groups=(), ignored=(), all_gpus=False)


def with_newcomers(archmap: ArchMap, settings: SetupSettings, survey: Survey) -> SetupSettings:
    added = [gpu.isa for gpu in settings.newcomers(archmap, survey.gpus) if gpu.isa]
    return replace(settings, gpus=unique([*settings.gpus, *added]))


def left_out(archmap: ArchMap, settings: SetupSettings, survey: Survey) -> list[Gpu]:
    """This machine's GPUs that cannot use the code of those that were named."""
    kept = gpus_to_keep(archmap, settings)
    return [
        gpu
        for gpu in survey.gpus
        if gpu.isa in settings.ignored and not table.worth_keeping(archmap, kept, [Target(gpu.isa)])
    ]


def gpus_to_keep(archmap: ArchMap, settings: SetupSettings) -> tuple[Target, ...]:
    """Empty if every GPU is kept."""
    gpus = [Target.parse(text) for text in settings.gpus]
    for gpu in list(gpus):
        # People run such a GPU as the first of its generation, by an override that the map does
        # not vouch for. sudo hides the variable, so there is no asking whether they do.
        isa = archmap.isas.get(gpu.processor)
        if isa and isa.integrated and not isa.override:
            first = f"gfx{isa.version[0]}00"
            gpus += [Target(first)] if first in archmap.isas else []
    for name in settings.groups:
        gpus += map(Target, archmap.group(name).isas)
    return tuple(dict.fromkeys(gpus))
