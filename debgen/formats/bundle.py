"""Clang's offload bundles, and the other ways in which an ELF file carries device code."""

from collections.abc import Iterator

from debgen.base.errors import UserError
from debgen.formats import ccob, limits, offload
from debgen.formats.codeobject import CodeReader
from debgen.formats.elf import Elf
from debgen.formats.model import Bundle, Entry
from debgen.formats.region import Region, Spool, corrupt
from debgen.formats.targets import entry_target

PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED = b"CCOB"
FATBIN = ".hip_fatbin"


def is_bundle(head: bytes) -> bool:
    # The version's high byte keeps text that happens to start with "CCOB" out.
    return head.startswith(PLAIN) or (head.startswith(COMPRESSED) and head[5:6] in (b"\0", b""))


def read_table(region: Region) -> tuple[list[tuple[str, int, int]], int]:
    """The ID, offset and size of each entry of a plain bundle, and where the bundle ends."""
    what = "a bundle's table"
    magic, count = region.unpack("<24sQ", 0, what)
    if magic != PLAIN:
        raise corrupt("no offload bundle starts where one should")
    limits.check(count, limits.ENTRIES, "the number of entries in a bundle")
    rows, end = [], len(PLAIN) + 8
    for _ in range(count):
        offset, size, id_size = region.unpack("<QQQ", end, what)
        limits.check(id_size, limits.ID_BYTES, "the length of a bundle entry's ID")
        entry_id = region.read(end + 24, id_size, what).decode("latin-1")
        if not (entry_id.isascii() and entry_id.isprintable()):
            raise corrupt("a bundle entry's ID is not text")
        rows.append((entry_id, offset, size))
        end += 24 + id_size
    for offset, size in sorted((offset, size) for _, offset, size in rows if size):
        if offset < end:
            raise corrupt("the entries of a bundle overlap")
        end = offset + size
    # Empty entries too must lie within the region.
    region.part(0, max([end, *(offset for _, offset, _ in rows)]), "a bundle")
    return rows, end


class BundleReader:
    """Without `codes`, entries are listed but their code is not looked at."""

    def __init__(self, codes: CodeReader | None, spool: Spool) -> None:
        self._codes = codes
        self._spool = spool

    def walk(self, region: Region, base: int = 0) -> Iterator[tuple[Bundle, Region]]:
        """Each bundle in a run of bundles and padding that starts at `base` in its file.

        With it comes its unpacked form, valid until the next one.
        """
        offset, count = region.skip_zeros(0), 0
        while offset < region.size:
            count += 1
            limits.check(count, limits.BUNDLES, "the number of bundles")
            bundle, plain = self._read(region.rest(offset), base + offset)
            yield bundle, plain
            offset = region.skip_zeros(offset + bundle.size)

    def _read(self, region: Region, base: int) -> tuple[Bundle, Region]:
        """The bundle at the start of `region`, and its unpacked form."""
        inflated = ccob.inflate(region, self._spool) if region.peek(0, 4) == COMPRESSED else None
        plain = inflated.plain if inflated else region
        rows, end = read_table(plain)
        entries = tuple([self._entry(plain, *row) for row in rows])
        if inflated:
            name = f"compressed-{inflated.version}"
            return Bundle(name, base, inflated.stored_size, entries, inflated.method), plain
        return Bundle("plain", base, end, entries), plain

    def _entry(self, holder: Region, entry_id: str, offset: int, size: int) -> Entry:
        target = entry_target(entry_id)
        data = holder.part(offset, size, "a bundle entry")
        code = self._codes.read(data) if target and self._codes else None
        return Entry(entry_id, target, offset, size, code)

    def in_elf(self, elf: Elf, base: int = 0) -> list[Bundle]:
        if not any(elf.names) and elf.region.find(b"\0__hipRegisterFatBinary\0") is not None:
            raise UserError(
                "this HIP binary has no section names, so its GPU code cannot be located",
                remedy="use a copy that has its section table",
            )
        fatbins, offloading = elf.named(FATBIN), elf.named(offload.SECTION)
        # With -fgpu-rdc, an object file has one section per entry, named after it.
        parts = [
            (name[len(PLAIN) :], section)
            for name, section in zip(elf.names, elf.sections, strict=True)
            if name.startswith(PLAIN.decode()) and section.in_file
        ]
        limits.check(len(parts), limits.ENTRIES, "the number of entries in a bundle")
        parts_size = sum(section.size for _, section in parts)
        if parts_size + sum(section.size for section in fatbins + offloading) > elf.region.size:
            raise corrupt("the sections with GPU code overlap")

        bundles = []
        for section in fatbins:
            bundles += [bundle for bundle, _ in self.walk(elf.data(section), base + section.offset)]
        if parts:
            entries = tuple(self._entry(elf.region, name, s.offset, s.size) for name, s in parts)
            bundles.append(Bundle("sections", base, parts_size, entries))
        for section in offloading:
            data = elf.data(section)
            entries = tuple(self._entry(data, *image) for image in offload.images(data))
            bundles.append(Bundle("offload-binary", base + section.offset, section.size, entries))
        if entries := tuple(self._plain_images(elf)):
            bundles.append(Bundle("openmp", base, sum(entry.size for entry in entries), entries))
        return bundles

    def _plain_images(self, elf: Elf) -> Iterator[Entry]:
        """OpenMP's code objects have no ID, so each one's header must give its target."""
        for image in offload.plain_images(elf):
            if self._codes and (code := self._codes.read(image)).target:
                offset = image.start - elf.region.start
                yield Entry(str(code.target), code.target, offset, image.size, code)
