"""What the packages need, and what they tell other packages to need."""

import posixpath
import re
from collections.abc import Iterator

from debgen.base import names
from debgen.base.relations import Clause, Relation
from debgen.base.wording import few
from debgen.check.build import Build
from debgen.check.package import DEPENDS, Package, older
from debgen.check.rule import DESIGN, Hit, Hits, Place, policy, rule
from debgen.check.source import Source
from debgen.check.split import SplitPackages, group_package_name
from debgen.check.subject import Packages

# AMD's own packages, which can be converted, know the runtime as hip-runtime-amd.
_RUNTIME = re.compile(r"libamdhip64-\d|hip-runtime")


def _leaves_the_choice(subject: Packages, package: Package, clause: Clause) -> bool:
    """Whether a dependency leaves the choice of group to the user's machine."""
    name = clause.names[0]
    for split in subject.splits:
        if name == names.common(split.base) and package not in split.packages:
            return split.base in package.related_names(*DEPENDS)
    parts = group_package_name(name, subject.archmap)
    if parts is None or parts[0] == package.name or names.without(parts[1]) in clause.names:
        return True
    own, group = subject.group_packages.get(package.name), subject.archmap.groups.get(parts[1])
    if own is None:
        return False
    overlaps = own.group and group and set(own.group.isas) & set(group.isas)
    return own.suffix == parts[1] or bool(overlaps)


@rule(
    "tied-to-variant", "error", Packages, policy("8.4"), policy("8.5"), DESIGN,
    fix="Depend on the library's own name, which every group package provides. Build one `-dev` "
    "and one `-tests` package for all groups.",
)  # fmt: skip
def tied_to_group_package(subject: Packages) -> Hits:
    """A package that is for every GPU asks for one group package, and apt then installs that one
    whatever the machine has. Only the metapackage, and a group package of the same group, may name
    a group package. Depending on `-common` alone brings no GPU code at all."""
    for package in subject.packages:
        if package.is_debug or package.is_transitional:
            continue
        stem, *group = re.split(r"-gfx\d", package.name, maxsplit=1)
        is_companion = names.is_companion(package.name) or names.is_companion(stem)
        if group and is_companion and package.name not in subject.group_packages:
            yield Hit(package.place(), f"{package.name} is built for one group")
            continue
        for field in ("Pre-Depends", "Depends", "Recommends"):
            for clause in package.clauses(field):
                if not _leaves_the_choice(subject, package, clause):
                    message = f"{package.name} has {field}: {clause.names[0]}"
                    yield Hit(package.place(field), message)


def _shlibs_lines(package: Package) -> Iterator[tuple[Place, list[str]]]:
    """The lines of its shlibs and symbols files that give a dependency, less the library's name."""
    for path, text in package.scripts.items():
        if not re.search("[./](shlibs|symbols)", path):
            continue
        for number, line in enumerate(text.split("\n"), 1):
            # The other lines are symbols, comments and fields such as Build-Depends-Package.
            if line[:1] not in ("", " ", "\t", "#", "*") and "#include" not in line:
                words = re.findall(r"[\w+.-]+", line.replace("#PACKAGE#", package.name))
                is_alternative = line.startswith("|")
                yield package.origin.at(path, number), words if is_alternative else words[1:]


@rule(
    "shlibs-name-variant", "error", Packages, policy("8.6"), DESIGN,
    fix="Name the library's own package in the symbols file, and pass "
    "`-V'libfoo0 (>= VERSION)'` to `dh_makeshlibs`.",
)  # fmt: skip
def shlibs_name_group_package(subject: Packages) -> Hits:
    """Programs get their dependency on the library from its `shlibs` or `symbols` file. This one
    names a group package, so every program would depend on that one group's code. Or it names
    `-common`, which brings no GPU code."""
    if isinstance(subject, Source) and not subject.by_debgen and subject.group_packages:
        yield from subject.unless_built("the build writes the shlibs files")
    commons = {names.common(split.base) for split in subject.splits}
    for package in subject.packages:
        for place, words in _shlibs_lines(package):
            named = [w for w in words if w in commons or group_package_name(w, subject.archmap)]
            if named:
                yield Hit(place, f"it names {few(named)}")


