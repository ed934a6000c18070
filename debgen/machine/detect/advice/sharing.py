"""Several GPUs in one process: which must be hidden, and whether two groups work together."""

from collections.abc import Iterator

from debgen.base.wording import MISSING_CODE_SYMPTOM
from debgen.gpus import visible
from debgen.gpus.archmap import Fit
from debgen.gpus.gpu import Gpu
from debgen.machine.detect.advice.situation import Situation, has_or_have, listed
from debgen.machine.detect.choice import fit, match
from debgen.machine.detect.package import GpuPackage


def hiding(s: Situation) -> Iterator[str]:
    in_view = s.in_view()
    main = next((gpu for gpu in s.choice.wanted if gpu in in_view), None)
    if main is None:
        return
    # A GPU that HIP does not know does no harm.
    ignored = [gpu for gpu in s.choice.wanted if s.suite and gpu.isa not in s.suite.loads]
    rivals = [gpu for gpu in in_view if gpu.isa == main.isa or gpu not in ignored]
    yield from _unserved(s, main, rivals)


def _unserved(s: Situation, main: Gpu, gpus: list[Gpu]) -> Iterator[str]:
    packages = [p for p in s.packages if match(s.archmap, s.suite, p, main).usable]
    lacking: dict[Gpu, list[GpuPackage]] = {}
    uncertain = []
    for gpu in gpus:
        for package in packages if s.packages else [GpuPackage("")]:
            has_code = gpu.isa == main.isa or _serves_both(s, package, main, gpu)
            if has_code is False:
                lacking.setdefault(gpu, []).append(package)
            elif has_code is None:
                uncertain.append(gpu)
    others = [gpu for gpu in gpus if gpu in lacking or gpu in uncertain]
    if not others:
        return
    yield from _without_code(s, lacking)
    kept = sorted(index for gpu in gpus if gpu not in others for index in gpu.indexes)
    elsewhere = f"{visible.ROCR}; `debgen detect` on that machine, with its driver, gives the value"
    how = f"`{visible.export(kept, s.environment)}`" if kept else elsewhere
    hide = f"{'it' if len(others) == 1 else 'them'} with {how}."
    names = listed(others)
    if not lacking:
        yield f"If a library has no code for {names}, HIP may fail on every GPU. Then hide {hide}"
    elif all(package.packs for each in lacking.values() for package in each) and not uncertain:
        yield (
            f"{main} works beside {names}, but a program that uses every GPU fails. Install the "
            f"other group's package if there is one, or hide {hide}"
        )
    else:
        yield f"HIP fails while it sees a GPU that it has no code for, here {names}. Hide {hide}"
        yield MISSING_CODE_SYMPTOM


def _without_code(s: Situation, lacking: dict[Gpu, list[GpuPackage]]) -> Iterator[str]:
    """An integrated GPU gets no package beside a card, so nothing else has said this."""
    for gpu, packages in lacking.items():
        codeless = [p.name for p in packages if match(s.archmap, s.suite, p, gpu).fit is Fit.NO]
        if gpu.isa and gpu not in s.choice.wanted and any(codeless):
            yield f"{has_or_have(codeless)} no code for {gpu}."
    if lacking and all(gpu.source == "argument" for gpu in s.choice.gpus):
        yield "If these GPUs are in different machines, `debgen doctor --gpu` judges each alone."


def _serves_both(s: Situation, package: GpuPackage, main: Gpu, gpu: Gpu) -> bool | None:
    """Whether what the main GPU gets of the package serves this one too. None: not known."""
    own, other = (match(s.archmap, s.suite, package, each) for each in (main, gpu))
    # The loader joins the packs of all installed groups.
    joined = package.packs and (gpu in s.choice.wanted or other.installed is not None)
    if joined or other.apt_name == own.apt_name:
        how = other.fit
    else:
        how = fit(s.archmap, s.suite, own.targets or (), gpu)
    if how is None:
        return True if s.usual_fit(gpu) in (Fit.EXACT, Fit.FALLBACK) else None
    # An override changes every GPU, so it serves only GPUs that can run the same code.
    codes = {s.archmap.isas[each.isa].override or each.isa for each in (main, gpu) if each.isa}
    if how is Fit.NO or (Fit.OVERRIDE in (how, own.fit) and len(codes) > 1):
        return False
    return None if how is Fit.OVERRIDE else True


def two_groups(s: Situation) -> Iterator[str]:
    gpus = [gpu for gpu in s.choice.wanted if not gpu.vfio]
    matches = [each for each in s.choice.matches if each.usable and each.gpu in gpus]
    in_two = []
    for package in s.packages:
        if len({each.apt_name for each in matches if each.package is package}) > 1:
            in_two.append(package)
    if in_two:
        yield "These GPUs are in different groups, and work together with both groups installed."
