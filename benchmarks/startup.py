"""What packs cost when a program starts and launches kernels, against the fat library."""

import shutil
import statistics
from collections.abc import Iterator, Sequence

from debgen.formats import pack
from debgen.formats.region import open_region
from debgen.packs import paths
from tests.support.sysfs import write_sysfs

from .harness import Result, Usage, race
from .inputs import rocrand_with_offload_compress
from .workbench import GPU, LIB, Workbench, path_in

ROUNDS = 41
ROCSPARSE = "librocsparse.so.0.1"
ROCRAND = "librocrand.so.1"
STACK = (
    "librocsparse.so.1", "librocblas.so.4", "librocsolver.so.0", "ggml/backends0/libggml-hip.so",
)  # fmt: skip


def measure() -> Iterator[Result]:
    with Workbench("trixie", "librocsparse0") as bench:
        cutting = bench.cut("packs", ROCSPARSE)
        yield Result("Cutting rocSPARSE, memory", cutting.peak_mib, "bound", 200, "MiB", 1)
        yield from plain_packs(bench)
        yield from compressed_packs(bench, "rocSPARSE", [ROCSPARSE])
    with Workbench("sid", "librocrand1") as bench:
        yield from against_offload_compress(bench)
    yield from four_libraries()


def four_libraries() -> Iterator[Result]:
    with Workbench("sid", "librocsparse1", "librocsolver0", "libggml0-backend-hip") as bench:
        for library in STACK:
            bench.cut("packs", library)
        yield from compressed_packs(bench, "Four libraries", STACK)


def plain_packs(bench: Workbench) -> Iterator[Result]:
    bench.cut("plain", ROCSPARSE, compress=False)
    ours, fat = race(
        lambda: bench.dispatch("plain", "rocsparse", [ROCSPARSE]),
        lambda: bench.dispatch("", "rocsparse", [ROCSPARSE]),
        rounds=ROUNDS,
    )
    name = "rocSPARSE, plain packs: time to dispatch"
    yield Result(name, ours.seconds * 1e3, "fat", fat.seconds * 1e3, "ms", 1.05)

    libraries = f"{path_in('packs', ROCSPARSE)} {path_in('', ROCSPARSE)}"
    assert len(bench.gpus.run(f"./launches 1 {libraries}").dispatches) >= 400
    # Writing the log would dwarf the difference.
    lines = bench.gpus.run(f"env -u PRETEND_GPU_LOG ./launches 2000 {libraries}").stdout
    columns = zip(*(map(float, line.split()) for line in lines.splitlines()), strict=True)
    ours_ns, fat_ns = map(statistics.median, columns)
    yield Result("rocSPARSE: CPU for a launch", ours_ns, "fat", fat_ns, "ns", 1.02)


def compressed_packs(bench: Workbench, name: str, libraries: Sequence[str]) -> Iterator[Result]:
    code_mib = extract_frames(bench, libraries)
    ours, fat, unpacking = race(
        lambda: bench.dispatch("packs", "rocsparse", libraries),
        lambda: bench.dispatch("", "rocsparse", libraries),
        lambda: bench.usage("zstd -dc --long=27 frames.zst"),
        rounds=ROUNDS,
    )
    yield from side_by_side(f"{name}: dispatch", ours, "fat", fat, None)
    extra_ms = (ours.cpu_seconds - fat.cpu_seconds) * 1e3
    yield Result(
        f"{name}: extra CPU", extra_ms, "`zstd -d`", unpacking.cpu_seconds * 1e3, "ms", 1.3
    )
    extra_mib = ours.peak_mib - fat.peak_mib
    yield Result(f"{name}: extra memory", extra_mib, "one ISA's code", code_mib, "MiB", 1)

    yield from without_a_gpu(bench, f"{name}, no GPU", libraries)


def without_a_gpu(bench: Workbench, name: str, libraries: Sequence[str]) -> Iterator[Result]:
    write_sysfs(bench.sysfs)
    ours, fat = race(
        lambda: bench.load("packs", libraries),
        lambda: bench.load("", libraries),
        rounds=5 * ROUNDS,  # It is short, and so noisy.
    )
    yield Result(f"{name}: time to load", ours.seconds * 1e3, "fat", fat.seconds * 1e3, "ms", 1.05)
    yield Result(f"{name}: memory", ours.peak_mib, "fat + 5", fat.peak_mib + 5, "MiB", 1)
    ours, fat = race(
        lambda: bench.load("packs", libraries, "true"),
        lambda: bench.load("", libraries, "true"),
        rounds=ROUNDS,
    )
    yield Result(f"{name}: load and exit", ours.seconds * 1e3, "fat", fat.seconds * 1e3, "ms", None)


def extract_frames(bench: Workbench, libraries: Sequence[str]) -> float:
    """Write the zstd frames of the GPU's packs to frames.zst. Gives their MiB when unpacked."""
    size = 0
    with open(bench.shared / "frames.zst", "wb") as frames:
        for library in libraries:
            directory = bench.shared / "packs" / paths.directory(f"{LIB}/{library}")
            # sid's rocSOLVER is built for generic targets.
            (path,) = (*directory.glob(f"{GPU}.pack"), *directory.glob("gfx10-3-generic.pack"))
            with open_region(path) as region:
                header = pack.read_header(region)
                frames.writelines(region.rest(header.data_offset).chunks())
                size += header.size
    return size / 2**20


def against_offload_compress(bench: Workbench) -> Iterator[Result]:
    """The packs are cut from the compressed build, so that both have the same code."""
    (bench.shared / "compressed" / LIB).mkdir(parents=True)
    shutil.copy(rocrand_with_offload_compress(), bench.shared / "compressed" / LIB)
    bench.cut("packs", ROCRAND, source="compressed")
    ours, compressed, fat = race(
        lambda: bench.dispatch("packs", "rocrand", [ROCRAND]),
        lambda: bench.dispatch("compressed", "rocrand", [ROCRAND]),
        lambda: bench.dispatch("", "rocrand", [ROCRAND]),
        rounds=ROUNDS,
    )
    yield from side_by_side("rocRAND: dispatch", ours, "`--offload-compress`", compressed, 1)
    yield from side_by_side("rocRAND: dispatch", ours, "fat", fat, None)


def side_by_side(
    name: str, ours: Usage, peer: str, theirs: Usage, limit: float | None
) -> Iterator[Result]:
    yield Result(
        f"{name}, CPU", ours.cpu_seconds * 1e3, peer, theirs.cpu_seconds * 1e3, "ms", limit
    )
    yield Result(f"{name}, memory", ours.peak_mib, peer, theirs.peak_mib, "MiB", limit)
