"""The whole answer of `debgen detect`: reads the system, chooses, and gathers the advice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from debgen.base import names
from debgen.base.wording import unique
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.gpu import Survey
from debgen.machine import dpkg, health, marker, runtime, setuprecord
from debgen.machine.apt import open_apt
from debgen.machine.detect import catalogue, remarks
from debgen.machine.detect.catalogue import Catalogue, GpuPackage
from debgen.machine.detect.choice import Choice, Match, base_package, choose, usual_fit
from debgen.machine.doctor.advice import Advice, advise
from debgen.machine.doctor.fixes import setup_for


@dataclass(frozen=True)
class Question:
    archmap: ArchMap
    survey: Survey
    packages: Sequence[str]  # none for the installed ones
    root: str
    suite: Suite | None
    environment: Mapping[str, str]
    local: bool  # the GPUs are those of the system at `root`
    brief: bool  # advise only on what stands in the way of a package, and read no library


@dataclass(frozen=True)
class Detection:
    choice: Choice
    catalogue: Catalogue
    applications: tuple[str, ...]  # those asked about that can use these GPUs
    to_name: tuple[Match, ...]  # what apt must be given beside them
    ruled_out: tuple[Match, ...]  # those of them that the marker conflicts with
    present: frozenset[str]  # the names of what is installed
    sizes: Mapping[str, int]  # of the installed libraries
    advice: tuple[str, ...] = ()

    @property
    def apt_names(self) -> tuple[str, ...]:
        """What apt can install or, for a name that it does not know, NAME-GROUP."""
        return unique([*self.applications, *(match.apt_name for match in self.to_name)])

    @property
    def install(self) -> tuple[str, ...]:
        """Without the names that apt would refuse, or would remove the marker for."""
        absent = [m for m in self.to_name if m.package.name in self.catalogue.absent]
        unfit = {match.apt_name for match in (*absent, *self.ruled_out)}
        return tuple(name for name in self.apt_names if name not in unfit)


def detect(question: Question) -> Detection:
    archmap, survey, root = question.archmap, question.survey, question.root
    on_disk = catalogue.installed_packages(root)
    question = replace(question, suite=question.suite or runtime.find_suite(archmap, root))
    found, of_unknown_names = _look_up(question, on_disk)
    choice = choose(
        archmap, survey, found.packages, question.suite,
        need_all=bool(question.packages), in_use=question.local and bool(on_disk),
    )  # fmt: skip
    present = frozenset(package.name for package in dpkg.packages(root))
    of_files = _ask_doctor(question, choice, found, present)
    if choice.status in ("ok", "mixed") and _was_never_built(question, choice, of_files):
        matches = tuple(replace(match, fit=Fit.NO) for match in choice.matches)
        choice = replace(choice, status="unsupported", matches=matches)

    applications, to_name = _what_to_name(found, choice)
    of_groups = [match for match in to_name if match.apt_name != match.package.name]
    in_force = marker.installed_marker(archmap, root)
    ruled_out = tuple(match for match in of_groups if in_force and match.group not in in_force.kept)
    detection = Detection(choice, found, applications, to_name, ruled_out, present, of_files.sizes)
    lines = [*filter(None, [survey.doubt]), *survey.notes]
    lines += of_unknown_names if choice.wanted else []
    lines += remarks.gpus_without_group(archmap, choice.gpus)
    lines += remarks.disguises(archmap, choice.gpus)
    lines += remarks.lacks(choice.matches)
    lines += remarks.ruled_out(ruled_out, question.local)
    lines += of_files.sentences
    if not question.brief:
        lines += _before_installing(question, detection)
    system = root if question.local and not question.brief else None
    lines += health.problems(archmap, choice.gpus, question.suite, question.environment, system)
    return replace(detection, advice=unique(lines))


def _look_up(question: Question, on_disk: Mapping[str, GpuPackage]) -> tuple[Catalogue, list[str]]:
    """The packages that were asked about, or else the installed ones; and what apt lacks."""
    archmap = question.archmap
    asked = []
    for name in [base_package(archmap, name) for name in question.packages] or on_disk:
        # An earlier `debgen slim` made such a package, to stand in for the one that was named.
        asked.append(on_disk.get(names.slim(name)) or on_disk.get(name) or GpuPackage(name))
    if not (asked and question.survey.gpus):
        return Catalogue(()), []
    with open_apt(question.root) as apt:
        found = catalogue.from_apt(archmap, apt, asked, follow=bool(question.packages))
        return found, list(remarks.unknown_packages(apt, found))


def _ask_doctor(
    question: Question, choice: Choice, found: Catalogue, present: frozenset[str]
) -> Advice:
    libraries = [p.name for p in found.packages if present & {p.name, names.common(p.name)}]
    if question.brief or not libraries:
        return Advice()
    return advise(
        question.archmap, question.root, choice.gpus, question.environment, question.suite,
        local=question.local, only=libraries,
    )  # fmt: skip


def _was_never_built(question: Question, choice: Choice, of_files: Advice) -> bool:
    """Whether every library declares nothing, fails, and is of a suite that lacks the ISA."""
    return bool(choice.matches) and all(
        match.fit is None
        and (match.package.name, match.gpu.isa) in of_files.lacking
        and usual_fit(question.archmap, question.suite, match.gpu) is Fit.NO
        for match in choice.matches
    )


def _what_to_name(found: Catalogue, choice: Choice) -> tuple[tuple[str, ...], tuple[Match, ...]]:
    usable = [match for match in choice.matches if match.usable]
    # What was asked about is of no use if a library that it needs has nothing for these GPUs.
    with_code = {match.package.name for match in usable}
    stuck = {p.needed_by for p in found.packages if p.name not in with_code and not p.optional}
    split = {package.name for package in found.packages if package.groups}
    to_name = []
    for match in usable:
        package = match.package
        owner = package.needed_by or package.name
        # apt fetches an unsplit dependency anyway, and a group package brings the same group.
        is_implied = package.needed_by and (package.unsplit or owner in split)
        if owner not in stuck and (package.plug_in or not is_implied):
            to_name.append(match)
    applications = [name for name in found.applications if choice.wanted and name not in stuck]
    return tuple(applications), tuple(to_name)


def _before_installing(question: Question, found: Detection) -> Iterator[str]:
    """What can be said of the packages that doctor has not judged."""
    archmap, suite, choice = question.archmap, question.suite, found.choice
    matches = [match for match in choice.matches if match.package.name not in found.sizes]
    yield from remarks.dependencies(found.catalogue.packages, found.present)
    yield from remarks.declared_code(archmap, suite, matches)
    undeclared = [match.gpu for match in matches if match.fit is None]
    yield from remarks.usual_code(archmap, suite, undeclared if choice.matches else choice.wanted)
    if not found.sizes:
        yield from remarks.other_gpus(choice)
    if choice.status != "unsupported":
        yield from remarks.sizes(matches, _setup_command(question, choice))


def _setup_command(question: Question, choice: Choice) -> str | None:
    """None if the system is set up for these GPUs already."""
    record = setuprecord.read(question.root)
    isas = [gpu.isa for gpu in choice.gpus if gpu.isa]
    if record and (question.local or record.settings.isas(question.archmap).issuperset(isas)):
        return None
    kept = record.settings if record else setuprecord.SetupSettings()
    return str(setup_for(question.archmap, kept, list(map(Target, isas)), detected=question.local))
