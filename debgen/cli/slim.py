"""debgen slim"""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from debgen.base.wording import amount, counted, printable
from debgen.cli import gpus, leftout
from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.cli.progress import progress
from debgen.formats.target_id import Target
from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.gpus.gpu import Gpu
from debgen.gpus.names import split_names
from debgen.gpus.override import override_note, overrides
from debgen.gpus.sysfs import read_machine
from debgen.machine.slim import batch
from debgen.machine.slim.choice import Request
from debgen.machine.slim.destination import Destination
from debgen.machine.slim.job import SlimResult
from debgen.repository import single


@click.command("slim")
@click.argument("sources", metavar="INPUT...", nargs=-1, required=True, type=click.Path())
@click.option(
    "-o",
    "--output",
    metavar="OUTPUT",
    type=click.Path(readable=False),
    help="The new file or directory. A name that ends in / is a directory to put a file in.",
)
@click.option(
    "--group", "groups", metavar="G", multiple=True, help="Keep only this group. Repeatable."
)
@click.option(
    "--isa",
    "--gpu",
    "names",
    metavar="A,B",
    multiple=True,
    help="Keep only the code for these GPUs: ISAs, PCI IDs or product names. Repeatable.",
)
@click.option("--detected", is_flag=True, help="Keep only the code for the GPUs in view.")
@gpus.sysfs_option
@click.option("--in-place", is_flag=True, help="Replace the input.")
@click.option("-n", "--dry-run", is_flag=True, help="Show the saving and the files to delete.")
@click.option(
    "--allow-missing", is_flag=True, help="Go on if some files never had code for one of the GPUs."
)
@click.option(
    "--exclude",
    metavar="PATTERN",
    multiple=True,
    help="Leave paths that hold this text, or match this pattern, as they are. Repeatable.",
)
@click.option(
    "--compression",
    type=click.Choice(["xz", "zstd", "gzip", "none"], case_sensitive=False),
    help="How to compress a .deb. The default is zstd, which is far quicker than xz.",
)
@click.option("--strip-debug", is_flag=True, help="Also drop the GPU code's debug information.")
@click.option("--force", is_flag=True, help="Replace a cut for other GPUs in the output directory.")
@click.option("--json", "json_output", is_flag=True, help="Print one JSON object.")
@remember_archmap
def command(
    sources: tuple[str, ...],
    output: str | None,
    groups: tuple[str, ...],
    names: tuple[str, ...],
    detected: bool,
    sysfs: str | None,
    in_place: bool,
    dry_run: bool,
    allow_missing: bool,
    exclude: tuple[str, ...],
    compression: str | None,
    strip_debug: bool,
    force: bool,
    json_output: bool,
) -> None:
    """Compress the GPU code in a wheel, a directory, a library or a .deb.

    The code of every GPU stays, unless you name some. Then a program that needs the code of
    another stops and says so. The result carries its own loader and runs on the stock HIP runtime,
    with no debgen installed. A .deb gets what `debgen convert` would make of it; for the packages
    of this machine, use `debgen setup`.

    \b
    Examples:
      debgen slim venv/ --in-place
      debgen slim venv/ --detected --in-place
      debgen slim wheels/ --gpu MI300X -o slim-wheels/
      debgen slim librocsparse.so.0.1 --isa gfx1030,gfx1100 -o small/
      debgen slim librocsparse0_5.7.1-6_amd64.deb --group gfx10 -o out/

    Exit status: 2 if it refuses, as when a GPU would have no code. Nothing is changed then.
    """
    if output is not None and in_place:
        raise click.UsageError("give either -o or --in-place")
    if output == "" or not (output or in_place or dry_run):
        raise click.UsageError("say where the result goes: -o OUTPUT, --in-place or --dry-run")
    archmap = load_archmap()
    request = Request(
        archmap,
        gpus=tuple(dict.fromkeys(named_gpus(archmap, names))),
        groups=tuple(dict.fromkeys(archmap.group(g.strip()) for t in groups for g in t.split(","))),
        allow_missing=allow_missing,
        exclude=exclude,
        strip_debug=strip_debug,
    )
    if detected:
        request = _with_detected(archmap, request, gpus.detected_gpus(archmap, sysfs, True))
    present = read_machine(archmap, sysfs or None).gpus
    destination = Destination(output, in_place, dry_run, compression, force)

    inputs = batch.Inputs.named(sources)
    said: list[str] = []

    def say_once(note: str) -> None:
        if note not in said:
            said.append(note)
            say(note)

    results = batch.slim_all(inputs, destination, request, single, progress, say_once)
    for result in results:
        if result.dropped:
            result.notes.extend(leftout.notes(archmap, present, result.kept, result.dropped))

    if json_output:
        click.echo(json.dumps(_as_json(results, dry_run, inputs.several), indent=2))
        return
    for result in results:
        if result.changed or (not inputs.several and (dry_run or result.path)):
            _show(result, dry_run)
        else:
            click.echo(f"{printable(result.source)}: skipped, as it has nothing to gain")
        for note in result.notes:
            say_once(note)


