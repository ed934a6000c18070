"""debgen doctor"""

import json
import os
import sys
from typing import NoReturn

import click

from debgen.base.wording import printable
from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.cli.progress import progress
from debgen.formats.model import Scan
from debgen.formats.target_id import Target
from debgen.gpus import visible
from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.gpus.gpu import Gpu
from debgen.gpus.names import resolve, split_names
from debgen.gpus.override import override_note, overrides
from debgen.gpus.sysfs import read_machine
from debgen.machine import setuprecord
from debgen.machine.doctor import output
from debgen.machine.doctor.asked import AskedGpu, of_cards
from debgen.machine.doctor.diagnosis import examine
from debgen.machine.doctor.survey import is_a_system, read_tree
from debgen.machine.setuprecord import SetupSettings
from debgen.packs import table


@click.command("doctor")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())
@click.option(
    "--gpu", "gpus", metavar="ID", multiple=True,
    help="Judge for this kind of node, not this machine: an ISA, PCI ID or product name. "
    "Repeatable, or a list.",
)  # fmt: skip
@click.option("--sysfs", metavar="DIR", type=click.Path(), help="Read DIR in place of /sys.")
@click.option("--suite", metavar="NAME", help="Assume this Debian release's runtime.")
@click.option("--json", "json_output", is_flag=True, help="Print one JSON object.")
@remember_archmap
def command(
    paths: tuple[str, ...],
    gpus: tuple[str, ...],
    sysfs: str | None,
    suite: str | None,
    json_output: bool,
) -> None:
    """Tell whether the installed libraries have code for each GPU, and what fixes it.

    PATH is a venv, the root of an image, or any directory or library. By default this system is
    judged. Nothing is changed, and root is not needed.

    \b
    Examples:
      debgen doctor
      debgen doctor venv
      debgen doctor --gpu MI100,MI210,MI300A

    Exit status: 1 if a library fails on a GPU, 2 if another file is damaged, 3 if it cannot tell
    the GPU or finds no library to judge.
    """
    if gpus and sysfs is not None:
        raise click.UsageError("give only one of --sysfs and --gpu")
    archmap = load_archmap()
    named_suite = None if suite is None else archmap.suite(suite)
    if suite is not None and (notice := archmap.suite_notice(suite)):
        say(notice)
    paths = tuple(dict.fromkeys(paths or ["/"]))
    asked_gpus = _node_types(archmap, gpus) if gpus else _this_machine(archmap, sysfs, paths[0])

    def is_used(code: Target) -> bool:
        return bool(table.worth_keeping(archmap, [code], [each.target for each in asked_gpus]))

    examinations = []
    for path in paths:
        with progress(f"Reading {path}") as tell:
            scan = Scan(progress=tell, verify_packs=is_used)
            tree = read_tree(path, archmap, scan, os.environ, named_suite)
        examinations.append(examine(tree, asked_gpus))

    if json_output:
        click.echo(json.dumps(output.as_json(examinations), indent=2))
    else:
        click.echo("\n\n".join(map(output.as_text, examinations)))
    sys.exit(output.exit_status(examinations))


def _node_types(archmap: ArchMap, texts: tuple[str, ...]) -> list[AskedGpu]:
    asked_gpus = []
    for name in dict.fromkeys(split_names(texts)):
        if target := resolve(archmap, name).target:
            asked_gpus.append(AskedGpu(printable(name), target))
    if not asked_gpus:
        raise click.UsageError("--gpu names no GPU")
    return asked_gpus


def _this_machine(archmap: ArchMap, sysfs: str | None, root: str) -> list[AskedGpu]:
    survey = read_machine(archmap, sysfs or None)
    cards = _usable_cards(survey.gpus)
    for note in survey.notes:
        say(note)
    if not cards:
        # An image that is being built has no GPU, but may have been set up for some.
        record = setuprecord.read(root if is_a_system(root) else "/")
        if survey.gpus or not record or not (record.settings.gpus or record.settings.groups):
            _cannot_tell(survey.doubt or "there is no AMD GPU in view that ROCm can use")
        say("There is no AMD GPU here, so these are the ones that `debgen setup` was run for.")
        return _set_up_for(archmap, record.settings)

    if forced := overrides(archmap, os.environ).get(OVERRIDE):
        say(override_note(archmap, forced, dict.fromkeys(c.target for c in cards if c.target)))
    return of_cards(archmap, cards, os.environ)


def _set_up_for(archmap: ArchMap, settings: SetupSettings) -> list[AskedGpu]:
    asked_gpus = _node_types(archmap, settings.gpus) if settings.gpus else []
    named = {asked.target.processor for asked in asked_gpus}
    for group in settings.groups:
        for isa in archmap.group(group).isas:
            if isa not in named:  # Groups may overlap.
                named.add(isa)
                asked_gpus.append(AskedGpu(isa, Target(isa), group=group))
    return asked_gpus


def _usable_cards(gpus: tuple[Gpu, ...]) -> list[Gpu]:
    in_view = visible.gpus_in_view(gpus, os.environ)
    cards = []
    for gpu in gpus:
        if gpu.vfio:
            say(f"Left out {gpu}, which is set aside for a virtual machine.")
        elif gpu not in in_view:
            say(f"Left out {gpu}, which {' with '.join(visible.settings(os.environ))} hides.")
        elif gpu.unknown:
            _cannot_tell(f"cannot tell the ISA of {gpu}")
        elif gpu.too_old:
            say(f"Left out {gpu}, which is too old for ROCm.")
        else:
            say(f"Detected {gpu}.")
            cards.append(gpu)
    return cards


def _cannot_tell(cause: str) -> NoReturn:
    advice = cause if "--gpu" in cause else f"{cause.rstrip('.')}; name each GPU with --gpu"
    say(printable(f"debgen: {advice}"))
    sys.exit(3)
