"""What the user asked to keep, and which targets that comes to."""

from collections.abc import Iterable
from dataclasses import dataclass

from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Fit, Group
from debgen.gpus.needs.unit import states


@dataclass(frozen=True)
class Request:
    gpus: tuple[Target, ...] = ()
    groups: tuple[Group, ...] = ()
    also: tuple[Target, ...] = ()  # kept if it is there, as for an integrated GPU or an override
    allow_missing: bool = False
    exclude: tuple[str, ...] = ()  # patterns for paths that are left as they are
    strip_debug: bool = False
    # Leave a directory of per-ISA files whole if it has nothing for these GPUs.
    keep_unmatched: bool = False

    def __str__(self) -> str:
        return ", ".join([*(group.name for group in self.groups), *map(str, self.gpus)])

    @property
    def all_gpus(self) -> tuple[Target, ...]:
        """Every GPU whose code is kept."""
        members = [Target(isa) for group in self.groups for isa in group.isas]
        return tuple(dict.fromkeys([*self.gpus, *members, *self.also]))


class Chooser:
    def __init__(self, archmap: ArchMap, request: Request) -> None:
        self._archmap = archmap
        self._states = [state for gpu in request.all_gpus for state in states(archmap, gpu)]
        self._chosen: dict[frozenset[Target], frozenset[Target]] = {}

    def keep(self, available: Iterable[Target]) -> frozenset[Target]:
        """Of these alternatives, all that some runtime might pick for a requested GPU."""
        codes = frozenset(available)
        if codes not in self._chosen:
            self._chosen[codes] = frozenset(code for code in codes if self._wanted(code, codes))
        return self._chosen[codes]

    def could_use(self, code: Target) -> bool:
        """Whether a requested GPU might get this code, for want of better."""
        return bool(self.keep([code]))

    def _wanted(self, code: Target, codes: frozenset[Target]) -> bool:
        archmap = self._archmap
        if code.processor.endswith("-generic") and code.processor not in archmap.generics:
            return True  # Newer than the map, so it may stand for any GPU.
        for state in self._states:
            # An override hides the GPU's own ISA, but a fallback is used only for want of it.
            if archmap.fit(code, state, override=True):
                return True
            if archmap.best_fit(codes, state) != Fit.EXACT and any(
                archmap.fit(code, state, suite) for suite in archmap.suites.values()
            ):
                return True
        return False
