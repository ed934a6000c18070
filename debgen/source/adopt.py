"""debgen init: choose the packages and the groups, and write debian/debgen.yaml."""

import re
from dataclasses import dataclass

from debgen.base import names
from debgen.base.errors import UserError, suggest
from debgen.base.textfile import read_text
from debgen.gpus import archmap as archmaps
from debgen.gpus.archmap import ArchMap, Group, Suite
from debgen.machine import runtime
from debgen.source import (
    changelog,
    config,
    control,
    generate,
    history,
    isa_lists,
    library,
    scaffold,
    templates,
)
from debgen.source.revert import ALREADY_ATTACHED
from debgen.source.state import Edit
from debgen.source.tree import Tree

_OWN_MAP = "debian/archmap.yaml"
_WITHOUT_GROUPS = (
    f"Build with {names.ADDON_PACKAGE}, which moves the GPU code into compressed packs and its "
    "debug information into the -dbgsym packages, so that less is installed."
)


@dataclass(frozen=True)
class Choices:
    """What the maintainer says on the command line, where debgen would otherwise look."""

    packages: tuple[str, ...] = ()
    soname: str | None = None
    whole: tuple[str, ...] = ()
    no_groups: bool = False
    suite: str | None = None


def adopt(tree: Tree, choices: Choices, archmap_path: str | None = None) -> generate.Update:
    if tree.exists(config.PATH):
        _require_no_change(tree, choices)
        return generate.update(tree, archmap_path)
    if not choices.packages:
        config.require_not_lost(tree)
    archmap = archmaps.load(archmap_path)
    if not tree.names("debian") and tree.exists("CMakeLists.txt"):
        suite = _suite_of_new_packaging(archmap, choices.suite)
        targets = _usual_targets(archmap, suite.name if suite else "")
        scaffold.write(tree, suite, targets, choices.soname)
    elif choices.suite:
        cause = "--suite is for a tree that has no debian/ yet"
        raise UserError(cause, remedy="drop it; the changelog says where this package goes")

    source, is_lost = control.read(tree), config.is_lost(tree)
    packages = [] if choices.no_groups else library.to_split(tree, source, choices.packages)
    groups = _in_use(tree, _groups(archmap, choices.whole), archmap)
    edits = _keep_archmap(tree, archmap_path) if archmap_path else []
    if source.source.build_depends_on(names.ADDON_PACKAGE) and not is_lost:
        edits.append(ALREADY_ATTACHED)
    elif not packages:
        edits += changelog.record(tree, _WITHOUT_GROUPS)
    soname = (choices.soname or library.soname(tree, source, packages[0])) if packages else ""
    text = templates.render(
        tree,
        "debgen.yaml",
        packages=packages,
        groups=groups,
        soname=config.quote(soname) if soname else "",
        version=config.quote(changelog.open_version(tree)),
        archmap=_OWN_MAP if archmap_path else "",
    )
    tree.write(config.PATH, text)
    if is_lost:
        _recall_split_versions(tree, packages)
    return generate.update(tree, archmap_path, edits)


def _recall_split_versions(tree: Tree, packages: list[str]) -> None:
    """With the next upload's version, a released split would pass for one that nobody has."""
    for package in packages:
        common = control.read(tree).binary(names.common(package))
        bound = rf"(?<![\w+.-]){re.escape(package)}\s*\(<<\s*({changelog.VERSION})~\)"
        if common and (match := re.search(bound, common.get("Conflicts"))):
            config.set_package(tree, package, version=match[1])
        elif entry := history.entry_of_split(changelog.read(tree), package, config.NO_VERSION):
            config.set_package(tree, package, version=entry.version)


def _require_no_change(tree: Tree, choices: Choices) -> None:
    """A second init is harmless if it asks for what is there."""
    settings = config.read(tree)
    if not settings.packages and not choices.no_groups:
        cause = "debgen is already in use here, with no package split"
        remedy = 'to split one, list it under "packages" in this file and run debgen generate'
        raise UserError(cause, path=config.PATH, remedy=remedy)
    other_packages = choices.packages and set(choices.packages) != set(settings.packages)
    unsplits = choices.no_groups and settings.packages
    if other_packages or unsplits or choices.soname or choices.whole:
        remedy = "edit this file and run debgen generate"
        raise UserError("this package is already split", path=config.PATH, remedy=remedy)


def _suite_of_new_packaging(archmap: ArchMap, name: str | None) -> Suite | None:
    """The one that was named, or this machine's if Debian builds ROCm for that, or unstable."""
    if name:
        return archmap.suite(name)
    here = runtime.find_suite(archmap, "/")
    return here if here and here.targets else archmap.find_suite("unstable")


def _usual_targets(archmap: ArchMap, distribution: str) -> tuple[str, ...]:
    """What Debian builds for there, or else in unstable; failing that, each group's first ISA."""
    for name in (distribution, "unstable"):
        if (suite := archmap.find_suite(name)) and suite.targets:
            return suite.targets
    return tuple(group.isas[0] for group in archmap.default_groups)


def _groups(archmap: ArchMap, whole: tuple[str, ...]) -> list[Group]:
    """The default groups, with each of `whole` in place of its parts."""
    joined = {name: group for name, group in archmap.groups.items() if group.joins}
    for name in whole:
        if name not in joined:
            raise UserError(f'"{name}" joins no groups', remedy=suggest(name, joined))
    stands_for = {part: joined[name] for name in whole for part in joined[name].joins}
    return list(dict.fromkeys(stands_for.get(g.name, g) for g in archmap.default_groups))


def _in_use(tree: Tree, groups: list[Group], archmap: ArchMap) -> list[str]:
    """The groups with an ISA in the next upload's list, or else in Debian's usual one."""
    distribution = changelog.target_distribution(changelog.read(tree))
    for targets in (isa_lists.of_upload(tree), _usual_targets(archmap, distribution)):
        if used := isa_lists.groups_with_code(groups, targets):
            return used
    return [group.name for group in groups]


def _keep_archmap(tree: Tree, path: str) -> list[Edit]:
    """Put a custom map into the package, so that the next generate uses it too."""
    text = read_text(path)
    if not tree.exists(_OWN_MAP):
        tree.write(_OWN_MAP, text)
        return [Edit(_OWN_MAP, "", text)]
    if tree.read(_OWN_MAP) != text:
        raise UserError("this is another map", path=_OWN_MAP, remedy="pass it, or move it away")
    return []
