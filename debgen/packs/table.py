"""Which packs matter to which GPU. This is decided at the cut, so that the loader need not know."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import product

from debgen.formats.stub import StubGpu
from debgen.formats.target_id import ISA_NAME, Target
from debgen.gpus.archmap import ArchMap, Fit, Isa, Suite


def runtimes(archmap: ArchMap, needed: Sequence[str]) -> list[Suite]:
    """The suites whose HIP runtime has the SONAME that a file needs."""
    return [
        suite
        for suite in archmap.suites.values()
        if f"libamdhip64.so.{suite.hip.partition('.')[0]}" in needed
    ]


def gpus(
    archmap: ArchMap,
    suites: Sequence[Suite],
    targets: Sequence[Target],
    bundles: Collection[frozenset[Target]],
    near_gpus: bool,
) -> tuple[StubGpu, ...]:
    """A row for every known GPU. `targets` are the file's packs, `bundles` what each bundle has."""
    rows = []
    for name, versions in _processors(archmap, targets):
        for gpu in _kinds(archmap, suites, targets, name):
            fits = {code: _fit(archmap, suites, code, gpu) for code in targets}
            usable = frozenset(n for n, code in enumerate(targets) if fits[code] > Fit.OVERRIDE)
            unpack = frozenset(targets.index(code) for code in _worth_unpacking(fits, bundles))
            near = _near(archmap, suites, targets, gpu) if near_gpus else frozenset()
            machines = _machines(archmap, archmap.isas[name]) if near else (0, 0)
            rows += [StubGpu(gpu, version, usable, unpack, near, machines) for version in versions]
    return tuple(rows)


def worth_keeping(
    archmap: ArchMap, targets: Collection[Target], gpus: Collection[Target]
) -> set[Target]:
    """Those of a file's targets that these GPUs might use, under any runtime that the map knows.

    `targets` does not say which bundle has what, so a GPU's own code stands for all of them.
    """
    suites = list(archmap.suites.values())
    kept = set()
    for wanted in gpus:
        for gpu in _kinds(archmap, (), list(targets), wanted.processor):
            if not archmap.fit(wanted, gpu):
                continue
            fits = {code: _fit(archmap, suites, code, gpu) for code in targets}
            kept |= _worth_unpacking(fits, [frozenset(targets)])
            # Generic code may be all that fits, and yet not serve under every runtime.
            if Fit.EXACT not in fits.values():
                kept |= {c for c in targets if fits[c] or archmap.fit(c, gpu, near=True)}
    return kept


def _machines(archmap: ArchMap, isa: Isa) -> tuple[int, int]:
    """The neighbour's number in a code object's e_flags, and the ISA's own."""
    return archmap.isas[isa.near or ""].mach or 0, isa.mach or 0


def _near(
    archmap: ArchMap, suites: Sequence[Suite], targets: Sequence[Target], gpu: Target
) -> frozenset[int]:
    """The neighbour's packs, unless the runtime itself finds code for this GPU in any bundle.

    The file is told one name for the GPU, so all its kernels must be the neighbour's or none.
    """
    any_setting = Target(gpu.processor)
    if any(_fit(archmap, suites, code, any_setting) > Fit.NEAR for code in targets):
        return frozenset()
    return frozenset(
        n for n, code in enumerate(targets) if archmap.fit(code, gpu, near=True) == Fit.NEAR
    )


def for_other_gpus(targets: Sequence[Target]) -> frozenset[int]:
    """A GPU that is newer than the map may be a member of any generic target."""
    return frozenset(n for n, code in enumerate(targets) if code.processor.endswith("-generic"))


def _processors(archmap: ArchMap, targets: Sequence[Target]) -> Iterator[tuple[str, list[int]]]:
    """Each ISA of the map or of the file, with the numbers that the kernel may report for it."""
    for isa in archmap.isas.values():
        names = [isa.name, *isa.misreported, *_revisions(archmap, isa)]
        yield isa.name, [_kfd_version(name) for name in names if re.fullmatch(ISA_NAME, name)]
    for name in dict.fromkeys(code.processor for code in targets):
        if name not in archmap.isas and re.fullmatch(ISA_NAME, name):
            yield name, [_kfd_version(name)]


def _revisions(archmap: ArchMap, isa: Isa) -> list[str]:
    """The kernel and the runtime do not always agree on which of these a chip is."""
    early = [other.name for other in archmap.isas.values() if other.revision_of == isa.name]
    return [*early, *filter(None, [isa.revision_of])]


def _kfd_version(name: str) -> int:
    """The kernel's number for an ISA: 90010 for gfx90a."""
    major, minor, stepping = int(name[3:-2]), int(name[-2], 16), int(name[-1], 16)
    return major * 10000 + minor * 100 + stepping


def _kinds(
    archmap: ArchMap, suites: Sequence[Suite], targets: Sequence[Target], name: str
) -> list[Target]:
    """The GPU under each setting of the features that its code names: usually there are none."""
    features = {
        feature
        for code in targets
        if _fit(archmap, suites, code, Target(name))
        for feature, _ in code.features
    }
    if name in archmap.isas:
        features &= set(archmap.isas[name].features)
    settings = [[(feature, False), (feature, True)] for feature in sorted(features)]
    return [Target(name, setting) for setting in product(*settings)]


def _fit(archmap: ArchMap, suites: Sequence[Suite], code: Target, gpu: Target) -> Fit:
    """The best that any of these runtimes does, for a filler must never hide code that serves."""
    if code.processor.endswith("-generic") and code.processor not in archmap.generics:
        # Newer than the map, so it may stand for any GPU of its generation.
        generation = code.processor.partition("-")[0]
        code = Target(gpu.processor if gpu.processor[:-2] == generation else "", code.features)
    fits = [archmap.fit(code, gpu, suite, override=True) for suite in suites]
    return max(fits, default=archmap.fit(code, gpu, override=True))


def _worth_unpacking(
    fits: dict[Target, Fit], bundles: Collection[frozenset[Target]]
) -> set[Target]:
    """What the runtime may take from each bundle.

    It may take generic code although there is exact code. A fallback counts only for want of both.
    So does the usual override, since a program can set that after the library has been loaded.
    """
    wanted = set()
    for bundle in bundles:
        best = max((fits[code] for code in bundle), default=Fit.NO)
        if best >= Fit.GENERIC:
            least = Fit.GENERIC
        elif best == Fit.FALLBACK:
            least = Fit.FALLBACK
        else:
            least = Fit.OVERRIDE
        wanted |= {code for code in bundle if fits[code] >= least}
    return wanted
