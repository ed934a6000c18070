"""The way back to a source package without debgen."""

from dataclasses import dataclass

from debgen.base import names
from debgen.source import changelog, config, control, from_rebuild, generate, history, state
from debgen.source.editor import editing_stanza
from debgen.source.merge import merge
from debgen.source.state import Edit, State
from debgen.source.sync import Edited, Sync
from debgen.source.tree import Tree

# An edit that changes nothing. With it, init records that the build dependency is the maintainer's.
ALREADY_ATTACHED = Edit(control.PATH, names.ADDON_PACKAGE, names.ADDON_PACKAGE)


@dataclass(frozen=True)
class Reverted:
    edited: list[Edited]
    transitional: list[str]  # released packages that stay, empty, to carry their users back
    was_released: bool


def revert(tree: Tree, archmap_path: str | None = None) -> Reverted:
    settings = config.read(tree)
    archmap = config.load_archmap(tree, settings, archmap_path)
    # Without state.json, generating once tells debgen's text from the maintainer's.
    edited = [] if tree.exists(state.PATH) else generate.update(tree, archmap_path).edited
    history.correct_split_versions(tree)
    old = history.correct_state(tree, state.read(tree), archmap)

    had_rebuild = from_rebuild.has_users(tree, old)
    sync = Sync(tree, old)
    sync.run(scripts={}, stanzas={})
    was_released = bool(history.released_packages(tree, old)) or _was_announced(tree, old)
    transitional = []
    for package in old.packages:
        if control.read(tree).binary(package) is None:
            cause = f"debian/control has no package {package}"
            raise settings.nodes["format"].error(cause, "run debgen generate first")
        transitional += merge(tree, old, package, archmap, had_rebuild=had_rebuild)
    _undo_source_edits(tree, old, was_released)
    if was_released and not transitional:
        changelog.record(tree, "Keep the GPU code in the linked files again.")
    tree.remove(config.PATH)
    tree.remove(state.PATH)
    return Reverted([*edited, *sync.edited], transitional, was_released)


def _was_announced(tree: Tree, old: State) -> bool:
    """Whether a released entry has one of debgen's changelog items."""
    items = [edit.new for edit in old.edits if edit.path == changelog.PATH and not edit.package]
    released = (entry for entry in changelog.read(tree) if entry.released)
    return any(item in entry.text for entry in released for item in items)


def _undo_source_edits(tree: Tree, old: State, was_released: bool) -> None:
    for edit in reversed(old.edits):
        is_history = was_released and edit.path == changelog.PATH
        if not edit.package and edit.path != control.PATH and not is_history:
            changelog.undo(tree, edit)
    # An entry that debgen opened may have been renumbered since.
    if any(edit.path == changelog.PATH and "UNRELEASED" in edit.new for edit in old.edits):
        changelog.drop_empty_entry(tree)
    # Beside transitional packages, dh-sequence-single-binary would stop the build.
    is_single = len(control.read(tree).binaries) == 1
    with editing_stanza(tree) as editor:
        editor.undo(edit for edit in old.edits if is_single or "single-binary" not in edit.old)
        if ALREADY_ATTACHED not in old.edits:
            editor.drop_build_dependency(names.ADDON_PACKAGE)
    from_rebuild.remove_include(tree)
