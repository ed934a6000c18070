"""What `debgen setup` or `debgen slim` would free, and the command for it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from debgen.base import names
from debgen.base.wording import unique
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs import aotriton, coverage
from debgen.machine.doctor.fixes import Fix
from debgen.machine.doctor.survey import Library, ScannedTree
from debgen.packs import table
from debgen.packs.summary import COMPRESSION, summarise


@dataclass(frozen=True)
class Saving:
    size: int  # a forecast, in bytes
    fix: Fix


def savings(tree: ScannedTree, gpus: Sequence[Target], setup: Fix) -> Iterator[Saving]:
    """One for each of the tree's libraries."""
    loose = [library for library in tree.libraries if not library.packages]
    # slim refuses to keep a GPU that some file lacks. Then every GPU's code is kept.
    units = [unit for library in loose for unit in library.units]
    units = [unit for unit in units if not unit.optional] or units
    is_served = all(coverage.near_cover(tree.archmap, units, gpu)[0].fit for gpu in gpus)
    gpus_for_slim = gpus if is_served else []

    slim = "debgen slim --in-place"
    usages = summarise(tree.archmap, [m for library in loose for m in library.members]).targets
    if any(usage.debug and usage.plain for usage in usages.values()):
        slim += " --strip-debug"  # The forecast counts on that, and setup does it by itself.
    if gpus_for_slim:
        slim += f" --gpu {','.join(unique(map(str, gpus_for_slim)))}"

    for library in tree.libraries:
        if library.packages:
            yield Saving(_by_setup(tree, library, gpus), setup)
        else:
            # slim follows no link out of the place that it is given.
            members = [m for m in library.members if not (m.link or m.path.startswith("../"))]
            size = _by_packing(tree.archmap, members, gpus_for_slim)
            yield Saving(size, Fix(slim, (_place(tree, library),)))


def _by_setup(tree: ScannedTree, library: Library, gpus: Sequence[Target]) -> int:
    """setup remembers what it was told to keep."""
    archmap, settings = tree.archmap, tree.settings
    if any(settings.excludes(package.qualified_name) for package in library.distinct_packages):
        return 0
    if settings.named:
        gpus = [*gpus, *map(Target, settings.isas(archmap))]
    if not library.split:
        return _by_packing(archmap, library.members, gpus, keep_debug=settings.keep_debug)
    # Of a library that is split, only whole group packages can go.
    built = library.split.built
    kept = _kept(archmap, [target for targets in built.values() for target in targets], gpus)
    spare = {names.group_package(library.name, g) for g in built if kept.isdisjoint(built[g])}
    return sum(m.size for m in library.members if library.packages[m.path].name in spare)


def _place(tree: ScannedTree, library: Library) -> str:
    """What to give slim. A library and its kernel files must be packed together."""
    if library.wheel:
        return str(library.wheel.site)
    paths = [unit.path.partition("*")[0] for unit in library.units]
    paths += [unit.reader for unit in library.units if unit.reader]
    if not os.path.isdir(tree.path) and len(set(paths)) == 1:
        return tree.path
    above = os.path.commonpath([tree.on_disk(os.path.dirname(path)) for path in paths])
    return above.removesuffix(f"/{aotriton.IMAGES}")  # slim knows them by that name


def _by_packing(
    archmap: ArchMap, members: Sequence[Member], gpus: Sequence[Target], keep_debug: bool = False
) -> int:
    """The code of other GPUs goes, and the rest is compressed."""
    of_aotriton = aotriton.files(archmap, members)
    saved = 0
    for member in members:
        found = of_aotriton.get(member.path)
        saved += member.size if found and not _kept(archmap, found.targets, gpus) else 0

    summary = summarise(archmap, [m for m in members if m.path not in of_aotriton])
    kept = _kept(archmap, list(summary.targets), gpus)
    if not kept:
        return saved  # A library that has nothing for these GPUs is better removed.
    for target, usage in summary.targets.items():
        if target not in kept:
            saved += usage.stored
        elif keep_debug:
            saved += max(usage.saved_by_packs - usage.debug // COMPRESSION, 0)
        else:
            saved += usage.saved_by_packs
    return saved + summary.shared_saving


def _kept(archmap: ArchMap, targets: Sequence[Target], gpus: Sequence[Target]) -> set[Target]:
    return table.worth_keeping(archmap, targets, gpus) if gpus else set(targets)
