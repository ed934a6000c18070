"""The relations that hold a split together, in debian/control and in built packages alike."""

import statistics
from collections.abc import Iterator
from itertools import product

from debgen.base import names
from debgen.base.relations import Clause, Relation
from debgen.base.wording import few
from debgen.check.build import Build
from debgen.check.package import DEPENDS, Package, older
from debgen.check.rule import DESIGN, Hit, Hits, Skip, policy, rule
from debgen.check.source import Source
from debgen.check.split import SplitPackages, group_package_name
from debgen.check.subject import Packages
from debgen.source import changelog
from debgen.source.architectures import WITH_HIP

_REGENERATE = "In a split made by debgen, run `debgen generate`."


def _missing(subject: Packages, package: Package, field: str, wanted: list[str]) -> Hits:
    """Report what a field lacks, unless a substvar may yet bring it."""
    if not (wanted and package.has_substvar(field)):
        yield from (Hit(package.place(field), f'{package.name} needs "{w}"') for w in wanted)
    elif all((p.name, p.version) != (package.name, package.version) for p in subject.others):
        yield Skip(f"substvars fill the relations of {package.name}; check the built packages")


def _for_the_archive(subject: Packages) -> list[SplitPackages]:
    """convert lays its packages out in another way, and nobody edits their relations."""
    return [split for split in subject.splits if not split.first.is_converted]


@rule(
    "variant-provides-wrong", "error", Packages, policy("7.5"), DESIGN,
    fix=f"Write `Provides: libfoo0 (= ${{binary:Version}}), amdgpu-code-GROUP`. {_REGENERATE}",
)  # fmt: skip
def group_package_provides_wrong(subject: Packages) -> Hits:
    """One group package alone must satisfy whatever depends on the library, and only a versioned
    Provides satisfies a versioned dependency. `amdgpu-code-GROUP` is how a machine's marker package
    keeps out the group packages that it has no GPU for."""
    for split in _for_the_archive(subject):
        for part in split.group_packages:
            package, code = part.package, names.code(part.suffix)
            wanted = [Relation(split.base, "=", package.same_version)]
            wanted += [Relation(code)] if part.group else []
            lacking = [str(r) for r in wanted if r not in package.related("Provides")]
            yield from _missing(subject, package, "Provides", lacking)
            for name in package.related_names("Provides"):
                if name != code and (names.is_virtual(name) or name == names.meta(split.base)):
                    yield Hit(package.place("Provides"), f"{package.name} must not provide {name}")
        if split.common and split.base in split.common.related_names("Provides"):
            message = f"{split.common.name} must not provide {split.base}"
            yield Hit(split.common.place("Provides"), message)


@rule(
    "variant-lacks-common", "error", Packages, policy("3.5"), DESIGN,
    fix=f"Write `Depends: libfoo0-common (= ${{binary:Version}})`. {_REGENERATE}",
)  # fmt: skip
def group_package_lacks_common(subject: Packages) -> Hits:
    """The `-common` package holds the files that all group packages share, the library itself among
    them. A group package is of no use without it, or with another version."""
    for split in _for_the_archive(subject):
        common = names.common(split.base)
        if split.lacks_common and isinstance(subject, Source) and split.group_packages:
            yield Hit(split.first.place(), f"there is no package {common}")
        for package in (part.package for part in split.group_packages):
            if not (split.common or common in package.related_names(*DEPENDS)):
                continue  # A split made by hand may have no shared files.
            versions = [package.same_version]
            if split.common and split.common.get("Architecture") == "all":
                versions = [] if package.built else ["${source:Version}"]
                versions.append(split.common.same_version)
            accepted = [Clause.of(Relation(common, "=", version)) for version in versions]
            if any(clause in package.clauses(*DEPENDS) for clause in accepted):
                continue
            # debgen's own substvar holds other libraries' group packages, never -common.
            if "${debgen:" in package.get("Depends"):
                yield Hit(package.place("Depends"), f'{package.name} needs "{accepted[0]}"')
            else:
                yield from _missing(subject, package, "Depends", [str(accepted[0])])


def _bounds(split: SplitPackages) -> dict[Package, str]:
    """The VERSION of each "Conflicts: libfoo0 (<< VERSION)" of the split."""
    bounds = {package: package.upper_bound(split.base, "Conflicts") for package in split.packages}
    return {package: version for package, version in bounds.items() if version}


