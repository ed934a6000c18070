"""The relations and descriptions of a split's packages that only a build can know.

The rest is the same in every build, and stands in debian/control: a group's package depends on
-common and provides the library's name. docs/packages.md has the whole table.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from debgen.base import names
from debgen.base.wording import wrap
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs.allocation import Allocation

# The other split libraries that this one needs: the targets of their groups.
Dependencies = Mapping[str, Mapping[str, Sequence[Target]]]


@dataclass(frozen=True)
class Relations:
    depends: tuple[str, ...] = ()
    provides: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    architecture: str = ""  # the value of X-ROCm-GPU-Architecture


def metapackage(
    package: str, allocation: Allocation, version: str, dependencies: Dependencies
) -> Relations:
    """It brings every group that the marker has not ruled out."""
    # With the other libraries' metapackages, all have the same groups to choose from.
    depends = [names.meta(library) for library in sorted(dependencies)]
    for built in allocation.groups:
        exact = f"{names.group_package(package, built.name)} (= {version})"
        depends.append(f"{exact} | {names.without(built.name)}")
    # Not "any one group": for a library that lacks the machine's group, apt would remove the
    # marker, and then fetch every group of every library.
    depends.append(f"{names.common(package)} (= {version})")
    return Relations(tuple(depends), (names.meta(package),), (), _words(allocation.targets))


def group(
    package: str,
    group: Group,
    allocation: Allocation,
    archmap: ArchMap,
    version: str,
    dependencies: Dependencies,
) -> Relations:
    """apt reads from the left, so these dependencies must come before the one on -common."""
    depends = []
    for library, their_groups in sorted(dependencies.items()):
        matching = _groups_with_code_for(group.isas, their_groups, archmap)
        if len(matching) == 1:
            depends.append(names.group_package(library, matching[0]))
        else:
            depends += [_unless_ruled_out(library, name) for name in matching]
    targets = allocation.groups[group]
    earlier_holders = [names.common(package)]
    for other in _possible_holders(targets, archmap):
        if other != group.name:
            earlier_holders.append(names.group_package(package, other))
    replaces = tuple(f"{holder} (<< {version})" for holder in earlier_holders)
    return Relations(tuple(depends), (), replaces, _words(targets))


def common(
    package: str, allocation: Allocation, archmap: ArchMap, version: str, dependencies: Dependencies
) -> Relations:
    """All empty, unless -common holds some ISAs itself."""
    isas = [isa for target in allocation.home for isa in archmap.members(target.processor)]
    depends = []
    for library, their_groups in sorted(dependencies.items()):
        for name in _groups_with_code_for(isas, their_groups, archmap):
            depends.append(_unless_ruled_out(library, name))
    # Any group may have had a data file whose path is now here, as the file or as a link to it.
    replaces = [f"{names.group_package(package, name)} (<< {version})" for name in archmap.groups]
    return Relations(tuple(depends), (), tuple(replaces))


def _groups_with_code_for(
    isas: Iterable[str], their_groups: Mapping[str, Sequence[Target]], archmap: ArchMap
) -> list[str]:
    wanted = set(isas)
    matching = []
    for name, targets in their_groups.items():
        covered_isas = {isa for target in targets for isa in archmap.members(target.processor)}
        if covered_isas & wanted:
            matching.append(name)
    return matching


def _unless_ruled_out(library: str, group_name: str) -> str:
    return f"{names.group_package(library, group_name)} | {names.without(group_name)}"


def _possible_holders(targets: Iterable[Target], archmap: ArchMap) -> list[str]:
    """The groups, joined ones included, in which another version may have put these targets."""
    processors = {target.processor for target in targets}
    return [name for name, other in archmap.groups.items() if processors & set(other.processors)]


def _words(targets: Iterable[Target]) -> str:
    return " ".join(map(str, targets))


# Each text is a part of an extended description: lines without the leading space.


def metapackage_description(package: str, allocation: Allocation | None = None) -> str:
    built = [built.name for built in allocation.groups] if allocation else ["gfx10"]
    if not built:
        return _wrap(f"This metapackage installs {names.common(package)}, which has the library.")
    example = names.group_package(package, "gfx10" if "gfx10" in built else built[-1])
    return _wrap(
        "This metapackage installs the code for all groups of AMD GPUs. To save space, install"
        f" only the groups of this machine's GPUs in its place, such as {example}."
    )


def group_description(package: str, group: Group) -> str:
    """gpu_list() follows it."""
    return _wrap(
        f"This part of {package} has the code for these AMD GPUs of group {group.name}"
        f" ({group.family}):"
    )


def common_description() -> str:
    return _wrap(
        "This part has the host code, and the files that all groups of AMD GPUs share. The GPU"
        " code is in the packages of the groups."
    )


def gpu_list(targets: Iterable[Target], archmap: ArchMap) -> str:
    """One item for each target, with the products that users know it by."""
    items = []
    for target in targets:
        # A generic target stands for many ISAs, so two products of each must do.
        most = 2 if target.processor in archmap.generics else None
        products: list[str] = []
        for name in archmap.members(target.processor):
            if isa := archmap.isas.get(name):
                products += (isa.products or isa.codenames)[:most]
        item = f"{target}: {', '.join(products)}" if products else str(target)
        items.append(_wrap(item, first=" * ", rest="   "))
    return "\n".join(items)


def _wrap(text: str, first: str = "", rest: str = "") -> str:
    return wrap(text, first, rest, width=76)
