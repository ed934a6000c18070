"""Read a cut file back the way the loader and the runtime will, and compare it to the input."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from debgen.base.errors import UserError
from debgen.formats import elf
from debgen.formats.elf import Elf
from debgen.formats.region import Region, same
from debgen.packs.cut import imports, wrappers


@contextmanager
def reading_back() -> Iterator[None]:
    """A fault found in here is the output's, not the input's."""
    try:
        yield
    except UserError as error:
        raise UserError(
            f"the output did not read back as it should ({error.cause}), so it was not kept",
            remedy="check the disk; if that is sound, report this as a bug in debgen",
        ) from None


def pointers(old: Elf, new: Elf, addresses: Mapping[int, int]) -> None:
    """Each wrapper holds the new address of what it pointed to."""
    before = wrappers.pointers(old, wrappers.fatbin_of(old))
    after = wrappers.pointers(new, wrappers.fatbin_of(new))
    if [addresses[pointer.address] for pointer in before] != [p.address for p in after]:
        raise UserError("a wrapper does not lead to its bundle")


def sections(
    old: Elf, new: Elf, contents: Mapping[int, Region], patches: Mapping[int, bytes]
) -> None:
    """Every section loads, and holds its new `contents`, or else its old ones with `patches`."""
    _segments(new)
    if old.names != new.names[: len(old.names)]:
        raise UserError("the sections differ")
    # same() takes no patch that crosses a multiple of eight bytes.
    words = {}
    for place, data in patches.items():
        for at in range(0, len(data), 8):
            words[place + at] = data[at : at + 8]
    for index, (name, was) in enumerate(zip(old.names, old.sections, strict=True)):
        now = new.sections[index]
        if not was.in_file or not was.size:
            continue
        if was.flags & elf.SHF_ALLOC and (
            wrappers.file_offset(new, now.address, now.size) != now.offset
        ):
            raise UserError(f"section {name[:80]!r} is not loaded")
        inside = {at - was.offset: w for at, w in words.items() if 0 <= at - was.offset < was.size}
        if not same(contents.get(index, old.data(was)), new.data(now), inside):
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


def new_imports(old: Elf, new: Elf, redirection: imports.Redirection) -> None:
    """The file needs one more library, can find it, and imports the new names."""
    before, after = old.facts(), new.facts()
    if after.needed != (*before.needed, redirection.library) or after.soname != before.soname:
        raise UserError("the dynamic section differs")
    expected = (*(before.runpath or before.rpath), redirection.search_path)
    if list(filter(None, after.runpath or after.rpath)) != list(filter(None, expected)):
        raise UserError("the search path differs")
    renamed = {n: redirection.names.get(name, name) for n, name in imports.imported(old).items()}
    if imports.imported(new) != renamed:
        raise UserError("the imported symbols differ")
