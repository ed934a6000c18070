"""lspci in its plain, -n, -nn, -k, -v, -m and -t forms, and lshw, which has the same names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from debgen.gpus.gpu import Gpu
from debgen.gpus.reports.device import ListedDevice, Listing, address

_ADDRESS = r"(?:([0-9a-f]{4,5}):)?([0-9a-f]{2}):([0-9a-f]{2})\.([0-7])"
_CLASS_NAME = r"VGA compatible controller|Display controller|3D controller|Processing accelerators"
_CLASS_CODE = r"(?:03(?:00|02|80)|1200)"
_CLASS = (
    rf"(?:{_CLASS_NAME}|(?:Unassigned class \[|Class \[?){_CLASS_CODE}\]?)(?: \[[0-9a-f]{{4}}\])?"
)
_I = re.IGNORECASE

# Where one device's text starts: at an address, at a GPU class, or at a leaf of the tree.
_START = re.compile(
    rf"(?<![\w:.]){_ADDRESS} +(?P<class>{_CLASS}:|\"{_CLASS}\"|\"?{_CLASS_CODE}[:\"](?= ))?"
    rf"|(?P<lone>{_CLASS}:)"
    r"|-[0-9a-f]{2}\.(?P<leaf>[0-7]) +(?=[a-z0-9])",
    _I,
)
# lspci -vmm and lshw give one field a line.
_RECORDS = re.compile(
    rf"Class: +{_CLASS} *\n *Vendor: +(?P<v1>.{{1,100}})\n *Device: +(?P<d1>.{{1,200}})"
    rf"|description: (?:{_CLASS_NAME}) *\n *product: (?P<d2>.{{1,200}})"
    rf"\n *vendor: (?P<v2>.{{1,100}})"
)
_AMD = re.compile(
    r"(?:Advanced Micro Devices,? (?:Inc\.? )?(?:\[AMD/ATI\]|\[AMD\] nee ATI)|ATI Technologies Inc"
    r"|\[?AMD/ATI\]?|Advanced Micro Devices,? Inc\.?(?! ?\[|\.)|AMD(?= ))(?: \[1002\])?",
    _I,
)
_DEVICE_ID = re.compile(
    r"\b1002:([0-9a-f]{4})\b|^(?:1002 +|(?:Unknown )?Device )([0-9a-f]{4})\b(?!:)"
    r"|\[([0-9a-f]{4})\]$",
    _I,
)
_END = re.compile(r"\(rev |\(prog-if| -[rp][0-9a-f]{2}\b|Subsystem:|DeviceName:|Kernel ", _I)
_NOT_A_GPU = re.compile(r"audio|bridge|port|usb|controller|dummy|secondary|smbus", _I)
_WSL = re.compile(r"Microsoft.{0,20}(?:Basic Render|Device 008[ae])|1414:008[ae]", _I)
_COMMAND = re.compile(r"\blspci(?= *$| +[-|])[^\n]{0,160}", re.MULTILINE)
_NARROWS = re.compile(r"\| *(?:[ef]?grep|rg|awk|sed|head|tail)\b| -[a-zA-Z]{0,6}[sd] ?[\w:]")
_KEEPS_AMD = re.compile(r"amd|\bati\b|1002|display|::03xx|\[03(?!0)", _I)
_ELLIPSIS = re.compile(r"^ *[\[(<]?(?:\.{3,}|\u2026|snip)[\])>]? *$", re.MULTILINE)
_LINE_START = re.compile(rf" *(?:[0-9a-f]{{2,4}}:[0-9a-f:.]{{0,7}}|{_ADDRESS}[^:]*)", _I)
_AMD_TRACE = re.compile(r"AMD/ATI|\bATI Tech|\b1002[:\]]|radeon|instinct|amdgpu|\bnavi ?\d", _I)
_ANY_DEVICE = re.compile(
    rf"(?<![\w:.]){_ADDRESS} +(?:\"|(?!AMD|ATI|Navi|Radeon)[\w -]{{3,40}}(?: \[\w{{4}}\])?: )"
    rf"|{_CLASS}:|-[0-9a-f]{{2}}\.[0-7] +[a-z0-9]|\bSubsystem:|\bS(?:Device|Vendor):",
    _I,
)


@dataclass(frozen=True)
class Bus:
    listings: tuple[Listing, ...]
    seen: bool  # there is lspci output
    wsl: bool
    filtered: bool  # by a command that can drop an AMD GPU
    rules_out_amd: bool  # it shows the machine's graphics, and that is another maker's


@dataclass(frozen=True)
class _Device:
    text: str  # from the vendor's name on
    address: str | None = None
    display: bool = True  # False: a leaf of the tree, which has no class
    driver: str | None = None
    cut: bool = False


def parse(text: str) -> Bus:
    gpus = []
    others = []
    for device in _devices(text):
        if listed := _listed(device):
            gpus.append(listed)
        elif device.display:
            others.append(device.text)
    filtered = _is_filtered(text)
    doubts = (filtered, _is_cut(text), _shows_amd(text), any(map(_may_be_amd, others)))
    return Bus(
        listings=tuple(_runs(gpus)),
        seen=bool(others) or bool(re.search(rf"{_ADDRESS} [\w -]{{3,40}}[:\[]", text, _I)),
        wsl=any(_WSL.search(other) for other in others),
        filtered=filtered,
        rules_out_amd=bool(others) and not any(doubts),
    )


def reads(line: str) -> bool:
    """Whether the line is lspci's. Those of bridges and subsystems are named like GPUs."""
    return bool(_ANY_DEVICE.search(line))


