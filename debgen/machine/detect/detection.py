"""The whole answer of `debgen detect`: reads the system, chooses, and gathers the advice."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.gpu import Survey
from debgen.machine import dpkg, health, installed, marker, runtime, setuprecord
from debgen.machine.apt import Apt, open_apt
from debgen.machine.detect import advice, catalogue
from debgen.machine.detect.advice.situation import listed
from debgen.machine.detect.advice.space import is_slimmed
from debgen.machine.detect.catalogue import Catalogue
from debgen.machine.detect.choice import Choice, Match, base_package, choose, unique
from debgen.machine.detect.package import GpuPackage, is_plain_library


@dataclass(frozen=True)
class Detection:
    choice: Choice
    packages: tuple[str, ...]  # what --quiet prints
    install: tuple[str, ...]  # what to give apt
    advice: tuple[str, ...]
    libraries: tuple[installed.SplitLibrary, ...]
    installed_applications: tuple[str, ...] = ()


def detect(
    archmap: ArchMap,
    survey: Survey,
    packages: Sequence[str],
    *,
    root: str = "/",
    suite: Suite | None = None,
    environment: Mapping[str, str],
    local: bool,
    brief: bool,
) -> Detection:
    """`local`: the GPUs are those of the system at `root`.

    `brief`: advise only on what stands in the way of a package. For libraries, read neither apt's
    lists nor the installed files.
    """
    libraries = installed.split_libraries(root)
    suite = suite or runtime.find_suite(archmap, root)
    found = Catalogue(_without_apt(archmap, packages, libraries, root))
    guessable = all(each.is_known or is_plain_library(each.name) for each in found.packages)
    availability: list[str] = []
    if found.packages and survey.gpus and not (brief and guessable):
        with open_apt(root) as apt:
            found = catalogue.from_apt(archmap, apt, found.packages, follow=bool(packages))
            found = catalogue.with_installed_code(archmap, apt, found, root, suite)
            availability = list(_availability(apt, found))

    in_use = local and bool(libraries)
    choice = choose(archmap, survey, found.packages, suite, need_all=bool(packages), in_use=in_use)
    situation = advice.Situation(archmap, choice, found.packages, suite, environment, local)
    lines = [*filter(None, [survey.doubt]), *survey.notes]
    if choice.wanted:
        lines += availability
    if brief:
        lines += advice.obstacles(situation)
    else:
        situation = _with_setup(situation, root)
        lines += advice.advise(situation)
    lines += health.problems(archmap, choice.gpus, suite, environment, root if local else None)
    names, install = _package_names(found, choice, situation.ruled_out)
    present = _installed_among(found.applications, root)
    return Detection(choice, names, install, unique(lines), libraries, present)


def _installed_among(wanted: Sequence[str], root: str) -> tuple[str, ...]:
    packages = dpkg.packages(root, "|".join(map(re.escape, wanted))) if wanted else []
    return tuple(package.name for package in packages if package.name in wanted)


def _without_apt(
    archmap: ArchMap, asked: Sequence[str], libraries: Sequence[installed.SplitLibrary], root: str
) -> tuple[GpuPackage, ...]:
    """The packages that were asked about, or else the installed ones."""
    split = {library.package: library.as_gpu_package() for library in libraries}
    names = [base_package(archmap, name) for name in asked]
    names = names or [*split, *installed.unsplit_libraries(root)]
    return tuple(split.get(name) or GpuPackage(name) for name in unique(names))


def _with_setup(situation: advice.Situation, root: str) -> advice.Situation:
    record = setuprecord.read(root)
    settings = record.settings if record else None
    return replace(situation, setup=settings, ruled_out=marker.ruled_out_groups(root))


def _availability(apt: Apt, found: Catalogue) -> Iterator[str]:
    for name in (package.name for package in found.packages if not package.is_known):
        if not apt.exists:
            yield f"There is no apt here to tell whether {name} is split, or for which ISAs."
        elif others := apt.other_versions(name):
            yield f"apt does not offer {name}, but it has {listed(others)}."
        else:
            yield (
                f"apt does not offer {name}, so its group packages and their ISAs are unchecked. "
                "Check the name, and run `sudo apt update`."
            )


def _package_names(
    found: Catalogue, choice: Choice, ruled_out: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names for --quiet, and those that it is right to give apt."""
    usable = [match for match in choice.matches if match.usable]
    # What was asked about is of no use if a library that it needs has nothing for these GPUs.
    with_code = {match.package.name for match in usable}
    stuck = {p.needed_by for p in found.packages if p.name not in with_code and not p.optional}
    applications = [name for name in found.applications if usable and name not in stuck]
    split = {package.name for package in found.packages if package.groups}
    names, install = list(applications), list(applications)
    for match in usable:
        package = match.package
        owner = package.needed_by or package.name
        # apt fetches an unsplit dependency anyway, and a group package brings the same group.
        is_implied = package.needed_by and (package.unsplit or owner in split)
        if owner in stuck or (is_implied and not package.plug_in):
            continue
        exists = package.name not in found.absent
        if exists or is_plain_library(package.name):
            names.append(match.group_package)
        if exists and not _would_undo_slimming(match, ruled_out):
            install.append(match.apt_name)
    return unique(names), unique(install)


def _would_undo_slimming(match: Match, ruled_out: Sequence[str]) -> bool:
    if match.package.groups:
        return match.group in ruled_out
    return is_slimmed(match)
