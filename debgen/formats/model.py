"""What reading a file, package or directory gives."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal, NamedTuple

from debgen.base.errors import UserError
from debgen.formats.pack import PackHeader
from debgen.formats.region import Region
from debgen.formats.stub import Stub
from debgen.formats.target_id import Target

# Called with the bytes done so far and their total, which is 0 if it is not known.
Progress = Callable[[int, int], None]
# Given a label, it shows the progress of one step.
ProgressDisplay = Callable[[str], AbstractContextManager[Progress | None]]
LEFT_OUT = "it was left out"  # JoinedPack.cause


class Code(NamedTuple):
    """What one code object says of itself."""

    target: Target | None = None  # from the ELF header, which is what the loader believes
    debug_bytes: int = 0
    stripped: bool = False  # it has no .symtab; while its .strtab is left, it still loads
    damage: str | None = None  # why it cannot load: empty, cut short, or spoilt by strip


class Entry(NamedTuple):
    id: str  # as stored: hipv4-amdgcn-amd-amdhsa--gfx1030
    target: Target | None  # None for the host's placeholder, SPIR-V and other vendors' code
    offset: int  # within the bundle, once unpacked
    size: int  # unpacked
    code: Code | None  # None where `target` is, and in a pack that was not verified


class Bundle(NamedTuple):
    """The device code of one translation unit. A GPU needs an entry in every bundle.

    `format` is one of target_id.BUNDLE_FORMATS for what a runtime unbundles. Otherwise it is:

    bare            a lone code object
    sections        an object file from -fgpu-rdc
    offload-binary  an object file from clang's new driver, or clang's OpenMP
    openmp          GCC's OpenMP
    pack            one code object of a pack
    cut             a bundle of a cut file that was joined to its packs; its size is 0
    """

    format: str
    offset: int  # within the file
    size: int  # as stored
    entries: tuple[Entry, ...]
    compression: Literal["zlib", "zstd"] | None = None

    @property
    def device_entries(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.target)

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(entry.target for entry in self.entries if entry.target)


class Reading(Enum):
    """How a library opens Tensile's files."""

    UNKNOWN = "in a way that the loader does not see"
    KNOWN = "through imports that can be renamed"
    THROUGH_LOADER = "through the loader"


class ElfFacts(NamedTuple):
    machine: str  # Debian's name, as in amd64, or else "machine-N"
    type: str  # "shared", "program", "object" or "other"
    soname: str | None
    needed: tuple[str, ...]
    rpath: tuple[str, ...]
    runpath: tuple[str, ...]
    span: int  # from the lowest loaded address to the highest: it must stay under 2 GiB
    tensile_reading: Reading | None = None  # of rocBLAS and hipBLASLt, told by their SONAME


class JoinedPack(NamedTuple):
    """What the loader would find of one pack that a cut file names."""

    target: Target
    package: str  # the one that ships it, according to the cut file
    path: str  # where it was found, or else where it belongs
    state: Literal["ok", "missing", "foreign", "damaged"]
    cause: str  # why it is not ok

    @property
    def is_left_out(self) -> bool:
        """Whether it is missing because the file was packed for other GPUs."""
        return self.cause == LEFT_OUT


class TensileHeader(NamedTuple):
    """What a compressed Tensile file says of itself."""

    name: str  # the plain file's, without its directory
    remedy: str  # for a damaged file or, in a placeholder, for getting the file back
    left_out: bool = False
    size: int = 0  # of the plain file


class Shrinkage(NamedTuple):
    """The share of a linked file's GPU code that would be left."""

    in_packs: float  # of the code less its debug information
    compressed: float  # of its plain bundles, under --offload-compress


class Binary(NamedTuple):
    kind: Literal["elf", "archive", "bundle", "code-object", "pack"]
    elf: ElfFacts | None  # for kind "elf" only
    bundles: tuple[Bundle, ...]  # a cut file has none until it is joined
    stub: Stub | None = None  # of a cut file
    packs: tuple[JoinedPack, ...] = ()  # of a cut file once it is joined, as in stub.packs
    inside: tuple["Member", ...] = ()  # the packs within a cut file, each with its named_target
    pack: PackHeader | None = None  # for kind "pack" only
    kpacked: bool = False  # AMD's kpack has moved its code to .kpack files
    shrinkage: Shrinkage | None = None  # of a linked file, with Scan.measure

    @property
    def is_linked(self) -> bool:
        return self.elf is not None and self.elf.type in ("shared", "program")


@dataclass(frozen=True, slots=True)
class Member:
    path: str  # relative, with no leading "./": usr/lib/libfoo.so.0. The root itself is ""
    kind: Literal["file", "directory", "symlink", "hardlink", "other"]
    size: int = 0  # of a file; 0 for every other kind
    mode: int = 0o644
    link: str = ""  # a symbolic link's text, or the `path` of a hard link's first name
    named_target: Target | None = None  # the ISA in a per-ISA data file's name, or a pack's
    binary: Binary | None = None
    content: bytes | None = None  # if Scan.want asked, and it is within limits.CONTENT_BYTES
    error: str | None = None  # why a directory, or what looks like a binary, could not be read
    remedy: str = "download or build it again"  # for `error`, and for code that cannot load
    unopened: str | None = None  # what it is, if it may hold GPU code that debgen cannot see
    mentions: frozenset[str] = frozenset()  # what it says of kernel files: see mentions.py
    owner: str | None = None  # of a pack, once joined: the path of the cut file that it is from
    tensile: TensileHeader | None = None  # of a compressed Tensile file, or a placeholder for one
    # Of some plain Tensile files, with Scan.measure: its size once compressed.
    compressed_size: int | None = None

    def with_error(self, error: UserError) -> "Member":
        return replace(self, error=error.cause, remedy=error.remedy)

    @property
    def elf(self) -> ElfFacts | None:
        return self.binary.elf if self.binary else None

    @property
    def soname(self) -> str:
        return (self.elf.soname or "") if self.elf else ""

    @property
    def needed(self) -> tuple[str, ...]:
        """The libraries that it is linked to."""
        return self.elf.needed if self.elf else ()

    @property
    def bundles(self) -> tuple[Bundle, ...]:
        return self.binary.bundles if self.binary else ()

    @property
    def stub(self) -> Stub | None:
        return self.binary.stub if self.binary else None

    @property
    def pack(self) -> PackHeader | None:
        return self.binary.pack if self.binary else None

    @property
    def packs(self) -> tuple[JoinedPack, ...]:
        return self.binary.packs if self.binary else ()


class DebControl(NamedTuple):
    """What the control.tar of a .deb holds."""

    fields: Mapping[str, str]  # keys match in any letter case
    files: Mapping[str, bytes]  # "control", "md5sums", "shlibs", "postinst", ...


class Contents(NamedTuple):
    kind: Literal["file", "deb", "wheel", "directory"]
    members: tuple[Member, ...]  # for a lone file: one, named by its base name
    control: DebControl | None = None  # for a .deb


class Scan(NamedTuple):
    """What to gather besides the GPU code. `want` sees a file's Member before it is read."""

    want: Callable[[Member], bool] | None = None
    progress: Progress | None = None
    # Unpack all packs, or those of some targets, to check their checksums and their code.
    verify_packs: bool | Callable[[Target], bool] = False
    measure: bool = False  # compress samples, for forecasts: a few seconds for each GB
    # Sees each binary with its bytes, while they are at hand. A compressed Tensile file comes
    # unpacked and under its plain name, if it is verified.
    visit: Callable[[Member, Region], None] | None = None
