"""From the paths on the command line to the subjects of the rules."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from debgen.base.errors import UserError
from debgen.check import unpack
from debgen.check.archive import Archives
from debgen.check.build import Build, read_package, runtime_suite
from debgen.check.package import Package, older
from debgen.check.source import Source, read_source
from debgen.check.split import find_splits
from debgen.check.upload import Listing, Upload, read_listing
from debgen.formats.model import Progress
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, release_of
from debgen.source import changelog, journal
from debgen.source.tree import Tree, find_root


@dataclass(frozen=True)
class Options:
    archmap: ArchMap
    archmap_path: str | None = None
    suite: str | None = None
    archives: Sequence[str] = ()
    overrides: str | None = None
    lintian: bool = False
    progress: Callable[[str], AbstractContextManager[Progress | None]] = lambda _: nullcontext()


@dataclass
class Subjects:
    """Reads each file once, however often it is named."""

    options: Options
    cleanup: ExitStack
    sources: list[Source] = field(default_factory=list)
    listings: dict[str, Listing] = field(default_factory=dict)
    uploads: list[Upload] = field(default_factory=list)
    debs: dict[str, Package] = field(default_factory=dict)
    _bound_for: dict[Package, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.archives = Archives(self.options.archives)

    def add(self, path: str) -> None:
        suffix = os.path.splitext(path)[1].lower()
        if os.path.isdir(path):
            self._directory(path)
        elif not os.path.exists(path):
            raise UserError("no such file or directory", path=path, remedy="check the path")
        elif os.path.realpath(path) in self.listings:
            pass
        elif suffix == ".changes":
            self._changes(path)
        elif suffix == ".dsc":
            self._dsc(path, None)
        elif suffix in (".deb", ".ddeb", ".udeb"):
            self._deb(path)
        else:
            remedy = "name one of those, or use debgen inspect for a library or wheel"
            raise UserError("not a source tree, .dsc, .changes or .deb", path=path, remedy=remedy)

    def _source(self, root: Path, label: str, distribution: str | None) -> None:
        options = self.options
        arguments = (options.archmap, options.archmap_path, options.suite or distribution)
        self.sources.append(read_source(root, label, *arguments, self.archives))

    def _directory(self, path: str) -> None:
        """A source tree or a directory within one, or else a directory of .debs."""
        root = find_root(Path(path))
        is_tree = (root / "debian/control").exists()
        if not is_tree or (path != "." and Path(path).resolve() != root):
            if next(Path(path).glob("*.changes"), None):
                cause = "this directory holds built packages, and is no source tree"
                raise UserError(cause, path=path, remedy=f"name {os.path.join(path, '*.changes')}")
            if debs := sorted(Path(path).glob("*.deb")) + sorted(Path(path).glob("*.ddeb")):
                for deb in debs:
                    self._deb(str(deb))
                return
        if not is_tree:
            remedy = "name a source tree, .dsc, .changes, .deb or a directory of .debs"
            raise UserError("no debian/control here or above", path=path, remedy=remedy)
        journal.require_finished(root)
        if all(source.tree.root != root for source in self.sources):
            self._source(root, path if Path(path).resolve() == root else str(root), None)

    def _listing(self, path: str, kind: str) -> Listing:
        listing = self.listings[os.path.realpath(path)] = read_listing(path, kind)
        return listing

    def _deb(self, path: str) -> Package:
        if (real := os.path.realpath(path)) not in self.debs:
            with self.options.progress(f"Reading {os.path.basename(path)}") as progress:
                self.debs[real] = read_package(path, self.options.archmap, progress)
        return self.debs[real]

    def _dsc(self, path: str, distribution: str | None) -> Listing:
        if known := self.listings.get(os.path.realpath(path)):
            return known
        dsc = self._listing(path, "source")
        name = unpack.packaging_file(dsc)
        root = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="debgen-")))
        with self.options.progress(f"Reading {name}") as progress:
            unpack.unpack(dsc.path(name), root, progress)
        try:
            self._source(root, path, distribution)
        except UserError as error:
            raise error.at(f"{path}: {error.path}", error.line) from None
        return dsc

    def _changes(self, path: str) -> None:
        changes = self._listing(path, "changes")
        named = changes.stanza.get("Distribution")
        distribution = None if "UNRELEASED" in named.upper() else named
        dsc, packages = None, []
        for name in changes.named(r"\.(dsc|[ud]?deb)$"):
            if name.endswith(".dsc"):
                dsc = self._dsc(changes.path(name), distribution)
            else:
                packages.append(self._deb(changes.path(name)))
        beside = (s.distribution for s in self.sources if dsc and s.input == dsc.input)
        target = release_of(self.options.suite or distribution or next(beside, "unstable"))
        self._bound_for.update(dict.fromkeys(packages, target))
        self.uploads.append(Upload(changes, dsc, tuple(packages), lambda: self.archives(target)))

    def tree_of(self, name: str) -> tuple[Tree, str] | None:
        """The source tree of this name, and its label: one that was given, or the current one."""
        for source in self.sources:
            if source.name == name:
                return source.tree, source.input
        try:
            tree = Tree(find_root(Path()))
            if changelog.parse(tree.require(changelog.PATH))[0].source == name:
                return tree, str(tree.root)
        except UserError:
            pass
        return None

    def source_name(self, label: str) -> str | None:
        """The source package that an input belongs to."""
        subjects: list[Listing | Source] = [*self.listings.values(), *self.sources]
        for subject in subjects:
            if subject.input == label:
                return subject.name
        return next((p.source for p in self.debs.values() if p.origin.input == label), None)

    def is_earlier(self, package: Package) -> bool:
        """Whether it was named only to be compared with a later version that was named too."""
        if package in self._bound_for or package.is_converted:
            return False
        version = package.source_version
        if any(s.name == package.source and older(version, s.version) for s in self.sources):
            return True
        given = [p for p in self.debs.values() if p.source == package.source and not p.is_converted]
        own = [p for p in given if p.source_version == version]
        # If a split lacks a part and a later version of it was named, the files were mixed up.
        lacking = set()
        for split in find_splits(own, self.options.archmap):
            lacking |= split.lacking_names if split.meta else set()
        return any(older(version, p.source_version) and p.name not in lacking for p in given)

    def _builds(self) -> list[Build]:
        by_version: dict[tuple[str, str, bool], list[Package]] = {}
        for package in self.debs.values():
            if not self.is_earlier(package):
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
        sources = (source for source in self.sources if source.name == name)
        archmap = next((source.archmap for source in sources), self.options.archmap)
        own = next((s for s in self.sources if (s.name, s.version) == (name, version)), None)
        bound = next((self._bound_for[p] for p in packages if p in self._bound_for), "")
        bound = bound or (own.distribution if own else "")
        listed: tuple[Target, ...] = ()
        with suppress(UserError):
            listed = own.listed if own else ()
        return Build(
            input=min(packages, key=lambda package: len(package.name)).origin.input,
            name=name,
            version=max((p.version for p in packages), key=len, default=version),
            packages=tuple(packages),
            archmap=archmap,
            distribution=self.options.suite or bound or runtime_suite(packages, archmap, ""),
            archive=self.archives,
            others=tuple(p for p in self.debs.values() if p not in packages),
            with_source=own is not None,
            source_targets=listed,
            asked_suite=self.options.suite,
        )

    def subjects(self) -> list[Source | Build | Upload]:
        sources = [replace(source, others=tuple(self.debs.values())) for source in self.sources]
        builds = self._builds()
        for package in (*self.debs.values(), *(p for source in sources for p in source.packages)):
            self.archives.wanted |= {package.name, *package.related_names("Depends")}
        for source in sources:
            for clause in source.build_dependencies:
                self.archives.wanted.update(clause.names)
        return [*sources, *builds, *self.uploads]
