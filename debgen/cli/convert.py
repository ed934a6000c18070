"""debgen convert."""

import json
import sys
from pathlib import Path

import click

from debgen.base import names
from debgen.base.wording import printable
from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.cli.progress import progress
from debgen.repository import job, summary
from debgen.repository.splitting import ConvertOptions


@click.command("convert")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path())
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
    "--group",
    "groups",
    metavar="GROUP",
    multiple=True,
    help="Make the packages of this group only. May be repeated.",
)
@click.option("--no-split", is_flag=True, help="Keep the packs of all GPUs in the one package.")
@click.option("--keep-debug", is_flag=True, help="Leave the GPU debug information in the packs.")
@click.option("--no-dbgsym", is_flag=True, help="Discard the GPU debug information.")
@click.option("--no-compress", is_flag=True, help="Write plain packs, which processes can share.")
@click.option("--sign", metavar="KEY", help="Sign the repository with this key of gpg's.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--dry-run", is_flag=True, help="Say what would be done; fetch only apt's lists.")
@remember_archmap
def command(
    inputs: tuple[str, ...], output: Path, suite: str | None, groups: tuple[str, ...],
    no_split: bool, keep_debug: bool, no_dbgsym: bool, no_compress: bool, sign: str | None,
    as_json: bool, dry_run: bool,
) -> None:  # fmt: skip
    """Turn finished packages into an apt repository of split ones.

    An INPUT is a .deb, a .changes file, or the name of a package, which apt fetches together with
    the dependencies that hold GPU code. Nothing is rebuilt, nothing in an input is run, and root
    is not needed. Run it again to take in new versions: it does only what has changed.

    Exit status: 1 if there is no GPU code to convert.

    \b
    Examples:
      debgen convert librocsolver0 -o /srv/rocm
      debgen convert --suite sid --group gfx11 libggml0-backend-hip -o repo
      debgen convert ../rocrand_*.changes -o preview
    """
    if groups and no_split:
        raise click.UsageError("--group and --no-split exclude each other")
    archmap = load_archmap()
    words = [word for group in groups for word in group.replace(",", " ").split()]
    only_groups = tuple(sorted({archmap.group(word).name for word in words}))
    options = ConvertOptions(
        split=not no_split, only_groups=only_groups, keep_debug=keep_debug,
        dbgsym=not (no_dbgsym or keep_debug), compress=not no_compress,
    )  # fmt: skip
    request = job.ConvertRequest(inputs, output, options, suite and suite.lower(), sign, dry_run)
    terminal = job.Terminal(lambda line: say(printable(line)), progress)
    result = job.convert(request, archmap, terminal)
    if as_json:
        click.echo(json.dumps(summary.as_json(result, output), indent=2))
    else:
        for line in summary.lines(result, output, dry_run):
            click.echo(line)
    if not result.is_usable:
        say("Nothing was converted.")
        sys.exit(1)
    if only_groups and not dry_run:
        say(
            "So that no other GPU loses its code, apt upgrade moves over only a machine that has"
            f" {names.MARKER_PACKAGE} for these groups."
            f" Elsewhere, install LIBRARY-{only_groups[0]}."
        )
