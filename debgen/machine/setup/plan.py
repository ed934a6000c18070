"""What setup or its undoing would do. Nothing here changes the machine, or needs root."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.wording import MISSING_CODE_SYMPTOM, amount, table
from debgen.formats.target_id import Target
from debgen.gpus.archmap import OVERRIDE, ArchMap
from debgen.machine import dpkg
from debgen.machine.dpkg import InstalledPackage
from debgen.machine.setup import fetching, hook, split, unsplit
from debgen.machine.setup.settings import request_for
from debgen.machine.setup.split import MarkerChange
from debgen.machine.setuprecord import SetupRecord, SetupSettings, SlimmedPackage
from debgen.machine.slim.batch import ProgressDisplay
from debgen.machine.slim.choice import Chooser, Request

CutPackages = Mapping[str, tuple[InstalledPackage, SlimmedPackage]]  # by qualified name

NOT_FETCHABLE = (
    "apt could not fetch it again to bring code back; run `apt update`, or pass --local if you "
    "keep its .deb"
)


@dataclass
class SetupPlan:
    marker: MarkerChange | None = None
    reinstalls: dict[str, str] = field(default_factory=dict)  # as fetching.fetchable() gives them
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)  # now, and once slimmed
    kept: set[Target] = field(default_factory=set)
    dropped: set[Target] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    @property
    def has_changes(self) -> bool:
        return bool(self.marker or self.reinstalls or self.sizes)


def cut_packages(record: SetupRecord | None) -> CutPackages:
    """The record's packages that are still as setup cut them, wholly or in part."""
    found = {}
    if record and record.packages:
        for package in dpkg.packages(unsplit.ROOT):
            entry = record.packages.get(package.qualified_name)
            if entry and unsplit.is_still_cut(package, entry):
                found[package.qualified_name] = (package, entry)
    return found


def to_restore(
    archmap: ArchMap, cut: CutPackages, settings: SetupSettings
) -> list[InstalledPackage]:
    """The packages that have lost something that these settings keep."""
    request = request_for(archmap, settings)
    return [
        package
        for package, entry in cut.values()
        if unsplit.lacks_wanted_code(archmap, entry, request)
        or (entry.stripped and settings.keep_debug)
        or unsplit.is_excluded(package, settings)
    ]


def slimmable(settings: SetupSettings) -> list[InstalledPackage]:
    return [
        package
        for package in unsplit.candidates()
        if unsplit.is_configured(package) and not unsplit.is_excluded(package, settings)
    ]


def reinstall_arguments(packages: list[InstalledPackage]) -> dict[str, str]:
    found = fetching.fetchable(packages)
    if lost := [p.qualified_name for p in packages if p.qualified_name not in found]:
        raise UserError(
            f"apt cannot fetch {', '.join(lost)} again, to bring its code back",
            remedy="run `apt update`; failing that, reinstall its .deb with `dpkg -i`",
        )
    return found


def for_setup(
    archmap: ArchMap, record: SetupRecord | None, settings: SetupSettings, display: ProgressDisplay
) -> SetupPlan:
    plan = SetupPlan()
    plan.marker, plan.notes = split.plan_for(archmap, settings)
    plan.reinstalls = reinstall_arguments(to_restore(archmap, cut_packages(record), settings))
    packages = slimmable(settings)
    fetchable, request = fetching.fetchable(packages), request_for(archmap, settings)
    without_code: dict[str, list[str]] = {}
    for package in packages:
        name = package.qualified_name
        if name in plan.reinstalls:
            continue
        try:
            with (
                display(f"Reading {name}") as progress,
                unsplit.rehearsing(archmap, package, request, progress) as rehearsal,
            ):
                _add(plan, rehearsal, settings.local or name in fetchable)
                for gpu in _gpus_without_code(archmap, rehearsal, settings):
                    without_code.setdefault(gpu, []).append(package.name)
        except UserError as error:
            plan.notes.append(left_whole(package, error.cause))
    for gpu, lacking in without_code.items():
        plan.notes.append(
            f"{gpu} never had code in {', '.join(lacking)}. If you run it as another ISA with "
            f"{OVERRIDE}, name that one too with --gpu."
        )
    return plan


