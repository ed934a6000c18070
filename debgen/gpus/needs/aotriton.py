"""What AOTriton opens: aotriton.images/amd-FAMILY/, beside the path that it was opened by.

PyTorch does without AOTriton on a GPU that it was not built for. On one that it was built for, it
counts on the images, and attention fails if they are lost.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable

from debgen.formats import kernelfiles, mentions
from debgen.formats.kernelfiles import KernelFile
from debgen.formats.listing import Listing
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs.unit import Defect, Unit, dangling

IMAGES = "aotriton.images"
# What AMD builds it for. This stands in for a library that names no family itself.
_USUAL_FAMILIES = ("amd-gfx90a", "amd-gfx942", "amd-gfx950", "amd-gfx110x", "amd-gfx120x")


def files(archmap: ArchMap, members: Iterable[Member]) -> dict[str, KernelFile]:
    """By path, those of the members that are AOTriton's."""
    # PyTorch has tens of thousands, and those of one kind in one directory are all alike.
    by_kind: dict[tuple[str, str], KernelFile | None] = {}
    found = {}
    for member in members:
        if member.kind == "directory" or "/amd-gfx" not in posixpath.dirname(member.path):
            continue
        kind = posixpath.dirname(member.path), posixpath.splitext(member.path)[1]
        if kind not in by_kind:
            by_kind[kind] = kernelfiles.recognise(member.path, archmap)
        if (file := by_kind[kind]) and file.library == "AOTriton":
            found[member.path] = file
    return found


def units(
    archmap: ArchMap, members: Collection[Member], listing: Listing | None = None
) -> list[Unit]:
    """One for each aotriton.images. With a complete `listing`, also for one that is lost."""
    images: dict[str, list[tuple[Member, KernelFile]]] = defaultdict(list)
    recognised = files(archmap, members)
    for member in members:
        if (found := recognised.get(member.path)) and found.holds_kernels:
            images[found.directory.removesuffix("/*/")].append((member, found))

    readers = {}
    for member in members:
        if listing and mentions.reader_name(member) == "aotriton":
            homes = [posixpath.dirname(name.path) for name in (member, *listing.links_to(member))]
            places = [posixpath.join(home, IMAGES) for home in homes]
            present = [place for place in places if place in images]
            # Early releases have their kernels built in, and no version in their SONAME.
            if present or member.mentions or ".so." in member.soname:
                readers[(present or places)[0]] = member
    return [
        _unit(archmap, path, images[path], readers.get(path), listing)
        for path in sorted({*images, *readers})
    ]


def _unit(
    archmap: ArchMap,
    path: str,
    images: list[tuple[Member, KernelFile]],
    reader: Member | None,
    listing: Listing | None,
) -> Unit:
    """The archives are not opened, so only an empty or absent one is a defect."""
    present: set[Target] = set()
    defects = []
    for member, found in images:
        present.update(found.targets)
        file = listing.file(member.path) if listing else member
        if file is None:
            defects += [dangling(target, member) for target in found.targets]
        elif file.kind == "file" and not file.size:
            defects += [Defect(target, member.path, "it is empty") for target in found.targets]
    families = (sorted(reader.mentions - {IMAGES}) or _USUAL_FAMILIES) if reader else ()
    for family in families:
        directory = kernelfiles.recognise(f"{path}/{family}", archmap)
        for target in directory.targets if directory else ():
            if target not in present:
                defects.append(Defect(target, f"{path}/{family}", "it is missing", "absent"))
    return Unit(
        f"{path}/*/",
        (frozenset(present.difference(defect.target for defect in defects)),),
        tuple(defects),
        files=tuple(member.path for member, _ in images),
        reader=reader.path if reader else None,
        optional=True,
    )
