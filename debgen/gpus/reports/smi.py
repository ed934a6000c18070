"""rocm-smi and amd-smi, as text, tables, CSV or JSON."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from debgen.gpus.gpu import Gpu
from debgen.gpus.reports.device import TARGET, ListedDevice, Listing, address

_I = re.IGNORECASE
_FIELDS = {
    "card series": "name",
    "device name": "name",
    "market_name": "name",
    "device id": "id",
    "device_id": "id",
    "gpu id": "id",
    "card model": "model",
    "subsystem id": "subsystem",
    "gfx version": "target",
    "target_graphics_version": "target",
    "pci bus": "address",
    "bdf": "address",
    "vendor_id": "vendor",
    "card vendor": "vendor",
}
_KEYS = "|".join(_FIELDS)
# "GPU[0] : key: value" stands alone. Other fields belong to the last "GPU: 0" or "card0".
_TOKEN = re.compile(
    rf"GPU\[(?P<number>\d{{1,3}})\] *: *(?P<key>{_KEYS}): *(?P<value>(?:(?!GPU\[)[^\n]){{0,120}})"
    r"|(?:\bGPU|\"gpu\"): *(?P<gpu>\d{1,3})\b(?![.%])|\"card(?P<card>\d{1,3})\":"
    rf"|\"(?P<json_key>{_KEYS})\": *\"(?P<json_value>[^\"\n]{{0,120}})\""
    r"|\b(?P<amd_key>(?-i:MARKET_NAME|DEVICE_ID|TARGET_GRAPHICS_VERSION|BDF|VENDOR_ID)): *"
    r"(?P<amd_value>(?:(?! [A-Z]+_[A-Z]+:)[^\n]){0,120})",
    _I,
)
_ADDRESS = r"([0-9a-f]{4}):([0-9a-f]{2}):([0-9a-f]{2})\.([0-7])"
_ROW = r"(?m)^ {0,40}(\d{1,3}) +"
# The device ID in the concise table and in that of --showhw, new and old.
_ID_ROW = re.compile(
    rf"{_ROW}(?:\d{{1,3}} +0x|0x|(?=\w{{4}} +(?:\w\w? +)?(?:N/A|[ED]\w+ABLED)))(\w{{4}}),? "
)
# ROCm 6.0 has the subsystem ID in brackets, and the start of the name on the next line.
_NAME_ROW = re.compile(rf"{_ROW}\[0x\w{{1,4}} *: *0x\w{{1,2}}\].{{0,200}}\n *([^\n=]{{1,40}})")
_AMD_SMI_ROW = re.compile(rf"\| {_ADDRESS} +([^|\n]{{1,40}})\|", _I)
_CSV_HEADER = re.compile(r"(?m)^ {0,40}(?:device|gpu),.{1,4000}")
_CSV_LIMIT = 32
_AMD = re.compile(r"(?:0x)?1002|Advanced Micro|AMD|ATI", _I)

Record = dict[str, str]


def listings(text: str) -> Iterator[Listing]:
    for source, records in _records(text):
        yield _listing(source, list(records.values()))
    if re.search(r"\bDID\b", text):
        for devices in _tables(_ID_ROW.findall(text)):
            yield _listing("rocm-smi", [{"id": f"0x{device}"} for device in devices])
    for names in _tables(_NAME_ROW.findall(text)):
        yield _listing("rocm-smi", [{"name": name.strip(), "cut": "name"} for name in names])
    if "GPU-Name" in text or "AMD-SMI" in text:
        rows = {row[:4]: row[4].strip(". ") for row in _AMD_SMI_ROW.findall(text)}
        yield _listing("amd-smi", [{"address": address(*a), "name": n} for a, n in rows.items()])
    for header in islice(_CSV_HEADER.finditer(text), _CSV_LIMIT):
        yield _csv(header[0], text[header.end() + 1 : header.end() + 65536])


def reads(line: str) -> bool:
    """Whether the line holds one of these tools' fields, or a row of their tables."""
    fields = (token for token in _TOKEN.finditer(line) if not (token["gpu"] or token["card"]))
    return any(fields) or bool(_ID_ROW.match(line) or _AMD_SMI_ROW.search(line))


