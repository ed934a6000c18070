"""Turn a tree's GPU code into packs. The add-on, convert, slim and setup all do it through here.

Every new file is written before any old one is replaced. The libraries are replaced first, since
only a cut library can read Tensile's compressed files. So a tree works wherever a run is killed,
and the next run finishes the job.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.base.wording import few, printable
from debgen.formats import scan, tensilereader
from debgen.formats.codeobject import is_host_file
from debgen.formats.model import Member, Progress, Reading
from debgen.formats.region import open_region
from debgen.formats.stub import Remedy
from debgen.formats.target_id import BUNDLE_FORMATS, Target
from debgen.gpus.archmap import ArchMap, Group
from debgen.gpus.needs.coverage import in_order
from debgen.packs import datafiles, staging, tensile
from debgen.packs.allocation import Allocation, allocate
from debgen.packs.cutter import CutFile, Keep, PackDestination, Settings, Uncuttable, cut_file

_MOST_PATHS_IN_A_NOTICE = 3
_READ_BY_A_PROGRAM = "a program opens this file by itself, and its name does not tell its ISA"
_WHY_NOT_CUT = {
    "archive": "a static archive's GPU code is copied into the programs that link it",
    "elf": "an object file's GPU code is copied into the programs that link it",
    "bundle": _READ_BY_A_PROGRAM,
    "code-object": _READ_BY_A_PROGRAM,
}


@dataclass(frozen=True)
class Change:
    path: str
    size_before: int
    size_after: int | None  # None if the file is removed
    other_names: tuple[str, ...] = ()  # its hard links in the tree


@dataclass(frozen=True)
class PackedTree:
    cut_files: tuple[CutFile, ...] = ()  # all that now need the loader
    changes: tuple[Change, ...] = ()  # the cut files first, in the same order
    allocation: Allocation = field(default_factory=Allocation)  # of the cut files' packs
    dropped: tuple[Target, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def size_before(self) -> int:
        return sum(change.size_before for change in self.changes)

    @property
    def size_after(self) -> int:
        """Of the changed files. Pack files in other trees are not counted."""
        return sum(change.size_after or 0 for change in self.changes)


def pack_tree(
    root: Path,
    home: PackDestination,
    archmap: ArchMap,
    settings: Settings,
    *,
    groups: Mapping[Group, PackDestination] | None = None,
    keep: Keep | None = None,
    members: Sequence[Member] | None = None,
    exclude: Collection[str] = (),
    into: Path | None = None,
    progress: Progress | None = None,
) -> PackedTree:
    """Cut every linked file among the `members` of `root`, and compress Tensile's files.

    The packs of `groups` go to their trees, and all others stay inside the cut files. `keep` picks
    the targets that stay; a launch that needs another stops the program. The paths in `exclude`
    are left as they are.

    With `into`, the new files are written below that directory, and `root` stays as it is until
    swap() is called.
    """
    listed = staging.members(root) if members is None else members
    if not listed:
        return PackedTree()
    packer = _Packer(root, home, archmap, settings, groups or {}, keep, listed, exclude, progress)
    if into:
        return packer.write(into)
    with atomic.scratch_directory(root / "packed") as scratch:
        packed = packer.write(Path(scratch))
        swap(root, Path(scratch), packed)
    return packed


def swap(root: Path, into: Path, packed: PackedTree) -> None:
    """Put the new files in place. `into` must be on the same file system as the old ones."""
    for change in packed.changes:
        if change.size_after is not None:
            with atomic.writing(root / change.path):
                atomic.sync(into / change.path)
    libraries = packed.changes[: len(packed.cut_files)]
    for change in libraries:
        _apply(change, root, into)
    # After a power cut too, no compressed file may lie beside a library that cannot read it.
    for directory in {(root / change.path).parent for change in libraries}:
        atomic.sync(directory)
    for change in packed.changes[len(libraries) :]:
        _apply(change, root, into)


def _apply(change: Change, root: Path, into: Path) -> None:
    with atomic.writing(root / change.path):
        if change.size_after is None:
            for name in (*change.other_names, change.path):
                (root / name).unlink()
            return
        for name in change.other_names:
            atomic.new_link(into / change.path, root / name)
        os.rename(into / change.path, root / change.path)


class _Packer:
    """One run over a tree: what it was asked, and what it has written so far."""

    def __init__(
        self,
        root: Path,
        home: PackDestination,
        archmap: ArchMap,
        settings: Settings,
        groups: Mapping[Group, PackDestination],
        keep: Keep | None,
        members: Sequence[Member],
        exclude: Collection[str],
        progress: Progress | None,
    ) -> None:
        self._root, self._home, self._archmap, self._settings = root, home, archmap, settings
        self._groups, self._keep, self._progress = groups, keep, progress
        # A killed run may have left its scratch directory.
        self._members = [m for m in members if not any(map(atomic.is_partial, m.path.split("/")))]
        self._files = [member for member in self._members if member.kind == "file"]
        self._other_names: dict[str, list[str]] = defaultdict(list)
        for member in self._members:
            if member.kind == "hardlink":
                self._other_names[member.link].append(member.path)
        excluded = set(exclude)
        self._excluded = {f.path for f in self._files if not excluded.isdisjoint(self._names(f))}
        self._bytes_done, self._bytes_in_all = 0, sum(file.size for file in self._files)

        self._cut_files: list[CutFile] = []
        self._changes: list[Change] = []
        self._dropped: set[Target] = set()
        self._libraries: list[tensile.Library] = []
        # By what was not done and why, the files that it concerns.
        self._omissions: dict[tuple[str, str], list[str]] = defaultdict(list)

    def write(self, into: Path) -> PackedTree:
        data_files = []
        for file in self._files:
            if tensilereader.reader_of(file.path) or datafiles.targets_of(file.path, self._archmap):
                data_files.append(file)
            else:
                self._cut(file, into)
                self._advance(file)
        self._pack_data_files(data_files, into)

        notices = [notice for cut in self._cut_files for notice in cut.notices]
        for (what, why), paths in self._omissions.items():
            notices.append(f"{what}: {some_paths(paths)}: {why}")
        targets = [target for cut in self._cut_files for target in cut.targets]
        return PackedTree(
            tuple(self._cut_files),
            tuple(self._changes),
            allocate(targets, self._groups, self._archmap),
            tuple(in_order(self._archmap, self._dropped)),
            tuple(notices),
        )

    def _names(self, file: Member) -> list[str]:
        return [file.path, *self._other_names.get(file.path, ())]

    def _advance(self, file: Member) -> None:
        self._bytes_done += file.size
        if self._progress:
            self._progress(self._bytes_done, self._bytes_in_all)

    def _record(self, file: Member, size_after: int | None) -> None:
        self._changes.append(Change(file.path, file.size, size_after, tuple(self._names(file)[1:])))

    def _destination_of(self, target: Target) -> PackDestination:
        group = self._archmap.group_of(target.processor, self._groups)
        return self._groups[group] if group else self._home

    def _cut(self, file: Member, into: Path) -> None:
        with open_region(self._root / file.path) as region:
            head = region.peek(0, scan.HEAD_SIZE)
        if not scan.is_binary(head):
            return
        library = tensile.library_at(self._root, file.path)
        if file.path not in self._excluded:
            try:
                cut = self._cut_linked_file(file, head, library, into)
            except Uncuttable as error:
                cut, reason = None, error.cause
            else:
                reason = "" if cut else _why_whole(self._root / file.path, self._archmap)
            if reason:
                self._omissions["not cut", reason].append(file.path)
            if cut:
                self._cut_files.append(cut)
                self._dropped.update(cut.dropped)
                self._record(file, cut.size_after)
                library = library and tensile.library_at(into, file.path)
        if library:
            self._libraries.append(library)

    def _cut_linked_file(
        self, file: Member, head: bytes, library: tensile.Library | None, into: Path
    ) -> CutFile | None:
        if not is_host_file(head):
            return None
        # A pack file is found from the cut file's own path, so that must be its only one.
        if self._groups and file.path in self._other_names:
            if _has_bundles(self._root / file.path, self._archmap):
                raise Uncuttable("it has hard links; make them symbolic", remedy="it stays whole")
            return None
        settings, imports = self._settings, {}
        if library and library.reading == Reading.KNOWN:
            imports = tensilereader.UNPACKING_IMPORTS
        elif library and library.reading == Reading.UNKNOWN:
            imports = tensilereader.WATCHED_IMPORTS
            # The loader could not offer a neighbour's kernel files under the GPU's own name.
            settings = replace(settings, near_gpus=False)
        if imports and library and library.name == "rocblas":
            imports = {**imports, **tensilereader.ROCBLAS_IMPORTS}
        return cut_file(
            self._root, file.path, self._destination_of, self._archmap, settings,
            output=into / file.path, keep=self._keep, more_imports=imports,
        )  # fmt: skip

    def _pack_data_files(self, files: Sequence[Member], into: Path) -> None:
        unwanted = datafiles.unwanted(self._members, self._keep, self._archmap)
        tensile_files = []
        for file in files:
            if file.path in self._excluded:
                self._advance(file)
            elif self._goes_through_the_loader(file):
                tensile_files.append(file)
            else:
                if file.path in unwanted and datafiles.can_be_absent(file.path, self._archmap):
                    self._record(file, None)
                    self._dropped.update(datafiles.targets_of(file.path, self._archmap))
                self._advance(file)

        def write(file: Member) -> bool:
            return self._write_tensile_file(file, into, left_out=file.path in unwanted)

        # After an error or an interrupt, map() begins no more.
        with ThreadPoolExecutor(self._settings.threads) as pool:
            for file, written in zip(tensile_files, pool.map(write, tensile_files), strict=True):
                if written:
                    self._record(file, (into / file.path).stat().st_size)
                if written and file.path in unwanted:
                    self._dropped.update(datafiles.targets_of(file.path, self._archmap))
                self._advance(file)

    def _goes_through_the_loader(self, file: Member) -> bool:
        readers = [tensilereader.reader_of(name) for name in self._names(file)]
        for reader in filter(None, readers):
            if reason := tensile.why_plain(reader, self._libraries):
                self._omissions["not compressed", reason].append(file.path)
                return False
        return all(readers)

    def _write_tensile_file(self, file: Member, into: Path, *, left_out: bool) -> bool:
        if not left_out and not self._settings.compress:
            return False
        source, output = self._root / file.path, into / file.path
        reinstall = f"reinstall {self._home.package}"
        remedy = self._settings.remedy or Remedy(missing=reinstall, damaged=reinstall)
        with atomic.writing(source):
            status = source.stat()
            output.parent.mkdir(parents=True, exist_ok=True)
            if left_out:
                written = tensile.leave_out(source, output, remedy.missing)
            else:
                written = tensile.compress(source, output, remedy.damaged)
            if written:
                atomic.copy_attributes(source, status, output)
        return written


def _has_bundles(file: Path, archmap: ArchMap) -> bool:
    try:
        return bool(scan.read_path(file, archmap).members[0].bundles)
    except UserError as error:
        raise Uncuttable(f"it cannot be read ({error.cause})", remedy="it stays whole") from None


def _why_whole(file: Path, archmap: ArchMap) -> str:
    """Why a binary that the cutter passed over keeps its GPU code; empty if it has none to cut."""
    try:
        binary = scan.read_path(file, archmap).members[0].binary
    except UserError as error:
        return f"it cannot be read ({error.cause})"
    if binary is None or binary.stub or not binary.bundles:
        return ""
    if binary.is_linked:
        is_hip = any(bundle.format in BUNDLE_FORMATS for bundle in binary.bundles)
        return "" if is_hip else "its GPU code is for OpenMP, whose runtime cannot use packs"
    return _WHY_NOT_CUT.get(binary.kind, "")


def some_paths(paths: Collection[str]) -> str:
    return printable(few(paths, _MOST_PATHS_IN_A_NOTICE))
