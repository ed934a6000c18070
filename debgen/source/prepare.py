"""What a package needs once, before its first split: edits, and a changelog item."""

import re

from debgen.base import names, relations
from debgen.source import changelog, config, control, history, rules
from debgen.source.editor import editing_stanza
from debgen.source.pitfalls import EVERYTHING
from debgen.source.state import Edit
from debgen.source.tree import Tree

_SINGLE_BINARY = "dh-sequence-single-binary"


def first_split(tree: Tree, package: str) -> list[Edit]:
    edits = _remove_merge(tree, package)
    with editing_stanza(tree, package) as editor:
        if not editor.stanza.field("Multi-Arch") and _suits_multiarch(tree, package):
            editor.add_field("Multi-Arch", "same", before="Depends")
    return [*edits, *editor.edits, *_install_everything(tree), *announce(tree, package)]


def announce(tree: Tree, package: str) -> list[Edit]:
    if config.read(tree).method == config.PACKS:
        how = "It is still built once, and the installed GPU code is joined at load time."
    else:
        how = "It is built once for each group, and the variant for the detected GPU is activated."
    item = (
        f"{history.split_phrase(package)}, so that a machine can install just the code for its "
        f"own GPU. {how} {package} becomes a metapackage."
    )
    return changelog.record(tree, control.read(tree).source.get("Maintainer"), item, package)


def _remove_merge(tree: Tree, package: str) -> list[Edit]:
    """Remove the relations and transitional packages that an earlier debgen revert left."""
    before = tree.require(control.PATH)
    source = control.read(tree)
    library = source.binary(package)
    if library is None or names.meta(package) not in relations.names(library.get("Provides")):
        return []
    end = library.end
    parts = ["common", "meta"]
    for stanza in source.binaries[source.binaries.index(library) + 1 :]:
        if stanza.get("Section") != "oldlibs" or not stanza.package.startswith(f"{package}-"):
            break
        parts.append(stanza.package.removeprefix(f"{package}-"))
        end = stanza.end
    tree.edit(control.PATH, before[: library.end] + before[end:])
    with editing_stanza(tree, package) as editor:
        editor.drop_relations(rf"{re.escape(package)}-({'|'.join(map(re.escape, parts))})\b")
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
