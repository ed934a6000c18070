"""Which installed packages are cut now, and whether they have lost something that is wanted."""

import os
from collections.abc import Mapping

from debgen.base import names
from debgen.base.errors import UserError
from debgen.formats import elf, tree
from debgen.formats.region import open_region
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.machine import dpkg
from debgen.machine.dpkg import InstalledPackage
from debgen.machine.setup import unsplit
from debgen.machine.setup.settings import gpus_to_keep
from debgen.machine.setup.unsplit import ROOT
from debgen.machine.setuprecord import SetupRecord, SetupSettings, SlimmedPackage
from debgen.packs import table
from debgen.packs.interface import LOADER_SONAME

Cuts = Mapping[str, SlimmedPackage]  # by qualified name


def recorded(record: SetupRecord | None) -> dict[str, SlimmedPackage]:
    """The record's packages that are still as setup cut them, wholly or in part."""
    entries = record.packages if record else {}
    found = {}
    for package in dpkg.named(ROOT, entries):
        entry = entries.get(package.qualified_name)
        if entry and _is_still_cut(package, entry):
            found[package.qualified_name] = entry
    return found


def _is_still_cut(package: InstalledPackage, entry: SlimmedPackage) -> bool:
    """Whether any of the entry's changes is left. An upgrade or a reinstall ends them all."""
    if entry.version != package.version:
        return False
    for path in {*entry.sizes, *entry.removed}.intersection(dpkg.files(ROOT, package)):
        absolute = os.path.join(ROOT, path)
        if not os.path.lexists(absolute):
            return True
        if path in entry.full_sizes and os.lstat(absolute).st_size != entry.full_sizes[path]:
            return True
    return False


def on_disk(archmap: ArchMap, record: SetupRecord | None) -> dict[str, SlimmedPackage]:
    """Also those whose record went with a purge of debgen. They may have lost anything."""
    found = recorded(record)
    every_target = (*archmap.isas, *archmap.generics)
    for package in unsplit.candidates():
        if package.qualified_name not in found and (sizes := _files_cut_here(package)):
            found[package.qualified_name] = SlimmedPackage(
                package.version, dropped=every_target, stripped=True, sizes=sizes
            )
    return found


def _files_cut_here(package: InstalledPackage) -> dict[str, int]:
    """With their sizes. A package that was built with packs says that it needs the loader."""
    if names.LOADER_PACKAGE in package.fields.related_names("Depends", "Pre-Depends"):
        return {}
    sizes = {}
    for member in tree.listed(ROOT, dpkg.files(ROOT, package)):
        if member.kind == "file" and _needs_the_loader(os.path.join(ROOT, member.path)):
            sizes[member.path] = member.size
    return {} if unsplit.first_modified(package, sizes) is None else sizes


def _needs_the_loader(path: str) -> bool:
    try:
        with open_region(path) as region:
            is_elf = region.peek(0, len(elf.MAGIC)) == elf.MAGIC
            return is_elf and LOADER_SONAME in elf.Elf(region).facts().needed
    except UserError:
        return False


def to_restore(archmap: ArchMap, cut: Cuts, settings: SetupSettings) -> list[str]:
    """Those that must start again from the package's own files."""
    return [
        name
        for name, entry in cut.items()
        if entry.lossy
        or _lacks_wanted_code(archmap, entry, settings)
        or (entry.stripped and settings.keep_debug)
        or settings.excludes(name)
    ]


def _lacks_wanted_code(archmap: ArchMap, entry: SlimmedPackage, settings: SetupSettings) -> bool:
    """Whether it lost something that a GPU, for which it was not cut, could use."""
    if settings.all_gpus:
        return bool(entry.dropped)
    others = [gpu for gpu in gpus_to_keep(archmap, settings) if str(gpu) not in entry.cut_for]
    # One at a time, since a file that has nothing better may need any of them.
    return any(table.worth_keeping(archmap, [Target.parse(t)], others) for t in entry.dropped)


def to_pack(archmap: ArchMap, cut: Cuts, settings: SetupSettings) -> list[InstalledPackage]:
    """Neither those that are done, nor those whose own files must come back first."""
    passed_over = set(to_restore(archmap, cut, settings))
    gpus = set(map(str, gpus_to_keep(archmap, settings)))
    for name, entry in cut.items():
        if set(entry.cut_for) == gpus and entry.is_intact(ROOT):
            passed_over.add(name)
    return [
        package
        for package in unsplit.candidates()
        if package.is_configured
        and package.qualified_name not in passed_over
        and not settings.excludes(package.qualified_name)
    ]
