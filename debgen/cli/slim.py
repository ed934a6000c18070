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
from debgen.machine.slim.batch import InputResult
from debgen.machine.slim.choice import Request
from debgen.machine.slim.destination import Destination
from debgen.machine.slim.job import SlimResult, slim


@click.command("slim")
@click.argument("sources", metavar="INPUT...", nargs=-1, required=True, type=click.Path())
@click.option(
    "-o",
    "--output",
    metavar="OUTPUT",
    type=click.Path(readable=False),
    help="The new file or directory. A name that ends in / is a directory to put a file in.",
)
@click.option("--group", "groups", metavar="G", multiple=True, help="Keep this group. Repeatable.")
@click.option(
    "--isa",
    "--gpu",
    "names",
    metavar="A,B",
    multiple=True,
    help="Keep the code for these GPUs: ISAs, PCI IDs or product names. Repeatable.",
)
@click.option("--detected", is_flag=True, help="Keep the code for the GPUs in view here.")
@gpus.sysfs_option
@click.option("--in-place", is_flag=True, help="Replace the input.")
@click.option("-n", "--dry-run", is_flag=True, help="Show the saving and the files to delete.")
@click.option(
    "--allow-missing", is_flag=True, help="Go on if some files never had code for one of the GPUs."
)
@click.option(
    "--exclude", metavar="GLOB", multiple=True, help="Leave these paths as they are. Repeatable."
)
@click.option(
    "--compression",
    type=click.Choice(["xz", "zstd", "gzip", "none"], case_sensitive=False),
    help="How to compress a .deb. The default is as the input; zstd is far quicker than xz.",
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
    """Cut finished binaries down to the code for some GPUs.

    INPUT is a library, program, .deb, wheel, directory, or directory of wheels. The result runs on
    the stock HIP runtime. A .deb becomes NAME-slim, which installs in place of NAME; for the
    packages of this machine, `debgen setup` is better.

    \b
    Examples:
      debgen slim librocsparse0_5.7.1-6_amd64.deb --group gfx10 -o out/
      debgen slim librocsparse.so.0.1 --isa gfx1030,gfx1100 -o small.so
      debgen slim venv/ --detected --in-place
      debgen slim wheels/ --gpu MI300X -o slim-wheels/

    Exit status: 2 if it refuses, as when a GPU would have no code. Nothing is changed then.
    """
    if not (groups or names or detected):
        raise click.UsageError("say what to keep: --group, --isa or --detected")
    if output is not None and in_place:
        raise click.UsageError("give either -o or --in-place")
    if output == "" or not (output or in_place or dry_run):
        raise click.UsageError("say where the result goes: -o OUTPUT, --in-place or --dry-run")
    archmap = load_archmap()
    request = Request(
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

    several = len(sources) > 1 or batch.is_wheel_directory(sources[0])
    if several:
        results = batch.slim_all(sources, destination, archmap, request, progress)
    else:
        with progress(f"Slimming {os.path.basename(sources[0]) or sources[0]}") as tell:
            result = slim(sources[0], destination, archmap, request, tell)
        results = [InputResult(sources[0], result, skipped=False)]
    for item in results:
        if not item.skipped:
            item.result.notes.extend(_machine_notes(archmap, item.result, present))

    if not json_output:
        _show(results, dry_run)
    elif several:
        inputs = [{"input": r.source, "skipped": r.skipped, **_fields(r, dry_run)} for r in results]
        click.echo(json.dumps({"inputs": inputs}, indent=2))
    else:
        click.echo(json.dumps(_fields(results[0], dry_run), indent=2))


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


def _machine_notes(archmap: ArchMap, result: SlimResult, present: Sequence[Gpu]) -> list[str]:
    lost = {t.processor for t in result.dropped} - {t.processor for t in result.kept}
    notes = [
        f"Warning: {name} is set, and asks for the {target} code that is dropped. "
        f"To use the result here, unset it or add --isa {target}."
        for name, target in overrides(archmap, os.environ).items()
        if target.processor in lost
    ]
    return notes + leftout.notes(archmap, present, result.kept, result.dropped, os.environ)


def _fields(item: InputResult, dry_run: bool) -> dict[str, Any]:
    result = item.result
    return {
        "path": None if item.skipped else result.path,
        "before": result.before,
        "after": result.after,
        "kept": list(map(str, result.kept)),
        "dropped": list(map(str, result.dropped)),
        "removed_files": result.removed_files,
        "removed": result.removed,
        "slimmed": result.slimmed,
        "notes": result.notes,
        "written": not (dry_run or item.skipped),
    }


def _show(results: Sequence[InputResult], dry_run: bool) -> None:
    said: set[str] = set()
    for source, result, skipped in results:
        if skipped:
            click.echo(f"{printable(source)}: skipped, as it has nothing to gain")
            continue
        saving = (result.before - result.after) / (result.before or 1)
        sizes = f"{amount(result.before)} to {amount(result.after)} ({saving:.0%} smaller)"
        if dry_run:
            click.echo(f"{printable(source)} would go from {sizes}")
        else:
            click.echo(f"{printable(result.path or source)}: {sizes}")
        click.echo(f"Kept: {', '.join(map(str, result.kept))}")
        files = f" ({counted(result.removed_files, 'data file')})" if result.removed else ""
        click.echo(f"Dropped: {', '.join(map(str, result.dropped)) or 'nothing'}{files}")
        if dry_run:
            for path in result.removed:
                click.echo(f"Would delete {printable(path)}")
        for note in result.notes:
            if note not in said:
                say(note)
        said.update(result.notes)