def left_whole(package: InstalledPackage, cause: str) -> str:
    return f"{package.qualified_name} stays as it is: {cause}."


def _add(plan: SetupPlan, rehearsal: unsplit.Rehearsal, may_slim: bool) -> None:
    if not rehearsal.changes_anything:
        return
    if not may_slim:
        raise UserError(NOT_FETCHABLE)
    slimmer = rehearsal.slimmer
    plan.sizes[rehearsal.package.qualified_name] = (slimmer.tally.before, slimmer.tally.after)
    plan.kept.update(slimmer.kept_targets())
    plan.dropped.update(slimmer.dropped_targets())


def _gpus_without_code(
    archmap: ArchMap, rehearsal: unsplit.Rehearsal, settings: SetupSettings
) -> list[str]:
    if not rehearsal.has_own_code:
        return []
    kept = rehearsal.slimmer.kept_targets()
    requests = {gpu: Request((Target.parse(gpu),)) for gpu in settings.gpus}
    for name in settings.groups:
        requests[f"Group {name}"] = Request(groups=(archmap.group(name),))
    return [name for name, request in requests.items() if not Chooser(archmap, request).keep(kept)]


def earlier_marker(record: SetupRecord) -> split.Marker | None:
    return None if record.earlier_marker is None else split.Marker(record.earlier_marker)


def for_undo(archmap: ArchMap, record: SetupRecord) -> SetupPlan:
    packages = [package for package, _ in cut_packages(record).values()]
    return SetupPlan(
        split.plan_change(archmap, earlier_marker(record)), reinstall_arguments(packages)
    )


def lines(plan: SetupPlan) -> Iterator[str]:
    """The changes to packages, and the saving."""
    for name, argument in plan.reinstalls.items():
        how = "Reinstall" if "=" in argument else "Upgrade"
        yield f"{how} {name}, to bring its code back."
    if plan.marker:
        yield from _marker_lines(plan.marker)
    sizes = dict(plan.sizes)
    for name, size in plan.marker.removed.items() if plan.marker else ():
        sizes[name] = (size, 0)
    if not sizes:
        return
    before, after = (sum(column) for column in zip(*sizes.values(), strict=True))
    rows = [("PACKAGE", "NOW", "AFTER")]
    for name, (old, new) in sizes.items():
        rows.append((name, amount(old), amount(new) if new else "removed"))
    rows.append(("total", amount(before), amount(after)))
    yield from ("", *table(rows, "<>>"), "", f"This frees {amount(before - after)}.")


def _marker_lines(change: MarkerChange) -> Iterator[str]:
    if change.marker is None:
        yield f"Remove {names.MARKER_PACKAGE}, so that split packages bring every group."
    else:
        groups = ", ".join(change.marker.kept)
        yield f"Install {names.MARKER_PACKAGE}, so that split packages bring only {groups}."
    if change.added:
        yield f"Install {', '.join(change.added)}."


def cautions(settings: SetupSettings, environment: Mapping[str, str]) -> list[str]:
    """What the user must know before agreeing."""
    found = [
        f"After each apt run, {hook.CONFIGURATION} slims what is new. `dpkg --verify` will list "
        "the slimmed files. `debgen setup --undo` restores everything.",
        f"Warning: a slimmed library has no code for any other GPU. {MISSING_CODE_SYMPTOM} "
        "After changing a card, run this command again.",
    ]
    if "SUDO_USER" in environment and OVERRIDE not in environment and not settings.named:
        found.append(
            f"sudo hides {OVERRIDE}. If you set it, run `debgen doctor` without sudo afterwards."
        )
    if not hook.is_roots_own():
        found.append(
            f"Warning: apt will run this copy of debgen as root, and {hook.HOME} is not root's "
            "alone. Install debgen's Debian package, and set up with that."
        )
    return found
