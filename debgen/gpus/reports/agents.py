"""rocminfo, clinfo, clpeak and rocm_agent_enumerator: the tools that ask a runtime.

The first three print "field: value" lines. They are read as one stream of fields, so that a grep
of them, or a copy that has lost its line breaks, reads like the whole.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from debgen.gpus import kfd
from debgen.gpus.gpu import Gpu
from debgen.gpus.reports.device import TARGET, ListedDevice, Listing, address

_FIELD = re.compile(
    r"(?<![\w-])(?:Agent (?P<agent>\d{1,4})(?= *(?:\n|\*|$))"
    r"|(?P<platform>Platform(?: Name\b| #\d{1,3}:|:)|HSA System Attributes)"
    r"|(?P<key>(?:Marketing Name|Vendor Name|Board name|Device Type|Chip ID|BDFID|Compute Unit"
    r"|SIMDs per CU|Memory Properties|Uuid|Name|Device(?: #\d{1,3})?|OpenGL renderer string):"
    r"|Device (?:Name|Board Name \(AMD\)|PCI-e ID \(AMD\)|Topology \(AMD\))(?= )))",
    re.IGNORECASE,
)
# One word that starts the line, or one of the usual ones in a paste that has lost its line breaks.
_PHRASE = re.compile(r"\W*[a-z]+ |.*(?:model|device|product|host|card|kernel) ", re.IGNORECASE)
_TARGET = re.compile(TARGET, re.IGNORECASE)
_ISA_LINE = re.compile(rf"amdgcn-amd-amdhsa--({TARGET})", re.IGNORECASE)
_MESA = re.compile(r"(.{0,80}?) \((?:radeonsi, |AMD )?(\w{3,24})(?:,| /) (?:LLVM|DRM|ACO)\b")
_OLD_MESA = re.compile(r"AMD ([A-Z0-9_]{3,24}) \((?:DRM|LLVM)\b")
_RADV = re.compile(r"(?:zink [^(]{0,30}\()?(.{0,80}?) \(RADV (\w{3,24})\)")
_PRODUCT = re.compile(r"([^[]{1,40}\[)?(AMD )?(Radeon|Instinct)", re.IGNORECASE)
_BARE = re.compile(rf" *({TARGET}|gfx[\d-]{{1,5}}-generic\S{{0,20}}) *", re.IGNORECASE)
_LISTER = re.compile(r"agent_enumerator|amdgpu-arch|(?<!-)offload-arch")
# A longer list of different ISAs, with no command before it, is not one machine's.
_BARE_LIMIT = 4

# The field that names a device, in the tools other than rocminfo.
_SOURCES = {"device name": "clinfo", "device": "clpeak", "opengl renderer string": "glxinfo"}
_BOARD_KEYS = ("marketing name", "board name", "device board name (amd)")

Record = dict[str, str]


def _fields(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each field's name in lower case, its value, and whether the text ends within the value."""
    matches = _FIELD.finditer(text)
    match = next(matches, None)
    while match:
        following = next(matches, None)
        end = min(following.start() if following else len(text), match.end() + 300)
        value = text[match.end() : end].partition("\n")[0]
        cut = match.end() + len(value) == len(text)
        if match["agent"]:
            yield "agent", match["agent"], False
        elif match["platform"]:
            yield "platform", "", False
        elif match["key"].lower() != "name:" or _is_agents_name(text, match):
            yield re.sub(r"#\d+", "name", match["key"].lower().rstrip(":")), value.strip(), cut
        match = following


def _is_agents_name(text: str, match: re.Match[str]) -> bool:
    """Whether this is rocminfo's "Name:", and not YAML's "name:" or the end of "File Name:"."""
    before = text[max(0, match.start() - 40) : match.start()].rpartition("\n")[2]
    return match["key"] == "Name:" and not _PHRASE.fullmatch(before)


