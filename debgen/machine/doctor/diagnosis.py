"""Judge each GPU against each library of a tree."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from debgen.base.wording import COMPRESSED_BUNDLES_SYMPTOM, counted
from debgen.formats import kernelfiles
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu
from debgen.gpus.needs import coverage
from debgen.gpus.needs.coverage import Answer
from debgen.machine.doctor.asked import AskedGpu
from debgen.machine.doctor.fixes import Fix, merged, reinstall
from debgen.machine.doctor.repairs import Repairer
from debgen.machine.doctor.saving import Saver, Saving
from debgen.machine.doctor.survey import Library, ScannedTree
from debgen.machine.doctor.variables import Option, Variables
from debgen.packs import paths


@dataclass(frozen=True)
class GpuStatus:
    asked: AskedGpu
    causes: tuple[str, ...] = ()  # none if it has all that it needs
    uses: tuple[Target, ...] = ()
    fixes: tuple[Fix, ...] = ()  # all of them together
    never_built: bool = False
    needs_override: bool = False  # its fixes set HSA_OVERRIDE_GFX_VERSION
    excuse: str = ""  # why it does no harm that code is missing
    packing: Fix | None = None  # once that has packed the library, the GPU needs no variable

    @property
    def harmless(self) -> bool:
        return bool(self.excuse)

    @property
    def fails(self) -> bool:
        return bool(self.causes) and not self.harmless


@dataclass(frozen=True)
class Diagnosis:
    library: Library
    statuses: tuple[GpuStatus, ...]
    stale: tuple[str, ...]
    warnings: tuple[str, ...]
    saving: Saving


class Doctor:
    def __init__(
        self,
        archmap: ArchMap,
        tree: ScannedTree,
        asked_gpus: Sequence[AskedGpu],
        environment: Mapping[str, str],
    ) -> None:
        self._archmap = archmap
        self._tree = tree
        self._asked_gpus = asked_gpus
        self._environment = environment
        targets = [asked.target for asked in asked_gpus]
        detected = all(asked.cards for asked in asked_gpus)
        self._repairer = Repairer(archmap, tree, targets, detected)
        self._variables = Variables(archmap, tree.libraries, asked_gpus, environment)
        self._saver = Saver(archmap, tree, targets, self._repairer.setup())

    def diagnose(self) -> list[Diagnosis]:
        diagnoses = []
        for library in self._tree.libraries:
            alone = [self._judge(library, asked) for asked in self._asked_gpus]
            statuses = tuple(self._beside_the_others(library, each, alone) for each in alone)
            stale, warnings = tuple(self._stale(library)), tuple(self._warnings(library))
            diagnoses.append(Diagnosis(library, statuses, stale, warnings, self._saver.of(library)))
        return diagnoses

    def changed_hardware(self) -> str | None:
        """What `debgen setup` has not yet heard of."""
        if not self._tree.record:
            return None
        settings = self._tree.record.settings
        known = settings.isas(self._archmap) | set(settings.ignored)
        cards = [card for asked in self._asked_gpus for card in asked.cards]
        new = [str(card) for card in cards if card.isa not in known]
        if not new:
            return None
        kept = ", ".join([*settings.groups, *settings.gpus])
        change = f"This system was set up for {kept}, and now has {', '.join(new)}"
        return f"{change}. Run: {self._repairer.setup()}"

    def _judge(self, library: Library, asked: AskedGpu) -> GpuStatus:
        """The cause decides the fix: a stray variable, damaged files, or code never built."""
        answer = self._variables.answer(library, asked)
        if broken := self._broken_files(library, asked, answer):
            return broken
        if answer.fit:
            return GpuStatus(asked, uses=answer.uses)

        causes = _causes(library, answer)
        options = list(self._variables.options(library, asked))
        working = next((option for option in options if option.answer.fit), None)
        if working and working.only_unsets:
            return GpuStatus(asked, causes, fixes=(working.fix,))
        repairs = self._repairs(library, answer)
        if any(fix.is_command for fix in repairs):
            return GpuStatus(asked, causes, fixes=repairs)
        if working and "HSA_XNACK" in working.change:
            cause = f"its code for this GPU loads only with HSA_XNACK={working.change['HSA_XNACK']}"
            return GpuStatus(asked, (*causes, cause) if repairs else (cause,), fixes=(working.fix,))
        if repairs:
            return GpuStatus(asked, causes, fixes=repairs)
        return self._never_built(library, GpuStatus(asked, causes, never_built=True), options)

    def _never_built(
        self, library: Library, status: GpuStatus, options: Sequence[Option]
    ) -> GpuStatus:
        # Only the library, or a wheel's records, can show that the directory was never there.
        if all(unit.optional and (unit.reader or library.wheel) for unit in library.units):
            excuse = "it was never built for this GPU, so PyTorch uses its slower attention"
            return replace(status, excuse=excuse)
        status = replace(status, packing=self._packing(library, status.asked.target))
        for option in options:
            # The code that an override would give it may itself have to be installed first.
            repairs = self._repairs(library, option.answer)
            if option.answer.fit or repairs:
                fixes = (*repairs, option.fix)
                return replace(status, fixes=fixes, needs_override=option.sets_an_override)
        return status

    def _repairs(self, library: Library, answer: Answer) -> tuple[Fix, ...]:
        return tuple(merged(self._repairer.fixes(library, answer.gpu, answer.gaps)))

    def _packing(self, library: Library, gpu: Target) -> Fix | None:
        if coverage.packing_would_serve(self._archmap, library.units, gpu, library.suite):
            return self._saver.of(library).fix
        return None

    def _broken_files(self, library: Library, asked: AskedGpu, answer: Answer) -> GpuStatus | None:
        """What no unit shows: other files that dpkg installed, and that are gone or unreadable."""
        judged = {defect.path for gap in answer.gaps for defect in gap.defects}
        causes = dict.fromkeys(library.absent, "it is missing")
        for member in library.members if library.packages else ():
            if member.error and not member.named_target:
                causes[member.path] = member.error
        needed = [path for path in causes if self._needs(path, answer.gpu)]
        was_never_built = any(not gap.defects and not gap.path.endswith("/") for gap in answer.gaps)
        if judged.issuperset(needed) or was_never_built:
            return None
        first, *others = needed
        more = f" (and {counted(len(others), 'more file')})" if others else ""
        fix = reinstall(library.packages[path].qualified_name for path in needed)
        return GpuStatus(asked, (f"{first}: {causes[first]}{more}",), fixes=(fix,))

    def _needs(self, path: str, gpu: Target) -> bool:
        if f"/{paths.DIRECTORY}/" in path:
            return False  # Packs, and the files behind links, are judged with what uses them.
        kernel_file = kernelfiles.recognise(path, self._archmap)
        return kernel_file is None or bool(self._archmap.best_fit(kernel_file.targets, gpu))

    def _beside_the_others(
        self, library: Library, status: GpuStatus, statuses: Sequence[GpuStatus]
    ) -> GpuStatus:
        """A GPU that cannot get code should be hidden, where the machine has one that can."""
        if status.harmless or not status.causes:
            return status
        if status.asked.group:
            return _within_its_group(status, statuses)
        cards = status.asked.cards
        left_out = any(card.isa in self._tree.settings.ignored for card in cards)
        if not (cards and (status.never_built or left_out)):
            return status

        others = [other for other in statuses if other is not status and not other.never_built]
        served = [card for other in others for card in other.asked.cards]
        hiding = self._variables.hiding(served)
        is_spare = left_out or all(card.integrated for card in cards)
        if served and is_spare and not self._hinders(library, cards, served):
            excuse = "this matters only if a program picks that GPU"
            return replace(status, fixes=(hiding,) if hiding else (), excuse=excuse)
        if status.fixes:
            return status
        # Cards that a variable serves are worth keeping too.
        served += [card for other in statuses if other.fixes for card in other.asked.cards]
        hiding = self._variables.hiding(list(dict.fromkeys(served)))
        return replace(status, fixes=(hiding,) if hiding else ())

    def _hinders(self, library: Library, cards: Sequence[Gpu], working: Sequence[Gpu]) -> bool:
        """HIP 5 then loads code for no GPU, and later ones for none that is listed after it."""
        with_code = [each for each in library.members if each.bundles and not each.named_target]
        if all(member.stub for member in with_code):
            return False  # The loader of packs sees to that.
        if library.suite and library.suite.hip.startswith("5."):
            return True
        last_working = max((index for card in working for index in card.indexes), default=0)
        return any(index < last_working for card in cards for index in card.indexes)

    def _stale(self, library: Library) -> Iterator[str]:
        for package in library.distinct_packages:
            before = self._tree.slimmed(package)
            if before and before.version != package.version:
                yield f"{package.name} was upgraded from {before.version} after setup had cut it"
            elif before and not before.is_intact(self._tree.path):
                yield f"{package.name}'s files have changed since setup cut them"
            elif before and before.lossy:
                yield (
                    f"{package.name} was cut by debgen 0.2, and on another GPU may return success "
                    f"without computing. To pack it, run `{self._repairer.setup()}`"
                )
        for member in library.members:
            for pack in member.packs:
                if pack.state == "foreign":
                    yield f"{pack.path}: {pack.cause}"

    def _warnings(self, library: Library) -> Iterator[str]:
        for unit in library.units:
            yield from (f"{path}: {cause}" for path, cause in unit.warnings)
        yield from self._in_the_other_xnack_mode(library)
        yield from self._for_some_calls(library)
        yield from self._compressed_bundles(library)

    def _compressed_bundles(self, library: Library) -> Iterator[str]:
        suite = library.suite
        if not (suite and suite.compressed_bundles_abort):
            return
        bundles = [bundle for member in library.members for bundle in member.bundles]
        # One small file is all that a packed hipBLASLt has left of them.
        least = 2 if any(member.tensile for member in library.members) else 1
        is_off = self._environment.get("AMD_COMGR_CACHE") == "0"
        if sum(1 for bundle in bundles if bundle.compression) >= least and not is_off:
            yield f"its bundles are compressed, and on {suite.name} {COMPRESSED_BUNDLES_SYMPTOM}"

    def _for_some_calls(self, library: Library) -> Iterator[str]:
        """A file that the library works without, until a program makes the call that needs it."""
        working = [each for each in self._asked_gpus if self._variables.answer(library, each).fit]
        for unit in library.units:
            if unit.optional and not unit.is_directory:
                alone = replace(library, units=[unit])
                lacking = [g.title for g in working if not self._variables.answer(alone, g).fit]
                if lacking:
                    yield f"calls that use {unit.path} fail on {', '.join(lacking)}"

    def _in_the_other_xnack_mode(self, library: Library) -> Iterator[str]:
        """Kernel files that are for one mode only, while the library's own code is for both."""
        change = {"HSA_XNACK": "0" if self._environment.get("HSA_XNACK") == "1" else "1"}
        for asked in self._asked_gpus:
            gaps = self._variables.answer(library, asked, change).gaps
            only_files = gaps and all(gap.path.endswith("/") for gap in gaps)
            if only_files and self._variables.answer(library, asked).fit:
                setting = f"HSA_XNACK={change['HSA_XNACK']}"
                yield f"with {setting} it would fail on {asked}: {gaps[0].path}: {gaps[0].cause}"


def _within_its_group(status: GpuStatus, statuses: Sequence[GpuStatus]) -> GpuStatus:
    """No library is built for every GPU of a group, and keeping the group promised no more."""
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
