"""Bounds on what an input may claim, checked before allocating."""

from debgen.base.errors import UserError

MEMBERS = 1_000_000  # files in a .deb, wheel or static archive
MEMBER_BYTES = 16 << 30  # one unpacked file
PACKAGE_BYTES = 256 << 30  # all unpacked files of a .deb or wheel
CONTROL_BYTES = 64 << 20  # all of a control.tar, or a wheel's RECORD
CONTENT_BYTES = 4 << 20  # a member that the caller wants the contents of
HEADER_BYTES = 1 << 20  # a long name or extended header in a tar file

SECTIONS = 1 << 18
TABLE_BYTES = 64 << 20  # a symbol, string or note table, or all the names taken from one

BUNDLES = 1 << 16  # in one file
ENTRIES = 1024  # in one bundle
ID_BYTES = 1024
INFLATED_BYTES = 8 << 30  # one compressed bundle, unpacked
INFLATION = 2000  # ... and that size over its packed size, beyond the first MiB
WINDOW_BYTES = 128 << 20  # the history that a zstd or xz decoder keeps


def check(value: int, limit: int, what: str) -> None:
    if value > limit:
        raise UserError(
            f"{what} is {value:,}, above the limit of {limit:,}",
            remedy="the file is probably corrupt: download or build it again",
        )
