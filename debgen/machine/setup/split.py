"""Install, change or remove the marker, once apt has shown that only unwanted groups would go."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from debgen.base import names
from debgen.base.errors import UserError
from debgen.gpus import sysfs
from debgen.gpus.archmap import ArchMap
from debgen.machine import dpkg, marker
from debgen.machine.apt import Apt
from debgen.machine.marker import Marker, installed_marker
from debgen.machine.setup import fetching
from debgen.machine.setup.unsplit import ROOT
from debgen.machine.setuprecord import SetupSettings


class MarkerChange(NamedTuple):
    marker: Marker | None  # None removes it
    added: list[str]  # packages
    removed: dict[str, int]  # with their installed sizes
    download: int  # bytes


def _needed(archmap: ArchMap, settings: SetupSettings) -> Marker:
    fixed = marker.fixed_group(archmap, ROOT, environment={})
    kept = marker.groups_for(archmap, settings.isas(archmap), fixed)
    # For a GPU that it does not know, amdgpu-auto would add every group.
    has_unknown_gpu = any(gpu.unknown for gpu in sysfs.read_machine(archmap).gpus)
    others = archmap.groups if has_unknown_gpu else marker.groups_for(archmap, settings.ignored)
    return Marker(tuple(kept), tuple(name for name in others if name not in kept))


def plan_for(archmap: ArchMap, settings: SetupSettings) -> tuple[MarkerChange | None, list[str]]:
    """The change, if any, and notes. The marker is skipped if apt would remove other packages."""
    wanted = _needed(archmap, settings)
    try:
        if not wanted.kept:
            raise UserError("these GPUs are in no group")
        return plan_change(archmap, wanted), []
    except UserError as error:
        note = f"Split packages keep every group, because {error.cause}."
    now = installed_marker(archmap, ROOT)
    if now and not set(wanted.kept) <= set(now.kept):
        return plan_change(archmap, None), [note]
    return None, [note]


def plan_change(archmap: ArchMap, wanted: Marker | None) -> MarkerChange | None:
    """None if the marker is as it should be."""
    if installed_marker(archmap, ROOT) == wanted:
        return None
    present = {package.name: package for package in dpkg.packages(ROOT)}
    with _apt_arguments(archmap, wanted) as arguments:
        simulation = Apt().simulate(arguments)
        added = [name for name in simulation.installs if name.partition(":")[0] not in present]
        added = [name for name in added if name != names.MARKER_PACKAGE]
        download = Apt().download_size(arguments) if added else 0
    removed = {}
    for name in simulation.removals:
        package = present[name.partition(":")[0]]
        if package.name == names.MARKER_PACKAGE:
            continue
        owner = present.get(package.name.removesuffix(names.DBGSYM_SUFFIX), package)
        provided = owner.fields.related_names("Provides")
        if not any(each.startswith(names.CODE_PREFIX) for each in provided):
            raise UserError(f"apt would remove {name}", remedy="remove that yourself first")
        removed[name] = package.fields.installed_size
    return MarkerChange(wanted, added, removed, download)


def carry_out(archmap: ArchMap, change: MarkerChange) -> None:
    with _apt_arguments(archmap, change.marker) as arguments:
        fetching.run(arguments)


@contextmanager
def _apt_arguments(archmap: ArchMap, wanted: Marker | None) -> Iterator[Sequence[str]]:
    if wanted is None:
        yield marker.removal_arguments(ROOT)
        return
    with fetching.directory_for_packages() as directory:
        path = f"{directory}/{names.MARKER_PACKAGE}.deb"
        marker.write(path, marker.control(archmap, wanted.kept, wanted.declined))
        arguments = marker.install_arguments(archmap, path, wanted.kept, ROOT)
        yield [*arguments, "--allow-downgrades"]  # amdgpu-auto's markers have higher versions.
