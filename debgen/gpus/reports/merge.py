"""One list of GPUs from devices that a text may show several times, and in several ways."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu
from debgen.gpus.names import Names
from debgen.gpus.reports.clues import Kind
from debgen.gpus.reports.devices import Device, identify

REPORTED = "report"  # a Gpu's source, if a program printed it


def distinct(archmap: ArchMap, gpus: Iterable[Gpu]) -> list[Gpu]:
    """GPUs that are alike count as one, unless their addresses differ.

    A text may show one card many times, and two such cards need the same packages as one.
    """
    found: list[Gpu] = []
    # Those with an ISA go first, so that a vague name can be taken for one of them.
    for gpu in sorted(gpus, key=lambda gpu: (gpu.unknown, gpu.address is None)):
        place = next((n for n, other in enumerate(found) if _same(archmap, other, gpu)), None)
        if place is None:
            found.append(gpu)
        else:
            found[place] = _combined(found[place], gpu)
    return found


def _same(archmap: ArchMap, old: Gpu, new: Gpu) -> bool:
    # rocminfo does not give an address's domain.
    if old.address and new.address and old.address[-7:] != new.address[-7:]:
        return False
    if old.isa and new.isa:
        one, other = archmap.isas[old.isa], archmap.isas[new.isa]
        return (one.revision_of or one.name) == (other.revision_of or other.name)
    if old.pci_id and new.pci_id:
        return old.pci_id == new.pci_id
    return old.isa in new.candidates or old.name == new.name or bool(old.address and new.address)


def _combined(old: Gpu, new: Gpu) -> Gpu:
    return replace(
        old,
        integrated=old.integrated or new.integrated,
        pci_id=old.pci_id or new.pci_id,
        indexes=tuple(sorted({*old.indexes, *new.indexes})),
        shown_as=old.shown_as or new.shown_as,
    )


def reported_gpus(
    names: Names, devices: Sequence[Device], from_kfd: Sequence[Gpu], forced: Collection[str]
) -> list[Gpu]:
    """`forced` has the ISAs that the text sets HSA_OVERRIDE_GFX_VERSION to.

    A GPU of which only such an ISA is known has no `isa`, but a `shown_as`.
    """
    archmap = names.archmap
    numbers = _agent_numbers(devices)
    sure = list(from_kfd)
    unsure: list[Gpu] = []  # known only by a runtime's ISA
    for device in devices:
        gpu = identify(names, device, REPORTED)
        if device.by_runtime and device.text(Kind.NUMBER) in numbers:
            gpu = replace(gpu, indexes=(numbers.index(device.text(Kind.NUMBER)),))
        (unsure if gpu.isa and not device.by_hardware else sure).append(gpu)

    sure = distinct(archmap, sure)
    shown = {isa for device in devices for isa in device.by_runtime}
    others = []
    for gpu in distinct(archmap, unsure):
        assert gpu.isa
        # A GPU that a runtime shows under its own ISA is under no override.
        posing = [g for g in sure if g.isa not in shown and _may_pose(archmap, g, gpu.isa, forced)]
        may_be_false = posing or gpu.isa in forced
        if not may_be_false or any(other.isa == gpu.isa for other in sure):
            others.append(gpu)
        elif not posing:
            others.append(Gpu(REPORTED, name=f"a GPU shown as {gpu.isa}", shown_as=gpu.isa))
        elif gpu.isa not in archmap.isas[posing[0].isa or ""].misreported:
            # It is that GPU, under an override. A tool's known wrong name needs no mention.
            sure[sure.index(posing[0])] = replace(posing[0], shown_as=gpu.isa)
    return distinct(archmap, [*sure, *others])


def _may_pose(archmap: ArchMap, gpu: Gpu, shown: str, forced: Collection[str]) -> bool:
    """Whether it is usual for a runtime to show this GPU under that ISA."""
    if gpu.isa is None:
        return False
    isa = archmap.isas[gpu.isa]
    is_forced = shown in forced and archmap.group_of(shown) == archmap.group_of(gpu.isa)
    return is_forced or shown in (gpu.shown_as, isa.override, *isa.misreported)


def _agent_numbers(devices: Sequence[Device]) -> list[str]:
    """rocminfo's GPU agents, in the order in which ROCR_VISIBLE_DEVICES counts them."""
    labels = [device.text(Kind.NUMBER) for device in devices if device.by_runtime]
    agents = [label for label in labels if re.fullmatch(r"Agent \d+", label)]
    return agents if len(set(agents)) == len(agents) else []
