"""Put cut files and their packs together again, as the loader does.

How far a pack was checked depends on how it was read: see Scan.verify_packs.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from debgen.formats import links
from debgen.formats.faults import problem
from debgen.formats.model import LEFT_OUT, Bundle, Entry, JoinedPack, Member
from debgen.formats.stub import Stub, StubPack

# Given a cut file's path, its stub and a pack's name, the files that may be it, the best first.
Finder = Callable[[str, Stub, str], list[Member]]


def join(members: Iterable[Member]) -> list[Member]:
    """Each cut file gets its `packs` and `bundles`, and each pack that one uses gets its `owner`.

    The members are those of a tree, or of several .debs that are installed together.
    """
    members = list(members)
    find = _finder_among(members)
    return _with_owners([_joined(member, find) for member in members])


def join_on_disk(
    members: Iterable[Member], root: str, read: Callable[[str], Member], *, absolute: bool = True
) -> list[Member]:
    """Like join(), for members below `root`; packs that are not among them are read and added.

    `read` takes a path on this machine. With `absolute`, a cut file that was moved away from its
    packs finds them where they are installed here.
    """
    members = list(members)
    among = _finder_among(members)
    added: dict[str, Member] = {}

    def find(path: str, stub: Stub, name: str) -> list[Member]:
        if found := [member for member in among(path, stub, name) if member.kind == "file"]:
            return found
        directories = _directories_on_disk(root, path, stub, absolute)
        places = [os.path.join(directory, name) for directory in directories]
        for place in places:
            if place not in added and os.path.lexists(place):
                added[place] = replace(read(place), path=os.path.relpath(place, root))
        return [added[place] for place in places if place in added]

    joined = [_joined(member, find) for member in members]
    return _with_owners([*joined, *added.values()])


def behind_links(file: Member, by_path: Mapping[str, Member]) -> Member:
    """The file that a link leads to, under the link's name. One that leads elsewhere stays."""

    def read_link(path: str) -> str | None:
        member = file if path == file.path else by_path.get(path)
        return member.link if member and member.kind == "symlink" else None

    found: Member | None = file
    if file.kind == "symlink":
        found = by_path.get(links.follow(file.path, read_link).end or "")
    if found and found.kind == "hardlink":
        found = by_path.get(found.link)
    if found is None:
        return file
    return replace(found, path=file.path, named_target=file.named_target or found.named_target)


def _beside(path: str, stub: Stub) -> str:
    """The packs' directory, for a cut file that was opened by this path."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), stub.relative_directory))


def _directories_on_disk(root: str, path: str, stub: Stub, absolute: bool) -> list[str]:
    full = os.path.join(root, path)
    # If the file is reached through a link, the packs may lie beside either.
    directories = [_beside(os.path.realpath(full), stub), _beside(os.path.abspath(full), stub)]
    # A file that lies at its installed place is in an image, which cannot use this machine's packs.
    if absolute and _beside(path, stub) != stub.directory.strip("/"):
        directories.append(os.path.join("/", stub.directory))
    return directories


def _finder_among(members: Sequence[Member]) -> Finder:
    by_path = {member.path: member for member in members}
    # Two packages may ship the same path, as when versions are mixed.
    all_at: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        all_at[member.path].append(member)
    # The loader also looks beside the link that a library was opened by.
    links_to = defaultdict(list)
    read_link = links.symlinks(members)
    for member in members:
        if member.kind == "symlink" and ".so" in member.path:
            links_to[links.follow(member.path, read_link).end].append(member.path)

    def find(path: str, stub: Stub, name: str) -> list[Member]:
        directories = [_beside(each, stub) for each in (path, *links_to[path])]
        directories.append(stub.directory.strip("/"))
        places = dict.fromkeys(posixpath.join(directory, name) for directory in directories)
        return [behind_links(found, by_path) for place in places for found in all_at[place]]

    return find


def _with_owners(members: Sequence[Member]) -> list[Member]:
    owners = {member.stub.id: member.path for member in members if member.stub}
    return [
        replace(member, owner=owners.get(member.pack.id)) if member.pack else member
        for member in members
    ]


def _joined(cut: Member, find: Finder) -> Member:
    if not (cut.binary and cut.stub):
        return cut
    stub = cut.stub
    packs, sound_files = [], {}
    for number, pack in enumerate(stub.packs):
        if pack.place == "file":
            files = find(cut.path, stub, pack.file)
        else:
            inside = [file for file in cut.binary.inside if file.named_target == pack.target]
            files = [replace(file, path=cut.path) for file in inside]
        # The loader takes the first sound file. If there is none, the first one's fault is told.
        verdicts = [_judge(stub, pack, file) for file in files]
        states = [verdict.state for verdict in verdicts]
        if "ok" in states:
            sound_files[number] = files[states.index("ok")]
            packs.append(verdicts[states.index("ok")])
        else:
            packs.append(verdicts[0] if verdicts else _missing(cut.path, stub, pack))
    binary = cut.binary._replace(bundles=_bundles(stub, sound_files), packs=tuple(packs))
    return replace(cut, binary=binary)


def _missing(path: str, stub: Stub, pack: StubPack) -> JoinedPack:
    if pack.place == "dropped":
        return JoinedPack(pack.target, pack.package, path, "missing", LEFT_OUT)
    place = posixpath.join(stub.directory.strip("/"), pack.file)
    return JoinedPack(pack.target, pack.package, place, "missing", "it is not there")


def _judge(stub: Stub, pack: StubPack, file: Member) -> JoinedPack:
    found = JoinedPack(pack.target, pack.package, file.path, "ok", "")
    header = file.pack
    if header is None:
        empty = file.kind == "file" and not file.size
        cause = file.error or ("it is empty" if empty else "it is not a pack")
        return found._replace(state="damaged", cause=cause)
    if header.id != stub.id:
        return found._replace(state="foreign", cause="it belongs to another build or another file")
    if header.target != pack.target:
        return found._replace(state="foreign", cause=f"it holds code for {header.target}")
    number = stub.packs.index(pack)
    expected = [any(entry.pack == number for entry in bundle) for bundle in stub.bundles]
    if [size > 0 for _, size in header.index] != expected:
        return found._replace(state="damaged", cause="its index does not match the stub")
    if fault := problem(file):
        return found._replace(state="damaged", cause=fault)
    return found


def _bundles(stub: Stub, files: Mapping[int, Member]) -> tuple[Bundle, ...]:
    """The bundles as the runtime will see them: with the entries whose pack is sound."""
    # A pack has one Bundle for each code object, in the order of the file's bundles.
    codes = {number: iter(file.bundles) for number, file in files.items()}
    bundles = []
    for stub_entries in stub.bundles:
        entries = []
        for entry in stub_entries:
            if entry.pack is None:
                entries.append(Entry(entry.id, None, 0, 0, None))
            elif entry.pack in codes and (part := next(codes[entry.pack], None)):
                entries.append(part.entries[0]._replace(id=entry.id))
        bundles.append(Bundle("cut", 0, 0, tuple(entries)))
    return tuple(bundles)