@rule(
    "conflicts-missing", "error", Packages, policy("7.4"), DESIGN,
    fix="Give `-common` `Conflicts: libfoo0 (<< FIRST-SPLIT-VERSION~)`. " + _REGENERATE,
)  # fmt: skip
def conflicts_missing(subject: Packages) -> Hits:
    """The unsplit package has the library at the path where `-common` has the cut one. Policy
    prefers Breaks for a split, but keeps Conflicts for packages that must not be unpacked together.
    These must not: Breaks lets `dpkg -i` of the old package overwrite the cut library."""
    for split in _for_the_archive(subject):
        group_packages = [part.package for part in split.group_packages]
        if split.lacks_common and not isinstance(subject, Source):
            yield split.skip
            continue
        if not subject.was_unsplit(split):
            continue
        bounds = _bounds(split)
        every_group_conflicts = group_packages and all(p in bounds for p in group_packages)
        if split.common not in bounds and not every_group_conflicts:
            for package in [split.common] if split.common else group_packages:
                if package not in bounds:
                    wanted = f"Conflicts: {split.base} (<< FIRST-SPLIT-VERSION~)"
                    yield from _missing(subject, package, "Conflicts", [wanted])
        try:
            old = subject.unsplit_predecessor(split) if bounds else None
        except Skip as reason:
            yield reason
            continue
        for package, bound in bounds.items():
            if old and "$" not in bound and not older(old.version, bound):
                message = f"(<< {bound}) leaves out the unsplit version {old.version}"
                yield Hit(package.place("Conflicts"), message)


def _is_sibling(subject: Packages, split: SplitPackages, package: Package, name: str) -> bool:
    """Whether another package of the split has or provides this name."""
    for other in split.packages:
        if other is not package and name in (other.name, *other.related_names("Provides")):
            return True
    parts = group_package_name(name, subject.archmap)
    # It may be a group package that was not given. Otherwise it is one that is no longer built.
    return name == split.base or bool(parts and parts[0] == split.base and split.lacks_groups)


@rule(
    "variants-conflict", "error", Packages, policy("7.4"), DESIGN,
    fix="Remove the relation. `debgen init` makes a split whose packages go together.",
)  # fmt: skip
def group_packages_conflict(subject: Packages) -> Hits:
    """The packages of a split must be installable together. apt knows nothing of GPUs: between
    group packages that exclude each other it takes the first, and most machines silently get a
    library with no code for them."""
    yield from subject.partial()
    for split in subject.splits:
        for package, field in product(split.packages, ("Conflicts", "Breaks")):
            for relation in package.related(field):
                spares_this_version = relation.operator in ("<<", "<=", ">>")
                if not spares_this_version and _is_sibling(subject, split, package, relation.name):
                    yield Hit(package.place(field), f"{package.name} has {field}: {relation}")


@rule(
    "version-below-split", "error", Packages, policy("7.4"), DESIGN,
    fix="Raise the version. If the split was never uploaded, lower the split version in "
    "`debian/debgen.yaml` or the version in Conflicts.",
)  # fmt: skip
def version_below_split(subject: Packages) -> Hits:
    """The split conflicts with every version of the library before the first split one. This
    version is one of those, so its own packages cannot be installed together."""
    yield from subject.partial()
    bounds = []
    for split in subject.splits:
        bounds += [(package.place("Conflicts"), v) for package, v in _bounds(split).items()]
    if isinstance(subject, Source):  # There, the changelog is what needs the fix.
        versions = [v for _, v in bounds]
        if subject.config:
            versions = [f"{version}~" for version in subject.config.packages.values()]
        bounds = [(subject.place(changelog.PATH, subject.changelog[0].line), v) for v in versions]
    for place, bound in bounds:
        if older(subject.version, bound):
            first = bound.removesuffix("~")
            yield Hit(place, f"{subject.version} is below the first split version, {first}")


def _lacking_clauses(split: SplitPackages, meta: Package) -> list[str]:
    wanted = []
    for suffix in (*(part.suffix for part in split.group_packages), *split.absent):
        exact = Relation(names.group_package(split.base, suffix), "=", meta.same_version)
        wanted.append(Clause.of(exact, Relation(names.without(suffix))))
    # A machine may have ruled out every group that the library has.
    wanted.append(Clause.of(Relation(names.common(split.base), "=", meta.same_version)))
    return [str(clause) for clause in wanted if clause not in meta.clauses("Depends")]


