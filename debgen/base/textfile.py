"""Read text the way editors and shells save it."""

import os
from itertools import zip_longest

from debgen.base.errors import UserError

SIZE_LIMIT = 16 << 20


def unreadable(error: OSError, path: str | os.PathLike[str] | None = None) -> UserError:
    remedy = "check the path and its permissions"
    return UserError(f"cannot read: {error.strerror}", path=path, remedy=remedy)


def read_bytes(path: str | os.PathLike[str], limit: int = SIZE_LIMIT) -> bytes:
    """The contents of a file of at most `limit` bytes."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except IsADirectoryError:
        raise UserError("this is a directory", path=path, remedy="a file is needed here") from None
    except OSError as error:
        raise unreadable(error, path) from None
    if len(data) > limit:
        raise UserError(
            f"larger than the limit of {limit:,} bytes", path=path, remedy="is it the right file?"
        )
    return data


def decode(data: bytes, path: str | os.PathLike[str]) -> str:
    """For input of which every character counts: a byte that is not text is an error."""
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError("not UTF-8 text", path=path, line=line, remedy="save it as UTF-8") from None


def decode_lossy(data: bytes) -> str:
    """For text that is only searched, such as a log: a byte that is not text becomes U+FFFD."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def decode_for_editing(data: bytes) -> str:
    """For UTF-8 that is written back: `surrogateescape` restores a byte that is not text."""
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")


def read_text(path: str | os.PathLike[str], limit: int = SIZE_LIMIT) -> str:
    return decode(read_bytes(path, limit), path)


def read_or_empty(path: str | os.PathLike[str]) -> str:
    """A system's file that need not exist, decoded lossily. It is empty if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return decode_lossy(file.read())
    except OSError:
        return ""


def first_difference(old: str | None, new: str | None) -> int | None:
    """The first line of `old` that differs from `new`, if both exist."""
    if old is None or new is None:
        return None
    for number, (one, other) in enumerate(zip_longest(old.split("\n"), new.split("\n")), 1):
        if one != other:
            return min(number, old.count("\n") + 1)
    return None
