"""Keep some entries of each bundle, in a linked file or in a file of bundles."""

from debgen.formats import elf
from debgen.formats.bundle import FATBIN, BundleReader, is_bundle
from debgen.formats.codeobject import is_code_object
from debgen.formats.region import Region
from debgen.packs.cut import layout, verify
from debgen.packs.cut.layout import Result
from debgen.packs.cut.repack import PAGE, Selection, repack
from debgen.packs.cut.sink import Sink


def linked_file(region: Region) -> elf.Elf | None:
    """The file, if it is a library or program that has a .hip_fatbin section."""
    head = region.peek(0, elf.IDENT_SIZE)
    if not head.startswith(elf.MAGIC) or is_code_object(head):
        return None
    file = elf.Elf(region)
    linked = file.header.type in (elf.ET_DYN, elf.ET_EXEC)
    return file if linked and any(section.size for section in file.named(FATBIN)) else None


def keep_entries(
    region: Region, selection: Selection, reader: BundleReader, sink: Sink
) -> Result | None:
    """Write the file to `sink` and read it back. None: it has no bundles that can be cut."""
    file = linked_file(region)
    if file:
        result = layout.shrink(file, selection, reader, sink)
    elif is_bundle(region.peek(0, 32)):
        moves = repack(region, 0, 0, PAGE, selection, reader, sink)
        result = Result(moves[-1].offset + moves[-1].size, moves, {})
    else:
        return None
    if written := sink.finish(result.size):
        with verify.reading_back():
            verify.bundles(region, written, result.moves, selection)
            if file:
                verify.linked_file(file, elf.Elf(written), result.moves, result.patched)
    return result
