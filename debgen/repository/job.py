"""Decide what each package needs, do it, and publish the repository."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from debgen import __version__
from debgen.base import atomic, names
from debgen.base.errors import UserError
from debgen.formats.model import Progress
from debgen.formats.region import open_region
from debgen.formats.target_id import parse_targets
from debgen.gpus.archmap import ArchMap
from debgen.repository import (
    apt,
    assemble,
    directory,
    inputs,
    loader,
    splitting,
    tools,
    versions,
    watcher,
)
from debgen.repository.controls import WATCHER_PACKAGE, SplitDependency
from debgen.repository.directory import Record, Repository
from debgen.repository.inputs import Original
from debgen.repository.splitting import ConvertOptions
from debgen.repository.unpack import unpack

# A dependency is converted only if that saves a machine this many bytes.
WORTH_CONVERTING = 32 << 20
_GAINS_LITTLE = "it would gain little"


@dataclass(frozen=True)
class ConvertRequest:
    inputs: Sequence[str]
    directory: Path
    options: ConvertOptions = field(default_factory=ConvertOptions)
    suite: str | None = None
    key: str | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class Terminal:
    """Where messages and progress go."""

    say: Callable[[str], None] = lambda _line: None
    progress: Callable[[str], AbstractContextManager[Progress | None]] = lambda _label: (
        nullcontext()
    )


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
    tools.require("apt-ftparchive", "apt-utils", "indexing the repository")
    splitting.chosen_groups(archmap, request.options)
    wanted = [word for word in request.inputs if not inputs.is_file(word)]
    originals = list(inputs.from_files(filter(inputs.is_file, request.inputs)))
    with ExitStack() as stack:
        if request.dry_run:
            output = Repository(request.directory)
        else:
            output = stack.enter_context(directory.opened(request.directory, terminal.say))
        _settle(output, request, originals)
        archive = None
        if wanted or request.suite:
            archive = stack.enter_context(apt.archive(output.suite, terminal.say))
            originals += inputs.from_apt(archive, wanted)
        job = _Job(output, archive, request.options, archmap, terminal)
        return job.run(inputs.in_order(originals), request.dry_run)


def _settle(output: Repository, request: ConvertRequest, originals: Sequence[Original]) -> None:
    """A repository keeps its suite and its key, since its clients rely on both."""
    if request.suite and output.suite and request.suite != output.suite:
        cause = f"this has the packages of {output.suite}"
        raise UserError(cause, path=output.path, remedy=f"give {request.suite} its own directory")
    output.suite = request.suite or output.suite
    if key := request.key or output.key:
        output.key = directory.usable_key(key)
    for original in originals:
        if original.path and original.path.resolve().parent == output.path.resolve():
            cause = "this is in the repository, which may remove it"
            raise UserError(cause, path=original.path, remedy="move it elsewhere")


@dataclass(frozen=True)
class _Job:
    output: Repository
    archive: apt.Archive | None
    options: ConvertOptions
    archmap: ArchMap
    terminal: Terminal

    def run(self, originals: list[Original], dry_run: bool) -> ConvertResult:
        # What has been converted before stays so, even if it now gains little.
        converted = {key for key, r in self.output.current().items() if r.kind == "converted"}
        originals = [
            replace(o, named=o.named or (o.package, o.architecture) in converted) for o in originals
        ]
        self._refuse_to_drop_groups(originals)
        pending = self._pending(originals)
        space = _space_needed(pending)
        self._check_space(space)
        loaders = self._find_loaders(originals)
        if dry_run:
            packages = [
                Handled(o, None if o in pending else self._without_opening(o), o in pending)
                for o in originals
            ]
            return ConvertResult(packages, space, self.output.key, bool(converted or pending))

        packages = [self._handle(original) for original in originals]
        architectures = {
            r.architecture for r in self.output.current().values() if r.kind == "converted"
        }
        if architectures:
            self._add_support({a: source for a, source in loaders.items() if a in architectures})
            self._warn_of_the_rest(originals)
            self.output.publish()
        return ConvertResult(packages, space, self.output.key, bool(architectures))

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

    def _pending(self, originals: list[Original]) -> list[Original]:
        """Those to open. A new version of a split library changes the relations of its users."""
        pending: list[Original] = []
        for original in originals:
            record = self._without_opening(original)
            if not record or any(other.package in record.needs for other in pending):
                pending.append(original)
        return pending

    def _check_space(self, needed: int) -> None:
        path = self.output.path.absolute()
        free = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
        if needed > free:
            cause = f"this needs about {needed >> 20:,} MiB, and {free >> 20:,} MiB are free"
            remedy = "free some space, or convert fewer packages at a time"
            raise UserError(cause, path=self.output.path, remedy=remedy)

    def _find_loaders(self, originals: list[Original]) -> dict[str, loader.LoaderSource]:
        """Before the long work, so that a missing compiler is reported at once."""
        records = self.output.current().values()
        needed = {r.architecture for r in records if r.kind == "converted"}
        needed |= {original.architecture for original in originals} - {"all"}
        # The user may have brought the loader's .deb, in this run or an earlier one.
        brought: list[Original | Record] = [r for r in records if r.kind == "copied"]
        brought += [original for original in originals if original.path]
        for one in brought:
            if one.package == names.LOADER_PACKAGE and loader.is_new_enough(one.version):
                needed.discard(one.architecture)
        return {one: loader.find(one, self.archive) for one in sorted(needed)}

    def _dependencies(self, original: Original) -> dict[str, SplitDependency]:
        """The libraries that it needs outright, and that the repository has split."""
        current, found = self.output.current(), {}
        for name in original.needs:
            record = current.get((name, original.architecture))
            if record and record.groups:
                groups = {group: parse_targets(words) for group, words in record.groups.items()}
                found[name] = SplitDependency(record.version, groups)
        return found

    def _changed_needs(self, record: Record) -> list[str]:
        """Its relations fit one version of each split library: any later one passes for whole."""
        now = self.output.split_versions(record.needs, record.architecture)
        return [name for name, version in record.needs.items() if now[name] != version]

    def _options_for(self, original: Original) -> ConvertOptions:
        if original.companion:
            return replace(self.options, split=False, only_groups=())
        return self.options

    def _blank_record(self, original: Original) -> Record:
        ingredients = [
            __version__, original.sha256, original.version,
            asdict(self._options_for(original)),
            {group.name: group.processors for group in self.archmap.groups.values()},
        ]  # fmt: skip
        text = json.dumps(ingredients, default=str, sort_keys=True)
        return Record(
            original.package, original.architecture, "left-out",
            hashlib.sha256(text.encode()).hexdigest(), original.version,
            self.output.next_revision(original.package, original.version),
            from_apt=original.path is None,
        )  # fmt: skip

    def _without_opening(self, original: Original) -> Record | None:
        """The record that still holds, or the reason to leave it out that its fields give."""
        record = self._blank_record(original)
        earlier = self.output.current().get((original.package, original.architecture))
        if earlier and earlier.fingerprint == record.fingerprint:
            is_wanted_now = original.named and earlier.reason == _GAINS_LITTLE
            if not is_wanted_now and not self._changed_needs(earlier):
                return earlier
        if not original.named and original.installed_size < WORTH_CONVERTING:
            return replace(record, reason=_GAINS_LITTLE)
        if original.path is None and (reason := _why_not_convertible(original)):
            return replace(record, reason=reason)
        return None

    def _handle(self, original: Original) -> Handled:
        if record := self._without_opening(original):
            earlier = self.output.current().get((original.package, original.architecture))
            if earlier and earlier is not record:  # Debian's own has overtaken a converted one.
                self.output.add(record)
            return Handled(original, record, is_new=False)
        with self._scratch() as (scratch, debs):
            path = original.path or self._download(original, scratch / "download")
            record = replace(self._blank_record(original), reason=_why_not_convertible(original))
            if not record.reason:
                record = self._split(original, path, record, scratch / "trees", debs)
            # A local build's -dev package is nowhere else for apt to find.
            if record.reason and original.path:
                shutil.copyfile(path, debs / assemble.file_name(original.fields))
                record = replace(record, kind="copied", version=original.version)
            record = self.output.add(record, None if record.kind == "left-out" else debs)
        return Handled(original, record, is_new=True)

    @contextmanager
    def _scratch(self) -> Iterator[tuple[Path, Path]]:
        """A directory on the repository's file system, and an empty one in it for new .debs."""
        path = self.output.path
        with atomic.scratch_directory(path / directory.STATE) as scratch, atomic.writing(path):
            Path(scratch, "debs").mkdir()
            yield Path(scratch), Path(scratch, "debs")

    def _download(self, original: Original, directory: Path) -> Path:
        assert self.archive
        directory.mkdir()
        self.terminal.say(f"Fetching {original.package} ({original.size >> 20:,} MiB)")
        with self.terminal.progress(f"Fetching {original.package}") as progress:
            return self.archive.download(original.fields, directory, progress)

    def _split(
        self, original: Original, path: Path, record: Record, trees: Path, debs: Path
    ) -> Record:
        package, options = original.package, self._options_for(original)
        self.terminal.say(f"Converting {package} {original.version}")
        with (
            open_region(path) as region,
            self.terminal.progress(f"Unpacking {package}") as progress,
        ):
            unpacked = unpack(region, trees / package, progress)
        if original.path is None:
            path.unlink()
        parts = splitting.cut(package, trees / package, options, self.archmap)
        record = replace(record, notices=list(parts.result.notices))
        if not parts.has_changed:
            return replace(record, reason="it has no GPU code to cut")
        if not original.named and parts.saving() < WORTH_CONVERTING:
            return replace(record, reason=_GAINS_LITTLE)
        version = versions.converted(original.version, record.revision)
        dependencies = self._dependencies(original)
        splitting.build(parts, unpacked, version, dependencies, options, self.archmap, debs)
        groups = {name: list(map(str, targets)) for name, targets in parts.group_targets.items()}
        # Only a group's package has relations that depend on how other libraries are split.
        needs = self.output.split_versions(original.needs if groups else (), original.architecture)
        return replace(record, kind="converted", version=version, groups=groups, needs=needs)

    def _add_support(self, loaders: dict[str, loader.LoaderSource]) -> None:
        self._renew(WATCHER_PACKAGE, "all", watcher.fingerprint(), watcher.build)
        for architecture, source in loaders.items():
            if self._renew(names.LOADER_PACKAGE, architecture, source.fingerprint, source.build):
                self.terminal.say(f"Added {names.LOADER_PACKAGE}, {source.origin}.")

    def _renew(
        self, package: str, architecture: str, fingerprint: str, build: loader.Builder
    ) -> bool:
        """Add one of convert's own packages, unless the repository has this very one."""
        earlier = self.output.current().get((package, architecture))
        if earlier and earlier.fingerprint == fingerprint:
            return False
        revision = self.output.next_revision(package, __version__)
        with self._scratch() as (scratch, debs):
            build(scratch / "tree", revision, debs)
            record = Record(package, architecture, "support", fingerprint, __version__, revision)
            self.output.add(record, debs)
        return True

    def _warn_of_the_rest(self, originals: list[Original]) -> None:
        """The repository keeps what earlier runs put in, but not silently if that is outdated."""
        for package in self.output.lost():
            self.terminal.say(
                f"Warning: a file of {package} is missing or damaged; convert it again."
            )
        for record in self.output.current().values():
            if changed := self._changed_needs(record):
                self.terminal.say(
                    f"Warning: {record.package} may be installed without the matching groups of"
                    f" {changed[0]}, which has changed; convert it again."
                )
        if not self.archive:
            return
        handled = {original.package for original in originals}
        rest = {
            record.package: record.original_version
            for record in self.output.current().values()
            if record.kind == "converted" and record.from_apt and record.package not in handled
        }
        for package, fields in self.archive.newest(rest).items():
            if fields["Version"] != rest.get(package):
                self.terminal.say(
                    f"Warning: the repository has {package} {rest.get(package)}, and apt has"
                    f" {fields['Version']}; name it to convert that."
                )


def _why_not_convertible(original: Original) -> str:
    needs, provides = (original.fields.related_names(f) for f in ("Depends", "Provides"))
    is_part = any(names.is_virtual(name) for name in (*needs, *provides))
    if is_part or names.LOADER_PACKAGE in needs:
        return "it is split already"
    if original.fields.get("Auto-Built-Package") == "debug-symbols":
        return "it has only debug symbols"
    if original.architecture == "all":
        return "it is for all architectures"
    return ""


def _space_needed(originals: Sequence[Original]) -> int:
    """All the results, and the work on the largest package. zstd packs less tightly than xz."""
    results = sum(2 * original.size for original in originals)
    work = max((3 * o.size + o.installed_size * 5 // 4 for o in originals), default=0)
    return results + work
