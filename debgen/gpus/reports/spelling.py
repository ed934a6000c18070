"""Brings what programs print to one spelling, so that one rule can read it all.

A PCI ID becomes [1002:73bf], and an ISA that a program lists becomes "Name: gfx1030". Lists of
build targets and the IDs of other things than GPUs are taken out.
"""

import re

from debgen.gpus.gpu import isa_name

_I = re.IGNORECASE
_HEX = "[0-9a-f]{4}"
_GAP = r"(?:(?!0x)[^\n]){0,100}"
# A vendor's ID is followed by the device's, whatever language the words between them are in.
_NEXT_ID = rf"\b{_GAP}(?:\n{_GAP}){{0,2}}?"

_NOT_OF_THE_GPU = (
    rf"(?<![a-z])sub[ _-]?(?:sys|vendor|device)\w*(?: id)?"
    rf"\W{{1,40}}(?:pci )?(?:0x)?{_HEX}\b(?::{_HEX})?",
    r"\b(?:Subsystem|SVendor|SDevice):.*",
    # A second pair of numbers is the board's.
    rf"(?:(?<=1002:{_HEX})|(?<=1002:0x{_HEX}))[ :](?:0x)?{_HEX}:(?:0x)?{_HEX}\b",
    # Other makers use the same device IDs.
    rf"0x(?:8086|10de|1414|15ad|1a03){_NEXT_ID}0x{_HEX}\b",
    rf"0x{_HEX}(?=\n.{{0,40}}vendor: *(?:Intel|NVIDIA))",
)
# Each ends in the device's ID, and keeps what comes before that.
_IDS = (
    rf"()\[(?:0x)({_HEX}):0x1002\]",
    rf"()0x1002:0x({_HEX})\b",
    rf"((?<!:)0x1002{_NEXT_ID})0x({_HEX})\b",
    rf"()(?:VEN_1002&DEV_|v00001002d0000)({_HEX})\w*",
    rf'()"1002" "({_HEX})"',
    rf'(\[1002\]" "[^"]{{0,200}}?)\[({_HEX})\]',
    rf"((?:AMD|ATI)\]?\"?(?: [\da-f:.]{{7}})? \"?)Device ({_HEX})\b",
    # What HIP calls a card that has no name.
    r"(: {1,40})Device ([67][0-9a-f]{3})\b",
    rf"(Chip ID: *)\d{{1,5}} ?\(0x({_HEX})\)",
    # Older versions of rocm-smi print the subsystem's ID as "Card model", with a small m.
    r"((?:(?:device|gpu|pci-e)[ _]?id(?: \(AMD\)|\.RevID)?|card series|(?-i:Card Model))"
    rf"\W{{1,40}})0x({_HEX})\b",
    rf"(amd\.com/gpu\.device-id\W{{1,3}}(?:0x)?|\(PCI ID |\bcard\d+,0x)({_HEX})\b",
)
_DECIMAL_ID = re.compile(
    r"(Chip ID: *|vendor[ _]?(?:id)?\W{1,8}4098\W{1,8}device[ _]?(?:id)?\W{1,8})"
    r"(\d{4,5})\b(?![(.]|$(?!\n))",
    _I,
)
# A row of rocm-smi's tables: the GPU's number, perhaps its node's, and the ID.
_TABLE_ROW = re.compile(rf"^ *(\d{{1,3}}) +(?:\d{{1,3}} +)?(?:0x)?({_HEX})(?=,? )", re.MULTILINE)
# lshw, in any language, has the maker on the line after the chip.
_MAKER_BELOW = re.compile(
    r": (?=[A-Z].{1,100}\n[^:\n]{1,30}: Advanced Micro Devices.{0,8}\[AMD/ATI)"
)
_VERSION = re.compile(r"Gfx Major/Minor/Stepping: (\d{1,2})/(\d{1,2})/(\d{1,2})\b")

