"""Per-ISA kernel and data files, such as rocBLAS's, in built packages."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from debgen.check.build import Build, at, is_fat, is_pack_file, targets_in
from debgen.check.package import Package
from debgen.check.rule import RUNTIME, Hit, Hits, Severity, few, rule
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_SUFFIXES, kernel_directory
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs import coverage, requirements

# Stands for a group's own directory, so that the groups' kernel directories compare.
_GROUP = "\0"
_NO_DATA: tuple[str, Severity] = ("no data file for {}", "warning")


def _libraries(build: Build) -> Iterator[dict[Package, str]]:
    """The packages whose files make up each library, with the group packages' suffixes."""
    for split in build.splits:
        # Under packs, the index that all ISAs share and the files that links need are in -common.
        if split.has_packs and split.lacks_common:
            continue
        group_packages = {part.package: part.suffix for part in split.group_packages}
        yield group_packages | ({split.common: ""} if split.common else {})
    in_splits = {package for split in build.splits for package in split.packages}
    for package in build.packages:
        if package not in in_splits and not package.is_debug:
            yield {package: ""}


def _pooled(library: Mapping[Package, str]) -> list[Member]:
    """Its files, but for linked ones and packs, as if in one package. So a directory that one
    group package lacks altogether is still known from the others."""
    members = []
    for package, suffix in library.items():
        for member in package.members:
            if not (is_fat(member) or is_pack_file(member)):
                path = member.path.replace(f"/{suffix}/", f"/{_GROUP}/", 1)
                members.append(replace(member, path=path))
    return members


def _gpus_of(archmap: ArchMap, target: Target) -> list[Target]:
    """Kernel files are tuned for single ISAs, also where the linked code is generic."""
    return [target, *(Target(isa, target.features) for isa in archmap.members(target.processor))]


def _lack_of_kernels(
    archmap: ArchMap, unit: requirements.Unit, target: Target, links: set[str]
) -> tuple[str, Severity] | None:
    """What a kernel directory lacks for a target, with {} for the target."""
    answers = [coverage.answer(archmap, [unit], gpu) for gpu in _gpus_of(archmap, target)]
    if working := [answer for answer in answers if answer.fit]:
        if working[0].needs_xnack:
            return "the kernel files for {} load only with HSA_XNACK=1", "warning"
        return None
    gap = answers[0].gaps[0]
    if gap.defects and not any(defect.path in links for defect in gap.defects):
        return None  # isa-data-empty and gpu-code-damaged name the file.
    if gap.defects or archmap.best_fit(gap.targets, target):
        return f"for {{}}: {gap.cause}", "error"
    return "no code file for {}", "error"


def _lacks(
    archmap: ArchMap, members: list[Member], promised: Iterable[Target]
) -> dict[tuple[str, str, Severity], list[Target]]:
    """The targets that something is missing for, by directory, message and severity."""
    units = [unit for unit in requirements.units(archmap, members) if unit.kinds]
    links = {member.path for member in members if member.kind != "file"}
    data: dict[str, set[Target]] = {}
    for member in members:
        if member.named_target and not member.path.endswith(CODE_SUFFIXES):
            data.setdefault(kernel_directory(member.path), set()).add(member.named_target)

    lacks: dict[tuple[str, str, Severity], list[Target]] = {}
    for target in promised:
        found = {}
        for directory, targets in data.items():
            if not any(archmap.best_fit(targets, gpu) for gpu in _gpus_of(archmap, target)):
                found[directory] = _NO_DATA
        for unit in units:
            if lack := _lack_of_kernels(archmap, unit, target, links):
                found[unit.path] = lack
        for directory, (message, severity) in found.items():
            lacks.setdefault((directory, message, severity), []).append(target)
    return lacks


@rule(
    "isa-data-missing", "error", Build, RUNTIME,
    fix="Check that the kernel generator gets the ISA list, and that the install list matches its "
    "files for every ISA.",
)  # fmt: skip
def isa_data_missing(build: Build) -> Hits:
    """Libraries such as rocBLAS load kernels and their index from files that are named after the
    GPU's ISA. Other ISAs have such files here and this one lacks them, so the library aborts on
    that GPU or returns success without computing. It is a warning where only other data is missing,
    such as a tuning database, and where the files that are left load only with `HSA_XNACK=1`."""
    yield from (split.skip for split in build.splits if split.is_partial)
    for library in _libraries(build):
        members = _pooled(library)
        for package, suffix in library.items():
            promised = package.declared
            if not promised and (suffix or len(library) == 1):
                promised = targets_in(filter(is_fat, package.members))
            elif (split := build.split_of(package)) and package is split.common:
                promised = split.common_targets
            for (path, message, severity), gpus in _lacks(build.archmap, members, promised).items():
                place = package.origin.at(path.replace(_GROUP, suffix))
                yield Hit(place, message.replace("{}", few(gpus, 20), 1), severity)


@rule(
    "isa-data-empty", "error", Build, RUNTIME, fix="Look in the build log for the step that failed."
)
def isa_data_empty(build: Build) -> Hits:
    """A per-ISA file has no contents, as when a kernel generator fails and the build goes on."""
    for package, member in build.files():
        if member.named_target and member.kind == "file" and not member.size:
            yield Hit(at(package, member), f"the file for {member.named_target} is empty")


@rule(
    "isa-data-stripped", "warning", Build, RUNTIME,
    fix="Pass `--exclude=.hsaco --exclude=.co` to `dh_strip`.",
)  # fmt: skip
def isa_data_stripped(build: Build) -> Hits:
    """A kernel file has no symbol table, which is what `dh_strip` leaves. Depending on the version
    of strip, such a file no longer loads; where that can be seen, it is `gpu-code-damaged`."""
    for package, member in build.files():
        codes = [entry.code for bundle in member.bundles for entry in bundle.entries if entry.code]
        if not (is_fat(member) or member.pack) and any(
            code.stripped and not code.damage for code in codes
        ):
            yield Hit(at(package, member), "it has no symbol table")