def _records(text: str) -> Iterator[list[Record]]:
    """The devices of each listing: one run of rocminfo, or one OpenCL platform."""
    listing: list[Record] = []
    record: Record = {}
    last_agent = 0
    for key, value, cut in _fields(text):
        if key == "platform" or (key == "agent" and int(value) <= last_agent):
            yield listing
            listing, record, last_agent = [], {}, 0
        if key == "platform":
            continue
        if key == "agent":
            last_agent = int(value)
        elif key == "name" and value.lower().startswith("amdgcn-"):
            isa = _ISA_LINE.match(value)
            if not isa or (cut and _TARGET.match(record.get("name", ""))):
                continue
            key, value = "isa", isa[1]
        if not listing or _starts_record(key, record):
            record = {}
            listing.append(record)
        record.setdefault(key, value)
        if cut:
            record["cut"] = key
    yield listing


def _starts_record(key: str, record: Record) -> bool:
    if key in ("agent", "device name", "device", "opengl renderer string"):
        return True
    if key == "name":  # first in rocminfo, but after the board's name in ROCm's clinfo
        clinfo = record.get("device type", "CL_").startswith("CL_")
        return not (clinfo and record.keys() <= {"agent", "device type", "board name"})
    if key == "board name":
        return record.keys() != {"device type"}
    if key == "isa" and "agent" in record:
        return False
    return key in record or (key == "device type" and "board name" in record)


def listings(text: str) -> Iterator[Listing]:
    amd_opencl = "AMD Accelerated Parallel Processing" in text
    renumbered = "ROCR_VISIBLE_DEVICES=" in text
    for records in _records(text):
        found = [listed for record in records if (listed := _listed(record, amd_opencl))]
        numbers = [int(record["agent"]) for record in records if "agent" in record]
        # Only from its first agent on does rocminfo show how ROCR_VISIBLE_DEVICES counts.
        whole = numbers == list(range(1, len(numbers) + 1)) and (numbers or len(found) > 1)
        if whole and not renumbered and all(s.gpu.source == "rocminfo" for s in found):
            found = [replace(s, gpu=replace(s.gpu, indexes=(n,))) for n, s in enumerate(found)]
        yield tuple(found)


def _listed(record: Record, amd_opencl: bool) -> ListedDevice | None:
    """The AMD GPU that the record describes, if it is one."""
    kind = record.get("device type", "GPU").upper()
    if "CPU" in kind or "DSP" in kind or "AIE" in kind or record.get("vendor name") == "CPU":
        return None
    name_key = _first_key(record, _SOURCES) or "name"
    board_key = _first_key(record, _BOARD_KEYS)
    name = record.get(name_key, "")
    board = record.get(board_key, "").split("   ")[0]
    gpu = Gpu(
        _source(record, name_key),
        name=board,
        pci_id=_pci_id(record, board),
        address=_address(record),
        integrated=record.get("memory properties", "").startswith("APU"),
        simds=_number(record, "compute unit") * _number(record, "simds per cu"),
    )
    device = ListedDevice(gpu, cut=record.get("cut") == board_key)
    if target := _TARGET.match(name) or _TARGET.match(record.get("isa", "")):
        is_cpu = target[0].lower() == "gfx000"
        return None if is_cpu else replace(device, target=target[0])
    if mesa := _MESA.match(name) or _RADV.match(name):
        # Mesa drives other makers' GPUs too. It adds a revision to some chips: gfx1103_r1.
        chip = re.sub(r"(?i)_r\d$", "", mesa[2])
        is_amd = re.search("radeon|amd", name, re.IGNORECASE)
        return ListedDevice(replace(gpu, name=mesa[1]), chip=chip) if is_amd else None
    if mesa := _OLD_MESA.match(name):
        return ListedDevice(gpu, chip=mesa[1])
    return _listed_by_name(record, name_key, device, amd_opencl)


