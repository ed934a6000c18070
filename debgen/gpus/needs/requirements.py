"""What a set of files requires for a GPU to work, and which targets meet each requirement.

A linked file needs code in each of its bundles. A directory of kernel files, such as rocBLAS's,
needs files for the GPU's ISA, and none of those may be spoilt. `coverage` judges a GPU by these.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from debgen.formats.faults import fault, problem
from debgen.formats.join import behind_links
from debgen.formats.model import Bundle, JoinedPack, Member
from debgen.formats.stub import Stub
from debgen.formats.target_id import BUNDLE_FORMATS, Target
from debgen.formats.targets import CODE_OBJECT_SUFFIXES, CODE_SUFFIXES, kernel_directory
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.archmap import ArchMap, Suite

# rocBLAS and hipBLASLt open these two by name for each GPU. Which other files an ISA has varies.
_SOURCE_KERNELS = re.compile(r"Kernels\.so-000-")
_INDEX = re.compile(r"TensileLibrary_(?:lazy_)?gfx[^.]*\.(?:dat|yaml)")
# Tensile reaches these through the per-ISA index only, unless one index serves every ISA.
_LAZILY_LOADED = re.compile(r"TensileLibrary_.*Type_")
_SHARED_INDEXES = ("TensileLibrary.dat", "TensileLibrary.yaml")
_CODE_KIND = "kernel file"
_SOURCE_KIND = "Kernels.so-000-* file"
_INDEX_KIND = "index file (TensileLibrary_lazy_*)"


class Defect(NamedTuple):
    """Why something that is meant for a target does not count."""

    target: Target
    path: str
    cause: str
    pack: JoinedPack | None = None  # if that is what is wrong


class Unit(NamedTuple):
    """Something that a GPU needs code from: a file, or a directory of per-ISA kernel files."""

    path: str  # a directory's ends in "/"
    choices: tuple[frozenset[Target], ...]  # the GPU needs one target from each
    kinds: tuple[str, ...] = ()  # for a directory, the kind of file that each choice stands for
    defects: tuple[Defect, ...] = ()
    formats: frozenset[str] = frozenset()  # of its bundles

    @property
    def targets(self) -> frozenset[Target]:
        return frozenset().union(*self.choices)


def units(archmap: ArchMap, members: Iterable[Member], suite: Suite | None = None) -> list[Unit]:
    """The members must have been read, kernel files too, and cut files joined to their packs."""
    members = list(members)
    by_path = {member.path: member for member in members}
    found = []
    directories = defaultdict(list)
    for member in (member for member in members if not member.pack):
        if package_of_stored(member.path):
            continue  # The link that leads to it stands for it.
        is_code_file = _is_named_code(member) or _is_unnamed_code(member)
        if member.named_target or is_code_file or member.path.endswith(_SHARED_INDEXES):
            directories[kernel_directory(member.path)].append(member)
        if member.stub:
            found.append(_cut_unit(member, member.stub))
        elif not is_code_file and (unit := _file_unit(member, suite)):
            found.append(unit)
    for path, files in directories.items():
        if any(_is_named_code(file) or _is_unnamed_code(file) for file in files):
            found.append(_directory_unit(archmap, path, files, by_path, suite))
    return found + _stray_packs(members)


def kernel_file_fault(archmap: ArchMap, member: Member, suite: Suite | None = None) -> str | None:
    """Why a file that is named for an ISA is of no use to it."""
    named = member.named_target
    if member.kind == "symlink" and (package := package_of_stored(member.link)):
        return f"it is not here; {package} has it"
    if named is None or member.kind != "file":
        return None
    if member.tensile and member.tensile.left_out:
        return f"it was left out; {member.tensile.remedy}"
    if not member.size:
        return "it is empty"
    if cause := problem(member):
        return cause
    if not member.path.endswith(CODE_OBJECT_SUFFIXES):
        return None
    inside = dict.fromkeys(target for bundle in member.bundles for target in bundle.targets)
    if not inside:
        return "it is not a code object"
    if not archmap.best_fit(inside, named, suite):
        return f"it is named for {named}, but holds {', '.join(map(str, inside))}"
    return None


def pack_fault(pack: JoinedPack) -> str:
    """Why a pack of a cut file does not count, as said of that file."""
    if pack.state == "missing":
        return f"its pack for {pack.target} is not here; {pack.package} has it"
    return f"its pack for {pack.target}, from {pack.package}, is {pack.state}: {pack.cause}"


def _stray_packs(members: Sequence[Member]) -> list[Unit]:
    """Without their cut file, as in a group's package, a directory's packs are alternatives."""
    claimed = {posixpath.dirname(pack.path) for member in members for pack in member.packs}
    directories: dict[str, set[Target]] = {}
    for member in members:
        directory = posixpath.dirname(member.path)
        if member.pack and not member.owner and directory not in claimed:
            sound = directories.setdefault(f"{directory or '.'}/", set())
            sound.update([] if problem(member) else [member.pack.target])
    return [Unit(path, (frozenset(sound),), ("pack",)) for path, sound in directories.items()]


def _is_named_code(member: Member) -> bool:
    return member.named_target is not None and member.path.endswith(CODE_SUFFIXES)


def _is_unnamed_code(member: Member) -> bool:
    is_bare = member.binary is not None and member.binary.kind == "code-object"
    return is_bare and not _is_named_code(member)


def _loadable(bundle: Bundle, suite: Suite | None) -> frozenset[Target]:
    if suite and bundle.format in BUNDLE_FORMATS and bundle.format not in suite.bundles:
        return frozenset()
    return frozenset(entry.target for entry in bundle.entries if entry.target and not fault(entry))


def _file_unit(member: Member, suite: Suite | None) -> Unit | None:
    bundles = [bundle for bundle in member.bundles if bundle.targets]
    if not bundles:
        return None
    defects: dict[Target, Defect] = {}
    for bundle in bundles:
        for entry in bundle.entries:
            if entry.target and (cause := fault(entry)):
                defects.setdefault(entry.target, Defect(entry.target, member.path, cause))
    return Unit(
        member.path,
        tuple(_loadable(bundle, suite) for bundle in bundles),
        defects=tuple(defects.values()),
        formats=frozenset(bundle.format for bundle in bundles),
    )


def _cut_unit(member: Member, stub: Stub) -> Unit:
    """A bundle counts though none of its packs is there, and before the join none is."""
    choices = []
    for number, entries in enumerate(stub.bundles):
        if any(entry.pack is not None for entry in entries):
            choices.append(frozenset(member.bundles[number].targets if member.bundles else ()))
    defects = [
        Defect(pack.target, member.path, pack_fault(pack), pack)
        for pack in member.packs
        if pack.state != "ok"
    ]
    return Unit(member.path, tuple(choices), defects=tuple(defects))


def _directory_unit(
    archmap: ArchMap,
    path: str,
    files: Sequence[Member],
    by_path: Mapping[str, Member],
    suite: Suite | None,
) -> Unit:
    kinds: dict[str, set[Target]] = {_CODE_KIND: set()}
    if _needs_index(files):
        kinds[_INDEX_KIND] = set()
    defects = []
    for file in files:
        if _is_unnamed_code(file):
            kinds[_CODE_KIND] |= _loadable(file.bundles[0], suite)
        elif named := file.named_target:
            contents = behind_links(file, by_path)
            if cause := kernel_file_fault(archmap, contents, suite):
                defects.append(Defect(named, file.path, cause))
            for kind in _kinds_of(file, _INDEX_KIND in kinds):
                kinds.setdefault(kind, set()).update(_provided(archmap, named, contents, suite))

    # Any of an ISA's files may be the one that a call needs, so one that is spoilt spoils them all.
    spoilt = {defect.target for defect in defects}
    return Unit(
        path,
        tuple(_without(targets, spoilt) for targets in kinds.values()),
        kinds=tuple(kinds),
        defects=tuple(defects),
        formats=frozenset(bundle.format for file in files for bundle in file.bundles),
    )


def _needs_index(files: Sequence[Member]) -> bool:
    names = [posixpath.basename(file.path) for file in files]
    # A kernel file that is looked at by itself is no library's directory.
    if len(names) == 1 or any(name in _SHARED_INDEXES for name in names):
        return False
    return any(_INDEX.match(name) or _LAZILY_LOADED.match(name) for name in names)


def _kinds_of(file: Member, with_index: bool) -> list[str]:
    name = posixpath.basename(file.path)
    if _INDEX.match(name):
        return [_INDEX_KIND] if with_index else []
    if not name.endswith(CODE_SUFFIXES):
        return []
    return [_CODE_KIND, _SOURCE_KIND] if _SOURCE_KERNELS.match(name) else [_CODE_KIND]


def _provided(archmap: ArchMap, named: Target, file: Member, suite: Suite | None) -> set[Target]:
    """The target in the file's name, with the features that the code in it insists on."""
    if not file.bundles:  # data, a link to elsewhere, or a kpack: the name is all there is to go by
        return {named}
    return {
        Target(named.processor, tuple(sorted({*named.features, *code.features})))
        for bundle in file.bundles
        for code in _loadable(bundle, suite)
        if archmap.fit(code, named, suite)
    }


def _without(targets: Iterable[Target], spoilt: Iterable[Target]) -> frozenset[Target]:
    """What is left to rely on: gfx90a without gfx90a:xnack+ is gfx90a:xnack-."""
    left = set(targets)
    for bad in spoilt:
        for target in [target for target in left if target.processor == bad.processor]:
            settings = dict(target.features)
            if any(settings.get(name, on) != on for name, on in bad.features):
                continue
            left.remove(target)
            for name, on in bad.features:
                if name not in settings:
                    opposite = {**settings, name: not on}
                    left.add(Target(target.processor, tuple(sorted(opposite.items()))))
    return frozenset(left)
