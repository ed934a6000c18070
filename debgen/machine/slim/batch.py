"""Slim all the inputs of one command. Of several, those with nothing to gain are skipped."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Protocol

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.formats.model import ProgressDisplay
from debgen.formats.region import open_region
from debgen.formats.scan import HEAD_SIZE, input_kind, is_binary
from debgen.machine.slim import job
from debgen.machine.slim.choice import Request
from debgen.machine.slim.destination import Destination
from debgen.machine.slim.job import SlimResult
from debgen.machine.slim.plan import Plan, plan


class DebWriter(Protocol):
    """Packages are written by convert, which is a layer above this one."""

    def file_name(self, source: str) -> str: ...

    def slim(self, plan: Plan, display: ProgressDisplay) -> SlimResult: ...


class Inputs(NamedTuple):
    sources: list[str]
    # All the files of the directories of wheels. pip can install only from a complete one.
    companions: list[str]
    several: bool  # -o then names a directory for them all

    @classmethod
    def named(cls, arguments: Sequence[str]) -> "Inputs":
        sources: dict[str, str] = {}  # by real path, so that each comes once
        companions = []
        for argument in arguments:
            files = _files_of_wheel_directory(argument)
            companions += files
            for path in [file for file in files if file.endswith(".whl")] or [argument]:
                sources.setdefault(os.path.realpath(path), path)
        return cls(list(sources.values()), companions, len(arguments) > 1 or bool(companions))


def _files_of_wheel_directory(path: str) -> list[str]:
    """Its files, if it holds wheels and perhaps other downloads, and no installed files."""
    if not os.path.isdir(path):
        return []
    names = sorted(name for name in os.listdir(path) if not atomic.is_partial(name))
    files = [os.path.join(path, name) for name in names]
    if not any(file.endswith(".whl") for file in files) or not all(map(os.path.isfile, files)):
        return []
    for file in files:
        with open_region(file) as region:
            if is_binary(region.peek(0, HEAD_SIZE)):
                return []
    return files


def slim_all(
    inputs: Inputs,
    to: Destination,
    request: Request,
    debs: DebWriter,
    display: ProgressDisplay,
    say: Callable[[str], None],
) -> list[SlimResult]:
    """Every input is read first, so that a refusal of the last leaves the first unchanged."""
    copies = {}  # from each companion to its place
    if to.path:
        copies = {file: os.path.join(to.path, os.path.basename(file)) for file in inputs.companions}
    with _locked(inputs.sources if to.in_place and not to.dry_run else []):
        plans = []
        for source in inputs.sources:
            place = _destination_among_others(source, to) if inputs.several else to
            with display(f"Reading {os.path.basename(source.rstrip('/'))}") as progress:
                plans.append(plan(source, place, request, debs.file_name, progress))
        if not inputs.several and not plans[0].has_gpu_code:
            cause = "there is no AMD GPU code to slim"
            raise UserError(cause, path=inputs.sources[0], remedy="name a ROCm library")
        _refuse_shared_outputs(plans, copies)
        for each in plans:
            for warning in each.warnings:
                say(warning)

        results = []
        for each in plans:
            if not each.has_gpu_code:
                results.append(job.result_of(each, []))
            elif each.kind == "deb":
                results.append(debs.slim(each, display))
            else:
                results.append(job.slim(each, display, even_unchanged=not inputs.several))
    if not to.dry_run:
        changed = {_entry(result.source) for result in results if result.changed}
        for file, path in copies.items():
            if _entry(file) not in changed:
                job.copy_whole(file, path)
    return results


@contextmanager
def _locked(sources: Sequence[str]) -> Iterator[None]:
    """In one order for all runs, so that no two wait for each other."""
    paths = map(os.path.realpath, sources)
    directories = {path if os.path.isdir(path) else os.path.dirname(path) for path in paths}
    with ExitStack() as locks:
        for directory in sorted(filter(os.path.isdir, directories)):
            locks.enter_context(atomic.locked(directory))
        yield


def _destination_among_others(source: str, to: Destination) -> Destination:
    kind = input_kind(source)
    if kind != "deb":
        to = to._replace(compression=None)
    if to.path is None:
        return to
    if os.path.lexists(to.path) and not os.path.isdir(to.path):
        raise UserError("not a directory", path=to.path, remedy="several inputs need one")
    name = os.path.basename(os.path.abspath(source)) if kind == "directory" else ""
    return to._replace(path=os.path.join(to.path, name))


def _entry(path: str) -> str:
    """One spelling for each name in a directory. A link to a wheel is a name of its own."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _refuse_shared_outputs(plans: Sequence[Plan], copies: Mapping[str, str]) -> None:
    for each in plans:
        if not each.path or not each.has_gpu_code:
            continue
        makers = [other.source for other in plans if other.path == each.path and other.has_gpu_code]
        makers += [file for file, path in copies.items() if path == each.path]
        if rivals := [maker for maker in makers if _entry(maker) != _entry(each.source)]:
            cause = f"both {each.source} and {rivals[0]} would be written here"
            raise UserError(cause, path=each.path, remedy="slim them into different directories")
