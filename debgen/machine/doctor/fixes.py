"""The one command that gives a GPU the code that a library lacks."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from debgen.base import names
from debgen.formats.target_id import Target, parse_targets
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs.coverage import Answer
from debgen.machine.doctor.survey import Library, ScannedTree, Wheel


@dataclass(frozen=True)
class Fix:
    command: str
    packages: tuple[str, ...] = ()  # its arguments; fixes with the same command add up

    def __str__(self) -> str:
        return " ".join([self.command, *map(shlex.quote, self.packages)])


def merged(fixes: Iterable[Fix]) -> list[Fix]:
    packages: dict[str, dict[str, None]] = {}
    for fix in fixes:
        packages.setdefault(fix.command, {}).update(dict.fromkeys(fix.packages))
    return [Fix(command, tuple(arguments)) for command, arguments in packages.items()]


def install(packages: Iterable[str]) -> Fix:
    return Fix("sudo apt install", tuple(dict.fromkeys(packages)))


def reinstall(packages: Iterable[str]) -> Fix:
    return Fix("sudo apt install --reinstall", tuple(dict.fromkeys(packages)))


@dataclass(frozen=True)
class Fixer:
    archmap: ArchMap
    tree: ScannedTree
    gpus: Sequence[Target]
    detected: bool  # `debgen setup`, run in the tree, would find these GPUs by itself

    def setup(self) -> Fix:
        """`--gpu` replaces setup's list, so it has to name what is kept today as well."""
        settings = self.tree.record.settings if self.tree.record else None
        if self.detected:
            left_out = settings and any(gpu.processor in settings.ignored for gpu in self.gpus)
            return Fix("sudo debgen setup --detected" if left_out else "sudo debgen setup")
        groups = settings.groups if settings else ()
        in_groups = {isa for name in groups for isa in self.archmap.group(name).isas}
        kept = list(settings.gpus if settings else ())
        kept += [str(gpu) for gpu in self.gpus if gpu.processor not in in_groups]
        words = ["--gpu", ",".join(dict.fromkeys(kept))] if kept else []
        for group in groups:
            words += ["--group", group]
        return Fix(f"sudo debgen setup {shlex.join(words)}")

    def saving(self, library: Library, with_code: Iterable[Target]) -> Fix:
        """What drops the code of other GPUs. slim refuses a GPU that nothing has code for."""
        if library.packages:
            return self.setup()
        if library.wheel:
            place = library.wheel.site
        elif os.path.isdir(self.tree.path):
            # The directories of other ISAs lie beside a kernel directory's.
            above = os.path.dirname(library.name.partition("*")[0])
            above = above.removesuffix("aotriton.images")  # slim knows them by that name
            place = os.path.normpath(os.path.join(self.tree.path, above))
        else:
            place = self.tree.path
        gpus = ",".join(map(str, with_code))
        return Fix(f"debgen slim --in-place --allow-missing --gpu {gpus}", (place,))

    def missing_code(self, library: Library, answer: Answer) -> Fix | None:
        """None if the library never had code for this GPU, as far as can be told."""
        defects = [defect for gap in answer.gaps for defect in gap.defects]
        if library.wheel:
            was_there = defects or self._serves(library.wheel.dropped, answer.gpu)
            return _pip_reinstall(library.wheel) if was_there else None
        if not library.packages:
            return None
        if self._serves(self._dropped_by_setup(library), answer.gpu):
            return self.setup()
        if packs := [defect.pack for defect in defects if defect.pack]:
            wanted = [pack.package for pack in packs]
            if any(pack.state == "foreign" for pack in packs):  # Either side may be the old one.
                wanted += [library.packages[d.path].name for d in defects if d.pack]
            return self.get(wanted)
        if defects:
            return reinstall(library.packages[defect.path].qualified_name for defect in defects)
        return self._by_declaration(library, answer.gpu)

    def get(self, packages: Sequence[str]) -> Fix:
        """apt would remove the marker to install a group that it rules out. setup renews it."""
        if self.tree.installed.intersection(packages):
            return reinstall(packages)
        return self.setup() if names.MARKER_PACKAGE in self.tree.installed else install(packages)

    def _by_declaration(self, library: Library, gpu: Target) -> Fix | None:
        for package in library.distinct_packages:
            field = package.fields.get(names.GPU_FIELD.lower(), "")
            if self._serves(parse_targets(re.split(r"[\s,;]+", field)), gpu):
                return reinstall([package.qualified_name])
            if package.name.endswith(names.SLIM_SUFFIX):
                return install([package.name.removesuffix(names.SLIM_SUFFIX)])
        return None

    def _dropped_by_setup(self, library: Library) -> list[Target]:
        slimmed = self.tree.record.packages if self.tree.record else {}
        dropped: list[Target] = []
        for package in library.distinct_packages:
            if package.qualified_name in slimmed:
                dropped += parse_targets(slimmed[package.qualified_name].dropped)
        return dropped

    def _serves(self, targets: Iterable[Target], gpu: Target) -> bool:
        return bool(self.archmap.best_fit(targets, gpu, self.tree.suite))


def _pip_reinstall(wheel: Wheel) -> Fix:
    # site is VENV/lib/python3.N/site-packages.
    python = os.path.normpath(os.path.join(wheel.site, "../../../bin/python"))
    program = shlex.quote(python) if os.path.lexists(python) else "python3"
    command = f"{program} -m pip install --force-reinstall --no-deps"
    return Fix(command, (f"{wheel.name}=={wheel.version}",))
