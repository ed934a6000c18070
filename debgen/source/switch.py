"""A change of `method` in debgen.yaml. The packages keep their names, so it is no trip to NEW."""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from debgen.base import names
from debgen.gpus.archmap import ArchMap
from debgen.source import changelog, config, control, history, packs, prepare, rules
from debgen.source.config import PACKS, REBUILD, Config
from debgen.source.rebuild import attach
from debgen.source.state import Edit, State
from debgen.source.tree import Tree

_REASONS = {
    PACKS: "Build once, and join the installed GPU code at load time. One process can now use "
    "GPUs of several groups.",
    REBUILD: "Build once for each GPU group, and activate the variant for the detected GPU.",
}


@dataclass(frozen=True)
class Move:
    state: State
    notes: list[str]
    is_return: bool = False  # to the method that users have, from a move that was never uploaded


def follow(tree: Tree, old: State, archmap: ArchMap) -> Move:
    """Take the old method out of the maintainer's files."""
    settings = config.read(tree)
    if old.method in ("", settings.method):
        return Move(old, [])
    said = _open_items(tree)
    edits = _undo_method(tree, old)
    unsaid = said - _open_items(tree)
    # Only the last move's changes to the settings can be taken back.
    last_move = [edit for edit in edits if edit.path == config.PATH]
    edits = [edit for edit in edits if edit not in last_move]
    for package in settings.packages:
        if _announces(unsaid, package):
            edits += prepare.announce(tree, package)

    notes = [f"Moved from {old.method} to {settings.method}."]
    if _REASONS[old.method] in unsaid:
        edits = _take_back(tree, edits, last_move)
        is_released = history.is_released(changelog.read(tree), settings.split_version or "0")
        return Move(replace(old, edits=tuple(edits)), notes, is_released)

    if settings.method == PACKS:
        edits += _keep_groups(tree, settings, old, archmap)
    has_users = history.released_packages(tree, old)
    if has_users:
        comment = "Serves upgrades from the other method. Remove it after the next stable release."
        edits += _set_key(tree, "upgrade-from", old.method, comment)
        notes.append(f'Remove "upgrade-from" from {config.PATH} after the next stable release.')
    if has_users or not _announces(unsaid, settings.package):
        maintainer = control.read(tree).source.get("Maintainer")
        edits += changelog.record(tree, maintainer, _REASONS[settings.method])
    return Move(replace(old, edits=tuple(edits)), notes)


def _open_items(tree: Tree) -> set[str]:
    newest = changelog.read(tree)[0]
    return set() if newest.released else set(newest.items)


def _announces(items: set[str], package: str) -> bool:
    return any(item.startswith(history.split_phrase(package)) for item in items)


def _take_back(tree: Tree, edits: list[Edit], last_move: list[Edit]) -> list[Edit]:
    """Undo the move's settings, and the entry that it opened if that is empty. Gives the rest."""
    entry = Edit(changelog.PATH, "", changelog.read(tree)[0].text)
    for edit in reversed(last_move):
        edit.undo(tree)
    if entry in edits:
        entry.undo(tree)
    return [edit for edit in edits if edit != entry]


def _set_key(tree: Tree, key: str, value: str, comment: str = "") -> list[Edit]:
    """config.set_key(), recorded as a change of whole lines."""
    before = tree.require(config.PATH).splitlines(keepends=True)
    config.set_key(tree, key, value, comment)
    after = tree.require(config.PATH).splitlines(keepends=True)
    return [
        Edit(config.PATH, "".join(before[start:end]), "".join(after[new_start:new_end]))
        for kind, start, end, new_start, new_end in SequenceMatcher(a=before, b=after).get_opcodes()
        if kind in ("insert", "replace")
    ]


def complete_rebuild_settings(tree: Tree) -> list[Edit]:
    """A source that comes from packs has not yet named the variable that holds its ISA list."""
    settings = config.read(tree)
    if settings.method != REBUILD or settings.variable:
        return []
    variable, edits = attach.find_variable(tree)
    key = "flags-variable" if variable.by_flags else "targets-variable"
    config.set_key(tree, key, config.quote(variable.name))
    flags = attach.other_groups_flags(tree, settings.package, variable)
    if flags and "other-groups-flags" not in settings.nodes:
        config.set_key(tree, "other-groups-flags", config.inline_list(flags))
    return edits


def _undo_method(tree: Tree, old: State) -> list[Edit]:
    """Undo what only the old method needed, and what was said of it but never released."""
    newest = changelog.read(tree)[0]
    open_text = "" if newest.released else newest.text
    kept = []
    for edit in reversed(old.edits):
        if edit.path == changelog.PATH:
            obsolete = edit.new.startswith("\n") and edit.new in open_text  # an item, no header
        elif edit.path.endswith("NEWS"):
            obsolete = bool(open_text) and f"({newest.version})" in edit.new.partition("\n")[0]
        else:
            hooks_in = rules.INCLUDE in edit.new or names.ADDON_PACKAGE in edit.new
            obsolete = hooks_in or edit.path == attach.COPYRIGHT
        if obsolete:
            edit.undo(tree)
        else:
            kept.append(edit)
    attach.detach(tree)
    if old.method == PACKS:
        packs.detach(tree)
    return kept[::-1]


def _keep_groups(tree: Tree, settings: Config, old: State, archmap: ArchMap) -> list[Edit]:
    """Under rebuild a listed group without an ISA had no package. Under packs it would be NEW."""
    packaged: set[str] = set()
    for group in archmap.groups.values():
        if any(names.group_package(name, group.name) in old.added_after for name in old.packages):
            packaged.update(group.isas)
    listed = config.listed_groups(settings, archmap)
    kept = [group.name for group in listed if packaged.intersection(group.isas)]
    if kept and len(kept) < len(listed):
        return _set_key(tree, "groups", config.inline_list(kept))
    return []
