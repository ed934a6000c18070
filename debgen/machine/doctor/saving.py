"""What `debgen setup` or `debgen slim` would free, and the command for it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from debgen.base import names
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs import aotriton, coverage
from debgen.machine.doctor.fixes import Fix
from debgen.machine.doctor.survey import Library, ScannedTree
from debgen.machine.setup.unsplit import is_excluded
from debgen.packs import table
from debgen.packs.summary import COMPRESSION, summarise


@dataclass(frozen=True)
class Saving:
    size: int  # a forecast, in bytes
    fix: Fix


class Saver:
    def __init__(
        self, archmap: ArchMap, tree: ScannedTree, gpus: Sequence[Target], setup: Fix
    ) -> None:
        self._archmap = archmap
        self._tree = tree
        self._gpus = list(dict.fromkeys(gpus))
        self._setup = setup
        # slim refuses to keep a GPU that some file lacks. Then every GPU's code is kept.
        units = [unit for each in tree.libraries if not each.packages for unit in each.units]
        units = [unit for unit in units if not unit.optional] or units
        served = all(coverage.near_cover(archmap, units, gpu)[0].fit for gpu in gpus)
        self._gpus_for_slim = self._gpus if served else []
        # The forecast counts on that being dropped, which setup does by itself.
        members = [m for each in tree.libraries if not each.packages for m in each.members]
        usages = summarise(archmap, members).targets.values()
        self._has_debug_information = any(usage.debug and usage.plain for usage in usages)

    def of(self, library: Library) -> Saving:
        if library.packages:
            return Saving(self._by_setup(library), self._setup)
        # Neither command follows a link out of the place that it is given.
        members = [m for m in library.members if not (m.link or m.path.startswith("../"))]
        words = ["debgen slim --in-place"]
        if self._has_debug_information:
            words.append("--strip-debug")
        if self._gpus_for_slim:
            words.append(f"--gpu {','.join(map(str, self._gpus_for_slim))}")
        fix = Fix(" ".join(words), (self._place(library),))
        return Saving(self._by_packing(members, self._gpus_for_slim), fix)

    def _by_setup(self, library: Library) -> int:
        """setup remembers what it was told to keep."""
        settings = self._tree.settings
        for package in library.distinct_packages:
            if is_excluded(package, settings):
                return 0
        named = sorted(settings.isas(self._archmap)) if settings.named else []
        gpus = [*self._gpus, *map(Target, named)]
        if library.split:
            return self._in_spare_groups(library, gpus)
        return self._by_packing(library.members, gpus, keep_debug=settings.keep_debug)

    def _place(self, library: Library) -> str:
        """A library and its kernel files must be packed together."""
        if library.wheel:
            return library.wheel.site
        paths = [unit.path.partition("*")[0] for unit in library.units]
        paths += [unit.reader for unit in library.units if unit.reader]
        if not os.path.isdir(self._tree.path) and len(set(paths)) == 1:
            return self._tree.path
        above = os.path.commonpath([self._tree.on_disk(os.path.dirname(path)) for path in paths])
        return above.removesuffix(f"/{aotriton.IMAGES}")  # slim knows them by that name

    def _in_spare_groups(self, library: Library, gpus: Sequence[Target]) -> int:
        """Of a library that is split, only whole group packages can go."""
        assert library.split
        built = library.split.built
        kept = self._kept([target for targets in built.values() for target in targets], gpus)
        spare = {
            names.group_package(library.name, group)
            for group, targets in built.items()
            if kept.isdisjoint(targets)
        }
        return sum(m.size for m in library.members if library.packages[m.path].name in spare)

    def _by_packing(
        self, members: Sequence[Member], gpus: Sequence[Target], *, keep_debug: bool = False
    ) -> int:
        """The code of other GPUs goes, and the rest is compressed."""
        of_aotriton = aotriton.files(self._archmap, members)
        saved = 0
        for member in members:
            found = of_aotriton.get(member.path)
            saved += member.size if found and not self._kept(found.targets, gpus) else 0

        summary = summarise(self._archmap, [m for m in members if m.path not in of_aotriton])
        kept = self._kept(list(summary.targets), gpus)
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

    def _kept(self, targets: Sequence[Target], gpus: Sequence[Target]) -> set[Target]:
        return table.worth_keeping(self._archmap, targets, gpus) if gpus else set(targets)
