"""The words in a line of any text that name an AMD GPU. `context` decides what they count for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from debgen.gpus.gpu import find_isa
from debgen.gpus.names import CPU, Names


class Kind(Enum):
    """The most trustworthy first."""

    PCI_ID = auto()
    DRIVER_CHIP = auto()  # "navi21" in Mesa's name for a device, or in its firmware's name
    CODENAME = auto()
    PRODUCT = auto()  # also one that the map lacks
    TARGET = auto()  # gfx1030, which an override can change
    CPU = auto()  # a Ryzen, for its graphics
    MISSED_FILE = auto()  # an ISA in the name of a file that a program could not open
    NAMELESS = auto()  # "AMD Radeon Graphics"


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    text: str  # for a PCI ID, the device's four digits
    isas: frozenset[str]  # those that it may mean; empty if the map does not know it
    start: int
    end: int


_HEX = "[0-9a-f]{4}"
_MARK = r"(?: ?\((?:TM|R)\)|\u2122)?"
_SUFFIXES = r"(?:[ _-]?(?:XTX|XT|GRE|GME|[MS](?= XT))){0,2}(?: \d\d ?GB)?"
_MODEL = rf"[A-Z]{{0,2}}\d{{1,4}}(?:(?!XT|GR|GB)[A-Z])?{_SUFFIXES}"
_SERIES = r"RX|Pro|AI|HD|R[2-9]|WX|Vega|Instinct|VII|II|Fury|Nano|Frontier|FE|Duo|SSG|M G[HL]"

# At one place in a line the first pattern wins, so those that hold another come before it.
_PATTERNS = {
    "cpu": rf"(?:AMD )?(?:{CPU}|(?P<lone_cpu>\d{{4}}(?:HS|X3D|G|GE)|(?<=AMD )\d{{4}}[UH]))",
    # A second pair of numbers is the subsystem.
    "pci": rf"(?:0x)?1002[:_](?:0x)?(?P<id1>{_HEX})(?:[ :](?:0x)?{_HEX}:(?:0x)?{_HEX})?"
    rf"|VEN_1002&DEV_(?P<id2>{_HEX})|v00001002d0000(?P<id3>{_HEX})\w*|0x(?P<id4>{_HEX})1002"
    rf"|vendor[ _]?(?:id)?\W{{1,24}}(?:pci )?(?:0x)?1002\b.{{0,60}}?"
    rf"(?<![a-z])device[ _]?(?:id)?\W{{1,24}}(?:pci )?(?:0x)?(?P<id5>{_HEX})"
    rf"|(?:AMD|ATI)\]?(?: [\da-f:.]{{7}})? Device (?P<id6>{_HEX})"
    # HIP's name for a card that has none. Other makers' IDs are in other blocks.
    r"|(?<=: )Device (?P<id7>[67][0-9a-f]{3})",
    "decimal_pci": r"vendor[ _]?(?:id)?\W{1,8}4098\W{1,8}"
    r"device[ _]?(?:id)?\W{1,8}(?P<number>\d{4,5})",
    "mesa": r"(?:RADV |radeonsi, )(?P<chip1>(?!LLVM|ACO)\w{3,24})"
    r"|(?<=\()(?:AMD )?(?P<chip2>\w{3,24})(?=(?:,| /) (?:LLVM|DRM|ACO)\b)"
    r"|AMD (?P<chip3>\w{3,24})(?= \((?:LLVM|DRM)\b)",
    # Only the graphics core's own firmware, as other parts are shared among chips. Not where
    # update-initramfs finds some missing, which it says of every chip.
    "firmware": r"(?:loading|load)(?: for)?(?: firmware)?:? \"?amdgpu/"
    r"(?:gc_(?P<gc>\d+_\d+_\d+)|(?P<chip4>\w{3,24}?))_(?:pfp|me|mec|rlc)\.bin",
    # Not within a file's name, a compiler's option or a bundle's entry.
    "target": r"(?<![-./\\])(?<!-arch=)(?:amdgcn-amd-amdhsa--)?"
    r"(?P<id>gfx(?!000)\d{1,2}[0-9a-f]{2})(?![\w/\\-]|\.\w)(?::(?:sramecc|xnack)[+-]){0,2}",
    "product": rf"(?:(?:AMD|ATI)[ _]){{0,2}}(?:Radeon|Instinct|FirePro){_MARK}"
    rf"(?:[ _-]?(?:{_SERIES}){_MARK}(?![a-z])){{0,3}}(?:[ _-]?{_MODEL}(?![\w.:]\d))?"
    r"(?: Graphics| Series| GPU)?|AMD Custom GPU \d{4}|Unknown AMD GPU",
    "short": rf"(?<![-./\\])(?:AMD )?(?:(?:RX|WX)[ -]?(?:Vega ?)?{_MODEL}|Vega ?(?:56|64|11|[3678])"
    rf"|\d{{4}}[ -]?(?:XTX|XT|GRE)|MI-?\d{{2,3}}[XA]?|[WR][5-9][3-9]00|V[3-7][1-4]0|Steam Deck"
    r"|R9 ?(?:[23]\d\dX?|Fury(?: X)?|Nano)|[67][3-9][05]0[MS](?! (?:of|param))"
    r"|(?:(?<=AMD )|(?<=GPU )|(?<=GPU: )|(?<=GPU \()|^)(?:[678][1-9]0M|80[456]0S))(?![\w-]|\.\w)",
    # Most codenames are ordinary words, so they need the maker's name or a label before them.
    "codename": r"(?:(?:AMD|ATI)\]?(?: ATI)?(?: [\da-f:.]{7})? "
    r"|(?<![-./\\])(?=Navi ?\d\d|Polaris ?\d\d|Strix Halo)"
    r"|(?P<label>(?:(?:ASIC|chip|GPU|device(?: \d)?)[ _]?name|[ID]?GPU(?: ?\d)?)"
    r"[\"']? *[:=] *[\"']?|(?<=[\"'])name[\"'] *: *[\"'](?=\w+[\"'])))"
    r"(?P<name>(?!Radeon|Instinct|Ryzen|ATI|RX|MI\d|gfx|Device|Custom)[A-Z]{2,12}"
    r"(?: ?\d{1,3}\b|[ _](?:Ridge|Point|Halo|Gogh|Verde|Cichlid|Flounder|Cavefish|Goby|Carp"
    r"|Sardine|Skillfish|Vanjaram))?(?: [\w -]{0,12}?\[[^\]]{0,100}\]?)?)",
}
_EVIDENCE = re.compile(
    r"(?<!\w)(?:{})(?!\w)".format("|".join(f"(?P<{k}>{v})" for k, v in _PATTERNS.items())),
    re.IGNORECASE,
)
# Every pattern holds one of these. Most lines of a log do not, and this is far quicker.
_HINT = re.compile(
    r"gfx|1002|4098|amd|ati\b|radv|radeon|instinct|firepro|ryzen|athlon|navi|polaris|strix|vega"
    r"|steam|llvm|(?:name|gpu ?\d?)[\"']? *[:=]|: device [67]|drm \d|\bai\b"
    r"|\b(?:[rw]x|r9|mi-?\d|[wrv]\d{3})"
    r"|\d(?:0[ms]\b|hs\b|x3d|0ge?\b|[ -]?(?:xt|gre))",
    re.IGNORECASE,
)
# A card's other functions are named after its chip, or after an earlier one.
_NOT_A_GPU = re.compile(
    r"[^:]{0,60}?\b(?:audio|high definition|hdmi/dp|bridge|(?:up|down)stream port|root complex"
    r"|iommu|usb \d)",
    re.IGNORECASE,
)
_SUBSYSTEM = re.compile(r"sub[ _-]?(?:sys|vendor|device)[\w -]{0,12}\W*$", re.IGNORECASE)
_MISSED_FILE = re.compile(
    r"\b(?:missing|cannot|could not|unable|failed)\b.{0,200}?"
    r"(gfx(?:1\d|[6-9])\d[0-9a-c])[\w-]*\.\w",
    re.IGNORECASE,
)
_ID_GROUPS = ("id1", "id2", "id3", "id4", "id5", "id6", "id7")


def may_hold_any(line: str) -> bool:
    return bool(_HINT.search(line))


def find(names: Names, line: str, is_cut: bool) -> Iterator[Evidence]:
    """With `is_cut`, the text ends within this line, so its last name may be incomplete."""
    position = 0
    while match := _EVIDENCE.search(line, position):
        at_end = is_cut and len(line) - match.end() <= len(" XT")
        evidence = _read(names, match, at_end)
        # What followed "AMD" may be no codename, but the start of something else.
        position = match.start() + 1 if match["codename"] and not evidence else match.end()
        of_the_board = _SUBSYSTEM.search(line[max(0, match.start() - 24) : match.start()])
        if evidence and not of_the_board and not _NOT_A_GPU.match(line, match.end()):
            yield evidence


def missed_file(names: Names, line: str) -> Evidence | None:
    """A library looks for the files of the GPU that it runs on, but a build misses files too."""
    match = _MISSED_FILE.search(line[:1000])
    isa = find_isa(names.archmap, match[1].lower()) if match else None
    if match is None or isa is None:
        return None
    return Evidence(Kind.MISSED_FILE, isa.name, frozenset([isa.name]), *match.span(1))


def _read(names: Names, match: re.Match[str], at_end: bool) -> Evidence | None:
    def evidence(kind: Kind, text: str, isas: set[str]) -> Evidence:
        return Evidence(kind, text, frozenset(isas), match.start(), match.end())

    def by_isa_name(name: str) -> set[str]:
        isa = find_isa(names.archmap, name.lower())
        return {isa.revision_of or isa.name} if isa else set()

    text = match[0]
    if match["cpu"]:
        isas = names.cpu(f"Ryzen {match['lone_cpu']}" if match["lone_cpu"] else text)
        return evidence(Kind.CPU, text, isas) if isas or not match["lone_cpu"] else None
    if match["pci"] or match["decimal_pci"]:
        digits = next(filter(None, match.group(*_ID_GROUPS)), "")
        device = digits.lower() or f"{int(match['number']):04x}"
        return evidence(Kind.PCI_ID, device, names.pci_id(device))
    if match["target"]:
        return evidence(Kind.TARGET, text.lower().rpartition("--")[2], by_isa_name(match["id"]))
    if match["mesa"]:
        chip = re.sub(r"(?i)_r\d$", "", match["chip1"] or match["chip2"] or match["chip3"])
        isas = by_isa_name(chip) or names.codename(chip, at_end) or names.product(chip)
        return evidence(Kind.DRIVER_CHIP, chip, isas) if isas else None
    if match["firmware"]:
        chip = match["gc"] or match["chip4"]
        isas = names.graphics_core(chip.replace("_", ".")) or names.codename(chip)
        return evidence(Kind.DRIVER_CHIP, chip, isas) if isas else None
    if match["codename"]:
        isas = names.device(match["name"], at_end)
        start = match.start("name") if match["label"] else match.start()
        return replace(evidence(Kind.CODENAME, match["name"], isas), start=start) if isas else None
    isas = names.product(text, at_end) if match["product"] or at_end else set()
    product = evidence(Kind.PRODUCT, text, isas or _by_short_name(names, text))
    ends_line = not match.string[match.end() : match.end() + 8].strip(" \"',")
    return product if product.isas else _unrecognised(product, bool(match["product"]), ends_line)


def _by_short_name(names: Names, text: str) -> set[str]:
    """For "7900 XTX" or "Radeon 6800M", which leave out the series."""
    return names.product(text) or names.short_product(text)


def _unrecognised(product: Evidence, branded: bool, ends_line: bool) -> Evidence | None:
    """A Radeon that the map lacks is still a GPU. "RX 1234" alone may count packets."""
    if not branded:
        return None
    if re.search(r"\d\d", product.text):
        return product
    # The brand alone is also the name of a driver and of AMD's software, which have words after it.
    nameless = re.search(r"graphics|gpu|vega|r\d", product.text, re.IGNORECASE) or (
        ends_line and product.text.startswith("AMD Radeon")
    )
    return replace(product, kind=Kind.NAMELESS) if nameless else None
