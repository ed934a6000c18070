"""One line of progress on standard error, when that is a terminal and the work takes a while."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from debgen.base.wording import printable

_DELAY = 0.5  # seconds before the line appears
_INTERVAL = 0.1
_BAR = 20
_ERASE = "\r\x1b[K"


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Yield a callback for bytes done and their total (0: unknown), or None off a terminal.

    with progress(f"Reading {name}") as report:
        read_deb(path, archmap, Scan(progress=report))
    """
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    label, due, shown = printable(label), time.monotonic() + _DELAY, False

    def report(done: int, total: int) -> None:
        nonlocal due, shown
        if (now := time.monotonic()) < due:
            return
        due, shown = now + _INTERVAL, True
        if total:
            share = min(done / total, 1)
            state = f"[{'#' * int(share * _BAR):<{_BAR}}] {share:4.0%}"
        else:
            state = f"{done >> 20:,} MiB"
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        sys.stderr.write(f"{_ERASE}{label[: max(0, columns - len(state) - 2)]} {state}")
        sys.stderr.flush()

    try:
        yield report
    finally:
        if shown:
            sys.stderr.write(_ERASE)
            sys.stderr.flush()
