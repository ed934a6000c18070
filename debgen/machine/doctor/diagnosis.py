"""Judge each GPU against each library of a tree."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from debgen.base import names
from debgen.base.wording import COMPRESSED_BUNDLES_SYMPTOM, counted
from debgen.formats import kernelfiles
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus import visible
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.gpu import Gpu
from debgen.gpus.needs import aotriton, coverage
from debgen.gpus.needs.coverage import Answer
from debgen.gpus.needs.requirements import Unit
from debgen.machine.doctor.fixes import Fix, Fixer, reinstall
from debgen.machine.doctor.survey import Library, ScannedTree, units
from debgen.packs.summary import summarise


@dataclass(frozen=True)
class AskedGpu:
    """A kind of GPU that is asked about."""

    title: str  # as the user named it, or else its ISA
    target: Target  # what the runtime takes it for
    cards: tuple[Gpu, ...] = ()  # if it is in this machine; one that was named is a node type
    group: str | None = None  # if it is asked about only as one of that group


@dataclass(frozen=True)
class GpuStatus:
    asked: AskedGpu
    causes: tuple[str, ...] = ()  # none if it has all that it needs
    uses: tuple[Target, ...] = ()
    fix: Fix | None = None
    never_built: bool = False
    excuse: str = ""  # why it does no harm that code is missing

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
    saving: int  # the bytes that `saving_fix` frees
    saving_fix: Fix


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
        self._cards = [card for asked in asked_gpus for card in asked.cards]
        as_they_are = all(p.cards and p.cards[0].isa == p.target.processor for p in asked_gpus)
        targets = [asked.target for asked in asked_gpus]
        self._fixer = Fixer(archmap, tree, targets, detected=as_they_are)

    def diagnose(self) -> list[Diagnosis]:
        judged = []
        for library in self._tree.libraries:
            alone = [self._judge(library, asked) for asked in self._asked_gpus]
            judged.append((library, [self._beside_the_others(library, f, alone) for f in alone]))
        with_code = self._gpus_with_any_code()
        return [
            Diagnosis(
                library,
                tuple(statuses),
                tuple(self._stale(library)),
                tuple(self._warnings(library)),
                self._saving(library, statuses),
                self._fixer.saving(library, with_code),
            )
            for library, statuses in judged
        ]

    def _gpus_with_any_code(self) -> list[Target]:
        """Those that a slimming must keep: also one that runs only by an override, or in part."""
        members = [member for library in self._tree.libraries for member in library.members]
        codes = {code for unit in units(self._archmap, members) for code in unit.targets}
        gpus = dict.fromkeys(asked.target for asked in self._asked_gpus)
        return [gpu for gpu in gpus if any(is_of_use(self._archmap, code, gpu) for code in codes)]

    def changed_hardware(self) -> str | None:
        """What `debgen setup` has not yet heard of."""
        if not self._tree.record:
            return None
        settings = self._tree.record.settings
        known = settings.isas(self._archmap) | set(settings.ignored)
        new = [str(card) for card in self._cards if card.isa not in known]
        if not new:
            return None
        kept = ", ".join([*settings.groups, *settings.gpus])
        change = f"This system was set up for {kept}, and now has {', '.join(new)}"
        return f"{change}. Run: {self._fixer.setup()}"

    def _suite(self, library: Library) -> Suite | None:
        """Wheels, and AMD's packages in /opt, bring their own runtime, with upstream's rules."""
        from_debian = library.packages and not any(p.startswith("opt/") for p in library.packages)
        return self._tree.suite if from_debian or self._tree.suite_was_named else None

    def _judge(self, library: Library, asked: AskedGpu) -> GpuStatus:
        members = library.members
        if broken := self._broken_files(library, members, asked):
            return broken
        suite = self._suite(library)
        needed = units(self._archmap, members, suite)
        xnack = self._environment.get("HSA_XNACK") == "1"
        answer = coverage.answer(self._archmap, needed, self._with_xnack(asked, xnack), suite)
        if answer.fit:
            return GpuStatus(asked, uses=answer.uses)
        causes = _causes(library, answer)
        if fix := self._fixer.missing_code(library, answer):
            return GpuStatus(asked, causes, fix=fix)
        if coverage.answer(self._archmap, needed, self._with_xnack(asked, not xnack), suite).fit:
            setting = f"HSA_XNACK={not xnack:d}"
            cause = f"its code for this GPU loads only with {setting}"
            return GpuStatus(asked, (cause,), fix=self._export(setting, asked))
        # Only a wheel's records show that the directory was never there.
        if library.wheel and all(map(aotriton.is_unit, needed)):
            excuse = "the wheel never had them, so PyTorch uses its slower attention"
            return GpuStatus(asked, causes, never_built=True, excuse=excuse)
        return GpuStatus(asked, causes, fix=self._override(needed, asked), never_built=True)

    def _with_xnack(self, asked: AskedGpu, on: bool) -> Target:
        """xnack belongs to the process, so no GPU leaves it open."""
        target = asked.target
        isa = self._archmap.isas.get(target.processor)
        if not isa or "xnack" not in isa.features:
            return target
        return Target(
            target.processor, tuple(sorted({"xnack": on, **dict(target.features)}.items()))
        )

    def _override(self, needed: Sequence[Unit], asked: AskedGpu) -> Fix | None:
        """The variable would change every GPU of the machine, so it is only for the one kind."""
        whole = Unit("", tuple(choice for unit in needed for choice in unit.choices))
        is_alone = len(self._asked_gpus) == 1 or not asked.cards
        found = coverage.cover(self._archmap, whole, asked.target, override=True)
        if is_alone and found.fit == Fit.OVERRIDE:
            return self._export(self._archmap.override_setting(asked.target.processor), asked)
        return None

    def _export(self, setting: str, asked: AskedGpu) -> Fix:
        """On the other types of node, the same variable would break what works."""
        is_one_of_several = not asked.cards and len(self._asked_gpus) > 1
        remark = f"  # only on {asked.title} nodes" if is_one_of_several else ""
        return Fix(f"export {setting}{remark}")

    def _broken_files(
        self, library: Library, members: Sequence[Member], asked: AskedGpu
    ) -> GpuStatus | None:
        """What coverage cannot see: files that dpkg installed, and that are gone or unreadable."""
        causes = {path: "it is gone" for path in library.absent if self._needs(path, asked)}
        for member in members:
            if member.error and self._needs(member.path, asked) and not member.named_target:
                causes[member.path] = member.error
        if not causes or not library.packages:
            return None
        first, *others = causes
        more = f" (and {counted(len(others), 'more file')})" if others else ""
        fix = reinstall(library.packages[path].qualified_name for path in causes)
        return GpuStatus(asked, (f"{first}: {causes[first]}{more}",), fix=fix)

    def _needs(self, path: str, asked: AskedGpu) -> bool:
        if path.endswith(".pack"):
            return False  # The join has judged those.
        kernel_file = kernelfiles.recognise(path, self._archmap)
        if kernel_file is None:
            return True
        return bool(self._archmap.best_fit(kernel_file.targets, asked.target))

    def _beside_the_others(
        self, library: Library, status: GpuStatus, statuses: Sequence[GpuStatus]
    ) -> GpuStatus:
        """A GPU that cannot get code should be hidden, where the machine has one that works."""
        if status.harmless:
            return status
        if status.asked.group:
            return _within_its_group(status, statuses)
        working = [card for other in statuses if not other.causes for card in other.asked.cards]
        cards = status.asked.cards
        ignored = self._tree.record.settings.ignored if self._tree.record else ()
        left_out = any(card.isa in ignored for card in cards)
        if not (status.causes and cards and working and (status.never_built or left_out)):
            return status
        command = visible.hiding(self._cards, working, self._environment)
        is_spare = left_out or all(card.integrated for card in cards)
        harmless = is_spare and not self._hinders(library, cards, working)
        fix = status.fix if left_out and not harmless else None
        excuse = "this matters only if a program picks that GPU" if harmless else ""
        return replace(status, fix=fix or (Fix(command) if command else None), excuse=excuse)

    def _hinders(self, library: Library, cards: Sequence[Gpu], working: Sequence[Gpu]) -> bool:
        """HIP 5 then loads code for no GPU, and later ones for none that is listed after it."""
        if all(
            member.stub for member in library.members if member.bundles and not member.named_target
        ):
            return False  # The loader of packs sees to that.
        suite = self._suite(library)
        if suite and suite.hip.startswith("5."):
            return True
        last_working = max((index for card in working for index in card.indexes), default=0)
        return any(index < last_working for card in cards for index in card.indexes)

    def _stale(self, library: Library) -> Iterator[str]:
        slimmed = self._tree.record.packages if self._tree.record else {}
        for package in library.distinct_packages:
            before = slimmed.get(package.qualified_name)
            if before and before.version != package.version:
                yield f"{package.name} was upgraded from {before.version} after setup had cut it"
            elif before and not before.is_intact(self._tree.path):
                yield f"{package.name}'s files have changed since setup cut them"
        for member in library.members:
            for pack in member.packs:
                if pack.state == "foreign":
                    yield f"{pack.path}: {pack.cause}"

    def _warnings(self, library: Library) -> Iterator[str]:
        suite = self._suite(library)
        linked = [member for member in library.members if member.binary and member.binary.is_linked]
        compressed = any(bundle.compression for member in linked for bundle in member.bundles)
        if suite and suite.compressed_bundles_abort and compressed:
            yield f"its bundles are compressed, and on {suite.name} {COMPRESSED_BUNDLES_SYMPTOM}"

    def _saving(self, library: Library, statuses: Sequence[GpuStatus]) -> int:
        if all(status.causes for status in statuses):
            return 0

        @functools.cache
        def is_used(target: Target) -> bool:
            return any(is_of_use(self._archmap, target, p.target) for p in self._asked_gpus)

        if library.split:  # Only whole groups can go.
            built = library.split.built
            unused = [group for group, targets in built.items() if not any(map(is_used, targets))]
            spare = {names.group_package(library.name, group) for group in unused}
            return sum(m.size for m in library.members if library.packages[m.path].name in spare)
        files, of_others = [], 0
        of_aotriton = aotriton.files(self._archmap, library.members)
        for member in library.members:
            if found := of_aotriton.get(member.path):
                of_others += 0 if any(map(is_used, found.targets)) else member.size
            elif self._can_be_slimmed(member):
                files.append(member)
        usages = summarise(self._archmap, files).targets
        of_others += sum(usage.stored for target, usage in usages.items() if not is_used(target))
        return of_others + self._strippable(library, is_used)

    def _strippable(self, library: Library, is_used: Callable[[Target], bool]) -> int:
        """setup also takes the debug information out of the linked code that it keeps."""
        record = self._tree.record
        if not library.packages or (record and record.settings.keep_debug):
            return 0
        linked = [m for m in library.members if m.binary and m.binary.is_linked]
        usages = summarise(self._archmap, linked).targets
        return sum(
            usage.debug * usage.stored // usage.code  # A compressed bundle stores less of it.
            for target, usage in usages.items()
            if usage.code and is_used(target)
        )

    def _can_be_slimmed(self, member: Member) -> bool:
        if member.pack:
            return True
        if member.named_target:
            return kernelfiles.recognise(member.path, self._archmap) is not None
        return member.binary is not None and member.binary.kind != "code-object"


def is_of_use(archmap: ArchMap, code: Target, gpu: Target) -> bool:
    """Whether some runtime, or an override that is known to work, would give it this code."""
    return any(
        archmap.fit(code, gpu, suite, override=True) for suite in (None, *archmap.suites.values())
    )


def _within_its_group(status: GpuStatus, statuses: Sequence[GpuStatus]) -> GpuStatus:
    """No library is built for every GPU of a group, and keeping the group promised no more."""
    group = status.asked.group
    is_served = any(other.asked.group == group and not other.never_built for other in statuses)
    if status.never_built and is_served:
        return replace(status, fix=None, excuse=f"it is built for other GPUs of {group}")
    return status


def _causes(library: Library, answer: Answer) -> tuple[str, ...]:
    causes = []
    for gap in answer.gaps:
        is_the_row = gap.path.endswith(library.name)
        causes.append(gap.cause if is_the_row else f"{gap.path}: {gap.cause}")
    return (*causes, *answer.advice)
