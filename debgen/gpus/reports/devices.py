"""From clues to devices: which clues describe the same one, and which GPU that makes it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu, by_pci_id, with_isa
from debgen.gpus.names import Names
from debgen.gpus.reports.clues import Clue, Kind

_HARDWARE = (Kind.PCI_ID, Kind.CHIP, Kind.PRODUCT)
_FIELD_LINES = 40  # rocminfo has about half as many between an agent's name and its ID


@dataclass
class Device:
    """The clues that stand together, at most one of each kind."""

    last: Clue
    clues: dict[Kind, Clue] = field(default_factory=dict)

    def text(self, kind: Kind) -> str:
        return self.clues[kind].text if kind in self.clues else ""

    @property
    def reported(self) -> bool:
        return any(clue.reported for clue in self.clues.values())

    @property
    def by_hardware(self) -> frozenset[str]:
        """The ISAs that it may have, by the best clue that no override changes."""
        isas: frozenset[str] = frozenset()
        for clue in (self.clues[kind] for kind in _HARDWARE if kind in self.clues):
            # A lesser clue narrows a better one down, and is ignored if it contradicts that.
            isas = (isas & clue.isas) or isas or clue.isas
        return isas

    @property
    def by_runtime(self) -> frozenset[str]:
        return self.clues[Kind.ISA].isas if Kind.ISA in self.clues else frozenset()

    @property
    def is_nameless(self) -> bool:
        """Whether nothing is known of it but, say, "AMD Radeon Graphics"."""
        if self.by_hardware or self.clues.keys() & {Kind.PCI_ID, Kind.CHIP, Kind.ISA}:
            return False
        return not re.search(r"\d\d", self.text(Kind.PRODUCT))


def gather(archmap: ArchMap, clues: Iterable[Clue]) -> list[Device]:
    devices: list[Device] = []
    for clue in clues:
        if not (devices and _belongs(archmap, clue, devices[-1])):
            devices.append(Device(clue))
        devices[-1].clues.setdefault(clue.kind, clue)
        devices[-1].last = clue
    return devices


def _belongs(archmap: ArchMap, clue: Clue, device: Device) -> bool:
    distance = clue.line - device.last.line
    if distance and not (clue.is_field and device.last.is_field and distance <= _FIELD_LINES):
        return False
    if Kind.CPU in (clue.kind, device.last.kind) or clue.is_gres or device.last.is_gres:
        return False
    if same_kind := device.clues.get(clue.kind):
        # rocminfo gives an agent's ISA twice, and rocm-smi a GPU's number on each line.
        if clue.isas:
            return Kind.NUMBER in device.clues and clue.isas == same_kind.isas
        return clue.text == same_kind.text
    if clue.kind is Kind.NUMBER:
        return False
    known = device.by_hardware or device.by_runtime
    if not known or not clue.isas or known & clue.isas:
        return True
    # They disagree. In one device's report, a PCI ID settles that.
    if not (device.reported and (clue.reported or clue.kind is Kind.ISA)):
        return False
    if Kind.PCI_ID in (clue.kind, *device.clues) or Kind.NUMBER in device.clues:
        return True
    # Otherwise they are one device only if the ISA is one that people set an override to: one
    # that libraries are built for, and either of the same group or like 10.3.0 and 11.0.0.
    shown = clue.isas if clue.kind is Kind.ISA else device.by_runtime
    built = {isa for suite in archmap.suites.values() for isa in suite.targets}
    groups = {archmap.group_of(isa) for isa in known | clue.isas}
    return any(len(groups) == 1 or archmap.isas[isa].version[2] == 0 for isa in shown & built)


def identify(names: Names, device: Device, source: str) -> Gpu:
    """The hardware outranks an ISA that contradicts it, which an override has then changed."""
    archmap = names.archmap
    gpu = Gpu(
        source,
        name=device.text(Kind.PRODUCT) or device.text(Kind.CHIP),
        pci_id=device.text(Kind.PCI_ID) or None,
        address=device.text(Kind.ADDRESS) or None,
    )
    possible = device.by_hardware
    shown = next((archmap.isas[name] for name in device.by_runtime), None)
    if shown and (not possible or possible & {shown.name, shown.revision_of}):
        # xnack belongs to the process that made the report, not to the GPU.
        sramecc = re.search(r":sramecc([+-])", device.text(Kind.ISA))
        features = (("sramecc", sramecc[1] == "+"),) if sramecc else ()
        return with_isa(names.mark_integrated(replace(gpu, features=features)), shown)
    if not possible:
        return by_pci_id(archmap, replace(gpu, name=device.text(Kind.ISA) or gpu.name))
    gpu = names.settle(gpu, possible)
    is_misreported = shown and gpu.isa and shown.name in archmap.isas[gpu.isa].misreported
    return replace(gpu, shown_as=shown.name) if shown and not is_misreported else gpu
