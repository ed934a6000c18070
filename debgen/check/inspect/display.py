"""The text of `debgen inspect`."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from debgen.base.wording import (
    COMPRESSED_BUNDLES_SYMPTOM,
    MISSING_CODE_SYMPTOM,
    amount,
    counted,
    printable,
    table,
)
from debgen.check.inspect.report import Inspection
from debgen.formats import tensilefile
from debgen.formats.join import behind_links
from debgen.formats.model import Member
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.needs.coverage import Answer
from debgen.packs.choices import TITLES
from debgen.packs.summary import LINK_LIMIT, Summary, summarise

_BAR_WIDTH = 24
_MOST_FILES = 10


def lines(
    archmap: ArchMap, path: str, found: Inspection, suite: Suite | None, block: str
) -> Iterator[str]:
    """`block` is the character that bars are made of."""
    yield headline(path, found)
    if found.summary.targets:
        yield _verdict(found)
    paragraphs = [list(_unopened(found)), list(_cut_files(found.members))]
    if found.summary.targets:
        paragraphs += [
            _target_table(found.summary, block),
            _file_table(archmap, found),
            _group_table(found),
            _choice_table(found, block),
            list(_notes(archmap, found, suite)),
        ]
    for paragraph in filter(None, paragraphs):
        yield ""
        yield from map(printable, paragraph)


def answer_lines(found: Inspection) -> Iterator[str]:
    """All that is shown when the question is whether some GPUs find code."""
    for answer in found.answers:
        yield from map(printable, _answer(answer))
    if any(answer.gaps for answer in found.answers):
        yield _symptom(found)
    yield from map(printable, _unopened(found))


def headline(path: str, found: Inspection) -> str:
    return printable(f"{path}: {', '.join(_facts(found))}")


def _facts(found: Inspection) -> Iterator[str]:
    summary, members = found.summary, found.members
    yield amount(summary.size)
    with_code = [m.binary for m in members if m.binary and (m.bundles or m.stub)]
    yield from sorted({binary.elf.machine for binary in with_code if binary.elf})
    counts = Counter[str]()
    for name, count in sorted(summary.formats.items()):
        if name != "cut":
            counts["code object" if name == "bare" else f"{name} bundle"] = count
    for member in members:
        if member.stub or member.pack:
            counts["cut file" if member.stub else "pack"] += 1
        elif member.tensile:
            counts["placeholder" if member.tensile.left_out else "compressed Tensile file"] += 1
        elif member.named_target and member.kind == "file":
            counts["per-ISA file"] += 1
    yield from (counted(count, noun) for noun, count in counts.items())
    yield _isa_count(summary)
    for kind, count in Counter(member.unopened for member in members).items():
        if kind:
            yield f"{counted(count, kind)} not opened"
    entries = (e for binary in with_code for bundle in binary.bundles for e in bundle.entries)
    not_for_an_isa = {entry.id for entry in entries if entry.size and not entry.target}
    yield from (f"also {name}" for name in sorted(not_for_an_isa) if not name.startswith("host-"))


def _isa_count(summary: Summary) -> str:
    if summary.targets:
        return counted(len({target.processor for target in summary.targets}), "ISA")
    if summary.cut:
        return "no packs"
    return "no AMD GPU code seen" if summary.unopened else "no AMD GPU code"


def _unopened(found: Inspection) -> Iterator[str]:
    files = sorted((m for m in found.members if m.unopened), key=lambda member: -member.size)
    if files:
        yield "Not opened (name a .deb or wheel as a PATH, and unpack other archives first):"
    for member in files[:_MOST_FILES]:
        yield f"  {member.path}: {member.unopened}, {amount(member.size)}"
    if len(files) > _MOST_FILES:
        yield f"  and {len(files) - _MOST_FILES:,} more"
    needed = (name for member in found.members for name in member.needed)
    links_hip = any(name.startswith(("libamdhip64.", "libhiprtc.")) for name in needed)
    if links_hip and not (files or found.summary.targets or found.summary.cut):
        yield "It links HIP, so it may compile kernels at run time, or keep them as ordinary data."


def _cut_files(members: Sequence[Member]) -> Iterator[str]:
    for member in (member for member in members if member.stub):
        here = sum(pack.state == "ok" for pack in member.packs)
        count = counted(len(member.packs), "pack")
        yield f"{member.path} is cut: its GPU code is in {count}, with {here} found"
        absent = defaultdict(list)
        for pack in member.packs:
            if pack.state != "ok":
                state = "not here" if pack.state == "missing" else pack.state
                absent[state, pack.package].append(str(pack.target))
        for (state, package), targets in absent.items():
            yield f"  {state}: {', '.join(targets)}, from {package}"
    yield from _absent_kernel_files(members)
    strays = Counter(posixpath.dirname(m.path) for m in members if m.pack and not m.owner)
    for directory, number in strays.items():
        where = f" in {directory}" if directory else ""
        yield f"{counted(number, 'pack')}{where}: GPU code of a cut file that is not here"


def _absent_kernel_files(members: Sequence[Member]) -> Iterator[str]:
    by_path = {member.path: member for member in members}
    absent = Counter[str]()
    for member in members:
        package = tensilefile.package_of_stored(member.link)
        if package and behind_links(member, by_path).kind == "symlink":
            absent[package] += 1
    for package, number in absent.items():
        yield f"Not here: {counted(number, 'kernel file')}, from {package}"


def _bar(size: int, most: int, block: str) -> str:
    return block * max(round(_BAR_WIDTH * size / most), 1) if size > 0 else ""


def _target_table(summary: Summary, block: str) -> list[str]:
    group_of = {target: group for group, targets in summary.groups.items() for target in targets}
    usages = summary.targets.values()
    columns = {"Size": [usage.size for usage in usages]}
    if any(usage.data for usage in usages):
        columns["In data files"] = [usage.data for usage in usages]
    if any(usage.debug for usage in usages):
        columns["Debug info"] = [usage.debug for usage in usages]
    rows = [["Target", "Group", *columns, ""]]
    for target, *sizes in zip(summary.targets, *columns.values(), strict=True):
        bar = _bar(sizes[0], max(columns["Size"]), block)
        rows.append([str(target), group_of.get(target, "-"), *map(amount, sizes), bar])
    return table(rows, "<<" + ">" * len(columns) + "<")


def _file_table(archmap: ArchMap, found: Inspection) -> list[str]:
    files = [m for m in found.members if m.bundles and not (m.named_target or m.stub)]
    if len(found.members) == 1 or not files:
        return []
    files.sort(key=lambda member: -member.size)
    rows: list[tuple[str, ...]] = [("File", "Size", "Bundles", "Targets")]
    for member in files[:_MOST_FILES]:
        counts = len(member.bundles), len(summarise(archmap, [member]).targets)
        rows.append((printable(member.path), amount(member.size), *map(str, counts)))
    more = [f"and {len(files) - _MOST_FILES:,} more"] if len(files) > _MOST_FILES else []
    return table(rows, "<>>>") + more


def _group_table(found: Inspection) -> list[str]:
    """What a machine that installs one group alone would hold."""
    summary = found.summary
    if len(summary.groups) < 2:
        return []
    installed = {group: summary.size_with_only(group) for group in summary.groups}
    for choice in found.choices:  # The forecast for a split has better figures.
        installed = dict(choice.group_sizes) or installed
    rows = [["One group alone", "GPU code", "With packs" if found.choices else "Installed"]]
    for group in summary.groups:
        rows.append([group, amount(summary.group_size(group)), amount(installed[group])])
    return table(rows, "<>>")


def _choice_table(found: Inspection, block: str) -> list[str]:
    if not found.choices:
        return []
    most = max(choice.default_size for choice in found.choices)
    rows = [["Choice", "Default install", "One GPU", "NEW", ""]]
    for choice in found.choices:
        sizes = (choice.default_size, choice.one_gpu_size)
        cells = [("" if choice.name == "leave" else "~") + amount(size) for size in sizes]
        new = "yes" if choice.means_new else "no"
        rows.append([TITLES[choice.name], *cells, new, _bar(choice.default_size, most, block)])
    obstacles = [f"Not {TITLES[c.name]}: {c.obstacle}." for c in found.choices if c.obstacle]
    return table(rows, "<>><<") + obstacles


def _notes(archmap: ArchMap, found: Inspection, suite: Suite | None) -> Iterator[str]:
    summary = found.summary
    if summary.largest:
        name, span = summary.largest
        where = f" ({name})" if len(found.members) > 1 else ""
        yield f"Headroom: {amount(LINK_LIMIT - span)} below the 2 GiB link limit{where}"
    debug = sum(usage.debug for usage in summary.targets.values())
    yield f"Device debug info: {amount(debug) if debug else 'none'}"
    suites = [suite] if suite else list(archmap.suites.values())
    if any(name.startswith("compressed") for name in summary.formats):
        for each in (each for each in suites if each.compressed_bundles_abort):
            yield f"Warning: on {each.name}, {COMPRESSED_BUNDLES_SYMPTOM}"


def _verdict(found: Inspection) -> str:
    best = found.recommendation
    return f"Verdict: {'leave alone' if best.name == 'leave' else TITLES[best.name]}: {best.reason}"


def _answer(answer: Answer) -> Iterator[str]:
    if answer.fit:
        how = ", as a fallback" if answer.fit == Fit.FALLBACK else ""
        uses = ", ".join(map(str, answer.uses))
        yield f"{answer.gpu}: yes, it has all the code that it needs ({uses}{how})"
    else:
        yield f"{answer.gpu}: no"
    yield from (f"  {gap.path}: {gap.cause}" for gap in answer.gaps)
    yield from (f"  {advice}" for advice in answer.advice)


def _symptom(found: Inspection) -> str:
    # Code that is not packed yet has no loader to stop the program.
    if found.summary.cut and not found.summary.saved_by_packs:
        return "On a GPU without its code, a launch stops the program, and says why."
    return MISSING_CODE_SYMPTOM
