"""Keep the host's debug file, which dh_strip has made already, in step with the cut file.

elfutils, and so systemd-coredump and perf, line the two files up by the end of their first load
segment. On arm64 and ppc64el, and with lld, that segment holds the GPU code, and the cut ends it
early. The debug file is found by build ID, so nothing compares its checksum.
"""

import struct
from collections.abc import Iterable
from pathlib import Path

from debgen.formats import elf
from debgen.formats.elf import Elf, Segment
from debgen.formats.region import open_region


def follow_the_cut(cut_file: Path, roots: Iterable[Path]) -> None:
    """`roots` are the staged packages that may hold the debug file."""
    with open_region(cut_file) as region:
        file = Elf(region)
        build_id, (_, first) = file.build_id(), _first_load(file)
    if not build_id:
        return
    for root in roots:
        path = root / "usr/lib/debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"
        if path.is_file() and not path.is_symlink():
            _shorten_first_load(path, first.memory_size)


def _first_load(file: Elf) -> tuple[int, Segment]:
    """Where its header is in the file, and what that says."""
    segment = next(segment for segment in file.segments if segment.type == elf.PT_LOAD)
    return file.header.phoff + file.segments.index(segment) * file.header.phentsize, segment


def _shorten_first_load(path: Path, size: int) -> None:
    with open_region(path) as region:
        offset, segment = _first_load(Elf(region))
    if segment.memory_size > size:
        shorter = segment._replace(file_size=min(segment.file_size, size), memory_size=size)
        with open(path, "r+b") as file:
            file.seek(offset)
            file.write(struct.pack("<" + elf.SEGMENT, *shorter))
