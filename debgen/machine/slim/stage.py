"""Write the new files of a tree into another directory. The tree itself is only read."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from debgen.base.errors import UserError
from debgen.base.textfile import read_or_empty
from debgen.base.wording import printable
from debgen.formats.model import Member, Progress
from debgen.formats.region import open_region
from debgen.formats.stub import Remedy
from debgen.formats.target_id import Target
from debgen.gpus.needs.coverage import in_order
from debgen.machine.slim import carried, piprecord
from debgen.machine.slim.choice import Chooser
from debgen.machine.slim.piprecord import Distribution
from debgen.machine.slim.plan import Plan, has_gpu_data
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
    def changes(self) -> list[Change]:
        return [change for part in self.parts for change in part.changes]

    @property
    def written(self) -> dict[str, str]:
        """For each name of a changed file, the path of its new contents within `into`."""
        changes = (change for change in self.changes if change.size_after is not None)
        return {name: c.path for c in changes for name in (c.path, *c.other_names)}

    @property
    def removed(self) -> set[str]:
        changes = (change for change in self.changes if change.size_after is None)
        return {name for change in changes for name in (change.path, *change.other_names)}


def stage(
    plan: Plan, root: Path, into: Path, records: Iterable[Path], progress: Progress | None
) -> StagedTree:
    """`root` is a real path, and holds the plan's files. `records` are those that may list them."""
    staged = StagedTree(root, into)
    distributions = _distributions(records)
    symlinks = carried.symlinks_by_end(root, plan.members)
    # A link decides what must stay, whichever wheel it leads into.
    structure = [member for member in plan.members if member.kind in ("directory", "symlink")]
    shares = _files_by_owner(plan.members, root, distributions.values())
    shares = {o: f for o, f in shares.items() if any(has_gpu_data(plan.archmap, m) for m in f)}
    total = sum(file.size for files in shares.values() for file in files)

    done = 0
    for record, files in shares.items():
        owner = distributions[record] if record else None
        loader = carried.loader_for(files, owner.name if owner else None)
        packed = _pack(plan, staged, owner, loader, files + structure, _from(done, total, progress))
        done += sum(file.size for file in files)
        cut = packed.changes[: len(packed.cut_files)]
        loaders = carried.stage(loader, cut, symlinks, into) if loader else []
        staged.parts.append(packed)
        staged.loaders += loaders
        staged.notices += packed.notices
        if owner and packed.changes:
            _update_label(plan, staged, owner, files, packed.dropped)
    staged.parts.append(_spare_pack_files(plan))
    written, removed = staged.written, staged.removed
    for distribution in distributions.values():
        _update_record(staged, distribution, written, removed)
    return staged


def _distributions(records: Iterable[Path]) -> dict[Path, Distribution]:
    found = {}
    for record in sorted(records):
        try:
            found[record] = piprecord.read(record)
        except UserError:
            continue  # pip cannot use it either, and it is probably another package's.
    return found


def _files_by_owner(
    members: Iterable[Member], root: Path, distributions: Iterable[Distribution]
) -> dict[Path | None, list[Member]]:
    """By the RECORD that lists them. All the names of one file stay together."""
    owners = {path: each.record for each in distributions for path in each.rows}
    shares: dict[Path | None, list[Member]] = defaultdict(list)
    for member in members:
        if member.kind in ("file", "hardlink"):
            first_name = member.link or member.path
            shares[owners.get(os.path.join(root, first_name))].append(member)
    return shares


def _from(start: int, total: int, progress: Progress | None) -> Progress | None:
    """Progress within one wheel's files, as progress through all."""
    if progress is None:
        return None
    return lambda done, _total: progress(start + done, total)


def _pack(
    plan: Plan,
    staged: StagedTree,
    owner: Distribution | None,
    loader: carried.CarriedLoader | None,
    members: Sequence[Member],
    progress: Progress | None,
) -> PackedTree:
    keep_debug = not plan.request.strip_debug
    settings = Settings(keep_debug=keep_debug, threads=THREADS, remedy=_remedy(owner))
    whole = set(plan.excluded)
    if loader:
        settings = replace(settings, redirection=loader.redirection)
        for member in members:
            if member.path not in whole and (reason := loader.why_unusable(member)):
                whole.add(member.path)
                staged.notices.append(f"not cut: {printable(member.path)}: {reason}")
    home = PackDestination(owner.name if owner else "this file", staged.root, None)
    return pack_tree(
        staged.root, home, plan.archmap, settings,
        keep=plan.keep, members=members, exclude=whole, into=staged.into, progress=progress,
    )  # fmt: skip


def _spare_pack_files(plan: Plan) -> PackedTree:
    """A library that was split by group has its packs in files. The loader names one that goes."""
    keep = Chooser(plan.archmap, plan.request).keep
    stubs = {m.path: m.stub for m in plan.members if m.stub and m.path not in plan.excluded}
    changes, dropped = [], set()
    for member in plan.members:
        stub = stubs.get(member.owner or "")
        if not (stub and member.pack) or member.kind != "file" or member.path in plan.excluded:
            continue
        if member.pack.target not in keep([pack.target for pack in stub.packs]):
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


def _update_label(
    plan: Plan,
    staged: StagedTree,
    owner: Distribution,
    files: Sequence[Member],
    dropped: Iterable[Target],
) -> None:
    """It adds to what an earlier run dropped, since a reinstall brings all of that back."""
    path = owner.record.with_name(piprecord.LABEL)
    lost = {*dropped, *piprecord.dropped_in(read_or_empty(path))}
    kept = plan.kept_in(files)
    staged.records[path] = piprecord.label(str(plan.request), kept, in_order(plan.archmap, lost))


def _update_record(
    staged: StagedTree, distribution: Distribution, written: Mapping[str, str], removed: set[str]
) -> None:
    root, label = staged.root, distribution.record.with_name(piprecord.LABEL)
    new = {name: at for name, at in written.items() if distribution.lists(root, name)}
    gone = [root / name for name in removed if distribution.lists(root, name)]
    if not new and not gone:
        return
    subdirectory = f"{carried.DIRECTORY}.{distribution.name}"
    new |= {path: path for path in staged.loaders if Path(path).parent.name == subdirectory}
    digests = _digests(staged, new)
    if label in staged.records:
        digests[label] = piprecord.digest([staged.records[label]])
    staged.records[distribution.record] = distribution.rewritten(digests, gone)


def _digests(staged: StagedTree, new: Mapping[str, str]) -> dict[Path, piprecord.Digest]:
    digests = {}
    for name, path in new.items():
        with open_region(staged.into / path) as region:
            digests[staged.root / name] = piprecord.digest(region.chunks())
    return digests
