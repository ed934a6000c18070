"""Make a split package whole again, and clear that away if it is split once more."""

import re

from debgen.base import names, relations
from debgen.gpus.archmap import ArchMap
from debgen.source import changelog, config, control, from_rebuild, history, stanzas
from debgen.source.control import ControlStanza, SourceControl
from debgen.source.editor import editing_stanza
from debgen.source.plan import Split
from debgen.source.state import Edit, State
from debgen.source.tree import Tree


def merge(
    tree: Tree, old: State, package: str, archmap: ArchMap, *, had_rebuild: bool
) -> list[str]:
    """Call it once the generated text is gone. Returns the packages that stay as transitional ones.

    `had_rebuild` says that machines may have packages of the rebuild method.
    """
    released = sorted(
        history.in_archive(tree, old).intersection(history.parts_of(package, archmap))
    )
    split = history.entry_of_split(changelog.read(tree), package, config.NO_VERSION)
    for edit in reversed(old.edits):
        # With its transitional packages, the source still needs the install list.
        stays = released and edit.path.endswith("install")
        if edit.package == package and edit.path != control.PATH and not stays:
            changelog.undo(tree, edit)
    with editing_stanza(tree, package) as editor:
        editor.undo(old.edits)
    # Undoing a second split brings back the first merge, which will do if no upload came since.
    is_merged = split and not split.released and transitional_stanzas(tree, package)
    if released and not is_merged:
        remove_traces(tree, package)
        _add_transitional_packages(tree, package, released)
    if had_rebuild and control.read(tree).binary(names.common(package)):
        from_rebuild.leave_preinst(tree, package)
    return released


def _add_transitional_packages(tree: Tree, package: str, released: list[str]) -> None:
    common = names.common(package)
    item = f"Merge the group packages back into {package}. They remain as transitional packages."
    changelog.record(tree, item)
    version = changelog.open_version(tree)
    groups = [f"{name} (<< {version}~)" for name in released if name != common]
    source = control.read(tree).source
    with editing_stanza(tree, package) as editor:
        # The old -common must take its files away before the new ones arrive.
        editor.add_relation("Conflicts", f"{common} (<< {version}~)")
        editor.add_relations("Breaks", groups)
        editor.add_relations("Replaces", groups)
        editor.add_relation("Provides", names.meta(package))
        split = Split(source, editor.stanza, version)
        for name in released:
            depends = [f"{package} (>= {version}~)"]
            stanza = stanzas.transitional(tree, split, name, depends, package)
            # From here on the stanza is the maintainer's, so it goes without debgen's comment.
            editor.text += "\n\n" + stanza[stanza.index("Package:") :].strip("\n")


def take_back(tree: Tree, package: str) -> bool:
    """If the last debgen revert was never uploaded, undo it, so that the earlier split goes on."""
    newest, *earlier = changelog.read(tree)
    item = history.merge_item(newest, package)
    split = history.entry_of_split(earlier, package, config.NO_VERSION)
    if newest.released or not (item and split):
        return False
    remove_traces(tree, package)
    Edit(changelog.PATH, "", item).undo(tree)
    changelog.drop_empty_entry(tree)
    config.set_package(tree, package, version=split.version)
    return True


def _merged_library(source: SourceControl, package: str) -> ControlStanza | None:
    """The package's stanza, if debgen revert has made it whole after a released split."""
    library = source.binary(package)
    provided = relations.names(library.get("Provides")) if library else []
    return library if names.meta(package) in provided else None


def transitional_stanzas(tree: Tree, package: str) -> list[ControlStanza]:
    """Those that an earlier debgen revert left after the package's own."""
    source = control.read(tree)
    library = _merged_library(source, package)
    following = source.binaries[source.binaries.index(library) + 1 :] if library else ()
    found = []
    for stanza in following:
        if stanza.get("Section") != "oldlibs" or not stanza.package.startswith(f"{package}-"):
            break
        found.append(stanza)
    return found


def remove_traces(tree: Tree, package: str) -> list[Edit]:
    """Remove the relations and transitional packages that an earlier debgen revert left."""
    before = tree.require(control.PATH)
    library = _merged_library(control.read(tree), package)
    if library is None:
        return []
    transitional = transitional_stanzas(tree, package)
    end = transitional[-1].end if transitional else library.end
    tree.edit(control.PATH, before[: library.end] + before[end:])
    parts = [names.common(package), names.meta(package), *(s.package for s in transitional)]
    with editing_stanza(tree, package) as editor:
        editor.drop_relations(rf"({'|'.join(map(re.escape, parts))})\b")
    return [Edit(control.PATH, before[library.start : end], editor.text, package)]
