"""What the hook does once a GPU package or a card has changed."""

from contextlib import nullcontext
from dataclasses import replace

from debgen.base import names
from debgen.gpus import archmap as archmaps
from debgen.gpus import sysfs
from debgen.gpus.gpu import Survey
from debgen.machine import setuprecord
from debgen.machine.setup import actions, cuts, fetching, hook, loader, release_0_2
from debgen.machine.setup.actions import Say
from debgen.machine.setup.settings import with_newcomers
from debgen.machine.setuprecord import SetupRecord

_RUN = "run: sudo debgen setup"


def pack_new_packages(fingerprint: str, say: Say) -> str:
    """Returns the reminder."""
    try:
        with actions.only_setup():
            finished = _pack(say)
            text = reminder()
            if finished:
                hook.remember(fingerprint, text)
            return text
    except actions.Busy:
        return ""  # It is setup that runs apt, and setup does the rest.


def _pack(say: Say) -> bool:
    """False if the next run should try again."""
    record = setuprecord.read()
    if record is None:
        return False
    archmap = archmaps.load(record.settings.archmap)
    survey = sysfs.read_machine(archmap)
    if _why_stopped(record, survey):
        return True
    # A card that was just added must not lose the code that apt has just brought.
    settings = with_newcomers(archmap, record.settings, survey)
    record = replace(record, packages=cuts.on_disk(archmap, record))
    return not actions.pack(archmap, record, settings, {}, say, lambda _: nullcontext())


def _why_stopped(record: SetupRecord, survey: Survey) -> str:
    """Why nothing more is packed, and the remedy."""
    if record.undoing:
        return f"`debgen setup --undo` did not finish. To finish it, {_RUN} --undo"
    if record.loader_was_kept is None:  # Only debgen 0.2 left that open.
        return release_0_2.NOTICE
    if not loader.is_kept():
        return f"the packed libraries need {names.LOADER_PACKAGE}. To keep it installed, {_RUN}"
    # There is no telling which code it needs, unless the user has said what to keep.
    if not record.settings.named and any(gpu.unknown for gpu in survey.gpus):
        return (
            "there is a GPU here that debgen does not know, so nothing more is packed. "
            f"Upgrade debgen or, to keep every GPU's code, {_RUN} --all"
        )
    return ""


def reminder() -> str:
    """What the administrator should hear with every apt run, if anything."""
    record = setuprecord.read()
    if record is None:
        return ""
    settings = record.settings
    archmap = archmaps.load(settings.archmap)
    survey = sysfs.read_machine(archmap)
    if stopped := _why_stopped(record, survey):
        return stopped
    if new := settings.newcomers(archmap, survey.gpus):
        gpus = " and ".join(map(str, new))
        return f"the GPU libraries were not packed for this machine's {gpus}. To add it, {_RUN}"
    if behind := cuts.to_restore(archmap, cuts.recorded(record), settings):
        return f"setup has yet to restore {', '.join(behind)}. To finish, {_RUN}"
    if fetching.has_marks_to_restore():
        return f"setup was interrupted, and may have lifted a hold. To finish, {_RUN}"
    return ""
