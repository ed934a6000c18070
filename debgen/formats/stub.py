"""The stub: what a cut file has in .hip_fatbin in place of its GPU code.

It holds every decision that the loader needs. docs/packs.md describes the format, and
loader/format.h is the same layout in C.
"""

import struct
from dataclasses import dataclass
from typing import Any, Literal

from debgen.base.errors import UserError
from debgen.formats import limits
from debgen.formats.region import Region, corrupt
from debgen.formats.target_id import Target

MAGIC = b"AMDGPUST"
VERSION = 2
MOST_PACKS = 64  # A set of packs is stored as the bits of one word.

_HEADER = struct.Struct("<8sII16s4I8IQQ")
_PACK = struct.Struct("<IIII")
_GPU = struct.Struct("<IIQQ")
_BUNDLE = struct.Struct("<IIII")
_ENTRY = struct.Struct("<II")
_NO_PACK = 0xFFFFFFFF
_HAS_MANAGED_VARIABLES, _ON_DEMAND, _NEAR_GPUS = 1, 2, 4
# Format 2 adds a second part to the header, and to each pack's and each GPU's row.
_HEADER_2 = struct.Struct("<8I")
_PLACE = struct.Struct("<QQI4x")
_NEAR = struct.Struct("<QII")
_ADDRESS = struct.Struct("<Q")

_Row = tuple[int, ...]
Place = Literal["file", "inside", "dropped"]
_PLACES: tuple[Place, ...] = ("file", "inside", "dropped")


@dataclass(frozen=True)
class Remedy:
    """How the loader's line ends where no package holds the code: "run: sudo debgen setup"."""

    missing: str
    damaged: str


@dataclass(frozen=True)
class StubPack:
    target: Target
    file: str  # within Stub.directory
    debug_file: str  # within Stub.debug_directory
    package: str  # what the loader tells the user to install
    place: Place = "file"
    offset: int = 0  # of a pack that is inside, in .hip_fatbin
    size: int = 0


@dataclass(frozen=True)
class StubEntry:
    id: str  # as the runtime reads it: hipv4-amdgcn-amd-amdhsa--gfx1030
    pack: int | None  # an index into Stub.packs; None for the host's empty placeholder


@dataclass(frozen=True)
class StubGpu:
    """A kind of GPU, and the packs that matter to it, as indexes into Stub.packs."""

    target: Target
    version: int  # as KFD's gfx_target_version: 100300 for gfx1030
    usable: frozenset[int]  # the runtime would accept their code
    unpack: frozenset[int]  # worth unpacking where this GPU is present
    near: frozenset[int] = frozenset()  # a neighbour's, which the loader offers under this name
    machines: tuple[int, int] = (0, 0)  # the neighbour's and its own, as in a code object's e_flags


@dataclass(frozen=True)
class Stub:
    id: bytes  # 16 bytes that the file shares with its packs
    directory: str  # of the packs, from the tree's root
    relative_directory: str  # the same, from the file's own directory
    debug_directory: str
    relative_debug_directory: str
    packs: tuple[StubPack, ...]
    bundles: tuple[tuple[StubEntry, ...], ...]
    gpus: tuple[StubGpu, ...] = ()
    for_other_gpus: frozenset[int] = frozenset()  # packs that a GPU not listed might use
    has_managed_variables: bool = False
    frames: tuple[int, ...] = ()  # each bundle's; the bundles of a frame are unpacked together
    on_demand: bool = False  # a frame is unpacked when one of its kernels is first named
    exports: tuple[int, ...] = ()  # sorted addresses that other files may use: not on demand
    near_gpus: bool = False
    remedy: Remedy | None = None  # None: install or reinstall the pack's package
    version: int = VERSION  # as read


def is_stub(head: bytes) -> bool:
    return head.startswith(MAGIC)


def bundle_offset(number: int) -> int:
    """Where the record lies that this bundle's wrappers point to."""
    return _HEADER.size + _HEADER_2.size + number * _BUNDLE.size


def inside_pack(section: Region, pack: StubPack) -> Region:
    """A pack whose place is "inside", given the cut file's .hip_fatbin."""
    return section.part(pack.offset, pack.size, f"the pack for {pack.target}")


