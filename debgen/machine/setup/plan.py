"""What setup or its undoing would do. Nothing here changes an installed file."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.wording import amount, table
from debgen.formats.model import ProgressDisplay
from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.machine.marker import Marker
from debgen.machine.setup import cuts, fetching, hook, loader, split, unsplit
from debgen.machine.setup.cuts import Cuts
from debgen.machine.setup.split import MarkerChange
from debgen.machine.setup.unsplit import LeftWhole, Staged
from debgen.machine.setuprecord import SetupRecord, SetupSettings


@dataclass
class SetupPlan:
    cut: Cuts  # now
    marker: MarkerChange | None = None
    reinstalls: dict[str, str] = field(default_factory=dict)  # as fetching.fetchable() gives them
    stuck: list[str] = field(default_factory=list)  # they need that too, and apt cannot fetch them
    installs_loader: bool = False
    staged: dict[str, Staged] = field(default_factory=dict)
    postponed: list[str] = field(default_factory=list)  # as on a full disk, until there is room
    notes: list[str] = field(default_factory=list)

    @property
    def has_changes(self) -> bool:
        packs = any(staged.packed.changes for staged in self.staged.values()) or self.postponed
        return bool(self.marker or self.reinstalls or self.stuck or self.installs_loader or packs)

    def add_restoring(self, wanted: Collection[str]) -> None:
        self.reinstalls = fetching.fetchable(wanted)
        self.stuck = [name for name in wanted if name not in self.reinstalls]
        for name in self.stuck:
            self.notes.append(f"{name} stays cut: apt cannot fetch it again.")
            if self.cut[name].lossy:
                self.notes.append("On another GPU it can still return success without computing.")


def for_setup(
    archmap: ArchMap,
    record: SetupRecord | None,
    settings: SetupSettings,
    stack: ExitStack,
    scratch: str | None,
    display: ProgressDisplay,
) -> SetupPlan:
    """It packs the files, so the sizes are exact. The new files last until `stack` is closed."""
    plan = SetupPlan(cuts.on_disk(archmap, record), installs_loader=not loader.is_installed())
    plan.marker, plan.notes = split.plan_for(archmap, settings)
    plan.add_restoring(cuts.to_restore(archmap, plan.cut, settings))
    for package in cuts.to_pack(archmap, plan.cut, settings):
        name = package.qualified_name
        staging = unsplit.staged(archmap, package, settings, plan.cut.get(name), display, scratch)
        try:
            plan.staged[name] = stack.enter_context(staging)
            plan.notes += [f"{name}: {notice}." for notice in plan.staged[name].packed.notices]
        except LeftWhole as error:
            plan.notes.append(left_whole(name, error))
        except UserError as error:
            plan.postponed.append(name)
            plan.notes.append(f"{name} is tried again after the others ({error.cause}).")
    return plan


def left_whole(name: str, error: UserError) -> str:
    return f"{name} stays as it is: {error.cause}."


def for_undo(archmap: ArchMap, record: SetupRecord | None) -> SetupPlan:
    plan = SetupPlan(cuts.on_disk(archmap, record))
    plan.add_restoring(plan.cut)
    if record:
        earlier = None if record.earlier_marker is None else Marker(record.earlier_marker)
        try:
            plan.marker = split.plan_change(archmap, earlier)
        except UserError as error:
            plan.stuck.append(names.MARKER_PACKAGE)
            plan.notes.append(left_whole(names.MARKER_PACKAGE, error))
    return plan


def lines(plan: SetupPlan) -> Iterator[str]:
    """The changes to packages, the download, and the saving."""
    for name, argument in plan.reinstalls.items():
        how = "Reinstall" if "=" in argument else "Upgrade"
        yield f"{how} {name}, to bring its code back."
    if plan.installs_loader:
        yield f"Install {names.LOADER_PACKAGE}, which packed libraries need."
    if plan.marker:
        yield from _marker_lines(plan.marker)
    if plan.reinstalls or (plan.marker and plan.marker.added):
        download = fetching.download_size(plan.reinstalls)
        yield f"This downloads {amount(download + (plan.marker.download if plan.marker else 0))}."

    sizes = {}
    for name, staged in plan.staged.items():
        if staged.packed.changes:
            sizes[name] = (staged.packed.size_before, staged.packed.size_after)
    for name, size in plan.marker.removed.items() if plan.marker else ():
        sizes[name] = (size, 0)
    if sizes:
        yield from _size_lines(sizes)


def _marker_lines(change: MarkerChange) -> Iterator[str]:
    if change.marker is None:
        yield f"Remove {names.MARKER_PACKAGE}, so that split packages bring every group."
    else:
        groups = ", ".join(change.marker.kept)
        yield f"Install {names.MARKER_PACKAGE}, so that split packages bring {groups}."
    if change.added:
        yield f"Install {', '.join(change.added)}."


def _size_lines(sizes: Mapping[str, Collection[int]]) -> Iterator[str]:
    before, after = (sum(column) for column in zip(*sizes.values(), strict=True))
    rows = [("PACKAGE", "NOW", "AFTER")]
    for name, (old, new) in sizes.items():
        rows.append((name, amount(old), amount(new) if new else "removed"))
    rows.append(("total", amount(before), amount(after)))
    yield from ("", *table(rows, "<>>"), "", f"This frees {amount(max(before - after, 0))}.")


def cautions(settings: SetupSettings, environment: Mapping[str, str]) -> list[str]:
    """What the user must know before agreeing."""
    found = ["`dpkg --verify` will list the packed files. `debgen setup --undo` restores them."]
    if not settings.all_gpus:
        found.append("On any other GPU, a program stops and says to run this command again.")
    if "SUDO_USER" in environment and not (settings.named or OVERRIDE in environment):
        found.append(f"sudo hides {OVERRIDE}. If you set it, run `debgen doctor` without sudo.")
    if not hook.is_possible():
        found.append(
            "Upgrades will not be packed: apt would have to run, as root, a Python that a user can "
            "change. Run this command after each upgrade, or install debgen's Debian package."
        )
    elif hook.needs_copy():
        found.append("After each upgrade, apt packs what is new with root's own copy of debgen.")
    else:
        found.append("After each upgrade, apt packs what is new.")
    return found
