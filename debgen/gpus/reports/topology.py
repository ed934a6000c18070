"""KFD's properties files, from cat or grep."""

import re
from dataclasses import replace

from debgen.gpus import kfd
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu

_PROPERTY = re.compile(
    r"(?:(?<!\d)(\d{1,4})/properties[:-] ?|(?<!\w))"
    r"(cpu_cores_count|simd_count|gfx_target_version|vendor_id|device_id|location_id|domain)"
    r" +(\d{1,10})(?![\w.])"
)


def _nodes(text: str) -> list[dict[str, int]]:
    nodes: dict[str, dict[str, int]] = {}
    unnamed: dict[str, int] = {}
    for number, key, value in _PROPERTY.findall(text):
        if not number and (not unnamed or key in unnamed):
            unnamed = nodes[f"#{len(nodes)}"] = {}
        (nodes.setdefault(number, {}) if number else unnamed)[key] = int(value)
    # A shell's * puts node 10 before node 2.
    return [nodes[name] for name in sorted(nodes, key=lambda name: (len(name), name))]


def _is_named(node: kfd.Properties) -> bool:
    return "gfx_target_version" in node or "device_id" in node


def is_incomplete(text: str) -> bool:
    """Whether a GPU's node was unreadable, or ends before it says which GPU it is."""
    return "/properties: Operation not permitted" in text or any(
        kfd.is_gpu(node) and not _is_named(node) for node in _nodes(text)
    )


def gpus(archmap: ArchMap, text: str) -> list[Gpu]:
    ordered = _nodes(text)
    cards = kfd.cards(archmap, [node for node in ordered if kfd.is_gpu(node) and _is_named(node)])
    # Without the CPU's node this is an excerpt, which does not show how the GPUs are numbered.
    whole = bool(cards) and not kfd.is_gpu(ordered[0]) and len(ordered) <= 10
    return [replace(gpu, indexes=gpu.indexes if whole else (), nodes=()) for gpu in cards]
