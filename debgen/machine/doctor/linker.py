"""Whether the dynamic linker would find the loader that a cut library needs."""

import glob
import os
from collections.abc import Iterator, Mapping

from debgen.base.textfile import read_or_empty
from debgen.formats import elf, links
from debgen.formats.model import Member
from debgen.gpus.needs.unit import Defect

_LOADER_PREFIX = "libamdgpu-packs"  # a carried loader has a hash in its name
_STANDARD_DIRECTORIES = ("lib", "lib64", "lib/*-linux-*")  # at the root, and below usr/


def needs_a_loader(member: Member) -> bool:
    return any(name.startswith(_LOADER_PREFIX) for name in member.needed)


def loader_defect(
    names: list[Member], root: str, is_image: bool, environment: Mapping[str, str]
) -> Defect | None:
    """`names` are a file that needs a loader, and the links to it. $ORIGIN differs for each."""
    file, facts = names[0], names[0].elf
    assert facts
    loader = next(name for name in facts.needed if name.startswith(_LOADER_PREFIX))

    directories = environment.get("LD_LIBRARY_PATH", "").split(":")
    for name in names:
        origin = os.path.join(os.path.abspath(root), os.path.dirname(name.path))
        for entry in facts.runpath or facts.rpath:
            directories.append(entry.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))
    places = [os.path.join(directory, loader) for directory in directories if directory]
    # A directory without dpkg's database may still be an image, with its own usr/lib.
    for system in {root, root if is_image else "/"}:
        places += _in_system(system, loader)
    if any(map(_is_elf, places)):
        return None
    cause = f"it needs the loader, {loader}, which is missing"
    return Defect(None, file.path, cause, "loader", elsewhere=loader)


def _in_system(root: str, name: str) -> Iterator[str]:
    """The files of this name where ldconfig looks. A link does not lead out of the root."""
    patterns = [top + name for top in ("", "usr/") for name in _STANDARD_DIRECTORIES]
    for path in glob.glob("etc/ld.so.conf.d/*.conf", root_dir=root):
        lines = read_or_empty(os.path.join(root, path)).splitlines()
        patterns += [glob.escape(line.strip(" /")) for line in lines if line.startswith("/")]
    for pattern in patterns:
        for directory in glob.glob(pattern, root_dir=root):
            if end := links.follow(f"{directory}/{name}", links.on_disk(root)).end:
                yield os.path.join(root, end)


def _is_elf(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(len(elf.MAGIC)) == elf.MAGIC
