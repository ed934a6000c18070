"""Whether there is really code for each GPU that gets a package, and what that code needs."""

from collections.abc import Iterator

from debgen.formats.target_id import Target
from debgen.gpus.archmap import OVERRIDE, Fit
from debgen.gpus.gpu import Gpu
from debgen.gpus.needs import coverage
from debgen.machine.detect.advice.situation import Situation, has_or_have, listed
from debgen.machine.detect.choice import Match, installed_coverage


def code(s: Situation) -> Iterator[str]:
    yield from _dependencies(s)
    if codeless := [m.apt_name for m in s.choice.matches if _holds_no_code(m)]:
        yield f"As installed, {has_or_have(codeless)} no GPU code."
    silent = [m for m in s.choice.matches if m.fit is None and m.package.is_known]
    if silent := [match for match in silent if not _holds_no_code(match)]:
        yield (
            f"apt does not say whether {has_or_have(m.apt_name for m in silent)} code for "
            f"{listed(m.gpu.isa for m in silent)}; `debgen inspect` on the .deb does."
        )
    for gpu in s.choice.wanted:
        matches = [match for match in s.choice.matches if match.gpu is gpu]
        yield from _known(s, gpu, matches)
        if not s.packages or any(m.usable and m.fit is None for m in matches):
            yield from _undeclared(s, gpu)
    yield from _not_installed(s)


def _dependencies(s: Situation) -> Iterator[str]:
    for user in dict.fromkeys(package.needed_by for package in s.packages if package.needed_by):
        used = [package for package in s.packages if package.needed_by == user]
        yield f"{user} uses GPU code from {listed(package.name for package in used)}."
        if plug_ins := [p.name for p in used if p.plug_in and not p.installed]:
            yield f"apt installs {listed(plug_ins)} only if you name it."


def _holds_no_code(match: Match) -> bool:
    """A wrapper such as hipFFT declares the ISAs of the library behind it."""
    return match.installed is not None and match.installed.units == ()


def _known(s: Situation, gpu: Gpu, matches: list[Match]) -> Iterator[str]:
    """One sentence for the packages that serve the GPU with the same code."""
    alike: dict[tuple[Fit, str], list[str]] = {}
    for match in matches:
        if match.fit and match.installed_fit is not Fit.NO and not _holds_no_code(match):
            name = match.installed.package if match.installed else match.apt_name
            alike.setdefault((match.fit, _code_in_use(s, match)), []).append(name)
    for (fit, codes), packages in alike.items():
        subject = has_or_have(packages)
        if fit is Fit.OVERRIDE:
            setting = s.archmap.override_setting(gpu.isa or "")
            done = setting == f"{OVERRIDE}={s.environment.get(OVERRIDE)}"
            how = f"{setting}, which you have set" if done else f"`export {setting}`"
            yield f"{subject} no code for {gpu.isa}. Code for {codes} is known to work with {how}."
        elif fit is Fit.FALLBACK and s.suite:
            yield f"{subject} code for {codes}, which {s.suite.name}'s runtime runs on {gpu.isa}."
        elif fit is Fit.GENERIC:
            yield f"{subject} code for {codes}, which runs on {gpu.isa}."
        else:
            yield f"{subject} code for {codes}."


def _code_in_use(s: Situation, match: Match) -> str:
    if match.installed and match.installed_fit:
        found = installed_coverage(s.archmap, s.suite, match.installed, match.gpu)
        condition = f", only with {coverage.setting(found.needs)}" if found.needs else ""
        return listed(coverage.in_order(s.archmap, found.uses)) + condition
    gpu = Target(match.gpu.isa or "", match.gpu.features)
    fits = {code: s.archmap.fit(code, gpu, s.suite, override=True) for code in match.targets or ()}
    return listed(code for code, fit in fits.items() if fit is match.fit)


def _undeclared(s: Situation, gpu: Gpu) -> Iterator[str]:
    isa = s.archmap.isas[gpu.isa or ""]
    usual = s.usual_fit(gpu)
    if s.suite and usual is Fit.NO:
        yield f"{s.suite.name} does not usually build for {isa.name}, so expect no code for it."
    elif isa.override and usual is not Fit.EXACT:
        setting = s.archmap.override_setting(isa.name)
        if s.suite and usual is Fit.FALLBACK:
            yield (
                f"{s.suite.name}'s runtime runs {isa.override} code on {isa.name} by itself; "
                f"other runtimes need {setting}."
            )
        else:
            yield (
                f"If a library has no code for {isa.name}, its code for {isa.override} is known "
                f"to work with `export {setting}`."
            )


def _not_installed(s: Situation) -> Iterator[str]:
    """For a split package that lacks this GPU's group."""
    absent = [m for m in s.choice.matches if m.usable and m.package.groups and not m.installed]
    if barred := [match for match in absent if match.group in s.ruled_out]:
        yield (
            f"The marker rules out {listed(m.apt_name for m in barred)}, and apt would remove the "
            f"marker to install that. `{s.setup_command()}` renews it and installs the code."
        )
    for match in absent:
        if match.package.installed:
            yield (
                f"{match.apt_name} is not installed, so a program stops with an error when it "
                f"uses {match.package.name} on {match.gpu}."
            )
