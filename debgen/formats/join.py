"""Put cut files and their packs together again, as the loader does.

    join(members)                   the members of a tree, or of several .debs that are installed
                                    together: each cut file gets its `packs` and its `bundles`
    join_on_disk(members, ...)      the same for files on disk, whose packs may lie elsewhere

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

# Given a cut file and one of its packs, the files that may be that pack, the likeliest first.
Finder = Callable[[Member, StubPack], list[Member]]


def join(members: Iterable[Member]) -> list[Member]:
    """The same members in the same order. A pack that a cut file uses gets its `owner`."""
    members = list(members)
    return _join(members, _finder_among(members))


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

    def find(cut: Member, pack: StubPack) -> list[Member]:
        if found := [member for member in among(cut, pack) if member.kind == "file"]:
            return found
        for place in _places_on_disk(root, cut, pack, absolute):
            if place not in added and os.path.lexists(place):
                added[place] = replace(read(place), path=os.path.relpath(place, root))
            found += [added[place]] if place in added else []
        return found

    return _join(members, find, added)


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


def _stub(cut: Member) -> Stub:
    assert cut.stub
    return cut.stub


def _beside(cut: Member) -> str:
    directory = posixpath.join(posixpath.dirname(cut.path), _stub(cut).relative_directory)
    return posixpath.normpath(directory)


def _places_on_disk(root: str, cut: Member, pack: StubPack, absolute: bool) -> list[str]:
    stub = _stub(cut)
    path = os.path.join(root, cut.path)
    # If the file is reached through a link, the packs may lie beside either.
    homes = dict.fromkeys(map(os.path.dirname, [os.path.realpath(path), os.path.abspath(path)]))
    directories = [os.path.normpath(os.path.join(home, stub.relative_directory)) for home in homes]
    # A file that lies at its installed place is in an image, which cannot use this machine's packs.
    if absolute and _beside(cut) != stub.directory.strip("/"):
        directories.append(os.path.join("/", stub.directory))
    return [os.path.join(directory, pack.file) for directory in directories]


def _finder_among(members: Sequence[Member]) -> Finder:
    by_path = {member.path: member for member in members}
    # Two packages may ship the same path, as when versions are mixed.
    all_at = defaultdict(list)
    for member in members:
        all_at[member.path].append(member)
    # The loader also looks beside the link that a library was opened by.
    links_to = defaultdict(list)
    read_link = links.symlinks(members)
    for member in members:
        if member.kind == "symlink" and ".so" in member.path:
            links_to[links.follow(member.path, read_link).end].append(member.path)

    def find(cut: Member, pack: StubPack) -> list[Member]:
        beside_links = [_beside(replace(cut, path=path)) for path in links_to[cut.path]]
        directories = dict.fromkeys([_beside(cut), *beside_links, _stub(cut).directory.strip("/")])
        paths = [posixpath.join(directory, pack.file) for directory in directories]
        return [behind_links(found, by_path) for path in paths for found in all_at.get(path, [])]

    return find


def _join(
    members: Sequence[Member], find: Finder, added: Mapping[str, Member] | None = None
) -> list[Member]:
    joined = [_joined(member, find) if member.stub else member for member in members]
    owners = {member.stub.id: member.path for member in joined if member.stub}
    joined += (added or {}).values()
    return [
        replace(member, owner=owners.get(member.pack.id)) if member.pack else member
        for member in joined
    ]


def _joined(cut: Member, find: Finder) -> Member:
    assert cut.binary
    stub = _stub(cut)
    packs, files = [], {}
    for number, pack in enumerate(stub.packs):
        judged = [(_judge(stub, pack, file), file) for file in _candidates(cut, pack, find)]
        sound = [pair for pair in judged if pair[0].state == "ok"]
        if sound:
            files[number] = sound[0][1]
        packs.append((sound or judged)[0][0] if judged else _missing(cut, pack))
    binary = cut.binary._replace(bundles=_bundles(stub, files), packs=tuple(packs))
    return replace(cut, binary=binary)


def _candidates(cut: Member, pack: StubPack, find: Finder) -> list[Member]:
    assert cut.binary
    if pack.place == "file":
        return find(cut, pack)
    return [replace(m, path=cut.path) for m in cut.binary.inside if m.named_target == pack.target]


def _missing(cut: Member, pack: StubPack) -> JoinedPack:
    if pack.place == "dropped":
        return JoinedPack(pack.target, pack.package, cut.path, "missing", LEFT_OUT)
    path = posixpath.join(_stub(cut).directory.strip("/"), pack.file)
    return JoinedPack(pack.target, pack.package, path, "missing", "it is not there")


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
