"""debgen init: choose the packages and the groups, and write debian/debgen.yaml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from debgen.base import names
from debgen.base.errors import UserError, suggest
from debgen.base.textfile import read_text
from debgen.gpus import archmap as archmaps
from debgen.gpus.archmap import ArchMap, Group
from debgen.source import (
    changelog,
    config,
    control,
    generate,
    isa_lists,
    library,
    packs,
    rules,
    scaffold,
)
from debgen.source.isa_lists import IsaList
from debgen.source.rebuild import attach
from debgen.source.state import Edit
from debgen.source.templates import Templates
from debgen.source.tree import Tree

_WITHOUT_GROUPS = (
    f"Build with {names.ADDON_PACKAGE}, which moves the GPU code into compressed packs and its "
    "debug information into the -dbgsym packages, so that less is installed."
)


@dataclass(frozen=True)
class Choices:
    """What the maintainer says on the command line, where debgen would otherwise look."""

    package: str | None = None
    soname: str | None = None
    whole: tuple[str, ...] = ()
    targets_variable: str | None = None
    hooks: Mapping[str, str] = field(default_factory=dict)
    method: str | None = None  # None is rebuild
    more_packages: tuple[str, ...] = ()
    no_groups: bool = False


def adopt(tree: Tree, choices: Choices, archmap_path: str | None = None) -> generate.Update:
    if tree.exists(config.PATH):
        _require_no_change(tree, choices)
        return generate.update(tree, archmap_path)
    if choices.package is None:
        config.require_not_lost(tree)
    archmap = archmaps.load(archmap_path)
    templates = Templates(tree)
    if not tree.names("debian") and tree.exists("CMakeLists.txt"):
        scaffold.write(tree, templates, _usual_targets(archmap), choices.soname)

    packages = _packages(tree, choices)
    groups = _groups(archmap, choices.whole)
    if choices.method == config.PACKS:
        method_settings, edits = _packs_settings(tree, packages, groups, archmap)
    else:
        method_settings, edits = _rebuild_settings(tree, packages[0], groups, archmap, choices)
    soname = packages and (choices.soname or library.soname(tree, control.read(tree), packages[0]))
    text = templates.render(
        "packs.yaml" if choices.method == config.PACKS else "debgen.yaml",
        soname=config.quote(soname) if soname else "",
        version=config.quote(changelog.open_version(tree)),
        archmap=_keep_archmap(tree, archmap_path, edits),
        **method_settings,
    )
    is_lost = config.is_lost(tree)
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


def _require_no_change(tree: Tree, choices: Choices) -> None:
    """A second init is harmless if it asks for what is there."""
    settings = config.read(tree)
    asked = [choices.package, *choices.more_packages] if choices.package else []
    same = Choices(method=settings.method, no_groups=choices.no_groups and not settings.packages)
    rest = replace(choices, package=None, more_packages=(), method=choices.method or same.method)
    if rest != same or (asked and set(asked) != set(settings.packages)):
        key = '"method" in ' if rest.method != same.method else ""
        remedy = f"edit {key}this file and run debgen generate"
        cause = "this package is already split" if settings.packages else "debgen is already in use"
        raise UserError(cause, path=config.PATH, remedy=remedy)


def _packages(tree: Tree, choices: Choices) -> list[str]:
    source = control.read(tree)
    if choices.no_groups:
        return []
    if choices.package is None:
        return [library.find(tree, source).package]
    asked = dict.fromkeys((choices.package, *choices.more_packages))
    return [library.named(source, name).package for name in asked]


def _packs_settings(
    tree: Tree, packages: list[str], groups: list[Group], archmap: ArchMap
) -> tuple[dict[str, object], list[Edit]]:
    # A wrong guess costs little: code without a group's package goes to -common.
    lists = isa_lists.read(isa_lists.readable_rules(tree))
    settings: dict[str, object] = {"packages": packages, "groups": _in_use(groups, lists, archmap)}
    if packs.is_attached(tree):
        return settings, [] if config.is_lost(tree) else [packs.ALREADY_ATTACHED]
    if packages:
        return settings, []
    maintainer = control.read(tree).source.get("Maintainer")
    return settings, changelog.record(tree, maintainer, _WITHOUT_GROUPS)


def _rebuild_settings(
    tree: Tree, package: str, groups: list[Group], archmap: ArchMap, choices: Choices
) -> tuple[dict[str, object], list[Edit]]:
    if packs.is_attached(tree):
        raise UserError(
            f"this source builds with {names.ADDON_PACKAGE}, which rebuild does not go with",
            path=control.PATH,
            remedy="pass --method packs, or drop that build dependency",
        )
    variable, edits = attach.find_variable(tree, choices.targets_variable)
    makefile = rules.Rules(tree.require(rules.PATH))
    # A written list decides by itself which groups get a package, now and after it changes.
    computed = isa_lists.in_variable(makefile, variable) is None
    lists = isa_lists.read(makefile, variable)
    settings: dict[str, object] = {
        "package": package,
        "groups": _in_use(groups, lists, archmap) if computed else [g.name for g in groups],
        "computed": computed,
        "variable": config.quote(variable.name),
        "by_flags": variable.by_flags,
        "flags": attach.other_groups_flags(tree, package, variable),
        "hooks": {step: config.quote(command) for step, command in choices.hooks.items()},
    }
    return settings, edits


def _usual_targets(archmap: ArchMap) -> tuple[str, ...]:
    """What unstable, or else the newest suite, builds for; failing that, each group's first ISA."""
    suites = [archmap.find_suite("unstable"), *reversed(list(archmap.suites.values()))]
    lists = [suite.targets for suite in suites if suite and suite.targets]
    return lists[0] if lists else tuple(group.isas[0] for group in archmap.default_groups)


def _groups(archmap: ArchMap, whole: tuple[str, ...]) -> list[Group]:
    """The default groups, with each of `whole` in place of its parts."""
    joined = {name: group for name, group in archmap.groups.items() if group.joins}
    for name in whole:
        if name not in joined:
            raise UserError(f'"{name}" joins no groups', remedy=suggest(name, joined))
    stands_for = {part: joined[name] for name in whole for part in joined[name].joins}
    return list(dict.fromkeys(stands_for.get(g.name, g) for g in archmap.default_groups))


def _in_use(groups: list[Group], lists: tuple[IsaList, ...], archmap: ArchMap) -> list[str]:
    """The groups with an ISA in any of the lists, or else in Debian's usual one."""
    listed = {word.lower().partition(":")[0] for item in lists for word in item.words}
    for processors in (listed, set(_usual_targets(archmap))):
        if used := [group.name for group in groups if processors.intersection(group.processors)]:
            return used
    return [group.name for group in groups]


def _keep_archmap(tree: Tree, path: str | None, edits: list[Edit]) -> str:
    """Put a custom map into the package, so that the next generate uses it too."""
    if path is None:
        return ""
    kept, text = "debian/archmap.yaml", read_text(path)
    if not tree.exists(kept):
        tree.write(kept, text)
        edits.append(Edit(kept, "", text))
    elif tree.read(kept) != text:
        raise UserError("this is another map", path=kept, remedy="pass it, or move it away")
    return kept
