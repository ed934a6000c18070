"""Cut one linked file: its GPU code goes into packs, and a stub takes its place."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.formats import elf, frames, pack, strip, stub
from debgen.formats.bundle import FATBIN, BundleReader
from debgen.formats.codeobject import is_host_file
from debgen.formats.elf import Elf
from debgen.formats.model import Bundle
from debgen.formats.region import Region, Spool, open_region
from debgen.formats.stub import Place, Remedy, Stub, StubEntry, StubPack
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs.coverage import in_order
from debgen.packs import interface, paths, table
from debgen.packs.cut import annex, imports, wrappers
from debgen.packs.cut.imports import Redirection
from debgen.packs.cut.sink import Sink
from debgen.packs.packwriter import NewPack, write_packs

# Given a file's targets, those whose packs stay.
Keep = Callable[[Collection[Target]], Collection[Target]]

_PACK_ALIGNMENT = 16  # within .hip_fatbin


@dataclass(frozen=True)
class Settings:
    compress: bool = True
    keep_debug: bool = False  # leave the device debug information in the packs
    # zstd and hashlib let go of Python's lock. Each thread holds a window of up to 128 MiB.
    threads: int = 1
    on_demand: bool | None = None  # None: if the map lists the library
    near_gpus: bool | None = None  # likewise
    inside: bool = True  # a pack that stays in the file's own tree goes into the file
    remedy: Remedy | None = None  # None: the loader names the pack's package
    redirection: Redirection = interface.REDIRECTION


@dataclass(frozen=True)
class PackDestination:
    """A package being put together, and the tree of its -dbgsym package if it has one."""

    package: str
    root: Path
    debug_root: Path | None


@dataclass(frozen=True)
class CutFile:
    path: str
    targets: tuple[Target, ...]  # those that have a pack
    size_before: int
    size_after: int  # with the packs that are inside it
    dropped: tuple[Target, ...] = ()
    notices: tuple[str, ...] = ()


class Uncuttable(UserError):
    """The file has to stay whole, and has not been touched."""


@dataclass(frozen=True)
class _Job:
    root: Path
    path: str
    output: Path
    file: Elf
    settings: Settings
    keep: Keep
    stack: ExitStack  # closes the scratch files

    def scratch_file(self) -> IO[bytes]:
        """A temporary file near the output, because /tmp is often memory."""
        directory = next(parent for parent in self.output.parents if parent.is_dir())
        return self.stack.enter_context(tempfile.TemporaryFile(dir=directory))


@dataclass(frozen=True)
class _Input:
    """A linked file's bundles, and each one's code by target."""

    bundles: list[Bundle]
    codes: list[dict[Target, Region]]


def cut_file(
    root: Path,
    path: str,
    destination_of: Callable[[Target], PackDestination],
    archmap: ArchMap,
    settings: Settings,
    *,
    output: Path | None = None,
    keep: Keep | None = None,
    more_imports: Mapping[str, str] | None = None,
) -> CutFile | None:
    """Cut root/path, in place or to `output`. None if there is nothing to do.

    The stub goes on naming the packs that `keep` leaves out, so that a launch which needs one can
    say so. A file that is cut already only loses those. `more_imports` has further functions that
    the file is to take from the loader, with their names there; it may then have no GPU code.
    """
    source = root / path
    with open_region(source) as region, ExitStack() as stack:
        with _staying_whole(source):
            file = _linked_file(region)
            if file is None:
                return None
            job = _Job(root, path, output or source, file, settings, keep or set, stack)
            section = _gpu_section(file)
        if section and stub.is_stub(section.peek(0, len(stub.MAGIC))):
            return _drop_packs(job, section)
        with _staying_whole(source):
            found = _read(job) if section else None
        if found:
            return _cut(job, found, destination_of, archmap, more_imports or {})
        return _redirect(job, more_imports or {})


@contextmanager
def _staying_whole(source: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise Uncuttable(error.cause, path=source, remedy="it stays whole") from None


def _linked_file(region: Region) -> Elf | None:
    if not is_host_file(region.peek(0, elf.IDENT_SIZE)):
        return None
    file = Elf(region)
    return file if file.header.type in (elf.ET_DYN, elf.ET_EXEC) else None


def _gpu_section(file: Elf) -> Region | None:
    if not any(section.size and section.in_file for section in file.named(FATBIN)):
        return None
    return file.data(wrappers.fatbin_of(file))


def _read(job: _Job) -> _Input | None:
    fatbin = wrappers.fatbin_of(job.file)
    found = _Input([], [])
    # The loader hands on plain bundles only, so compressed ones wait here, unpacked.
    unpacked = job.scratch_file()
    with Spool() as spool:
        for bundle, plain in BundleReader(None, spool).walk(job.file.data(fatbin), fatbin.offset):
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
                raise UserError(
                    f"it contains SPIR-V or other code that is not tied to an ISA ({entry.id[:80]})"
                )
        elif not entry.size or entry.target in codes:
            raise UserError(f"a bundle's entry for {entry.target} is empty or stands twice")
        else:
            codes[entry.target] = plain.part(entry.offset, entry.size)
    if len(bundle.entries) > len(codes) + 1:
        raise UserError("a bundle has several entries that are for no ISA")
    return codes


def _cut(
    job: _Job,
    found: _Input,
    destination_of: Callable[[Target], PackDestination],
    archmap: ArchMap,
    more_imports: Mapping[str, str],
) -> CutFile:
    settings = job.settings
    names = {**settings.redirection.names, **interface.WITNESS, **more_imports}
    redirection = settings.redirection._replace(names=names)
    records = _records([bundle.offset for bundle in found.bundles])
    with _staying_whole(job.root / job.path):
        plan, notices = _plan(job, found, destination_of, archmap)
        # Any refusal comes before anything is written.
        annex.replace_bundles(
            job.file, Region.of(stub.write(plan)), records, redirection, Sink(None)
        )

    # The host file gets its name last, when all its packs have theirs.
    with _new_host(job) as sink, ExitStack() as pack_files:
        packs, inside = [], {}
        for entry in plan.packs:
            if entry.place == "dropped":
                continue
            usual, *for_debugging = _open_packs(
                job, pack_files, found, plan, entry, destination_of(entry.target)
            )
            packs += [usual, *for_debugging]
            if entry.place == "inside":
                inside[entry.target] = usual
        pack_id = write_packs(
            packs, plan.frames, compress=settings.compress, threads=settings.threads
        )
        contents = {target: new.written() for target, new in inside.items()}
        section = _section(job, replace(plan, id=pack_id), contents)
        size = annex.replace_bundles(job.file, section, records, redirection, sink)
    return replace(_result(job, plan, size), notices=notices)


def _drop_packs(job: _Job, section: Region) -> CutFile | None:
    """Drop the unwanted packs from inside a file that is cut already. Pack files stay."""
    with _staying_whole(job.root / job.path):
        old = stub.read(section)
        kept = job.keep([entry.target for entry in old.packs])
        packs, contents = [], {}
        for entry in old.packs:
            if entry.place == "inside" and entry.target not in kept:
                packs.append(replace(entry, place="dropped", offset=0, size=0))
                continue
            packs.append(entry)
            if entry.place == "inside":
                contents[entry.target] = stub.inside_pack(section, entry)
        if tuple(packs) == old.packs:
            return None
        plan = replace(old, packs=tuple(packs), remedy=job.settings.remedy or old.remedy)
        start = wrappers.fatbin_of(job.file).offset
        records = _records([start + stub.bundle_offset(n) for n in range(len(plan.bundles))])
        annex.replace_bundles(job.file, Region.of(stub.write(plan)), records, None, Sink(None))

    with _new_host(job) as sink:
        size = annex.replace_bundles(job.file, _section(job, plan, contents), records, None, sink)
    return _result(job, plan, size)


def _redirect(job: _Job, names: Mapping[str, str]) -> CutFile | None:
    """Only rename imports, in a file with no GPU code of its own. It gets no stub."""
    if not names:
        return None
    with _staying_whole(job.root / job.path):
        used = [name for name in imports.imported(job.file).values() if name in names]
        if not used:
            return None
        redirection = job.settings.redirection._replace(
            names={**names, **interface.WITNESS}, required=used[0]
        )
        annex.replace_bundles(job.file, None, {}, redirection, Sink(None))
    with _new_host(job) as sink:
        size = annex.replace_bundles(job.file, None, {}, redirection, sink)
    return CutFile(job.path, (), job.file.region.size, size)


def _result(job: _Job, plan: Stub, size: int) -> CutFile:
    kept = tuple(entry.target for entry in plan.packs if entry.place != "dropped")
    dropped = tuple(entry.target for entry in plan.packs if entry.place == "dropped")
    return CutFile(job.path, kept, job.file.region.size, size, dropped)


def _plan(
    job: _Job, found: _Input, destination_of: Callable[[Target], PackDestination], archmap: ArchMap
) -> tuple[Stub, tuple[str, ...]]:
    """The stub, and notices. Its ID and the places of the packs are filled in later."""
    interface.check_imports(job.file)
    choices = {frozenset(codes) for codes in found.codes}
    targets = in_order(archmap, frozenset().union(*choices))
    if len(targets) > stub.MOST_PACKS:
        raise UserError(f"it has code for more than {stub.MOST_PACKS} targets")
    if any(len(str(target)) >= pack.TARGET_SIZE for target in targets):
        raise UserError("a target's name is too long")
    numbers: Mapping[Target | None, int] = {target: n for n, target in enumerate(targets)}
    kept = job.keep(targets)
    facts = job.file.facts()
    listed = archmap.library(facts.soname or os.path.basename(job.path))
    allowed, notices = interface.allowances(
        job.file, listed, job.settings.on_demand, job.settings.near_gpus
    )
    has_public_kernels = allowed.on_demand and not allowed.private_kernels
    suites = table.runtimes(archmap, facts.needed)

    plan = Stub(
        id=bytes(16),
        directory=paths.directory(job.path),
        relative_directory=paths.seen_from(job.path, paths.directory(job.path)),
        debug_directory=paths.debug_directory(job.path),
        relative_debug_directory=paths.seen_from(job.path, paths.debug_directory(job.path)),
        packs=tuple(_pack_entry(job, t, destination_of(t), t in kept) for t in targets),
        # The runtime's choice can depend on the order of the entries, so that stays.
        bundles=tuple(
            tuple(StubEntry(entry.id, numbers.get(entry.target)) for entry in bundle.entries)
            for bundle in found.bundles
        ),
        gpus=table.gpus(archmap, suites, targets, choices, allowed.near_gpus),
        for_other_gpus=table.for_other_gpus(targets),
        has_managed_variables="__hipRegisterManagedVar" in imports.imported(job.file).values(),
        frames=frames.choose(
            found.codes, compress=job.settings.compress, on_demand=allowed.on_demand
        ),
        on_demand=allowed.on_demand,
        exports=interface.exported_objects(job.file) if has_public_kernels else (),
        near_gpus=allowed.near_gpus,
        remedy=job.settings.remedy,
    )
    return plan, tuple(f"{job.path} {notice}" for notice in notices)


def _pack_entry(job: _Job, target: Target, destination: PackDestination, kept: bool) -> StubPack:
    place: Place = "file"
    if not kept:
        place = "dropped"
    elif job.settings.inside and destination.root == job.root:
        place = "inside"
    names = paths.file_name(target), paths.debug_file_name(target)
    return StubPack(target, *names, destination.package, place)


def _records(offsets: list[int]) -> dict[int, range]:
    """For each bundle's offset in the input, the part of the stub that stands for it."""
    return {
        offset: range(stub.bundle_offset(number), stub.bundle_offset(number + 1))
        for number, offset in enumerate(offsets)
    }


