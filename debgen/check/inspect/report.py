"""What `debgen inspect` finds out about a set of files, and its JSON form."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from debgen.formats.faults import problem
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.needs import coverage
from debgen.gpus.needs.coverage import Answer
from debgen.gpus.needs.requirements import pack_fault, units
from debgen.packs.choices import PackagingChoice, Recommendation, forecast, recommend
from debgen.packs.summary import LINK_LIMIT, Summary, summarise


class Inspection(NamedTuple):
    members: Sequence[Member]
    summary: Summary
    answers: tuple[Answer, ...]
    choices: Sequence[PackagingChoice]
    recommendation: Recommendation


class Damage(NamedTuple):
    path: str
    cause: str
    remedy: str


def report(
    archmap: ArchMap, members: Sequence[Member], gpus: Sequence[Target], suite: Suite | None
) -> Inspection:
    summary = summarise(archmap, members)
    needed = units(archmap, members, suite, complete=True) if gpus else []
    answers = [coverage.answer(archmap, needed, gpu, suite) for gpu in gpus]
    if summary.unopened and not needed:
        doubt = ("what was opened has no AMD GPU code, and the rest cannot be judged",)
        answers = [answer._replace(advice=doubt) for answer in answers]
    choices = forecast(archmap, summary, suite)
    return Inspection(members, summary, tuple(answers), choices, recommend(summary, choices))


def damage(members: Sequence[Member]) -> list[Damage]:
    """The files that are damaged, and the packs that do not go with their cut file."""
    found = [Damage(m.path, cause, m.remedy) for m in members if (cause := problem(m))]
    causes = {each.cause for each in found}
    for member in members:
        for pack in member.packs:
            if pack.state in ("foreign", "damaged") and pack.cause not in causes:
                remedy = f"install {pack.package} again, in the version of this file"
                found.append(Damage(member.path, pack_fault(pack), remedy))
    return found


def as_json(archmap: ArchMap, found: Inspection) -> dict[str, Any]:
    summary = found.summary
    return {
        "size": summary.size,
        "shared": summary.shared,
        "bundles": sum(summary.formats.values()),
        "formats": dict(sorted(summary.formats.items())),
        "targets": {str(target): usage.size for target, usage in summary.targets.items()},
        "data": {str(target): u.data for target, u in summary.targets.items() if u.data},
        "debug": {str(target): u.debug for target, u in summary.targets.items() if u.debug},
        "groups": {group: summary.group_size(group) for group in summary.groups},
        "headroom": LINK_LIMIT - summary.largest[1] if summary.largest else None,
        "choices": [_choice_json(choice) for choice in found.choices],
        "recommendation": {
            "choice": found.recommendation.name,
            "reason": found.recommendation.reason,
        },
        "gpus": [_answer_json(answer) for answer in found.answers],
        "files": [
            _file_json(archmap, member)
            for member in found.members
            if member.bundles or member.stub or (member.named_target and member.kind == "file")
        ],
        "packs": [
            {"file": member.path, **pack._asdict(), "target": str(pack.target)}
            for member in found.members
            for pack in member.packs
        ],
        "unopened": [{"path": m.path, "kind": m.unopened} for m in found.members if m.unopened],
        "errors": [{"path": each.path, "message": each.cause} for each in damage(found.members)],
    }


def _choice_json(choice: PackagingChoice) -> dict[str, Any]:
    return {
        "choice": choice.name,
        "default": choice.default_size,
        "one_gpu": choice.one_gpu_size,
        "groups": dict(choice.group_sizes),
        "new": choice.means_new,
        "obstacle": choice.obstacle,
    }


def _answer_json(answer: Answer) -> dict[str, Any]:
    return {
        "isa": str(answer.gpu),
        "loads": bool(answer.fit),
        "fit": answer.fit.name.lower() if answer.fit else None,
        "uses": list(map(str, answer.uses)),
        "missing": [{"path": gap.path, "bundles": gap.missing} for gap in answer.gaps],
        "causes": [f"{gap.path}: {gap.cause}" for gap in answer.gaps],
        "advice": list(answer.advice),
    }


def _file_json(archmap: ArchMap, member: Member) -> dict[str, Any]:
    sizes: Counter[Target] = Counter()
    if member.named_target and not member.pack:
        sizes[member.named_target] = member.tensile.size if member.tensile else member.size
    else:
        for entry in (entry for bundle in member.bundles for entry in bundle.entries):
            if entry.target:
                sizes[entry.target] += entry.size
    return {
        "path": member.path,
        "kind": member.binary.kind if member.binary else "data",
        "machine": member.elf.machine if member.elf else None,
        "size": member.size,
        "bundles": len(member.bundles),
        "targets": {str(target): sizes[target] for target in coverage.in_order(archmap, sizes)},
    }