def certain_dependencies(build: Build, package: Package) -> set[str]:
    """The names that it needs with no alternative, also through other packages of the build."""
    siblings = {sibling.name: sibling for sibling in build.packages}
    found, queue = set(), [package]
    for dependant in queue:
        for clause in dependant.clauses(*DEPENDS):
            name = clause.names[0]
            if len(clause.names) == 1 and name not in found:
                found.add(name)
                queue += [siblings[name]] if name in siblings else []
    return found


@rule(
    "runtime-dependency-missing", "error", Build, policy("3.5"), policy("8.6.1"),
    fix="Keep `${shlibs:Depends}` in the library's stanza, and let `dh_shlibdeps` act on every "
    "package of the split.",
)  # fmt: skip
def runtime_dependency_missing(build: Build) -> Hits:
    """A file of a split links the HIP runtime, and its package does not depend on that. The file
    does not load on a machine that has no other ROCm library."""
    for package in (package for split in build.splits for package in split.packages):
        if any(map(_RUNTIME.match, certain_dependencies(build, package))):
            continue
        for member in package.members:
            if sonames := [n for n in member.needed if n.startswith("libamdhip64.so")]:
                wanted = names.package_for_soname(sonames[0])
                message = f"{package.name} needs {wanted}, for {member.path}"
                yield Hit(package.place("Depends"), message)
                break


def _allows(relation: Relation, version: str) -> bool:
    if not relation.operator or "$" in relation.version:
        return True
    if older(version, relation.version):
        return "<" in relation.operator
    if older(relation.version, version):
        return ">" in relation.operator
    return relation.operator not in ("<<", ">>")


def _versions_at_hand(subject: Packages) -> dict[str, str]:
    """Of the source's packages, and of a split's parts that were given in another version only."""
    versions = {package.name: package.version for package in subject.packages}
    for split in (split for split in subject.splits if split.group_packages):
        for other in subject.others:
            # A whole earlier split, with its metapackage, is there to be compared with.
            whole = any((p.name, p.version) == (split.base, other.version) for p in subject.others)
            if other.name in split.lacking_names and not whole:
                versions.setdefault(other.name, other.version)
    return versions


@rule(
    "sibling-version-wrong", "error", Packages, policy("8.5"), policy("7.1"),
    fix="Write `(= ${binary:Version})`, and take all packages from one build.",
)  # fmt: skip
def sibling_version_wrong(subject: Packages) -> Hits:
    """A package asks for another version of a package of its own source, so the two cannot be
    installed together. Or a `-dev` package links to a split library without depending on exactly
    its version, so headers and library can differ; that is a warning."""
    versions = _versions_at_hand(subject)
    provided = [
        relation for package in subject.packages for relation in package.related("Provides")
    ]
    for package in subject.packages:
        for field in DEPENDS:
            for clause in package.clauses(field):
                first = clause.alternatives[0]
                if first.name not in versions or first in provided:
                    continue
                if not _allows(first, versions[first.name]):
                    message = f'{package.name} needs "{first}", but that is {versions[first.name]}'
                    yield Hit(package.place(field), message)
    for split in subject.splits:
        yield from _loose_development_links(subject, split)


def _loose_development_links(subject: Packages, split: SplitPackages) -> Iterator[Hit]:
    libraries = set()
    for package in split.packages:
        for path, soname in package.public_libraries().items():
            libraries |= {soname, posixpath.basename(path)}
    for package in subject.packages:
        links = {posixpath.basename(m.link) for m in package.members if m.kind == "symlink"}
        if not (package.name.endswith("-dev") and links & libraries):
            continue
        if not any(r.name == split.base and r.operator == "=" for r in package.related(*DEPENDS)):
            wanted = Relation(split.base, "=", split.first.version)
            yield Hit(package.place("Depends"), f'{package.name} needs "{wanted}"', "warning")
