"""Bring a split source tree up to date, in memory. The caller commits or shows the changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from debian.debian_support import Version

import debgen
from debgen.base import names
from debgen.gpus.archmap import ArchMap
from debgen.source import (
    changelog,
    config,
    control,
    from_rebuild,
    history,
    isa_lists,
    prepare,
    recall,
    rename,
    stanzas,
    state,
    templates,
)
from debgen.source.editor import editing_stanza
from debgen.source.merge import merge
from debgen.source.plan import Plan, read_plan, read_splits
from debgen.source.state import Edit, State
from debgen.source.sync import Edited, Sync
from debgen.source.tree import Tree


@dataclass(frozen=True)
class Update:
    """What update() did to the tree."""

    tree: Tree  # with the changes pending
    plan: Plan
    edited: list[Edited]  # hand-made text that the changes would destroy
    added: list[str]  # binary packages that this run adds
    dropped: list[str]
    unreleased: list[str]  # all binary packages that the archive has not seen
    notes: list[str]
    newer_debgen: str  # the version whose work the changes would undo, or ""
    was_rebuild: bool  # whether this run moves the source from the rebuild method


def update(tree: Tree, archmap_path: str | None = None, edits: Sequence[Edit] = ()) -> Update:
    """`edits` are changes that the caller made to the maintainer's files, for revert to undo."""
    settings = config.read(tree)
    archmap = config.load_archmap(tree, settings, archmap_path)
    stored = state.read(tree) if tree.exists(state.PATH) else recall.state(tree, settings, archmap)
    notes = [recall.NOTE] if stored.packages and not tree.exists(state.PATH) else []

    # First complete what the maintainer began in debgen.yaml, debian/control or the changelog.
    old, rename_notes = rename.follow(tree, stored.with_edits(edits))
    notes += rename_notes
    old = _prepare_new_packages(tree, old)
    notes += history.correct_split_versions(tree)
    old = history.correct_state(tree, old, archmap)
    had_rebuild = from_rebuild.has_users(tree, old)
    old, move_notes = from_rebuild.migrate(tree, old, archmap)
    notes += move_notes + _drop_empty_groups(tree, archmap)

    # After a SONAME bump the metapackage's own name is new as well.
    renamed = [name for name in old.packages if name not in stored.packages]
    born_split = [p for p in config.read(tree).packages if p in renamed or p in old.added_after]
    plan = read_plan(tree, archmap, born_split)
    released = history.in_archive(tree, old)
    if transitional_notes := _keep_replaced_groups(tree, plan, released):
        notes += transitional_notes
        plan = read_plan(tree, archmap, born_split)

    # Then write what is generated, and tie the maintainer's files to it.
    templates.require_known_overrides(tree)
    generated = {split.package: stanzas.of_split(tree, plan, split) for split in plan.splits}
    sync = Sync(tree, old)
    sync.run(from_rebuild.preinsts(tree, plan), generated)
    old = old.with_edits(_attach(tree, plan))
    merged = [package for package in old.packages if package not in plan.config.packages]
    transitional = []
    for package in merged:
        transitional += merge(tree, old, package, archmap, had_rebuild=had_rebuild)
    if transitional:
        notes.append(f"Merged. Now transitional: {', '.join(transitional)}.")

    ours = [*born_split, *chain(*generated.values())]
    new = replace(
        history.with_packages(tree, old, ours, archmap),
        method=config.PACKS,
        packages=tuple(plan.config.packages),
        soname=plan.config.soname,
        files=sync.file_digests,
        stanzas=dict(sorted(sync.stanza_digests.items())),
        edits=tuple(dict.fromkeys(edit for edit in old.edits if edit.package not in merged)),
    )
    newer_debgen = _write_state(tree, stored, new)
    unreleased = [name for name in ours if name not in released]
    return Update(
        tree=tree,
        plan=plan,
        edited=sync.edited,
        added=[name for name in unreleased if name not in old.added_after],
        dropped=[name for name in old.added_after if name not in (*ours, *transitional)],
        unreleased=unreleased,
        notes=notes,
        newer_debgen=newer_debgen,
        was_rebuild=settings.is_rebuild or stored.method == config.REBUILD,
    )


def _prepare_new_packages(tree: Tree, old: State) -> State:
    known = state.read(tree).packages
    for split in read_splits(config.read(tree), control.read(tree)):
        if split.package not in known and not stanzas.is_metapackage(split.stanza):
            old = prepare.for_split(tree, old, split.package)
    return old


def _drop_empty_groups(tree: Tree, archmap: ArchMap) -> list[str]:
    """A package that has a stanza but is never built stays NEW, and blocks source-only uploads."""
    settings = config.read(tree)
    groups = config.listed_groups(settings, archmap) if settings.packages else ()
    kept = isa_lists.groups_with_code(groups, isa_lists.of_upload(tree))
    empty = [group.name for group in groups if group.name not in kept]
    if not (kept and empty):
        return []
    config.set_list(tree, "groups", kept)
    distribution = changelog.target_distribution(changelog.read(tree))
    return [
        f'Removed {", ".join(empty)} from "groups" in {config.PATH}: the ISA list for '
        f"{distribution} would leave a package empty. To keep a group, add one of its ISAs first."
    ]


def _keep_replaced_groups(tree: Tree, plan: Plan, released: set[str]) -> list[str]:
    """Released groups whose ISAs went to other groups become transitional, for their users."""
    current = (*(group.name for group in plan.groups), *plan.config.transitional)
    replaced, packages = [], []
    for group in plan.archmap.groups:
        in_archive = released.intersection(split.group_package(group) for split in plan.splits)
        if in_archive and group not in current and plan.successors(group):
            replaced.append(group)
            packages += sorted(in_archive)
    if not replaced:
        return []
    config.set_list(tree, "transitional", [*plan.config.transitional, *replaced])
    return [
        f"{', '.join(packages)} becomes a transitional package; remove "
        f'"transitional" from {config.PATH} after the next stable release.'
    ]


def _attach(tree: Tree, plan: Plan) -> list[Edit]:
    """Make each split package a metapackage, and build-depend on the add-on."""
    edits = []
    for split in plan.splits:
        with editing_stanza(tree, split.package) as editor:
            editor.make_metapackage()
        edits += editor.edits
    with editing_stanza(tree) as editor:
        if not editor.stanza.build_depends_on(names.ADDON_PACKAGE):
            editor.add_build_dependency(names.ADDON_PACKAGE)
    return edits + editor.edits


def _write_state(tree: Tree, stored: State, new: State) -> str:
    """Returns the version of the debgen that wrote the old state, if it is newer than this one.

    The version is stamped only with a change, so that a new debgen alone makes nothing stale.
    """
    if new == stored and not tree.changes():
        return ""
    state.write(tree, replace(new, debgen_version=debgen.__version__))
    is_newer = Version(stored.debgen_version or "0") > Version(debgen.__version__)
    return stored.debgen_version if is_newer else ""
