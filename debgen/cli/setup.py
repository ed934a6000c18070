"""debgen setup"""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace

import click

from debgen.base.errors import UserError
from debgen.base.wording import wrap
from debgen.cli.options import archmap_file, remember_archmap, say
from debgen.cli.progress import progress
from debgen.cli.slim import named_gpus
from debgen.gpus import archmap as archmaps
from debgen.gpus import sysfs
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Survey
from debgen.gpus.names import survey_names
from debgen.machine import runtime, setuprecord
from debgen.machine.apt import Apt
from debgen.machine.doctor.advice import advise
from debgen.machine.setup import actions, fetching, hook, loader, plan, stamp
from debgen.machine.setup.settings import for_all, for_machine, for_named, left_out
from debgen.machine.setuprecord import SetupRecord, SetupSettings

_SCRATCH_OF_A_DRY_RUN = "/var/tmp"  # /tmp is often memory.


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
@click.option("--all", "all_gpus", is_flag=True, help="Keep the code for every GPU, in packs.")
@click.option("--detected", is_flag=True, help="Keep this machine's GPUs, as at first.")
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
    help="Whether to pack packages that apt cannot fetch again. At first it does not.",
)
@click.option("--undo", is_flag=True, help="Bring all the code back, and stop packing.")
@click.option("-n", "--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@remember_archmap
def command(
    names: tuple[str, ...],
    groups: tuple[str, ...],
    all_gpus: bool,
    detected: bool,
    exclude: tuple[str, ...],
    keep_debug: bool | None,
    local: bool | None,
    undo: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Pack the installed GPU code and keep only this machine's, now and through every upgrade.

    Split packages get only the groups that are needed. Other packages keep their names and their
    updates, and are packed after each apt run. It shows the plan, and asks once. Options are
    remembered, and running it again after a change of card brings that card's code back.

    \b
    Examples:
      debgen setup --dry-run
      debgen setup --yes --gpu MI210,MI300X
      debgen setup --all
      debgen setup --undo

    Exit status: 1 if you decline, 2 if it refuses or cannot finish. Run it again to finish.
    """
    choices = [bool(names or groups), all_gpus, detected]
    if sum(choices) > 1:
        raise click.UsageError("give either --detected, or --all, or --gpu and --group")
    if undo and (any(choices) or exclude or (keep_debug, local) != (None, None)):
        raise click.UsageError("--undo goes only with --dry-run and --yes")
    if not Apt().exists:
        remedy = "use `debgen slim --in-place` on the directory that holds the libraries"
        raise UserError("setup is for systems that apt manages", remedy=remedy)
    if not dry_run and os.geteuid() != 0:
        raise UserError("setup changes system files", remedy="use sudo, or look with --dry-run")
    if not dry_run:
        click.get_current_context().with_resource(actions.only_setup())
        fetching.restore_marks()

    record = setuprecord.read()
    base = _with_archmap(record.settings if record else SetupSettings())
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
    if all_gpus:
        settings = for_all(base)
    elif names or groups:
        chosen = [archmap.group(name.strip()).name for text in groups for name in text.split(",")]
        settings = for_named(archmap, base, named_gpus(archmap, names), chosen, survey)
    else:
        settings = for_machine(archmap, base, survey, os.environ)
    _set_up(archmap, record, settings, survey, dry_run, yes)


def _with_archmap(settings: SetupSettings) -> SetupSettings:
    if path := archmap_file():
        return replace(settings, archmap=os.path.abspath(path))
    if settings.archmap and not os.path.lexists(settings.archmap):
        say(f"{settings.archmap}, which --archmap once named, is gone. This uses debgen's own map.")
        return replace(settings, archmap=None)
    return settings


def _set_up(
    archmap: ArchMap,
    record: SetupRecord | None,
    settings: SetupSettings,
    survey: Survey,
    dry_run: bool,
    yes: bool,
) -> None:
    here = {gpu.isa: str(gpu) for gpu in survey.gpus}
    kept = [f"group {name}" for name in settings.groups]
    kept += [here.get(gpu, gpu) for gpu in settings.gpus]
    click.echo(f"Keep the code for: {', '.join(kept) or 'every GPU'}")
    scratch = _SCRATCH_OF_A_DRY_RUN if dry_run else None
    with ExitStack() as stack:
        planned = plan.for_setup(archmap, record, settings, stack, scratch, progress)
        _show(planned)
        _say_wrapped(
            f"Warning: that leaves out this machine's own {gpu}, so programs stop on it. To keep "
            "its code, run: sudo debgen setup --detected"
            for gpu in left_out(archmap, settings, survey)
        )
        if _is_as_recorded(record, settings) and not planned.has_changes:
            _conclude(archmap, settings, survey, "This machine is set up already")
            return
        _say_wrapped([" ".join(plan.cautions(settings, os.environ))])
        if not _agreed(dry_run, yes):
            return
        actions.set_up(archmap, settings, planned, click.echo, progress)
    _conclude(archmap, settings, survey, "Set up")


def _is_as_recorded(record: SetupRecord | None, settings: SetupSettings) -> bool:
    if record is None or record.undoing or record.loader_was_kept is None:
        return False
    return record.settings == settings and hook.is_installed() and loader.is_kept()


def _conclude(archmap: ArchMap, settings: SetupSettings, survey: Survey, outcome: str) -> None:
    """Packing cannot give a library code that it never had, so say where a GPU still fails."""
    local = settings.all_gpus or not settings.named
    gpus = survey.gpus if local else survey_names(archmap, settings.gpus).gpus
    suite = runtime.find_suite(archmap, "/")
    advice = advise(archmap, "/", gpus, os.environ, suite, local=local)
    if advice.lacking:
        isas = ", ".join(sorted({isa for _, isa in advice.lacking}))
        click.echo(f"{outcome}, but not every library works on {isas}:")
        for sentence in advice.sentences:
            click.echo(f"  {sentence}")
    else:
        click.echo(f"{outcome}. `debgen doctor` checks the result at any time.")


def _undo(archmap: ArchMap, record: SetupRecord | None, dry_run: bool, yes: bool) -> None:
    planned = plan.for_undo(archmap, record)
    has_hook = os.path.lexists(stamp.CONFIGURATION)
    if not (record or has_hook or planned.cut):
        click.echo("This machine is not set up, so there is nothing to undo.")
        return
    _show(planned)
    if has_hook:
        click.echo(f"Remove {stamp.CONFIGURATION}.")
    if _agreed(dry_run, yes):
        actions.undo(archmap, planned, click.echo)
        click.echo("Undone.")


def _show(planned: plan.SetupPlan) -> None:
    for line in plan.lines(planned):
        click.echo(line)
    _say_wrapped(planned.notes)


def _say_wrapped(paragraphs: Iterable[str]) -> None:
    for paragraph in paragraphs:
        say(wrap(paragraph, width=100))


def _agreed(dry_run: bool, yes: bool) -> bool:
    """Declining, or having no input to answer from, ends the command with status 1."""
    return not dry_run and (yes or click.confirm("Go ahead?", abort=True, err=True))
