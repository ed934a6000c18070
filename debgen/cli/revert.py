"""debgen revert"""

from pathlib import Path

import click

from debgen.cli.generate import show_diff
from debgen.cli.options import archmap_file, remember_archmap, say
from debgen.source import revert, sync
from debgen.source.tree import editing, find_root


@click.command("revert")
@click.argument("directory", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@click.option("--diff", is_flag=True, help="Print the changes as a patch, and write nothing.")
@click.option("--force", is_flag=True, help="Remove generated text that was edited by hand.")
@remember_archmap
def command(directory: Path, diff: bool, force: bool) -> None:
    """Go back to a single package.

    A split that was never released leaves no trace. After a released one, the groups stay as
    transitional packages, so that an upgrade brings their users back.

    DIR is the source tree or a directory in it; the default is the current one.

    \b
    Example:
      debgen revert
    """
    with editing(find_root(directory), say, read_only=diff) as tree:
        outcome = revert.revert(tree, archmap_file())
        if diff:
            show_diff(tree)
            return
        if outcome.edited and not force:
            raise sync.refuse(outcome.edited)
        tree.commit()
    if outcome.transitional:
        say(f"Merged. Now transitional: {', '.join(outcome.transitional)}.")
        say("No trip through NEW. Drop them and any preinst after the next stable release.")
    elif outcome.was_released:
        say("The GPU code stays in the linked files again. No trip through NEW.")
    else:
        say("Merged. The split was never released, so nothing is left of it.")
