"""Move a source that debgen 0.1 or 0.2 split with the rebuild method over to packs.

That method built the library once for each group, and a script on the user's machine, the
selector, linked to one build with update-alternatives. The packages keep their names. dpkg would
unpack their new files through those links and lose them, so once rebuild has been released, every
package of the split gets a preinst that takes the links away first.
"""

import re
from dataclasses import replace

from debgen.base import names
from debgen.gpus.archmap import ArchMap
from debgen.source import changelog, config, history, rules, templates
from debgen.source.config import PACKS, REBUILD, REBUILD_KEYS
from debgen.source.plan import Plan
from debgen.source.state import Edit, State
from debgen.source.tree import Tree

COPYRIGHT = "debian/copyright"
INCLUDE = "include debian/debgen/rules.mk"
# debgen's NEWS entries, of either method.
_OWN_NEWS = re.compile(r"is\s+now\s+split\s+into\s+one\s+(variant|package)\s+for\s+each\s+group")

# In the preinst that a merge leaves to the maintainer.
_MERGE_NOTE = "# This file can go when the transitional package does."

# Each changelog item that introduced the method has these words.
_IN_CHANGELOG = "variant for the detected GPU"
MOVE_ITEM = (
    "Build once, and join the installed GPU code at load time. One process can now use GPUs of "
    "several groups."
)
_STALE_COMMENTS = re.compile(
    r"^# (A group gets a package when|The ISA list is computed at|Test programs are built once"
    r"|Serves upgrades from the other method).*\n",
    re.MULTILINE,
)
_RETIRE = f"After the next stable release, change it to {PACKS}."


def was_released(tree: Tree) -> bool:
    """Whether machines may have packages that the rebuild method built.

    Only "upgrade-from: packs" rules that out. A missing key does not, since the changelog or a
    preinst may still tell of it.
    """
    settings = config.read(tree)
    if settings.upgrade_from == REBUILD:
        return True
    if settings.upgrade_from == PACKS and not settings.is_rebuild:
        return False
    for package in settings.packages:
        if _preinst_has(tree, package, f"{names.SELECTOR_DIRECTORY}/{package}/"):
            return True
    released = [entry for entry in changelog.read(tree) if entry.released]
    return any(_IN_CHANGELOG in item for entry in released for item in entry.items)


def preinsts(tree: Tree, plan: Plan) -> dict[str, str]:
    """By path. These are the only scripts that debgen generates."""
    result = {}
    if plan.config.upgrade_from == REBUILD:
        for split in plan.splits:
            # apt may unpack any of these first, and each has files where the links stand.
            text = _preinst(tree, split.package, templates.BANNER)
            for package in (split.common, *(split.group_package(g.name) for g in plan.groups)):
                result[f"debian/{package}.preinst"] = text
    return result


def leave_preinst(tree: Tree, package: str) -> None:
    """After a merge, give the transitional -common one. It is the maintainer's from then on."""
    tree.write(_preinst_path(package), _preinst(tree, package, _MERGE_NOTE), executable=True)


def _preinst(tree: Tree, package: str, banner: str) -> str:
    selector = f"{names.SELECTOR_DIRECTORY}/{package}/#DEB_HOST_MULTIARCH#/select"
    return templates.render(tree, "from-rebuild.preinst", selector=selector, banner=banner)


def _preinst_path(package: str) -> str:
    """That of the split's -common."""
    return f"debian/{names.common(package)}.preinst"


def _preinst_has(tree: Tree, package: str, text: str) -> bool:
    return text in (tree.read(_preinst_path(package)) or "")


def is_included(tree: Tree) -> bool:
    return tree.is_text(rules.PATH) and any(map(_is_include, tree.require(rules.PATH).split("\n")))


def remove_include(tree: Tree) -> None:
    if is_included(tree):
        lines = tree.require(rules.PATH).split("\n")
        tree.edit(rules.PATH, "\n".join(line for line in lines if not _is_include(line)))


def _is_include(line: str) -> bool:
    return line.split()[:2] == INCLUDE.split()


def has_users(tree: Tree, old: State) -> bool:
    """was_released(), helped by the state where the maintainer has reworded the changelog."""
    return was_released(tree) or (
        old.method == REBUILD and bool(history.released_packages(tree, old))
    )


def migrate(tree: Tree, old: State, archmap: ArchMap) -> tuple[State, list[str]]:
    """Do whatever is left of the move. Returns the state, and what to tell the maintainer."""
    settings = config.read(tree)
    if settings.is_rebuild and old.method == PACKS:
        node = settings.nodes.get("method", settings.nodes["format"])
        raise node.error("the rebuild method is gone", f'write "method: {PACKS}"')
    is_moving = settings.is_rebuild or old.method == REBUILD
    was_installed = has_users(tree, old)
    needs_preinsts = was_installed and bool(settings.packages)
    # After revert and init, the method has changed although no move is under way.
    is_told = any(MOVE_ITEM in entry.items for entry in changelog.read(tree))
    is_untold = needs_preinsts and not settings.upgrade_from and not is_told
    notes = []
    if is_moving:
        old = _take_out_of_files(tree, old)
        config.set_key(tree, "method", PACKS)
        _drop_groups_without_package(tree, old, archmap)
        notes.append(
            "Moved from rebuild to packs: the library is built once, and the packages keep their "
            "names. The copied scripts and the include line in debian/rules are gone."
        )
    if settings.nodes["format"].text() == "1":  # With 2, debgen 0.1 asks for an upgrade.
        config.set_key(tree, "format", "2")
    if unused := [key for key in REBUILD_KEYS if key in settings.nodes]:
        config.remove_keys(tree, unused)
        notes.append(f"Removed from {config.PATH}, as only rebuild used it: {', '.join(unused)}.")
    if needs_preinsts:
        notes += _ask_for_preinsts(tree)
    elif is_moving and not was_installed:
        notes.append(
            "The changelog shows no upload of rebuild's packages. If machines have them all the "
            f'same, add "upgrade-from: rebuild" to {config.PATH} and run debgen generate again.'
        )
    if needs_preinsts and (is_moving or is_untold):
        old = old.with_edits(changelog.record(tree, MOVE_ITEM, settings.package))
    if settings.packages and (is_moving or is_untold or _has_outdated_news(tree)):
        old = _replace_news(tree, old, needs_preinsts)
    return old, notes


