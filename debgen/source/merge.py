"""Make one package whole again, after its generated stanzas and files have been removed."""

from debgen.base import names
from debgen.gpus.archmap import ArchMap
from debgen.source import changelog, config, control, history, render
from debgen.source.config import PACKS, REBUILD
from debgen.source.editor import editing_stanza
from debgen.source.state import State
from debgen.source.templates import Templates
from debgen.source.tree import Tree


def merge(tree: Tree, old: State, package: str, archmap: ArchMap) -> list[str]:
    """Returns the released packages that stay, empty, to carry their users back."""
    parts = history.parts_of(package, archmap)
    in_archive = history.released_packages(tree, old) | history.lingering_packages(tree, old)
    released = sorted(in_archive.intersection(parts))
    for edit in reversed(old.edits):
        # Once users have had the split, the changelog and NEWS must go on telling of it; and with
        # its transitional packages the source still needs the install list.
        stays = released and edit.path.endswith(("changelog", "NEWS", "install"))
        if edit.package == package and edit.path != control.PATH and not stays:
            changelog.undo(tree, edit)
    with editing_stanza(tree, package) as editor:
        editor.undo(old.edits)
    if released:
        _add_transitional_packages(tree, old, package, released)
    return released


def _add_transitional_packages(tree: Tree, old: State, package: str, released: list[str]) -> None:
    templates = Templates(tree)
    common = names.common(package)
    item = f"Merge the GPU variants back into {package}. They remain as transitional packages."
    changelog.record(tree, control.read(tree).source.get("Maintainer"), item)
    version = changelog.open_version(tree)
    methods_in_use = (old.method, config.read(tree).upgrade_from)
    if REBUILD in methods_in_use:
        preinst = templates.render("merged.preinst", package=package, version=version)
        tree.write(f"debian/{common}.preinst", preinst, executable=True)
    with editing_stanza(tree, package) as editor:
        # The old -common must take its links or its files away before the new ones arrive.
        editor.add_relation("Conflicts", f"{common} (<< {version}~)")
        if PACKS in methods_in_use:
            groups = [f"{name} (<< {version}~)" for name in released if name != common]
            editor.add_relations("Breaks", groups)
            editor.add_relations("Replaces", groups)
        editor.add_relation("Provides", names.meta(package))
        library = editor.stanza
        for name in released:
            depends = [f"{package} (>= {version}~)"]
            profiles = library.get("Build-Profiles")
            stanza = render.transitional_stanza(
                templates, library, name, depends, package, profiles
            )
            # From here on the stanza is the maintainer's, so it goes without debgen's comment.
            editor.text += "\n\n" + stanza[stanza.index("Package:") :].strip("\n")
