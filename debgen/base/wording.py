"""Small pieces of the text that people read."""

import textwrap
from collections.abc import Iterable, Sequence

# Goes with every warning that a GPU has no code.
MISSING_CODE_SYMPTOM = (
    "On a GPU without code a launch fails with hipErrorInvalidDeviceFunction, or crashes on HIP 7; "
    "rocSPARSE and trixie's rocBLAS hide that error, and return success without computing."
)
# For a suite with `compressed_bundles_abort`.
COMPRESSED_BUNDLES_SYMPTOM = (
    "comgr's cache answers for every compressed bundle with the first one's code, so a program "
    "that uses two is aborted unless AMD_COMGR_CACHE=0 is set."
)


def printable(text: str) -> str:
    """Escape control characters, so that a name from the input cannot garble the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))


def listed(items: Iterable[object], joint: str = "and") -> str:
    """As in "a, b and c", with each item once. There must be at least one."""
    *most, last = unique(map(str, items))
    return f"{', '.join(most)} {joint} {last}" if most else last


def few(items: Iterable[object], most: int = 6) -> str:
    """A list that fits in a message."""
    words = unique(map(str, items))
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def wrap(text: str, first: str = "", rest: str = "", width: int = 78) -> str:
    """A paragraph that never breaks inside a package name. `first` and `rest` indent its lines."""
    return textwrap.fill(
        text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False,
        break_long_words=False,
    )  # fmt: skip


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Lines of padded columns. `alignments` has a < or > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{c:{a}{w}}" for c, a, w in zip(row, alignments, widths, strict=True)).rstrip()
        for row in rows
    ]


def amount(size: int) -> str:
    if abs(size) < 1024:
        return f"{size} B"
    value, unit = (size / 1024, "KiB") if abs(size) < 1 << 20 else (size / (1 << 20), "MiB")
    return f"{value:.1f} {unit}" if abs(value) < 9.95 else f"{value:,.0f} {unit}"