@rule(
    "metapackage-wrong", "error", Packages, DESIGN,
    fix="For each group, depend on `libfoo0-GROUP (= ${binary:Version}) | amdgpu-without-GROUP`; "
    "depend on `libfoo0-common (= ${binary:Version})`; provide `libfoo0-meta`. " + _REGENERATE,
)  # fmt: skip
def metapackage_wrong(subject: Packages) -> Hits:
    """The library's own name must stay a real package that brings every group package, except those
    that the machine's marker rules out. With anything less, an install or an upgrade leaves some
    GPUs without code. It must not insist on any one group: where the library lacks a machine's
    group, apt would remove the marker. It holds no binaries, since one group package may be
    installed in its place."""
    for split in _for_the_archive(subject):
        meta = split.meta
        if meta is None:
            if isinstance(subject, Source):
                yield Hit(split.first.place(), f"there is no package {split.base}")
            else:
                yield split.skip
            continue
        yield from _missing(subject, meta, "Depends", _lacking_clauses(split, meta))
        parts = {part.package.name for part in split.group_packages}
        for clause in meta.clauses("Depends"):
            if parts.issuperset(clause.names):
                yield Hit(meta.place("Depends"), f'the marker cannot satisfy "{clause}"')
        if not meta.is_metapackage:
            yield from _missing(subject, meta, "Provides", [f"Provides: {names.meta(meta.name)}"])
        if split.absent and isinstance(subject, Source):
            absent = few(names.group_package(split.base, suffix) for suffix in split.absent)
            yield Hit(meta.place("Depends"), f"{meta.name} names {absent}, which is not built")
        for member in meta.members:
            if member.binary and not member.path.startswith("usr/share/doc/"):
                yield Hit(meta.at(member), "a machine with one group package alone would lack this")


def _odd_ones_out(split: SplitPackages, field: str) -> Iterator[Hit]:
    values = {}
    for package in split.packages:
        # Where the source has no HIP, the add-on builds this one alone, and leaves it whole.
        by_addon = "${debgen:Depends}" in package.get("Depends")
        if field == "Architecture" and package is split.meta and by_addon:
            continue
        if package is not split.common or package.get("Architecture") != "all":
            values[package] = " ".join(sorted(package.get(field).lower().split())) or "no"
    for package, value in values.items():
        usual = statistics.mode(values.values())
        if value != usual:
            message = f'{package.name} has {field} "{value}", the others "{usual}"'
            yield Hit(package.place(field), message)


def _strays(build: Build, split: SplitPackages) -> Iterator[Hit]:
    """Packages that this architecture's split lacks, and that were given for another one."""
    own = {package.name for package in split.packages}
    lacking = split.lacking_names
    others = [other for other in build.others if other.version == split.first.version]
    for other in others:
        theirs = other.get("Architecture")
        beside = {p.name for p in others if p.get("Architecture") == theirs}
        # Two whole builds would have names in common. Of two halves, the smaller is the stray.
        if other.name in lacking and not beside & own and len(beside) <= len(build.packages):
            usual = split.first.get("Architecture")
            message = f'{other.name} has Architecture "{theirs}", the others "{usual}"'
            yield Hit(other.place("Architecture"), message)


def _foreign_binaries(split: SplitPackages) -> Iterator[Hit]:
    for package in split.packages:
        for member, elf in package.elf_files():
            if elf.machine in WITH_HIP and elf.machine != package.get("Architecture"):
                message = f"it is for {elf.machine}, in a package for {package.get('Architecture')}"
                yield Hit(package.at(member), message)


@rule(
    "architecture-mismatch", "error", Packages, policy("5.6.8"), policy("5.6.34"), DESIGN,
    fix=f"Give all packages of the split the same Architecture and Multi-Arch. {_REGENERATE}",
)  # fmt: skip
def architecture_mismatch(subject: Packages) -> Hits:
    """The packages of a split depend on each other at one version, so each must exist wherever the
    others do, and be as co-installable. A group package holds machine code, so it is neither
    `Architecture: all` nor `Multi-Arch: foreign`. Only `-common` may be `all`. A package's
    binaries must be for its Architecture."""
    yield from subject.partial()
    for package in (part.package for part in subject.group_packages.values()):
        if "all" in package.get("Architecture").split():
            yield Hit(package.place("Architecture"), f"{package.name} is Architecture: all")
        elif package.get("Multi-Arch").lower() == "foreign":
            yield Hit(package.place("Multi-Arch"), f"{package.name} is Multi-Arch: foreign")
    for split in subject.splits:
        yield from _odd_ones_out(split, "Architecture")
        yield from _odd_ones_out(split, "Multi-Arch")
        if isinstance(subject, Build):
            yield from _strays(subject, split)
            yield from _foreign_binaries(split)
