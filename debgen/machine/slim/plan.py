"""Read the inputs, and refuse what must be refused, before anything is written."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.formats import exclude, join
from debgen.formats.model import Member, Progress, Scan
from debgen.formats.region import errors_in
from debgen.formats.scan import input_kind, read_path
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_SUFFIXES
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs.coverage import in_order
from debgen.machine.slim import destination, neighbours, verdict, wheel
from debgen.machine.slim.choice import Request
from debgen.machine.slim.destination import Destination
from debgen.packs.cutter import Keep


@dataclass(frozen=True)
class Plan:
    source: str
    kind: str
    to: Destination  # of this input alone
    path: str | None  # of the result; None for a dry run that names no place
    request: Request
    members: Sequence[Member]
    excluded: Collection[str]
    has_gpu_code: bool
    warnings: Sequence[str] = ()  # to be said before the work starts
    notes: Sequence[str] = ()

    @property
    def archmap(self) -> ArchMap:
        return self.request.archmap

    @property
    def keep(self) -> Keep | None:
        return self.request.keep if self.request.all_gpus else None

    @property
    def root(self) -> Path:
        """The real directory that is the input, or that holds it."""
        source = Path(os.path.realpath(self.source))
        return source if self.kind == "directory" else source.parent

    def step(self, verb: str) -> str:
        """A label for the display of progress."""
        return f"{verb} {os.path.basename(os.path.abspath(self.source))}"

    def kept_in(self, members: Iterable[Member]) -> list[Target]:
        """The requested targets that stay. Others in a file that stays whole do not count."""
        targets: set[Target] = set()
        for member in members:
            if member.path in self.excluded or (member.tensile and member.tensile.left_out):
                continue
            targets.update(target for bundle in member.bundles for target in bundle.targets)
            if member.named_target and member.path.endswith(CODE_SUFFIXES):
                targets.add(member.named_target)
        return in_order(self.archmap, self.request.keep(targets))


def plan(
    source: str,
    to: Destination,
    request: Request,
    deb_name: Callable[[str], str],
    progress: Progress | None = None,
) -> Plan:
    """`deb_name` is given the path of a .deb, and gives the file name of its result."""
    kind, archmap = input_kind(source), request.archmap
    with errors_in(source):
        name = os.path.basename(source)
        if kind == "deb":
            name = deb_name(source)
        elif kind == "wheel":
            name = wheel.file_name(name)
        path = destination.output_path(source, kind, to, name)
        members = _members(source, kind, archmap, progress)
        excluded = exclude.excluded_paths(members, request.exclude)
        included = [member for member in members if member.path not in excluded]
        has_gpu_code = verdict.has_gpu_code(archmap, included)
        found = Plan(source, kind, to, path, request, members, excluded, has_gpu_code)
        if not has_gpu_code:
            return found
        if to.in_place and name != os.path.basename(source):
            remedy = "use -o DIRECTORY/ in place of --in-place"
            raise UserError(f"the result has to be named {name}", remedy=remedy)

        notes = verdict.conclude(request, included) + _unused_patterns(found)
        warnings = []
        if to.in_place:
            changing = [member for member in included if _may_change(member)]
            if kind == "wheel":
                changing = [Member(os.path.basename(os.path.realpath(source)), "file")]
            neighbours.refuse_files_of_dpkg(found.root, changing)
            warnings = neighbours.hard_link_warnings(found.root, changing, members)
        elif path and kind != "directory":
            notes += destination.check_replacement(path, to, request)
    return replace(found, warnings=warnings, notes=notes)


def _may_change(member: Member) -> bool:
    is_linked = member.binary is not None and member.binary.is_linked
    return member.kind == "file" and bool(member.named_target or (is_linked and member.bundles))


def _members(source: str, kind: str, archmap: ArchMap, progress: Progress | None) -> list[Member]:
    """All that the input holds, but the unfinished output of other runs."""
    path = os.path.realpath(source) if kind == "file" else source
    members = []
    for member in read_path(path, archmap, Scan(progress=progress)).members:
        if any(map(atomic.is_partial, member.path.split("/"))):
            continue
        if member.kind == "directory" and member.error:
            place = os.path.join(source, member.path)
            raise UserError(member.error, path=place, remedy=member.remedy)
        members.append(member)
    stub = members[0].stub if kind == "file" else None
    if stub and any(pack.place == "file" for pack in stub.packs):
        raise UserError(
            "its GPU code is in packs, and not in this file",
            remedy="slim the directory that holds both",
        )
    return join.join(members)


def _unused_patterns(found: Plan) -> list[str]:
    """In place, a mistyped pattern would cost the very file that it was to protect."""
    notes = []
    for pattern in found.request.exclude:
        if not any(exclude.covers(pattern, member.path) for member in found.members):
            cause = f"--exclude {pattern!r} matches no path within the input"
            if found.to.in_place and not found.to.dry_run:
                raise UserError(cause, remedy="write it relative to the input, or leave it out")
            notes.append(f"Warning: {cause}.")
    return notes
