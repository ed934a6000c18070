"""Bring a split source tree up to date, in memory. The caller commits or shows the changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from debian.debian_support import Version

import debgen
from debgen.gpus.archmap import ArchMap
from debgen.source import (
    build_settings,
    changelog,
    config,
    control,
    from_rebuild,
    history,
    isa_lists,
    prepare,
    recall,
    rename,
    render,
    stanzas,
    state,
)
from debgen.source.editor import editing_stanza
from debgen.source.merge import merge
from debgen.source.plan import Plan, read_plan, read_splits
from debgen.source.state import Edit, State
from debgen.source.sync import Edited, Sync
from debgen.source.templates import Templates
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
    lingering = history.lingering_packages(tree, old)
    released = history.released_packages(tree, old) | lingering
    if transitional_notes := _keep_replaced_groups(tree, plan, released):
        notes += transitional_notes
        plan = read_plan(tree, archmap, born_split)

    sync, generated = _write_generated(tree, plan, old)
    old = old.with_edits(_attach(tree, plan))
    merged = [package for package in old.packages if package not in plan.config.packages]
    transitional = []
    for package in merged:
        transitional += merge(tree, old, package, archmap, had_rebuild=had_rebuild)
    if transitional:
        notes.append(f"Merged. Now transitional: {', '.join(transitional)}.")

    ours = born_split + generated
    known = {**dict.fromkeys(lingering, ""), **old.added_after}
    new = State(
        debgen_version=stored.debgen_version,
        method=config.PACKS,
        packages=tuple(plan.config.packages),
        soname=plan.config.soname,
        files=sync.file_digests,
        stanzas=dict(sorted(sync.stanza_digests.items())),
        edits=tuple(dict.fromkeys(edit for edit in old.edits if edit.package not in merged)),
    )
    new = _with_history(tree, plan, new, old, {name: known.get(name) for name in ours}, released)
    newer_debgen = _write_state(tree, stored, new)
    return Update(
        tree=tree,
        plan=plan,
        edited=sync.edited,
        added=[name for name in ours if name not in known],
        dropped=[name for name in old.added_after if name not in (*ours, *transitional)],
        unreleased=[name for name in ours if name not in released],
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
    built = isa_lists.processors_of_upload(tree)
    groups = config.listed_groups(settings, archmap) if settings.packages else ()
    kept = [group.name for group in groups if built.intersection(group.processors)]
    empty = [group.name for group in groups if group.name not in kept]
    if not (kept and empty):
        return []
    config.set_key(tree, "groups", config.inline_list(kept))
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
    config.set_key(tree, "transitional", config.inline_list((*plan.config.transitional, *replaced)))
    return [
        f"{', '.join(packages)} becomes a transitional package; remove "
        f'"transitional" from {config.PATH} after the next stable release.'
    ]


def _write_generated(tree: Tree, plan: Plan, old: State) -> tuple[Sync, list[str]]:
    """Returns the names of the generated binary packages too."""
    templates = Templates(tree)
    templates.require_known_overrides()
    wanted: dict[str, str | None] = {}
    for split in plan.splits:
        wanted[split.package] = None
        wanted.update(render.control_stanzas(plan, split, templates))
    sync = Sync(tree, old)
    sync.scripts(render.preinsts(plan, templates))
    sync.stanzas(control.TESTS_PATH, {})  # Only the rebuild method had any.
    sync.stanzas(control.PATH, wanted)
    return sync, [name for name, text in wanted.items() if text is not None]


def _attach(tree: Tree, plan: Plan) -> list[Edit]:
    """Tie the maintainer's files to the generated ones."""
    edits = []
    for split in plan.splits:
        with editing_stanza(tree, split.package) as editor:
            editor.make_metapackage()
        edits += editor.edits
    return edits + build_settings.attach(tree)


def _with_history(
    tree: Tree,
    plan: Plan,
    new: State,
    old: State,
    added_after: dict[str, str | None],
    released: set[str],
) -> State:
    """Record when each package came and went. None in `added_after` stands for now."""
    release = changelog.last_release(changelog.read(tree))
    added_with = {name: item for name, item in old.added_with.items() if name in added_after}
    # For the packages of a first split, the split version says whether they were released.
    if old.added_after and (item := history.open_item(tree)):
        added_with |= {name: item for name, after in added_after.items() if after is None}

    is_same_library = any(split.common in old.added_after for split in plan.splits)
    dropped_after = dict(old.dropped_after) if is_same_library else {}
    for group in plan.archmap.groups:
        packages = {split.group_package(group) for split in plan.splits}
        if packages & added_after.keys():
            dropped_after.pop(group, None)
        elif packages & released:
            dropped_after[group] = release
    return replace(
        new,
        added_after={n: release if v is None else v for n, v in sorted(added_after.items())},
        added_with=dict(sorted(added_with.items())),
        dropped_after=dropped_after,
    )


def _write_state(tree: Tree, stored: State, new: State) -> str:
    """Returns the version of the debgen that wrote the old state, if it is newer than this one.

    The version is stamped only with a change, so that a new debgen alone makes nothing stale.
    """
    if new == stored and not tree.changes():
        return ""
    state.write(tree, replace(new, debgen_version=debgen.__version__))
    is_newer = Version(stored.debgen_version or "0") > Version(debgen.__version__)
    return stored.debgen_version if is_newer else ""
