"""Slim one input of any kind."""

import os
from contextlib import ExitStack
from typing import NamedTuple

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.formats.model import Member, Progress
from debgen.formats.region import Region, Spool, errors_in, open_region
from debgen.formats.scan import input_kind
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.machine.slim import destination, inplace, tree, verdict
from debgen.machine.slim.choice import Request
from debgen.machine.slim.deb import slim_deb
from debgen.machine.slim.destination import Destination
from debgen.machine.slim.files import Slimmer
from debgen.machine.slim.wheel import PIP_NOTE, slim_wheel
from debgen.packs.cut.sink import Sink


class SlimResult(NamedTuple):
    path: str | None
    before: int  # the size of all files, unpacked
    after: int
    kept: list[Target]
    dropped: list[Target]
    removed: list[str]  # whole files and links, relative to the input
    slimmed: list[str]  # the files that got smaller
    notes: list[str]

    @property
    def removed_files(self) -> int:
        return len(self.removed)


def slim(
    source: str,
    to: Destination,
    archmap: ArchMap,
    request: Request,
    progress: Progress | None = None,
) -> SlimResult:
    kind = input_kind(source)
    with errors_in(source), Spool() as spool, ExitStack() as stack:
        slimmer = Slimmer(archmap, request, spool, progress)
        path = destination.output_path(source, kind, to)
        notes = []
        if path and kind != "directory" and not to.in_place:
            notes = destination.check_replacement(path, to, archmap, slimmer.chooser)
        if to.dry_run or path is None:
            _dry_run(source, kind, slimmer)
            notes += _conclude(kind, slimmer)
        elif to.in_place and kind != "wheel":
            notes += _slim_in_place(os.path.realpath(source), kind, slimmer)
        else:
            stack.enter_context(atomic.parents_of(path))
            if kind == "directory":
                notes += tree.slim_copy(source, path, slimmer)
            else:
                notes += _slim_into_file(source, kind, path, to, slimmer)
    return _result(path, slimmer, notes)


def rehearse(
    source: str,
    to: Destination,
    archmap: ArchMap,
    request: Request,
    progress: Progress | None = None,
) -> SlimResult:
    """A dry run in which an input without GPU code is no error, but has nothing to gain."""
    kind = input_kind(source)
    with errors_in(source), Spool() as spool:
        slimmer = Slimmer(archmap, request, spool, progress)
        path = destination.output_path(source, kind, to)
        _dry_run(source, kind, slimmer)
        if not verdict.has_gpu_code(slimmer) and not slimmer.tally.removed:
            return _result(path, slimmer, [])
        notes = _conclude(kind, slimmer)
        gains = slimmer.tally.removed or slimmer.tally.shrunk
        if gains and path and kind != "directory" and not to.in_place:
            notes += destination.check_replacement(path, to, archmap, slimmer.chooser)
    return _result(path, slimmer, notes)


def _result(path: str | None, slimmer: Slimmer, notes: list[str]) -> SlimResult:
    tally = slimmer.tally
    return SlimResult(
        path=path,
        before=tally.before,
        after=tally.after,
        kept=slimmer.kept_targets(),
        dropped=slimmer.dropped_targets(),
        removed=tally.removed_files,
        slimmed=sorted(tally.shrunk),
        notes=notes,
    )


def _dry_run(source: str, kind: str, slimmer: Slimmer) -> None:
    if kind == "directory":
        tree.rehearse(source, tree.entries_of(source), slimmer)
        return
    with open_region(source) as region:
        if kind == "deb":
            slim_deb(region, None, None, slimmer, None)
        elif kind == "wheel":
            slim_wheel(region, None, None, slimmer)
        else:
            _slim_binary(os.path.basename(source), region, Sink(None), slimmer)


def _conclude(kind: str, slimmer: Slimmer) -> list[str]:
    if kind == "file" and any(member.stub for member in slimmer.tally.evidence.values()):
        raise UserError(
            "its GPU code is in packs, and not in this file",
            remedy="slim the directory or package that holds both",
        )
    if kind == "file" and not slimmer.tally.new_sizes:
        raise UserError(
            "it has no bundles that can be slimmed",
            remedy="name a linked HIP library or program; `debgen inspect` shows what this holds",
        )
    return verdict.conclude(slimmer) + ([PIP_NOTE] if kind == "wheel" else [])


def _slim_in_place(source: str, kind: str, slimmer: Slimmer) -> list[str]:
    """Nothing changes until a dry run has found nothing to refuse."""
    root = source if kind == "directory" else os.path.dirname(source)
    with atomic.locked(root):
        if kind == "directory":
            entries = tree.entries_of(root)
            tree.rehearse(root, entries, slimmer)
        else:
            status = os.stat(source)
            entries = [(Member(os.path.basename(source), "file", status.st_size), status)]
            _dry_run(source, kind, slimmer)
        notes = _conclude(kind, slimmer)
        for cause in slimmer.exclusions.unused():
            raise UserError(cause, remedy="write it relative to the input, or leave it out")
        return notes + inplace.apply(root, entries, slimmer)


def _slim_into_file(
    source: str, kind: str, path: str, to: Destination, slimmer: Slimmer
) -> list[str]:
    status = os.stat(source)
    mode = status.st_mode & 0o777 if kind == "file" else 0o666
    scratch = os.path.dirname(path) or "."
    with open_region(source) as region, atomic.new_file(path, mode) as descriptor:
        if kind == "deb":
            slim_deb(region, descriptor, scratch, slimmer, to.compression)
        elif kind == "wheel":
            slim_wheel(region, descriptor, scratch, slimmer)
        else:
            _slim_binary(os.path.basename(source), region, Sink(descriptor), slimmer)
        notes = _conclude(kind, slimmer)
        if to.in_place:
            atomic.copy_attributes(source, status, descriptor)
            notes += inplace.linked_elsewhere(status.st_nlink > 1)
    return notes


def _slim_binary(name: str, region: Region, sink: Sink, slimmer: Slimmer) -> None:
    member = Member(name, "file", region.size)
    slimmer.tally.before = region.size
    sink.watch(lambda done: slimmer.progress(done, 0))
    slimmer.slim(member, region, sink)
