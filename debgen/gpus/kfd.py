"""From the properties of KFD topology nodes to cards."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu, by_pci_id, find_isa, isa_name, with_isa

Properties = Mapping[str, int]

AMD = 0x1002
SRAMECC_ENABLED = 0x04000000


def parse_properties(text: str) -> dict[str, int]:
    pairs = (line.split() for line in text.splitlines())
    return {p[0]: int(p[1]) for p in pairs if len(p) == 2 and p[1].isdecimal() and len(p[1]) < 21}


def is_gpu(node: Properties) -> bool:
    """An APU may share the CPU's node, so only the SIMDs tell. An excerpt may lack them."""
    if "simd_count" in node:
        return node["simd_count"] > 0
    return bool(node.get("gfx_target_version")) or node.get("vendor_id") == AMD


def pci_address(domain: int, location: int) -> str:
    """The card's address. The function bits are dropped: they number an MI300's partitions."""
    return f"{domain:04x}:{location >> 8:02x}:{location >> 3 & 31:02x}.0"


def cards(archmap: ArchMap, nodes: Iterable[Properties]) -> list[Gpu]:
    """One Gpu for each card, with its nodes numbered as ROCR_VISIBLE_DEVICES does."""
    found: dict[object, Gpu] = {}
    gpu_nodes = [(number, node) for number, node in enumerate(nodes) if is_gpu(node)]
    for index, (number, node) in enumerate(gpu_nodes):
        gpu = replace(_node(archmap, node, index), nodes=(number,))
        key = (gpu.address, gpu.pci_id, gpu.isa) if gpu.address else index
        if card := found.get(key):
            gpu = replace(
                card,
                simds=card.simds + gpu.simds,
                indexes=card.indexes + gpu.indexes,
                uuids=card.uuids + gpu.uuids,
                nodes=card.nodes + gpu.nodes,
            )
        found[key] = gpu
    return list(found.values())


def _node(archmap: ArchMap, node: Properties, index: int) -> Gpu:
    location, device = node.get("location_id"), node.get("device_id")
    gpu = Gpu(
        "kfd",
        pci_id=f"{device:04x}" if device else None,
        address=pci_address(node.get("domain", 0), location) if location else None,
        simds=node.get("simd_count", 0),
        indexes=(index,),
        uuids=(f"GPU-{node['unique_id']:016x}" if node.get("unique_id") else "",),
    )
    version = node.get("gfx_target_version")
    if not version:  # before Linux 5.15
        return by_pci_id(archmap, gpu)
    name = isa_name(version // 10000, version // 100 % 100, version % 100)
    listed = archmap.pci.get(gpu.pci_id or "")
    isa = listed if listed and name in listed.misreported else find_isa(archmap, name)
    if isa is None:
        return replace(gpu, name=name)
    if "sramecc" in isa.features and "capability" in node:
        gpu = replace(gpu, features=(("sramecc", bool(node["capability"] & SRAMECC_ENABLED)),))
    return with_isa(gpu, isa)
