"""The rebuild method: the CPU time of rocRAND in five packages, against one. Half an hour."""

import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import DEBGEN, Result, run
from tests.source.upstream import unpack_upstream
from tests.support import toy
from tests.support.chroot import Chroot


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _build(split: bool) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        tree = unpack_upstream(Path(scratch, "rocrand-5.7.1"), "trixie", "rocrand")
        run([DEBGEN, "init", tree])
        if not split:
            run([DEBGEN, "revert", tree])
        with Chroot("trixie", "build", ["gfortran"], shared=scratch) as builder:
            before = _cpu_seconds()
            toy.build(builder, tree, env={"DEB_BUILD_OPTIONS": "parallel=1"})
            return _cpu_seconds() - before


def measure() -> list[Result]:
    # Side by side, so that both meet the same load.
    with ProcessPoolExecutor(2) as pool:
        split, fat = pool.map(_build, (True, False))
    return [Result("rocRAND split five ways, CPU", split, "fat build", fat, "s", 1.15)]
