"""Write the packs of one linked file, and read them back."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import IO

from debgen.base.errors import UserError
from debgen.formats import pack, strip
from debgen.formats.region import Region, same
from debgen.formats.target_id import Target
from debgen.packs.cut import verify


@dataclass(frozen=True)
class NewPack:
    """`originals` is what it must hold, and `codes` is that in pieces, stripped or not."""

    file: IO[bytes]
    target: Target
    originals: Sequence[Region | None]
    codes: Sequence[Sequence[Region]]
    stripped: bool
    is_for_debugging: bool = False

    def written(self) -> Region:
        return Region(self.file.fileno(), 0, os.fstat(self.file.fileno()).st_size)


def write_packs(
    packs: Sequence[NewPack], frames: Sequence[int], *, compress: bool, threads: int
) -> bytes:
    """Write the packs, and give the ID that they share. It is a hash of all their data."""

    def write_data(new: NewPack) -> pack.PackHeader:
        return pack.write_data(
            new.file, new.target, new.codes, compress=compress, frame_numbers=frames
        )

    # After an error or an interrupt, map() begins no more.
    with ThreadPoolExecutor(threads) as pool:
        headers = list(pool.map(write_data, packs))
        identity = hashlib.sha256()
        for new, header in zip(packs, headers, strict=True):
            if not new.is_for_debugging:
                identity.update(pack.header_bytes(header))
        pack_id = identity.digest()[:16]
        list(pool.map(_finish, packs, [replace(header, id=pack_id) for header in headers]))
    return pack_id


def _finish(new: NewPack, header: pack.PackHeader) -> None:
    """Write the header, and compare what the pack then holds with the input."""
    new.file.seek(0)
    new.file.write(pack.header_bytes(header))
    new.file.flush()

    with verify.reading_back():
        if pack.read_header(new.written()) != header:
            raise UserError("a pack's header differs")
        unseen = {number: code for number, code in enumerate(new.originals) if code}
        for number, code in pack.code_objects(new.written()):
            original = unseen.pop(number)
            if new.stripped:
                strip.check(original, code)
            elif not same(original, code):
                raise UserError(f"the code for {header.target} differs")
        if unseen:
            raise UserError(f"code for {header.target} is missing")
