"""The GPUs that a text mentions, each with the role that its context gives it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from debgen.base.errors import UserError
from debgen.gpus.archmap import ArchMap
from debgen.gpus.names import Names
from debgen.gpus.reports import context, evidence
from debgen.gpus.reports.context import Role
from debgen.gpus.reports.evidence import Evidence, Kind

# A machine has few kinds of GPU. A longer list is a table, or a build's targets.
MOST_KINDS = 4
NAME_LIMIT = 20_000

_NAMES = (Kind.PRODUCT, Kind.NAMELESS, Kind.CPU)
_REACH = 200  # how far back a label can be, and how far apart the parts of one device's line
_SEPARATORS = re.compile(r"(?:\W|(?:and|or|x|an?|\d{1,2}|\d ?x|x\d|\d+ ?GB)\b)*+", re.IGNORECASE)
# vulkaninfo, hwinfo and Steam give the vendor's ID and the device's on lines of their own.
_VENDOR_LINE = re.compile(
    r"(?i)(\bvendor[ _]?(?:id)?\W{1,24}(?:pci )?(?:0x)?1002\b.{0,40})\n\W{0,24}(?=device)"
)
_BLOCK_COMMENT = re.compile(r"^ {0,16}/\*(?:[^*/]|\*(?!/)|/(?!\*)){0,2000}\*/", re.MULTILINE)
_RECORD_LINES = 8  # how far from its name a record of JSON says what kind of thing it is


@dataclass(frozen=True)
class Mention:
    """The evidence that stands together for one GPU, as in "Radeon 780M, gfx1103"."""

    parts: tuple[Evidence, ...]
    role: Role = Role.UNCLEAR
    in_prose: bool = False
    label: str = ""  # the last words before it, or before the list that it is in

    def part(self, *kinds: Kind) -> Evidence | None:
        return next((part for part in self.parts if part.kind in kinds), None)

    @property
    def isas(self) -> frozenset[str]:
        """What it may be, by the best evidence and whatever agrees with that."""
        isas: frozenset[str] = frozenset()
        for part in filter(None, map(self.part, Kind)):
            isas = isas & part.isas or isas or part.isas
        return isas

    @property
    def is_bare(self) -> bool:
        """Whether it is an ISA and nothing more."""
        return all(part.kind in (Kind.TARGET, Kind.MISSED_FILE) for part in self.parts)

    @property
    def is_nameless(self) -> bool:
        return [part.kind for part in self.parts] == [Kind.NAMELESS]

    @property
    def is_only_cpu(self) -> bool:
        return {part.kind for part in self.parts} == {Kind.CPU}


def find(names: Names, text: str, is_tools_line: Callable[[str], bool]) -> Iterator[Mention]:
    """Each mention, in order. In a line that a tool's parser has read, only processors count."""
    text = _BLOCK_COMMENT.sub(lambda block: re.sub(r"\n[ *]*", "\n// ", block[0]), text)
    lines = _VENDOR_LINE.sub(r"\1 ", text).split("\n")
    heading = ""
    room = NAME_LIMIT
    for number, line in enumerate(lines, 1):
        if not evidence.may_hold_any(line):
            heading = context.next_heading(heading, line[-_REACH:])
            continue
        if is_tools_line(line):
            yield from _cpus(names, line)
            heading = ""
            continue
        found = list(islice(evidence.find(names, line, is_cut=number == len(lines)), room + 1))
        room -= len(found)
        if room < 0:
            raise UserError(
                f"the report names GPUs more than {NAME_LIMIT:,} times",
                remedy="keep only the start of the log",
            )
        if found:
            for mention in _in_line(_gather(names.archmap, line, found), line, heading):
                if _may_be_anything(mention, lines, number):
                    mention = replace(mention, role=Role.IN_PASSING)
                yield mention
        elif missed := evidence.missed_file(names, line):
            yield Mention((missed,))
        # A heading holds for all the lines below it that start with a name.
        if not found:
            heading = context.next_heading(heading, line[-_REACH:])
        elif not _SEPARATORS.fullmatch(line[: found[0].start][-_REACH:]):
            heading = ""


def _may_be_anything(mention: Mention, lines: Sequence[str], number: int) -> bool:
    """`"name": "Raphael"` is a GPU only in a record that is about one."""
    part, *others = mention.parts
    is_a_word = not others and part.kind is Kind.CODENAME and part.text.isalpha()
    if not is_a_word or not mention.label.endswith("name"):
        return False
    line = lines[number - 1]
    if not context.is_name_field(line[max(0, part.start - _REACH) : part.start]):
        return False
    above = "\n".join(each[-_REACH:] for each in lines[max(0, number - _RECORD_LINES) : number - 1])
    beside = line[max(0, part.start - _REACH) : part.end + _REACH]
    below = "\n".join(each[:_REACH] for each in lines[number : number + _RECORD_LINES])
    return not context.speaks_of_graphics(f"{above}\n{beside}\n{below}")


def _cpus(names: Names, line: str) -> Iterator[Mention]:
    if "ryzen" in line.lower():
        found = evidence.find(names, line[:_REACH], is_cut=False)
        yield from (Mention((part,)) for part in found if part.kind is Kind.CPU)


