"""debgen run"""

import os
import re
import shlex
import signal
import sys

import click

from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.gpus.sysfs import read_machine
from debgen.machine import launch, runtime


@click.command(
    "run",
    short_help="Run a program on the GPUs that you choose.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("program", metavar="-- COMMAND [ARGUMENT]...", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--gpu", "numbers", metavar="N",
    help="The GPU's number among the visible ones, from 0, or several like 0,2. "
    "By default, the main GPU and all others of its ISA.",
)  # fmt: skip
@click.option("--print", "only_print", is_flag=True, help="Print the exports and run nothing.")
@click.option("--sysfs", metavar="DIR", type=click.Path(), help="Read DIR in place of /sys.")
@click.option(
    "--root", metavar="DIR", type=click.Path(), default="/",
    help="Look below DIR for installed packages.",
)  # fmt: skip
@remember_archmap
def command(
    program: tuple[str, ...], numbers: str | None, only_print: bool, sysfs: str | None, root: str
) -> None:
    """Run COMMAND with only the chosen GPUs visible.

    If one of them needs HSA_OVERRIDE_GFX_VERSION and you have not set it, it is set.

    COMMAND takes the place of this process, so it gets the signals. A ROCR_VISIBLE_DEVICES that
    is already set, as by Slurm, is narrowed and never widened.

    \b
    Examples:
      debgen run --gpu 1 -- python3 train.py
      eval "$(debgen run --gpu 1 --print)"

    Exit status: that of COMMAND, or 127 or 126 if it cannot be found or started; 1 if there is
    no AMD GPU.
    """
    if not program and not only_print:
        raise click.UsageError("give a command after --, or use --print")
    if numbers is not None and not re.fullmatch(r"[0-9]{1,6}(,[0-9]{1,6})*", numbers):
        raise click.UsageError("--gpu takes a number that `debgen detect` shows, like 1")
    archmap = load_archmap()
    survey = read_machine(archmap, sysfs)
    if not survey.gpus:
        say(f"debgen: {survey.doubt or 'found no AMD GPU to run on'}")
        sys.exit(1)
    suite = runtime.find_suite(archmap, root)
    wanted = [int(number) for number in numbers.split(",")] if numbers else []
    devices = launch.select_devices(archmap, survey.gpus, wanted, suite, os.environ, root)
    plan = launch.prepare(archmap, devices, suite, os.environ, root)
    for notice in plan.notices:
        say(f"debgen: {notice}")
    if only_print:
        for name, value in plan.variables.items():
            click.echo(os.fsencode(f"export {name}={shlex.quote(value)}"))
        return
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(program[0], program, {**os.environ, **plan.variables})
    except (OSError, ValueError) as error:
        say(f"debgen: cannot run {program[0]!r}: {getattr(error, 'strerror', 'no name')}")
        sys.exit(127 if isinstance(error, FileNotFoundError | ValueError) else 126)
