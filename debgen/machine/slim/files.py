"""Slim the files of one input, one after another."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from debgen.base.errors import UserError
from debgen.base.wording import printable
from debgen.formats import pack, strip, stub
from debgen.formats.bundle import FATBIN, BundleReader
from debgen.formats.codeobject import CodeReader
from debgen.formats.faults import fault
from debgen.formats.model import Binary, Bundle, Entry, Member, Progress, Scan
from debgen.formats.region import Region, Spool
from debgen.formats.scan import HEAD_SIZE, Scanner, is_binary
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_SUFFIXES
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs import aotriton
from debgen.gpus.needs.coverage import in_order
from debgen.machine.slim import datafiles
from debgen.machine.slim.choice import Chooser, Request
from debgen.machine.slim.exclusions import Exclusions
from debgen.machine.slim.tally import Tally
from debgen.packs.cut.keep import keep_entries, linked_file
from debgen.packs.cut.repack import Move, Selection
from debgen.packs.cut.sink import Sink


class Slimmer:
    """A container gives it every member through named(), plan_removals() and slim()."""

    def __init__(
        self, archmap: ArchMap, request: Request, spool: Spool, progress: Progress | None = None
    ) -> None:
        self.archmap = archmap
        self.request = request
        self.chooser = Chooser(archmap, request)
        self.exclusions = Exclusions(request.exclude)
        self.tally = Tally()
        self.progress: Progress = progress or (lambda _done, _total: None)
        self._reader = BundleReader(CodeReader(archmap), spool)
        self._scanner = Scanner(archmap, Scan(), spool, spool)
        transform = strip.without_debug if request.strip_debug else None
        self._selection = Selection(self._kept_entries, transform)

    def named(self, member: Member) -> Member:
        """The member, with the ISA that its name gives."""
        return member if self.exclusions.covers(member.path) else self._scanner.named(member)

    def may_remove(self, member: Member) -> bool:
        """A guess from the path alone, for a container that cannot list its members first."""
        found = datafiles.recognise(member.path, self.archmap)
        if found is None or self.exclusions.covers(member.path):
            return False
        return not self.chooser.keep(found.targets)

    def plan_removals(self, members: Collection[Member]) -> set[str]:
        """Decide which paths go, and count every file at its size in the input."""
        self.exclusions.follow_links(members)
        going = datafiles.removable(
            members, self.archmap, self.chooser, self.exclusions.covers, self.request.keep_unmatched
        )
        tally = self.tally
        for member in members:
            tally.before += member.size
            if member.path in going:
                tally.removed[member.path] = member
            if self.exclusions.covers(member.path):
                continue
            tally.evidence.setdefault(member.path, member)
            if target := self._data_target(member):
                (tally.dropped if member.path in going else tally.kept_data).add(target)
        return going

    def _data_target(self, member: Member) -> Target | None:
        """A directory for a whole family is no sign that the library supports all of it."""
        if found := datafiles.recognise(member.path, self.archmap):
            return found.targets[0] if len(found.targets) == 1 else None
        return member.named_target if member.path.endswith(CODE_SUFFIXES) else None

    def looks_into(self, member: Member, head: bytes) -> bool:
        return is_binary(head) and not self.exclusions.covers(member.path)

    def slim(self, member: Member, region: Region, sink: Sink) -> int | None:
        """Write the file to `sink`, check it, and give its size. None: it stays as it is."""
        head = region.peek(0, HEAD_SIZE)
        if not self.looks_into(member, head):
            return None
        if member.named_target or pack.is_pack(head):
            self._read_kernel_file(member, region)
            return None
        if _is_cut(region):
            self._read_other_binary(member, region)
            return None
        result = keep_entries(region, self._selection, self._reader, sink)
        if result is None:
            self._read_other_binary(member, region)
            return None
        self._count(member, result.moves)
        self.tally.new_sizes[member.path] = result.size
        return result.size

    def _kept_entries(self, bundle: Bundle) -> tuple[Entry, ...]:
        """A bundle with nothing for these GPUs stays whole: runtimes have not met an empty one."""
        targets = self.chooser.keep(bundle.targets)
        if not targets:
            return bundle.entries
        return tuple(e for e in bundle.entries if not e.target or e.target in targets)

    def _read_kernel_file(self, member: Member, region: Region) -> None:
        """Its damage matters only to the ISA that it is for, so the verdict weighs that."""
        try:
            member = replace(member, binary=self._scanner.binary(region, member))
        except UserError as error:
            member = replace(member, error=error.cause)
        self.tally.evidence[member.path] = member

    def _read_other_binary(self, member: Member, region: Region) -> None:
        binary = self._scanner.binary(region, member)
        if binary is None:
            return
        targets = {target for bundle in binary.bundles for target in bundle.targets}
        if binary.kind == "code-object" or binary.stub:
            self.tally.evidence[member.path] = replace(member, binary=binary)
        elif targets:
            self.tally.kept_code |= targets
            self.tally.notes.append(
                f"{printable(member.path)} stays as it is: only linked HIP code can be slimmed."
            )

    def _count(self, member: Member, moves: list[Move]) -> None:
        for move in moves:
            kept = {entry.target for entry in move.kept if entry.target}
            self.tally.kept_code |= kept
            self.tally.dropped |= set(move.old.targets) - kept
            for entry in move.kept:
                if cause := fault(entry):
                    raise UserError(cause, remedy="download or build the file again")
        binary = Binary("bundle", None, tuple(move.old for move in moves))
        self.tally.evidence[member.path] = replace(member, binary=binary)

    def kept_targets(self) -> list[Target]:
        """What merely remains, in a part that is left whole, must not read as a GPU that works."""
        remaining = self.tally.kept_code | self.tally.kept_data
        return in_order(self.archmap, filter(self.chooser.could_use, remaining))

    def lost_targets(self) -> list[Target]:
        """Every target that lost anything, though some other file may still have code for it."""
        lost = set(self.tally.dropped)
        for path in self.tally.removed:
            if found := datafiles.recognise(path, self.archmap):
                lost.update(found.targets)
        return in_order(self.archmap, lost)

    def dropped_from(self, paths: Collection[str]) -> set[Target]:
        """Those of `dropped_targets` that these files had. With no library, whole families."""
        had: set[Target | None] = set()
        has_bundles = False
        for path in paths:
            member = self.tally.evidence[path]
            had.add(self._data_target(member))
            if member.kind == "hardlink":
                member = self.tally.evidence.get(member.link, member)
            had.update(target for bundle in member.bundles for target in bundle.targets)
            has_bundles |= bool(member.bundles)
        dropped = {target for target in self.dropped_targets() if target in had}
        if not has_bundles:
            removed = [self.tally.removed[path] for path in paths if path in self.tally.removed]
            for file in aotriton.files(self.archmap, removed).values():
                dropped.update(file.targets)
        return dropped

    def dropped_targets(self) -> list[Target]:
        return in_order(self.archmap, self.tally.dropped.difference(self.kept_targets()))


def _is_cut(region: Region) -> bool:
    """Whether its GPU code is in packs, which go or stay as whole files."""
    file = linked_file(region)
    return file is not None and stub.is_stub(file.data(file.named(FATBIN)[0]).peek(0, HEAD_SIZE))


@contextmanager
def naming_errors(member: Member) -> Iterator[None]:
    """Name the member of a container that an error is about, and the way around it."""
    try:
        yield
    except UserError as error:
        raise UserError(
            f"{printable(member.path)}: {error.cause}",
            remedy=f"{error.remedy}, or leave it as it is with --exclude",
        ) from None