def named_gpus(archmap: ArchMap, texts: Sequence[str]) -> list[Target]:
    """A generic target stands for its members."""
    asked = list(split_names(texts))
    generics = [name for name in asked if name.lower() in archmap.generics]
    targets = gpus.named(archmap, [name for name in asked if name not in generics])
    return targets + [Target(isa) for name in generics for isa in archmap.members(name.lower())]


def _with_detected(archmap: ArchMap, request: Request, present: Sequence[Gpu]) -> Request:
    """Beside a card, an integrated GPU keeps what it had, but need not have had any."""
    targets = [gpu.target for gpu in present if gpu.target]
    needed = [gpu.target for gpu in present if gpu.target and not gpu.integrated] or targets
    forced = overrides(archmap, os.environ)
    if OVERRIDE in forced:
        needed = [forced[OVERRIDE]]
        say(override_note(archmap, forced[OVERRIDE], list(dict.fromkeys(targets))))
    required = tuple(dict.fromkeys([*request.gpus, *needed]))
    return replace(request, gpus=required, also=(*targets, *forced.values()))


def _as_json(results: Sequence[SlimResult], dry_run: bool, several: bool) -> dict[str, Any]:
    if not several:
        return _fields(results[0], dry_run)
    inputs = []
    for result in results:
        fields = _fields(result if result.changed else result._replace(path=None), dry_run)
        inputs.append({"input": result.source, "skipped": not result.changed, **fields})
    return {"inputs": inputs}


def _fields(result: SlimResult, dry_run: bool) -> dict[str, Any]:
    return {
        "path": result.path,
        "before": result.before,
        "after": result.after,
        "kept": list(map(str, result.kept)),
        "dropped": list(map(str, result.dropped)),
        "removed_files": len(result.removed),
        "removed": result.removed,
        "slimmed": result.slimmed,
        "notes": result.notes,
        "written": result.path is not None and not dry_run,
    }


def _show(result: SlimResult, dry_run: bool) -> None:
    change = (result.after - result.before) / (result.before or 1)
    share = f"{abs(change):.0%} {'larger' if change > 0 else 'smaller'}"
    sizes = f"{amount(result.before)} to {amount(result.after)} ({share})"
    if dry_run:
        click.echo(f"{printable(result.source)} would go from {sizes}")
    else:
        click.echo(f"{printable(result.path or result.source)}: {sizes}")
    click.echo(f"Kept: {', '.join(map(str, result.kept)) or 'nothing'}")
    files = f" ({counted(len(result.removed), 'data file')})" if result.removed else ""
    click.echo(f"Dropped: {', '.join(map(str, result.dropped)) or 'nothing'}{files}")
    if dry_run:
        for path in result.removed:
            click.echo(f"Would delete {printable(path)}")
