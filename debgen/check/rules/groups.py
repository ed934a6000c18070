"""Whether each ISA has one group package, and each group package an ISA."""

from collections.abc import Iterator
from itertools import combinations

from debgen.base.wording import few
from debgen.check.rule import DESIGN, Hit, Hits, Skip, rule
from debgen.check.source import Source
from debgen.check.split import GroupPackage
from debgen.check.subject import Packages
from debgen.formats.target_id import parse_targets
from debgen.source import config
from debgen.source.config import Config

_LISTS_BY_HAND = "only a build shows which ISAs a split made by hand gives to each group"


@rule(
    "isa-in-no-group", "error", Source, DESIGN,
    fix="Add its group to `groups` in `debian/debgen.yaml`, or add the group package to a split "
    "made by hand. Or drop the ISA.",
)  # fmt: skip
def isa_in_no_group(source: Source) -> Hits:
    """The ISA list has a target whose group has no package. In a split made by debgen this is info:
    the code goes into `-common`, and costs only space. In one made by hand, its GPUs get no
    code."""
    if not source.splits:
        return
    group_packages = source.group_packages.values()
    groups = [part.group for part in group_packages if part.group]
    if any(part.group is None for part in group_packages):
        raise Skip("a package is named after no group of the map")
    for target in source.targets:
        if source.archmap.group_of(target.processor, groups):
            continue
        home = source.archmap.group_of(target.processor)
        why = f"it needs group {home.name}" if home else "the map has no group for it"
        place = source.in_rules(str(target))
        if source.by_debgen:
            yield Hit(place, f"{target} goes into -common, for every machine: {why}", "info")
        else:
            yield Hit(place, f"{target} is in no group package: {why}")


def _overlaps_in_settings(source: Source, settings: Config) -> Iterator[Hit]:
    nodes = settings.nodes["groups"].items() if settings.groups else []
    groups = map(source.archmap.groups.get, settings.groups)
    for (first, _), (second, node) in combinations(zip(groups, nodes, strict=True), 2):
        if first and second and (both := [isa for isa in second.isas if isa in first.isas]):
            message = f"{first.name} and {second.name} both have {few(both, 3)}"
            yield Hit(source.place(config.PATH, node.line), message)


def _processors(part: GroupPackage) -> set[str]:
    declared = {target.processor for target in part.package.declared}
    return declared.union(part.group.isas if part.group else ())


@rule(
    "isa-in-two-groups", "error", Packages, DESIGN,
    fix="Use either `gfx9` or its two halves, and give each ISA to one group package.",
)  # fmt: skip
def isa_in_two_groups(subject: Packages) -> Hits:
    """Two group packages are for the same GPUs. Their code is shipped twice, and nothing can tell
    which one a machine needs."""
    if isinstance(subject, Source) and subject.config:
        yield from _overlaps_in_settings(subject, subject.config)
    for split in subject.splits:
        for one, other in combinations(split.group_packages, 2):
            if both := sorted(_processors(one) & _processors(other)):
                message = f"{one.package.name} and {other.package.name} both have {few(both, 3)}"
                yield Hit(other.package.gpu_place, message)
    yield from subject.partial()
    if isinstance(subject, Source) and subject.group_packages and not subject.by_debgen:
        yield from subject.unless_built(_LISTS_BY_HAND)


@rule(
    "empty-group", "error", Source, DESIGN,
    fix="Add an ISA of that group to the list, or run `debgen generate`, which removes the stanza.",
)  # fmt: skip
def empty_group(source: Source) -> Hits:
    """The ISA list for this distribution has nothing for this group package, so it is not built.
    The archive still counts its stanza as NEW, which blocks every source-only upload, and an
    autopkgtest that depends on `@` cannot be installed."""
    for name, part in source.group_packages.items():
        processors = {target.processor for target in parse_targets(source.words)}
        if part.group and processors.isdisjoint(part.group.processors):
            message = f"the ISA list for {source.distribution} has nothing for {name}"
            yield Hit(part.package.place(), message)
