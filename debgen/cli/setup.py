"""debgen setup"""

import os
import textwrap
from collections.abc import Iterable
from dataclasses import replace

import click

from debgen.base.errors import UserError
from debgen.cli import leftout
from debgen.cli.options import archmap_file, remember_archmap, say
from debgen.cli.progress import progress
from debgen.cli.slim import named_gpus
from debgen.gpus import archmap as archmaps
from debgen.gpus import sysfs
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Survey
from debgen.machine import setuprecord
from debgen.machine.setup import actions, hook, plan
from debgen.machine.setup.settings import for_machine, for_named
from debgen.machine.setuprecord import SetupRecord, SetupSettings


@click.command("setup")
@click.option(
    "--gpu",
    "--isa",
    "names",
    metavar="A,B",
    multiple=True,
    help="Keep the code for these GPUs, and not for this machine's. Repeatable.",
)
@click.option("--group", "groups", metavar="G", multiple=True, help="Keep this group. Repeatable.")
@click.option("--detected", is_flag=True, help="Forget the GPUs and groups that were named before.")
@click.option(
    "--exclude",
    metavar="GLOB",
    multiple=True,
    help="Leave these packages whole. Repeatable; '' empties the list.",
)
@click.option(
    "--keep-debug/--strip-debug",
    default=None,
    help="Whether GPU code keeps its debug information. At first it does not.",
)
@click.option(
    "--local/--no-local",
    default=None,
    help="Whether to slim packages that apt cannot fetch again. At first it does not.",
)
@click.option("--undo", is_flag=True, help="Bring all the code back, and stop slimming.")
@click.option("-n", "--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@remember_archmap
def command(
    names: tuple[str, ...],
    groups: tuple[str, ...],
    detected: bool,
    exclude: tuple[str, ...],
    keep_debug: bool | None,
    local: bool | None,
    undo: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Keep only this machine's GPU code, now and through every upgrade.

    Split packages get only the groups that are needed. Other packages keep their names and their
    updates, and are slimmed after each apt run. It shows the plan, and asks once. Options are
    remembered, and running it again after a change of card brings that card's code back.

    \b
    Examples:
      debgen setup --dry-run
      debgen setup --yes --gpu MI210,MI300X
      debgen setup --undo

    Exit status: 1 if you decline, 2 if it refuses or cannot finish. Run it again to finish.
    """
    if detected and (names or groups):
        raise click.UsageError("give either --detected, or --gpu and --group")
    if undo and (names or groups or detected or exclude or (keep_debug, local) != (None, None)):
        raise click.UsageError("--undo goes only with --dry-run and --yes")
    if not dry_run and os.geteuid() != 0:
        raise UserError("setup changes system files", remedy="use sudo, or look with --dry-run")
    record = setuprecord.read()
    base = record.settings if record else SetupSettings()
    if path := archmap_file():
        base = replace(base, archmap=os.path.abspath(path))
    elif base.archmap and not os.path.lexists(base.archmap):
        say(f"{base.archmap}, which --archmap once named, is gone. This uses debgen's own map.")
        base = replace(base, archmap=None)
    archmap = archmaps.load(base.archmap)
    if undo:
        _undo(archmap, record, dry_run, yes)
        return

    base = replace(
        base,
        named=base.named and not detected,
        exclude=tuple(",".join(exclude).replace(",", " ").split()) if exclude else base.exclude,
        keep_debug=base.keep_debug if keep_debug is None else keep_debug,
        local=base.local if local is None else local,
    )
    survey = sysfs.read_machine(archmap)
    if names or groups:
        chosen = [archmap.group(name.strip()).name for text in groups for name in text.split(",")]
        settings = for_named(archmap, base, named_gpus(archmap, names), chosen, survey)
    else:
        settings = for_machine(archmap, base, survey, os.environ)
    _set_up(archmap, record, settings, survey, dry_run, yes)


def _set_up(
    archmap: ArchMap,
    record: SetupRecord | None,
    settings: SetupSettings,
    survey: Survey,
    dry_run: bool,
    yes: bool,
) -> None:
    here = {gpu.isa: str(gpu) for gpu in survey.gpus}
    kept = [
        *(f"group {name}" for name in settings.groups),
        *(here.get(g, g) for g in settings.gpus),
    ]
    click.echo(f"Keep the code for: {', '.join(kept)}")
    planned = plan.for_setup(archmap, record, settings, progress)
    for line in plan.lines(planned):
        click.echo(line)
    _say_wrapped(planned.notes)
    if hook.is_installed() and record and record.settings == settings and not planned.has_changes:
        click.echo("This machine is set up already.")
        return
    for note in leftout.notes(archmap, survey.gpus, planned.kept, planned.dropped, os.environ):
        say(note)
    _say_wrapped(plan.cautions(settings, os.environ))
    if not _agreed(dry_run, yes):
        return
    if not actions.set_up(archmap, settings, click.echo, progress):
        cause = "some packages could not be slimmed, and are as they were"
        raise UserError(cause, remedy="free some space, and run this command again")
    click.echo("Set up. `debgen doctor` checks the result at any time.")


def _undo(archmap: ArchMap, record: SetupRecord | None, dry_run: bool, yes: bool) -> None:
    if record is None and not os.path.lexists(hook.CONFIGURATION):
        click.echo("This machine is not set up, so there is nothing to undo.")
        return
    for line in plan.lines(plan.for_undo(archmap, record)) if record else ():
        click.echo(line)
    click.echo(f"Remove {hook.CONFIGURATION}.")
    if _agreed(dry_run, yes):
        actions.undo(archmap)
        click.echo("Undone.")


def _say_wrapped(paragraphs: Iterable[str]) -> None:
    for paragraph in paragraphs:
        say(textwrap.fill(paragraph, 100, break_long_words=False, break_on_hyphens=False))


def _agreed(dry_run: bool, yes: bool) -> bool:
    """Declining, or having no input to answer from, ends the command with status 1."""
    return not dry_run and (yes or click.confirm("Go ahead?", abort=True, err=True))
