"""Sentences about a choice of packages: why there is none, and what each declares and takes."""

from collections.abc import Collection, Iterator, Sequence

from debgen.base import names
from debgen.base.wording import amount, listed, unique
from debgen.gpus.archmap import OVERRIDE, ArchMap, Fit, Suite
from debgen.gpus.gpu import Gpu
from debgen.machine.apt import Apt
from debgen.machine.detect.catalogue import Catalogue, GpuPackage
from debgen.machine.detect.choice import Choice, Match, can_serve_near_gpus, group_name, usual_fit


def unknown_packages(apt: Apt, found: Catalogue) -> Iterator[str]:
    for name in (package.name for package in found.packages if not package.is_known):
        # People know a library by its own name, as rocblas, and packages carry a number too.
        others = apt.other_versions(name) or apt.other_versions(f"lib{name}")
        if others:
            yield f"apt does not offer {name}. Did you mean {listed(others, 'or')}?"
        elif name in found.absent:
            yield f"apt does not offer {name}. Check the name, and run `sudo apt update`."
        else:
            yield f"apt has no package lists here, so it is only a guess that {name} is split."


def gpus_without_group(archmap: ArchMap, gpus: Sequence[Gpu]) -> Iterator[str]:
    oldest = min(archmap.isas[isa].version for g in archmap.default_groups for isa in g.isas)
    for gpu in gpus:
        if gpu.unknown:
            yield _why_unknown(gpu)
        elif gpu.isa is None or archmap.isas[gpu.isa].version < oldest:
            yield f"{gpu} is too old for any ROCm package."
        elif not group_name(archmap, gpu):
            yield f"{gpu} is in no group of the architecture map, so no package is for it."


def _why_unknown(gpu: Gpu) -> str:
    settle = "`lspci -nn -d 1002:` on that machine settles it"
    if gpu.candidates:
        return f"{gpu} may be {listed(gpu.candidates, 'or')}; {settle}."
    if gpu.shown_as:
        return f"{OVERRIDE} can make any GPU show as {gpu.shown_as}; {settle}."
    if gpu.source == "kfd" or "gfx" in gpu.name:
        return (
            f"The architecture map does not know {gpu}. If that is a new GPU, upgrade debgen, "
            "or add it to a copy of the map and pass --archmap."
        )
    if gpu.pci_id:
        return (
            f"The architecture map does not list 1002:{gpu.pci_id}. Run `debgen detect` on that "
            "machine with the amdgpu driver loaded, or name the ISA with --gpu."
        )
    if "ryzen" in gpu.name.lower():
        return f'The architecture map knows no graphics of "{gpu}", which may have none; {settle}.'
    hint = " Give a product's whole name, in quotes." if gpu.source == "argument" else ""
    return f'The name "{gpu}" does not identify a GPU; {settle}.{hint}'


def disguises(archmap: ArchMap, gpus: Sequence[Gpu]) -> Iterator[str]:
    for gpu in gpus:
        if gpu.isa and gpu.shown_as:
            known = archmap.isas[gpu.isa].override == gpu.shown_as
            verdict = "That is known to work." if known else "That is not known to work: unset it."
            yield f"{gpu} shows as {gpu.shown_as}, so {OVERRIDE} was set. {verdict}"


def lacks(matches: Sequence[Match]) -> Iterator[str]:
    for match in matches:
        package = match.package
        relation = "recommends" if package.optional else "needs"
        user = f", which {package.needed_by} {relation}," if package.needed_by else ""
        if match.group is None:
            have = listed(package.groups)
            yield f"{package.name}{user} has no group package for {match.gpu.isa}, only {have}."
        elif match.fit is Fit.NO and match.targets:
            have = " ".join(map(str, match.targets))
            yield f"{match.apt_name}{user} has no code for {match.gpu.target}, only for: {have}."


def dependencies(packages: Sequence[GpuPackage], present: Collection[str]) -> Iterator[str]:
    for user in unique(package.needed_by for package in packages if package.needed_by):
        used = [package for package in packages if package.needed_by == user]
        yield f"{user} uses GPU code from {listed(package.name for package in used)}."
        if plug_ins := [p.name for p in used if p.plug_in and p.name not in present]:
            yield f"apt installs {listed(plug_ins)} only if you name it."


