"""The stub: what a cut file has in .hip_fatbin in place of its GPU code.

It holds every decision that the loader needs. docs/packs.md describes the format, and
loader/format.h is the same layout in C.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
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
    machines: tuple[int, int] = (0, 0)  # in their code's e_flags, it turns one into the other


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
    exports: tuple[int, ...] = ()  # addresses that other files may use, so not on demand; sorted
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
    def __init__(self, data: bytes) -> None:
        self._data = data

    def rows(self, layout: struct.Struct, offset: int, count: int) -> Iterator[tuple[Any, ...]]:
        table = Region.of(self._data).read(offset, count * layout.size, "a table of the stub")
        return layout.iter_unpack(table)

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
    header = next(reader.rows(_HEADER, 0, 1))
    relative, directory, relative_debug, debug_directory = map(reader.text, header[4:8])
    bundles_at, packs_at, gpus_at, entries_at = (header[n : n + 2] for n in (8, 10, 12, 14))
    limits.check(packs_at[1], MOST_PACKS, "the number of packs")
    limits.check(gpus_at[1], limits.ENTRIES, "the number of GPUs in the stub")
    limits.check(bundles_at[1], limits.BUNDLES, "the number of bundles")

    packs = []
    for target, *names in reader.rows(_PACK, *packs_at):
        file, debug_file, package = map(reader.text, names)
        packs.append(StubPack(reader.target(target), file, debug_file, package))
    gpus = []
    for target, gpu_version, usable, unpack in reader.rows(_GPU, *gpus_at):
        gpus.append(StubGpu(reader.target(target), gpu_version, _members(usable), _members(unpack)))
    bundles = _read_bundles(reader, bundles_at, entries_at, len(packs))
    stub = Stub(
        header[3], directory, relative, debug_directory, relative_debug,
        tuple(packs), bundles, tuple(gpus), _members(header[16]),
        has_managed_variables=bool(header[17] & _HAS_MANAGED_VARIABLES),
        frames=tuple(row[3] for row in reader.rows(_BUNDLE, *bundles_at)),
        on_demand=bool(header[17] & _ON_DEMAND),
        near_gpus=bool(header[17] & _NEAR_GPUS),
        version=version,
    )  # fmt: skip
    return stub if version == 1 else _with_second_parts(stub, reader)


def _with_second_parts(stub: Stub, reader: _Reader) -> Stub:
    header = next(reader.rows(_HEADER_2, _HEADER.size, 1))
    places_at, nears_at, exports_at = header[0:2], header[2:4], header[4:6]
    if places_at[1] != len(stub.packs) or nears_at[1] != len(stub.gpus):
        raise corrupt("the tables of the stub do not match one another")
    packs = []
    for pack, (offset, size, place) in zip(
        stub.packs, reader.rows(_PLACE, *places_at), strict=True
    ):
        if place >= len(_PLACES):
            raise corrupt("the stub gives no valid place for a pack")
        packs.append(replace(pack, place=_PLACES[place], offset=offset, size=size))
    gpus = []
    for gpu, (near, theirs, own) in zip(stub.gpus, reader.rows(_NEAR, *nears_at), strict=True):
        gpus.append(replace(gpu, near=_members(near), machines=(theirs, own)))
    missing, damaged = map(reader.text, header[6:8])
    return replace(
        stub,
        packs=tuple(packs),
        gpus=tuple(gpus),
        exports=tuple(address for (address,) in reader.rows(_ADDRESS, *exports_at)),
        remedy=Remedy(missing, damaged) if missing else None,
    )


def _read_bundles(
    reader: _Reader, bundles_at: tuple[int, ...], entries_at: tuple[int, ...], pack_count: int
) -> tuple[tuple[StubEntry, ...], ...]:
    limits.check(entries_at[1], limits.BUNDLES, "the number of entries in the stub")
    entries = []
    for name, pack in reader.rows(_ENTRY, *entries_at):
        if pack != _NO_PACK and pack >= pack_count:
            raise corrupt("the stub names a pack that it does not list")
        entries.append(StubEntry(reader.text(name), None if pack == _NO_PACK else pack))
    bundles = []
    for _, first, count, _ in reader.rows(_BUNDLE, *bundles_at):
        if count > MOST_PACKS + 1 or first + count > len(entries):
            raise corrupt("a bundle lies outside the stub")
        bundles.append(tuple(entries[first : first + count]))
    return tuple(bundles)
