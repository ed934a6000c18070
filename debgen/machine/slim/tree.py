"""Rehearse the slimming of a directory, or slim it into a copy."""

import os
import stat

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.formats import tree
from debgen.formats.model import Member
from debgen.formats.region import Region, open_region, same
from debgen.machine.slim import piprecord, verdict
from debgen.machine.slim.files import Slimmer, naming_errors
from debgen.packs.cut import verify
from debgen.packs.cut.sink import Sink

TreeEntries = list[tuple[Member, os.stat_result]]


def entries_of(root: str) -> TreeEntries:
    """Everything below `root`, but the unfinished output of other runs."""
    entries = []
    for member, status in tree.walk(root):
        if any(map(atomic.is_partial, member.path.split("/"))):
            continue
        if member.error:
            path = os.path.join(root, member.path)
            raise UserError(member.error, path=path, remedy=member.remedy)
        entries.append((member, status))
    return entries


def _remaining(entries: TreeEntries, slimmer: Slimmer) -> TreeEntries:
    entries = [(slimmer.named(member), status) for member, status in entries]
    going = slimmer.plan_removals([member for member, _ in entries])
    return [(member, status) for member, status in entries if member.path not in going]


def rehearse(root: str, entries: TreeEntries, slimmer: Slimmer) -> None:
    """A dry run, which fills the slimmer's tally."""
    members = [member for member, _ in _remaining(entries, slimmer)]
    done, total = 0, sum(member.size for member in members)
    for member in members:
        if member.kind == "file" and not slimmer.exclusions.covers(member.path):
            with open_region(os.path.join(root, member.path)) as region, naming_errors(member):
                slimmer.slim(member, region, Sink(None))
            done += member.size
            slimmer.progress(done, total)


def slim_copy(root: str, destination: str, slimmer: Slimmer) -> list[str]:
    entries = _remaining(entries_of(root), slimmer)
    done, total = 0, sum(member.size for member, _ in entries)
    with atomic.new_directory(destination) as top:
        for member, status in entries:
            _copy(root, top, member, status, slimmer)
            done += member.size
            slimmer.progress(done, total)
        notes = verdict.conclude(slimmer)
        _update_records(os.path.abspath(top), entries, slimmer)
        # Last, and from the inside out: a directory may be read-only, and filling it sets its time.
        for member, status in reversed(entries):
            if member.kind == "directory":
                source = os.path.join(root, member.path)
                atomic.copy_attributes(source, status, os.path.join(top, member.path))
        atomic.copy_attributes(root, os.stat(root), top)
    if os.path.exists(os.path.join(root, "pyvenv.cfg")):
        notes.append(
            "The scripts in bin/ still start the old environment: move the copy to its place, "
            "or use --in-place."
        )
    return notes


def _copy(root: str, top: str, member: Member, status: os.stat_result, slimmer: Slimmer) -> None:
    source, copy = os.path.join(root, member.path), os.path.join(top, member.path)
    if member.kind == "directory":
        os.mkdir(copy, 0o700)
        return
    if member.kind == "hardlink":
        os.link(os.path.join(top, member.link), copy)
        return
    if member.kind == "symlink":
        os.symlink(member.link, copy)
    elif member.kind == "other":
        os.mknod(copy, stat.S_IFMT(status.st_mode) | 0o600, status.st_rdev)
    else:
        with open_region(source) as region, open(copy, "xb+", buffering=0) as file:
            _copy_contents(member, region, Sink(file.fileno()), slimmer)
    atomic.copy_attributes(source, status, copy)


def _copy_contents(member: Member, region: Region, sink: Sink, slimmer: Slimmer) -> None:
    with naming_errors(member):
        if slimmer.slim(member, region, sink) is not None:
            return
    sink.copy(0, region)
    written = sink.finish(region.size)
    if member.named_target and not (written and same(region, written)):
        raise verify.mismatch(f"{member.path!r} differs")


def _update_records(top: str, entries: TreeEntries, slimmer: Slimmer) -> None:
    rewritten = slimmer.tally.new_sizes
    new_files, records = {}, []
    for member, status in entries:
        path = os.path.join(top, member.path)
        if member.path in rewritten or (member.kind == "hardlink" and member.link in rewritten):
            new_files[path] = path
        elif member.kind == "file" and piprecord.is_record(path):
            records.append((path, status))
    for record, status in records:
        for path, data in piprecord.installed_updates(record, top, new_files, slimmer).items():
            atomic.write_bytes(path, data)
            atomic.copy_attributes(record, status, path)
