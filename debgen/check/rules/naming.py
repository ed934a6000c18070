"""Package names, in debian/control and in built packages alike."""

import re

from debgen.base import names
from debgen.check.package import Package
from debgen.check.rule import DESIGN, Hit, Hits, policy, reject_faq, rule
from debgen.check.source import Source
from debgen.check.subject import Packages
from debgen.source.library import sonames_in


@rule(
    "invalid-package-name", "error", Packages, policy("5.6.1"), reject_faq("Package name"), DESIGN,
    fix="Name a group package LIBRARY-GROUP, with a group that `debgen targets` lists.",
)  # fmt: skip
def invalid_package_name(subject: Packages) -> Hits:
    """A package name has two or more of `a-z`, `0-9`, `+`, `-` and `.`, and is used once. A group
    package's ends in a group of the architecture map: groups are the same for every library on a
    machine, so that one marker package and one choice serve them all."""
    seen = set()
    for package in subject.packages:
        name, part = package.name, subject.group_packages.get(package.name)
        provided = package.related_names("Provides")
        if not re.fullmatch(names.PACKAGE_NAME, name):
            yield Hit(package.place(), f'"{name}" is not a valid package name')
        elif name in seen and not package.built:
            yield Hit(package.place(), f"a second stanza for {name}")
        elif part and not part.group:
            home = subject.archmap.group_of(part.suffix)
            hint = f", but an ISA of {home.name}" if home else " of the architecture map"
            yield Hit(package.place(), f"{part.suffix} in {name} is not a group{hint}")
        elif not part and any(each.startswith(names.CODE_PREFIX) for each in provided):
            message = f"{name} provides {names.CODE_PREFIX}*, but does not end in a group"
            yield Hit(package.place(), message)
        seen.add(name)


def _sonames(subject: Packages, package: Package) -> list[str]:
    if not isinstance(subject, Source):
        return list(package.public_libraries().values())
    if subject.config and subject.config.package == package.name and subject.config.soname:
        return [subject.config.soname]
    return sonames_in("\n".join(package.scripts.values()))


def _is_named_for(soname: str, name: str) -> bool:
    """libfoo.so.1 may be in libfoo1, libfoo-rocm1 or libfoo-rocm-1, each with a suffix or none."""
    patterns = [re.escape(names.package_for_soname(soname))]
    stem, _, version = soname.lower().replace("_", "-").partition(".so.")
    if version:
        patterns.append(rf"{re.escape(stem)}(-[a-z]+)*-?{re.escape(version)}")
    return any(re.fullmatch(rf"{pattern}(t64|v5|[a-z])?(-.*)?", name) for pattern in patterns)


@rule(
    "name-soname-mismatch", "warning", Packages, policy("8.1"), reject_faq("Package name"),
    fix="Rename the library's package. In a split made by debgen, set `soname` in "
    "`debian/debgen.yaml` and run `debgen generate`, which renames them all.",
)  # fmt: skip
def name_soname_mismatch(subject: Packages) -> Hits:
    """A library's package must change its name when the SONAME changes, or an upgrade breaks every
    program that is linked to the old one. A suffix such as `-rocm` or `t64` is accepted."""
    for package in (p for p in subject.packages if p.name.startswith("lib")):
        sonames = [name for name in _sonames(subject, package) if re.search(r"\d", name)]
        if sonames and not any(_is_named_for(soname, package.name) for soname in sonames):
            wanted = names.package_for_soname(sonames[0])
            yield Hit(package.place(), f"{package.name} has {sonames[0]}, which asks for {wanted}")
