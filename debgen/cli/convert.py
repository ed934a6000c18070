"""debgen convert."""

import json
import sys
from pathlib import Path

import click

from debgen.base.errors import UserError
from debgen.base.wording import printable
from debgen.cli import gpus as gpu_options
from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.cli.progress import progress
from debgen.gpus.archmap import ArchMap
from debgen.repository import job, summary
from debgen.repository.plan import ConvertRequest


@click.command("convert")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=click.Path())
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    required=True,
    type=click.Path(path_type=Path),
    help="The repository: a new or empty directory, or one that convert made.",
)
@click.option("--suite", metavar="SUITE", help="Fetch from this suite, not this machine's sources.")
@click.option(
    "--gpu",
    "gpus",
    metavar="NAME",
    multiple=True,
    help="Make only the packages that this GPU needs. May be repeated.",
)
@click.option(
    "--group",
    "groups",
    metavar="GROUP",
    multiple=True,
    help='Make only the packages of this group. May be repeated; "all" lifts the limit.',
)
@click.option(
    "--split/--no-split", default=None, help="Make a package for each group, or one for all GPUs."
)
@click.option(
    "--keep-debug/--no-keep-debug", default=None, help="Leave GPU debug information in the packs."
)
@click.option(
    "--dbgsym/--no-dbgsym", default=None, help="Put it in -dbgsym packages, or discard it."
)
@click.option(
    "--compress/--no-compress", default=None, help="Plain packs can be shared by processes."
)
@click.option("--sign", metavar="KEY", help="Sign the repository with this key of gpg's.")
@click.option(
    "--forget",
    metavar="PACKAGE",
    multiple=True,
    help="Take an earlier input out of the repository.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--dry-run", is_flag=True, help="Say what would be done; fetch only apt's lists.")
@remember_archmap
def command(
    inputs: tuple[str, ...], output: Path, suite: str | None, gpus: tuple[str, ...],
    groups: tuple[str, ...], sign: str | None, forget: tuple[str, ...], as_json: bool,
    dry_run: bool, **switches: bool | None,
) -> None:  # fmt: skip
    """Turn finished packages into an apt repository of split ones.

    An INPUT is a .deb, a .changes file, or the name of a library or an application, which apt
    fetches together with the dependencies that hold GPU code. Nothing is rebuilt, nothing in an
    input is run, and root is not needed.

    The repository remembers its inputs and options. With no INPUT, convert takes in the new
    versions. The defaults are --split, --no-keep-debug, --dbgsym and --compress.

    Exit status: 1 if there is no GPU code to convert. It is 2 if a refresh finds that an input
    is gone or has changed; the others are still refreshed.

    \b
    Examples:
      debgen convert librocsolver0 -o /srv/rocm
      debgen convert --suite sid --gpu "RX 7900 XT" llama.cpp -o repo
      debgen convert ../rocrand_*.changes -o preview
      debgen convert -o /srv/rocm
    """
    archmap = load_archmap()
    options: dict[str, object] = {name: on for name, on in switches.items() if on is not None}
    if groups or gpus:
        if switches["split"] is False:
            raise click.UsageError("--no-split and a choice of GPUs exclude each other")
        options |= {"split": True, "only_groups": _only_groups(archmap, groups, gpus)}
    request = ConvertRequest(
        inputs, output, options, forget, suite and suite.lower(), sign, dry_run
    )
    result = job.convert(request, archmap, lambda line: say(printable(line)), progress)
    if as_json:
        click.echo(json.dumps(summary.as_json(result, output), indent=2))
    else:
        for name in forget:
            click.echo(f"{name} {'would be' if dry_run else 'is'} no longer an input.")
        for line in summary.lines(result, dry_run):
            click.echo(line)
        # A mere refresh changes nothing in how machines use the repository.
        if result.is_usable and (inputs or sign) and not dry_run:
            click.echo("\n".join(summary.how_to_use(output, signed=bool(result.key))))
    for problem in result.problems:
        say(printable(f"debgen: {problem}"))
    if result.problems:
        sys.exit(2)
    if not result.is_usable and not forget:
        say("Nothing was converted.")
        sys.exit(1)


def _only_groups(
    archmap: ArchMap, groups: tuple[str, ...], gpus: tuple[str, ...]
) -> tuple[str, ...]:
    """Empty if all are wanted."""
    words = [word for group in groups for word in group.replace(",", " ").split()]
    if "all" in words:
        return ()
    chosen = {archmap.group(word).name for word in words}
    for target in gpu_options.named(archmap, gpus):
        group = archmap.group_of(target.processor)
        if group is None:
            raise UserError(f"{target.processor} is in no group", remedy="leave out --gpu")
        chosen.add(group.name)
    return tuple(sorted(chosen))
