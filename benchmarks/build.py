"""The CPU time of building rocRAND's ten ISAs with packs, against the fat package.

Both builds are the same up to dh_strip, so they share one compile, whose time is added to each.
It is kept in the tests' cache; remove builds/ there to measure it again.
"""

import tempfile
from pathlib import Path

from benchmarks.harness import Result
from tests.addon import rocrand


def measure() -> list[Result]:
    compiling = rocrand.compile_cpu_seconds()
    with tempfile.TemporaryDirectory() as scratch:
        fat = compiling + rocrand.package(Path(scratch, "fat"), packs=False)
        packs = compiling + rocrand.package(Path(scratch, "packs"), packs=True)
    return [Result("rocRAND with packs and -dbgsym, build CPU", packs, "fat build", fat, "s", 1.03)]
