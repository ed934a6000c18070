"""What the user asked to keep, and which targets that comes to."""

from collections.abc import Collection
from dataclasses import dataclass

from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import table


@dataclass(frozen=True)
class Request:
    """With no GPU or group, the code of every GPU stays."""

    gpus: tuple[Target, ...] = ()
    groups: tuple[Group, ...] = ()
    also: tuple[Target, ...] = ()  # kept if it is there, as for an integrated GPU or an override
    allow_missing: bool = False
    exclude: tuple[str, ...] = ()  # patterns for paths that are left as they are
    strip_debug: bool = False

    def __str__(self) -> str:
        names = [*(group.name for group in self.groups), *map(str, self.gpus)]
        return ", ".join(names) or "all GPUs"

    @property
    def all_gpus(self) -> tuple[Target, ...]:
        """Every GPU that was asked for."""
        members = [Target(isa) for group in self.groups for isa in group.isas]
        return tuple(dict.fromkeys([*self.gpus, *members, *self.also]))


class Chooser:
    def __init__(self, archmap: ArchMap, request: Request) -> None:
        self._archmap = archmap
        self._gpus = request.all_gpus

    def keep(self, available: Collection[Target]) -> set[Target]:
        """Of these alternatives, all that some runtime might pick for a requested GPU."""
        if not self._gpus:
            return set(available)
        return table.worth_keeping(self._archmap, available, self._gpus)

    def could_use(self, code: Target) -> bool:
        """Whether a requested GPU might get this code, for want of better."""
        return bool(self.keep([code]))
