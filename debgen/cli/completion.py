"""Names from the architecture map for Tab completion."""

import copy
from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem

from debgen.base.errors import UserError
from debgen.gpus import archmap
from debgen.gpus.archmap import ArchMap

_Lister = Callable[[ArchMap], Iterable[str]]

# By an option's spelling or an argument's metavar, so that a new command needs no entry.
_LISTERS: dict[str, _Lister] = {
    "[GROUP]...": lambda known: known.groups,
    "--group": lambda known: known.groups,
    "--whole": lambda known: (group.name for group in known.groups.values() if group.joins),
    "--suite": lambda known: (name for suite in known.suites.values() for name in suite.names),
    "--isa": lambda known: known.isas,
    "ID": lambda known: known.isas,
}


def with_names(command: click.Command) -> click.Command:
    """A copy of the command whose parameters offer groups, suites and ISAs."""
    command = copy.copy(command)
    command.params = [_with_names(parameter) for parameter in command.params]
    return command


def _with_names(parameter: click.Parameter) -> click.Parameter:
    for key in (*parameter.opts, parameter.metavar):
        if key in _LISTERS:
            parameter = copy.copy(parameter)
            parameter.type = _Names(_LISTERS[key])
            break
    return parameter


class _Names(click.types.StringParamType):
    def __init__(self, lister: _Lister) -> None:
        self.lister = lister

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        try:
            names = self.lister(archmap.load(ctx.meta.get("debgen.gpus.archmap")))
        except UserError:
            return []
        return [CompletionItem(name) for name in names if name.startswith(incomplete.lower())]
