"""What one tool says about one device, and which GPU that makes it."""

import re
from dataclasses import dataclass, replace

from debgen.gpus.archmap import ArchMap, Isa
from debgen.gpus.gpu import Gpu, by_pci_id, find_isa, with_isa
from debgen.gpus.names import Names

# A target ID. Its features may be cut off.
TARGET = r"gfx[0-9a-f]{1,5}(?![\w-]|\.\w)(?::[a-z]{0,7}[+-]?){0,2}"

# The sources that get the ISA from the runtime, where HSA_OVERRIDE_GFX_VERSION replaces it.
_OVERRIDABLE = ("rocminfo", "clinfo", "clpeak", "rocm_agent_enumerator", "text")


@dataclass(frozen=True)
class ListedDevice:
    gpu: Gpu  # its source, name, PCI ID and place, but not yet its ISA
    target: str = ""  # the ISA as the tool prints it
    chip: str = ""  # the codename or ISA from Mesa, which no override changes
    cut: bool = False  # the end of the name may be missing


Listing = tuple[ListedDevice, ...]


def address(domain: str | None, bus: str, device: str, function: str) -> str:
    return f"{domain or '0000'}:{bus}:{device}.{function}".lower()


def disguise(gpu: Gpu, shown: str) -> Gpu:
    """An unknown GPU, of which the text shows only what an override may have made of it."""
    return replace(gpu, isa=None, name=f"a GPU shown as {shown}", shown_as=shown)


def identify(names: Names, device: ListedDevice) -> tuple[Gpu, bool]:
    """The GPU, and whether that is sure even if an override was in force.

    A PCI ID outranks a product name, and both outrank a reported ISA that contradicts them.
    """
    archmap, gpu = names.archmap, device.gpu
    if not gpu.unknown or gpu.candidates:
        return gpu, True
    if gpu.pci_id in archmap.too_old_pci:
        return by_pci_id(archmap, gpu), True
    reported = _reported_isa(archmap, device)
    possible = _isas_by_hardware(names, device, reported)
    overridable = bool(device.target) and gpu.source in _OVERRIDABLE

    if not possible:
        return _by_reported_isa(names, device, reported, overridable), not overridable
    if reported and (reported.name in possible or reported.revision_of in possible):
        return _with_target(names, device, reported), True
    gpu = names.settle(gpu, possible)
    if reported and overridable:
        tools_mistake = gpu.isa and reported.name in archmap.isas[gpu.isa].misreported
        gpu = gpu if tools_mistake else replace(gpu, shown_as=reported.name)
    return gpu, True


def _processor(device: ListedDevice) -> str:
    return (device.target or device.chip).lower().partition(":")[0]


def _reported_isa(archmap: ArchMap, device: ListedDevice) -> Isa | None:
    isa = find_isa(archmap, _processor(device))
    # Mesa calls a whole family by its first member's name: every MI300 is its gfx940.
    return None if isa and isa.revision_of and not device.target else isa


def _isas_by_hardware(names: Names, device: ListedDevice, reported: Isa | None) -> set[str]:
    """The ISAs that the device may have, by the best evidence that no override changes."""
    gpu = device.gpu
    if by_id := names.archmap.pci.get(gpu.pci_id or ""):
        return {by_id.name}
    if device.chip and reported and not device.target:
        return {reported.name}
    if device.chip:
        return names.codename(device.chip) or names.product(device.chip) or names.device(gpu.name)
    if "ryzen" in gpu.name.lower():  # some runtimes give any GPU the CPU's name
        return set()
    return names.device(gpu.name, device.cut)


def _by_reported_isa(names: Names, device: ListedDevice, isa: Isa | None, overridable: bool) -> Gpu:
    """The GPU, when the reported ISA is all that there is to go by."""
    gpu = device.gpu
    if isa is None:
        processor = _processor(device)
        if processor and processor not in names.archmap.isas:
            gpu = replace(gpu, name=f"{gpu.name} ({processor})" if gpu.name else processor)
        return by_pci_id(names.archmap, gpu)
    only_on_cards = not (isa.integrated or isa.integrated_pci_ids)
    if overridable and gpu.integrated and only_on_cards:
        return disguise(gpu, isa.name)
    return _with_target(names, device, isa)


def _with_target(names: Names, device: ListedDevice, isa: Isa) -> Gpu:
    # xnack belongs to the process that made the report, not to the GPU.
    sramecc = re.search(r":sramecc([+-])", device.target.lower())
    features = (("sramecc", sramecc[1] == "+"),) if sramecc else ()
    return with_isa(names.mark_integrated(replace(device.gpu, features=features)), isa)
