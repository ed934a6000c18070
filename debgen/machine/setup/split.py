"""Install, change or remove the marker, once apt has shown that only unwanted groups would go."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from debgen.base import names, relations
from debgen.base.errors import UserError
from debgen.gpus.archmap import ArchMap
from debgen.machine import dpkg, installed, marker
from debgen.machine.apt import Apt
from debgen.machine.setup import fetching
from debgen.machine.setup.unsplit import ROOT
from debgen.machine.setuprecord import SetupSettings

Groups = tuple[str, ...] | None  # those that a marker allows; None for no marker


class MarkerChange(NamedTuple):
    groups: Groups
    added: list[str]  # packages
    removed: dict[str, int]  # with their installed sizes


def allowed_now(archmap: ArchMap) -> Groups:
    for package in dpkg.packages(ROOT, names.MARKER_PACKAGE):
        if package.name == names.MARKER_PACKAGE:
            provided = relations.names(package.fields.get("provides", ""))
            return tuple(name for name in archmap.groups if names.without(name) not in provided)
    return None


def needed(archmap: ArchMap, settings: SetupSettings) -> tuple[str, ...]:
    """Every group, joined ones too, of the kept GPUs and of the administrator's fixed group."""
    isas = settings.isas(archmap)
    if fixed := marker.fixed_group(archmap, ROOT):
        isas.update(archmap.groups[fixed].isas)
    return tuple(name for name, group in archmap.groups.items() if isas & set(group.isas))


def plan_for(archmap: ArchMap, settings: SetupSettings) -> tuple[MarkerChange | None, list[str]]:
    """The change, if any, and notes. No marker is better than one that does harm."""
    groups = needed(archmap, settings)
    try:
        if not groups:
            raise UserError("these GPUs are in no group")
        return plan_change(archmap, groups), []
    except UserError as error:
        note = f"Split packages keep every group, because {error.cause}."
    now = allowed_now(archmap)
    if now is not None and not set(groups) <= set(now):
        return plan_change(archmap, None), [note]
    return None, [note]


def plan_change(archmap: ArchMap, groups: Groups) -> MarkerChange | None:
    """None if the marker is as it should be."""
    if allowed_now(archmap) == groups:
        return None
    with _apt_arguments(archmap, groups) as arguments:
        simulation = Apt().simulate(arguments)
    present = {package.name: package for package in dpkg.packages(ROOT)}
    removed = {}
    for name in simulation.removals:
        package = present[name.partition(":")[0]]
        if package.name == names.MARKER_PACKAGE:
            continue
        owner = present.get(package.name.removesuffix(names.DBGSYM_SUFFIX), package)
        provided = relations.names(owner.fields.get("provides", ""))
        if not any(each.startswith(names.CODE_PREFIX) for each in provided):
            raise UserError(f"apt would remove {name}", remedy="remove that yourself first")
        removed[name] = int(package.fields.get("installed-size", "0")) * 1024
    added = [name for name in simulation.installs if name.partition(":")[0] not in present]
    return MarkerChange(groups, [name for name in added if name != names.MARKER_PACKAGE], removed)


def carry_out(archmap: ArchMap, change: MarkerChange) -> None:
    with _apt_arguments(archmap, change.groups) as arguments:
        fetching.run(arguments)


@contextmanager
def _apt_arguments(archmap: ArchMap, groups: Groups) -> Iterator[Sequence[str]]:
    libraries = installed.split_libraries(ROOT)
    if groups is None:
        # apt completes a metapackage that is named, where it might remove one that is not.
        splits = {library.package for library in libraries}
        packages = dpkg.packages(ROOT, names.WITHOUT_PREFIX)
        metapackages = [package.qualified_name for package in packages if package.name in splits]
        yield ["install", f"{names.MARKER_PACKAGE}-", *metapackages]
        return
    with tempfile.TemporaryDirectory(prefix="debgen-") as directory:
        os.chmod(directory, 0o755)  # apt reads the package as the user _apt.
        path = os.path.join(directory, f"{names.MARKER_PACKAGE}.deb")
        marker.write(path, marker.control(archmap, groups))
        yield marker.install_arguments(archmap, path, groups, libraries, ROOT)[1:]
