"""Whether the GPUs that were asked for have all that they need. `needs.coverage` is the judge."""

from collections.abc import Sequence

from debgen.base.errors import UserError
from debgen.base.wording import few, printable
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_SUFFIXES, kernel_directory
from debgen.gpus.archmap import OVERRIDE, ArchMap, Fit, Group
from debgen.gpus.needs import aotriton, coverage, requirements
from debgen.gpus.needs.coverage import as_if_packed, listed, near_cover, setting
from debgen.gpus.needs.unit import Unit
from debgen.machine.slim.choice import Request


def has_gpu_code(archmap: ArchMap, members: Sequence[Member]) -> bool:
    return any(member.bundles for member in members) or any(_units(archmap, members))


def conclude(request: Request, members: Sequence[Member]) -> list[str]:
    """The notes for the user, or UserError if a GPU that was asked for lacks its code."""
    archmap = request.archmap
    needed, loose = _units(archmap, members)
    judge = _Judge(archmap, needed, request.allow_missing)
    if needed:
        for gpu in request.gpus:
            judge.gpu(gpu)
        for group in request.groups:
            judge.group(group)
    return judge.notes + [
        f"Warning: as in the input, the code objects in {printable(unit.path)} are only"
        f" for {listed(archmap, unit.targets)}."
        for unit in loose
        if not request.keep(unit.targets)
    ]


def _units(archmap: ArchMap, members: Sequence[Member]) -> tuple[list[Unit], list[Unit]]:
    """What a GPU needs, and the directories of code objects that name no ISA.

    Nothing says which program loads those, so they are worth a warning and no refusal.
    """
    with_named_code = {
        kernel_directory(member.path)
        for member in members
        if member.named_target and member.path.endswith(CODE_SUFFIXES)
    }
    with_bare_code = {
        kernel_directory(member.path)
        for member in members
        if member.binary and member.binary.kind == "code-object"
    }
    needed: list[Unit] = []
    loose: list[Unit] = []
    for unit in requirements.units(archmap, members):
        is_loose = unit.path in with_bare_code and unit.path not in with_named_code
        if not unit.optional:
            (loose if is_loose else needed).append(unit)
    # PyTorch does without AOTriton's kernels, so they decide only where there is nothing else.
    return needed or aotriton.units(archmap, members), loose


class _Judge:
    """Gathers what the user should know about each GPU, or raises UserError."""

    def __init__(self, archmap: ArchMap, needed: Sequence[Unit], allow_missing: bool) -> None:
        self._archmap = archmap
        self._needed = needed
        self._allow_missing = allow_missing
        self.notes: list[str] = []

    def gpu(self, gpu: Target) -> None:
        parts = as_if_packed(self._parts_with_code(str(gpu), [gpu]), gpu)
        found, how = near_cover(self._archmap, parts, gpu)
        if not found.fit:
            self._lacking(f"the code for {gpu} needs opposite xnack or sramecc settings")
        if how or found.fit == Fit.NEAR:
            uses = listed(self._archmap, found.uses)
            how = how or "with no variable to set"
            self.notes.append(f"{gpu} has no code of its own, so it keeps {uses}: that runs {how}.")
        elif found.fit == Fit.GENERIC:
            self.notes.append(f"{gpu} keeps {listed(self._archmap, found.uses)}.")
        if found.needs:
            self.notes.append(f"The code for {gpu} loads only with {setting(found.needs)}.")

    def group(self, group: Group) -> None:
        gpus = [Target(isa) for isa in group.isas]
        parts = self._parts_with_code(f"group {group.name}", gpus)
        ways: dict[str, list[str]] = {"Runs on": []}
        without_code = []
        for gpu in gpus:
            found, how = near_cover(self._archmap, as_if_packed(parts, gpu), gpu)
            needs = f" (only with {setting(found.needs)})" if found.needs else ""
            if found.fit:
                ways.setdefault(f"Runs {how}" if how else "Runs on", []).append(f"{gpu}{needs}")
            else:
                without_code.append(str(gpu))
        if len(without_code) == len(gpus):
            self._lacking(f"no GPU of group {group.name} has code in every bundle")
        ways["No code for"] = without_code
        self.notes += [f"{way}: {', '.join(names)}." for way, names in ways.items() if names]

    def _parts_with_code(self, name: str, gpus: Sequence[Target]) -> list[Unit]:
        """The units, less the bundles that serve none of these GPUs. Those are reported."""
        parts, gaps = [], []
        for unit in self._needed:
            served = {choice for choice in set(unit.choices) if self._serves(unit, choice, gpus)}
            choices = tuple(choice for choice in unit.choices if choice in served)
            parts.append(unit._replace(choices=choices))
            if len(choices) < len(unit.choices):
                gaps.append(self._gap(unit, gpus))
        cause = f"no code for {name} in {few(gaps)}"
        if not any(part.choices for part in parts):
            remedy = f"use a build that supports it or, if you set {OVERRIDE}, name that ISA"
            raise UserError(cause, remedy=remedy)
        if gaps:
            self._lacking(cause)
        return parts

    def _serves(self, unit: Unit, choice: frozenset[Target], gpus: Sequence[Target]) -> bool:
        alone = [unit._replace(choices=(choice,))]
        return any(near_cover(self._archmap, as_if_packed(alone, g), g)[0].fit for g in gpus)

    def _gap(self, unit: Unit, gpus: Sequence[Target]) -> str:
        """A spoilt or absent file says more than a list of the ISAs that are there."""
        gaps = [gap for gpu in gpus for gap in coverage.answer(self._archmap, [unit], gpu).gaps]
        gap = next((gap for gap in gaps if gap.defects), gaps[0])
        return printable(f"{unit.path} ({gap.cause})")

    def _lacking(self, cause: str) -> None:
        if not self._allow_missing:
            raise UserError(cause, remedy="if you do not use those parts, pass --allow-missing")
        self.notes.append(f"Warning: as in the input, {cause}.")
