"""Which targets' code went to which package."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.gpus.needs.coverage import in_order


@dataclass(frozen=True)
class Allocation:
    # Only the groups that got something, in the order in which they were offered.
    groups: Mapping[Group, tuple[Target, ...]] = field(default_factory=dict)
    # The targets that no group's package took. They stay with the host code.
    home: tuple[Target, ...] = ()

    @property
    def targets(self) -> tuple[Target, ...]:
        in_groups = [target for targets in self.groups.values() for target in targets]
        return (*in_groups, *self.home)


def allocate(targets: Iterable[Target], groups: Iterable[Group], archmap: ArchMap) -> Allocation:
    """Give each target to the one of `groups` that has its processor."""
    shares: dict[Group, list[Target]] = {group: [] for group in groups}
    home = []
    for target in in_order(archmap, frozenset(targets)):
        if group := archmap.group_of(target.processor, shares):
            shares[group].append(target)
        else:
            home.append(target)
    filled = {group: tuple(share) for group, share in shares.items() if share}
    return Allocation(filled, tuple(home))
