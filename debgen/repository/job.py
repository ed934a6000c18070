"""Decide what each package needs, do it, and publish the repository."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from debgen import __version__
from debgen.base import names, programs
from debgen.base.errors import UserError
from debgen.formats import debbuild
from debgen.formats.model import ProgressDisplay
from debgen.formats.target_id import Target, parse_targets
from debgen.gpus.archmap import ArchMap
from debgen.repository import archive as archives
from debgen.repository import directory, inputs, loader, plan, splitting, state, versions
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
    problems: list[str]  # what is still wrong with the repository after this run


def convert(
    request: ConvertRequest, archmap: ArchMap, say: Callable[[str], None], display: ProgressDisplay
) -> ConvertResult:
    programs.require("apt-ftparchive", "apt-utils", "indexing the repository")
    if not request.inputs and not (request.directory / state.FILE).exists():
        cause = "this is no repository of debgen's, so there is nothing to refresh"
        raise UserError(cause, path=request.directory, remedy="name the packages to convert")
    originals = list(inputs.from_files(filter(inputs.is_file, request.inputs)))
    with ExitStack() as stack:
        if request.dry_run:
            output = Repository(request.directory)
        else:
            output = stack.enter_context(directory.opened(request.directory, say))
        plan.remember(output, request, originals)
        splitting.chosen_groups(archmap, output.state.options)  # Refuse a bad choice at once.
        wanted = output.state.names
        earlier, gone = plan.earlier_files(output, [*wanted, *(o.package for o in originals)])
        originals += earlier
        archive = None
        if wanted or request.suite:
            archive = stack.enter_context(archives.opened(output.state.suite, say))
            remembered = [name for name in wanted if name not in request.names]
            originals += inputs.from_apt(archive, wanted, remembered, archmap)
        job = _Job(output, archive, archmap, say, display)
        result = job.run(inputs.in_order(originals), request.dry_run)
    if not request.inputs:
        return replace(result, problems=[*gone, *result.problems])
    # A script may add one .deb after another, and delete each. Only a refresh needs them again.
    for line in gone:
        say(line)
    return result


@dataclass(frozen=True)
class _Job:
    output: Repository
    archive: archives.Archive | None
    archmap: ArchMap
    say: Callable[[str], None]
    display: ProgressDisplay

    def run(self, originals: list[Original], dry_run: bool) -> ConvertResult:
        # What has been converted before stays so, even if it now gains little.
        converted = {record.key for record in self.output.converted()}
        originals = [replace(one, named=one.named or one.key in converted) for one in originals]
        self._refuse_to_drop_groups(originals)
        pending = [original for original in originals if not self._without_opening(original)]
        space, key = _space_needed(pending), self.output.state.key
        self._check_space(space)
        # Before the long work, so that a missing loader is reported at once.
        loaders = loader.find(self.output, originals, self.archive)
        if dry_run:
            packages = [Handled(o, self._without_opening(o), o in pending) for o in originals]
            return ConvertResult(packages, space, key, bool(converted or pending), [])

        packages = [self._handle(original) for original in originals]
        self._drop_the_unneeded(originals)
        architectures = {record.architecture for record in self.output.converted()}
        for one in loaders:
            if one.architecture in architectures and loader.add(self.output, one, self.archive):
                origin = "from apt" if one.in_apt else "debgen's own"
                self.say(f"Added {names.LOADER_PACKAGE}, {origin}.")
        if architectures or self.output.state.published:
            self.output.publish()
        return ConvertResult(packages, space, key, bool(architectures), list(self._problems()))

    def _refuse_to_drop_groups(self, originals: list[Original]) -> None:
        """A machine with such a group would get no more fixes, or another group in its place."""
        for original in originals:
            wanted = self._options_for(original).only_groups
            earlier = self.output.current().get(original.key)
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

    def _fingerprint(self, original: Original) -> str:
        """It changes when the package has to be converted again."""
        ingredients = [
            __version__, original.sha256, original.version,
            asdict(self._options_for(original)), self._dependencies(original),
            {group.name: group.processors for group in self.archmap.groups.values()},
        ]  # fmt: skip
        text = json.dumps(ingredients, default=str, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def _blank_record(self, original: Original) -> Record:
        earlier = self.output.latest().get(original.key)
        return Record(
            original.package, original.architecture, "left-out",
            self._fingerprint(original), original.version,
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
        earlier = self.output.current().get(original.key)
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
            earlier = self.output.current().get(original.key)
            if earlier and earlier != record:
                self.output.add(record)
            return Handled(original, record, is_new=False)
        with self.output.scratch() as scratch, self.output.scratch() as debs:
            path = original.path or self._download(original, scratch)
            record = replace(self._blank_record(original), reason=_why_not_convertible(original))
            if not record.reason:
                record = self._split(original, path, record, scratch / "trees", debs)
            # A local build's -dev package is nowhere else for apt to find.
            if record.reason and original.path:
                shutil.copyfile(path, debs / debbuild.file_name(original.fields))
                record = replace(record, kind="copied", version=original.version)
            record = self.output.add(record, None if record.kind == "left-out" else debs)
        return Handled(original, record, is_new=True)

    def _download(self, original: Original, directory: Path) -> Path:
        assert self.archive
        self.say(f"Fetching {original.package} ({original.size >> 20:,} MiB)")
        with self.display(f"Fetching {original.package}") as progress:
            return self.archive.apt.download(original.fields, directory, progress)

    def _split(
        self, original: Original, path: Path, record: Record, trees: Path, debs: Path
    ) -> Record:
        package, options = original.package, self._options_for(original)
        self.say(f"Converting {package} {original.version}")
        with self.display(f"Unpacking {package}") as progress:
            unpacked = unpack(path, trees / package, progress)
        if original.path is None:
            path.unlink()
        with self.display(f"Packing {package}") as progress:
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
                self.say(f"Removing {record.package}, which no input needs now.")
                self.output.drop(record.package)
        if not any(record.is_old_layout for record in self.output.current().values()):
            self.output.drop(state.OLD_WATCHER)

    def _problems(self) -> Iterator[str]:
        """Of the packages that this run could not make again, for want of their inputs."""
        remedy = "give its name or its .deb, to convert it again"
        for record in self.output.lost():
            if record.kind != "support":
                yield f"a file of {record.package} is missing or damaged; {remedy}"
        current = self.output.current().values()
        offered = {file.package for record in current for file in record.files}
        for record in self.output.converted():
            if absent := sorted(record.needed_groups(self.archmap.groups) - offered):
                yield f"{record.package} needs {absent[0]}, which is made no more; {remedy}"
            if record.is_old_layout:
                yield (
                    f"{record.package} is as debgen 0.2 converted it, and holds back Debian's"
                    f" updates; {remedy}"
                )


def _why_not_convertible(original: Original) -> str:
    is_part = any(map(names.is_virtual, original.fields.related_names("Depends", "Provides")))
    if is_part or names.LOADER_PACKAGE in original.fields.related_names("Depends"):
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
