"""The text and the JSON of `debgen doctor`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from debgen.base.wording import amount, printable, table, unique
from debgen.machine.doctor.diagnosis import Diagnosis, Examination, GpuStatus
from debgen.machine.doctor.fixes import Fix, merged
from debgen.machine.doctor.survey import ScannedTree

_MOST_LINES = 5
_WORTH_TELLING = 10  # A saving of less than a tenth gets no command.
PACKING = "To serve it from a neighbour's code, with no variable to set"


def exit_status(examinations: Sequence[Examination]) -> int:
    if any(found.failures for found in examinations):
        return 1
    if any(_has_damaged_files(found.tree) for found in examinations):
        return 2
    return 3 if any(not found.diagnoses or _lacks_kpacks(found) for found in examinations) else 0


def _has_damaged_files(tree: ScannedTree) -> bool:
    """Such a file may have been a library. One that this user may not read is not damaged."""
    files = [member for member in tree.unjudged if member.error and member.kind == "file"]
    return any(os.access(tree.on_disk(file.path), os.R_OK) for file in files)


def _lacks_kpacks(found: Examination) -> bool:
    """Whether a library's code is in .kpack files, of which there are none here."""
    units = [unit for each in found.diagnoses for unit in each.library.units]
    has_kpacks = any(path.endswith(".kpack") for unit in units for path in unit.files)
    return not has_kpacks and any(m.binary and m.binary.kpacked for m in found.tree.unjudged)


def _doubts(statuses: Iterable[GpuStatus]) -> tuple[str, ...]:
    return unique(status.doubt for status in statuses if status.doubt)


