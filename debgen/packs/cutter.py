"""Cut one linked file: its GPU code goes into packs, and a stub takes its place."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.formats import pack, strip, stub
from debgen.formats.bundle import BundleReader
from debgen.formats.elf import Elf
from debgen.formats.model import Bundle
from debgen.formats.region import Region, Spool, open_region, same
from debgen.formats.stub import Stub, StubEntry, StubPack
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs.coverage import in_order
from debgen.packs import paths, table
from debgen.packs.cut import annex, imports, verify, wrappers
from debgen.packs.cut.imports import Redirection
from debgen.packs.cut.keep import linked_file
from debgen.packs.cut.sink import Sink

LOADER_SONAME = "libamdgpu-packs.so.1"
# The loader's interface, as in debian/libamdgpu-packs1.symbols. loader/watch.c has the launches.
_REGISTER = "__hipRegisterFatBinary"
_THROUGH_THE_LOADER = (
    _REGISTER, "__hipUnregisterFatBinary",
    "hipLaunchKernel", "hipLaunchKernel_spt", "hipExtLaunchKernel", "hipLaunchByPtr",
    "hipLaunchCooperativeKernel", "hipLaunchCooperativeKernel_spt",
    "hipLaunchCooperativeKernelMultiDevice", "hipExtLaunchMultiKernelMultiDevice",
    "hipGraphAddKernelNode", "hipModuleLoad", "hipFuncGetAttributes", "hipGetSymbolAddress",
    "hipOccupancyMaxActiveBlocksPerMultiprocessor", "hipOccupancyMaxPotentialBlockSize", "glob",
)  # fmt: skip
REDIRECTION = Redirection(
    LOADER_SONAME,
    {name: f"amdgpu_packs_{name.lstrip('_')}" for name in _THROUGH_THE_LOADER},
    required=_REGISTER,
)


@dataclass(frozen=True)
class Settings:
    compress: bool = True
    keep_debug: bool = False  # leave the device debug information in the packs
    # zstd and hashlib let go of Python's lock. Each thread holds a window of up to 128 MiB.
    threads: int = 1


@dataclass(frozen=True)
class PackDestination:
    """A package being put together, and the tree of its -dbgsym package if it has one."""

    package: str
    root: Path
    debug_root: Path | None


@dataclass(frozen=True)
class CutFile:
    path: str
    targets: tuple[Target, ...]
    size_before: int
    size_after: int  # of the host file alone


class Uncuttable(UserError):
    """The file has to stay whole, and has not been touched."""


@dataclass(frozen=True)
class _Input:
    """A linked file's bundles, and each one's code by target."""

    file: Elf
    bundles: list[Bundle]
    codes: list[dict[Target, Region]]


@dataclass(frozen=True)
class _NewPack:
    """`originals` is what it must hold, and `codes` is that in pieces, stripped or not."""

    file: IO[bytes]
    target: Target
    originals: Sequence[Region | None]
    codes: Sequence[Sequence[Region]]
    stripped: bool
    is_for_debugging: bool = False


def cut_file(
    root: Path,
    path: str,
    destination_of: Callable[[Target], PackDestination],
    archmap: ArchMap,
    settings: Settings,
) -> CutFile | None:
    """Cut root/path in place. None if it has no linked GPU code, or has been cut already."""
    source = root / path
    with open_region(source) as region, ExitStack() as stack:
        with _staying_whole(source):
            found = _read(region, stack, source.parent)
            if found is None:
                return None
            plan = _plan(found, path, destination_of, archmap)
            _write_host(found, plan, Sink(None))  # Any refusal comes before anything is written.

        # The stack gives the files their names in reverse order: the host file comes last.
        status = source.stat()
        host = stack.enter_context(atomic.new_file(source))
        packs: list[_NewPack] = []
        for entry in plan.packs:
            packs += _open_packs(stack, found, plan, entry, destination_of(entry.target), settings)
        plan = replace(plan, id=_write_packs(packs, settings, status))
        size = _write_host(found, plan, Sink(host))
        atomic.copy_attributes(source, status, host)
        return CutFile(path, tuple(entry.target for entry in plan.packs), region.size, size)


@contextmanager
def _staying_whole(source: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise Uncuttable(error.cause, path=source, remedy="it stays whole") from None


def _read(region: Region, stack: ExitStack, scratch: Path) -> _Input | None:
    file = linked_file(region)
    if file is None:
        return None
    fatbin = wrappers.fatbin_of(file)
    if stub.is_stub(file.data(fatbin).peek(0, 8)):
        return None
    found = _Input(file, [], [])
    # The loader hands on plain bundles only, so compressed ones wait here, unpacked.
    unpacked = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    with Spool(os.fspath(scratch)) as spool:
        for bundle, plain in BundleReader(None, spool).walk(file.data(fatbin), fatbin.offset):
            if bundle.compression:
                start = unpacked.tell()
                unpacked.writelines(plain.chunks())
                unpacked.flush()
                plain = Region(unpacked.fileno(), start, plain.size)
            found.bundles.append(bundle)
            found.codes.append(_codes_of(bundle, plain))
    return found if any(found.codes) else None


def _codes_of(bundle: Bundle, plain: Region) -> dict[Target, Region]:
    codes = {}
    for entry in bundle.entries:
        if not entry.target:
            if entry.size:
                raise UserError(f"it has code for no one ISA ({entry.id[:80]})")
        elif not entry.size or entry.target in codes:
            raise UserError(f"a bundle's entry for {entry.target} is empty or stands twice")
        else:
            codes[entry.target] = plain.part(entry.offset, entry.size)
    if len(bundle.entries) > len(codes) + 1:
        raise UserError("a bundle has several entries that are for no ISA")
    return codes


def _plan(
    found: _Input, path: str, destination_of: Callable[[Target], PackDestination], archmap: ArchMap
) -> Stub:
    """The stub, but for its ID, which depends on the packs."""
    choices = {frozenset(codes) for codes in found.codes}
    targets = in_order(archmap, frozenset().union(*choices))
    if len(targets) > stub.MOST_PACKS:
        raise UserError(f"it has code for more than {stub.MOST_PACKS} targets")
    if any(len(str(target)) >= pack.TARGET_SIZE for target in targets):
        raise UserError("a target's name is too long")
    numbers: Mapping[Target | None, int] = {target: n for n, target in enumerate(targets)}
    suites = table.runtimes(archmap, found.file.facts(symbols=False).needed)
    return Stub(
        id=bytes(16),
        directory=paths.directory(path),
        relative_directory=paths.seen_from(path, paths.directory(path)),
        debug_directory=paths.debug_directory(path),
        relative_debug_directory=paths.seen_from(path, paths.debug_directory(path)),
        packs=tuple(
            StubPack(t, paths.file_name(t), paths.debug_file_name(t), destination_of(t).package)
            for t in targets
        ),
        # The runtime's choice can depend on the order of the entries, so that stays.
        bundles=tuple(
            tuple(StubEntry(entry.id, numbers.get(entry.target)) for entry in bundle.entries)
            for bundle in found.bundles
        ),
        gpus=table.gpus(archmap, suites, targets, choices),
        for_other_gpus=table.for_other_gpus(targets),
        has_managed_variables="__hipRegisterManagedVar" in imports.imported(found.file).values(),
    )


def _write_host(found: _Input, plan: Stub, sink: Sink) -> int:
    records = {
        bundle.offset: range(stub.bundle_offset(number), stub.bundle_offset(number + 1))
        for number, bundle in enumerate(found.bundles)
    }
    return annex.replace_bundles(found.file, stub.write(plan), records, REDIRECTION, sink)


def _open_packs(
    stack: ExitStack,
    found: _Input,
    plan: Stub,
    entry: StubPack,
    destination: PackDestination,
    settings: Settings,
) -> list[_NewPack]:
    """One target's pack and, if that lacks debug information, the one for -dbgsym."""
    originals = [codes.get(entry.target) for codes in found.codes]
    whole = [[code] if code else [] for code in originals]
    lean = whole if settings.keep_debug else [strip.pieces(c) if c else [] for c in originals]
    file = _new_pack(stack, destination.root / plan.directory / entry.file)
    packs = [_NewPack(file, entry.target, originals, lean, stripped=lean is not whole)]
    if lean != whole and destination.debug_root:
        file = _new_pack(stack, destination.debug_root / plan.debug_directory / entry.debug_file)
        packs.append(
            _NewPack(file, entry.target, originals, whole, stripped=False, is_for_debugging=True)
        )
    return packs