def declared_code(archmap: ArchMap, suite: Suite | None, matches: Sequence[Match]) -> Iterator[str]:
    """One sentence for the packages that serve a GPU in the same way."""
    alike: dict[str, list[str]] = {}
    for match in matches:
        if match.fit:
            alike.setdefault(_how_it_serves(archmap, suite, match), []).append(match.apt_name)
    for how, packages in alike.items():
        yield f"{_subject(packages)} {how}."
    if silent := [match for match in matches if match.fit is None and match.package.is_known]:
        yield (
            f"apt does not say whether {_subject([m.apt_name for m in silent])} code for "
            f"{listed(m.gpu.isa for m in silent)}. After installing, `debgen doctor` does."
        )


def _subject(packages: Sequence[str]) -> str:
    return f"{listed(packages)} {'has' if len(set(packages)) == 1 else 'have'}"


def _how_it_serves(archmap: ArchMap, suite: Suite | None, match: Match) -> str:
    gpu = match.gpu.target
    assert gpu
    near = match.fit is Fit.NEAR
    codes = listed(
        code
        for code in match.targets
        if archmap.fit(code, gpu, suite, override=True, near=near) is match.fit
    )
    if match.fit is Fit.EXACT:
        return f"code for {codes}"
    if match.fit is not Fit.OVERRIDE:
        return f"code for {codes}, which runs on {gpu.processor} with no variable to set"
    how = f"with `export {archmap.override_setting(gpu.processor)}`"
    if archmap.isas[gpu.processor].near and can_serve_near_gpus(archmap, match.package):
        how = f"once `sudo debgen setup` has packed it, or else {how}"
    return f"code for {codes}, which runs on {gpu.processor} {how}"


def usual_code(archmap: ArchMap, suite: Suite | None, gpus: Sequence[Gpu]) -> Iterator[str]:
    """For GPUs of which no package declares anything."""
    for gpu in gpus:
        isa, usual = archmap.isas[gpu.isa or ""], usual_fit(archmap, suite, gpu)
        if suite and usual is Fit.NO:
            yield f"{suite.name} does not usually build for {isa.name}, so expect no code for it."
        elif isa.override and usual in (None, Fit.OVERRIDE):
            yield (
                f"Few libraries have code for {isa.name}. Their code for {isa.override} runs on it "
                f"with `export {archmap.override_setting(isa.name)}`, and in some packed libraries "
                "with no variable."
            )


def other_gpus(choice: Choice) -> Iterator[str]:
    """Before the libraries are installed. Afterwards doctor's answer speaks of every GPU."""
    spare = [gpu for gpu in choice.gpus if gpu.integrated and gpu not in choice.wanted]
    if spare and choice.wanted:
        yield (
            f"No package is chosen for the integrated {listed(spare)}. After installing, "
            "`debgen doctor` says whether programs must be kept from seeing it."
        )


def ruled_out(matches: Sequence[Match], local: bool) -> Iterator[str]:
    if matches:
        remedy = "Run `sudo debgen setup`" if local else "Add the GPU to `sudo debgen setup --gpu`"
        yield (
            f"The marker rules out {listed(match.apt_name for match in matches)}, and apt would "
            f"remove the marker to install that. {remedy}, which renews it."
        )


def sizes(matches: Sequence[Match], setup_command: str | None) -> Iterator[str]:
    """`setup_command` is None on a machine that is set up already."""
    packages = {match.package.name: match.package for match in matches if match.usable}
    fat = [p for p in packages.values() if p.unsplit and p.holds_code and not p.packed]
    if fat:
        remedy = "This machine is set up to shrink such packages as they are installed."
        if setup_command:
            remedy = f"`{setup_command}` shrinks such packages, also after each upgrade."
        yield f"Every GPU's code comes with {listed(map(_with_size, fat))}. {remedy}"
    for package in packages.values():
        chosen = {match.apt_name for match in matches if match.package is package}
        shared = {package.name, names.common(package.name)}
        needed = sum(package.sizes.get(name, 0) for name in chosen | shared)
        if package.groups and needed:
            everything = amount(sum(package.sizes.values()))
            yield f"{package.name} takes {amount(needed)} for these GPUs, {everything} for all."


def _with_size(package: GpuPackage) -> str:
    size = package.sizes[package.name]
    return f"{package.name} ({amount(size)})" if size else package.name