def _section(job: _Job, plan: Stub, inside: Mapping[Target, Region]) -> Region:
    """The new contents of .hip_fatbin: the stub, and then the packs that are inside."""
    file = job.scratch_file()
    sink, end = Sink(file.fileno()), len(stub.write(plan))
    packs = []
    for entry in plan.packs:
        if contents := inside.get(entry.target):
            offset = end + -end % _PACK_ALIGNMENT
            sink.copy(offset, contents)
            end = offset + contents.size
            packs.append(replace(entry, offset=offset, size=contents.size))
        else:
            packs.append(entry)
    sink.write(0, stub.write(replace(plan, packs=tuple(packs))))
    return Region(file.fileno(), 0, end)


@contextmanager
def _new_host(job: _Job) -> Iterator[Sink]:
    source = job.root / job.path
    status = source.stat()
    with atomic.parents_of(job.output), atomic.new_file(job.output) as descriptor:
        yield Sink(descriptor)
        atomic.copy_attributes(source, status, descriptor)


def _open_packs(
    job: _Job,
    pack_files: ExitStack,
    found: _Input,
    plan: Stub,
    entry: StubPack,
    destination: PackDestination,
) -> list[NewPack]:
    """One target's pack and, if that lacks debug information, the one for -dbgsym."""
    originals = [codes.get(entry.target) for codes in found.codes]
    whole = [[code] if code else [] for code in originals]
    lean = whole if job.settings.keep_debug else [strip.pieces(c) if c else [] for c in originals]
    if entry.place == "inside":
        file = job.scratch_file()
    else:
        path = destination.root / plan.directory / entry.file
        file = pack_files.enter_context(_new_pack(job, path))
    packs = [NewPack(file, entry.target, originals, lean, stripped=lean is not whole)]
    if lean != whole and destination.debug_root:
        path = destination.debug_root / plan.debug_directory / entry.debug_file
        file = pack_files.enter_context(_new_pack(job, path))
        packs.append(
            NewPack(file, entry.target, originals, whole, stripped=False, is_for_debugging=True)
        )
    return packs


@contextmanager
def _new_pack(job: _Job, path: Path) -> Iterator[IO[bytes]]:
    """Modes are those of a package, whatever the umask. Times are the cut file's."""
    status = (job.root / job.path).stat()
    missing = [parent for parent in path.parents if not parent.exists()]
    with atomic.parents_of(path), atomic.new_file(path) as descriptor:
        for directory in missing:
            directory.chmod(0o755)
        os.fchmod(descriptor, 0o644)
        with open(descriptor, "wb", closefd=False) as file:
            yield file
        os.utime(descriptor, ns=(status.st_atime_ns, status.st_mtime_ns))
