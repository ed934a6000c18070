"""From GPUs to packages, by what the packages declare."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.wording import unique
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.gpu import ONLY_NAMED, Gpu, Survey, rank
from debgen.machine.detect.catalogue import GpuPackage, Targets

EXIT_STATUS = {"ok": 0, "mixed": 0, "unsupported": 1, "none": 1, "unknown": 3}
_FILE_ENDINGS = (".txt", ".log", ".json", ".deb")


@dataclass(frozen=True)
class Match:
    """What one package has for one GPU."""

    package: GpuPackage
    gpu: Gpu
    group: str | None  # None: the package is split, and has nothing of this GPU's group
    apt_name: str  # the group package, or the package itself if that holds the code
    targets: Targets
    fit: Fit | None  # None: its targets are not declared

    @property
    def usable(self) -> bool:
        return self.group is not None and self.fit is not Fit.NO

    @property
    def group_package(self) -> str:
        """The name that it has, or would have if the package were split."""
        if self.package.unsplit and not self.package.name.endswith(names.SLIM_SUFFIX):
            return names.group_package(self.package.name, self.group or "")
        return self.apt_name


@dataclass(frozen=True)
class Choice:
    status: str
    gpus: tuple[Gpu, ...]  # the main one first
    wanted: tuple[Gpu, ...]  # those that get a package
    groups: tuple[str, ...]
    matches: tuple[Match, ...]  # for each wanted GPU and each package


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
    return split[0] if split else name.removesuffix(names.all_groups(""))


def group_name(archmap: ArchMap, gpu: Gpu) -> str | None:
    group = archmap.group_of(gpu.isa or "")
    return group.name if group else None


def can_serve_near_gpus(archmap: ArchMap, package: GpuPackage) -> bool:
    """Whether the map lists its library as one that does so once it is packed."""
    words = set(re.findall("[a-z]+", package.name))
    for soname, library in archmap.libraries.items():
        usual = names.package_for_soname(soname)
        # A plug-in's SONAME has no number: libggml-hip.so is in libggml0-backend-hip.
        is_plug_in = soname.endswith(".so") and words.issuperset(usual.split("-"))
        if library.near_gpus and (package.name == usual or is_plug_in):
            return True
    return False


def usual_fit(archmap: ArchMap, suite: Suite | None, gpu: Gpu) -> Fit | None:
    """With the ISAs that the suite builds most libraries for, if the map says which."""
    if not (suite and suite.targets and gpu.target):
        return None
    return archmap.best_fit(map(Target.parse, suite.targets), gpu.target, suite, override=True)


def match(archmap: ArchMap, suite: Suite | None, package: GpuPackage, gpu: Gpu) -> Match:
    near = package.packed and can_serve_near_gpus(archmap, package)

    def fit(targets: Targets) -> Fit | None:
        if gpu.target is None:
            return Fit.NO
        if not targets:
            return None
        return archmap.best_fit(targets, gpu.target, suite, override=True, near=near)

    # A joined group may be among the package's.
    groups = (archmap.groups[name] for name in package.groups if name in archmap.groups)
    if own := archmap.group_of(gpu.isa or "", groups):
        targets = package.groups[own.name]
        apt_name = names.group_package(package.name, own.name)
        return Match(package, gpu, own.name, apt_name, targets, fit(targets))
    group = group_name(archmap, gpu)
    # A split library keeps the packs of an ISA whose group has no package.
    if package.unsplit or fit(package.targets):
        return Match(package, gpu, group, package.name, package.targets, fit(package.targets))
    if package.groups:
        return Match(package, gpu, None, package.name, (), Fit.NO)
    return Match(package, gpu, group, names.group_package(package.name, group or ""), (), None)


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
        fits = [match(archmap, suite, package, gpu).fit for package in required]
        return not fits or any(fit is None or fit > Fit.OVERRIDE for fit in fits)

    gpus = rank(archmap, survey.gpus, has_code)
    grouped = [gpu for gpu in gpus if group_name(archmap, gpu)]
    unknown = bool(survey.doubt) or any(g.unknown and not (g.vfio and grouped) for g in gpus)
    wanted = []
    for gpu in grouped:
        # An unknown GPU may be the main one, so an integrated one must not answer in its place.
        is_main = gpu is grouped[0] and not unknown
        # Of GPUs that a text only names, any one may be the real one.
        if is_main or not gpu.integrated or gpu.source == ONLY_NAMED:
            wanted.append(gpu)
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
    return Choice(status, gpus, tuple(wanted), groups, matches)
