"""Decide what each package needs, do it, and publish the repository."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from debgen import __version__
from debgen.base import atomic, names, programs
from debgen.base.errors import UserError
from debgen.formats import debbuild
from debgen.formats.model import ProgressDisplay
from debgen.formats.target_id import Target, parse_targets
from debgen.gpus.archmap import ArchMap
from debgen.machine import loaderpackage
from debgen.repository import apt, directory, inputs, loader, plan, splitting, state, versions
from debgen.repository.controls import Controls
from debgen.repository.directory import Repository
from debgen.repository.inputs import Original
from debgen.repository.plan import ConvertRequest
from debgen.repository.state import ConvertOptions, Record
from debgen.repository.unpack import unpack

# A dependency is converted only if that saves a machine this many bytes.
WORTH_CONVERTING = 32 << 20
_GAINS_LITTLE = "it would gain little"


@dataclass(frozen=True)
class Terminal:
    """Where messages and progress go."""

    say: Callable[[str], None]
    progress: ProgressDisplay


@dataclass(frozen=True)
class Handled:
    """One package of this run."""

    original: Original
    record: Record | None  # None if a dry run would have to open the package
    is_new: bool


@dataclass(frozen=True)
class ConvertResult:
    packages: list[Handled]
    space_needed: int
    key: str | None
    is_usable: bool  # whether the repository holds any converted package


def convert(request: ConvertRequest, archmap: ArchMap, terminal: Terminal) -> ConvertResult:
    programs.require("apt-ftparchive", "apt-utils", "indexing the repository")
    if not request.inputs and not (request.directory / state.FILE).exists():
        cause = "this is no repository of debgen's, so there is nothing to refresh"
        raise UserError(cause, path=request.directory, remedy="name the packages to convert")
    originals = list(inputs.from_files(filter(inputs.is_file, request.inputs)))
    with ExitStack() as stack:
        if request.dry_run:
            output = Repository(request.directory)
        else:
            output = stack.enter_context(directory.opened(request.directory, terminal.say))
        plan.remember(output, request, originals)
        splitting.chosen_groups(archmap, output.state.options)
        named = [*output.state.names, *(original.package for original in originals)]
        originals += plan.earlier_files(output, named, terminal.say)
        archive = None
        wanted = output.state.names
        if wanted or request.suite:
            archive = stack.enter_context(apt.archive(output.state.suite, terminal.say))
            remembered = [name for name in wanted if name not in request.names]
            originals += inputs.from_apt(archive, wanted, remembered, archmap)
        job = _Job(output, archive, archmap, terminal)
        return job.run(inputs.in_order(originals), request.dry_run)


@dataclass(frozen=True)
class _Job:
    output: Repository
    archive: apt.Archive | None
    archmap: ArchMap
    terminal: Terminal

    def run(self, originals: list[Original], dry_run: bool) -> ConvertResult:
        # What has been converted before stays so, even if it now gains little.
        converted = {key for key, r in self.output.current().items() if r.kind == "converted"}
        originals = [
            replace(o, named=o.named or (o.package, o.architecture) in converted) for o in originals
        ]
        self._refuse_to_drop_groups(originals)
        pending = [original for original in originals if not self._without_opening(original)]
        space, key = _space_needed(pending), self.output.state.key
        self._check_space(space)
        loaders = self._find_loaders(originals)
        if dry_run:
            packages = [Handled(o, self._without_opening(o), o in pending) for o in originals]
            return ConvertResult(packages, space, key, bool(converted or pending))

        packages = [self._handle(original) for original in originals]
        self._drop_the_unneeded(originals)
        records = self.output.current().values()
        architectures = {r.architecture for r in records if r.kind == "converted"}
        for architecture in sorted(architectures & loaders.keys()):
            self._add_loader(architecture, loaders[architecture])
        self._warn_of_the_rest()
        if architectures or self.output.state.published:
            self.output.publish()
        return ConvertResult(packages, space, key, bool(architectures))

    def _refuse_to_drop_groups(self, originals: list[Original]) -> None:
        """A machine with such a group would get no more fixes, or another group in its place."""
        for original in originals:
            wanted = self._options_for(original).only_groups
            earlier = self.output.current().get((original.package, original.architecture))
            if not (wanted and earlier):
                continue
            if dropped := [group for group in earlier.offered_groups if group not in wanted]:
                cause = f"this has {original.package} for {', '.join(dropped)} too"
                remedy = f"add --group {','.join(dropped)}, or convert into a new directory"
                raise UserError(cause, path=self.output.path, remedy=remedy)

    def _check_space(self, needed: int) -> None:
        path = self.output.path.absolute()
        free = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
        if needed > free:
            cause = f"this needs about {needed >> 20:,} MiB, and {free >> 20:,} MiB are free"
            remedy = "free some space, or convert fewer packages at a time"
            raise UserError(cause, path=self.output.path, remedy=remedy)

    def _find_loaders(self, originals: list[Original]) -> dict[str, loader.LoaderSource]:
        """Before the long work, so that a missing loader is reported at once."""
        records = self.output.current().values()
        needed = {r.architecture for r in records if r.kind == "converted"}
        needed |= {original.architecture for original in originals} - {"all"}
        # The user may have brought the loader's .deb, in this run or an earlier one.
        brought: list[Original | Record] = [r for r in records if r.kind == "copied"]
        brought += [original for original in originals if original.path]
        for one in brought:
            if one.package == names.LOADER_PACKAGE and loaderpackage.is_new_enough(one.version):
                needed.discard(one.architecture)
        return {one: loader.find(one, self.archive) for one in sorted(needed)}

    def _dependencies(self, original: Original) -> dict[str, dict[str, tuple[Target, ...]]]:
        """The groups on offer of each library that it needs outright, and that is split here."""
        current, found = self.output.current(), {}
        for name in original.needs:
            record = current.get((name, original.architecture))
            if record and record.offered_groups:
                found[name] = {g: parse_targets(record.groups[g]) for g in record.offered_groups}
        return found

    def _options_for(self, original: Original) -> ConvertOptions:
        options = self.output.state.options
        return replace(options, split=False, only_groups=()) if original.companion else options

    def _blank_record(self, original: Original) -> Record:
        ingredients = [
            __version__, original.sha256, original.version,
            asdict(self._options_for(original)), self._dependencies(original),
            {group.name: group.processors for group in self.archmap.groups.values()},
        ]  # fmt: skip
        text = json.dumps(ingredients, default=str, sort_keys=True)
        earlier = self.output.latest().get((original.package, original.architecture))
        return Record(
            original.package, original.architecture, "left-out",
            hashlib.sha256(text.encode()).hexdigest(), original.version,
            self.output.next_revision(original.package, original.version),
            from_apt=original.path is None,
            path=str(original.path.absolute()) if original.path else "",
            sha256=original.sha256,
            companion=original.companion,
            old_parts=earlier.old_parts if earlier else [],
        )  # fmt: skip

    def _without_opening(self, original: Original) -> Record | None:
        """The record that still holds, or the reason to leave it out that its fields give."""
        record = self._blank_record(original)
        earlier = self.output.current().get((original.package, original.architecture))
        if earlier and earlier.fingerprint == record.fingerprint:
            is_wanted_now = original.named and earlier.reason == _GAINS_LITTLE
            if not is_wanted_now:
                # The same package may now come from another place.
                return replace(earlier, from_apt=record.from_apt, path=record.path)
        if not original.named and original.installed_size < WORTH_CONVERTING:
            return replace(record, reason=_GAINS_LITTLE)
        if original.path is None and (reason := _why_not_convertible(original)):
            return replace(record, reason=reason)
        return None

    def _handle(self, original: Original) -> Handled:
        if record := self._without_opening(original):
            earlier = self.output.current().get((original.package, original.architecture))
            if earlier and earlier != record:
                self.output.add(record)
            return Handled(original, record, is_new=False)
        with self._scratch() as (scratch, debs):
            path = original.path or self._download(original, scratch / "download")
            record = replace(self._blank_record(original), reason=_why_not_convertible(original))
            if not record.reason:
                record = self._split(original, path, record, scratch / "trees", debs)
            # A local build's -dev package is nowhere else for apt to find.
            if record.reason and original.path:
                shutil.copyfile(path, debs / debbuild.file_name(original.fields))
                record = replace(record, kind="copied", version=original.version)
            record = self.output.add(record, None if record.kind == "left-out" else debs)
        return Handled(original, record, is_new=True)

    @contextmanager
    def _scratch(self) -> Iterator[tuple[Path, Path]]:
        """A directory on the repository's file system, and an empty one in it for new .debs."""
        path = self.output.path
        with atomic.scratch_directory(path / state.FILE) as scratch, atomic.writing(path):
            Path(scratch, "debs").mkdir()
            yield Path(scratch), Path(scratch, "debs")

    def _download(self, original: Original, directory: Path) -> Path:
        assert self.archive
        directory.mkdir()
        self.terminal.say(f"Fetching {original.package} ({original.size >> 20:,} MiB)")
        with self.terminal.progress(f"Fetching {original.package}") as progress:
            return self.archive.apt.download(original.fields, directory, progress)

    def _split(
        self, original: Original, path: Path, record: Record, trees: Path, debs: Path
    ) -> Record:
        package, options = original.package, self._options_for(original)
        self.terminal.say(f"Converting {package} {original.version}")
        with self.terminal.progress(f"Unpacking {package}") as progress:
            unpacked = unpack(path, trees / package, progress)
        if original.path is None:
            path.unlink()
        with self.terminal.progress(f"Packing {package}") as progress:
            parts = splitting.cut(package, trees / package, options, self.archmap, progress)
        notices = list(parts.result.notices)
        absent = [group for group in options.only_groups if group not in parts.group_targets]
        if absent and parts.group_targets:
            notices.append(f"it has no code of {', '.join(absent)}, and gets no such package")
        record = replace(record, notices=notices)
        if not parts.has_changed:
            return replace(record, reason="it has no GPU code to cut")
        if not original.named and parts.saving() < WORTH_CONVERTING:
            return replace(record, reason=_GAINS_LITTLE)
        version = versions.converted(original.version, record.revision)
        controls = Controls(
            unpacked.fields, version, self.archmap, parts.result.allocation, list(parts.groups),
            self._dependencies(original), record.old_parts,
        )  # fmt: skip
        splitting.build(parts, controls, unpacked, debs)
        groups = {name: list(map(str, targets)) for name, targets in parts.group_targets.items()}
        return replace(record, kind="converted", version=version, groups=groups)

    def _drop_the_unneeded(self, originals: list[Original]) -> None:
        """Machines keep what they have of such a package, until Debian's next upload."""
        handled = {original.package for original in originals}
        for record in self.output.latest().values():
            if record.from_apt and record.files and record.package not in handled:
                self.terminal.say(f"Removing {record.package}, which no input needs now.")
                self.output.drop(record.package)
        if not any(record.is_old_layout for record in self.output.current().values()):
            self.output.drop(state.OLD_WATCHER)

    def _add_loader(self, architecture: str, source: loader.LoaderSource) -> None:
        """Unless the repository has this very one."""
        package = names.LOADER_PACKAGE
        earlier = self.output.current().get((package, architecture))
        if earlier and earlier.fingerprint == source.fingerprint:
            return
        revision = self.output.next_revision(package, __version__)
        record = Record(package, architecture, "support", source.fingerprint, __version__, revision)
        with self._scratch() as (_, debs):
            source.build(debs, revision)
            self.output.add(record, debs)
        self.terminal.say(f"Added {package}, {source.origin}.")

    def _warn_of_the_rest(self) -> None:
        """These were made from files that are no longer at hand."""
        for package in self.output.lost():
            self.terminal.say(
                f"Warning: a file of {package} is missing or damaged; convert it again."
            )
        records = self.output.current().values()
        offered = {file.package for record in records for file in record.files}
        for record in records:
            if absent := sorted(record.needed_groups(self.archmap.groups) - offered):
                self.terminal.say(
                    f"Warning: {record.package} needs {absent[0]}, which is made no more."
                    " Give its name or its .deb, to convert it again."
                )
            if record.is_old_layout:
                self.terminal.say(
                    f"Warning: {record.package} is as debgen 0.2 converted it, and holds back"
                    " Debian's updates. Give its name or its .deb, to convert it again."
                )


def _why_not_convertible(original: Original) -> str:
    needs, provides = (original.fields.related_names(f) for f in ("Depends", "Provides"))
    is_part = any(names.is_virtual(name) for name in (*needs, *provides))
    if is_part or names.LOADER_PACKAGE in needs:
        return "it is split already"
    if original.fields.get("Auto-Built-Package") == "debug-symbols":
        return "it has only debug symbols"
    if original.architecture == "all":
        return "it is for all architectures, and so has no GPU code to cut"
    return ""


def _space_needed(originals: Sequence[Original]) -> int:
    """All the results, and the work on the largest package. zstd packs less tightly than xz."""
    results = sum(2 * original.size for original in originals)
    work = max((3 * o.size + o.installed_size * 5 // 4 for o in originals), default=0)
    return results + work
