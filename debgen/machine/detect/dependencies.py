"""From an application to the packages that hold its GPU code."""

import re
from dataclasses import dataclass

from debgen.base import names
from debgen.base.deb822 import Stanza
from debgen.gpus.archmap import ArchMap
from debgen.machine.apt import Apt
from debgen.machine.installed import holds_gpu_code

_REQUIRED = ("Pre-Depends", "Depends")
_ROCM_PLUG_IN = re.compile(r"(?:^|-)(?:hip|rocm)(?:-|$)")


@dataclass(frozen=True)
class Dependency:
    name: str  # of a split package, the metapackage's
    optional: bool = False  # a Recommends leads to it
    plug_in: bool = False  # a Suggests names it


def gpu_dependencies(archmap: ArchMap, apt: Apt, package: str) -> list[Dependency]:
    """The packages with GPU code that apt installs with `package`, the nearest first.

    llama.cpp has none: its HIP back end is a plug-in that a library only suggests. In that case
    such plug-ins count, with all that they need.
    """
    apt.prefetch_dependencies([package])
    required = _closure(apt, [package], _REQUIRED)
    found = [Dependency(name) for name in _gpu_packages(archmap, required)]
    starts = [package]
    if not found:
        suggested = apt.candidates(n for s in required for n in s.related_names("Suggests"))
        plug_ins = [stanza.package for stanza in suggested if _ROCM_PLUG_IN.search(stanza.package)]
        apt.prefetch_dependencies(plug_ins)
        for name in _gpu_packages(archmap, _closure(apt, plug_ins, _REQUIRED)):
            found.append(Dependency(name, plug_in=name in plug_ins))
        starts += plug_ins
    known = {package, *(dependency.name for dependency in found)}
    recommended = _closure(apt, starts, (*_REQUIRED, "Recommends"))
    extras = [name for name in _gpu_packages(archmap, recommended) if name not in known]
    found += [Dependency(name, optional=True) for name in extras]
    return [dependency for dependency in found if dependency.name != package]


def _closure(apt: Apt, packages: list[str], fields: tuple[str, ...]) -> list[Stanza]:
    """These packages and all that the fields lead to. Of alternatives apt takes the first."""
    seen: dict[str, Stanza] = {}
    while level := [s for s in apt.candidates(packages) if s.package not in seen]:
        seen.update((stanza.package, stanza) for stanza in level)
        clauses = [clause for stanza in level for clause in stanza.clauses(*fields)]
        packages = [name for clause in clauses for name in clause.names[:1]]
    return list(seen.values())


def _gpu_packages(archmap: ArchMap, stanzas: list[Stanza]) -> list[str]:
    found = []
    for stanza in filter(holds_gpu_code, stanzas):
        split = names.split_group_package(stanza.package, archmap.groups)
        name = stanza.package.removesuffix(names.COMMON_SUFFIX).removesuffix(names.all_groups(""))
        found.append(split[0] if split else name)
    return list(dict.fromkeys(found))
