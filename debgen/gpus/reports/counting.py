"""Signs that a machine has more GPUs than the text identifies.

Beside integrated graphics, the one that is missing is most likely the card that the user means.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from debgen.gpus.gpu import Gpu
from debgen.gpus.reports.context import Role
from debgen.gpus.reports.mentions import Mention

OTHER_GRAPHICS = re.compile(
    r"GeForce|\b[RG]TX ?\d|Quadro|Intel.{0,20}(?:Arc|Graphics)|SVGA|VirtualBox|virgl|QEMU",
    re.IGNORECASE,
)
_DEVICE_COUNT = re.compile(r"\bfound (\d) (?:\w+ )?(?:devices|GPUs)\b", re.IGNORECASE)
_A_CARD = re.compile(
    r"\b(?:(?:discrete|dedicated|second|external|[de]GPU)\W{1,4}"
    r"(?:(?:GPU|card|graphics|is|an?)\W{1,4}){0,3}(?:AMD|Radeon)"
    r"|Radeon (?:card|[de]GPU)|AMD [de]GPU|Radeon[^\n\[]{0,40}\[Discrete"
    # Only cards are of these series.
    r"|Radeon(?: ?\(TM\))? (?:RX|Pro)(?!.{0,8}\d| Vega| Software| Driver))\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"(?:\bno|\bnot|n't|\bwithout)(?: \w+){0,2} $", re.IGNORECASE)


def misses_a_card(text: str, mentions: Sequence[Mention], gpus: Sequence[Gpu]) -> bool:
    """Whether these GPUs are all integrated, and the text shows that there is a further one."""
    if not all(gpu.integrated for gpu in gpus):
        return False
    # Runtimes count from 0, and other makers' GPUs too.
    numbers = [_number(m) for m in mentions if m.is_nameless and m.role is Role.REPORTED]
    shown = len(gpus) + len(OTHER_GRAPHICS.findall(text))
    if any(number and int(number) >= shown for number in numbers):
        return True
    return _speaks_of_a_card(text) or _longest_nameless_list(mentions) > len(gpus)


def counts_more(text: str, mentions: Sequence[Mention], gpus: Sequence[Gpu]) -> bool:
    """Whether a program counted more devices than the text shows, and no card is among those."""
    counted = max(map(int, _DEVICE_COUNT.findall(text)), default=0)
    reported = [mention for mention in mentions if mention.role is Role.REPORTED]
    of_others = len(OTHER_GRAPHICS.findall(text)) + text.count("llvmpipe")
    shown = max(len(reported), len(gpus)) + of_others
    return counted > shown and all(gpu.integrated for gpu in gpus)


def _speaks_of_a_card(text: str) -> bool:
    for match in _A_CARD.finditer(text):
        if not _DENIAL.search(text[max(0, match.start() - 40) : match.start()]):
            return True
    return False


def _number(mention: Mention) -> str:
    number = re.search(r"\b\d\b", mention.label)
    return number[0] if number else ""


def _longest_nameless_list(mentions: Sequence[Mention]) -> int:
    """The most devices under one kind of label, such as "Device N", if one of them has no name.

    A log repeats itself, but gives one device the same number each time, or else the same name.
    """
    lists: dict[str, dict[str, Mention]] = defaultdict(dict)
    for mention in mentions:
        if mention.role in (Role.REPORTED, Role.CLAIMED) and not mention.is_only_cpu:
            device = _number(mention) or " ".join(part.text for part in mention.parts)
            lists[re.sub(r"\d", "", mention.label)].setdefault(device, mention)
    longest = 0
    for devices in lists.values():
        if any(mention.is_nameless for mention in devices.values()):
            longest = max(longest, len(devices))
    return longest
