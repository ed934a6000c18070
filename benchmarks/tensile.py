"""What compressing Tensile's files costs rocBLAS before its first gemm, against Debian's."""

import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.packs.real import RealLibrary
from tests.pretend_gpu import PretendGpus

from .harness import Result, Usage, race

GPU = "gfx1030"
# Each suite's package, and the goal for its CPU time.
LIBRARIES = {
    "trixie": ("librocblas0", None),
    "sid": ("librocblas4", 1.0),
    "experimental": ("librocblas5", None),
}


def measure() -> Iterator[Result]:
    for suite, (package, goal) in LIBRARIES.items():
        with RealLibrary(suite, package, [GPU]) as library:
            ours, theirs = first_gemms(library)
        name, peer = f"{suite} rocBLAS to a first gemm", "Debian's"
        cpu_ms = ours.cpu_seconds * 1e3, theirs.cpu_seconds * 1e3
        yield Result(f"{name}, CPU", cpu_ms[0], peer, cpu_ms[1], "ms", goal)
        yield Result(f"{name}, memory", ours.peak_mib, peer, theirs.peak_mib, "MiB", None)


def first_gemms(library: RealLibrary) -> list[Usage]:
    """With packs, and as Debian ships it."""
    source = Path(__file__).with_name("c") / "usage.c"
    subprocess.run(["cc", "-O2", source, "-o", library.shared / "usage"], check=True)
    gpus = PretendGpus(library, GPU)

    def usage(tree: str) -> Usage:
        command, variables = library.command(tree, "gemm")
        settings = map("=".join, {**gpus.environment, **variables}.items())
        run = gpus.run(f"env -u LD_PRELOAD ./usage {shlex.join(settings)} {command}")
        status, seconds, cpu_seconds, peak_kib = run.stdout.split()
        assert status == "0" and run.dispatches
        return Usage(float(seconds), float(cpu_seconds), int(peak_kib) / 1024)

    return race(lambda: usage("packed"), lambda: usage("fat"), rounds=21)