def as_text(found: Examination) -> str:
    paragraphs = [
        [_verdict(found)],
        _table(found),
        list(_details(found)),
        list(_notes(found)),
        list(_commands(found)),
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _verdict(found: Examination) -> str:
    place = "This system" if found.tree.is_this_system else found.tree.path
    place += f" ({found.tree.suite.name})" if found.tree.suite else ""
    total = len(found.diagnoses)
    if not total:
        return f"{place}: nothing was judged, since no library with AMD GPU code was found."
    everything = "every library" if total > 1 else "the library"
    failing = [each for each in found.diagnoses if any(status.fails for status in each.statuses)]
    if failing:
        gpus = unique(status.asked.title for status in found.failures)
        some = everything if len(failing) == total else f"{len(failing)} of {total} libraries"
        return f"{place}: {some} will fail on {', '.join(gpus)}."
    if _lacks_kpacks(found):
        return f"{place}: cannot tell, since a library's .kpack files are not here."
    if _doubts(found.statuses):
        return f"{place}: {everything} loads, but under an override that is not known to work."
    unserved = {status.asked for status in found.statuses if status.causes}
    served = ", ".join(asked.title for asked in found.asked_gpus if asked not in unserved)
    return f"{place}: {everything} has what is needed{' for ' if served else ''}{served}."


def _table(found: Examination) -> list[str]:
    if not found.diagnoses:
        return []
    rows = [["Library", "Size", "Could save", *(asked.title for asked in found.asked_gpus)]]
    for each in found.diagnoses:
        sizes = [amount(each.library.size), amount(each.saving.size) if each.saving.size else "-"]
        rows.append([printable(each.library.name), *sizes, *map(_cell, each.statuses)])
    return table(rows, "<>>" + "<" * len(found.asked_gpus))


def _cell(status: GpuStatus) -> str:
    if status.fails:
        return "FAILS"
    if status.causes:
        return "no code, harmless"
    return "loads, may not work" if status.doubt else "works"


def _details(found: Examination) -> Iterator[str]:
    for diagnosis in found.diagnoses:
        for status in (status for status in diagnosis.statuses if status.causes):
            state = "has no code for" if status.never_built else "cannot run on"
            yield f"{diagnosis.library.name} {state} {status.asked}:"
            yield from _some([f"  {cause}" for cause in status.causes])
            if status.excuse:
                hide = f"; to hide it: {_joined(status.fixes)}" if status.fixes else ""
                yield f"  {status.excuse}{hide}"
            elif not (status.fixes or status.packing):
                yield "  no command fixes this: it takes a build that has this GPU's code"
    if any(_fails_silently(each) for each in found.diagnoses):
        yield "Without its code, such a library may crash, or return success without computing."


def _fails_silently(diagnosis: Diagnosis) -> bool:
    """A packed library stops the program, and says why."""
    is_packed = any(member.stub for member in diagnosis.library.members)
    return not is_packed and any(each.fails and each.never_built for each in diagnosis.statuses)


def _joined(fixes: Iterable[Fix]) -> str:
    return "; ".join(map(str, fixes))


def _notes(found: Examination) -> Iterator[str]:
    if found.changed_hardware:
        yield found.changed_hardware
    yield from (f"Warning: {doubt}" for doubt in _doubts(found.statuses))
    for diagnosis in found.diagnoses:
        yield from _some([f"Stale: {text}." for text in diagnosis.stale])
        yield from (f"Warning: {diagnosis.library.name}: {text}" for text in diagnosis.warnings)
    yield from _some(
        [f"Not judged: {m.path}: {m.error or m.unopened}" for m in found.tree.unjudged]
    )


def _commands(found: Examination) -> Iterator[str]:
    tree = found.tree
    where = f", inside {tree.path}" if tree.is_image and not tree.is_this_system else ""
    for fix in found.fixes:
        yield f"To fix{where}: {fix}" if fix.is_command else f"What to do{where}: {fix}"
    for fix in packing_fixes(found):
        yield f"{PACKING}{where}: {fix}"
    for fix, size in savings(found):
        yield f"To save about {amount(size)}{where}: {fix}"


def packing_fixes(found: Examination) -> list[Fix]:
    return merged(status.packing for status in found.failures if status.packing)


def savings(found: Examination) -> Iterator[tuple[Fix, int]]:
    """Each command, with all that it frees. Damaged files are to be repaired first."""
    for fix in merged(each.saving.fix for each in found.diagnoses if each.saving.size):
        covered = [each for each in found.diagnoses if each.saving.fix.command == fix.command]
        statuses = [status for each in covered for status in each.statuses]
        size = sum(each.saving.size for each in covered)
        is_worth_it = size * _WORTH_TELLING > sum(each.library.size for each in covered)
        if is_worth_it and not any(status.fails and not status.never_built for status in statuses):
            yield fix, size


def _some(lines: Sequence[str]) -> list[str]:
    more = [f"  and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return [*lines[:_MOST_LINES], *more]


def as_json(examinations: Sequence[Examination]) -> dict[str, Any]:
    asked_gpus = dict.fromkeys(asked for found in examinations for asked in found.asked_gpus)
    return {
        "ok": exit_status(examinations) == 0,
        "gpus": [
            {"name": asked.title, "isa": str(asked.target), "detected": bool(asked.cards)}
            for asked in asked_gpus
        ],
        "trees": [_tree_json(found) for found in examinations],
    }


def _tree_json(found: Examination) -> dict[str, Any]:
    tree = found.tree
    return {
        "path": tree.path,
        "suite": tree.suite.name if tree.suite else None,
        "libraries": [_library_json(diagnosis) for diagnosis in found.diagnoses],
        "fixes": [str(fix) for fix in found.fixes if fix.is_command],
        "changed_hardware": found.changed_hardware,
        "unjudged": [{"path": m.path, "message": m.error or m.unopened} for m in tree.unjudged],
    }


def _library_json(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "name": diagnosis.library.name,
        "size": diagnosis.library.size,
        "saving": diagnosis.saving.size,
        "stale": list(diagnosis.stale),
        "warnings": [*_doubts(diagnosis.statuses), *diagnosis.warnings],
        "gpus": [_status_json(status) for status in diagnosis.statuses],
    }


def _status_json(status: GpuStatus) -> dict[str, Any]:
    return {
        "isa": str(status.asked.target),
        "loads": not status.causes,
        "harmless": bool(status.excuse),
        "uses": list(map(str, status.uses)),
        "causes": list(status.causes),
        "fix": _joined(fix for fix in status.fixes if fix.is_command) or None,
        "advice": _joined(fix for fix in status.fixes if not fix.is_command) or None,
    }
