"""A machine's GPUs, from sysfs: the KFD topology, merged with ip_discovery and the PCI list."""

import os
from dataclasses import replace

from debgen.base.errors import UserError
from debgen.base.textfile import decode_lossy
from debgen.gpus import kfd
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu, Survey, by_pci_id, rank, with_isa

SYSFS = "/sys"
GPU_CLASSES = ("0x0300", "0x0302", "0x0380", "0x1200")
WSL_DOUBT = (
    "This is WSL, which hides the make of the GPU. Read its name in Windows' Device Manager "
    'and pass it, as in: debgen detect --gpu "RX 7900 XTX"'
)

_NODES = ("class/kfd/kfd/topology/nodes", "devices/virtual/kfd/kfd/topology/nodes")
_WSL_DEVICES = (("0x1414", "0x008e"), ("0x1414", "0x008a"))


def read_machine(archmap: ArchMap, sysfs: str | os.PathLike[str] | None = None) -> Survey:
    """Every AMD GPU, the main one first. This needs no ROCm, no root and no loaded driver."""
    sysfs = SYSFS if sysfs is None else os.fspath(sysfs)
    if sysfs != SYSFS and not os.path.isdir(sysfs):
        raise UserError("not a directory", path=sysfs, remedy="give a mount or a copy of /sys")
    nodes, hidden = _read_nodes(sysfs)
    devices = _list(f"{sysfs}/bus/pci/devices")
    on_bus = [gpu for path in devices if (gpu := _pci_gpu(archmap, path))]
    gpus = _merge(kfd.cards(archmap, nodes), on_bus, hidden)

    notes: tuple[str, ...] = ()
    doubt = None
    if gpus:
        if hidden and not any(gpu.hidden for gpu in gpus):
            notes = (f"A container or scheduler hides {hidden} more GPU node(s) from you.",)
    elif hidden:
        doubt = (
            "There is a hidden GPU: a container or scheduler denies access to it. Run this "
            "outside, or in a job that has the GPU, or name it with --gpu."
        )
    elif _is_wsl(sysfs, devices):
        doubt = WSL_DOUBT
    elif not nodes and not os.path.isdir(f"{sysfs}/bus/pci/devices"):
        doubt = (
            f"{sysfs} has no PCI list and no KFD topology, so it cannot show a GPU. "
            "Mount sysfs there, or name the GPU with --gpu."
        )
    return Survey(rank(archmap, gpus), notes, doubt)


def _list(directory: str) -> list[str]:
    """Paths in numerical order, for node numbers as for PCI addresses."""
    try:
        names = os.listdir(directory)
    except OSError:
        return []
    return [f"{directory}/{name}" for name in sorted(names, key=lambda name: (len(name), name))]


def _read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return decode_lossy(file.read(1 << 16)).strip()


def _value(path: str) -> str:
    try:
        return _read(path)
    except OSError:
        return ""


def _read_nodes(sysfs: str) -> tuple[list[kfd.Properties], int]:
    """The nodes that ROCm can use, and how many are denied to this process."""
    nodes: list[kfd.Properties] = []
    hidden = 0
    for path in _list(f"{sysfs}/{_NODES[0]}") or _list(f"{sysfs}/{_NODES[1]}"):
        if not os.path.basename(path).isdecimal():
            continue
        try:
            node = kfd.parse_properties(_read(f"{path}/properties"))
        except OSError:  # under a device cgroup, open() succeeds and read() gives EPERM
            node = {}
        if node:
            nodes.append(node)
        else:
            hidden += 1
    if sysfs == SYSFS:
        # ROCm also skips a node whose render device is not there. If none is, as for a user
        # outside the render group, number the GPUs as they will be once that is put right.
        usable = [node for node in nodes if not kfd.is_gpu(node) or _can_render(node)]
        if any(map(kfd.is_gpu, usable)):
            return usable, hidden + len(nodes) - len(usable)
    return nodes, hidden


def _can_render(node: kfd.Properties) -> bool:
    return os.access(f"/dev/dri/renderD{node.get('drm_render_minor')}", os.R_OK | os.W_OK)


def _pci_gpu(archmap: ArchMap, path: str) -> Gpu | None:
    if (
        _value(f"{path}/vendor").lower() != "0x1002"
        or not _value(f"{path}/class").startswith(GPU_CLASSES)
        or os.path.lexists(f"{path}/physfn")  # a virtual function of a card that is listed too
    ):
        return None
    driver = f"{path}/driver"
    gpu = Gpu(
        "pci",
        name="".join(filter(str.isprintable, _value(f"{path}/product_name")))[:80],
        pci_id=_value(f"{path}/device").lower().removeprefix("0x") or None,
        address=os.path.basename(path),
        driver=os.path.basename(os.readlink(driver)) if os.path.islink(driver) else None,
    )
    for block in ("GC", "11"):  # the graphics core, by its name or its number
        directory = f"{path}/ip_discovery/die/0/{block}/0"
        version = ".".join(_value(f"{directory}/{part}") for part in ("major", "minor", "revision"))
        if isa := archmap.gc.get(version):
            return with_isa(replace(gpu, source="ip_discovery"), isa)
    return by_pci_id(archmap, gpu)


def _merge(cards: list[Gpu], on_bus: list[Gpu], hidden: int) -> list[Gpu]:
    """The cards that KFD knows, and then those that have no node."""
    unmatched = {gpu.address: gpu for gpu in on_bus}
    by_address = [unmatched.pop(card.address, None) for card in cards]
    gpus = []
    for card, device in zip(cards, by_address, strict=True):
        if device is None:  # An old kernel gives no domain, so the address may not match.
            device = next((gpu for gpu in unmatched.values() if _is_alike(card, gpu)), None)
            if device:
                del unmatched[device.address]
        gpus.append(_combined(card, device) if device else card)
    for gpu in unmatched.values():
        gpus.append(replace(gpu, hidden=hidden > 0 and gpu.driver in ("amdgpu", None)))
    return gpus


def _is_alike(card: Gpu, device: Gpu) -> bool:
    is_same_chip = card.pci_id == device.pci_id if card.pci_id else card.isa == device.isa
    return is_same_chip and not device.vfio


def _combined(card: Gpu, device: Gpu) -> Gpu:
    """One GPU, as KFD and the PCI list show it. KFD's ISA wins, even one that the map lacks."""
    if card.isa is None and not card.name.startswith("gfx"):
        return replace(
            device, simds=card.simds, indexes=card.indexes, uuids=card.uuids, nodes=card.nodes
        )
    name = device.name if card.isa and device.isa == card.isa else card.name
    return replace(card, name=name, address=device.address, driver=device.driver)


def _is_wsl(sysfs: str, devices: list[str]) -> bool:
    return (
        any((_value(f"{d}/vendor"), _value(f"{d}/device")) in _WSL_DEVICES for d in devices)
        or os.path.lexists(f"{sysfs}/class/misc/dxg")
        or (sysfs == SYSFS and os.path.exists("/dev/dxg"))
    )
