"""What a package needs once, before its first split: edits, and a changelog item."""

import re
from dataclasses import replace

from debgen.source import control, history, merge, rules
from debgen.source.editor import editing_stanza
from debgen.source.pitfalls import EVERYTHING
from debgen.source.state import Edit, State
from debgen.source.tree import Tree

_SINGLE_BINARY = "dh-sequence-single-binary"


def for_split(tree: Tree, old: State, package: str) -> State:
    """Returns the state with the edits, and with the packages that an earlier split released."""
    in_archive = [stanza.package for stanza in merge.transitional_stanzas(tree, package)]
    if in_archive and merge.take_back(tree, package):
        edits = _allow_multiarch(tree, package)
    else:
        edits = merge.remove_traces(tree, package) + _allow_multiarch(tree, package)
        edits += _install_everything(tree) + history.announce_split(tree, package)
    added_after = old.added_after | dict.fromkeys(in_archive, history.FROM_EARLIER_SPLIT)
    return replace(old.with_edits(edits), added_after=added_after)


def _allow_multiarch(tree: Tree, package: str) -> list[Edit]:
    with editing_stanza(tree, package) as editor:
        if not editor.stanza.field("Multi-Arch") and _suits_multiarch(tree, package):
            editor.add_field("Multi-Arch", "same", before="Depends")
    return editor.edits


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
