"""debgen targets"""

import sys
from typing import NoReturn

import click

from debgen.cli.gpus import named
from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.formats.target_id import Target
from debgen.gpus import targets
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.sysfs import read_machine

FORMATS = ("table", "list", "cmake", "hipcc", "pytorch", "spack", "json")


@click.command("targets", short_help="Print the groups and their ISAs, also for a build system.")
@click.argument("groups", metavar="[GROUP]...", nargs=-1)
@click.option(
    "--format", "form", type=click.Choice(FORMATS, case_sensitive=False), default="table",
    metavar="FORMAT", help=f"One of {', '.join(FORMATS)}. The default is table.",
)  # fmt: skip
@click.option("--detected", is_flag=True, help="Take the ISAs of this machine's GPUs.")
@click.option(
    "--sysfs", metavar="DIR", type=click.Path(), help="Like --detected, with DIR as /sys."
)
@click.option(
    "--gpu", "gpus", metavar="ID", multiple=True,
    help="Take this GPU: an ISA, PCI ID or product name. Repeatable.",
)  # fmt: skip
@click.option(
    "--suite", metavar="NAME", help="Keep only what this Debian release's hipcc compiles."
)
@remember_archmap
def command(
    groups: tuple[str, ...],
    form: str,
    detected: bool,
    sysfs: str | None,
    gpus: tuple[str, ...],
    suite: str | None,
) -> None:
    """Print the ISAs of each GROUP, of all groups, or of a machine.

    An empty list is never printed, since hipcc would silently build for a default GPU.

    \b
    Examples:
      debgen targets
      cmake -DGPU_TARGETS="$(debgen targets gfx10 --suite trixie --format cmake)" .
      hipcc $(debgen targets --detected --format hipcc) saxpy.hip

    Exit status: 1 if the list would be empty, 3 if a GPU of the machine is unknown.
    """
    detected = detected or sysfs is not None
    if bool(groups) + detected + bool(gpus) > 1:
        raise click.UsageError("give only one of GROUP, --detected and --gpu")
    archmap = load_archmap()
    limit = None if suite is None else archmap.suite(suite)
    if detected:
        chosen = [Target(isa) for isa in _detected(archmap, sysfs)]
    elif gpus:
        chosen = named(archmap, gpus)
    else:
        asked = [archmap.group(name) for name in groups] or archmap.default_groups
        chosen = [Target(isa) for group in asked for isa in group.isas]
    chosen = targets.combinable(chosen)
    if limit:
        chosen = _compiled_by(limit, chosen)
    click.echo(targets.render(archmap, chosen, form))


def _compiled_by(suite: Suite, chosen: list[Target]) -> list[Target]:
    kept = [target for target in chosen if target.processor in suite.compiles]
    dropped = " ".join(str(target) for target in chosen if target not in kept)
    if not kept:
        _fail(f"{suite.name}'s hipcc compiles none of {dropped}", 1)
    if dropped:
        say(f"debgen: left out, since {suite.name}'s hipcc lacks them: {dropped}")
    return kept


def _fail(message: str, status: int) -> NoReturn:
    say(f"debgen: {message}")
    sys.exit(status)


def _detected(archmap: ArchMap, sysfs: str | None) -> list[str]:
    survey = read_machine(archmap, sysfs)
    if survey.doubt:
        _fail(survey.doubt, 3)
    isas = []
    for gpu in survey.gpus:
        if gpu.unknown and not gpu.vfio:
            _fail(f"cannot tell the ISA of {gpu}; `debgen detect` says more", 3)
        if gpu.isa and archmap.group_of(gpu.isa):
            isas.append(gpu.isa)
        else:
            say(f"debgen: left out, since it is in no group: {gpu}")
    return isas or _fail("found no AMD GPU to build for", 1)
