"""Carry out the plan for one input. A dry run does all the work, and throws the result away."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from debgen.base import atomic
from debgen.base.wording import printable
from debgen.formats.model import Progress, ProgressDisplay
from debgen.formats.region import errors_in, open_region, scratch_space
from debgen.formats.stub import Remedy
from debgen.formats.target_id import Target
from debgen.formats.wheel import open_wheel
from debgen.gpus.needs.coverage import in_order
from debgen.machine.slim import carried, copy, inplace, piprecord, wheel
from debgen.machine.slim.plan import Plan
from debgen.machine.slim.stage import THREADS, StagedTree, stage
from debgen.packs.cutter import PackDestination, Settings
from debgen.packs.packing import PackedTree, pack_tree


class SlimResult(NamedTuple):
    source: str
    path: str | None
    before: int  # the size of all files, unpacked
    after: int
    kept: list[Target]
    dropped: list[Target]
    removed: list[str]  # whole files, relative to the input
    slimmed: list[str]  # the files that were packed
    notes: list[str]

    @property
    def changed(self) -> bool:
        return bool(self.removed or self.slimmed)


def result_of(
    plan: Plan, parts: Sequence[PackedTree], added: int = 0, notes: Iterable[str] = ()
) -> SlimResult:
    """`added` is the size of the new files."""
    changes = [change for part in parts for change in part.changes]
    before = sum(member.size for member in plan.members)
    saved = sum(part.size_before - part.size_after for part in parts)
    kept = plan.kept_in(plan.members)
    dropped = {target for part in parts for target in part.dropped}.difference(kept)
    return SlimResult(
        source=plan.source,
        path=plan.path,
        before=before,
        after=before - saved + added,
        kept=kept,
        dropped=in_order(plan.archmap, dropped),
        removed=sorted(change.path for change in changes if change.size_after is None),
        slimmed=sorted(change.path for change in changes if change.size_after is not None),
        notes=[*plan.warnings, *plan.notes, *notes],
    )


def _staged_result(plan: Plan, staged: StagedTree, notes: Iterable[str] = ()) -> SlimResult:
    """Call it while the loaders are still staged."""
    new = [staged.into / path for path in staged.loaders if not (staged.root / path).exists()]
    if plan.kind != "wheel":
        new = list({path.stat().st_ino: path for path in new}.values())  # The rest are hard links.
    added = sum(path.stat().st_size for path in new)
    return result_of(plan, staged.parts, added, [*map(_sentence, staged.notices), *notes])


def _sentence(notice: str) -> str:
    return f"{notice[0].upper()}{notice[1:]}." if notice.startswith("not ") else f"{notice}."


def slim(plan: Plan, display: ProgressDisplay, *, even_unchanged: bool) -> SlimResult:
    """For every kind but a .deb. With `even_unchanged`, a file that gains nothing is copied."""
    with errors_in(plan.source), ExitStack() as stack:
        if plan.path and not plan.to.dry_run:
            stack.enter_context(atomic.parents_of(plan.path))
        if plan.kind == "wheel":
            return _slim_wheel(plan, display, even_unchanged)
        if plan.to.in_place or plan.to.dry_run:
            return _slim_in_place(plan, display)
        if plan.kind == "directory":
            return _copy_directory(plan, display)
        return _copy_file(plan, display, even_unchanged)


@contextmanager
def scratch_for(plan: Plan, neighbour: atomic.StrPath | None) -> Iterator[Path]:
    """A directory on the file system of the result. A dry run writes nothing there."""
    if plan.to.dry_run or neighbour is None:
        with (
            atomic.writing(scratch_space()),
            tempfile.TemporaryDirectory(dir=scratch_space()) as at,
        ):
            yield Path(os.path.realpath(at))
    else:
        with atomic.scratch_directory(neighbour) as at:
            yield Path(os.path.realpath(at))


def _records_within(plan: Plan) -> list[Path]:
    files = (member for member in plan.members if member.kind in ("file", "hardlink"))
    return [plan.root / file.path for file in files if file.path.endswith(".dist-info/RECORD")]


def _slim_in_place(plan: Plan, display: ProgressDisplay) -> SlimResult:
    root = plan.root
    records = _records_within(plan) + piprecord.records_above(root)
    with scratch_for(plan, root / "packed") as into:
        staged = stage(plan, root, into, records, display)
        result = _staged_result(plan, staged, _loader_notes(plan, staged.loaders))
        if not plan.to.dry_run:
            if plan.kind == "file":
                inplace.add_loaders_beside_link(Path(plan.source), staged)
            inplace.apply(staged)
    return result


def _copy_directory(plan: Plan, display: ProgressDisplay) -> SlimResult:
    assert plan.path
    root, notes = plan.root, []
    if (root / "pyvenv.cfg").exists():
        notes.append(
            "The scripts in bin/ still start the old environment: move the copy to its place, "
            "or use --in-place."
        )
    with atomic.new_directory(plan.path) as into:
        staged = stage(plan, root, Path(into).absolute(), _records_within(plan), display)
        result = _staged_result(plan, staged, notes)
        with display(plan.step("Copying")) as progress:
            copy.complete(staged, plan.members, progress)
    return result


def _copy_file(plan: Plan, display: ProgressDisplay, even_unchanged: bool) -> SlimResult:
    assert plan.path
    root, (member,) = plan.root, plan.members
    with scratch_for(plan, plan.path) as into:
        staged = stage(plan, root, into, (), display)
        earlier = carried.beside_a_cut_file(root / member.path) if member.stub else []
        loaders = staged.loaders + [path for path in earlier if path not in staged.loaders]
        result = _staged_result(plan, staged, _loader_notes(plan, loaders))
        if result.changed or even_unchanged:
            for path in (member.path, *loaders):
                if not (into / path).exists():
                    (into / path).parent.mkdir(exist_ok=True)
                    shutil.copy2(root / path, into / path)
            atomic.sync(into / member.path)
            inplace.add_loaders(into, loaders, Path(plan.path).parent)
            os.rename(into / member.path, plan.path)
    return result


def _loader_notes(plan: Plan, loaders: Sequence[str]) -> list[str]:
    """A directory or wheel is moved as a whole, but a lone file is easily moved alone."""
    if plan.kind != "file" or not loaders:
        return []
    directory = printable(os.path.dirname(loaders[0]))
    return [f"The file needs the directory {directory}/ beside it: keep the two together."]


def _slim_wheel(plan: Plan, display: ProgressDisplay, even_unchanged: bool) -> SlimResult:
    with (
        open_region(plan.source) as region,
        open_wheel(region) as source,
        scratch_for(plan, plan.path) as scratch,
    ):
        with display(plan.step("Unpacking")) as progress:
            record = wheel.unpack(source, scratch / "wheel", progress)
        (scratch / "new").mkdir()
        staged = stage(plan, scratch / "wheel", scratch / "new", [record], display)
        result = _staged_result(
            plan, staged, [wheel.PIP_NOTE] if staged.written or staged.removed else []
        )
        if plan.to.dry_run or plan.path is None:
            return result
        # A name with a raised tag needs the same tag inside the wheel.
        name = os.path.basename(plan.source)
        if result.changed or (even_unchanged and wheel.file_name(name) != name):
            with display(plan.step("Writing")) as progress, atomic.new_file(plan.path) as file:
                wheel.write(source, record, _new_files(staged), staged.removed, file, progress)
                if plan.to.in_place:
                    atomic.copy_attributes(plan.source, os.stat(plan.source), file)
        elif even_unchanged and not plan.to.in_place:
            copy_whole(plan.source, plan.path)
    return result


def _new_files(staged: StagedTree) -> dict[str, Path]:
    """Of an unpacked wheel. Its RECORD and label are changed where they lie."""
    files = {name: staged.into / name for name in (*staged.written, *staged.loaders)}
    for path, data in staged.records.items():
        path.write_bytes(data)
        files[str(path.relative_to(staged.root))] = path
    return files


def copy_whole(source: str, path: str) -> None:
    with (
        atomic.parents_of(path),
        open_region(source) as region,
        atomic.new_file(path) as descriptor,
        open(descriptor, "wb", closefd=False) as file,
    ):
        file.writelines(region.chunks())


def pack_package(
    plan: Plan, root: Path, package: str, version: str, progress: Progress | None
) -> SlimResult:
    """Pack the unpacked tree of a .deb, where it lies. It will use the machine's loader."""
    again = f"sudo apt install --reinstall {package}={version}"
    remedy = Remedy(missing=f"install the full package: {again}", damaged=f"reinstall {package}")
    settings = Settings(threads=THREADS, remedy=remedy if plan.keep else None)
    packed = pack_tree(
        root, PackDestination(package, root, None), plan.archmap, settings,
        keep=plan.keep, exclude=plan.excluded, progress=progress,
    )  # fmt: skip
    return result_of(plan, [packed], notes=map(_sentence, packed.notices))