_ISA = r"gfx(?:\d{1,2}[0-9a-f]{2}|[\d-]{1,5}-generic)(?![\w-]|\.\w)(?::(?:sramecc|xnack)[+-]){0,2}"
_RUN_OF_ISAS = re.compile(
    rf"(?<![\w./\\-]){_ISA}(?:[\s,;'\"*/-]{{1,40}}(?:(?:and|or) )?{_ISA})*", _I
)
_LISTS_THE_MACHINE = re.compile(
    r"(?:agent_enumerator|amdgpu-arch|(?<!-)offload-arch(?!=)|detected amdgpu versions)"
    r"(?: +-?-?\w{1,8}){0,2}\W*$"
)
_BUILD_SETTING = re.compile(
    r"(?:targets?[\"']? *[:=]|[_-]TARGETS?|_ARCH(?:S|ITECTURES)?|--offload-arch|-m(?:cpu|arch)"
    r"|arch_list\(\)|X-ROCm-GPU-Architecture:|(?:supported[\w ]{0,25}|built for) *[:=])"
    r"(?::STRING)?\W*$",
    _I,
)
_HEADS_A_LIST = re.compile(r"(?:supported|buil[td]|compil|targets|architectures).{0,30}\W*$", _I)
# "for my", "I have", "our nodes are". This only ever keeps GPUs, and drops none.
_OWNS_THEM = re.compile(
    r"\b(?:(?:I|we)(?: have| own| use|['\u2019]ve)(?: got)?(?: an?| both)?|my|our)"
    r"(?: (?:\w+ )?(?:GPU|card|machine|node|system|server|cluster)s?(?: are| has| have)?)?\W*$",
    _I,
)
# In a bundle's list of contents, and in assembly.
_BUNDLE_ENTRY = re.compile(r"(?:\b(?:hip|hipv4|openmp)-amdgcn|amd(?:gcn_|hsa\.)target| co: ).*")


def normalise(text: str) -> str:
    for pattern in _NOT_OF_THE_GPU:
        text = re.sub(pattern, "", text, flags=_I)
    for pattern in _IDS:
        text = re.sub(pattern, r"\1[1002:\2]", text, flags=_I)
    text = _DECIMAL_ID.sub(lambda match: f"{match[1]}[1002:{int(match[2]):04x}]", text)
    if re.search(r"\bDID\b", text):
        text = _TABLE_ROW.sub(r"GPU[\1] : Device ID: [1002:\2]\n", text)
    text = re.sub(r"(\bgpu:[\w-]{1,60}):\d+", r"\1", text)  # Slurm's count is no part of the name.
    text = _MAKER_BELOW.sub(": [AMD/ATI] ", text)
    text = _VERSION.sub(lambda match: f"Name: {isa_name(*map(int, match.groups()))}", text)
    return _RUN_OF_ISAS.sub(_rewrite_run, _BUNDLE_ENTRY.sub("", text))


def build_targets(text: str) -> list[str]:
    """The ISAs that `normalise` takes out as a build's targets."""
    runs = [run[0] for run in _RUN_OF_ISAS.finditer(text) if not _rewrite_run(run)]
    return list(dict.fromkeys(re.findall(r"gfx\w{3,4}\b(?!-)", " ".join(runs).lower())))


def _rewrite_run(run: re.Match[str]) -> str:
    """ISAs that follow one another are a machine's GPUs, a build's targets, or just names."""
    before = run.string[max(0, run.start() - 120) : run.start()]
    isas = re.findall(_ISA, run[0].lower())
    if "gfx000" in isas or _LISTS_THE_MACHINE.search(before):
        return "".join(f"\nName: {isa}\n" for isa in isas)
    kinds = len(set(isas))
    # People join two or three cards with "and", and CMake joins targets with a semicolon.
    is_long = kinds > (3 if " and " in run[0] else 2)
    is_labelled = kinds > 1 and (";" in run[0] or _HEADS_A_LIST.search(before))
    looks_like_targets = (is_long or is_labelled) and not _OWNS_THEM.search(before)
    if looks_like_targets or _BUILD_SETTING.search(before):
        return ""
    return run[0].replace("/", ", ")
