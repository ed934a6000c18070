"""The architecture map as the `case` tables of the shell selector, templates/select.

Only names that the map has validated get here (groups, ISAs, PCI IDs and versions), never its
free text, so nothing needs shell quoting.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap

_PATTERN_WIDTH = 64

Pairs = Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    """A shell function `name KEY` that sets `variable`, to nothing for an unknown key."""

    name: str
    variable: str
    comment: str
    rows: tuple[tuple[str, str], ...]


def tables(archmap: ArchMap) -> dict[str, object]:
    """The variables of templates/select."""
    isas = archmap.isas.values()
    # fmt: off
    return {
        "groups": " ".join(archmap.groups),
        "tables": (
            _table("pci_isa", "isa", "The ISA of a PCI device ID.",
                   _devices(archmap)),
            _table("gc_isa", "isa", "The ISA of a graphics block version in ip_discovery.",
                   ((gc, isa.name) for isa in isas for gc in isa.gc_versions)),
            _table("true_isa", "isa", "The ISA behind a wrong NAME or NAME:DEVICE from the kernel.",
                   _misreported(archmap)),
            _table("kind_of", "listed", "The kind of an ISA, or of a device that differs from it.",
                   _kinds(archmap)),
            _table("groups_of", "groups", "The groups that can stand for an ISA or a group.",
                   _groups(archmap)),
            _table("generic_of", "generic", "The generic target of an ISA.",
                   ((isa.name, isa.generic) for isa in isas if isa.generic)),
            _table("unloadable", "codes", "The ISAs and generic targets that a HIP version lacks.",
                   _unloadable(archmap)),
            _table("generic_gap", "codes", "The generic target that fails on HIP-VERSION:ISA.",
                   _generic_gaps(archmap)),
            _table("fallbacks", "codes", "Other ISAs whose code runs on HIP-VERSION:ISA.",
                   _fallbacks(archmap)),
            _table("override_of", "override", "The ISA that one can pose as, and its version.",
                   _overrides(archmap)),
        ),
    }
    # fmt: on


def _table(name: str, variable: str, comment: str, pairs: Pairs) -> Table:
    keys: dict[str, list[str]] = {}
    for key, value in pairs:
        if value:
            keys.setdefault(value, []).append(key)
    return Table(name, variable, comment, tuple((_pattern(k), v) for v, k in keys.items()))


def _pattern(keys: list[str]) -> str:
    count = max(1, _PATTERN_WIDTH // (max(map(len, keys)) + 1))
    return "|\\\n\t".join("|".join(keys[i : i + count]) for i in range(0, len(keys), count))


def _devices(archmap: ArchMap) -> Iterator[tuple[str, str]]:
    yield from ((device, "pre-GCN") for device in sorted(archmap.too_old_pci))
    yield from ((device, isa.name) for device, isa in archmap.pci.items())


def _misreported(archmap: ArchMap) -> Iterator[tuple[str, str]]:
    for isa in archmap.isas.values():
        for name in isa.misreported:
            if name in archmap.isas:  # right for other chips, so the device ID decides
                yield from ((f"{name}:{device}", isa.name) for device in isa.pci_ids)
            else:
                yield name, isa.name


def _kinds(archmap: ArchMap) -> Iterator[tuple[str, str]]:
    for isa in archmap.isas.values():
        yield isa.name, "integrated" if isa.integrated else "discrete"
        yield from ((device, "integrated") for device in isa.integrated_pci_ids)


def _groups(archmap: ArchMap) -> Iterator[tuple[str, str]]:
    for group in archmap.groups.values():
        wholes = (whole.name for whole in archmap.groups.values() if group.name in whole.joins)
        kin = " ".join((group.name, *group.joins, *wholes))
        yield group.name, kin
        if not group.joins:
            yield from ((isa, kin) for isa in group.isas if isa != group.name)


def _unloadable(archmap: ArchMap) -> Iterator[tuple[str, str]]:
    known = [*(isa for group in archmap.default_groups for isa in group.isas), *archmap.generics]
    for suite in archmap.suites.values():
        yield suite.hip, " ".join(name for name in known if name not in suite.loads)


def _generic_gaps(archmap: ArchMap) -> Iterator[tuple[str, str]]:
    for suite in archmap.suites.values():
        for generic, members in suite.generic_gaps.items():
            yield from ((f"{suite.hip}:{member}", generic) for member in members)


def _fallbacks(archmap: ArchMap) -> Iterator[tuple[str, str]]:
    for suite in archmap.suites.values():
        for isa in dict.fromkeys(isa for isas in suite.fallbacks.values() for isa in isas):
            codes = (c for c in suite.fallbacks if archmap.fit(Target(c), Target(isa), suite))
            yield f"{suite.hip}:{isa}", " ".join(codes)


def _overrides(archmap: ArchMap) -> Iterator[tuple[str, str]]:
    for isa in archmap.isas.values():
        if isa.override:
            yield isa.name, f"{isa.override} {archmap.isas[isa.override].dotted}"
