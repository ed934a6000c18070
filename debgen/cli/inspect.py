"""debgen inspect"""

import json
import os
import sys

import click

from debgen.base.wording import printable
from debgen.check.inspect.inputs import InspectedPaths
from debgen.check.inspect.report import damage
from debgen.cli import gpus
from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.cli.progress import progress
from debgen.formats.model import Scan
from debgen.formats.scan import read_joined
from debgen.gpus.archmap import OVERRIDE
from debgen.gpus.override import override_note, overrides


@click.command("inspect")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path())
@click.option(
    "--gpu",
    "names",
    metavar="ID",
    multiple=True,
    help="Ask whether this GPU finds code: an ISA, PCI ID or product name. Repeatable.",
)
@click.option("--detected", is_flag=True, help="Ask that for each GPU of this machine.")
@gpus.sysfs_option
@click.option("--suite", metavar="NAME", help="Judge by this Debian suite's compiler and runtime.")
@click.option(
    "--quick", is_flag=True, help="Read headers only: forecast by typical ratios, and trust packs."
)
@click.option("--json", "json_output", is_flag=True, help="Print one JSON object.")
@remember_archmap
def command(
    paths: tuple[str, ...],
    names: tuple[str, ...],
    detected: bool,
    sysfs: str | None,
    suite: str | None,
    quick: bool,
    json_output: bool,
) -> None:
    """Show what GPU code a file holds, and whether a split would pay.

    PATH is a shared library, program, static archive, .hsaco or .co file, pack, .deb, wheel or
    directory. The packages of a library that is split into packs are judged together. ROCm
    need not be installed.

    \b
    Examples:
      debgen inspect librocsparse0_5.7.1-6_amd64.deb
      debgen inspect --gpu "RX 6700 XT" torch-*.whl

    Exit status: 1 if a GPU that was asked about lacks code, 2 if a file is damaged.
    """
    archmap = load_archmap()
    release = archmap.suite(suite) if suite is not None else None
    if suite is not None and (notice := archmap.suite_notice(suite)):
        say(notice)
    present = gpus.detected(archmap, detected, sysfs)
    if present and (forced := overrides(archmap, os.environ).get(OVERRIDE)):
        say(override_note(archmap, forced, present))
        present = [forced]
    asked = list(dict.fromkeys(gpus.named(archmap, names) + present))
    contents = {}
    for path in dict.fromkeys(paths):
        with progress(f"Reading {os.path.basename(path) or path}") as tell:
            scan = Scan(progress=tell, verify_packs=not quick, measure=not quick)
            contents[path] = read_joined(path, archmap, scan)
    inputs = InspectedPaths(archmap, contents, asked, release)

    if json_output:
        click.echo(json.dumps(inputs.as_json(), indent=2))
    else:
        click.echo(
            inputs.as_text("\N{FULL BLOCK}" if sys.stdout.encoding.lower() == "utf-8" else "#")
        )
    broken = damage(inputs.members)
    for each in broken:
        say(printable(f"debgen: {each.path}: {each.cause}; {each.remedy}"))
    if broken:
        sys.exit(2)
    if not inputs.serve_every_gpu():
        sys.exit(1)