class _Strings:
    """The string table being written, which starts at `start`."""

    def __init__(self, start: int) -> None:
        self._start = start
        self._offsets: dict[str, int] = {}
        self.data = bytearray()

    def add(self, text: str) -> int:
        if text not in self._offsets:
            self._offsets[text] = self._start + len(self.data)
            self.data += text.encode(errors="surrogateescape") + b"\0"
        return self._offsets[text]


def _mask(packs: frozenset[int]) -> int:
    return sum(1 << number for number in packs)


def _members(mask: int) -> frozenset[int]:
    return frozenset(number for number in range(MOST_PACKS) if mask >> number & 1)


def write(stub: Stub) -> bytes:
    # Most bundles have the same entries, and share one run of them.
    entries: list[StubEntry] = []
    runs: dict[tuple[StubEntry, ...], int] = {}
    for bundle in stub.bundles:
        if bundle not in runs:
            runs[bundle] = len(entries)
            entries += bundle

    packs_at = bundle_offset(len(stub.bundles))
    gpus_at = packs_at + len(stub.packs) * _PACK.size
    entries_at = gpus_at + len(stub.gpus) * _GPU.size
    places_at = entries_at + len(entries) * _ENTRY.size
    nears_at = places_at + len(stub.packs) * _PLACE.size
    exports_at = nears_at + len(stub.gpus) * _NEAR.size
    strings_at = exports_at + len(stub.exports) * _ADDRESS.size
    strings = _Strings(strings_at)

    tables = bytearray()
    for number, (bundle, frame) in enumerate(zip(stub.bundles, stub.frames, strict=True)):
        tables += _BUNDLE.pack(bundle_offset(number), runs[bundle], len(bundle), frame)
    for pack in stub.packs:
        names = (str(pack.target), pack.file, pack.debug_file, pack.package)
        tables += _PACK.pack(*map(strings.add, names))
    for gpu in stub.gpus:
        name = strings.add(str(gpu.target))
        tables += _GPU.pack(name, gpu.version, _mask(gpu.usable), _mask(gpu.unpack))
    for entry in entries:
        tables += _ENTRY.pack(strings.add(entry.id), _NO_PACK if entry.pack is None else entry.pack)
    for pack in stub.packs:
        tables += _PLACE.pack(pack.offset, pack.size, _PLACES.index(pack.place))
    for gpu in stub.gpus:
        tables += _NEAR.pack(_mask(gpu.near), *gpu.machines)
    for address in stub.exports:
        tables += _ADDRESS.pack(address)

    remedy = stub.remedy or Remedy("", "")
    header_2 = _HEADER_2.pack(
        places_at, len(stub.packs), nears_at, len(stub.gpus), exports_at, len(stub.exports),
        strings.add(remedy.missing), strings.add(remedy.damaged),
    )  # fmt: skip
    directories = [
        strings.add(stub.relative_directory),
        strings.add(stub.directory),
        strings.add(stub.relative_debug_directory),
        strings.add(stub.debug_directory),
    ]
    header = _HEADER.pack(
        MAGIC, VERSION, strings_at + len(strings.data), stub.id, *directories,
        bundle_offset(0), len(stub.bundles), packs_at, len(stub.packs),
        gpus_at, len(stub.gpus), entries_at, len(entries), _mask(stub.for_other_gpus),
        _flags(stub),
    )  # fmt: skip
    return header + header_2 + tables + strings.data


def _flags(stub: Stub) -> int:
    flags = _HAS_MANAGED_VARIABLES if stub.has_managed_variables else 0
    flags |= _ON_DEMAND if stub.on_demand else 0
    flags |= _NEAR_GPUS if stub.near_gpus else 0
    return flags


