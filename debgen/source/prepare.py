"""What a package needs once, before its first split: edits, and a changelog item."""

import re

from debgen.base import names, relations
from debgen.source import changelog, config, control, history, rules
from debgen.source.control import ControlStanza
from debgen.source.editor import editing_stanza
from debgen.source.pitfalls import EVERYTHING
from debgen.source.state import Edit
from debgen.source.tree import Tree

_SINGLE_BINARY = "dh-sequence-single-binary"


def first_split(tree: Tree, package: str) -> list[Edit]:
    edits = _remove_merge(tree, package) + allow_multiarch(tree, package)
    return edits + _install_everything(tree) + history.announce_split(tree, package)


def allow_multiarch(tree: Tree, package: str) -> list[Edit]:
    with editing_stanza(tree, package) as editor:
        if not editor.stanza.field("Multi-Arch") and _suits_multiarch(tree, package):
            editor.add_field("Multi-Arch", "same", before="Depends")
    return editor.edits


def take_back_merge(tree: Tree, package: str) -> list[str]:
    """Undo a debgen revert that was never uploaded, so that the earlier split goes on.

    Returns the packages of that split, or nothing if there is no such revert.
    """
    newest, *earlier = changelog.read(tree)
    item = re.search(
        rf"\n  \* Merge the [\w ]+ back into {re.escape(package)}\.\s.*(\n    .*)*", newest.text
    )
    split = history.entry_of_split(earlier, package, config.NO_VERSION)
    parts = [stanza.package for stanza in _transitional_stanzas(tree, package)]
    if newest.released or not (item and split and parts):
        return []
    _remove_merge(tree, package)
    Edit(changelog.PATH, "", item[0]).undo(tree)
    changelog.drop_empty_entry(tree)
    config.set_package(tree, package, version=split.version)
    return parts


def _transitional_stanzas(tree: Tree, package: str) -> list[ControlStanza]:
    """Those that an earlier debgen revert left after the package's own."""
    source = control.read(tree)
    library = source.binary(package)
    if library is None or names.meta(package) not in relations.names(library.get("Provides")):
        return []
    found = []
    for stanza in source.binaries[source.binaries.index(library) + 1 :]:
        if stanza.get("Section") != "oldlibs" or not stanza.package.startswith(f"{package}-"):
            break
        found.append(stanza)
    return found


def _remove_merge(tree: Tree, package: str) -> list[Edit]:
    """Remove the relations and transitional packages that an earlier debgen revert left."""
    before = tree.require(control.PATH)
    library = control.read(tree).binary(package)
    if library is None or names.meta(package) not in relations.names(library.get("Provides")):
        return []
    transitional = _transitional_stanzas(tree, package)
    end = transitional[-1].end if transitional else library.end
    tree.edit(control.PATH, before[: library.end] + before[end:])
    parts = [names.common(package), names.meta(package), *(s.package for s in transitional)]
    with editing_stanza(tree, package) as editor:
        editor.drop_relations(rf"({'|'.join(map(re.escape, parts))})\b")
    return [Edit(control.PATH, before[library.start : end], editor.text, package)]


def _suits_multiarch(tree: Tree, package: str) -> bool:
    """Whether every file that can differ between architectures has the triplet in its path."""
    lines = control.read(tree).install_lines(tree, package)
    places = (words[-1].lstrip("/").removeprefix("debian/tmp/") for words in lines)
    fits = r"usr/(lib/(\*|\$\{DEB_HOST_MULTIARCH\})/|share/)"
    return bool(lines) and all(re.match(fits, place) for place in places)


def _install_everything(tree: Tree) -> list[Edit]:
    """dh installs straight into a source's only package, but into debian/tmp if it has more."""
    source = control.read(tree)
    if len(source.binaries) > 1:
        return []
    # At compat level 14 that takes an add-on, which stops a build of several packages.
    with editing_stanza(tree) as editor:
        editor.drop_build_dependency(_SINGLE_BINARY)
    package = source.binaries[0].package
    has_own_place = re.search("--destdir|PYBUILD_(NAME|DESTDIR)", tree.read(rules.PATH) or "")
    if has_own_place or [EVERYTHING] in source.install_lines(tree, package):
        return editor.edits
    path = source.helper_file(tree, package, "install")
    text = tree.read(path) or ""
    addition = f"{EVERYTHING}\n" if text[-1:] in ("", "\n") else f"\n{EVERYTHING}"
    tree.edit(path, text + addition)
    return [*editor.edits, Edit(path, "", addition, package)]