def _gather(archmap: ArchMap, line: str, found: Sequence[Evidence]) -> list[Mention]:
    mentions: list[Mention] = []
    for part in found:
        gap = line[mentions[-1].parts[-1].end : part.start] if mentions else ""
        near = len(gap) < _REACH and not context.SENTENCE_END.search(f"{gap}A")
        if mentions and near and _belongs(archmap, part, mentions[-1], gap):
            mentions[-1] = Mention((*mentions[-1].parts, part))
        else:
            mentions.append(Mention((part,)))
    return mentions


def _belongs(archmap: ArchMap, part: Evidence, mention: Mention, gap: str) -> bool:
    """Whether this is more evidence for the same device."""
    same_kind = mention.part(*_NAMES) if part.kind in _NAMES else mention.part(part.kind)
    if gap == ";" or context.changes_subject(gap):
        return False
    if part.isas & mention.isas:
        return not (same_kind and part.kind is Kind.TARGET)
    if same_kind or part.kind is Kind.CPU:
        return False
    if mention.is_only_cpu:  # some runtimes give a GPU the CPU's name
        return part.kind is Kind.TARGET and len(gap) <= len(", ")
    if not part.isas or not mention.isas or part.kind in (Kind.PCI_ID, Kind.DRIVER_CHIP):
        return True
    # They disagree. That is one device only if the ISA is what an override would make of it.
    target = part if part.kind is Kind.TARGET else mention.part(Kind.TARGET)
    groups = {archmap.group_of(isa) for isa in part.isas | mention.isas}
    return target is not None and (len(groups) == 1 or target.text.endswith("0"))


def _in_line(mentions: list[Mention], line: str, heading: str) -> Iterator[Mention]:
    prose = context.is_prose(line[: 10 * _REACH])
    # There, the form of a name says nothing of whose the card is.
    only_words_count = prose or context.compares_cards(line[: 10 * _REACH])
    position, earlier = 0, ""
    for run in _lists(mentions, line):
        before = line[position : run[0].parts[0].start][-_REACH:]
        before = context.SENTENCE_END.split(f"{before}A")[-1][:-1]
        starts_line = position == 0 and _SEPARATORS.fullmatch(before)
        role = context.role_of_heading(heading) if starts_line else Role.UNCLEAR
        if context.is_replacement(earlier, before):
            role = Role.CLAIMED
        if role is Role.UNCLEAR:
            role = context.role_after(before, prose=prose, bare=run[0].is_bare)
        label = heading if starts_line else before
        role = _role_of_list(run, role, label)
        in_passing = context.is_in_passing(line, run[0].parts[0].start, run[-1].parts[-1].end)
        for mention in run:
            own_role = _role_by_form(mention, role, label, only_words_count)
            if in_passing and own_role not in (Role.BUILT_FOR, Role.ELSEWHERE):
                own_role = Role.IN_PASSING
            yield Mention(mention.parts, own_role, prose, context.last_words(label))
        position, earlier = run[-1].parts[-1].end, before


def _lists(mentions: list[Mention], line: str) -> list[list[Mention]]:
    """The mentions, in runs that only commas and the like divide. A run shares one role."""
    runs: list[list[Mention]] = []
    for mention in mentions:
        gap = line[runs[-1][-1].parts[-1].end : mention.parts[0].start] if runs else ""
        gap = re.sub(r"^ (?:CPU|APU|GPU|processor)\b(?!:)", "", gap)
        if runs and len(gap) < _REACH and _SEPARATORS.fullmatch(gap) and ". " not in gap:
            runs[-1].append(mention)
        else:
            runs.append([mention])
    return runs


def _role_of_list(run: list[Mention], role: Role, label: str) -> Role:
    """Several bare ISAs are a build's targets, unless a program says that it detected them."""
    kinds = {mention.isas for mention in run if not mention.is_only_cpu}
    bare = all(mention.is_bare for mention in run)
    if len(kinds) > MOST_KINDS:
        return Role.BUILT_FOR
    if bare and len(kinds) > 1 and role is not Role.BUILT_FOR and not context.says_detected(label):
        return Role.BUILT_FOR if len(kinds) > 2 else Role.UNCLEAR
    return role


def _role_by_form(mention: Mention, role: Role, label: str, prose: bool) -> Role:
    """Some evidence is, by its form, what a driver calls a device that it has found."""
    if mention.is_only_cpu:
        return role if context.names_graphics(label) else Role.UNCLEAR
    if mention.part(Kind.DRIVER_CHIP) and role is not Role.ELSEWHERE:
        return Role.REPORTED
    if role is Role.UNCLEAR and mention.part(Kind.CPU) and mention.part(Kind.PRODUCT):
        return Role.CLAIMED  # as in "3400G (Vega 11)"
    if role is Role.UNCLEAR and prose and mention.part(Kind.PCI_ID):
        return Role.CLAIMED  # People know the IDs of their own cards only.
    if role is not Role.UNCLEAR or prose:
        return role
    # A runtime adds the features that its device has; a job or a file is named without them.
    if context.is_name_field(label) and ":" in mention.parts[0].text:
        return Role.REPORTED
    product = mention.part(Kind.PRODUCT)
    name = product or mention.part(Kind.CODENAME)
    full_name = name and re.search("Radeon|Instinct", name.text)
    if full_name or mention.part(Kind.PCI_ID) or len(mention.parts) > 1:
        return Role.REPORTED
    # People list their machine's parts one a line.
    return Role.CLAIMED if product and re.match("(?i)AMD |RX", product.text) else role
