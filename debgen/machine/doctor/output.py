"""The text and the JSON of `debgen doctor`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from debgen.base.wording import MISSING_CODE_SYMPTOM, amount, printable, table
from debgen.formats.model import Member
from debgen.gpus.archmap import OVERRIDE
from debgen.machine.doctor.diagnosis import AskedGpu, Diagnosis, GpuStatus
from debgen.machine.doctor.fixes import Fix, merged
from debgen.machine.doctor.survey import ScannedTree

_MOST_LINES = 5
_WORTH_TELLING = 10  # A saving of less than a tenth gets no command.


@dataclass(frozen=True)
class Examination:
    """All that was found of one tree."""

    tree: ScannedTree
    diagnoses: Sequence[Diagnosis]
    changed_hardware: str | None

    def only_for(self, asked_gpus: Sequence[AskedGpu]) -> "Examination":
        diagnoses = [
            replace(each, statuses=tuple(s for s in each.statuses if s.asked in asked_gpus))
            for each in self.diagnoses
        ]
        return replace(self, diagnoses=diagnoses)

    @property
    def statuses(self) -> list[GpuStatus]:
        return [status for diagnosis in self.diagnoses for status in diagnosis.statuses]

    @property
    def fails(self) -> bool:
        return any(status.fails for status in self.statuses)

    @property
    def fixes(self) -> list[Fix]:
        return merged(status.fix for status in self.statuses if status.fix and status.fails)

    @property
    def damaged(self) -> list[Member]:
        """Files outside the libraries that may well have been one. A closed file is no damage."""
        files = [member for member in self.tree.unjudged if member.error and member.kind == "file"]
        return [
            file for file in files if os.access(os.path.join(self.tree.path, file.path), os.R_OK)
        ]


def as_text(found: Examination, asked_gpus: Sequence[AskedGpu]) -> str:
    place = "This system" if found.tree.is_this_system else found.tree.path
    suite = f" ({found.tree.suite.name})" if found.tree.suite else ""
    paragraphs = [
        [f"{place}{suite}:", *_table(found, asked_gpus)],
        list(_details(found)),
        list(_notes(found)),
        list(_commands(found)),
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _table(found: Examination, asked_gpus: Sequence[AskedGpu]) -> list[str]:
    if not found.diagnoses:
        return ["No library with AMD GPU code was found."]
    rows = [["Library", "Size", "Could save", *(asked.title for asked in asked_gpus), ""]]
    for each in found.diagnoses:
        sizes = [amount(each.library.size), amount(each.saving) if each.saving else "-"]
        cells = ["NO" if f.fails else "no" if f.causes else "yes" for f in each.statuses]
        rows.append([printable(each.library.name), *sizes, *cells, "stale" if each.stale else ""])
    return table(rows, "<>>" + "<" * (len(asked_gpus) + 1))


def _details(found: Examination) -> Iterator[str]:
    for diagnosis in found.diagnoses:
        for status in (status for status in diagnosis.statuses if status.causes):
            title, isa = status.asked.title, status.asked.target.processor
            gpu = title if isa in title else f"{title} ({isa})"
            state = "has no code for" if status.never_built else "cannot run on"
            yield f"{diagnosis.library.name} {state} {gpu}:"
            yield from _some([f"  {cause}" for cause in status.causes])
            if status.harmless:
                hide = f"; to hide it: {status.fix}" if status.fix else ""
                yield f"  {status.excuse}{hide}"
            elif status.fix:
                yield f"  fix: {status.fix}"
            elif any(OVERRIDE in cause for cause in status.causes):
                yield "  that variable changes every GPU in view, so first hide the others"
            else:
                yield "  no command fixes this: it takes a build that has this GPU's code"
    if found.fails:
        yield MISSING_CODE_SYMPTOM


def _notes(found: Examination) -> Iterator[str]:
    if found.changed_hardware:
        yield found.changed_hardware
    for diagnosis in found.diagnoses:
        yield from _some([f"Stale: {text}." for text in diagnosis.stale])
        yield from (f"Warning: {diagnosis.library.name}: {text}" for text in diagnosis.warnings)
    yield from _some(
        [f"Not judged: {m.path}: {m.error or m.unopened}" for m in found.tree.unjudged]
    )


def _commands(found: Examination) -> Iterator[str]:
    tree = found.tree
    where = f", inside {tree.path}" if tree.installed and not tree.is_this_system else ""
    for fix in found.fixes:
        yield f"To fix{where}: {fix}"
    worthwhile = [d for d in found.diagnoses if d.saving * _WORTH_TELLING > d.library.size]
    for fix in merged(diagnosis.saving_fix for diagnosis in worthwhile):
        total = sum(d.saving for d in worthwhile if d.saving_fix.command == fix.command)
        yield f"To save {amount(total)}{where}: {fix}"


def _some(lines: Sequence[str]) -> list[str]:
    more = [f"  and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return [*lines[:_MOST_LINES], *more]


def as_json(examinations: Sequence[Examination], asked_gpus: Sequence[AskedGpu]) -> dict[str, Any]:
    return {
        "ok": not any(found.fails for found in examinations),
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
        "fixes": list(map(str, found.fixes)),
        "changed_hardware": found.changed_hardware,
        "unjudged": [{"path": m.path, "message": m.error or m.unopened} for m in tree.unjudged],
    }


def _library_json(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "name": diagnosis.library.name,
        "size": diagnosis.library.size,
        "saving": diagnosis.saving,
        "stale": list(diagnosis.stale),
        "warnings": list(diagnosis.warnings),
        "gpus": [_status_json(status) for status in diagnosis.statuses],
    }


def _status_json(status: GpuStatus) -> dict[str, Any]:
    return {
        "isa": str(status.asked.target),
        "loads": not status.causes,
        "harmless": status.harmless,
        "uses": list(map(str, status.uses)),
        "causes": list(status.causes),
        "fix": str(status.fix) if status.fix else None,
    }
