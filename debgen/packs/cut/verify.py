"""Read a cut file back the way the loader and the runtime will, and compare it to the input."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from debgen.base.errors import UserError
from debgen.formats import elf
from debgen.formats.bundle import FATBIN, BundleReader
from debgen.formats.elf import Elf, Section
from debgen.formats.region import Region, Spool, same
from debgen.packs.cut import imports, wrappers
from debgen.packs.cut.repack import Move, Selection


def mismatch(what: str) -> UserError:
    return UserError(
        f"the output did not read back as it should ({what}), so it was not kept",
        remedy="check the disk; if that is sound, report this as a bug in debgen",
    )


@contextmanager
def reading_back() -> Iterator[None]:
    """A fault found in here is the output's, not the input's."""
    try:
        yield
    except UserError as error:
        raise mismatch(error.cause) from None


def bundles(before: Region, after: Region, moves: Sequence[Move], selection: Selection) -> None:
    """Each bundle holds just the kept entries, byte for byte and in the same format."""
    with Spool() as old_spool, Spool() as new_spool:
        old_reader, new_reader = BundleReader(None, old_spool), BundleReader(None, new_spool)
        for move in moves:
            _, old_plain = old_reader.read(before.rest(move.old.offset), 0)
            new, new_plain = new_reader.read(after.part(move.offset, move.size), 0)
            ids = [entry.id for entry in new.entries]
            if ids != [entry.id for entry in move.kept] or new.format != move.old.format:
                raise UserError("a bundle has other entries")
            for was, now in zip(move.kept, new.entries, strict=True):
                if not same(
                    selection.contents(old_plain, was), new_plain.part(now.offset, now.size)
                ):
                    raise UserError(f"the code for {was.target} differs")


def linked_file(old: Elf, new: Elf, moves: Sequence[Move], patches: Mapping[int, bytes]) -> None:
    """Each wrapper leads to its repacked bundle, and every other section loads as it did."""
    was, now = wrappers.fatbin_of(old), wrappers.fatbin_of(new)
    addresses = {}
    for move in moves:
        address = move.offset - now.offset + now.address
        if wrappers.file_offset(new, address, move.size) != move.offset:
            raise UserError("a bundle is not loaded")
        addresses[move.old.offset - was.offset + was.address] = address
    pointers(old, new, addresses)
    host_code(old, new, patches)


def pointers(old: Elf, new: Elf, addresses: Mapping[int, int]) -> None:
    """Each wrapper holds the new address of what it pointed to."""
    before = wrappers.pointers(old, wrappers.fatbin_of(old))
    after = wrappers.pointers(new, wrappers.fatbin_of(new))
    if [addresses[pointer.address] for pointer in before] != [p.address for p in after]:
        raise UserError("a wrapper does not lead to its bundle")


def host_code(
    old: Elf, new: Elf, patches: Mapping[int, bytes], grown: Section | None = None
) -> None:
    """Every section but .hip_fatbin loads as it did. The section `grown` has more at its end."""
    _segments(new)
    if old.names != new.names:
        raise UserError("the sections differ")
    words = {
        place + at: data[at : at + 8]
        for place, data in patches.items()
        for at in range(0, len(data), 8)
    }
    for name, was, now in zip(old.names, old.sections, new.sections, strict=True):
        if not was.in_file or not was.size:
            continue
        if was.flags & elf.SHF_ALLOC and (
            wrappers.file_offset(new, now.address, now.size) != now.offset
        ):
            raise UserError(f"section {name[:80]!r} is not loaded")
        inside = {at - was.offset: w for at, w in words.items() if 0 <= at - was.offset < was.size}
        contents = new.data(now).part(0, was.size) if was is grown else new.data(now)
        if name != FATBIN and not same(old.data(was), contents, inside):
            raise UserError(f"section {name[:80]!r} differs")


def _segments(file: Elf) -> None:
    end = 0
    for segment in file.segments:
        if segment.type == elf.PT_LOAD:
            if (segment.address - segment.offset) % max(segment.align, 1):
                raise UserError("a segment is not aligned")
            if segment.address < end:
                raise UserError("the segments overlap")
            end = segment.address + segment.memory_size


def stub(new: Elf, contents: Region) -> None:
    if not same(contents, new.data(wrappers.fatbin_of(new))):
        raise UserError("the stub differs")


def renamed_imports(old: Elf, new: Elf, redirection: imports.Redirection) -> None:
    """The file needs one more library, and imports the new names."""
    before, after = old.facts(symbols=False), new.facts(symbols=False)
    if after.needed != (*before.needed, redirection.library) or after.soname != before.soname:
        raise UserError("the dynamic section differs")
    renamed = {n: redirection.names.get(name, name) for n, name in imports.imported(old).items()}
    if imports.imported(new) != renamed:
        raise UserError("the imported symbols differ")
