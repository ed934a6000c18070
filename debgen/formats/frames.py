"""Which bundles share a frame, which is what the loader unpacks in one go.

A small frame is quick to unpack. A large one compresses better, where bundles repeat each other.
"""

import io
from collections import Counter
from collections.abc import Mapping, Sequence

from debgen.formats import pack, strip
from debgen.formats.region import Region
from debgen.formats.target_id import Target

SMALL, LARGE = 1 << 20, 16 << 20
# Large frames save rocSOLVER and ggml over a fifth, and rocSPARSE and MAGMA a tenth at most.
_WORTHWHILE_SAVING = 1 / 6

Codes = Sequence[Mapping[Target, Region]]  # each bundle's code objects


def choose(codes: Codes, *, compress: bool, on_demand: bool) -> tuple[int, ...]:
    """The frame of each bundle."""
    if not compress:
        return tuple(range(len(codes)))
    if not on_demand:
        return (0,) * len(codes)
    small, large = _filled_up_to(codes, SMALL), _filled_up_to(codes, LARGE)
    if small == large:
        return small
    in_small, in_large = _trial_size(codes, small), _trial_size(codes, large)
    return large if in_small - in_large >= in_small * _WORTHWHILE_SAVING else small


def _filled_up_to(codes: Codes, limit: int) -> tuple[int, ...]:
    frames, number, filled = [], 0, 0
    for bundle in codes:
        size = max((code.size for code in bundle.values()), default=0)
        if filled and filled + size > limit:
            number, filled = number + 1, 0
        frames.append(number)
        filled += size
    return tuple(frames)


def _trial_size(codes: Codes, frames: Sequence[int]) -> int:
    """The size of the commonest target's pack. The other targets compress much the same."""
    ((target, _),) = Counter(target for bundle in codes for target in bundle).most_common(1)
    lean = [strip.pieces(bundle[target]) if target in bundle else [] for bundle in codes]
    header = pack.write_data(io.BytesIO(), target, lean, compress=True, frame_numbers=frames)
    return header.stored_size