def _ask_for_preinsts(tree: Tree) -> list[str]:
    """Set the key for which generate writes them."""
    settings = config.read(tree)
    for package in settings.packages:
        # The package is split again, so the preinst of its merge makes way.
        if _preinst_has(tree, package, _MERGE_NOTE):
            tree.remove(_preinst_path(package))
    if settings.upgrade_from == REBUILD:
        return []
    comment = f"Machines may have packages of the rebuild method. {_RETIRE}"
    config.set_key(tree, "upgrade-from", REBUILD, comment)
    return [
        f'Wrote "upgrade-from: rebuild" into {config.PATH}, for the preinsts with which installed '
        f"machines upgrade safely. {_RETIRE}"
    ]


def _take_out_of_files(tree: Tree, old: State) -> State:
    """Undo the edits that only rebuild needed, and what the open changelog entry says of it."""
    newest = changelog.read(tree)[0]
    open_text = "" if newest.released else newest.text
    kept: list[Edit] = []
    unannounced = []
    for edit in reversed(old.edits):
        if edit.path == changelog.PATH:
            is_obsolete = edit.new in open_text and _IN_CHANGELOG in " ".join(edit.new.split())
            if is_obsolete and edit.package:
                unannounced.append(edit.package)
        else:
            is_obsolete = edit.path == COPYRIGHT or INCLUDE in edit.new
        if is_obsolete:
            edit.undo(tree)
        elif edit.path != config.PATH:
            kept.insert(0, edit)
    remove_include(tree)
    for package in dict.fromkeys(unannounced):
        kept += history.announce_split(tree, package)
    config.remove_keys(tree, ["upgrade-from"])
    tree.edit(config.PATH, _STALE_COMMENTS.sub("", tree.require(config.PATH)))
    return replace(old, edits=tuple(kept))


def _drop_groups_without_package(tree: Tree, old: State, archmap: ArchMap) -> None:
    """Under rebuild, a listed group without an ISA had no package. Now it would be NEW."""
    packaged: set[str] = set()
    for group in archmap.groups.values():
        if any(name.endswith(f"-{group.name}") for name in old.added_after):
            packaged.update(group.isas)
    listed = config.listed_groups(config.read(tree), archmap)
    kept = [group.name for group in listed if packaged.intersection(group.isas)]
    if kept and len(kept) < len(listed):
        config.set_list(tree, "groups", kept)


def news_entries(tree: Tree, package: str) -> list[tuple[str, str]]:
    """The path and text of each NEWS entry that debgen wrote."""
    found = []
    for path in (f"debian/{package}.NEWS", "debian/NEWS"):
        entries = re.split(r"^(?=\S)", tree.read(path) or "", flags=re.MULTILINE)
        found += [(path, entry) for entry in entries if _OWN_NEWS.search(entry)]
    return found


def _has_outdated_news(tree: Tree) -> bool:
    """debgen 0.2 left the entry of a released rebuild split when it moved that to packs."""
    entries = news_entries(tree, config.read(tree).package)
    return any("one group only" in " ".join(text.split()) for _, text in entries)


def _replace_news(tree: Tree, old: State, was_installed: bool) -> State:
    """Put a NEWS entry in place of rebuild's."""
    settings = config.read(tree)
    package = settings.package
    edits = [edit for edit in old.edits if not edit.path.endswith("NEWS")]
    outdated = news_entries(tree, package)
    for path, text in outdated:
        Edit(path, "", text).undo(tree)
    if outdated or was_installed:
        own = f"debian/{package}.NEWS"
        path = "debian/NEWS" if tree.exists("debian/NEWS") and not tree.exists(own) else own
        example = "gfx10" if "gfx10" in settings.groups else settings.groups[-1]
        entries = changelog.read(tree)
        # dch -r leaves this file alone, so it must not say UNRELEASED.
        header = entries[0].header.replace("UNRELEASED", changelog.target_distribution(entries))
        variables = {"package": package, "example": example, "trailer": entries[0].trailer}
        news = templates.render(tree, "from-rebuild.NEWS", header=header, **variables)
        earlier = tree.read(path) or ""
        addition = f"{news}\n" if earlier else news
        tree.edit(path, addition + earlier)
        edits.append(Edit(path, "", addition, package))
    return replace(old, edits=tuple(edits))