def _listed_by_name(
    record: Record, name_key: str, device: ListedDevice, amd_opencl: bool
) -> ListedDevice | None:
    """For a record with no ISA: an older driver's, or what a grep has left of one."""
    gpu, name = device.gpu, record.get(name_key, "")
    name_is_cut = record.get("cut") == name_key
    if name_key == "device name" and _PRODUCT.match(name):
        return ListedDevice(replace(gpu, name=name), cut=name_is_cut)
    if gpu.pci_id:
        return device
    board_is_gpu = re.search("Radeon|Instinct", gpu.name) and "Ryzen" not in gpu.name
    if gpu.source == "clinfo" and board_is_gpu:
        # AMD's older OpenCL driver names a device by its codename.
        return replace(device, chip=name if name.isalpha() else "")
    is_amd = record.get("vendor name") == "AMD" if name_key == "name" else amd_opencl
    if is_amd and re.fullmatch("[A-Z][a-z]{3,}", name) and not name_is_cut:
        return ListedDevice(replace(gpu, name=name), chip=name)
    return device if not name and _PRODUCT.match(gpu.name) else None


def _first_key(record: Record, keys: Iterable[str]) -> str:
    return next((key for key in keys if key in record), "")


def _source(record: Record, name_key: str) -> str:
    has_board = any("board name" in key for key in record)
    if has_board or record.get("device type", "").startswith("CL_"):
        return "clinfo"
    return _SOURCES.get(name_key, "rocminfo")


def _number(record: Record, key: str) -> int:
    match = re.match(r"\d{1,9}\b", record.get(key, ""))
    return int(match[0]) if match and record.get("cut") != key else 0


def _pci_id(record: Record, board: str) -> str | None:
    chip = record.get("chip id", "")
    if re.fullmatch(r"[1-9]\d{3,4}", chip) and record.get("cut") != "chip id":
        return f"{int(chip):04x}"
    match = (
        re.match(r"\d{1,5} ?\(0x([0-9a-f]{4})\)", chip, re.IGNORECASE)
        or re.match(r"0x([0-9a-f]{4})\b", record.get("device pci-e id (amd)", ""))
        or re.match(r"Device ([0-9a-f]{4})\b", board)  # a name that pci.ids lacks
    )
    return match[1].lower() if match else None


def _address(record: Record) -> str | None:
    if location := _number(record, "bdfid") & 0xFFFF:
        return kfd.pci_address(0, location)[:-1] + str(location & 7)
    match = re.match(
        r"PCI-E, (?:(\w{4}):)?(\w\w):(\w\w)\.(\d)", record.get("device topology (amd)", "")
    )
    return address(*match.group(1, 2, 3, 4)) if match else None


def reads(line: str) -> bool:
    """Whether the line is one of these tools'. Many other programs print a plain "Device:"."""
    return any(key != "device" and "cuda:" not in value for key, value, _ in _fields(line))


def is_cut_off(text: str) -> bool:
    numbers = re.findall(r"\*\s{1,200}Agent (\d{1,4})\b", text)
    return bool(numbers) and ("*** Done" not in text or int(numbers[0]) > 2)


def bare_listings(text: str) -> Iterator[Listing]:
    """Lines that hold only an ISA, where the text shows that a tool printed them as GPUs.

    Any other such list may well be what a library was built for.
    """
    lines = [line for line in text.split("\n") if line.strip()]
    run: list[str] = []
    for number, line in enumerate([*lines, ""]):
        match = _BARE.fullmatch(line) if len(line) < 200 else None
        if run and (not match or match[1].lower() == "gfx000"):
            start = number - len(run)
            before = " ".join(lines[max(0, start - 2) : start])
            alone = len(run) == len(lines) and len(set(run)) <= _BARE_LIMIT
            if "gfx000" in run or alone or _LISTER.search(before):
                names = [name for name in run if name != "gfx000" and "generic" not in name]
                yield tuple(
                    ListedDevice(Gpu("rocm_agent_enumerator"), target=name) for name in names
                )
            run = []
        if match:
            run.append(match[1].lower())
