"""Built packages of one source, version and architecture, as the rules see them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from debgen.base import deb822, names
from debgen.base.textfile import decode_lossy
from debgen.check.package import Package
from debgen.check.rule import Place, Skip
from debgen.check.source import Source
from debgen.check.subject import GpuSupport, Packages
from debgen.formats.join import join
from debgen.formats.model import Member, Progress, Scan
from debgen.formats.scan import read_deb
from debgen.formats.target_id import Target
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.archmap import ArchMap, Suite
from debgen.packs import manifest, paths

_HIP_SONAME = re.compile(r"libamdhip64\.so\.(\d+)")
_CONTROL_FILES = ("shlibs", "symbols", "preinst")


@dataclass(frozen=True, eq=False, kw_only=True)
class Build(Packages):
    """`packages` may be any part of what was built."""

    absent: ClassVar[str] = "no built package was given"

    asked_suite: str | None = None
    source: Source | None = None  # if that is being checked too

    @property
    def suite(self) -> Suite:
        name = self.asked_suite or runtime_suite(self.packages, self.archmap, self.distribution)
        if suite := self.archmap.find_suite(name):
            return suite
        raise Skip("the suite cannot be told from these packages; pass --suite")

    @property
    def listed(self) -> tuple[Target, ...]:
        return self.source.listed if self.source else ()

    @cached_property
    def files(self) -> list[tuple[Package, Member]]:
        """All but those of -dbgsym packages. A cut file has the bundles that its packs give it."""
        packages = [package for package in self.packages if not package.is_debug]
        owners = [package for package in packages for _ in package.members]
        members = join(member for package in packages for member in package.members)
        return list(zip(owners, members, strict=True))

    def promise_of(self, package: Package) -> tuple[Target, ...]:
        """The ISAs that its linked files must serve, as far as a field says so."""
        split = self.split_of(package)
        # The one copy of the library in -common is for the GPUs of every group.
        if split and split.meta and package is split.common and split.has_packs:
            return split.meta.declared
        return package.declared

    def partial(self) -> list[Skip]:
        return [split.skip for split in self.splits if split.is_partial]

    def gpu_support(self) -> list[GpuSupport]:
        libraries = []
        for package in self.packages:
            # Tests and the like follow their library, unless they promise ISAs of their own.
            follows = names.is_companion(package.name) and not package.words
            if self.split_of(package) or package.is_debug or follows:
                continue
            if targets := supported_targets(package):
                libraries.append(GpuSupport(package, targets, package.gpu_place))
        for split in self.splits:
            parts = [package for package in split.packages if package is not split.meta]
            targets = tuple(dict.fromkeys(t for part in parts for t in supported_targets(part)))
            if split.absent:
                targets = split.first.declared
            libraries.append(GpuSupport(split.first, targets, split.first.gpu_place))
        return libraries


def is_fat(member: Member) -> bool:
    """Whether it must serve every GPU of its package, where a per-ISA file or a pack serves one."""
    lone = member.named_target or (member.binary and member.binary.kind == "code-object")
    return not lone and bool(member.stub or any(bundle.targets for bundle in member.bundles))


def is_pack_file(member: Member) -> bool:
    """Whether it is a pack, or lies where only packs do and is too damaged to tell."""
    in_place = f"/{paths.DIRECTORY}/" in member.path and member.kind != "directory"
    return (in_place and not package_of_stored(member.path)) or member.pack is not None


def targets_in(members: Iterable[Member]) -> tuple[Target, ...]:
    """The targets that there is code or data for. Those that slim left out do not count."""
    found: dict[Target, None] = {}
    for member in members:
        found.update(dict.fromkeys(t for bundle in member.bundles for t in bundle.targets))
        if member.stub:
            kept = (pack.target for pack in member.stub.packs if pack.place != "dropped")
            found.update(dict.fromkeys(kept))
        elif member.tensile and member.tensile.left_out:
            continue
        elif member.named_target and not member.bundles:
            found[member.named_target] = None
    return tuple(found)


def supported_targets(package: Package) -> tuple[Target, ...]:
    """What the package declares, or else what it has code for."""
    return package.declared or targets_in(m for m in package.members if m.bundles or m.stub)


def read_package(path: str, archmap: ArchMap, progress: Progress | None) -> Package:
    scan = Scan(
        want=lambda member: member.path.startswith(f"{manifest.DIRECTORY}/"),
        progress=progress,
        verify_packs=True,
    )
    contents = read_deb(path, archmap, scan)
    assert contents.control
    files = contents.control.files
    scripts = {f"DEBIAN/{n}": decode_lossy(files[n]) for n in _CONTROL_FILES if n in files}
    text = decode_lossy(files["control"])
    stanza = deb822.first_stanza(text)
    lines = {line.partition(":")[0].lower(): n for n, line in enumerate(text.split("\n"), 1)}
    return Package(
        stanza,
        origin=Place(path, stanza.package, "DEBIAN/control"),
        version=stanza.get("Version", ""),
        built=True,
        scripts=scripts,
        members=contents.members,
        lines=lines,
    )


def runtime_suite(packages: Iterable[Package], archmap: ArchMap, distribution: str) -> str:
    """The suite whose HIP runtime will load this code: the SONAME that it links decides."""
    needed = {name for package in packages for file in package.members for name in file.needed}
    majors = {match[1] for match in map(_HIP_SONAME.fullmatch, needed) if match}
    fitting = [suite for suite in archmap.suites.values() if {suite.hip.split(".")[0]} == majors]
    if not majors or archmap.find_suite(distribution) in fitting:
        return distribution
    return max(fitting, key=lambda suite: int(suite.clang)).name if fitting else ""
