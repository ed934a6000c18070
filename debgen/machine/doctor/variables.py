"""The fix for a GPU that sound files do not serve: a variable to set or unset.

Each candidate is judged as if it were set, so only one that works is ever printed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from debgen.gpus import override, visible
from debgen.gpus.archmap import OVERRIDE, Fit
from debgen.gpus.gpu import Gpu
from debgen.gpus.needs import coverage
from debgen.gpus.needs.coverage import Answer
from debgen.machine import health
from debgen.machine.doctor.asked import AskedGpu
from debgen.machine.doctor.fixes import Fix
from debgen.machine.doctor.survey import Library, ScannedTree

NEAR_SWITCH = "AMDGPU_PACKS_NEAR"

Change = Mapping[str, str | None]  # None unsets a variable


class Option(NamedTuple):
    change: Change
    fix: Fix
    answer: Answer  # once the change is made

    @property
    def only_unsets(self) -> bool:
        return not any(self.change.values())

    @property
    def sets_an_override(self) -> bool:
        return any(self.change[name] for name in self.change if name.startswith(OVERRIDE))


@dataclass(frozen=True)
class Variables:
    tree: ScannedTree
    asked_gpus: Sequence[AskedGpu]

    def answer(self, library: Library, asked: AskedGpu, change: Change | None = None) -> Answer:
        """Whether the library serves this GPU, in the user's environment with this change."""
        changed = {**self.tree.environment, **(change or {})}
        environment = {name: value for name, value in changed.items() if value is not None}
        units = library.units
        if environment.get(NEAR_SWITCH) == "0":
            units = [unit._replace(near=frozenset()) for unit in units]
        gpu = asked.as_seen(self.tree.archmap, library.suite, environment)
        if cause := self._wrong_override(library, asked, environment):
            return Answer(gpu, Fit.NO, (), (), (cause,))
        return coverage.answer(self.tree.archmap, units, gpu, library.suite)

    def _wrong_override(
        self, library: Library, asked: AskedGpu, environment: Mapping[str, str]
    ) -> str | None:
        """Another group's code would load, and not run. Within a group, many values may work."""
        name = asked.cards and override.variable_for(asked.cards[0], library.suite, environment)
        if not name:
            return None
        forced = asked.forced_isa(self.tree.archmap, library.suite, environment)
        if forced is None:
            return f"{name} names no ISA, which stops the runtime"
        # The first number does not tell the generation: gfx906 and gfx90a are of different ones.
        own_group = self.tree.archmap.group_of(asked.target.processor)
        if own_group and own_group != self.tree.archmap.group_of(forced):
            return f"{name} gives it {forced} code, which is for another generation"
        return None

    def doubt(self, library: Library, asked: AskedGpu) -> str | None:
        """Why the code that an override gives this GPU may not work, although it loads."""
        if not asked.cards:
            return None
        tree = self.tree
        return health.override_fault(tree.archmap, asked.cards[0], library.suite, tree.environment)

    def options(self, library: Library, asked: AskedGpu) -> Iterator[Option]:
        """The changes that might serve this GPU and, for this library, cost no other one."""
        for change in self._candidates(library, asked):
            if not self._harms(library, asked, change):
                fix = Fix(_command(change), remark=self._limits(library, asked, change))
                yield Option(change, fix, self.answer(library, asked, change))

    def other_xnack_mode(self) -> Change:
        return {"HSA_XNACK": "0" if self.tree.environment.get("HSA_XNACK") == "1" else "1"}

    def hiding(self, kept: Sequence[Gpu]) -> Fix | None:
        command = visible.hiding(self._cards(), kept, self.tree.environment)
        return Fix(command) if command else None

    def _candidates(self, library: Library, asked: AskedGpu) -> Iterator[Change]:
        """The least drastic first."""
        if self.tree.environment.get(NEAR_SWITCH) == "0":
            yield {NEAR_SWITCH: None}
        unset = dict.fromkeys(override.variables(self.tree.environment) if asked.cards else ())
        if unset:
            yield unset
        yield self.other_xnack_mode()
        isa = self.tree.archmap.isas.get(asked.target.processor)
        if isa and isa.override and not asked.cards:
            yield {OVERRIDE: self.tree.archmap.isas[isa.override].dotted}
        for needy in self._needy(unset), asked.cards:
            if values := override.settings(self.tree.archmap, self._cards(), library.suite, needy):
                yield {**unset, **values}

    def _needy(self, unset: Change) -> list[Gpu]:
        """The cards that some library does not serve as they are. One command should do for all."""
        needy: list[Gpu] = []
        for asked in self.asked_gpus:
            if not all(self.answer(library, asked, unset).fit for library in self.tree.libraries):
                needy += asked.cards
        return needy

    def _harms(self, library: Library, asked: AskedGpu, change: Change) -> bool:
        """Types of node are different machines, each with its own variables."""
        for other in self.asked_gpus if asked.cards else [asked]:
            if self.answer(library, other).fit and not self.answer(library, other, change).fit:
                return True
        return False

    def _limits(self, library: Library, asked: AskedGpu, change: Change) -> str:
        if not asked.cards and len(self.asked_gpus) > 1:
            return f"only on {asked.title} nodes"
        harmed = [other.name for other in self.tree.libraries if self._harms(other, asked, change)]
        return f"not for programs that use {harmed[0]}" if harmed else ""

    def _cards(self) -> list[Gpu]:
        return [card for asked in self.asked_gpus for card in asked.cards]


def _command(change: Change) -> str:
    unset = [name for name, value in change.items() if value is None]
    settings = [f"{name}={value}" for name, value in change.items() if value is not None]
    parts = [f"unset {' '.join(unset)}"] if unset else []
    parts += [f"export {' '.join(settings)}"] if settings else []
    return "; ".join(parts)
