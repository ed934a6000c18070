"""Fake /sys trees, laid out as the amdgpu and amdkfd drivers do."""

import functools
import shutil
from dataclasses import dataclass

from debgen.gpus import archmap


@dataclass(frozen=True)
class Card:
    device: str
    version: int  # gfx_target_version
    simds: int
    kfd: bool = True  # False: on the PCI bus, but the driver has not brought it up
    pci_class: str = "0x030000"


CARDS = {
    "gfx803": Card("67df", 80003, 144),  # RX 580
    "gfx906": Card("66af", 90006, 240),  # Radeon VII
    "gfx90a": Card("740f", 90010, 416, pci_class="0x038000"),  # MI210
    "gfx90c": Card("1638", 90012, 32),  # Cezanne, integrated
    "gfx942": Card("74a1", 90402, 1216, pci_class="0x120000"),  # MI300X
    "gfx1030": Card("73bf", 100300, 144),  # RX 6800 XT
    "gfx1031": Card("73df", 100301, 80),  # RX 6700 XT
    "gfx1036": Card("164e", 100306, 4),  # Raphael, integrated
    "gfx1100": Card("744c", 110000, 168),  # RX 7900 XT
    "gfx1103": Card("15bf", 110003, 24),  # 780M, integrated
    "gfx1201": Card("7550", 120001, 128),  # RX 9070 XT
}


@functools.cache
def card_of(target):
    """A card for any ISA of the map. Features, as in gfx90a:xnack+, do not show in /sys."""
    name = target.partition(":")[0]
    if name in CARDS:
        return CARDS[name]
    isa = archmap.load().isas[name]
    major, minor, stepping = isa.version
    device = isa.pci_ids[0] if isa.pci_ids else "ffff"
    return Card(device, major * 10000 + minor * 100 + stepping, 16 if isa.integrated else 128)


def write_sysfs(root, *cards):
    """Make `root` the /sys of a machine with one CPU node and these Cards or targets."""
    for top in ("bus", "class"):
        shutil.rmtree(root / top, ignore_errors=True)
    cards = [card_of(card) if isinstance(card, str) else card for card in cards]

    def write(directory, **files):
        directory.mkdir(parents=True)
        for name, text in files.items():
            (directory / name).write_text(f"{text}\n")

    def write_node(number, gpu_id, **properties):
        text = "\n".join(f"{key} {value}" for key, value in properties.items())
        write(root / f"class/kfd/kfd/topology/nodes/{number}", gpu_id=gpu_id, properties=text)

    def write_device(bus, vendor, device, pci_class):
        directory = root / f"bus/pci/devices/0000:{bus:02x}:00.0"
        write(directory, vendor=vendor, device=device, **{"class": pci_class})

    write_device(0, "0x1022", "0x14d8", "0x060000")
    if any(card.kfd for card in cards):
        write_node(0, 0, cpu_cores_count=16, simd_count=0, gfx_target_version=0, vendor_id=0)
    number = 0
    for bus, card in enumerate(cards, 3):
        write_device(bus, "0x1002", f"0x{card.device}", card.pci_class)
        if card.kfd:
            number += 1
            write_node(
                number, 1000 + number, cpu_cores_count=0, simd_count=card.simds,
                gfx_target_version=card.version, vendor_id=0x1002, device_id=int(card.device, 16),
                location_id=bus << 8, domain=0, drm_render_minor=127 + number,
            )  # fmt: skip
    return root
