"""A GPU, how the map identifies one, and which of several is the main one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Isa

# The source of a GPU that a pasted text names, though no program's output in it shows that GPU.
ONLY_NAMED = "text"


@dataclass(frozen=True)
class Gpu:
    """One card. `isa` is None if it cannot be identified, or if it is `too_old` to have one."""

    source: str
    isa: str | None = None
    name: str = ""
    integrated: bool = False
    too_old: bool = False
    candidates: tuple[str, ...] = ()  # the ISAs that an ambiguous name may mean
    features: tuple[tuple[str, bool], ...] = ()
    pci_id: str | None = None  # the device ID under vendor 1002
    address: str | None = None  # 0000:03:00.0
    simds: int = 0  # known from a KFD node only; the sum over a card's partitions
    indexes: tuple[int, ...] = ()  # in ROCR_VISIBLE_DEVICES; one for each partition
    uuids: tuple[str, ...] = ()  # likewise; empty text where a partition has none
    nodes: tuple[int, ...] = ()  # likewise; the N of HSA_OVERRIDE_GFX_VERSION_N
    driver: str | None = None
    hidden: bool = False  # by a container or a scheduler
    shown_as: str | None = None  # the ISA that HSA_OVERRIDE_GFX_VERSION made it report

    @property
    def target(self) -> Target | None:
        return Target(self.isa, self.features) if self.isa else None

    @property
    def unknown(self) -> bool:
        return self.isa is None and not self.too_old

    @property
    def vfio(self) -> bool:
        return self.driver is not None and "vfio" in self.driver

    def __str__(self) -> str:
        if self.isa and self.name and self.name != self.isa:
            return f"{self.name} ({self.isa})"
        return self.isa or self.name or "an AMD GPU"


class Survey(NamedTuple):
    """What one source found. `doubt` says why there may be a GPU that is not among these."""

    gpus: tuple[Gpu, ...]
    notes: tuple[str, ...] = ()
    doubt: str | None = None


def isa_name(major: int, minor: int, stepping: int) -> str:
    """gfx90a for 9, 0, 10. Numbers that fit no name stay apart, so that they match no ISA."""
    if minor > 15 or stepping > 15:
        return f"gfx{major}.{minor}.{stepping}"
    return f"gfx{major}{minor:x}{stepping:x}"


def find_isa(archmap: ArchMap, name: str) -> Isa | None:
    """The ISA of this name, or the one that some kernel or tool gives this wrong name."""
    return archmap.isas.get(name) or next(
        (isa for isa in archmap.isas.values() if name in isa.misreported), None
    )


def with_isa(gpu: Gpu, isa: Isa) -> Gpu:
    chip = isa.codenames[0] if len(isa.codenames) == 1 else f"{isa.family or 'AMD'} GPU"
    return replace(
        gpu,
        isa=isa.name,
        name=gpu.name or chip,
        integrated=gpu.integrated or isa.integrated or gpu.pci_id in isa.integrated_pci_ids,
        candidates=(),
    )


def by_pci_id(archmap: ArchMap, gpu: Gpu) -> Gpu:
    """Fill in what the map knows about the GPU's device ID."""
    if isa := archmap.pci.get(gpu.pci_id or ""):
        return with_isa(gpu, isa)
    name = gpu.name or (f"AMD device 1002:{gpu.pci_id}" if gpu.pci_id else "")
    return replace(gpu, name=name, too_old=gpu.pci_id in archmap.too_old_pci)


def rank(
    archmap: ArchMap, gpus: Iterable[Gpu], has_code: Callable[[Gpu], bool] | None = None
) -> tuple[Gpu, ...]:
    """The main GPU first. Equals keep their order.

    Unless `has_code` knows better, there is code for every GPU that is in a group.
    """
    gpus = tuple(gpus)
    sizes_are_known = all(gpu.simds for gpu in gpus if not (gpu.vfio or gpu.hidden))

    def key(gpu: Gpu) -> tuple[object, ...]:
        grouped = archmap.group_of(gpu.isa or "") is not None
        # A card goes before built-in graphics only where their sizes cannot be compared.
        may_be_largest = (sizes_are_known and gpu.simds > 0) or not gpu.integrated
        return (
            grouped and (has_code is None or has_code(gpu)),
            grouped,
            not gpu.vfio,
            not gpu.hidden,
            may_be_largest,
            gpu.simds,
            archmap.isas[gpu.isa].version if gpu.isa else (),
        )

    return tuple(sorted(gpus, key=key, reverse=True))
