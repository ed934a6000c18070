"""Judge each GPU against each library of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from debgen.base.wording import counted
from debgen.formats import kernelfiles
from debgen.formats.target_id import Target
from debgen.gpus.gpu import Gpu
from debgen.gpus.needs import coverage
from debgen.gpus.needs.coverage import Answer
from debgen.machine.doctor import cautions
from debgen.machine.doctor.asked import AskedGpu
from debgen.machine.doctor.fixes import Fix, merged, reinstall, setup_for
from debgen.machine.doctor.repairs import Repairer
from debgen.machine.doctor.saving import Saving, savings
from debgen.machine.doctor.survey import Library, ScannedTree
from debgen.machine.doctor.variables import Option, Variables
from debgen.packs import paths


@dataclass(frozen=True)
class GpuStatus:
    asked: AskedGpu
    causes: tuple[str, ...] = ()  # none if it has all that it needs
    uses: tuple[Target, ...] = ()
    fixes: Sequence[Fix] = ()  # all of them together
    never_built: bool = False
    needs_override: bool = False  # its fixes set HSA_OVERRIDE_GFX_VERSION
    excuse: str = ""  # why it does no harm that code is missing
    packing: Fix | None = None  # once that has packed the library, the GPU needs no variable
    doubt: str | None = None  # why code that loads may yet not work

    @property
    def fails(self) -> bool:
        return bool(self.causes) and not self.excuse


@dataclass(frozen=True)
class Diagnosis:
    library: Library
    statuses: tuple[GpuStatus, ...]
    stale: tuple[str, ...]
    warnings: tuple[str, ...]
    saving: Saving


@dataclass(frozen=True)
class Examination:
    """All that was found of one tree."""

    tree: ScannedTree
    asked_gpus: Sequence[AskedGpu]
    diagnoses: Sequence[Diagnosis]
    changed_hardware: str | None  # what `debgen setup` has not yet heard of

    @property
    def statuses(self) -> list[GpuStatus]:
        return [status for diagnosis in self.diagnoses for status in diagnosis.statuses]

    @property
    def failures(self) -> list[GpuStatus]:
        return [status for status in self.statuses if status.fails]

    @property
    def fixes(self) -> list[Fix]:
        return merged(fix for status in self.failures for fix in status.fixes)


def examine(tree: ScannedTree, asked_gpus: Sequence[AskedGpu]) -> Examination:
    archmap, settings = tree.archmap, tree.settings
    targets = [asked.target for asked in asked_gpus]
    setup = setup_for(archmap, settings, targets, detected=all(each.cards for each in asked_gpus))
    variables = Variables(tree, asked_gpus)
    diagnoses = [
        _Doctor(tree, library, variables, Repairer(tree, library, setup), saving).diagnose()
        for library, saving in zip(tree.libraries, savings(tree, targets, setup), strict=True)
    ]

    changed_hardware = None
    cards = [card for asked in asked_gpus for card in asked.cards]
    if tree.record and (new := settings.newcomers(archmap, cards)):
        kept, added = ", ".join([*settings.groups, *settings.gpus]), ", ".join(map(str, new))
        changed_hardware = f"This system was set up for {kept}, and now has {added}. Run: {setup}"
    return _without_unbuilt_gpus(Examination(tree, asked_gpus, diagnoses, changed_hardware))


def _without_unbuilt_gpus(found: Examination) -> Examination:
    """Without the GPUs of a group that no library here was ever built for, while others were."""
    built = {status.asked for status in found.statuses if not status.never_built}
    served_groups = {asked.group for asked in built if asked.group}
    shown = [each for each in found.asked_gpus if each in built or each.group not in served_groups]
    diagnoses = [
        replace(each, statuses=tuple(s for s in each.statuses if s.asked in shown))
        for each in found.diagnoses
    ]
    return replace(found, asked_gpus=shown, diagnoses=diagnoses)


@dataclass(frozen=True)
class _Doctor:
    """Judges one library."""

    tree: ScannedTree
    library: Library
    variables: Variables
    repairer: Repairer
    saving: Saving

    def diagnose(self) -> Diagnosis:
        alone = [self._judge(asked) for asked in self.variables.asked_gpus]
        statuses = tuple(self._beside_the_others(status, alone) for status in alone)
        working = [status.asked for status in statuses if not status.causes]
        warnings = tuple(cautions.warnings(self.variables, self.library, working))
        stale = tuple(cautions.stale(self.tree, self.library, self.repairer.setup))
        return Diagnosis(self.library, statuses, stale, warnings, self.saving)

    def _judge(self, asked: AskedGpu) -> GpuStatus:
        """The cause decides the fix: a stray variable, damaged files, or code never built."""
        answer = self.variables.answer(self.library, asked)
        if broken := self._broken_files(asked, answer):
            return broken
        if answer.fit:
            return GpuStatus(
                asked, uses=answer.uses, doubt=self.variables.doubt(self.library, asked)
            )

        causes = _causes(self.library, answer)
        options = list(self.variables.options(self.library, asked))
        working = next((option for option in options if option.answer.fit), None)
        if working and working.only_unsets:
            return GpuStatus(asked, causes, fixes=(working.fix,))
        repairs = self.repairer.fixes(answer)
        if any(fix.is_command for fix in repairs):
            return GpuStatus(asked, causes, fixes=repairs)
        if working and "HSA_XNACK" in working.change:
            cause = f"its code for this GPU loads only with HSA_XNACK={working.change['HSA_XNACK']}"
            return GpuStatus(asked, (*causes, cause) if repairs else (cause,), fixes=(working.fix,))
        if repairs:
            return GpuStatus(asked, causes, fixes=repairs)
        return self._never_built(GpuStatus(asked, causes, never_built=True), options)

    def _never_built(self, status: GpuStatus, options: Sequence[Option]) -> GpuStatus:
        library, gpu = self.library, status.asked.target
        # Only the library, or a wheel's records, can show that the directory was never there.
        if all(unit.optional and (unit.reader or library.wheel) for unit in library.units):
            excuse = "it was never built for this GPU, so PyTorch uses its slower attention"
            return replace(status, excuse=excuse)
        if coverage.packing_would_serve(self.tree.archmap, library.units, gpu, library.suite):
            status = replace(status, packing=self.saving.fix)
        for option in options:
            # The code that an override would give it may itself have to be installed first.
            repairs = self.repairer.fixes(option.answer)
            if option.answer.fit or repairs:
                fixes = (*repairs, option.fix)
                return replace(status, fixes=fixes, needs_override=option.sets_an_override)
        return status

    def _broken_files(self, asked: AskedGpu, answer: Answer) -> GpuStatus | None:
        """Files that dpkg installed, that are gone or unreadable, and that the answer misses."""
        judged = {defect.path for gap in answer.gaps for defect in gap.defects}
        causes = dict.fromkeys(self.library.absent, "it is missing")
        for member in self.library.members if self.library.packages else ():
            if member.error and not member.named_target:
                causes[member.path] = member.error
        needed = [path for path in causes if self._needs(path, answer.gpu)]
        was_never_built = any(not gap.defects and not gap.path.endswith("/") for gap in answer.gaps)
        if judged.issuperset(needed) or was_never_built:
            return None
        first, *others = needed
        more = f" (and {counted(len(others), 'more file')})" if others else ""
        fix = reinstall(self.library.packages[path].qualified_name for path in needed)
        return GpuStatus(asked, (f"{first}: {causes[first]}{more}",), fixes=(fix,))

    def _needs(self, path: str, gpu: Target) -> bool:
        if f"/{paths.DIRECTORY}/" in path:
            return False  # Packs, and the files behind links, are judged with what uses them.
        kernel_file = kernelfiles.recognise(path, self.tree.archmap)
        return kernel_file is None or bool(self.tree.archmap.best_fit(kernel_file.targets, gpu))

    def _beside_the_others(self, status: GpuStatus, statuses: Sequence[GpuStatus]) -> GpuStatus:
        """A GPU that cannot get code should be hidden, where the machine has one that can."""
        if status.excuse or not status.causes:
            return status
        if status.asked.group:
            return _within_its_group(status, statuses)
        cards = status.asked.cards
        left_out = any(card.isa in self.tree.settings.ignored for card in cards)
        if not (cards and (status.never_built or left_out)):
            return status

        others = [other for other in statuses if other is not status and not other.never_built]
        served = [card for other in others for card in other.asked.cards]
        hiding = self.variables.hiding(served)
        is_spare = left_out or all(card.integrated for card in cards)
        if served and is_spare and not self._hinders(cards, served):
            excuse = "this matters only if a program picks that GPU"
            return replace(status, fixes=(hiding,) if hiding else (), excuse=excuse)
        if status.fixes:
            return status
        # Cards that a variable serves are worth keeping too.
        served += [card for other in statuses if other.fixes for card in other.asked.cards]
        hiding = self.variables.hiding(list(dict.fromkeys(served)))
        return replace(status, fixes=(hiding,) if hiding else ())

    def _hinders(self, cards: Sequence[Gpu], working: Sequence[Gpu]) -> bool:
        """Whether these cards, which have no code, keep the working ones from loading theirs.

        HIP 5 then loads code for no GPU, and a later HIP for none that comes after them.
        """
        with_code = [m for m in self.library.members if m.bundles and not m.named_target]
        if all(member.stub for member in with_code):
            return False  # The loader gives those cards a filler.
        if self.library.suite and self.library.suite.hip.startswith("5."):
            return True
        last_working = max((index for card in working for index in card.indexes), default=0)
        return any(index < last_working for card in cards for index in card.indexes)


def _within_its_group(status: GpuStatus, statuses: Sequence[GpuStatus]) -> GpuStatus:
    """No library is built for every GPU of a group, so one that serves some of them will do."""
    group = status.asked.group
    is_served = any(other.asked.group == group and not other.never_built for other in statuses)
    if status.never_built and is_served:
        return replace(status, fixes=(), excuse=f"it is built for other GPUs of {group}")
    return status


def _causes(library: Library, answer: Answer) -> tuple[str, ...]:
    """The answer's own advice on overrides is left out, since the fix says what works here."""
    causes = []
    for gap in answer.gaps:
        is_the_row = gap.path.endswith(library.name)
        causes.append(gap.cause if is_the_row else f"{gap.path}: {gap.cause}")
    return (*causes, *(line for line in answer.advice if line not in answer.ways))
