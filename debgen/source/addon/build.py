"""The binary packages of this build, as dh_debgen describes them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from debgen.base import names
from debgen.formats.exclude import covers, excluded_paths
from debgen.formats.target_id import Target, parse_targets
from debgen.gpus.archmap import Group
from debgen.packs import staging
from debgen.source.build_settings import BuildSettings, read_build_settings


@dataclass(frozen=True)
class BinaryPackage:
    name: str
    selected: bool  # by -p, -N, -a and -i
    root: Path
    debug_root: Path
    substvars: Path
    notes: Path  # a directory that dh_prep and dh_clean remove


@dataclass(frozen=True)
class StagedSplit:
    library: BinaryPackage
    common: BinaryPackage
    groups: Mapping[Group, BinaryPackage]  # those that may take code in this build
    all_groups: tuple[BinaryPackage, ...]  # those that were skipped with -N too


@dataclass(frozen=True)
class CutNotes:
    """What the first step tells the second about a package."""

    targets: tuple[Target, ...]
    groups: tuple[str, ...]  # that were offered code
    exclude: tuple[str, ...]

    def save(self, package: BinaryPackage) -> None:
        notes = {
            "targets": [*map(str, self.targets)],
            "groups": self.groups,
            "exclude": self.exclude,
        }
        package.notes.mkdir(parents=True, exist_ok=True)
        (package.notes / "cut.json").write_text(json.dumps(notes))

    @classmethod
    def load(cls, package: BinaryPackage) -> "CutNotes":
        """They are empty if dh_debgen has skipped the package, and then no group gets any of it."""
        path = package.notes / "cut.json"
        if not path.exists():
            return cls((), (), ())
        notes = json.loads(path.read_text())
        return cls(parse_targets(notes["targets"]), tuple(notes["groups"]), tuple(notes["exclude"]))


@dataclass(frozen=True)
class RunningBuild:
    packages: Mapping[str, BinaryPackage]  # all that this architecture and these profiles have
    splits: Mapping[str, StagedSplit]  # by the library package's name
    settings: BuildSettings
    triplet: str
    nostrip: bool
    excluded: tuple[str, ...]  # by -X

    def excluded_paths(self, package: BinaryPackage) -> tuple[str, ...]:
        """The files that -X or debgen.yaml exclude."""
        members = staging.members(package.root)
        paths = excluded_paths(members, self.settings.exclude)
        for member in members:
            # debhelper looks for the text in the whole path, debian/PACKAGE/ included.
            if any(covers(text, f"{package.root}/{member.path}") for text in self.excluded):
                paths.add(member.path)
        return tuple(sorted(paths))


def read_build(description: str, excluded: Iterable[str]) -> RunningBuild:
    facts = json.loads(description)
    packages = {}
    for name, package in facts["packages"].items():
        places = (Path(package[key]) for key in ("root", "debug_root", "substvars", "notes"))
        packages[name] = BinaryPackage(name, package["selected"], *places)
    settings = read_build_settings(Path())
    splits = {
        name: _split(packages[name], groups, packages)
        for name, groups in settings.splits.items()
        # On an architecture without HIP there is no -common, and the package stays whole.
        if name in packages and names.common(name) in packages
    }
    return RunningBuild(
        packages, splits, settings, facts["triplet"], facts["nostrip"], tuple(excluded)
    )


def _split(
    library: BinaryPackage, groups: Iterable[Group], packages: Mapping[str, BinaryPackage]
) -> StagedSplit:
    common = packages[names.common(library.name)]
    present = {}
    for group in groups:
        if package := packages.get(names.group_package(library.name, group.name)):
            present[group] = package
    # -plibfoo0 selects neither -common nor a group, and means them all. -Nlibfoo0-gfx8 leaves
    # the others selected.
    chosen = {group: package for group, package in present.items() if package.selected}
    usable = chosen if chosen or common.selected else present
    return StagedSplit(library, common, usable, tuple(present.values()))
