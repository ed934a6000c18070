"""The loader that a wheel or directory carries, so that it works where debgen is not installed.

Each directory with a cut file gets a subdirectory that holds only the loader, and the file's search
path gains $ORIGIN/SUBDIRECTORY. So pip may put any part of a wheel where it likes, and no other
library is found in a new place. Each wheel has a subdirectory of its own, because pip removes it
with the wheel.
"""

import os
import posixpath
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from debgen.base import atomic
from debgen.formats import links
from debgen.formats.elf import Elf
from debgen.formats.model import Member
from debgen.formats.region import open_region
from debgen.packs import interface, portable
from debgen.packs.cut.imports import Redirection
from debgen.packs.packing import Change

DIRECTORY = "amdgpu-loader"


@dataclass(frozen=True)
class CarriedLoader:
    architecture: str
    file: Path  # debgen's own copy
    subdirectory: str

    @property
    def redirection(self) -> Redirection:
        search_path = f"$ORIGIN/{self.subdirectory}"
        return interface.REDIRECTION._replace(library=self.file.name, search_path=search_path)

    def why_unusable(self, member: Member) -> str | None:
        """Why a file with GPU code could not load this loader."""
        facts = member.binary.elf if member.binary and member.binary.is_linked else None
        if facts is None or not member.bundles:
            return None
        if facts.machine != self.architecture:
            return f"it is for {facts.machine}, and the files beside it for {self.architecture}"
        if facts.type == "program" and member.mode & (stat.S_ISUID | stat.S_ISGID):
            return "a setuid or setgid program may not load a library from beside itself"
        return None

    def is_needed_by(self, path: Path) -> bool:
        """A file that was cut earlier keeps the loader that it has."""
        with open_region(path) as region:
            facts = Elf(region).facts()
        search_path = (*facts.rpath, *facts.runpath)
        return self.file.name in facts.needed and self.redirection.search_path in search_path

    def beside(self, path: str) -> str:
        return posixpath.join(posixpath.dirname(path), self.subdirectory, self.file.name)


def loader_for(members: Iterable[Member], wheel_name: str | None) -> CarriedLoader | None:
    """The one for most of these files. None if the loader runs with none of them."""
    with_code: Counter[str] = Counter()
    others: Counter[str] = Counter()  # hipBLASLt has no code in itself, and needs the loader too
    for member in members:
        facts = member.binary.elf if member.binary and member.binary.is_linked else None
        if facts and facts.machine in portable.TRIPLETS:
            (with_code if member.bundles else others)[facts.machine] += 1
    for architecture, _ in (with_code or others).most_common(1):
        subdirectory = f"{DIRECTORY}.{wheel_name}" if wheel_name else DIRECTORY
        return CarriedLoader(architecture, portable.carried_loader(architecture), subdirectory)
    return None


def symlinks_by_end(root: Path, members: Collection[Member]) -> dict[str, list[str]]:
    """For each path, the links that lead to it, whether the tree stays here or becomes a root."""
    read_link = links.symlinks(members)
    found: dict[str, list[str]] = {}
    for member in members:
        if member.kind == "symlink":
            as_a_root = links.follow(member.path, read_link).end
            as_it_lies = os.path.relpath(os.path.realpath(root / member.path), root)
            for end in {as_a_root or member.path, as_it_lies}:
                found.setdefault(end, []).append(member.path)
    return found


def stage(
    loader: CarriedLoader, cut: Iterable[Change], symlinks: dict[str, list[str]], into: Path
) -> list[str]:
    """Put the loader where the cut files in `into` will look for it, and give those paths.

    $ORIGIN is the directory of the name by which a library was opened, so each name counts.
    """
    places: dict[str, Path] = {}  # each with a file that needs it
    for change in cut:
        if loader.is_needed_by(into / change.path):
            for name in (change.path, *change.other_names):
                for alias in (name, *symlinks.get(name, ())):
                    places.setdefault(loader.beside(alias), into / change.path)
    first: Path | None = None
    for place, needed_by in places.items():
        copy = into / place
        with atomic.writing(place):
            copy.parent.mkdir(parents=True, exist_ok=True)
            if first:
                os.link(first, copy)
            else:
                first = shutil.copyfile(loader.file, copy)
            for path in copy, copy.parent:
                _own_like(needed_by, path)
    return list(places)


def _own_like(model: Path, path: Path) -> None:
    """With the owner and time of the file that needs it, and readable whatever the umask is."""
    atomic.copy_attributes(path, model.stat(), path)
    path.chmod(0o755)


def beside_a_cut_file(path: Path) -> list[str]:
    """The loaders that a file which was cut earlier finds from its own directory."""
    with open_region(path) as region:
        needed = Elf(region).facts().needed
    copies = path.parent.glob(f"{DIRECTORY}*/*")
    return sorted(str(copy.relative_to(path.parent)) for copy in copies if copy.name in needed)
