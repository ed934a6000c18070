"""What packs cost when a program starts and launches kernels, against Debian's own libraries."""

import statistics
from collections.abc import Iterator

from .harness import Result, Usage, race
from .workbench import DEBIAN, PACKS, Workbench, path_in

ROUNDS = 11
FOUR_PACKAGES = ("librocsparse1", "librocblas4", "librocsolver0", "libggml0-backend-hip")
WHAT_THEY_NEED = ("libroctx64-4", "libfmt11", "libggml0", "libhipblas2", "libgomp1")
FOUR_LIBRARIES = (
    "librocsparse.so.1", "librocblas.so.4", "librocsolver.so.0", "ggml/backends0/libggml-hip.so",
)  # fmt: skip


def measure() -> Iterator[Result]:
    with Workbench("trixie", ["librocsparse0"]) as bench:
        yield from dispatch(bench, "trixie's rocSPARSE", ["librocsparse.so.0"], 1, 1)
    with Workbench("sid", FOUR_PACKAGES, WHAT_THEY_NEED) as bench:
        yield from dispatch(bench, "sid's rocSPARSE", ["librocsparse.so.1"], 0.85, 0.85)
        yield from dispatch(bench, "sid's four libraries", list(FOUR_LIBRARIES), 0.9, None)
        ours, debians = race(
            lambda: bench.load(PACKS, FOUR_LIBRARIES),
            lambda: bench.load(DEBIAN, FOUR_LIBRARIES),
            rounds=ROUNDS,
        )
        yield from side_by_side("sid's four libraries, only loaded", ours, debians, 0.7, 1)
        yield launches(bench, threads=1)
        yield launches(bench, threads=8)
    with Workbench("experimental", ["librocsparse1"], ["libroctx64-4"]) as bench:
        yield from dispatch(bench, "experimental's rocSPARSE", ["librocsparse.so.1"], 0.85, 0.95)


def dispatch(
    bench: Workbench, name: str, libraries: list[str], cpu_limit: float, memory_limit: float | None
) -> Iterator[Result]:
    ours, debians = race(
        lambda: bench.dispatch(PACKS, libraries),
        lambda: bench.dispatch(DEBIAN, libraries),
        rounds=ROUNDS,
    )
    yield from side_by_side(f"{name} to a dispatch", ours, debians, cpu_limit, memory_limit)


def side_by_side(
    name: str, ours: Usage, debians: Usage, cpu_limit: float, memory_limit: float | None
) -> Iterator[Result]:
    ours_ms, debians_ms = ours.cpu_seconds * 1e3, debians.cpu_seconds * 1e3
    yield Result(f"{name}: CPU", ours_ms, "Debian's", debians_ms, "ms", cpu_limit)
    yield Result(
        f"{name}: memory", ours.peak_mib, "Debian's", debians.peak_mib, "MiB", memory_limit
    )


def launches(bench: Workbench, threads: int) -> Result:
    libraries = " ".join(path_in(tree, "librocsparse.so.1") for tree in (PACKS, DEBIAN))
    assert len(bench.gpus.run(f"./launches 1 {threads} {libraries}").dispatches) >= 400 * threads
    # Writing the log would dwarf the difference.
    command = f"env -u PRETEND_GPU_LOG ./launches {2000 // threads} {threads} {libraries}"
    lines = bench.gpus.run(command).stdout.splitlines()
    columns = zip(*(map(float, line.split()) for line in lines), strict=True)
    ours_ns, debians_ns = map(statistics.median, columns)
    name = "A launch" if threads == 1 else f"A launch, from {threads} threads"
    return Result(f"{name}: CPU", ours_ns, "Debian's", debians_ns, "ns", 1.03)