class _Reader:
    """Goes through the stub's header field by field, and follows its offsets."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def take(self, layout: str) -> tuple[Any, ...]:
        fields = Region.of(self._data).unpack(layout, self._position, "the stub's header")
        self._position += struct.calcsize(layout)
        return fields

    def take_table(self, layout: struct.Struct, most: int, what: str) -> list[_Row]:
        offset, count = self.take("<II")
        limits.check(count, most, f"the number of {what}")
        table = Region.of(self._data).read(offset, count * layout.size, "a table of the stub")
        return list(layout.iter_unpack(table))

    def text(self, offset: int) -> str:
        end = self._data.find(b"\0", offset, offset + 4096)
        if end < 0:
            raise corrupt("a name lies outside the stub")
        return self._data[offset:end].decode(errors="surrogateescape")

    def target(self, offset: int) -> Target:
        try:
            return Target.parse(self.text(offset))
        except UserError:
            raise corrupt("the stub names no valid target") from None


def read(section: Region) -> Stub:
    """The stub in a cut file's .hip_fatbin section."""
    magic, version, size = section.unpack("<8sII", 0, "the stub")
    if magic != MAGIC:
        raise corrupt("no stub starts where one should")
    if version not in (1, VERSION):
        raise UserError(f"its stub has format {version}", remedy="use a newer debgen")
    limits.check(size, limits.TABLE_BYTES, "the size of the stub")
    reader = _Reader(section.read(0, size, "the stub"))
    *_, stub_id = reader.take("<8sII16s")
    relative, directory, relative_debug, debug_directory = map(reader.text, reader.take("<4I"))
    bundles = reader.take_table(_BUNDLE, limits.BUNDLES, "bundles")
    packs = reader.take_table(_PACK, MOST_PACKS, "packs")
    gpus = reader.take_table(_GPU, limits.ENTRIES, "GPUs in the stub")
    entries = reader.take_table(_ENTRY, limits.BUNDLES, "entries in the stub")
    for_other_gpus, flags = reader.take("<QQ")

    # In format 1 every pack is a file, and no GPU has a neighbour.
    places: list[_Row] = [(0, 0, 0)] * len(packs)
    nears: list[_Row] = [(0, 0, 0)] * len(gpus)
    exports, missing, damaged = [], "", ""
    if version > 1:
        places = reader.take_table(_PLACE, MOST_PACKS, "packs")
        nears = reader.take_table(_NEAR, limits.ENTRIES, "GPUs in the stub")
        exports = reader.take_table(_ADDRESS, size, "addresses in the stub")
        missing, damaged = map(reader.text, reader.take("<II"))
    if len(places) != len(packs) or len(nears) != len(gpus):
        raise corrupt("the tables of the stub do not match one another")

    return Stub(
        id=stub_id,
        directory=directory,
        relative_directory=relative,
        debug_directory=debug_directory,
        relative_debug_directory=relative_debug,
        packs=tuple(_pack(reader, *rows) for rows in zip(packs, places, strict=True)),
        bundles=_bundles(reader, bundles, entries, len(packs)),
        gpus=tuple(_gpu(reader, *rows) for rows in zip(gpus, nears, strict=True)),
        for_other_gpus=_members(for_other_gpus),
        has_managed_variables=bool(flags & _HAS_MANAGED_VARIABLES),
        frames=tuple(frame for *_, frame in bundles),
        on_demand=bool(flags & _ON_DEMAND),
        exports=tuple(address for (address,) in exports),
        near_gpus=bool(flags & _NEAR_GPUS),
        remedy=Remedy(missing, damaged) if missing else None,
        version=version,
    )


def _pack(reader: _Reader, row: _Row, place_row: _Row) -> StubPack:
    target, *names = row
    file, debug_file, package = map(reader.text, names)
    offset, size, place = place_row
    if place >= len(_PLACES):
        raise corrupt("the stub gives no valid place for a pack")
    return StubPack(reader.target(target), file, debug_file, package, _PLACES[place], offset, size)


def _gpu(reader: _Reader, row: _Row, near_row: _Row) -> StubGpu:
    target, version, usable, unpack = row
    near, their_machine, own_machine = near_row
    pack_sets = _members(usable), _members(unpack), _members(near)
    return StubGpu(reader.target(target), version, *pack_sets, (their_machine, own_machine))


def _bundles(
    reader: _Reader, rows: list[_Row], entry_rows: list[_Row], pack_count: int
) -> tuple[tuple[StubEntry, ...], ...]:
    entries = []
    for name, pack in entry_rows:
        if pack != _NO_PACK and pack >= pack_count:
            raise corrupt("the stub names a pack that it does not list")
        entries.append(StubEntry(reader.text(name), None if pack == _NO_PACK else pack))
    bundles = []
    for _, first, count, _ in rows:
        if count > MOST_PACKS + 1 or first + count > len(entries):
            raise corrupt("a bundle lies outside the stub")
        bundles.append(tuple(entries[first : first + count]))
    return tuple(bundles)
