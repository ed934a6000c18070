"""debgen inspect"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.base.wording import amount, counted, printable
from debgen.check.inspect.extract import Extractor
from debgen.check.inspect.inputs import InspectedPaths
from debgen.check.inspect.report import damage
from debgen.cli import gpus
from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.cli.progress import progress
from debgen.formats.model import Contents, Scan
from debgen.formats.scan import read_joined
from debgen.formats.target_id import Target
from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.gpus.needs import reach
from debgen.gpus.override import override_note, overrides
from debgen.packs.table import worth_keeping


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
@click.option(
    "--extract",
    "directory",
    metavar="DIR",
    type=click.Path(),
    help="Write each code object into this new directory; with --gpu, only that GPU's.",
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
    directory: str | None,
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
      debgen inspect --extract kernels --gpu gfx1030 librocrand.so.1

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
    if directory is None:
        shows_forecast = json_output or not asked
        scan = Scan(verify_packs=not quick, measure=shows_forecast and not quick)
        contents = _read(paths, archmap, scan, reaching=bool(asked))
    else:
        contents = _extract(paths, archmap, asked, directory)
    inputs = InspectedPaths(archmap, contents, asked, release)

    if json_output:
        click.echo(json.dumps(inputs.as_json(), indent=2))
    elif directory is None or asked:
        block = "\N{FULL BLOCK}" if sys.stdout.encoding.lower() == "utf-8" else "#"
        click.echo(inputs.as_text(block))
    broken = damage(inputs.members)
    for each in broken:
        say(printable(f"debgen: {each.path}: {each.cause}; {each.remedy}"))
    if broken:
        sys.exit(2)
    if not inputs.serve_every_gpu():
        sys.exit(1)


def _read(
    paths: Sequence[str], archmap: ArchMap, scan: Scan, *, reaching: bool
) -> dict[str, Contents]:
    """Whether a GPU is served also depends on what the files reach outside the input."""
    read = reach.read if reaching else read_joined
    contents = {}
    for path in dict.fromkeys(paths):
        with progress(f"Reading {os.path.basename(path) or path}") as tell:
            contents[path] = read(path, archmap, scan._replace(progress=tell))
    return contents


def _extract(
    paths: Sequence[str], archmap: ArchMap, asked: Sequence[Target], directory: str
) -> dict[str, Contents]:
    """Read the inputs, and write their code objects out on the way."""

    def wanted(code: Target) -> bool:
        return not asked or bool(worth_keeping(archmap, [code], asked))

    place = os.path.abspath(directory)
    if os.path.lexists(place) and (not os.path.isdir(place) or os.listdir(place)):
        raise UserError("it exists already", path=directory, remedy="name a new directory")
    with atomic.parents_of(place), atomic.scratch_directory(place) as scratch:
        extractor = Extractor(Path(scratch, "code"), wanted)
        Path(scratch, "code").mkdir()
        scan = Scan(verify_packs=wanted, visit=extractor.visit)
        contents = _read(paths, archmap, scan, reaching=bool(asked))
        os.rename(Path(scratch, "code"), place)
    written = f"{counted(extractor.count, 'code object')}, {amount(extractor.size)}"
    say(printable(f"Wrote {written}, to {directory}"))
    return contents
