"""GPUs from what people paste into bug reports.

The tools that list a machine's devices each have a parser: `lspci`, `agents` (rocminfo and the
like), `smi` and `topology`. Each yields listings: one run's view of the machine. Any other text
goes through one general reader: `evidence` finds the names, `context` and `mentions` tell a device
from a list of targets, and `freetext` makes listings of those. The listings overlap, so `merge`
makes one list of them, and `counting` looks for signs that it is incomplete.
"""

import re
from collections.abc import Iterator, Sequence

from debgen.base.errors import UserError
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu, Survey, rank
from debgen.gpus.names import Names
from debgen.gpus.reports import agents, counting, freetext, lspci, mentions, smi, topology
from debgen.gpus.reports.device import Listing
from debgen.gpus.reports.mentions import Mention
from debgen.gpus.reports.merge import merge
from debgen.gpus.reports.paste import clean
from debgen.gpus.sysfs import WSL_DOUBT

DEVICE_LIMIT = 1024

_ASK = "Ask for the output of: lspci -nn -d 1002:"
# In a shell, a program, a unit file or a sentence; or printed on the next line.
_OVERRIDE = re.compile(
    r"HSA_OVERRIDE_GFX_VERSION(?:_\d{1,3})?(?:\W{1,8}(?:is|to|set|as|value)\b){0,3}\W{1,8}"
    r"(\d\d?\.\d\d?\.\d\d?)",
    re.IGNORECASE,
)


def read_report(archmap: ArchMap, text: str) -> Survey:
    """The GPUs that the text establishes, the main one first."""
    text = clean(text)
    names = Names(archmap)
    bus = lspci.parse(text)
    listings, mentioned = _read(names, text, bus)
    established = freetext.established(mentioned, tools_list_gpus=bool(listings))
    listings += freetext.listings(names, established)
    gpus = merge(names, listings, set(_OVERRIDE.findall(text)))
    notes = [f"{gap} {_ASK}" for gap in _gaps(text, bus, gpus)] if gpus else []

    # lspci would have shown a processor's graphics if they were switched on.
    if not bus.seen and (graphics := freetext.cpu_graphics(names, text, mentioned, gpus)):
        gpus.append(graphics)
        notes.append(f"{graphics} is taken from the processor's name. {_ASK}")
    unexplained = list(freetext.unexplained(archmap, mentioned, gpus))
    if not gpus:
        return _without_gpus(text, bus, unexplained)
    if doubts := [m for m in unexplained if freetext.casts_doubt(archmap, m, gpus)]:
        return Survey(rank(archmap, gpus), tuple(notes), _unclear(doubts))
    if not bus.seen and counting.counts_more(text, mentioned, gpus):
        doubt = f"The text counts more devices than it shows, and one may be a card. {_ASK}"
        return Survey(rank(archmap, gpus), tuple(notes), doubt)
    if counting.misses_a_card(text, mentioned, gpus):
        doubt = f"Beside the integrated GPU, the text shows one that it does not identify. {_ASK}"
        return Survey(rank(archmap, gpus), tuple(notes), doubt)
    if unexplained:
        notes.append(_unclear(unexplained))
    return Survey(rank(archmap, gpus), tuple(notes))


def _read(names: Names, text: str, bus: lspci.Bus) -> tuple[list[Listing], list[Mention]]:
    """The tools' listings, and the mentions in the rest of the text."""
    by_agents = list(filter(None, agents.listings(text)))
    by_smi = list(filter(None, smi.listings(text)))
    by_kfd = topology.listings(names.archmap, text)
    listings = [*by_kfd, *by_agents, *by_smi, *bus.listings, *agents.bare_listings(text)]
    distinct = list(dict.fromkeys(filter(None, listings)))
    if sum(map(len, distinct)) > DEVICE_LIMIT:
        raise UserError(
            f"the report lists more than {DEVICE_LIMIT:,} devices", remedy="give one machine's"
        )

    def is_tools_line(line: str) -> bool:
        return lspci.reads(line) or bool(
            (by_agents and agents.reads(line)) or (by_smi and smi.reads(line))
        )

    return distinct, list(mentions.find(names, text, is_tools_line))


def _without_gpus(text: str, bus: lspci.Bus, unexplained: Sequence[Mention]) -> Survey:
    if bus.wsl or "WSL environment detected" in text:
        return Survey((), doubt=WSL_DOUBT)
    if unexplained:
        return Survey((), doubt=_unclear(unexplained))
    if bus.rules_out_amd:
        return Survey((), (f"If that lspci output was filtered, it may miss a GPU. {_ASK}",))
    return Survey((), doubt=f"{_why_not(text, bus)} {_ASK}")


def _unclear(unexplained: Sequence[Mention]) -> str:
    names = list(dict.fromkeys(map(freetext.describe, unexplained)))
    shown = ", ".join(names[:3]) + (" and others" if len(names) > 3 else "")
    return (
        f"The text names {shown}, but does not establish that the machine has it, or which GPU "
        f"that is. If you know, use --gpu. {_ASK}"
    )


def _gaps(text: str, bus: lspci.Bus, gpus: Sequence[Gpu]) -> Iterator[str]:
    """Signs that these are not all the machine's GPUs, or not its true ones."""
    if any(bus.listings):
        if bus.filtered and all(gpu.integrated for gpu in gpus):
            yield "That lspci command leaves out devices, and a discrete GPU may be among them."
    elif agents.is_cut_off(text):
        yield "This is not all of rocminfo's output, so GPUs may be missing."
    elif topology.is_incomplete(text):
        yield "A KFD node is unreadable or cut short, so a GPU may be missing."
    elif (
        "HSA_OVERRIDE_GFX_VERSION" in text
        and not _OVERRIDE.search(text)
        and not all(gpu.pci_id for gpu in gpus)
    ):
        yield "The text mentions HSA_OVERRIDE_GFX_VERSION. If it was set, the ISA may be false."


def _why_not(text: str, bus: lspci.Bus) -> str:
    if not text.strip():
        return "The report is empty."
    if bus.seen:
        return "This part of lspci's output shows no AMD GPU, but it does not rule one out."
    if "rock module is not loaded" in text.lower():
        return "rocminfo found no driver, which says nothing about the hardware."
    if re.search(r"HSA Agents|HSA_STATUS_ERROR|Device Type: +CPU|ROCk module|/dev/kfd", text):
        return "rocminfo lists no GPU here, but it leaves out any that failed to start."
    return "Nothing in the text identifies an AMD GPU of the machine."
