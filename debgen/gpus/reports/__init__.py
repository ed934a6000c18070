"""GPUs from what people paste into bug reports.

What a program printed about the machine decides. Without that, every GPU that the text names
counts, since one group too many costs a few MiB and one too few costs the GPU.

paste      from bytes to plain lines
lspci      which of lspci's devices are GPUs, and whether it shows them all
spelling   one spelling for PCI IDs, and no lists of build targets
clues      each PCI ID, ISA and product name, and whether a program printed it
devices    which clues describe the same device, and which GPU that is
topology   KFD's properties files, which are all numbers
merge      one list from several programs' views
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from debgen.base.errors import UserError
from debgen.gpus import override
from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.gpus.gpu import ONLY_NAMED, Gpu, Survey, rank
from debgen.gpus.names import Names
from debgen.gpus.reports import clues, lspci, merge, paste, spelling, topology
from debgen.gpus.reports.clues import Kind
from debgen.gpus.reports.devices import Device, gather, identify
from debgen.gpus.sysfs import WSL_DOUBT

CLUE_LIMIT = 20_000
DEVICE_LIMIT = 1024
_MOST_LISTED = 4

_ASK = "`lspci -nn -d 1002:` on that machine settles it."
# In a shell, a program, a unit file or a sentence; or printed on the next line.
_OVERRIDE_VALUE = re.compile(
    rf"{OVERRIDE}(?:_\d{{1,3}})?(?:\W{{1,8}}[a-z]{{1,8}}\b){{0,3}}\W{{1,8}}(\d\d?\.\d\d?\.\d\d?)",
    re.IGNORECASE,
)
_WSL = re.compile(r"Microsoft.{0,20}(?:Basic Render|Device 008[ae])|1414:008[ae]|WSL environment")
# How a program announces its number of devices, and the lines of which each device has one.
_COUNTED_LISTS = {
    r"found (\d{1,4}) (?:ROCm|HIP) devices": (r"\bDevice \d+:",),
    r"Found (\d{1,4}) Vulkan devices": (r"ggml_vulkan: \d+ =", r"\bVulkan\d+:"),
    r"Number of devices:? +(\d{1,4})": ("Device Type", "Device Name", "Board name", "Name:"),
}
# Such a processor mostly drives a card, and its own two compute units are not what is meant.
_DESKTOP_CPU = re.compile(r"\d{4}(?:H?X(?:3D)?)?\b(?<!\d{5})")
# Slurm's "gpu:TYPE:COUNT", in which a lone number is the count; slurmd's log; and gres.conf.
_GRES_TYPE = re.compile(
    r"(?:(?<![\w-])gpu:|GRES\[gpu\] Type:|Name=gpu +Type=)(?!\d+\b(?!:\d))([\w-]{1,60})"
)


def read_report(archmap: ArchMap, text: str) -> Survey:
    """The GPUs of the machine that the text is about, the main one first."""
    text = paste.clean(text)
    names = Names(archmap)
    survey = _survey(names, text)
    return survey._replace(notes=(*survey.notes, *_left_out(names, text, survey.gpus)))


def _left_out(names: Names, text: str, gpus: Sequence[Gpu]) -> Iterator[str]:
    """What may be a GPU of the machine, and is not among `gpus`."""
    counted = {isa for gpu in gpus for isa in (gpu.isa, *gpu.candidates)}
    remedy = "If the machine has such a GPU, name all its GPUs with --gpu."
    if targets := [isa for isa in spelling.build_targets(text) if isa not in counted]:
        yield f"Taken as build targets, not as GPUs: {_listed(targets)}. {remedy}"
    unknown = []
    for gres in dict.fromkeys(_GRES_TYPE.findall(text)):
        if not any(clue.isas & counted for clue in clues.find(names, f" gpu:{gres}")):
            unknown.append(gres)
        if len(unknown) > _MOST_LISTED:
            break
    if unknown:
        yield f"GRES types that were not recognised as AMD GPUs: {_listed(unknown)}. {_ASK}"


def _survey(names: Names, text: str) -> Survey:
    archmap = names.archmap
    devices = _devices(names, text)
    identified = [device for device in devices if not device.is_nameless]
    values = _OVERRIDE_VALUE.findall(text)
    forced = {isa for value in values if (isa := override.isa_of_value(archmap, value))}

    printed, others = _by_origin(identified)
    gpus = merge.reported_gpus(names, printed, topology.gpus(archmap, text), forced)
    if not re.search(r"\bAgent 1\b|/properties", text) or "ROCR_VISIBLE_DEVICES=" in text:
        gpus = [replace(gpu, indexes=()) for gpu in gpus]  # An excerpt does not show the numbers.
    named = _named(names, others, gpus)
    if gpus and named and all(gpu.unknown and gpu.shown_as for gpu in gpus):
        gpus = []  # The programs show only the ISA of an override, so go by the names.

    if gpus:
        notes = [f"{gap} {_ASK}" for gap in _gaps(text, gpus, named)]
        doubt = None
        if unnamed := _unnamed_device(text, devices):
            # An integrated GPU must not answer in the place of what may be the card.
            if all(gpu.integrated for gpu in gpus):
                doubt = f"{unnamed} {_ASK}"
            else:
                notes.append(f"{unnamed} {_ASK}")
        return Survey(rank(archmap, gpus), tuple(notes), doubt)
    if not named and not lspci.is_shown(text):
        named = _graphics_of_processors(names, devices)
    if named:
        note = f"The text only names {_listed(named)}: no program's output shows the GPUs. {_ASK}"
        return Survey(rank(archmap, named), (note,))
    return _without_gpus(text)


def _devices(names: Names, text: str) -> list[Device]:
    prepared = spelling.normalise(lspci.without_other_devices(text))
    found = list(islice(clues.find(names, prepared), CLUE_LIMIT + 1))
    if len(found) > CLUE_LIMIT:
        raise UserError(
            f"the report names GPUs more than {CLUE_LIMIT:,} times",
            remedy="keep only the start of the log",
        )
    devices = gather(names.archmap, found)
    kinds = {tuple(map(each.text, Kind)) for each in devices if not each.is_nameless}
    if len(kinds) > DEVICE_LIMIT:
        raise UserError(
            f"the report lists more than {DEVICE_LIMIT:,} devices", remedy="give one machine's"
        )
    return devices


def _by_origin(devices: Sequence[Device]) -> tuple[list[Device], list[Device]]:
    """Those that a program printed, and the others. A numbered list is never taken in part."""
    has_list = any(device.reported and Kind.NUMBER in device.clues for device in devices)
    printed, others = [], []
    for device in devices:
        if device.reported or (has_list and Kind.NUMBER in device.clues):
            printed.append(device)
        else:
            others.append(device)
    return printed, others


def _named(names: Names, devices: Sequence[Device], reported: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs that are named, and that no program shows."""
    shown = {isa for gpu in reported for isa in (gpu.isa, gpu.shown_as) if isa}
    gpus = [replace(identify(names, device, ONLY_NAMED), address=None) for device in devices]
    gpus = merge.distinct(names.archmap, gpus)
    return [gpu for gpu in gpus if not shown & {gpu.isa, *gpu.candidates}]