def _tables(rows: Iterable[tuple[str, str]]) -> Iterator[list[str]]:
    """The rows' values. A table ends where a GPU's number comes again."""
    table: dict[str, str] = {}
    for number, value in rows:
        if number in table:
            yield list(table.values())
            table = {}
        table[number] = value
    yield list(table.values())


def _records(text: str) -> Iterator[tuple[str, dict[str, Record]]]:
    """Each tool's GPUs by number. Where a field gets another value, the numbers start afresh."""
    found: dict[str, dict[str, Record]] = {"rocm-smi": {}, "amd-smi": {}}
    source, number = "", ""
    for token in _TOKEN.finditer(text):
        if token["gpu"] or token["card"]:
            source = "amd-smi" if token["gpu"] else "rocm-smi"
            number = token["gpu"] or token["card"]
            continue
        label = (token["key"] or token["json_key"] or token["amd_key"]).lower()
        key = _FIELDS[label]
        value = (token["value"] or token["json_value"] or token["amd_value"] or "").strip()
        if token["number"] or source:
            tool, place = ("rocm-smi", token["number"]) if token["number"] else (source, number)
            earlier = found[tool].get(place, {}).get(f"as {label}", value)
            if key in ("name", "id", "target") and earlier != value and token.end() < len(text):
                yield tool, found[tool]
                found[tool] = {}
            record = found[tool].setdefault(place, {})
            record[f"as {label}"] = value
        elif token["amd_key"]:  # a grep has dropped the "GPU: 0" lines
            records = found["amd-smi"]
            fresh = not records or key in records[f"#{len(records)}"]
            record = records.setdefault(f"#{len(records) + fresh}", {})
        else:
            continue
        if key == "name" and re.fullmatch(r"0x[0-9a-f]{4}", value, _I):
            key = "series"  # an ID stands in for a name that is not known
        if value and value != "N/A":
            record.setdefault(key, value)
        if token.end() == len(text):
            record["cut"] = key
    yield from found.items()


def _csv(header: str, body: str) -> Listing:
    keys = [_FIELDS.get(key.strip().lower(), "") for key in header.split(",")]
    records = []
    for line in body.split("\n"):
        values = [value.strip('" ') for value in line.replace(", Inc.", " Inc.").split(",")]
        if len(values) != len(keys):
            break
        records.append({k: v for k, v in zip(keys, values, strict=True) if v != "N/A"})
    return _listing("rocm-smi" if "device," in header else "amd-smi", records)


def _listing(source: str, records: list[Record]) -> Listing:
    # "Card model" is the subsystem ID, except in the versions that have a field for that.
    keys = ["series", "name", "id", *(["model"] if any("subsystem" in r for r in records) else [])]
    return tuple(listed for record in records if (listed := _listed(source, record, keys)))


def _listed(source: str, record: Record, id_keys: list[str]) -> ListedDevice | None:
    # Old versions of rocm-smi list other makers' cards too, and their IDs collide with AMD's.
    if not _AMD.match(record.get("vendor") or "AMD") and record.get("cut") != "vendor":
        return None
    ids = (re.fullmatch(r"0x([0-9a-f]{4})", record.get(key, ""), _I) for key in id_keys)
    pci_id = next((match[1].lower() for match in ids if match), None)
    name = record.get("name", "")
    name = "" if name.startswith("0x") or name == "N/A" else name
    target = re.match(TARGET, record.get("target", ""), _I)
    if not (pci_id or name or target):
        return None
    place = re.match(_ADDRESS, record.get("address", ""), _I)
    gpu = Gpu(source, name=name, pci_id=pci_id, address=place and address(*place.group(1, 2, 3, 4)))
    return ListedDevice(gpu, target=target[0] if target else "", cut=record.get("cut") == "name")
