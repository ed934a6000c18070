"""Which GPUs a text establishes beyond its tools' listings, and what it leaves in doubt."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu
from debgen.gpus.names import Names
from debgen.gpus.reports.context import Role
from debgen.gpus.reports.counting import OTHER_GRAPHICS
from debgen.gpus.reports.device import ListedDevice, Listing
from debgen.gpus.reports.evidence import Kind
from debgen.gpus.reports.mentions import MOST_KINDS, Mention

SOURCE = "text"

# Desktop and gaming processors. Their token graphics nearly always sit beside a card.
_BESIDE_A_CARD = re.compile(r"\d{4}(?:H?X(?:3D)?)?\b", re.IGNORECASE)


def established(mentions: Sequence[Mention], tools_list_gpus: bool) -> list[Mention]:
    """The mentions that count as the machine's GPUs.

    A tool's listing outranks a person's word: forms often make people pick a card from a list.
    """
    roles = (Role.REPORTED,) if tools_list_gpus else (Role.REPORTED, Role.CLAIMED)
    found = []
    for mention in mentions:
        # The HIP runtime's own log lists ISAs below a heading, which no form does.
        logged = mention.role is Role.CLAIMED and not mention.in_prose and mention.is_bare
        if (mention.role in roles or logged) and (mention.isas or mention.part(Kind.TARGET)):
            found.append(mention)
    kinds = {mention.isas for mention in found if len(mention.isas) == 1}
    return found if len(kinds) <= MOST_KINDS else []


def listings(names: Names, mentions: Sequence[Mention]) -> list[Listing]:
    """One listing of what a runtime reported, which an override changes, and one of the rest.

    Logs repeat themselves, so each kind of GPU is listed once, by its fullest mention.
    """
    by_runtime: list[Mention] = []
    others: list[Mention] = []
    for mention in sorted(mentions, key=_vagueness):
        kept = by_runtime if _runtimes_target(mention) else others
        if not any(_repeats(mention, earlier) for earlier in kept):
            kept.append(mention)
    return [tuple(_device(names, mention) for mention in kept) for kept in (others, by_runtime)]


def _vagueness(mention: Mention) -> tuple[int, bool, bool]:
    named = mention.part(Kind.PCI_ID, Kind.PRODUCT, Kind.DRIVER_CHIP)
    return len(mention.isas), not named, not mention.part(Kind.PRODUCT)


def _runtimes_target(mention: Mention) -> str:
    """The ISA, unless a person has typed it beside a name that says better what the GPU is."""
    target = mention.part(Kind.TARGET)
    named = any(part.isas for part in mention.parts if part.kind is not Kind.TARGET)
    typed = mention.role is Role.CLAIMED and named and len(mention.isas) == 1
    return target.text if target and not typed else ""


def _repeats(mention: Mention, earlier: Mention) -> bool:
    targets = [_runtimes_target(each).partition(":")[0] for each in (mention, earlier)]
    if targets[0] and not mention.part(Kind.PCI_ID, Kind.PRODUCT, Kind.DRIVER_CHIP, Kind.CODENAME):
        return targets[0] == targets[1]
    return bool(mention.isas & earlier.isas) or mention.parts == earlier.parts


def _device(names: Names, mention: Mention) -> ListedDevice:
    name = mention.part(Kind.PRODUCT, Kind.CODENAME) or mention.part(Kind.NAMELESS, Kind.CPU)
    pci_id = mention.part(Kind.PCI_ID)
    gpu = Gpu(SOURCE, name=name.text if name else "", pci_id=pci_id.text if pci_id else None)
    target = _runtimes_target(mention)
    hardware = (part for part in mention.parts if part.kind not in (Kind.TARGET, Kind.CPU))
    if target and not any(part.isas for part in hardware):
        return ListedDevice(gpu, target=target)
    gpu = names.settle(gpu, mention.isas)
    shown = mention.part(Kind.TARGET)
    if target and shown and shown.isas and not shown.isas & mention.isas:
        gpu = replace(gpu, shown_as=min(shown.isas))
    return ListedDevice(gpu)


def cpu_graphics(
    names: Names, text: str, mentions: Sequence[Mention], gpus: Sequence[Gpu]
) -> Gpu | None:
    """The graphics of the text's processor, where nothing else can be meant.

    That is so for a nameless GPU beside a card that has a name, and for an APU with no sign of
    another GPU.
    """
    cpus = [m for m in mentions if m.is_only_cpu and m.isas and m.role is not Role.IN_PASSING]
    if len({cpu.isas for cpu in cpus}) != 1 or any(gpu.integrated or gpu.unknown for gpu in gpus):
        return None
    name = cpus[0].parts[0].text
    if gpus:
        is_meant = any(m.is_nameless and m.role is Role.REPORTED for m in mentions)
    else:
        is_meant = not _BESIDE_A_CARD.search(name) and not OTHER_GRAPHICS.search(text)
    return names.settle(Gpu(SOURCE, name=name), cpus[0].isas) if is_meant else None


def unexplained(
    archmap: ArchMap, mentions: Iterable[Mention], gpus: Sequence[Gpu]
) -> Iterator[Mention]:
    """The mentions of GPUs that are not among these, and are no software's targets."""
    known = {isa for gpu in gpus for isa in (gpu.isa, gpu.shown_as, *gpu.candidates) if isa}
    known |= {archmap.isas[isa].revision_of or isa for isa in known}
    overrides = {archmap.isas[isa].override for isa in known}
    pci_ids = {gpu.pci_id for gpu in gpus}
    for mention in mentions:
        if mention.role is Role.BUILT_FOR or mention.is_only_cpu or mention.isas & known:
            continue
        if mention.is_bare and mention.isas & overrides:
            continue
        if mention.isas or _may_be_a_new_gpu(mention, pci_ids, bool(gpus)):
            yield mention


def _may_be_a_new_gpu(mention: Mention, pci_ids: set[str | None], others_known: bool) -> bool:
    """For evidence that the map does not know."""
    if pci_id := mention.part(Kind.PCI_ID):
        # Each chip's audio function and bridges have an ID too. Only these blocks hold GPUs.
        return pci_id.text not in pci_ids and (pci_id.text[0] in "67" or not others_known)
    return bool(mention.part(Kind.PRODUCT, Kind.TARGET)) or not others_known


def casts_doubt(archmap: ArchMap, mention: Mention, gpus: Sequence[Gpu]) -> bool:
    """Whether the answer would change if the machine had this GPU too, and it well may."""
    if mention.role is Role.ELSEWHERE:
        return False
    cards = [gpu for gpu in gpus if not gpu.integrated]
    may_be_a_card = not mention.isas or not all(
        isa in archmap.isas and archmap.isas[isa].integrated for isa in mention.isas
    )
    if not cards:
        return may_be_a_card
    # People speak of other cards all the time. Programs do not.
    if mention.in_prose or mention.role in (Role.CLAIMED, Role.IN_PASSING):
        return False
    groups = {archmap.group_of(gpu.isa or "") for gpu in cards}
    return may_be_a_card and not any(archmap.group_of(isa) in groups for isa in mention.isas)


def describe(mention: Mention) -> str:
    """The mention as --gpu takes it, and its ISA."""
    part = mention.part(Kind.PCI_ID, Kind.PRODUCT, Kind.CODENAME) or mention.parts[0]
    name = f"1002:{part.text}" if part.kind is Kind.PCI_ID else part.text
    isas = " or ".join(sorted(filter(None, mention.isas)))
    return f"{name} ({isas})" if isas and isas not in name else name
