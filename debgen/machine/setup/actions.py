"""Change the machine: set it up, undo that, or catch up after apt. All of it needs root.

Each step can be repeated, so after a failure or a kill the same command finishes the work.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.base.wording import MISSING_CODE_SYMPTOM, amount
from debgen.gpus import archmap as archmaps
from debgen.gpus import sysfs
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Survey
from debgen.machine import dpkg, setuprecord
from debgen.machine.dpkg import InstalledPackage
from debgen.machine.setup import fetching, hook, plan, split, unsplit
from debgen.machine.setup.settings import newcomers, request_for, with_newcomers
from debgen.machine.setuprecord import SetupRecord, SetupSettings, SlimmedPackage
from debgen.machine.slim.batch import ProgressDisplay

Say = Callable[[str], None]


def set_up(archmap: ArchMap, settings: SetupSettings, say: Say, display: ProgressDisplay) -> bool:
    """False if some package could not be written."""
    with _only_setup():
        now = split.installed_marker(archmap)
        record = setuprecord.read() or SetupRecord(settings, {}, now.kept if now else None)
        record = replace(record, settings=settings)
        setuprecord.write(record)
        hook.install()
        change, _ = split.plan_for(archmap, settings)
        if change:
            split.carry_out(archmap, change)
        _restore(plan.to_restore(archmap, plan.cut_packages(record), settings), record)
        with _dpkg_kept_out():
            finished = _slim_packages(archmap, record, settings, say, display)
            if finished:
                hook.remember(hook.fingerprint(), "")
    return finished


def undo(archmap: ArchMap) -> None:
    with _only_setup():
        hook.remove()
        if record := setuprecord.read():
            for entry in record.packages.values():
                unsplit.remove_leftovers(entry)
            if change := split.plan_change(archmap, plan.earlier_marker(record)):
                split.carry_out(archmap, change)
            _restore([package for package, _ in plan.cut_packages(record).values()], record)
            os.unlink(os.path.join(unsplit.ROOT, setuprecord.PATH))
        atomic.remove_leftovers(hook.STATE)
        with suppress(OSError):  # Something else of debgen's may be there.
            os.rmdir(hook.STATE)


def after_apt(fingerprint: str, say: Say) -> None:
    """apt still holds dpkg's lock, so packages can be slimmed here but not fetched."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_only_setup())
        except UserError:
            return  # It is setup that runs apt, and setup does the rest.
        record = setuprecord.read()
        if record is None:
            return
        archmap = archmaps.load(record.settings.archmap)
        survey = sysfs.read_machine(archmap)
        finished = True
        if not _has_unknown_gpu(record.settings, survey):
            # A card that was just added must not lose the code that apt has just brought.
            settings = with_newcomers(archmap, record.settings, survey)
            finished = _slim_packages(archmap, record, settings, say, lambda _: nullcontext())
        if reminder := _reminder(archmap, record, survey):
            say(reminder)
        if finished:
            hook.remember(fingerprint, reminder)


def _has_unknown_gpu(settings: SetupSettings, survey: Survey) -> bool:
    """There is no telling which code it needs, unless the user has named what to keep."""
    return not settings.named and any(gpu.unknown for gpu in survey.gpus)


def _reminder(archmap: ArchMap, record: SetupRecord, survey: Survey) -> str:
    settings = record.settings
    if _has_unknown_gpu(settings, survey):
        cause = "there is a GPU here that debgen does not know, so nothing more is slimmed"
        remedy = "Upgrade debgen, or run: sudo debgen setup --undo"
    elif new := newcomers(archmap, settings, survey):
        cause = f"the GPU libraries were not cut for this machine's {' and '.join(map(str, new))}"
        remedy = "To bring its code back, run: sudo debgen setup"
    elif behind := plan.to_restore(archmap, plan.cut_packages(record), settings):
        cause = f"setup has yet to restore {', '.join(package.name for package in behind)}"
        remedy = "To finish, run: sudo debgen setup"
    else:
        return ""
    return f"Warning: {cause}. {MISSING_CODE_SYMPTOM} {remedy}"


def _restore(packages: list[InstalledPackage], record: SetupRecord) -> None:
    if not packages:
        return
    fetching.reinstall(plan.reinstall_arguments(packages).values())
    # apt exits with 0 where it declines, as when a pin keeps it from the upgrade.
    still_cut = plan.cut_packages(record).keys() & {p.qualified_name for p in packages}
    if still_cut:
        cause = f"apt did not reinstall {', '.join(sorted(still_cut))}"
        raise UserError(cause, remedy="reinstall or upgrade it, and run this command again")


def _slim_packages(
    archmap: ArchMap,
    record: SetupRecord,
    settings: SetupSettings,
    say: Say,
    display: ProgressDisplay,
) -> bool:
    entries = {name: entry for name, (_, entry) in plan.cut_packages(record).items()}
    setuprecord.write(replace(record, packages=entries))

    def note(name: str, entry: SlimmedPackage) -> None:
        entries[name] = entry
        setuprecord.write(replace(record, packages=entries))

    request, finished = request_for(archmap, settings), True
    packages = plan.slimmable(settings)
    fetchable = fetching.fetchable(packages)
    for package in packages:
        name = package.qualified_name
        earlier = entries.get(name)
        if earlier and unsplit.is_up_to_date(earlier, request):
            continue
        try:
            with (
                display(f"Slimming {name}") as progress,
                unsplit.rehearsing(archmap, package, request, progress) as rehearsal,
            ):
                if not rehearsal.changes_anything:
                    continue
                if not (settings.local or name in fetchable):
                    raise UserError(plan.NOT_FETCHABLE)
                unsplit.slim(rehearsal, earlier, partial(note, name))
        except UserError as error:
            # As on a full disk. Any other cause would be the same the next time.
            finished &= not error.cause.startswith("cannot write")
            say(plan.left_whole(package, error.cause))
        else:
            tally = rehearsal.slimmer.tally
            say(f"Slimmed {name} from {amount(tally.before)} to {amount(tally.after)}.")
    return finished


@contextmanager
def _only_setup() -> Iterator[None]:
    def refuse() -> None:
        raise UserError("another `debgen setup` is at work", remedy="wait for it to end")

    if not os.path.isdir(hook.STATE):
        with atomic.writing(hook.STATE):
            os.makedirs(hook.STATE, exist_ok=True)
            os.chmod(hook.STATE, 0o755)
    with atomic.locked(hook.STATE, refuse):
        yield


@contextmanager
def _dpkg_kept_out() -> Iterator[None]:
    """Hold the lock that apt holds, or an upgrade could be overwritten by the old file's cut."""
    path = os.path.join(unsplit.ROOT, dpkg.DATABASE, "lock-frontend")
    with atomic.writing(path):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o640)
    try:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            remedy = "wait for it to end, and run this command again"
            raise UserError("apt or dpkg is at work", remedy=remedy) from None
        yield
    finally:
        os.close(descriptor)
