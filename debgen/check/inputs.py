"""From the paths on the command line to the subjects of the rules."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from debgen.base.errors import UserError
from debgen.check import unpack
from debgen.check.archive import Archives
from debgen.check.build import Build, read_package, runtime_suite
from debgen.check.package import Package, older
from debgen.check.source import Source, read_source
from debgen.check.split import find_splits
from debgen.check.upload import Listing, Upload, read_listing
from debgen.formats.model import ProgressDisplay
from debgen.formats.region import errors_in
from debgen.gpus.archmap import ArchMap, release_of
from debgen.source import changelog, journal
from debgen.source.tree import Tree, find_root

Subject = Source | Build | Upload


@dataclass(frozen=True)
class Options:
    archmap: ArchMap
    archmap_path: str | None = None
    suite: str | None = None
    archives: Sequence[str] = ()
    overrides: str | None = None
    lintian: bool = False
    progress: ProgressDisplay = lambda _label: nullcontext()


class Inputs:
    """The trees and files that were named, and those that a .changes or a directory brings."""

    def __init__(self, paths: Sequence[str], options: Options, cleanup: ExitStack) -> None:
        self._options = options
        self._cleanup = cleanup
        self.archives = Archives(options.archives)
        # By real path, so that each is read once, however often it is named.
        self._sources: dict[str, Source] = {}
        self._uploads: dict[str, Upload] = {}
        self._debs: dict[str, Package] = {}
        # A .changes goes first, since it tells the suite of the .dsc that it lists.
        for path in sorted(paths, key=lambda path: not path.lower().endswith(".changes")):
            self._add(path)
        self.earlier = [package for package in self._debs.values() if self._is_earlier(package)]

    def _add(self, path: str) -> None:
        suffix = os.path.splitext(path)[1].lower()
        if os.path.isdir(path):
            self._directory(path)
        elif not os.path.exists(path):
            raise UserError("no such file or directory", path=path, remedy="check the path")
        elif suffix == ".changes":
            self._changes(path)
        elif suffix == ".dsc":
            self._dsc(read_listing(path, "source"))
        elif suffix in (".deb", ".ddeb", ".udeb"):
            self._deb(path)
        else:
            remedy = "name one of those, or use debgen inspect for a library or wheel"
            raise UserError("not a source tree, .dsc, .changes or .deb", path=path, remedy=remedy)

    def _directory(self, path: str) -> None:
        """A source tree or a directory within one, or else a directory of .debs."""
        directory = Path(path)
        root = find_root(directory)
        in_tree = (root / "debian/control").exists()
        is_top = directory.resolve() == root
        if not (in_tree and (is_top or path == ".")):
            if any(directory.glob("*.changes")):
                cause = "this directory holds built packages, and is no source tree"
                raise UserError(cause, path=path, remedy=f"name {os.path.join(path, '*.changes')}")
            if debs := sorted(directory.glob("*.deb")) + sorted(directory.glob("*.ddeb")):
                for deb in debs:
                    self._deb(str(deb))
                return
        if not in_tree:
            remedy = "name a source tree, .dsc, .changes, .deb or a directory of .debs"
            raise UserError("no debian/control here or above", path=path, remedy=remedy)
        journal.require_finished(root)
        if str(root) not in self._sources:
            self._sources[str(root)] = self._read_source(root, path if is_top else str(root))

    def _read_source(self, root: Path, label: str, distribution: str | None = None) -> Source:
        options = self._options
        suite = options.suite or distribution
        return read_source(root, label, options.archmap, options.archmap_path, suite, self.archives)

    def _deb(self, path: str) -> Package:
        if (real := os.path.realpath(path)) not in self._debs:
            with self._options.progress(f"Reading {os.path.basename(path)}") as progress:
                self._debs[real] = read_package(path, self._options.archmap, progress)
        return self._debs[real]

    def _dsc(self, dsc: Listing, distribution: str | None = None) -> Source:
        if (real := os.path.realpath(dsc.input)) not in self._sources:
            name = unpack.packaging_file(dsc)
            root = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="debgen-")))
            with self._options.progress(f"Reading {name}") as progress, errors_in(dsc.path(name)):
                unpack.unpack(dsc.path(name), root, progress)
            try:
                self._sources[real] = self._read_source(root, dsc.input, distribution)
            except UserError as error:
                raise error.at(f"{dsc.input}: {error.path}", error.line) from None
        return self._sources[real]

    def _changes(self, path: str) -> None:
        changes = read_listing(path, "changes")
        distribution = changes.stanza.get("Distribution") if changes.is_released else None
        dsc = None
        for name in changes.named(r"\.dsc$"):
            dsc = read_listing(changes.path(name), "source")
            distribution = self._dsc(dsc, distribution).distribution
        packages = [self._deb(changes.path(name)) for name in changes.named(r"\.[ud]?deb$")]
        suite = release_of(self._options.suite or distribution or "unstable")
        upload = Upload(changes, dsc, packages, suite, self.archives)
        self._uploads.setdefault(os.path.realpath(path), upload)

    def _upload_of(self, package: Package) -> Upload | None:
        return next((each for each in self._uploads.values() if package in each.packages), None)

    def _is_earlier(self, package: Package) -> bool:
        """Whether it was named only to be compared with a later version that was named too."""
        if self._upload_of(package) or package.is_converted:
            return False
        name, version = package.source, package.source_version
        if any(s.name == name and older(version, s.version) for s in self._sources.values()):
            return True
        given = [p for p in self._debs.values() if p.source == name and not p.is_converted]
        same_version = [p for p in given if p.source_version == version]
        later = {p.name for p in given if older(version, p.source_version)}
        # A later package that fills a gap in this version's split was only mixed up with it.
        for split in find_splits(same_version, self._options.archmap):
            if split.meta:
                later -= split.lacking_names
        return bool(later)

    def subjects(self) -> list[Subject]:
        debs = tuple(self._debs.values())
        sources = [replace(source, others=debs) for source in self._sources.values()]
        for package in (*debs, *(p for source in sources for p in source.packages)):
            self.archives.wanted |= {package.name, *package.related_names("Depends")}
        for source in sources:
            self.archives.wanted.update(*(clause.names for clause in source.build_dependencies))
        return [*sources, *self._builds(), *self._uploads.values()]

    def _builds(self) -> list[Build]:
        by_version: dict[tuple[str, str, bool], list[Package]] = {}
        for package in self._debs.values():
            if package not in self.earlier:
                key = (package.source, package.source_version, package.is_converted)
                by_version.setdefault(key, []).append(package)
        builds = []
        for (name, version, _), packages in by_version.items():
            machines = {package.get("Architecture") for package in packages} - {"all"}
            # An Architecture: all package goes with the build of every architecture.
            for machine in sorted(machines or {"all"}):
                own = [p for p in packages if p.get("Architecture") in (machine, "all")]
                builds.append(self._build(name, version, own))
        return builds

    def _build(self, name: str, version: str, packages: list[Package]) -> Build:
        namesakes = [source for source in self._sources.values() if source.name == name]
        archmap = namesakes[0].archmap if namesakes else self._options.archmap
        source = next((source for source in namesakes if source.version == version), None)
        bound = next(filter(None, map(self._upload_of, packages)), source)
        distribution = bound.distribution if bound else runtime_suite(packages, archmap, "")
        return Build(
            input=min(packages, key=lambda package: len(package.name)).origin.input,
            name=name,
            # A binary-only rebuild appends to the version, but not in Architecture: all.
            version=max((package.version for package in packages), key=len),
            packages=tuple(packages),
            archmap=archmap,
            distribution=self._options.suite or distribution,
            archives=self.archives,
            others=tuple(p for p in self._debs.values() if p not in packages),
            source=source,
            asked_suite=self._options.suite,
        )

    def source_names(self) -> dict[str, str]:
        """For each file or tree that is checked, the source package that it belongs to."""
        found = {upload.input: upload.changes.name for upload in self._uploads.values()}
        found |= {source.input: source.name for source in self._sources.values()}
        debs = (package for package in self._debs.values() if package not in self.earlier)
        return found | {package.origin.input: package.source for package in debs}

    def outermost(self) -> list[str]:
        """The files and trees that are checked, less those that a .changes lists."""
        listed: set[str] = set()
        for changes in (upload.changes for upload in self._uploads.values()):
            listed.update(os.path.realpath(changes.path(name)) for name in changes.files)
        return [path for path in self.source_names() if os.path.realpath(path) not in listed]

    def tree_of(self, name: str) -> tuple[Tree, str] | None:
        """The source tree of this name, and its label: one that was given, or the current one."""
        for source in self._sources.values():
            if source.name == name:
                return source.tree, source.input
        with suppress(UserError):
            tree = Tree(find_root(Path()))
            if changelog.read(tree)[0].source == name:
                return tree, str(tree.root)
        return None
