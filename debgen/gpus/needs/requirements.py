"""What a set of files requires for a GPU to work, and which targets meet each requirement.

A linked file needs code in each of its bundles. A directory of kernel files needs files for the
GPU's ISA, and none of those may be spoilt. `coverage` judges a GPU by these.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from debgen.formats import mentions
from debgen.formats.faults import fault, problem
from debgen.formats.listing import Listing
from debgen.formats.model import JoinedPack, Member
from debgen.formats.stub import Stub
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_SUFFIXES, kernel_directory
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.needs import aotriton, tensile
from debgen.gpus.needs.unit import (
    Defect,
    DefectKind,
    Unit,
    dangling,
    kernel_file_fault,
    loadable,
    simplified,
    states,
    with_near_gpus,
)


def units(
    archmap: ArchMap,
    members: Iterable[Member],
    suite: Suite | None = None,
    *,
    complete: bool = False,
    preferred: Mapping[str, str] | None = None,
) -> list[Unit]:
    """The members must have been read, kernel files too, and cut files joined to their packs.

    With `complete`, they are all that a program would find: so a library must have its kernel
    directory among them, and a link must lead to one of them. `preferred` has the directories that
    the variables of tensile.VARIABLES name.
    """
    members = list(members)
    listing = Listing(members)
    of_aotriton = aotriton.files(archmap, members)
    # A pack is judged with its cut file, and a file in a group's package with the link to it.
    others = [
        member
        for member in members
        if not (member.pack or package_of_stored(member.path) or member.path in of_aotriton)
    ]

    directories = tensile.Directories(archmap, listing, suite, complete)
    of_tensile = _tensile_units(directories, others, preferred or {})
    readers = {path: unit.reader for unit in of_tensile for path in unit.files}

    found = []
    loose = defaultdict(list)
    for member in others:
        if member.stub:
            found.append(with_near_gpus(archmap, _cut_unit(member, member.stub), member))
        elif not _is_code_file(member):
            if unit := _file_unit(member, suite):
                is_extra = tensile.is_for_one_call(member.path)
                unit = unit._replace(reader=readers.get(member.path), optional=is_extra)
                found.append(with_near_gpus(archmap, unit, member))
        elif member.path not in readers and not _is_tensiles(member, of_tensile):
            loose[kernel_directory(member.path)].append(member)
    found += of_tensile
    found += [_loose_unit(directories, path, files) for path, files in loose.items()]
    if complete:
        found += aotriton.units(archmap, members, listing) + _lost_readers(members, listing)
    return found + _stray_packs(members)


def pack_fault(pack: JoinedPack) -> str:
    """Why a pack of a cut file does not count, as said of that file."""
    if pack.is_left_out:
        return f"its code for {pack.target} was left out when it was packed"
    if pack.state == "missing":
        return f"its pack for {pack.target} is not here; {pack.package} has it"
    return f"its pack for {pack.target}, from {pack.package}, is {pack.state}: {pack.cause}"


def _tensile_units(
    directories: tensile.Directories, members: Sequence[Member], preferred: Mapping[str, str]
) -> list[Unit]:
    """One for each library that uses Tensile, and for each kernel directory that has none."""
    archmap = directories.archmap
    found = []
    by_home = {}  # each library, by the directory that has its name
    for reader in filter(tensile.is_reader, members):
        name = mentions.reader_name(reader) or ""
        by_home[posixpath.join(posixpath.dirname(reader.path), name, "")] = reader
        if directories.complete:
            unit = directories.of_reader(reader, preferred.get(tensile.VARIABLES[name]))
            found.append(with_near_gpus(archmap, unit, reader))

    opened = {path for unit in found for path in unit.files}
    others: dict[str, bool] = {}  # every kernel directory, and whether a library opens it
    for member in members:
        directory = tensile.directory_of(member.path)
        if directory and member.named_target:
            file = directories.listing.file(member.path) or member
            others[directory] = others.get(directory, False) or file.path in opened
    for directory, is_opened in others.items():
        readers = [each for home, each in by_home.items() if f"{directory}/".startswith(home)]
        # What lies beside a library's own directory, as an older version's does, is never opened.
        if is_opened or (readers and directories.complete):
            continue
        unit = directories.unit(directory)
        found.append(with_near_gpus(archmap, unit, readers[0]) if readers else unit)
    return found


def _lost_readers(members: Sequence[Member], listing: Listing) -> list[Unit]:
    """Libraries that are a dangling link or no binary. Their kernel files alone are of no use."""
    found = []
    for member in members:
        if not mentions.is_named_as_a_reader(member.path):
            continue
        file = listing.file(member.path)
        if file is None:
            defect = dangling(None, member)
        elif file is member and not file.binary:
            defect = Defect(None, member.path, file.error or "it is not a library")
        else:
            continue
        found.append(Unit(member.path, (frozenset(),), (defect,), files=(member.path,)))
    return found


def _is_tensiles(member: Member, of_tensile: Sequence[Unit]) -> bool:
    in_directory = member.path.startswith(tuple(unit.path for unit in of_tensile))
    return in_directory or tensile.directory_of(member.path) is not None


def _stray_packs(members: Sequence[Member]) -> list[Unit]:
    """Without their cut file, as in a group's package, a directory's packs are alternatives."""
    claimed = {posixpath.dirname(pack.path) for member in members for pack in member.packs}
    directories = defaultdict(list)
    for member in members:
        directory = posixpath.dirname(member.path)
        if member.pack and not member.owner and directory not in claimed:
            directories[f"{directory or '.'}/"].append(member)
    found = []
    for path, packs in directories.items():
        sound = frozenset(each.pack.target for each in packs if each.pack and not problem(each))
        found.append(Unit(path, (sound,), files=tuple(each.path for each in packs)))
    return found


def _is_code_file(member: Member) -> bool:
    """Whether it serves one ISA, and stands or falls with its directory."""
    is_named = member.named_target is not None and member.path.endswith(CODE_SUFFIXES)
    return is_named or (member.binary is not None and member.binary.kind == "code-object")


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
        tuple(loadable(bundle, suite) for bundle in bundles),
        defects=tuple(defects.values()),
        formats=frozenset(bundle.format for bundle in bundles),
        files=(member.path,),
    )


def _cut_unit(member: Member, stub: Stub) -> Unit:
    """Every bundle with device code is needed, even if all its packs are absent or not joined."""
    choices = []
    for number, entries in enumerate(stub.bundles):
        if any(entry.pack is not None for entry in entries):
            choices.append(frozenset(member.bundles[number].targets if member.bundles else ()))
    defects = [
        Defect(pack.target, member.path, pack_fault(pack), _kind(pack), pack)
        for pack in member.packs
        if pack.state != "ok"
    ]
    files = dict.fromkeys([member.path, *(pack.path for pack in member.packs)])
    return Unit(member.path, tuple(choices), tuple(defects), files=tuple(files))


def _kind(pack: JoinedPack) -> DefectKind:
    if pack.is_left_out:
        return "left-out"
    return "absent" if pack.state == "missing" else "spoilt"


def _loose_unit(directories: tensile.Directories, path: str, files: Sequence[Member]) -> Unit:
    """Code objects that no known library opens. Any of an ISA's may be the one that is needed."""
    archmap, suite = directories.archmap, directories.suite
    offered: set[Target] = set()
    defects = []
    for file in files:
        named, contents = file.named_target, directories.listing.file(file.path)
        if contents is None and directories.is_lost(file):
            defects.append(dangling(named, file))
            continue
        contents = replace(contents or file, path=file.path, named_target=named)
        if spoilt := kernel_file_fault(archmap, contents, suite):
            defects.append(Defect(named, file.path, spoilt, elsewhere=file.link))
        offered |= _provided(archmap, contents, suite)

    sound = []
    spoilt_targets = [defect.target for defect in defects if defect.target]
    for target in offered:
        if any(bad.processor == target.processor for bad in spoilt_targets):
            # A spoilt xnack+ file leaves the ISA usable with xnack off.
            every_state = states(archmap, target)
            sound += [state for state in every_state if not archmap.best_fit(spoilt_targets, state)]
        else:
            sound.append(target)
    return Unit(
        path,
        (simplified(sound),),
        tuple(defects),
        formats=frozenset(bundle.format for file in files for bundle in file.bundles),
        files=tuple(file.path for file in files),
    )


def _provided(archmap: ArchMap, file: Member, suite: Suite | None) -> set[Target]:
    """The target in the file's name, with the features that the code in it insists on."""
    named = file.named_target
    codes = {code for bundle in file.bundles for code in loadable(bundle, suite)}
    if named is None:
        return codes
    if not file.bundles:  # a kpack, or a link to elsewhere: the name is all there is to go by
        return {named}
    return {
        Target(named.processor, tuple(sorted({*named.features, *code.features})))
        for code in codes
        if archmap.fit(code, named, suite)
    }
