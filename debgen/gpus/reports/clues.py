"""The PCI IDs, ISAs and product names in a text, and whether a program printed each of them.

That is told by form alone: a PCI ID in brackets, a name as the PCI database or Mesa spells it, or
the value of a field that describes a device. No sentence is interpreted.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from debgen.gpus import kfd
from debgen.gpus.gpu import find_isa
from debgen.gpus.names import CPU, Names
from debgen.gpus.reports import lspci


class Kind(Enum):
    """Those that identify a GPU come first, the most trustworthy on top."""

    PCI_ID = auto()
    CHIP = auto()  # a codename
    PRODUCT = auto()  # also one that the map lacks, and "AMD Radeon Graphics"
    ISA = auto()  # which HSA_OVERRIDE_GFX_VERSION can change
    CPU = auto()
    ADDRESS = auto()
    NUMBER = auto()  # "Agent 2" or "GPU[0]"


@dataclass(frozen=True)
class Clue:
    kind: Kind
    text: str  # of a PCI ID, the device's four digits
    isas: frozenset[str] = frozenset()  # those that it may mean
    reported: bool = False  # a program printed it about a device
    is_field: bool = False  # it has a line to itself, so the device's other lines may be near
    is_gres: bool = False  # one of Slurm's types, each of which is a device of its own
    line: int = 0


_I = re.IGNORECASE
_MARK = r"(?: ?\((?:TM|R)\)|\u2122)?"
_SUFFIXES = r"(?:[ _-]?(?:XTX|XT|GRE|GME|[MS](?= XT))){0,2}(?: \d\d ?GB)?"
_MODEL = rf"[A-Z]{{0,2}}-?\d{{1,4}}(?:(?!XT|GR|GB)[A-Z])?{_SUFFIXES}"
_SERIES = r"RX|Pro|AI|HD|R[2-9]|WX|Vega|Instinct|VII|II|Fury|Nano|Frontier|FE|Duo|SSG|M G[HL]"
_NOT_IN_A_PATH = r"(?<![-./\\_])"

# At one place in a line the first pattern wins, so those that hold another come before it.
_PATTERNS = {
    # "03:00.0", or rocminfo's "BDFID: 768"
    "address": rf"(?<![:.]){lspci.ADDRESS}|BDFID: *(?P<location>[1-9]\d{{0,8}})",
    # "Agent 2", "GPU[0]", "Device 1:"
    "number": r"(?:Agent |GPU\[|GPU:? ?|card|Device[ -]#?)\d{1,3}(?=[\]:\"]| *(?:\*|$))",
    "cpu": rf"(?:AMD )?{CPU}",
    "pci": r"1002:(?P<id>[0-9a-f]{4})",
    # "RADV NAVI22", "(radeonsi, navi22, LLVM", "AMD RENOIR (DRM"
    "mesa": r"(?:RADV |radeonsi, )(?P<chip1>(?!LLVM|ACO)\w{3,24})"
    r"|(?<=\()(?:AMD )?(?P<chip2>\w{3,24})(?=(?:,| /) (?:LLVM|DRM|ACO)\b)"
    r"|AMD (?P<chip3>\w{3,24})(?= \((?:LLVM|DRM)\b)",
    # Only the graphics core's own firmware, as other parts are shared among chips.
    "firmware": r"(?:loading|load)(?: for)?(?: firmware)?:? \"?amdgpu/"
    r"(?:gc_(?P<core>\d+_\d+_\d+)|(?P<chip4>\w{3,24}?))_(?:pfp|me|mec|rlc)\.bin",
    # "gfx90a:xnack-", but not within the name of a file or a package
    "isa": rf"{_NOT_IN_A_PATH}(?:amdgcn-amd-amdhsa--)?"
    rf"(?P<processor>gfx(?!000)\d{{1,3}}[0-9a-f]{{2}})"
    r"(?![\w/\\]|-(?![a-z]+ )|\.\w)(?::(?:sramecc|xnack)[+-]){0,2}",
    # "AMD Radeon RX 7900 XTX", "amd_instinct_mi300x", "AMD Radeon Graphics"
    "product": rf"(?:(?:AMD|ATI)[ _]){{0,2}}(?:Radeon|Instinct|FirePro){_MARK}"
    rf"(?:[ _-]?(?:{_SERIES}){_MARK}(?![a-z])){{0,3}}(?:[ _-]?{_MODEL}(?![\w.:]\d{{2}}))?"
    r"(?: Graphics| Series| GPU)?|AMD Custom GPU \d{4}",
    # "rx6600", "7900XTX", "MI210", "780M" where that is not a size
    "short": rf"(?<![.\\])(?:AMD )?(?:(?:RX|WX)[ _-]?(?:Vega ?)?{_MODEL}|Vega ?(?:56|64|11|[3678])"
    r"|\d{4}[ _-]?(?:XTX|XT|GRE)|(?:(?<!-)|(?<=gpu-))MI-?\d{2,3}[XA]?"
    r"|[WR][5-9][3-9]00|V[3-7][1-4]0|Steam Deck"
    r"|R9 ?(?:[23]\d\dX?|Fury(?: X)?|Nano)|HD ?7\d{3}|Pro VII|BC-\d{3}"
    r"|(?:[67][3-9][05]0[MS]|80[456]0S|(?<!GT )(?<!GTX )[678][1-9]0M)"
    r"(?![\w-]|\.\w| (?:of|param)| +[\d.]+[KMG%]?(?: |$)))",
    # "[AMD/ATI] Navi 22 [Radeon RX 6700]". This matches any word, and _codename() judges it.
    "codename": r"(?P<maker>(?:AMD|ATI)\]?\"?(?: nee| ATI)*(?: [\da-f:.]{7})? \"?)?"
    r"(?P<name>(?!Radeon|Instinct|Ryzen|ATI|AMD|RX|MI\d|gfx|Device|Custom)[A-Z]{2,12}"
    r"(?: ?\d{1,3}\b|[ _](?:Ridge|Point|Halo|Gogh|Verde|Cichlid|Flounder|Cavefish|Goby|Carp"
    r"|Sardine|Skillfish|Vanjaram))?"
    r"(?P<products>(?:[ /][\w/ -]{0,14}?)?\[(?:AMD )?(?:Radeon|Instinct|FirePro)[^\]]{0,100}\]?)?)",
}
_CLUE = re.compile(
    r"(?<![a-z0-9])(?:{})(?![a-z0-9])".format(
        "|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items())
    ),
    _I,
)
# Most lines of a log have none of these, and are passed over quickly.
_HINT = re.compile(
    r"gfx|1002|amd|ati\b|rad[ev]|instinct|firepro|ryzen|athlon|navi|polaris|strix|vega|steam|llvm"
    r"|name|gpu|agent|device|card|bdf|drm \d|\bai\b|\b(?:[rw]x|r9|mi-?\d|[wrv]\d{3})"
    r"|\b(?:hd ?7|bc-|pro vii)|\d(?:0[ms]\b|[ -]?(?:xt|gre))",
    _I,
)
# The labels under which programs print a device's name or ISA.
_LABELS = (
    r"(?:marketing|market|board|device(?: \d+)?|product|card|asic|chip|adapter|gcnarch)[ _-]?name",
    r"(?-i:\bName|\bDevice)|\bname(?=\W+AMD)|card series|description|renderer string",
    r"(?:chip|device|gpu)[ _]?id|(?:device|gpu|vulkan|rocm)[ -]?#?\d+",
    r"gpu_type|gfx[ _](?:target_)?version|graphics_version|amdgpu version|(?:GPU|AMD) arch",
    r"compute|for ISA|found for|models and configuration",
    r"GRES\[gpu\] Type|[\s,=/](?-i:gpu)(?=:$)",  # Slurm
)
_LABELS_WITH_NO_COLON = r"(?-i:Device Name|\(AMD\))|gpu\.product-name\.|cuda:\d|\bcard\d+,"
_LABEL = re.compile(
    rf"(?:(?:{'|'.join(_LABELS)})[\"']?[ .]*[:=]|{_LABELS_WITH_NO_COLON})[ \"'\[(]*(?:cuda:\d )?$",
    _I,
)
_LINE_START = re.compile(r"\W*(?:GPU\[\d+\] *: *)?(?:[\w-]+ ){0,3}")
_UNMISTAKABLE_CODENAME = re.compile(r"(?:Navi|Polaris) ?\d\d|Vega ?20|Strix (?:Halo|Point)", _I)
# A card's other functions are named after its chip, or after an earlier one.
_ANOTHER_FUNCTION = re.compile(
    r"(?:/\w+)*(?: XL| Radeon)? "
    r"(?:HDMI(?:/DP)? Audio|High Definition|(?:Up|Down)stream Port|Root Complex|IOMMU|USB)"
)
_SAYS_IT_IS_A_GPU = re.compile(r"chip id|device ?id|added device|modesetting", _I)
_MISSED_FILE = re.compile(
    r"\b(?:missing|cannot|could not|unable|failed)\b.{0,200}?"
    r"(gfx(?:1\d|[6-9])\d[0-9a-c])[\w-]*\.\w",
    _I,
)


def find(names: Names, text: str) -> Iterator[Clue]:
    for number, line in enumerate(text.split("\n")):
        if _HINT.search(line):
            yield from (replace(clue, line=number) for clue in _in_line(names, line))


def _in_line(names: Names, line: str) -> Iterator[Clue]:
    position = 0
    while match := _CLUE.search(line, position):
        before = line[max(0, match.start() - 120) : match.start()]
        is_plain_word = match["codename"] and not _chip(names, match)
        label = None if is_plain_word else _LABEL.search(before)
        clue = _read(names, match, before, bool(label))
        # What looked like a codename may be the start of something else.
        position = match.start() + 1 if match["codename"] and not clue else match.end()
        if clue:
            is_field = bool(label and _LINE_START.fullmatch(before[: label.start()]))
            yield replace(clue, is_field=clue.is_field or is_field, is_gres=before.endswith("gpu:"))
    # A library looks for the files of the GPU that it runs on, but a build misses files too.
    if missed := _MISSED_FILE.search(line[:1000]):
        yield Clue(Kind.ISA, missed[1], _isa(names, missed[1]))


def _read(names: Names, match: re.Match[str], before: str, labelled: bool) -> Clue | None:
    text = match[0]
    if match["location"]:
        address = kfd.pci_address(0, int(match["location"]) & 0xFFFF)
        return Clue(Kind.ADDRESS, address, is_field=True)
    if match["address"]:
        whole = text if text.count(":") == 2 else f"0000:{text}"
        # The other functions of an MI300 are its partitions.
        return Clue(Kind.ADDRESS, f"{whole[:-1].lower()}0", is_field="BDF" in before)
    if match["number"]:
        return Clue(Kind.NUMBER, text, is_field=not match.string[match.end() :].startswith(":"))
    if match["cpu"]:
        if names.product(match["cpu_graphics"] or ""):
            return Clue(Kind.PRODUCT, match["cpu_graphics"], frozenset(names.cpu(text)))
        return Clue(Kind.CPU, text, frozenset(names.cpu(text)))
    if match["pci"]:
        return _pci_id(names, match, before)
    if match["isa"]:
        from_runtime = text.lower().startswith("amdgcn") or text.count(":") == 2
        target = text.lower().rpartition("--")[2]
        return Clue(Kind.ISA, target, _isa(names, match["processor"]), labelled or from_runtime)
    if match["mesa"] or match["firmware"]:
        return _driver_chip(names, match)
    if match["codename"]:
        return _codename(names, match, before, labelled)
    return _product(names, text, before, labelled)


def _isa(names: Names, name: str) -> frozenset[str]:
    isa = find_isa(names.archmap, name.lower())
    return frozenset([isa.name] if isa else [])


def _pci_id(names: Names, match: re.Match[str], before: str) -> Clue | None:
    device = match["id"].lower()
    isas = frozenset(names.pci_id(device))
    # A card's audio and bridges have IDs under the same vendor.
    if not (isas or lspci.GPU_CLASS.search(before) or _SAYS_IT_IS_A_GPU.search(before)):
        return None
    reported = re.search(rf"(?:[\[=]|id: *|device )$|{lspci.ADDRESS}|PCI:", before, _I)
    return Clue(Kind.PCI_ID, device, isas, bool(reported))


def _driver_chip(names: Names, match: re.Match[str]) -> Clue | None:
    chip = next(filter(None, match.group("chip1", "chip2", "chip3", "chip4", "core")))
    chip = re.sub(r"(?i)_r\d$", "", chip)  # Mesa adds a revision to some: gfx1103_r1.
    # Mesa calls a whole family by its first member's name: every MI300 is its gfx940.
    isas = {names.archmap.isas[isa].revision_of or isa for isa in _isa(names, chip)}
    if not isas:
        by_core = names.archmap.gc.get(chip.replace("_", "."))
        isas = {by_core.name} if by_core else names.device(chip)
    return Clue(Kind.CHIP, chip, frozenset(isas), reported=True) if isas else None


def _chip(names: Names, match: re.Match[str]) -> set[str]:
    return names.device(match["name"]) if match["products"] else names.codename(match["name"])


def _codename(names: Names, match: re.Match[str], before: str, labelled: bool) -> Clue | None:
    """Most codenames are ordinary words, so they need a maker's name or a label beside them."""
    name, isas = match["name"], _chip(names, match)
    if _ANOTHER_FUNCTION.match(match.string, match.end()):
        return None
    by_database = bool(match["products"]) or "ATI" in (match["maker"] or "")
    if not isas:
        # lspci says that it is a GPU, so it is one that the map lacks.
        is_gpu = by_database and lspci.GPU_CLASS.search(before) and "[1002:" not in match.string
        return Clue(Kind.CHIP, name, reported=True) if is_gpu else None
    labelled = labelled and bool(re.search(r"(?i)device|asic|market|chip|card", before[-40:]))
    is_named = match["maker"] or re.search(r'(?i)(?:gpu\w*\W+|"name": *")$', before[-20:])
    if by_database or labelled or is_named or _UNMISTAKABLE_CODENAME.match(name):
        return Clue(Kind.CHIP, name, frozenset(isas), by_database or labelled)
    return None


def _product(names: Names, text: str, before: str, labelled: bool) -> Clue | None:
    isas = names.product(text) or names.short_product(text)
    has_brand = re.search("radeon|instinct|firepro|custom", text, _I)
    # Drivers print the brand, and people mostly leave it out. Slurm's names are short too.
    reported = (labelled and (has_brand or before.endswith(":"))) or "AMD ATI" in text
    # A Radeon that the map lacks is still a GPU, but "RX 1234" may count packets, and
    # "Radeon RX 7000" is a whole series.
    is_new = has_brand and re.search(r"[1-9]\d*[1-9]0*[A-Z]?\b", text)
    if isas or is_new or reported:
        return Clue(Kind.PRODUCT, text.replace("_", " "), frozenset(isas), bool(reported))
    return None
