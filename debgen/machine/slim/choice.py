"""What the user asked to keep, and which targets that comes to."""

from collections.abc import Collection
from dataclasses import dataclass

from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs import table


@dataclass(frozen=True)
class Request:
    """With no GPU or group, the code of every GPU stays."""

    archmap: ArchMap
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

    def keep(self, available: Collection[Target]) -> set[Target]:
        """Of these alternatives, all that some runtime might pick for a requested GPU."""
        gpus = self.all_gpus
        return table.worth_keeping(self.archmap, available, gpus) if gpus else set(available)
