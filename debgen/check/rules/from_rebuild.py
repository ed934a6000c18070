"""What is left of the rebuild method, which debgen 0.1 and 0.2 had, and the upgrade from it."""

import re
from collections.abc import Iterable

from debgen.base import names
from debgen.check.build import Build
from debgen.check.package import Package, older, text_of
from debgen.check.rule import DESIGN, Hit, Hits, policy, rule
from debgen.check.source import Source
from debgen.check.split import group_package_name
from debgen.check.subject import Packages
from debgen.source import config, from_rebuild, rules

# The selector, or the list of links that it makes for one group.
_SIGN_OF_REBUILD = re.compile(
    rf"(?:{names.SELECTOR_DIRECTORY}|{names.MANIFEST_DIRECTORY})"
    r"/(?P<library>[^/]+)/[^/]+/(?:select|[^/]+\.manifest)"
)
# The fields are "link", the alternative's name, its path and its target.
_LINK_IN_MANIFEST = re.compile(r"^link\t[^\t]*\t/([^\t]+)\t", re.MULTILINE)


def _rebuilt_libraries(packages: Iterable[Package]) -> dict[str, Package]:
    """The libraries that the rebuild method has built these packages for, each with one of them."""
    found: dict[str, Package] = {}
    for package in packages:
        for member in package.members:
            if match := _SIGN_OF_REBUILD.fullmatch(member.path):
                found.setdefault(match["library"], package)
    return found


@rule(
    "rebuild-method", "error", Packages, DESIGN,
    fix="Run `debgen generate`, which moves the source to packs under the same package names, and "
    "build again.",
)  # fmt: skip
def rebuild_method(subject: Packages) -> Hits:
    """An earlier debgen split this library with the rebuild method, which is gone. A process can
    use only one group of such a library, and on any other GPU it may return success without
    computing."""
    if not isinstance(subject, Source):
        for library, package in _rebuilt_libraries(subject.packages).items():
            yield Hit(package.place(), f"the rebuild method built this part of {library}")
    elif subject.config and subject.uses_rebuild:
        line = subject.config.nodes["format"].line
        yield Hit(subject.place(config.PATH, line), "debgen generate has yet to move it to packs")
    elif subject.config and from_rebuild.is_included(subject.tree):
        place = subject.place(rules.PATH, subject.rules.line_of("debian/debgen/rules.mk"))
        yield Hit(place, "this line is the rebuild method's; remove it")


def _removes_links(package: Package, library: str) -> bool:
    commands = re.sub(r"(?m)^\s*#.*", "", package.scripts.get("DEBIAN/preinst", ""))
    return f"{names.SELECTOR_DIRECTORY}/{library}/" in commands and "--remove" in commands


def _files_behind_links(build: Build, library: str, earlier: list[Package]) -> Hits:
    """After a SONAME bump the old library stays installed, so no preinst may remove its links."""
    if any(library in package.related_names("Conflicts") for package in build.packages):
        return
    links = set()
    for member in (member for package in earlier for member in package.members):
        if member.path.startswith(f"{names.MANIFEST_DIRECTORY}/{library}/"):
            links.update(_LINK_IN_MANIFEST.findall(text_of(member)))
    for package in build.packages:
        for member in package.members:
            if member.path in links:
                yield Hit(package.at(member), f"an alternative of {library} has this path too")


@rule(
    "upgrade-keeps-alternatives", "error", Build, policy("6.6"), DESIGN,
    fix="Write `upgrade-from: rebuild` in `debian/debgen.yaml`, run `debgen generate`, and build "
    "again. After a SONAME bump, move the files to a path that has the new version in it, or give "
    "the library `Conflicts` against the old one.",
)  # fmt: skip
def upgrade_keeps_alternatives(build: Build) -> Hits:
    """An earlier version, whose `.deb` files were given too, was built by the rebuild method. It
    put links from `update-alternatives` where the library's files are now, and the preinst of each
    new package must take them away. Otherwise the upgrade succeeds, but dpkg unpacks files through
    a link and they are lost, or a later `update-alternatives --auto` deletes the library's link."""
    earlier = [package for package in build.others if older(package.version, build.version)]
    still_rebuilt = _rebuilt_libraries(build.packages)
    for library, old in _rebuilt_libraries(earlier).items():
        if library in still_rebuilt:
            continue
        if not any(p.name == library or p.name.startswith(f"{library}-") for p in build.packages):
            yield from _files_behind_links(build, library, earlier)
        for package in build.packages:
            parts = group_package_name(package.name, build.archmap)
            if _removes_links(package, library):
                continue
            if package.name == names.common(library):
                harm = "stay, and can later delete the library's link"
            elif parts and parts[0] == library and not package.is_transitional:
                harm = f"may still stand when {package.name} is unpacked, and its files are lost"
            else:
                continue
            yield Hit(package.place(), f"the alternatives of version {old.version} {harm}")
