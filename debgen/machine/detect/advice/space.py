"""What the GPU code takes on disk, and how to keep less of it."""

from collections.abc import Iterator

from debgen.base import names
from debgen.base.wording import amount
from debgen.machine.detect.advice.situation import Situation, listed
from debgen.machine.detect.choice import Match
from debgen.machine.detect.package import GpuPackage, is_known_to_hold_code


def space(s: Situation) -> Iterator[str]:
    if s.choice.status == "unsupported":
        return
    usable = [match for match in s.choice.matches if match.usable]
    unsplit = {match.package.name: match for match in usable if match.package.unsplit}
    whole = [match for match in unsplit.values() if not is_slimmed(match) and _has_code(match)]
    if slimmed := [match for match in unsplit.values() if is_slimmed(match)]:
        yield f"Slimmed already: {listed(map(_with_size, slimmed))}."
    if whole:
        yield (
            f"apt offers no group packages of {listed(map(_with_size, whole))}, only the unsplit "
            f"package with every GPU's code. {_how_to_slim(s, whole)}"
        )
    for package in s.packages:
        chosen = {match.apt_name for match in usable if match.package is package}
        if package.groups and chosen and (sentence := _saving(package, chosen)):
            yield sentence


def is_slimmed(match: Match) -> bool:
    code = match.installed
    return code is not None and (code.slimmed_by_setup or code.package.endswith(names.SLIM_SUFFIX))


def _has_code(match: Match) -> bool:
    if match.installed and match.installed.units is not None:
        return bool(match.installed.units)
    return is_known_to_hold_code(match.package)


def _with_size(match: Match) -> str:
    code = match.installed
    name = code.package if code else match.apt_name
    size = (code.size if code else 0) or match.package.sizes.get(match.apt_name)
    return f"{name} ({amount(size)})" if size else name


def _how_to_slim(s: Situation, whole: list[Match]) -> str:
    if s.setup and s.local and not any(match.installed for match in whole):
        return "This machine is set up to slim such packages as they are installed."
    whose = "this machine's" if s.local else "these GPUs'"
    return f"`{s.setup_command()}` keeps only {whose}, also through upgrades."


def _saving(package: GpuPackage, chosen: set[str]) -> str | None:
    shared = package.sizes.get(names.common(package.name), 0)
    needed = shared + sum(package.sizes.get(name, 0) for name in chosen)
    everything = sum(package.sizes.values())
    if not needed:
        return None
    return f"{package.name} takes {amount(needed)} for these GPUs, {amount(everything)} for all."
