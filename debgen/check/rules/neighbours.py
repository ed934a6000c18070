"""A library's ISAs beside those of its dependencies and of its previous version."""

import re
from collections.abc import Iterable, Iterator

from debgen.base.names import GPU_FIELD
from debgen.base.wording import MISSING_CODE_SYMPTOM, few, unique
from debgen.check.build import supported_targets
from debgen.check.package import Package
from debgen.check.rule import RUNTIME, Hit, Hits, Skip, policy, rule
from debgen.check.source import Source
from debgen.check.split import group_package_name
from debgen.check.subject import GpuSupport, Packages
from debgen.formats.target_id import Target


def _lacking(subject: Packages, wanted: Iterable[Target], codes: Iterable[Target]) -> list[str]:
    """The GPUs that `wanted` serves and `codes` does not. Of a generic target's members, those that
    the runtime does not serve with it are left out."""
    archmap, codes = subject.archmap, list(codes)
    suite = archmap.find_suite(subject.distribution)
    loadable = {name for s in ([suite] if suite else archmap.suites.values()) for name in s.loads}
    gpus = []
    for target in wanted:
        for isa in archmap.members(target.processor):
            gpu = Target(isa, target.features)
            if isa == target.processor or (isa in loadable and archmap.fit(target, gpu, suite)):
                gpus.append(gpu)
    return [str(gpu) for gpu in gpus if not archmap.best_fit(codes, gpu, suite)]


def _dependencies(subject: Packages, library: GpuSupport) -> Iterator[Package | Skip]:
    """The libraries of other sources that this one needs. A source reaches them through -dev."""
    split = subject.split_of(library.package)
    owners = split.packages if split else [library.package]
    clauses = [clause for owner in owners for clause in owner.clauses("Depends")]
    if isinstance(subject, Source):
        clauses += subject.build_dependencies
    known = {package.name: package for package in subject.others}
    try:
        known = {p.name: p for p in subject.archive.exact().records} | known
    except Skip as reason:
        yield reason
    needed = [clause.names[0] for clause in clauses]
    for dev in [known[name] for name in needed if name.endswith("-dev") and name in known]:
        linked = map(known.get, dev.related_names("Depends"))
        needed += [package.name for package in linked if package and package.source == dev.source]
    # A group package stands for its library, whose metapackage lists the ISAs of all.
    bases = [parts[0] if (parts := group_package_name(n, subject.archmap)) else n for n in needed]
    own = {package.name for package in subject.packages}
    for package in filter(None, map(known.get, unique(bases))):
        if package.name in own or package.source == subject.name or package.name.endswith("-dev"):
            continue
        if supported_targets(package):
            yield package
        elif not package.members and _links_hip(package):
            yield Skip(f"{package.name} has no {GPU_FIELD}; name its .deb too")


def _links_hip(package: Package) -> bool:
    return any(re.match(r"libamdhip64-\d", r.name) for r in package.related("Depends"))


@rule(
    "dependency-lacks-isa", "warning", Packages, policy("3.5"), RUNTIME,
    fix="Have the ISA added to that library first, or drop it here.",
    symptom=MISSING_CODE_SYMPTOM,
)  # fmt: skip
def dependency_lacks_isa(subject: Packages) -> Hits:
    """A library that this one needs has no code for one of its GPUs, so the package installs there
    and fails at the first call into that library. A generic target counts for all its members; if
    the dependency serves only some members of one, this is info."""
    for library in (found for found in subject.gpu_support() if not found.may_shrink):
        for dependency in _dependencies(subject, library):
            if isinstance(dependency, Skip):
                yield dependency
                continue
            unserved: list[Target] = []
            unserved_members: list[str] = []
            for target in library.targets:
                gpus = _lacking(subject, [target], supported_targets(dependency))
                all_its_gpus = _lacking(subject, [target], codes=())
                if gpus and gpus == all_its_gpus:
                    unserved.append(target)
                else:
                    unserved_members += gpus
            what = f"{dependency.name} {dependency.version} has no code for"
            if unserved:
                yield Hit(library.place, f"{what} {few(unserved, 20)}")
            if unserved_members:
                message = f"{what} {few(unserved_members, 20)}, of our generic targets"
                yield Hit(library.place, message, "info")


@rule(
    "isa-dropped", "error", Packages, RUNTIME,
    fix="Put the ISA back. If it is dropped on purpose, say so in `NEWS.Debian` and override this.",
    symptom=MISSING_CODE_SYMPTOM,
)  # fmt: skip
def isa_dropped(subject: Packages) -> Hits:
    """The previous version had code for a GPU that no package serves now, so an upgrade breaks
    machines that work today. The previous version is an older `.deb` on the same command line, or
    else the archive's, going by its `X-ROCm-GPU-Architecture`."""
    for library in subject.gpu_support():
        split = subject.split_of(library.package)
        if split and not split.meta:
            yield from subject.partial()
            continue
        old = subject.previous(library.package.name)
        if old is None:
            continue
        if supported_targets(old) or old.members:
            if lost := _lacking(subject, supported_targets(old), library.targets):
                yield Hit(library.place, f"{old.name} {old.version} had code for {few(lost, 20)}")
        elif old.source_version == library.package.source_version:
            yield Skip("this version is in the archive already; name an earlier .deb too")
        else:
            yield Skip(f"{old.name} {old.version} has no {GPU_FIELD}; name its .deb too")
