"""slim for trixie's librocsparse.so.0.1, against zstd at the packs' level, and against its size."""

import compileall
import tempfile
from pathlib import Path

from tests.support.cache import CACHE
from tests.support.cli import ROOT

from .harness import DEBGEN, Result, run
from .inputs import rocsparse

MIB = 1 << 20


def measure() -> list[Result]:
    library = rocsparse()
    compileall.compile_dir(ROOT / "debgen", quiet=1)  # as an installation is
    with tempfile.TemporaryDirectory(dir=CACHE) as directory:
        output = Path(directory, "output")
        ours = run([DEBGEN, "slim", library, "--strip-debug", "-o", output])
        size = output.stat().st_size / MIB
        zstd = run(["zstd", "-q", "-T0", "-9", "--long=27", library, "-o", f"{output}.zst"])
    whole = library.stat().st_size / MIB
    return [
        Result("slim librocsparse", ours.seconds, "zstd -9", zstd.seconds, "s", 2),
        Result("slim librocsparse, size", size, "as it was", whole, "MiB", 0.08),
    ]
