"""The GPUs that --gpu and --detected stand for, in the commands that judge or cut files."""

import os
from collections.abc import Iterable

import click

from debgen.base.errors import UserError
from debgen.cli.options import say
from debgen.formats.target_id import Target
from debgen.gpus import visible
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu
from debgen.gpus.names import resolve, split_names
from debgen.gpus.sysfs import read_machine

sysfs_option = click.option(
    "--sysfs", metavar="DIR", type=click.Path(), help="With --detected: read this in place of /sys."
)

_REMEDY = "name each GPU with --gpu in place of --detected"


def named(archmap: ArchMap, names: Iterable[str]) -> list[Target]:
    """Each name may be a list."""
    return _targets(resolve(archmap, name) for name in split_names(names))


def detected(archmap: ArchMap, wanted: bool, sysfs: str | None) -> list[Target]:
    if not wanted:
        if sysfs is not None:
            raise click.UsageError("--sysfs goes with --detected")
        return []
    return _targets(detected_gpus(archmap, sysfs))


def detected_gpus(archmap: ArchMap, sysfs: str | None, only_visible: bool = False) -> list[Gpu]:
    """This machine's GPUs that have an ISA, the main one first. Each is named on standard error.

    With `only_visible`, those that ROCR_VISIBLE_DEVICES and the like hide are left out.
    """
    survey = read_machine(archmap, sysfs or None)
    gpus = visible.gpus_in_view(survey.gpus, os.environ if only_visible else {})
    settings = " with ".join(visible.settings(os.environ))
    for gpu in survey.gpus:
        if gpu not in gpus:
            say(f"Left out {gpu}, which {settings} hides.")
        elif gpu.unknown:
            raise UserError(f"cannot tell the ISA of {gpu}", remedy=_REMEDY)
        else:
            say(f"Detected {gpu}{', which is too old for ROCm' if gpu.too_old else ''}.")
    for note in survey.notes:
        say(note)
    if survey.gpus and not gpus:
        raise UserError(f"{settings} hides every GPU", remedy=f"unset that, or {_REMEDY}")
    usable = [gpu for gpu in gpus if gpu.isa]
    if not usable:
        raise UserError(survey.doubt or f"this machine has no AMD GPU that ROCm can use; {_REMEDY}")
    return usable


def _targets(gpus: Iterable[Gpu]) -> list[Target]:
    return list(dict.fromkeys(gpu.target for gpu in gpus if gpu.target))
