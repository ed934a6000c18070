"""The command line. Each command is `command` in its own module, imported when it runs.

They share `options`, `gpus` (--gpu and --detected), `leftout` (GPUs that a cut leaves without
code), `progress` and `completion`.
"""

import importlib
import os
import signal
import sys
import traceback
from typing import NoReturn

import click

from debgen import __version__
from debgen.base.errors import UserError, suggest
from debgen.base.wording import printable
from debgen.cli.completion import offer_names
from debgen.cli.options import remember_archmap, say
from debgen.machine.setup import release_0_2

_BY_READER = {
    "To make ROCm smaller": ("setup", "slim", "convert"),
    "To find out what a GPU needs": ("detect", "doctor", "run"),
    "For package maintainers": ("inspect", "init", "generate", "check", "revert", "targets"),
}
COMMANDS = tuple(name for names in _BY_READER.values() for name in names)
# Where the nearest spelling would mislead: "lint" is closest to "init", which writes.
_SYNONYMS = {
    "lint": "check", "split": "init", "update": "generate", "merge": "revert", "list": "targets",
    "strip": "slim", "help": "--help", "version": "--version",
}  # fmt: skip
_BUG_REPORT = (
    f"debgen: internal error; this is a bug in debgen {__version__}. "
    "Please report it, with the command and the lines above."
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in _BY_READER.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            rows = [(n.ljust(width), c.short_help or "") for n, c in commands.items() if c]
            with formatter.section(title):
                formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # As click does from 8.2 on. Earlier ones exit with 0.
        if not args and not ctx.resilient_parsing:
            say(ctx.get_help())
            ctx.exit(2)
        try:
            return super().parse_args(ctx, args)
        except BrokenPipeError:
            raise _Stopped(signal.SIGPIPE) from None

    def invoke(self, ctx: click.Context) -> object:
        # click would turn a closed pipe into status 1, which here means "a negative answer".
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise _Stopped(signal.SIGPIPE) from None

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = importlib.import_module(f"debgen.cli.{cmd_name}").command
            # The whole first sentence, which click would cut to fit on one line.
            command.short_help = command.get_short_help_str(limit=200)
            if ctx.resilient_parsing:  # The shell asks for completions.
                offer_names(command)
            return command
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        meant = _SYNONYMS.get(cmd_name.lower())
        remedy = f'did you mean "{meant}"?' if meant else suggest(cmd_name, COMMANDS)
        ctx.fail(f'no command "{printable(cmd_name)}"; {remedy}')


@click.group("debgen", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="debgen", message="%(prog)s %(version)s")
@remember_archmap
def cli() -> None:
    """Make AMD's ROCm libraries small, and find the package that a GPU needs.

    `debgen COMMAND --help` explains a command. Results go to standard output, and messages to
    standard error.

    Exit status: 0 for success, 1 for a negative answer, 2 for bad usage or input, 3 if it cannot
    tell what a GPU is, 70 for a bug in debgen.

    \b
    Examples:
      debgen detect librocsparse0
      sudo debgen setup
      debgen init && dpkg-buildpackage -b
    """
    # pip runs no script on an upgrade, so this is the first chance to tell of the old hook.
    if release_0_2.has_its_hook() and click.get_current_context().invoked_subcommand != "setup":
        say(f"debgen: {release_0_2.NOTICE}")


class _Stopped(BaseException):
    """A signal, as an exception, so that unfinished output is cleaned up on the way out."""


def _stop(number: int, _frame: object) -> NoReturn:
    raise _Stopped(number)


def _die_of(number: int) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller, as with >&-
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        if hasattr(stream := getattr(sys, name), "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    _prepare_streams()
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    try:
        try:
            cli.main(prog_name="debgen", color=False if plain else None)
        finally:
            sys.stdout.flush()
    except _Stopped as stopped:
        _die_of(stopped.args[0])
    except BrokenPipeError:
        _die_of(signal.SIGPIPE)
    except UserError as error:
        print(printable(f"debgen: {error}"), file=sys.stderr)
    except OSError as error:
        cause = UserError(error.strerror or str(error), path=error.filename)
        print(printable(f"debgen: {cause}"), file=sys.stderr)
        # Python would try once more to write what a full disk refused, and then exit with 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except Exception:
        # Python's own status would be 1, which scripts take for a negative answer.
        traceback.print_exc()
        print(_BUG_REPORT, file=sys.stderr)
        sys.exit(os.EX_SOFTWARE)
    sys.exit(2)
