"""Why a GPU gets no package, or can use none."""

from collections.abc import Iterator

from debgen.base import names
from debgen.base.wording import MISSING_CODE_SYMPTOM, printable
from debgen.formats.target_id import Target
from debgen.gpus.archmap import OVERRIDE, ArchMap, Fit
from debgen.gpus.gpu import Gpu
from debgen.gpus.needs import coverage
from debgen.machine.detect.advice.situation import Situation, listed
from debgen.machine.detect.choice import Match, group_name
from debgen.machine.detect.package import InstalledCode


def obstacles(s: Situation) -> Iterator[str]:
    for gpu in s.choice.gpus:
        if gpu.unknown:
            yield _why_unknown(gpu)
        elif not group_name(s.archmap, gpu):
            yield _why_no_group(s.archmap, gpu)
    lacks = [sentence for match in s.choice.matches if (sentence := _lack(s, match))]
    yield from lacks
    if lacks:
        yield MISSING_CODE_SYMPTOM


def _why_unknown(gpu: Gpu) -> str:
    settle = "`lspci -nn -d 1002:` on that machine settles it"
    if gpu.candidates:
        return f"{gpu} may be {listed(gpu.candidates, 'or')}; {settle}."
    if gpu.shown_as:
        return f"{OVERRIDE} can make any GPU show as {gpu.shown_as}; {settle}."
    if gpu.pci_id and gpu.source != "kfd" and "gfx" not in gpu.name:
        return (
            f"The architecture map does not list 1002:{gpu.pci_id}. Run `debgen detect` on that "
            "machine with the amdgpu driver loaded, or name the ISA with --gpu."
        )
    if gpu.source == "kfd" or "gfx" in gpu.name:
        return (
            f"The architecture map does not know {gpu}. If that is a new GPU, upgrade debgen, "
            "or add it to a copy of the map and pass --archmap."
        )
    if "ryzen" in gpu.name.lower():
        return f'The architecture map knows no graphics of "{gpu}", which may have none; {settle}.'
    hint = " Give a product's whole name, in quotes." if gpu.source == "argument" else ""
    return f'The name "{gpu}" does not identify a GPU; {settle}.{hint}'


def _why_no_group(archmap: ArchMap, gpu: Gpu) -> str:
    grouped = [archmap.isas[isa].version for group in archmap.default_groups for isa in group.isas]
    if gpu.isa is None or all(archmap.isas[gpu.isa].version < version for version in grouped):
        return f"{gpu} is too old for any ROCm package."
    return f"{gpu} is in no group of the architecture map, so no package is for it."


def _lack(s: Situation, match: Match) -> str | None:
    package, gpu = match.package, match.gpu
    relation = "recommends" if package.optional else "needs"
    user = f", which {package.needed_by} {relation}," if package.needed_by else ""
    if match.group is None:
        have = listed(package.groups)
        return f"{package.name}{user} has no group package for {gpu.isa}, only for {have}."
    if match.installed and match.installed_fit is Fit.NO and match.declared_fit is not Fit.NO:
        return _installed_lack(s, match, match.installed)
    if match.fit is Fit.NO:
        have = " ".join(map(str, match.targets or ()))
        name = match.installed.package if match.installed else match.apt_name
        lack = f"{name}{user} has no code for {gpu.target}"
        if match.installed and name.endswith(names.SLIM_SUFFIX):
            return _installed_lack(s, match, match.installed)
        return f"{lack}, only for: {have}."
    return None


def _installed_lack(s: Situation, match: Match, code: InstalledCode) -> str:
    gpu = Target(match.gpu.isa or "", match.gpu.features)
    answer = coverage.answer(s.archmap, code.units or (), gpu, s.suite)
    causes = [f"/{gap.path}: {gap.cause}" for gap in answer.gaps] or answer.advice
    cause = printable(code.unreadable or causes[0])
    remedy = _remedy(s, match, code)
    return f"The installed {code.package} lacks code for {gpu.processor} ({cause}). {remedy}"


def _remedy(s: Situation, match: Match, code: InstalledCode) -> str:
    if code.package.endswith(names.SLIM_SUFFIX):
        return "It was cut for other GPUs: run `debgen slim` on the original .deb for this one."
    if code.slimmed_by_setup and match.gpu.isa and match.declared_fit:
        return f"`{s.setup_command()}` brings it back."
    if code.upgrade and match.declared_fit:
        return f"Version {code.upgrade} has it."
    if match.declared_fit:
        reinstall = f"`sudo apt install --reinstall {code.package}`"
        return f"Its files were cut or damaged: {reinstall} brings back the code for every GPU."
    return "`debgen doctor` says more."
