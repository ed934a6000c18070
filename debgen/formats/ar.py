"""The ar format, which holds both static libraries and .debs."""

from collections.abc import Iterator

from debgen.formats import limits
from debgen.formats.region import Region, corrupt

MAGIC = b"!<arch>\n"
HEADER_SIZE = 60


def members(region: Region) -> Iterator[tuple[str, Region]]:
    """Each member's short name and contents."""
    offset, count = len(MAGIC), 0
    while offset < region.size:
        header = region.read(offset, HEADER_SIZE, "an archive member's header")
        digits = header[48:58].strip()
        if header[58:] != b"`\n" or not digits.isdigit():
            raise corrupt(f"the archive member's header at byte {offset:,} is not valid")
        count += 1
        limits.check(count, limits.MEMBERS, "the number of archive members")
        name = header[:16].decode("latin-1").rstrip().removesuffix("/")
        size = int(digits)
        yield name, region.part(offset + HEADER_SIZE, size, f"the archive member {name!r}")
        offset += HEADER_SIZE + size + size % 2
