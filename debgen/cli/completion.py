"""Names from the architecture map for Tab completion."""

from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem

from debgen.base.errors import UserError
from debgen.cli.options import ARCHMAP_KEY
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


def offer_names(command: click.Command) -> None:
    """Make its parameters offer groups, suites and ISAs. Only for a process that completes."""
    for parameter in command.params:
        if keys := [key for key in (*parameter.opts, parameter.metavar) if key in _LISTERS]:
            parameter.type = _Names(_LISTERS[keys[0]])


class _Names(click.types.StringParamType):
    def __init__(self, lister: _Lister) -> None:
        self.lister = lister

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        try:
            names = self.lister(archmap.load(ctx.meta.get(ARCHMAP_KEY)))
        except UserError:
            return []
        return [CompletionItem(name) for name in names if name.startswith(incomplete.lower())]
