"""Write the new files of a tree into another directory. The tree itself is only read."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from debgen.base.wording import printable
from debgen.formats import kernelfiles
from debgen.formats.model import Member, Progress, ProgressDisplay
from debgen.formats.stub import Remedy
from debgen.gpus.needs.coverage import in_order
from debgen.machine.slim import carried, piprecord
from debgen.machine.slim.piprecord import Distribution
from debgen.machine.slim.plan import Plan
from debgen.packs.cutter import PackDestination, Settings
from debgen.packs.packing import Change, PackedTree, pack_tree

_MOST_THREADS = 8  # each takes a few hundred MiB
THREADS = min(len(os.sched_getaffinity(0)), _MOST_THREADS)


@dataclass
class StagedTree:
    root: Path
    into: Path
    # A tree is packed one wheel at a time, as each names its own loader and its own remedy.
    parts: list[PackedTree] = field(default_factory=list)
    loaders: list[str] = field(default_factory=list)  # new files in `into`
    records: dict[Path, bytes] = field(default_factory=dict)  # labels, then RECORDs, by full path
    notices: list[str] = field(default_factory=list)

    @property
    def written(self) -> dict[str, str]:
        """For each name of a changed file, the path of its new contents within `into`."""
        changes = (c for part in self.parts for c in part.changes if c.size_after is not None)
        return {name: c.path for c in changes for name in (c.path, *c.other_names)}

    @property
    def removed(self) -> set[str]:
        changes = (c for part in self.parts for c in part.changes if c.size_after is None)
        return {name for change in changes for name in (change.path, *change.other_names)}


def stage(
    plan: Plan, root: Path, into: Path, records: Iterable[Path], display: ProgressDisplay
) -> StagedTree:
    """`root` is a real path, and holds the plan's files. `records` are those that may list them."""
    staged = StagedTree(root, into)
    distributions = piprecord.read_all(records)
    for owner, files in _files_by_owner(plan.members, root, distributions).items():
        if any(_has_gpu_data(plan, file) for file in files):
            with display(f"Packing {owner.name}" if owner else plan.step("Packing")) as progress:
                _pack(plan, staged, owner, files, progress)
    staged.parts.append(_spare_pack_files(plan))

    written, removed = staged.written, staged.removed
    for distribution in distributions:
        _update_record(staged, distribution, written, removed)
    return staged


def _files_by_owner(
    members: Iterable[Member], root: Path, distributions: Iterable[Distribution]
) -> dict[Distribution | None, list[Member]]:
    """By the wheel that installed them. All the names of one file stay together."""
    owners = {path: each for each in distributions for path in each.rows}
    shares: dict[Distribution | None, list[Member]] = defaultdict(list)
    for member in members:
        if member.kind in ("file", "hardlink"):
            first_name = member.link or member.path
            shares[owners.get(os.path.join(root, first_name))].append(member)
    return shares


def _has_gpu_data(plan: Plan, file: Member) -> bool:
    """Whether the packing may change this file, or have something to say of it."""
    if file.bundles or file.stub or file.error:
        return True
    return "gfx" in file.path and kernelfiles.recognise(file.path, plan.archmap) is not None


def _pack(
    plan: Plan,
    staged: StagedTree,
    owner: Distribution | None,
    files: Sequence[Member],
    progress: Progress | None,
) -> None:
    """Stage one wheel's files, or those of no wheel, with their loader and their label."""
    keep_debug = not plan.request.strip_debug
    settings = Settings(keep_debug=keep_debug, threads=THREADS, remedy=_remedy(owner))
    whole = set(plan.excluded)
    loader = carried.loader_for(files, owner.name if owner else None)
    if loader:
        settings = replace(settings, redirection=loader.redirection)
        for file in files:
            if file.path not in whole and (reason := loader.why_unusable(file)):
                whole.add(file.path)
                staged.notices.append(f"not cut: {printable(file.path)}: {reason}")

    # A link decides what must stay, whichever wheel it leads into.
    structure = [member for member in plan.members if member.kind in ("directory", "symlink")]
    home = PackDestination(owner.name if owner else "this file", staged.root, None)
    packed = pack_tree(
        staged.root, home, plan.archmap, settings, keep=plan.keep,
        members=[*files, *structure], exclude=whole, into=staged.into, progress=progress,
    )  # fmt: skip
    staged.parts.append(packed)
    staged.notices += packed.notices
    if loader:
        cut = packed.changes[: len(packed.cut_files)]
        symlinks = carried.symlinks_by_end(staged.root, structure)
        staged.loaders += carried.stage(loader, cut, symlinks, staged.into)
    if owner and packed.changes:
        # What an earlier run dropped stays in the label, since a reinstall brings that back too.
        lost = in_order(plan.archmap, {*packed.dropped, *owner.dropped()})
        staged.records[owner.label] = piprecord.label(str(plan.request), plan.kept_in(files), lost)


def _spare_pack_files(plan: Plan) -> PackedTree:
    """Delete the unwanted pack files of a library that was split by group."""
    stubs = {m.path: m.stub for m in plan.members if m.stub and m.path not in plan.excluded}
    changes, dropped = [], set()
    for member in plan.members:
        stub = stubs.get(member.owner or "")
        if not (stub and member.pack) or member.kind != "file" or member.path in plan.excluded:
            continue
        if member.pack.target not in plan.request.keep([pack.target for pack in stub.packs]):
            changes.append(Change(member.path, member.size, None))
            dropped.add(member.pack.target)
    return PackedTree(changes=tuple(changes), dropped=tuple(in_order(plan.archmap, dropped)))


def _remedy(owner: Distribution | None) -> Remedy:
    """What the loader says when it has to stop a program."""
    if owner:
        again = f"pip install --force-reinstall --no-deps {owner.requirement}"
        return Remedy(
            missing=f"install the full wheel: {again}",
            damaged=f"install the wheel again: {again}",
        )
    return Remedy(
        missing="run debgen slim on the original again, and keep this GPU",
        damaged="copy the file again, or slim the original again",
    )


def _update_record(
    staged: StagedTree, distribution: Distribution, written: Mapping[str, str], removed: set[str]
) -> None:
    root, rows = staged.root, distribution.rows
    new = {name: at for name, at in written.items() if os.path.join(root, name) in rows}
    gone = [root / name for name in removed if os.path.join(root, name) in rows]
    if not new and not gone:
        return
    subdirectory = f"{carried.DIRECTORY}.{distribution.name}"
    new |= {path: path for path in staged.loaders if Path(path).parent.name == subdirectory}
    digests = {root / name: piprecord.digest_of_file(staged.into / at) for name, at in new.items()}
    if label := staged.records.get(distribution.label):
        digests[distribution.label] = piprecord.digest([label])
    staged.records[distribution.record] = distribution.rewritten(digests, gone)