def _write_packs(packs: Sequence[_NewPack], settings: Settings, source: os.stat_result) -> bytes:
    """Gives the ID that they share, which is known only when all their data is written."""

    def write_data(new: _NewPack) -> pack.PackHeader:
        return pack.write_data(new.file, new.target, new.codes, compress=settings.compress)

    # After an error or an interrupt, map() begins no more.
    with ThreadPoolExecutor(settings.threads) as pool:
        headers = list(pool.map(write_data, packs))
        identity = hashlib.sha256()
        for new, header in zip(packs, headers, strict=True):
            if not new.is_for_debugging:
                identity.update(pack.header_bytes(header))
        pack_id = identity.digest()[:16]

        def finish(new: _NewPack, header: pack.PackHeader) -> None:
            _finish_pack(new, replace(header, id=pack_id), source)

        list(pool.map(finish, packs, headers))
    return pack_id


def _new_pack(stack: ExitStack, path: Path) -> IO[bytes]:
    """Modes are those of a package, whatever the umask."""
    missing = [parent for parent in path.parents if not parent.exists()]
    stack.enter_context(atomic.parents_of(path))
    for directory in missing:
        directory.chmod(0o755)
    descriptor = stack.enter_context(atomic.new_file(path))
    os.fchmod(descriptor, 0o644)
    return stack.enter_context(open(descriptor, "wb", closefd=False))


def _finish_pack(written: _NewPack, header: pack.PackHeader, source: os.stat_result) -> None:
    """Write the header, and compare what the pack then holds with the input."""
    file = written.file
    file.seek(0)
    file.write(pack.header_bytes(header))
    file.flush()
    os.utime(file.fileno(), ns=(source.st_atime_ns, source.st_mtime_ns))

    region = Region(file.fileno(), 0, os.fstat(file.fileno()).st_size)
    with verify.reading_back():
        if pack.read_header(region) != header:
            raise UserError("a pack's header differs")
        unseen = {number: code for number, code in enumerate(written.originals) if code}
        for number, code in pack.code_objects(region):
            original = unseen.pop(number)
            if written.stripped:
                strip.check(original, code)
            elif not same(original, code):
                raise UserError(f"the code for {header.target} differs")
        if unseen:
            raise UserError(f"code for {header.target} is missing")
