"""From GPUs to packages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from debgen.base import names
from debgen.base.errors import UserError
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.gpu import ONLY_NAMED, Gpu, Survey, rank
from debgen.gpus.needs import coverage
from debgen.machine.detect.package import GpuPackage, InstalledCode, Targets, is_plain_library

EXIT_STATUS = {"ok": 0, "mixed": 0, "unsupported": 1, "none": 1, "unknown": 3}
_FILE_ENDINGS = (".txt", ".log", ".json", ".deb")


@dataclass(frozen=True)
class Match:
    """What one package has for one GPU."""

    package: GpuPackage
    gpu: Gpu
    group: str | None  # None: the package has no group package for this GPU
    apt_name: str  # the group package, or else the package itself
    targets: Targets
    declared_fit: Fit | None  # None: its targets are not known
    installed_fit: Fit | None = None  # None: it is not installed, or its files hold no GPU code

    @property
    def installed(self) -> InstalledCode | None:
        return self.package.installed.get(self.apt_name)

    @property
    def fit(self) -> Fit | None:
        """That of the installed files, unless they fail and apt has another version to offer."""
        if self.installed_fit is Fit.NO and self.installed and self.installed.upgrade:
            return self.declared_fit or Fit.NO
        return self.declared_fit if self.installed_fit is None else self.installed_fit

    @property
    def usable(self) -> bool:
        return self.group is not None and self.fit is not Fit.NO

    @property
    def group_package(self) -> str:
        """For a library that was asked about, the name that it has or would have once split."""
        name = self.package.name
        by_convention = self.package.unsplit and is_plain_library(name)
        if by_convention and not self.package.needed_by:
            return names.group_package(name, self.group or "")
        return self.apt_name


@dataclass(frozen=True)
class Choice:
    status: str
    gpus: tuple[Gpu, ...]  # the main one first
    wanted: tuple[Gpu, ...]  # those that get a package
    groups: tuple[str, ...]
    matches: tuple[Match, ...]  # for each wanted GPU and each package


def unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))


def base_package(archmap: ArchMap, text: str) -> str:
    """The package that the user means: libfoo0, also for LibFoo0 or libfoo0-gfx11."""
    name = text.strip().lower()
    if name in archmap.isas or name in archmap.groups or name.startswith("1002:"):
        raise UserError(f'"{text}" names a GPU, not a package', remedy=f"use --gpu {name}")
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]{1,200}", name) or name.endswith(_FILE_ENDINGS):
        raise UserError(
            f"{text[:80]!r} is not a package name",
            remedy="give one like librocsparse0; a GPU goes after --gpu and a file after --from",
        )
    split = names.split_group_package(name, archmap.groups)
    return split[0] if split else name


def group_name(archmap: ArchMap, gpu: Gpu) -> str | None:
    group = archmap.group_of(gpu.isa or "")
    return group.name if group else None


def group_among(archmap: ArchMap, gpu: Gpu, groups: Iterable[str]) -> str | None:
    """Which of a package's groups holds the GPU's ISA. A joined group may be among them."""
    known = (archmap.groups[name] for name in groups if name in archmap.groups)
    group = archmap.group_of(gpu.isa or "", known)
    return group.name if group else None


def fit(archmap: ArchMap, suite: Suite | None, targets: Targets, gpu: Gpu) -> Fit | None:
    if gpu.target is None:
        return Fit.NO
    return None if targets is None else archmap.best_fit(targets, gpu.target, suite, override=True)


def match(archmap: ArchMap, suite: Suite | None, package: GpuPackage, gpu: Gpu) -> Match:
    group, targets = group_name(archmap, gpu), package.targets
    own_group = group_among(archmap, gpu, package.groups)
    # Packs keep an ISA in -common if its group has no package.
    in_common = not own_group and package.packs and fit(archmap, suite, targets or (), gpu)
    if package.unsplit or in_common:
        apt_name = package.name
    else:
        if package.groups:
            group, targets = own_group, package.groups[own_group] if own_group else ()
        apt_name = names.group_package(package.name, group or "")
    declared = fit(archmap, suite, targets, gpu)
    on_disk = _installed_fit(archmap, suite, package.installed.get(apt_name), gpu)
    return Match(package, gpu, group, apt_name, targets, declared, on_disk)


def _installed_fit(
    archmap: ArchMap, suite: Suite | None, code: InstalledCode | None, gpu: Gpu
) -> Fit | None:
    if code and code.unreadable:
        return Fit.NO
    if not (code and code.units and gpu.target):
        return None
    return installed_coverage(archmap, suite, code, gpu).fit


def installed_coverage(
    archmap: ArchMap, suite: Suite | None, code: InstalledCode, gpu: Gpu
) -> coverage.Coverage:
    """For a GPU that has an ISA. Unlike `coverage.answer`, this counts a known override."""
    target = Target(gpu.isa or "", gpu.features)
    return coverage.cover(archmap, code.units or (), target, suite, override=True)


def choose(
    archmap: ArchMap,
    survey: Survey,
    packages: Sequence[GpuPackage] = (),
    suite: Suite | None = None,
    *,
    need_all: bool = True,
    in_use: bool = True,
) -> Choice:
    """With `need_all`, the answer is negative if any one package has nothing for these GPUs.

    With `in_use`, the suite's HIP is what drives them, so one that it ignores is not the main one.
    """
    required = [package for package in packages if not package.optional]

    def has_code(gpu: Gpu) -> bool:
        if in_use and suite and gpu.isa not in suite.loads:
            return False
        # What could be installed decides: a slimming must not make the integrated GPU the main one.
        fits = [match(archmap, suite, package, gpu).declared_fit for package in required]
        return not fits or any(fit is None or fit > Fit.OVERRIDE for fit in fits)

    gpus = rank(archmap, survey.gpus, has_code)
    grouped = [gpu for gpu in gpus if group_name(archmap, gpu)]
    # An unknown GPU may be the main one, so an integrated one must not answer in its place.
    unknown = bool(survey.doubt) or any(g.unknown and not (g.vfio and grouped) for g in gpus)
    wanted = tuple(
        g
        for g in grouped
        if not g.integrated or g.source == ONLY_NAMED or (g is grouped[0] and not unknown)
    )
    matches = tuple(match(archmap, suite, package, gpu) for gpu in wanted for package in packages)
    usable = {each.package.name for each in matches if each.usable}
    verdicts = [package.name in usable for package in required]

    if unknown:
        status = "unknown"
    elif not gpus:
        status = "none"
    elif not wanted or (verdicts and not (all(verdicts) if need_all else any(verdicts))):
        status = "unsupported"
    else:
        status = "mixed" if len({group_name(archmap, gpu) for gpu in grouped}) > 1 else "ok"
    groups = unique(group_name(archmap, gpu) or "" for gpu in wanted)
    return Choice(status, gpus, wanted, groups, matches)
