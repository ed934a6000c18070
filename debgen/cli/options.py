"""What the commands share: --archmap, and messages on standard error."""

import click

from debgen.gpus import archmap

ARCHMAP_KEY = "debgen.archmap"  # where click's context keeps the value of --archmap


def _remember(ctx: click.Context, _option: click.Parameter, value: str | None) -> None:
    if value is not None:
        ctx.meta[ARCHMAP_KEY] = value


# Accepted before and after the command's name.
remember_archmap = click.option(
    "--archmap",
    metavar="FILE",
    type=click.Path(),
    expose_value=False,
    callback=_remember,
    help="Use this architecture map in place of the built-in one.",
)


def archmap_file() -> str | None:
    """The value of --archmap, if it was given."""
    path: str | None = click.get_current_context().meta.get(ARCHMAP_KEY)
    return path


def load_archmap() -> archmap.ArchMap:
    return archmap.load(archmap_file())


def say(message: str) -> None:
    """A message for the person, apart from the results on standard output."""
    click.echo(message, err=True)
