"""Whether each ISA has one variant, and each variant an ISA."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from debgen.check.rule import DESIGN, Hit, Hits, Severity, Skip, few, rule
from debgen.check.source import Source
from debgen.check.split import VariantPackage
from debgen.check.subject import Packages
from debgen.formats.target_id import Target, parse_targets
from debgen.gpus.archmap import Group
from debgen.source import config, rules
from debgen.source.config import Config


def _by_variant(source: Source) -> dict[str, list[Target]]:
    lists: dict[str, list[Target]] = {}
    for item in source.group_lists:
        lists.setdefault(item.suffix, []).extend(parse_targets(item.words))
    return lists


def _homeless(
    source: Source, targets: Iterable[Target], groups: list[Group]
) -> Iterator[tuple[Target, str]]:
    for target in targets:
        if not source.archmap.group_of(target.processor, groups):
            home = source.archmap.group_of(target.processor)
            yield target, f"it needs group {home.name}" if home else "the map has no group for it"


def _homeless_by_debgen(source: Source, settings: Config) -> Hits:
    known = source.archmap.groups
    groups = [known[name] for name in settings.groups if name in known]
    for target, why in _homeless(source, source.targets, groups):
        place = source.in_rules(str(target))
        if settings.method == config.PACKS:
            yield Hit(place, f"{target} goes into -common, for every machine: {why}", "info")
        else:
            yield Hit(place, f"{target} is in no variant: {why}")
    if settings.method == config.PACKS:
        return
    distributions: dict[tuple[Target, str], list[str]] = {}
    for other in source.all_lists:
        for target, why in _homeless(source, source.known_targets(other.words), groups):
            if target not in source.targets:
                distributions.setdefault((target, why), []).append(other.distribution)
    for (target, why), listing in distributions.items():
        message = f"{target}, of the list for {few(listing)}, is in no variant: {why}"
        yield Hit(source.in_rules(str(target)), message, "warning")


def _homeless_by_hand(source: Source) -> Hits:
    lists = _by_variant(source)
    groups = [variant.group for variant in source.variants.values() if variant.group]
    # A variant that is named after no group of the map may still say which ISAs it is for.
    elsewhere = set()
    for variant in (variant for variant in source.variants.values() if not variant.group):
        own = (*variant.package.declared, *lists.get(variant.suffix, ()))
        if not (own or variant.suffix in lists or variant.suffix in source.archmap.isas):
            raise Skip(f"nothing says which ISAs {variant.package.name} is for")
        elsewhere |= {variant.suffix, *(target.processor for target in own)}
    targets = [target for target in source.targets if target.processor not in elsewhere]
    for target, why in _homeless(source, targets, groups):
        yield Hit(source.in_rules(str(target)), f"{target} is in no variant: {why}")
    for target in targets:
        group = source.archmap.group_of(target.processor, groups)
        listing = [suffix for suffix, listed in lists.items() if target in listed]
        if group and group.name in lists and listing and group.name not in listing:
            message = f"{target} is listed for {listing[0]}, but belongs to {group.name}"
            yield Hit(source.in_rules(str(target)), message)


@rule(
    "isa-in-no-group", "error", Source, DESIGN,
    fix="Add its group to `groups` in `debian/debgen.yaml`, or add the variant to a split made by "
    "hand. Or drop the ISA.",
)  # fmt: skip
def isa_in_no_group(source: Source) -> Hits:
    """The ISA list has a target that no variant would hold, or that a split made by hand builds
    into another group's variant, so its GPUs would get no code. It is a warning if only
    pkg-rocm-tools' list for another distribution has the target. With packs it is info: the code
    goes into `-common`, and costs only space."""
    if source.config and source.config.packages:
        yield from _homeless_by_debgen(source, source.config)
    elif source.splits:
        yield from _homeless_by_hand(source)


def _overlaps_in_settings(source: Source, settings: Config) -> Iterator[Hit]:
    nodes = settings.nodes["groups"].items() if settings.groups else []
    groups = map(source.archmap.groups.get, settings.groups)
    for (first, _), (second, node) in combinations(zip(groups, nodes, strict=True), 2):
        if first and second and (both := [isa for isa in second.isas if isa in first.isas]):
            message = f"{first.name} and {second.name} both have {few(both, 3)}"
            yield Hit(source.place(config.PATH, node.line), message)


def _processors(variant: VariantPackage) -> set[str]:
    declared = {target.processor for target in variant.package.declared}
    return declared.union(variant.group.isas if variant.group else ())


def _in_two_lists(source: Source) -> Hits:
    lists = _by_variant(source)
    for first, second in combinations(lists, 2):
        if both := [target for target in lists[second] if target in lists[first]]:
            line = next(item.line for item in source.group_lists if item.suffix == second)
            message = f"the lists for {first} and {second} both have {few(both)}"
            yield Hit(source.place(rules.PATH, line), message)
    if any(variant.suffix not in lists for variant in source.variants.values()):
        yield from source.unless_built("debian/rules does not spell out each variant's ISA list")


@rule(
    "isa-in-two-groups", "error", Packages, DESIGN,
    fix="Use either `gfx9` or its two halves, and give each ISA to one variant.",
)  # fmt: skip
def isa_in_two_groups(subject: Packages) -> Hits:
    """Two variants are for the same GPUs. Their code is shipped twice, and nothing can tell which
    one a machine needs."""
    if isinstance(subject, Source) and subject.config:
        yield from _overlaps_in_settings(subject, subject.config)
    for split in subject.splits:
        for one, other in combinations(split.variants, 2):
            if both := sorted(_processors(one) & _processors(other)):
                message = f"{one.package.name} and {other.package.name} both have {few(both, 3)}"
                yield Hit(other.package.place(other.package.gpu_field), message)
    yield from subject.partial()
    if isinstance(subject, Source) and not subject.by_debgen:
        yield from _in_two_lists(subject)


@rule(
    "empty-group", "error", Source, DESIGN,
    fix="Add an ISA of that group to the list, or remove the variant.",
)  # fmt: skip
def empty_group(source: Source) -> Hits:
    """The ISA list has nothing for this variant. Given no target, hipcc does not fail: it builds
    for gfx906, or for the GPU of the build machine. debgen's methods leave such a variant out of
    the build, so there it is info, and only if no distribution's list has an ISA for it."""
    if source.config and source.config.variable and not source.words:
        yield Hit(source.in_rules(source.config.variable.name), "the ISA list is empty")
        return
    own_lists = _by_variant(source)
    for name, variant in source.variants.items():
        targets: Iterable[Target] | None = own_lists.get(variant.suffix)
        if targets is None:
            others = (word for other in source.all_lists for word in other.words)
            targets = parse_targets((*source.words, *others))
        if variant.group and not any(t.processor in variant.group.processors for t in targets):
            severity: Severity = "info" if source.by_debgen else "error"
            yield Hit(variant.package.place(), f"debian/rules lists no ISA for {name}", severity)
