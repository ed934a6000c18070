"""Read a directory or a file on disk together with what a program would reach from it.

Nix, Spack, conda and uv make trees of links, and a library looks for its kernel files beside
itself, also when only the library was named. What lies outside becomes a member under the name
that it is reached by. Such a file has its real path in `Member.link`.
"""

import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from debgen.formats import join, links, mentions, tree
from debgen.formats.listing import Listing
from debgen.formats.model import Contents, Member, Scan
from debgen.formats.scan import Scanner, input_kind, open_scanner, read_joined, read_path
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs import aotriton, tensile

_NEVER_ENTERED = ("/proc/", "/sys/", "/dev/")


def read(path: str, archmap: ArchMap, scan: Scan) -> Contents:
    """Like scan.read_joined(), and complete as requirements.units() means it."""
    if input_kind(path) in ("deb", "wheel"):
        return read_joined(path, archmap, scan)
    contents = read_path(path, archmap, scan)
    root = path if contents.kind == "directory" else os.path.dirname(path) or "."
    return contents._replace(members=tuple(completed(root, contents.members, archmap, scan)))


def completed(
    root: str,
    members: Iterable[Member],
    archmap: ArchMap,
    scan: Scan,
    *,
    is_image: bool = False,
    preferred: Mapping[str, str] | None = None,
) -> list[Member]:
    """The members below `root` and all that they reach, joined. No link leads out of an image."""
    with open_scanner(archmap, scan) as scanner:
        reach = _Reach(root, scanner, is_image)
        found = reach.through_links(list(members))
        found += reach.in_directories(found, _kernel_directories(found, preferred or {}, reach))
        return join.join_on_disk(found, root, scanner.outside, absolute=not is_image)


def _kernel_directories(
    members: Sequence[Member], preferred: Mapping[str, str], reach: "_Reach"
) -> list[str]:
    """Every place where one of these libraries may look."""
    listing = Listing(members)
    places = []
    for member in members:
        name = mentions.reader_name(member)
        if name is None:
            continue
        for home in {posixpath.dirname(each.path) for each in (member, *listing.links_to(member))}:
            if name == "aotriton":
                places.append(posixpath.join(home, aotriton.IMAGES))
            else:
                places += tensile.searched(member, home, reach.names(posixpath.join(home, name)))
        if tensile.VARIABLES.get(name) in preferred:
            places.append(preferred[tensile.VARIABLES[name]])
    return list(dict.fromkeys(places))


class _Reach:
    """Reads what lies outside the members, each real file only once."""

    def __init__(self, root: str, scanner: Scanner, is_image: bool) -> None:
        self._root = os.path.realpath(root)
        self._scanner = scanner
        self._is_image = is_image
        self._first_names: dict[str, str] = {}  # of what has been reached, by its real path

    def through_links(self, members: Sequence[Member]) -> list[Member]:
        """The members, with each link that leaves them replaced by what it leads to."""
        listing = Listing(members)
        found = []
        for member in members:
            if member.kind != "symlink" or listing.exists(member.path):
                found.append(member)
            else:
                found += self._at(member, listing)
        return found

    def in_directories(self, members: Sequence[Member], paths: Iterable[str]) -> list[Member]:
        """What lies in these directories, and is not among the members."""
        listing = Listing(members)
        found = {}
        for path in paths:
            if os.path.isdir(self._real(path)):
                found[path] = Member(path, "directory")
                below = self._below(path, listing, self._opened_in(path))
                found.update({member.path: member for member in below})
        return [member for path, member in found.items() if not listing.entry(path)]

    def names(self, directory: str) -> list[str]:
        try:
            return sorted(os.listdir(self._real(directory)))
        except OSError:
            return []

    def _opened_in(self, directory: str) -> list[str]:
        """A library enters only a GPU's own subdirectory. A variable may name a place like /opt."""
        return [
            name
            for name in self.names(directory)
            if "gfx" in name or not os.path.isdir(self._real(posixpath.join(directory, name)))
        ]

    def _at(self, member: Member, known: Listing) -> list[Member]:
        """Read the file or directory at the member's path, or link to it if it was read before."""
        real = self._real(member.path)
        inside = os.path.relpath(real, self._root)
        if not os.path.exists(real):
            return [self._scanner.named(member)]
        first = inside if known.exists(inside) else self._first_names.setdefault(real, member.path)
        if first != member.path:
            return [self._scanner.named(Member(member.path, "symlink", link=f"/{first}"))]
        if os.path.isfile(real):
            file = replace(self._scanner.outside(real), path=member.path)
            is_outside = inside.startswith("../")
            return [self._scanner.named(replace(file, link=real if is_outside else ""))]
        holds_the_root = f"{self._root}/".startswith(os.path.join(real, ""))
        if holds_the_root or f"{real}/".startswith(_NEVER_ENTERED):
            return [member]
        below = self._below(member.path, known, self.names(member.path))
        return [Member(member.path, "directory"), *below]

    def _below(self, directory: str, known: Listing, names: Sequence[str]) -> list[Member]:
        found = []
        for member in tree.listed(self._real(directory), names):
            path = posixpath.join(directory, member.path)
            entry = known.entry(path)
            if entry is None and not known.is_directory(path):
                found += self._at(replace(member, path=path), known)
            elif member.kind == "directory":
                found += self._below(path, known, self.names(path))
        return found

    def _real(self, path: str) -> str:
        if not self._is_image:
            return os.path.realpath(os.path.join(self._root, path))
        end = links.follow(path, links.on_disk(self._root)).end
        return os.path.join(self._root, path if end is None else end)
