"""Change the machine: set it up, or undo that. All of it needs root.

Each step can be repeated, so after a failure or a kill the same command finishes the work. A
package that fails does not stop the others.
"""

import fcntl
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from debgen.base import atomic, names
from debgen.base.errors import UserError
from debgen.base.wording import amount
from debgen.formats.model import ProgressDisplay
from debgen.gpus.archmap import ArchMap
from debgen.machine import dpkg, marker, setuprecord
from debgen.machine.setup import cuts, fetching, hook, loader, plan, split, stamp, unsplit
from debgen.machine.setup.plan import SetupPlan
from debgen.machine.setup.unsplit import LeftWhole, Staged
from debgen.machine.setuprecord import SetupRecord, SetupSettings
from debgen.packs import packing

Say = Callable[[str], None]


class Busy(UserError):
    """Another run holds setup's lock."""


@contextmanager
def only_setup() -> Iterator[None]:
    """Hold setup's lock. Meanwhile what is written is for all to read, and for root to change."""

    def refuse() -> None:
        raise Busy("another `debgen setup` is at work", remedy="wait for it to end")

    umask = os.umask(0o022)
    try:
        with atomic.writing(stamp.STATE):
            os.makedirs(stamp.STATE, exist_ok=True)
        with atomic.locked(stamp.STATE, refuse):
            try:
                yield
            finally:
                with suppress(OSError):  # It is empty only if the machine is not set up.
                    os.rmdir(stamp.STATE)
    finally:
        os.umask(umask)


def set_up(
    archmap: ArchMap,
    settings: SetupSettings,
    planned: SetupPlan,
    say: Say,
    display: ProgressDisplay,
) -> None:
    record = replace(_record(archmap), settings=settings, packages=planned.cut, undoing=False)
    if record.loader_was_kept is None:
        record = replace(record, loader_was_kept=loader.is_kept())
    setuprecord.write(record)
    hook.install()
    stuck = _fetch(archmap, planned, say)
    loader.keep()
    with _dpkg_kept_out():
        record = replace(record, packages=cuts.on_disk(archmap, record))
        setuprecord.write(record)
        stuck += cuts.to_restore(archmap, record.packages, settings)
        unwritten = pack(archmap, record, settings, planned.staged, say, display)
    if stuck:
        raise _could_not_fetch(stuck)
    if unwritten:
        cause = f"{', '.join(unwritten)} could not be packed, and works as before"
        raise UserError(cause, remedy="free some space, and run this command again")


def undo(archmap: ArchMap, planned: SetupPlan, say: Say) -> None:
    """The hook goes last. Until then it packs nothing, and says that this is unfinished."""
    record = _record(archmap)
    unsplit.remove_leftovers(record.packages.values())
    record = replace(record, packages=planned.cut, undoing=True)
    setuprecord.write(record)
    hook.forget()
    stuck = _fetch(archmap, planned, say)
    stuck += [*planned.stuck, *cuts.on_disk(archmap, record)]
    if stuck:
        raise _could_not_fetch(stuck)
    if record.loader_was_kept is False:
        loader.release()
    hook.remove()
    os.unlink(os.path.join(unsplit.ROOT, setuprecord.PATH))
    atomic.remove_leftovers(stamp.STATE)


def _record(archmap: ArchMap) -> SetupRecord:
    """The stored one, or else a first one, which remembers the marker for --undo."""
    if record := setuprecord.read():
        return record
    earlier = marker.installed_marker(archmap, unsplit.ROOT)
    return SetupRecord(SetupSettings(), earlier_marker=earlier.kept if earlier else None)


def _fetch(archmap: ArchMap, planned: SetupPlan, say: Say) -> list[str]:
    """Let apt do its part. The result names the marker if that failed.

    Whether a package came back shows in its files, since apt also exits with 0 where it declines.
    """
    failed = []
    if planned.marker:
        try:
            split.carry_out(archmap, planned.marker)
        except UserError as error:
            say(plan.left_whole(names.MARKER_PACKAGE, error))
            failed.append(names.MARKER_PACKAGE)
    fetching.reinstall(planned.reinstalls)
    return failed


def _could_not_fetch(packages: list[str]) -> UserError:
    return UserError(
        f"apt could not bring back the code of {', '.join(dict.fromkeys(packages))}; "
        "the rest is done",
        remedy="run `apt update`, or put right what apt reports, and run this command again. "
        "If no source has the package, reinstall its .deb with `dpkg -i`, or remove it",
    )


def pack(
    archmap: ArchMap,
    record: SetupRecord,
    settings: SetupSettings,
    ready: Mapping[str, Staged],
    say: Say,
    display: ProgressDisplay,
) -> list[str]:
    """Pack every package that needs it, and name those that could not be written.

    Those that are `ready` come first, as they make room for the others.
    """
    entries = dict(record.packages)
    packages = cuts.to_pack(archmap, entries, settings)
    unwritten = []
    for package in sorted(packages, key=lambda package: package.qualified_name not in ready):
        name = package.qualified_name
        try:
            with ExitStack() as stack:
                staged = ready.get(name)
                if not (staged and staged.package == package and staged.is_fresh()):
                    staging = unsplit.staged(archmap, package, settings, entries.get(name), display)
                    staged = stack.enter_context(staging)
                if not (staged.packed.changes or name in entries):
                    continue
                # The record comes first, so that --undo knows of the cut even after a kill.
                entries[name] = staged.entry
                setuprecord.write(replace(record, packages=entries))
                packing.swap(Path(unsplit.ROOT), staged.directory, staged.packed)
        except UserError as error:
            say(plan.left_whole(name, error))
            if not isinstance(error, LeftWhole):
                unwritten.append(name)
            continue
        packed = staged.packed
        if packed.changes:
            say(f"Packed {name} from {amount(packed.size_before)} to {amount(packed.size_after)}.")
    return unwritten


@contextmanager
def _dpkg_kept_out() -> Iterator[None]:
    """Hold the lock that apt holds, or an upgrade could be overwritten by the old file's cut."""
    path = os.path.join(unsplit.ROOT, dpkg.DATABASE, "lock-frontend")
    with atomic.writing(path):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o640)
    with open(descriptor, "r+b") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            remedy = "wait for it to end, and run this command again"
            raise UserError("apt or dpkg is at work", remedy=remedy) from None
        yield
