"""Slim several inputs, or a directory of wheels. Those with nothing to gain are skipped."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.formats.model import Progress
from debgen.formats.region import open_region
from debgen.formats.scan import HEAD_SIZE, input_kind, is_binary
from debgen.gpus.archmap import ArchMap
from debgen.machine.slim import job
from debgen.machine.slim.choice import Request
from debgen.machine.slim.destination import Destination
from debgen.machine.slim.job import SlimResult
from debgen.packs.cut.sink import Sink

# Given a label, it shows the progress of one step.
ProgressDisplay = Callable[[str], AbstractContextManager[Progress | None]]


class InputResult(NamedTuple):
    source: str
    result: SlimResult
    skipped: bool


def is_wheel_directory(path: str) -> bool:
    """Whether it holds wheels and perhaps other downloads, and is no tree of installed files."""
    if not os.path.isdir(path):
        return False
    files = _entries(path)
    if not any(file.endswith(".whl") for file in files) or not all(map(os.path.isfile, files)):
        return False
    for file in files:
        with open_region(file) as region:
            if is_binary(region.peek(0, HEAD_SIZE)):
                return False
    return True


def _entries(directory: str) -> list[str]:
    names = sorted(name for name in os.listdir(directory) if not atomic.is_partial(name))
    return [os.path.join(directory, name) for name in names]


def slim_all(
    sources: Sequence[str],
    to: Destination,
    archmap: ArchMap,
    request: Request,
    display: ProgressDisplay,
) -> list[InputResult]:
    """Every input is rehearsed first, so that a refusal of the last leaves the first unchanged."""
    inputs, companions = _expanded(sources)
    rehearsed = []
    for source in inputs:
        with display(f"Reading {os.path.basename(source)}") as progress:
            result = job.rehearse(source, _destination_of(source, to), archmap, request, progress)
        rehearsed.append(InputResult(source, result, not (result.removed or result.slimmed)))
    _refuse_shared_outputs(rehearsed)
    if to.dry_run:
        return rehearsed

    results = []
    for item in rehearsed:
        if not item.skipped:
            with display(f"Slimming {os.path.basename(item.source)}") as progress:
                place = _destination_of(item.source, to)
                item = item._replace(
                    result=job.slim(item.source, place, archmap, request, progress)
                )
            companions.discard(item.source)
        results.append(item)
    if to.path:
        # A directory of wheels must stay complete, or pip cannot install from it.
        for file in sorted(companions):
            _copy(file, os.path.join(to.path, os.path.basename(file)))
    return results


def _expanded(sources: Sequence[str]) -> tuple[list[str], set[str]]:
    """The inputs, each once, and all the files of the directories of wheels."""
    inputs: dict[str, str] = {}
    companions: set[str] = set()
    for source in sources:
        found = [source]
        if is_wheel_directory(source):
            companions.update(_entries(source))
            found = [file for file in _entries(source) if file.endswith(".whl")]
        for path in found:
            inputs.setdefault(os.path.realpath(path), path)
    return list(inputs.values()), companions


def _destination_of(source: str, to: Destination) -> Destination:
    """With several inputs, -o names the directory for them all."""
    kind = input_kind(source)
    if kind != "deb":
        to = to._replace(compression=None)
    if to.path is None:
        return to
    if os.path.lexists(to.path) and not os.path.isdir(to.path):
        raise UserError("not a directory", path=to.path, remedy="several inputs need one")
    name = os.path.basename(os.path.abspath(source)) if kind == "directory" else ""
    return to._replace(path=os.path.join(to.path, name))


def _refuse_shared_outputs(items: Sequence[InputResult]) -> None:
    makers: dict[str, str] = {}
    for source, result, skipped in items:
        if result.path and not skipped and makers.setdefault(result.path, source) != source:
            cause = f"both {makers[result.path]} and {source} would be written here"
            raise UserError(cause, path=result.path, remedy="slim them into different directories")


def _copy(source: str, path: str) -> None:
    with atomic.parents_of(path), open_region(source) as region, atomic.new_file(path) as file:
        Sink(file).copy(0, region)
