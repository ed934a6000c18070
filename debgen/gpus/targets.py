"""A list of ISAs, as a table or as a build system wants it."""

import json
from collections.abc import Sequence

from debgen.base.wording import table
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap

# What goes before the list, and between its items.
_LISTS = {
    "list": ("", "\n"),
    "cmake": ("", ";"),
    "pytorch": ("", ";"),
    "hipcc": ("--offload-arch=", " --offload-arch="),
    "spack": ("amdgpu_target==", ","),
}


def combinable(targets: Sequence[Target]) -> list[Target]:
    """The targets, each once, as one compiler run accepts them.

    clang refuses gfx90a beside gfx90a:xnack+: a feature must be named in all of an ISA's targets
    or in none. So a feature that only some name is dropped: the code then runs with both settings.
    """
    combined = []
    for target in targets:
        shared = target.features
        for other in targets:
            if other.processor == target.processor:
                shared = tuple((name, on) for name, on in shared if name in dict(other.features))
        combined.append(Target(target.processor, shared))
    return list(dict.fromkeys(combined))


def render(archmap: ArchMap, targets: Sequence[Target], form: str) -> str:
    if form in _LISTS:
        prefix, separator = _LISTS[form]
        return prefix + separator.join(map(str, targets))
    if form == "json":
        return json.dumps({"isas": [_entry(archmap, target) for target in targets]}, indent=2)
    rows = [("GROUP", "ISA", "FAMILY", "KIND", "EXAMPLES")]
    for target in targets:
        isa, group = archmap.isas[target.processor], archmap.group_of(target.processor)
        kind = "integrated" if isa.integrated else "discrete"
        examples = ", ".join(isa.products or isa.codenames)
        rows.append((group.name if group else "-", str(target), isa.family, kind, examples))
    return "\n".join(table(rows, "<<<<<"))


def _entry(archmap: ArchMap, target: Target) -> dict[str, object]:
    isa, group = archmap.isas[target.processor], archmap.group_of(target.processor)
    return {
        "isa": isa.name,
        "target": str(target),
        "group": group.name if group else None,
        "family": isa.family,
        "integrated": isa.integrated,
        "generic": isa.generic,
        "codenames": isa.codenames,
        "products": isa.products,
    }
