"""Whether the GPUs that were asked for have all that they need. `needs.coverage` is the judge."""

from collections.abc import Sequence
from dataclasses import replace

from debgen.base.errors import UserError
from debgen.base.wording import COMPRESSED_BUNDLES_SYMPTOM, printable
from debgen.formats import join
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_SUFFIXES, kernel_directory
from debgen.gpus.archmap import OVERRIDE, ArchMap, Fit, Group
from debgen.gpus.needs import aotriton, coverage, requirements
from debgen.gpus.needs.coverage import listed, near_cover, setting
from debgen.gpus.needs.unit import Unit
from debgen.machine.slim.files import Slimmer

_MOST_GAPS = 5


def conclude(slimmer: Slimmer) -> list[str]:
    """The notes for the user. Call it before any output takes its name, as it may refuse."""
    needed, loose = _units(slimmer)
    # PyTorch does without AOTriton's kernels, so they decide only where there is nothing else.
    needed = needed or aotriton.units(slimmer.archmap, slimmer.tally.evidence.values())
    if not needed:
        raise UserError("there is no AMD GPU code to slim", remedy="name a ROCm library")
    judge = _Judge(slimmer.archmap, needed, slimmer.request.allow_missing)
    for gpu in slimmer.request.gpus:
        judge.gpu(gpu)
    for group in slimmer.request.groups:
        judge.group(group)

    warnings = []
    for unit in loose:
        if not slimmer.chooser.keep(unit.targets):
            warnings.append(
                f"as in the input, the code objects in {printable(unit.path)} are only for "
                + listed(slimmer.archmap, unit.targets)
            )
    warnings += slimmer.exclusions.unused() + _compression_warnings(slimmer.archmap, needed)
    return [*judge.notes, *slimmer.tally.notes, *(f"Warning: {cause}." for cause in warnings)]


def _compression_warnings(archmap: ArchMap, needed: Sequence[Unit]) -> list[str]:
    """Bundles keep their format, and with it a fault of the runtime that is no fault of slim's."""
    files = [unit for unit in needed if not unit.is_directory]
    if not any(name.startswith("compressed") for unit in files for name in unit.formats):
        return []
    return [
        f"as in the input, bundles are compressed. On {suite.name}, "
        + COMPRESSED_BUNDLES_SYMPTOM.removesuffix(".")
        for suite in archmap.suites.values()
        if suite.compressed_bundles_abort
    ]


def has_gpu_code(slimmer: Slimmer) -> bool:
    members = slimmer.tally.evidence.values()
    return bool(_units(slimmer)[0] or aotriton.units(slimmer.archmap, members))


def _units(slimmer: Slimmer) -> tuple[list[Unit], list[Unit]]:
    """What a GPU needs, and the directories of code objects that name no ISA.

    Nothing says which program loads those, so they are worth a warning and no refusal.
    """
    members = _evidence(slimmer)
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
    for unit in requirements.units(slimmer.archmap, members):
        is_loose = unit.path in with_bare_code and unit.path not in with_named_code
        (loose if is_loose else needed).append(unit)
    return needed, loose


def _evidence(slimmer: Slimmer) -> list[Member]:
    members = []
    for path, member in slimmer.tally.evidence.items():
        if path not in slimmer.tally.removed:
            members.append(member)
        elif member.named_target and not slimmer.chooser.could_use(member.named_target):
            # It still shows which kinds of file an ISA has. It was not read, so only its name
            # counts. A fallback's file that goes must not count at all.
            members.append(replace(member, kind="other"))
    return join.join(members)


class _Judge:
    """Gathers what the user should know about each GPU, or raises UserError."""

    def __init__(self, archmap: ArchMap, needed: Sequence[Unit], allow_missing: bool) -> None:
        self._archmap = archmap
        self._needed = needed
        self._allow_missing = allow_missing
        self.notes: list[str] = []

    def gpu(self, gpu: Target) -> None:
        found, how = near_cover(self._archmap, [self._parts_with_code(str(gpu), [gpu])], gpu)
        if not found.fit:
            self._lacking(f"the code for {gpu} needs opposite xnack or sramecc settings")
        uses = listed(self._archmap, found.uses)
        if how:
            self.notes.append(f"{gpu} has no code of its own, so it keeps {uses}: that runs {how}.")
        elif found.fit == Fit.GENERIC:
            self.notes.append(f"{gpu} keeps {uses}.")
        if found.needs:
            self.notes.append(f"The code for {gpu} loads only with {setting(found.needs)}.")

    def group(self, group: Group) -> None:
        gpus = [Target(isa) for isa in group.isas]
        parts = self._parts_with_code(f"group {group.name}", gpus)
        ways: dict[str, list[str]] = {"Runs on": []}
        without_code = []
        for gpu in gpus:
            found, how = near_cover(self._archmap, [parts], gpu)
            needs = f" (only with {setting(found.needs)})" if found.needs else ""
            if found.fit:
                ways.setdefault(f"Runs {how}" if how else "Runs on", []).append(f"{gpu}{needs}")
            else:
                without_code.append(str(gpu))
        if len(without_code) == len(gpus):
            self._lacking(f"no GPU of group {group.name} has code in every bundle")
        ways["No code for"] = without_code
        self.notes += [f"{way}: {', '.join(names)}." for way, names in ways.items() if names]

    def _parts_with_code(self, name: str, gpus: Sequence[Target]) -> Unit:
        """All the bundles that have code for one of these GPUs. The others are reported."""
        has_code = {}
        for choice in {choice for unit in self._needed for choice in unit.choices}:
            alone = [Unit("", (choice,))]
            has_code[choice] = any(near_cover(self._archmap, alone, gpu)[0].fit for gpu in gpus)
        gaps = []
        for unit in self._needed:
            if missing := sum(not has_code[choice] for choice in unit.choices):
                gaps.append(self._gap(unit, missing, gpus))
        more = [f"and {len(gaps) - _MOST_GAPS} more"] if len(gaps) > _MOST_GAPS else []
        cause = f"no code for {name} in {', '.join(gaps[:_MOST_GAPS] + more)}"
        if not any(has_code.values()):
            remedy = f"use a build that supports it or, if you set {OVERRIDE}, name that ISA"
            raise UserError(cause, remedy=remedy)
        if gaps:
            self._lacking(cause)
        return Unit("", tuple(choice for choice, found in has_code.items() if found))

    def _gap(self, unit: Unit, missing: int, gpus: Sequence[Target]) -> str:
        path = printable(unit.path)
        # A spoilt or absent file says more than a list of the ISAs that are there.
        for gpu in gpus:
            for gap in coverage.answer(self._archmap, [unit], gpu).gaps:
                if gap.defects or (unit.is_directory and self._archmap.best_fit(gap.targets, gpu)):
                    return f"{path} ({printable(gap.cause)})"
        if missing < len(unit.choices) and not unit.is_directory:
            return f"{missing} of the {len(unit.choices)} bundles of {path}"
        return f"{path} (it has {listed(self._archmap, unit.targets) or 'none'})"

    def _lacking(self, cause: str) -> None:
        if not self._allow_missing:
            raise UserError(cause, remedy="if you do not use those parts, pass --allow-missing")
        self.notes.append(f"Warning: as in the input, {cause}.")