def _graphics_of_processors(names: Names, devices: Sequence[Device]) -> list[Gpu]:
    gpus = []
    for cpu in (device.clues[Kind.CPU] for device in devices if Kind.CPU in device.clues):
        if cpu.isas and not _DESKTOP_CPU.search(cpu.text):
            gpus.append(names.settle(Gpu(ONLY_NAMED, name=cpu.text), cpu.isas))
    return merge.distinct(names.archmap, gpus)


def _unnamed_device(text: str, devices: Sequence[Device]) -> str | None:
    """Why the machine has a device that the text does not identify."""
    for announcement, lines in _COUNTED_LISTS.items():
        count = max(map(int, re.findall(announcement, text)), default=0)
        if count > 1 and all(len(re.findall(line, text)) < count for line in lines):
            return f"A program counts {count} devices, and the text shows fewer."
    if _has_a_second_device(devices):
        return "The text also shows an AMD GPU that it does not name."
    return None


def _has_a_second_device(devices: Sequence[Device]) -> bool:
    """Whether a program numbers two AMD devices, and gives one of them no name."""
    numbered = [device for device in devices if device.reported and Kind.NUMBER in device.clues]
    known = {device.text(Kind.NUMBER) for device in numbered if not device.is_nameless}
    labels = {device.text(Kind.NUMBER) for device in numbered}
    for nameless in labels - known:
        kind = nameless.rstrip("0123456789")
        if any(other != nameless and other.startswith(kind) for other in labels):
            return True
    return False


def _listed(gpus: Sequence[Gpu | str]) -> str:
    more = " and others" if len(gpus) > _MOST_LISTED else ""
    return ", ".join(map(str, gpus[:_MOST_LISTED])) + more


def _gaps(text: str, gpus: Sequence[Gpu], named: Sequence[Gpu]) -> Iterator[str]:
    """Signs that these are not all the machine's GPUs, or not its true ones."""
    if named:
        yield f"The text also names {_listed(named)}, which no program's output in it shows."
    elif lspci.is_filtered(text) and all(gpu.integrated for gpu in gpus):
        yield "That lspci command leaves out devices, and a discrete GPU may be among them."
    elif re.search(r"\*\s{1,200}Agent \d", text) and "*** Done" not in text:
        yield "This is not all of rocminfo's output, so GPUs may be missing."
    elif topology.is_incomplete(text):
        yield "A KFD node is unreadable or cut short, so a GPU may be missing."
    elif OVERRIDE in text and not _OVERRIDE_VALUE.search(text) and not gpus[0].pci_id:
        yield f"The text mentions {OVERRIDE}. If it was set, the ISA may be false."


def _without_gpus(text: str) -> Survey:
    if _WSL.search(text):
        return Survey((), doubt=WSL_DOUBT)
    if lspci.rules_out_amd(text):
        return Survey((), (f"If that lspci output was filtered, it may miss a GPU. {_ASK}",))
    if not text.strip():
        cause = "The report is empty."
    elif lspci.is_shown(text):
        cause = "This part of lspci's output shows no AMD GPU, but it does not rule one out."
    elif re.search(r"HSA Agents|HSA_STATUS_ERROR|ROCk module|/dev/kfd", text):
        cause = "rocminfo lists no GPU here, but it leaves out any that has no driver or failed."
    else:
        cause = "Nothing in the text identifies an AMD GPU of the machine."
    return Survey((), doubt=f"{cause} {_ASK}")
