"""debgen check"""

import sys

import click

from debgen.check import manual, output, run
from debgen.check.inputs import Options
from debgen.check.rule import SEVERITIES
from debgen.check.rules import RULES
from debgen.cli.options import archmap_file, load_archmap, remember_archmap, say
from debgen.cli.progress import progress
from debgen.gpus.archmap import release_of


@click.command("check")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())
@click.option("--json", "json_output", is_flag=True, help="Print one JSON object.")
@click.option("--junit", is_flag=True, help="Print JUnit XML, with one test case for each tag.")
@click.option(
    "--fail-on",
    type=click.Choice([*SEVERITIES, "none"], case_sensitive=False),
    default="error",
    show_default=True,
    help="Exit 1 on a finding of this severity or a higher one.",
)
@click.option(
    "--archive",
    "archives",
    metavar="PACKAGES_FILE",
    multiple=True,
    type=click.Path(),
    help="Compare with this Packages file in place of apt's lists. Repeatable.",
)
@click.option("--suite", metavar="NAME", help="Judge by this suite, whatever the changelog says.")
@click.option("--lintian", is_flag=True, help="Run lintian too, and add its findings.")
@click.option(
    "--overrides",
    metavar="FILE",
    type=click.Path(),
    help="Read overrides from this file in place of debian/debgen-overrides.",
)
@click.option(
    "-v", "--verbose", is_flag=True, help="Show overridden findings and all skipped tags."
)
@click.option("--explain", metavar="TAG", help="Print a tag's reason, fix and authority, and exit.")
@click.option("--list-tags", is_flag=True, help="Print every tag with its severity, and exit.")
@remember_archmap
def command(
    paths: tuple[str, ...],
    json_output: bool,
    junit: bool,
    fail_on: str,
    archives: tuple[str, ...],
    suite: str | None,
    lintian: bool,
    overrides: str | None,
    verbose: bool,
    explain: str | None,
    list_tags: bool,
) -> None:
    """Find what a NEW reviewer or a user's GPU would, before the upload.

    PATH is a source tree (the default is the current one), a .dsc, a .changes, a .deb or a
    directory of .debs. The packages may be split by debgen, by hand, or not at all.

    \b
    Examples:
      debgen check
      debgen check --lintian ../rocsparse_6.4.3-4_amd64.changes
      debgen check --explain bundle-lacks-isa

    Exit status: 1 if there is an error (see --fail-on), 2 if an input cannot be read.
    """
    if json_output and junit:
        raise click.UsageError("--json and --junit both print to standard output; choose one")
    if explain is not None:
        click.echo(manual.explain(manual.find(explain)))
        return
    if list_tags:
        click.echo("\n".join(f"{rule.severity:8}{tag}" for tag, rule in sorted(RULES.items())))
        return
    archmap = load_archmap()
    if suite is not None:
        archmap.suite(suite)  # An unknown name is bad usage.
    options = Options(
        archmap=archmap,
        archmap_path=archmap_file(),
        suite=None if suite is None else release_of(suite),
        archives=archives,
        overrides=overrides,
        lintian=lintian,
        progress=progress,
    )
    report = run.check(paths or (".",), options)
    level = next((severity for severity in SEVERITIES if severity == fail_on), None)
    if json_output:
        click.echo(output.as_json(report))
    elif junit:
        click.echo(output.as_junit(report, level))
    else:
        for line in output.text(report, verbose=verbose):
            click.echo(line)
        say(output.summary(report))
    if output.failing(report, level):
        sys.exit(1)