def _runs(gpus: list[ListedDevice]) -> Iterator[Listing]:
    """A run ends where an address comes again. Devices with no address are a view of their own."""
    run: dict[str, ListedDevice] = {}
    for listed in gpus:
        if place := listed.gpu.address:
            if place in run:
                yield tuple(run.values())
                run = {}
            run[place] = listed
    yield tuple(run.values())
    yield tuple(listed for listed in gpus if not listed.gpu.address)


def _may_be_amd(device: str) -> bool:
    """The line ends before the vendor is clear, or names AMD's CPU vendor ID."""
    start = device.lower()[:14]
    return any(vendor.startswith(start) for vendor in ("advanced micro", "ati technologi", "1002:"))


def _is_filtered(text: str) -> bool:
    """Whether each lspci command that the text shows could have dropped an AMD GPU.

    `grep VGA` does: a laptop's second GPU and most accelerators are of other classes.
    """
    commands = _COMMAND.findall(text)
    return bool(commands) and all(_NARROWS.search(c) and not _KEEPS_AMD.search(c) for c in commands)


def _is_cut(text: str) -> bool:
    """Whether lines were left out, or the text ends in an address or a class."""
    last = text[-60:].rpartition("\n")[2]
    return bool(_ELLIPSIS.search(text) or _LINE_START.fullmatch(last))


def _shows_amd(text: str) -> bool:
    """Whether anything but a command hints at an AMD GPU: its audio function, or its driver."""
    return bool(_AMD_TRACE.search(_COMMAND.sub("", text)))


def _devices(text: str) -> Iterator[_Device]:
    starts = _START.finditer(text)
    start = next(starts, None)
    while start:
        following = next(starts, None)
        end = following.start() if following else len(text)
        if start["class"] or start["lone"] or start["leaf"] == "0":
            body = text[start.end() : min(end, start.end() + 20000)]
            driver = re.search(r"Kernel driver in use: (\S+)", body)
            line = _first_line(body[:400])
            yield _Device(
                " ".join(line.split()),
                address(*start.group(1, 2, 3, 4)) if start[2] else None,
                display=not start["leaf"],
                driver=driver[1] if driver else None,
                cut=start.end() + len(line) == len(text),
            )
        start = following
    for record in _RECORDS.finditer(text):
        vendor, name = record["v1"] or record["v2"], record["d1"] or record["d2"]
        if _AMD.fullmatch(name.strip()):  # lshw, for a device that it cannot name
            name = ""
        yield _Device(f"{vendor.strip()} {name.strip()}", cut=record.end() == len(text))


def _first_line(body: str) -> str:
    """The device's line, joined with the next ones if mail has wrapped it."""
    line, *rest = body.split("\n")
    for more in rest[:2]:
        whole = " ".join(line.split())
        vendor = _AMD.match(whole)
        unfinished = (
            whole.count("[") > whole.count("]")
            or "Advanced Micro Devices, Inc.".startswith(whole)
            or (vendor and whole[vendor.end() :].strip() in ("", "Device"))
            or re.match(r" ?(\[|\(rev |[\w ]{0,20}\[(AMD )?(Radeon|Instinct|1002:))", more)
        )
        if _END.search(whole) or not unfinished:
            break
        line = f"{line} {more}"
    return line


def _listed(device: _Device) -> ListedDevice | None:
    text = device.text
    if text.startswith('"'):  # lspci -m: "vendor" "device" "subsystem's vendor" "subsystem"
        text = " ".join(text.split('"')[1:4:2])
    text = _END.split(text)[0].strip(" |+\\-")
    vendor = _AMD.match(text)
    name = text[vendor.end() :].strip() if vendor else text
    found = _DEVICE_ID.search(name)
    if not vendor and not re.search(r"\[1002:[0-9a-f]{4}\]|^(?:Device )?1002[: ]", text, _I):
        return None
    if not device.display and _NOT_A_GPU.search(name):
        return None
    if found:
        name = re.sub(r"^(Unknown )?Device\b", "", name[: found.start()].rstrip("[ ")).strip()
    pci_id = next(filter(None, found.groups())).lower() if found else None
    gpu = Gpu("lspci", name=name, pci_id=pci_id, address=device.address, driver=device.driver)
    return ListedDevice(gpu, cut=device.cut)
