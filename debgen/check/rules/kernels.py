"""Per-ISA kernel and data files, such as rocBLAS's, in built packages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from debgen.base.wording import few
from debgen.check.build import Build, is_fat, targets_in
from debgen.check.package import Package
from debgen.check.rule import RUNTIME, Hit, Hits, Severity, Skip, rule
from debgen.check.rules.dependencies import certain_dependencies
from debgen.formats.listing import Listing
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.formats.targets import CODE_SUFFIXES, kernel_directory
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.needs import coverage, requirements, tensile
from debgen.gpus.needs.unit import Defect, Unit, kernel_file_fault, states


class _Lack(NamedTuple):
    path: str
    message: str  # with {} for the targets
    severity: Severity = "error"


class _Library:
    """The packages whose files make up a library: a split, or one with the data that it needs."""

    def __init__(self, build: Build, packages: Sequence[Package]) -> None:
        self.archmap = build.archmap
        self.packages = packages
        wanted = {name for package in packages for name in certain_dependencies(build, package)}
        self.holders = {m.path: package for package, m in build.files if package in packages}
        self.members = [member for package, member in build.files if package in packages]
        beside = [m for p, m in build.files if p.name in wanted and p not in packages]

        own = set(self.holders)
        units = requirements.units(self.archmap, self.members + beside, complete=True)
        self.units: list[Unit] = []  # its kernel directories
        self.lost: list[Unit] = []  # what is missing for every GPU alike
        for unit in units:
            is_own = unit.reader in own if unit.reader else not own.isdisjoint(unit.files)
            if is_own and any(defect.target is None for defect in unit.defects):
                self.lost.append(unit)
            elif is_own and unit.is_directory:
                self.units.append(unit)
        self._linked_code = targets_in(filter(is_fat, self.members))
        self._listing = Listing(self.members)

    def _has_its_own_tag(self, defect: Defect) -> bool:
        """Whether isa-data-empty, gpu-code-damaged or pack-missing reports this file already."""
        file = self._listing.file(defect.path)
        if file is None:
            return package_of_stored(defect.elsewhere) in {each.name for each in self.packages}
        return bool(file.error or kernel_file_fault(self.archmap, file))

    def lacks(self, target: Target) -> Iterator[_Lack]:
        # Kernel files are tuned for single ISAs, also where the linked code is generic.
        gpus = [Target(isa, target.features) for isa in self.archmap.members(target.processor)]
        for unit in self.units:
            if lack := self._lack(unit, gpus):
                yield lack
        for directory, targets in _other_data(self.members, self.units).items():
            if not any(self.archmap.best_fit(targets, gpu) for gpu in gpus):
                yield _Lack(directory, "no data file for {}", "warning")

    def _lack(self, unit: Unit, gpus: Sequence[Target]) -> _Lack | None:
        answers = [coverage.answer(self.archmap, [unit], gpu) for gpu in gpus]
        if served := next((answer for answer in answers if answer.fit), None):
            return self._lack_in_one_mode(unit, served)
        gap = answers[0].gaps[0]
        defects = [defect for defect in gap.defects if not self._has_its_own_tag(defect)]
        if defects:
            return _Lack(unit.path, f"for {{}}: {coverage.first_defect(unit, defects)}")
        return None if gap.defects or unit.optional else _Lack(unit.path, "no code file for {}")

    def _lack_in_one_mode(self, unit: Unit, answer: coverage.Answer) -> _Lack | None:
        """Files that need one xnack or sramecc mode are enough if the linked code needs it too."""
        for state in states(self.archmap, answer.gpu):
            runs = not self._linked_code or self.archmap.best_fit(self._linked_code, state)
            if runs and not coverage.answer(self.archmap, [unit], state).fit:
                message = (
                    f"the kernel files for {{}} load only with {coverage.setting(answer.needs)}"
                )
                return _Lack(unit.path, message, "error" if answer.needs_xnack else "warning")
        return None


def _other_data(members: Sequence[Member], units: Sequence[Unit]) -> dict[str, set[Target]]:
    """By directory, the targets of per-ISA files that no GPU needs, such as tuning databases."""
    judged = {path for unit in units for path in unit.files}
    data = defaultdict(set)
    for member in members:
        is_stored = member.pack or package_of_stored(member.path)
        is_data = not (is_stored or member.path.endswith(CODE_SUFFIXES))
        is_judged = member.path in judged or tensile.directory_of(member.path)
        if member.named_target and is_data and not is_judged:
            data[kernel_directory(member.path)].add(member.named_target)
    return data


def _libraries(build: Build) -> Iterator[_Library]:
    for split in build.splits:
        if not split.has_packs:  # Each group's package of a split by hand stands alone.
            yield from (_Library(build, [package]) for package in split.packages)
        elif not split.lacks_common:
            yield _Library(build, split.packages)
    for package in build.packages:
        if not (build.split_of(package) or package.is_debug):
            yield _Library(build, [package])


def _promised(build: Build, library: _Library, package: Package) -> tuple[Target, ...]:
    """The ISAs that this package answers for."""
    split = build.split_of(package)
    if split and package in (split.meta, split.common):
        return split.common_targets if package is (split.common or split.meta) else ()
    if package.declared:
        return package.declared
    defects = [defect for unit in library.units for defect in unit.defects]
    targets = list(targets_in(filter(is_fat, package.members)))
    if not targets and len(library.packages) == 1:
        # hipBLASLt has no code of its own, so its files are all that tells.
        named = [target for unit in library.units for target in unit.targets]
        named += [defect.target for defect in defects if defect.target]
        targets = coverage.in_order(build.archmap, {Target(each.processor) for each in named})
    left_out = {
        each.target.processor for each in defects if each.target and each.kind == "left-out"
    }
    return tuple(target for target in targets if target.processor not in left_out)


def _parts_not_given(build: Build, package: Package) -> list[str]:
    """A package that it needs at its own version is of the same build, and may hold its kernels."""
    given = {each.name for each in build.packages}
    tied = [r.name for r in package.related("Depends") if r.version == package.version]
    return [] if build.split_of(package) else [name for name in tied if name not in given]


@rule(
    "isa-data-missing", "error", Build, RUNTIME,
    fix="Check that the kernel generator gets the ISA list, and that the install list matches its "
    "files for every ISA, and the files that all ISAs share.",
)  # fmt: skip
def isa_data_missing(build: Build) -> Hits:
    """Libraries such as rocBLAS load kernels and their index from files that are named after the
    GPU's ISA. One that the library or its index asks for is not where the library looks, so the
    library aborts on that GPU or returns success without computing. It is a warning where only
    other data is missing, such as a tuning database, where the files fail only with `HSA_XNACK=1`,
    and for a link to the library that has no kernel files beside it."""
    yield from build.partial()
    for library in _libraries(build):
        absent = _parts_not_given(build, library.packages[0])
        if absent and (library.units or library.lost):
            yield Skip(f"{few(absent)} may hold kernel files, and was not given")
            continue
        yield from _faults_for_every_gpu(library)
        for package in library.packages:
            lacks = defaultdict(list)
            for target in _promised(build, library, package):
                for lack in library.lacks(target):
                    lacks[lack].append(target)
            for lack, gpus in lacks.items():
                message = lack.message.replace("{}", few(gpus, 20), 1)
                yield Hit(package.origin.at(lack.path), message, lack.severity)


def _faults_for_every_gpu(library: _Library) -> Hits:
    for unit in (*library.units, *library.lost):
        holder = library.holders.get(unit.reader or "", library.packages[0])
        for defect in unit.defects:
            if defect.target is None:
                yield Hit(holder.origin.at(defect.path), defect.cause)
        for path, cause in unit.warnings:
            yield Hit(library.holders.get(path, holder).origin.at(path), cause, "warning")


@rule(
    "isa-data-empty", "error", Build, RUNTIME, fix="Look in the build log for the step that failed."
)
def isa_data_empty(build: Build) -> Hits:
    """A per-ISA file has no contents, as when a kernel generator fails and the build goes on."""
    for package, member in build.files:
        if member.named_target and member.kind == "file" and not member.size:
            yield Hit(package.at(member), f"the file for {member.named_target} is empty")


@rule(
    "isa-data-stripped", "warning", Build, RUNTIME,
    fix="Pass `--exclude=.hsaco --exclude=.co` to `dh_strip`.",
)  # fmt: skip
def isa_data_stripped(build: Build) -> Hits:
    """A kernel file has no symbol table, which is what `dh_strip` leaves. Depending on the version
    of strip, such a file no longer loads; where that can be seen, it is `gpu-code-damaged`."""
    for package, member in build.files:
        codes = [entry.code for bundle in member.bundles for entry in bundle.entries if entry.code]
        is_stripped = any(code.stripped and not code.damage for code in codes)
        if is_stripped and not (is_fat(member) or member.pack):
            yield Hit(package.at(member), "it has no symbol table")
