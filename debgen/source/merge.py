"""Make one package whole again, after its generated stanzas and files have been removed."""

from debgen.base import names
from debgen.gpus.archmap import ArchMap
from debgen.source import (
    architectures,
    changelog,
    config,
    control,
    from_rebuild,
    history,
    prepare,
    render,
)
from debgen.source.editor import editing_stanza
from debgen.source.plan import Split
from debgen.source.state import State
from debgen.source.templates import Templates
from debgen.source.tree import Tree


def merge(
    tree: Tree, old: State, package: str, archmap: ArchMap, *, had_rebuild: bool
) -> list[str]:
    """Returns the released packages that stay, empty, to carry their users back.

    `had_rebuild` says that machines may have packages of the rebuild method.
    """
    in_archive = history.released_packages(tree, old) | history.lingering_packages(tree, old)
    released = sorted(in_archive.intersection(history.parts_of(package, archmap)))
    split = history.entry_of_split(changelog.read(tree), package, config.NO_VERSION)
    for edit in reversed(old.edits):
        # With its transitional packages, the source still needs the install list.
        stays = released and edit.path.endswith("install")
        if edit.package == package and edit.path != control.PATH and not stays:
            changelog.undo(tree, edit)
    with editing_stanza(tree, package) as editor:
        editor.undo(old.edits)
    # Undoing a second split brings back the first merge, which will do if no upload came since.
    is_merged = split and not split.released and prepare.transitional_stanzas(tree, package)
    if released and not is_merged:
        prepare.remove_merge(tree, package)
        _add_transitional_packages(tree, package, released)
    if had_rebuild and control.read(tree).binary(names.common(package)):
        text = from_rebuild.preinst(Templates(tree), package, banner=from_rebuild.MERGE_NOTE)
        tree.write(from_rebuild.preinst_path(package), text, executable=True)
    return released


def _add_transitional_packages(tree: Tree, package: str, released: list[str]) -> None:
    templates = Templates(tree)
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
        split = Split(editor.stanza, version, architectures.of_split(source, editor.stanza))
        for name in released:
            depends = [f"{package} (>= {version}~)"]
            stanza = render.transitional_stanza(templates, split, name, depends, package)
            # From here on the stanza is the maintainer's, so it goes without debgen's comment.
            editor.text += "\n\n" + stanza[stanza.index("Package:") :].strip("\n")
