"""Compare the results of Debian's fat libraries with those of their packs, on real AMD GPUs.

Usage: python3 tools/compare_on_gpu.py [PACKAGE...]

It downloads rocRAND and rocSPARSE, converts them, and computes with each form on every GPU. Nothing
is installed. It needs debgen, and the HIP runtime of trixie or later.

It exits with 0 if the packs' results were right on every GPU, and equal to the fat library's
wherever those were right too.
"""

import ctypes
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
from array import array
from collections.abc import Sequence
from pathlib import Path

COUNT = 1 << 16
PHILOX, NO_TRANSPOSE = 404, 111
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
SEED = 42
WRONG = "wrong"
IDENTICAL = "identical"
ONLY_PACKS = "right from packs, though the fat library's own result is wrong"


class CallError(Exception):
    """A function of the library, or of HIP, returned an error."""


class Library:
    """A ROCm library, and through it the HIP runtime."""

    def __init__(self, path: str) -> None:
        self._functions = ctypes.CDLL(path)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._functions, name)(*arguments):
            raise CallError(f"{name} failed with status {status}")

    def new(self, name: str, *arguments: object) -> ctypes.c_void_p:
        pointer = ctypes.c_void_p()
        self.call(name, ctypes.byref(pointer), *arguments)
        return pointer

    def to_gpu(self, kind: str, values: Sequence[int]) -> ctypes.c_void_p:
        data = array(kind, values).tobytes()
        buffer = self.new("hipMalloc", ctypes.c_size_t(len(data)))
        self.call("hipMemcpy", buffer, data, ctypes.c_size_t(len(data)), HOST_TO_DEVICE)
        return buffer

    def from_gpu(self, kind: str, buffer: ctypes.c_void_p) -> list[float]:
        values = ctypes.create_string_buffer(4 * COUNT)
        self.call("hipDeviceSynchronize")
        self.call("hipMemcpy", values, buffer, ctypes.c_size_t(4 * COUNT), DEVICE_TO_HOST)
        return list(array(kind, values.raw))


def philox(counter: int) -> tuple[int, int, int, int]:
    """Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"."""
    words, key = (counter, 0, 0, 0), (SEED, 0)
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * words[0], 1 << 32)
        high1, low1 = divmod(0xCD9E8D57 * words[2], 1 << 32)
        words = (high1 ^ words[1] ^ key[0], low1, high0 ^ words[3] ^ key[1], low0)
        key = ((key[0] + 0x9E3779B9) % (1 << 32), (key[1] + 0xBB67AE85) % (1 << 32))
    return words


def random_numbers(library: Library) -> list[float] | None:
    """A generator whose every bit the CPU can work out too."""
    generator, buffer = library.new("rocrand_create_generator", PHILOX), zeros(library)
    library.call("rocrand_set_seed", generator, ctypes.c_uint64(SEED))
    library.call("rocrand_generate", generator, buffer, ctypes.c_size_t(COUNT))
    words = library.from_gpu("I", buffer)
    if words != [word for counter in range(COUNT // 4) for word in philox(counter)]:
        return None
    # These depend on how the GPU rounds, so they are only compared between the two forms.
    mean, deviation = ctypes.c_float(0), ctypes.c_float(1)
    count = ctypes.c_size_t(COUNT)
    library.call("rocrand_generate_normal", generator, buffer, count, mean, deviation)
    return words + library.from_gpu("f", buffer)


def sparse_product(library: Library) -> list[float] | None:
    """Four small integers in each row, so that the CPU knows the exact answer."""
    rng = random.Random(1)
    columns = [column for _ in range(COUNT) for column in sorted(rng.sample(range(COUNT), 4))]
    values, vector = rng.choices(range(1, 10), k=4 * COUNT), rng.choices(range(1, 10), k=COUNT)
    starts = range(0, 4 * COUNT + 1, 4)
    one, result = ctypes.byref(ctypes.c_float(1)), zeros(library)
    library.call(
        "rocsparse_scsrmv", library.new("rocsparse_create_handle"), NO_TRANSPOSE,
        COUNT, COUNT, len(values), one, library.new("rocsparse_create_mat_descr"),
        library.to_gpu("f", values), library.to_gpu("i", starts), library.to_gpu("i", columns),
        None, library.to_gpu("f", vector), one, result,
    )  # fmt: skip
    expected = [0] * COUNT
    for position, (value, column) in enumerate(zip(values, columns, strict=True)):
        expected[position // 4] += value * vector[column]
    product = library.from_gpu("f", result)
    return product if product == expected else None


def zeros(library: Library) -> ctypes.c_void_p:
    return library.to_gpu("f", [0] * COUNT)


def compute(path: str) -> None:
    """Print a digest of each GPU's result. A library can return success without computing."""
    library, count, results = Library(path), ctypes.c_int(), {}
    workload = random_numbers if "librocrand" in Path(path).name else sparse_product
    library.call("hipGetDeviceCount", ctypes.byref(count))
    for device in range(count.value):
        name = ctypes.create_string_buffer(256)
        library.call("hipSetDevice", device)
        library.call("hipDeviceGetName", name, len(name), device)
        try:
            numbers = workload(library)
        except CallError as error:
            print(f"GPU {device}: {error}", file=sys.stderr)
            numbers = None
        digest = hashlib.sha256(array("d", numbers)).hexdigest() if numbers else WRONG
        results[f"GPU {device} ({name.value.decode()})"] = digest
    print(json.dumps(results))


def results_from(tree: Path, package: str) -> dict[str, str]:
    """Each form runs in a process of its own."""
    library = min(tree.glob(f"usr/lib/*/{package.rstrip('0123456789')}.so.*"))
    process = subprocess.run(
        [sys.executable, __file__, "--compute", library],
        env={**os.environ, "LD_LIBRARY_PATH": str(library.parent)},
        stdout=subprocess.PIPE, check=False,
    )  # fmt: skip
    return json.loads(process.stdout) if process.returncode == 0 else {}


def verdict(fat: str, packs: str) -> str:
    if fat != WRONG:
        return IDENTICAL if packs == fat else "DIFFERENT"
    # Packs serve some GPUs from a neighbour's code, where Debian's library has none for them.
    return ONLY_PACKS if packs != WRONG else "no verdict: the fat library's own result is wrong"


def unpack(directories: list[Path], tree: Path) -> Path:
    for directory in directories:
        for deb in directory.rglob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", deb, tree], check=True)
    return tree


def download(packages: list[str], directory: Path) -> Path:
    directory.mkdir()
    if packages:
        subprocess.run(["apt-get", "download", *packages], cwd=directory, check=True)
    return directory


def missing_dependencies(package: str) -> list[str]:
    simulate = ["apt-get", "install", "--simulate", "--no-install-recommends", package]
    lines = subprocess.check_output(simulate, text=True).splitlines()
    names = [line.split()[1] for line in lines if line.startswith("Inst ")]
    return [name for name in names if name != package]


def compare(package: str, scratch: Path) -> bool:
    debian, repository = download([package], scratch / "debian"), scratch / "repository"
    dependencies = download(missing_dependencies(package), scratch / "dependencies")
    convert = ["debgen", "convert", "--no-dbgsym", *map(str, debian.glob("*.deb"))]
    subprocess.run([*convert, "-o", repository], stdout=subprocess.DEVNULL, check=True)
    fat = results_from(unpack([dependencies, debian], scratch / "fat"), package)
    packs = results_from(unpack([dependencies, repository], scratch / "packs"), package)

    verdicts = {gpu: verdict(fat.get(gpu, WRONG), packs.get(gpu, WRONG)) for gpu in fat | packs}
    for gpu, text in (verdicts or {"any GPU": "no verdict: the fat library does not run"}).items():
        print(f"{package} on {gpu}: {text}", flush=True)
    return bool(verdicts) and set(verdicts.values()) <= {IDENTICAL, ONLY_PACKS}


def main(packages: list[str]) -> int:
    if not packages:
        search = ["apt-cache", "search", "--names-only", "^libroc(rand|sparse)[0-9]+$"]
        lines = subprocess.check_output(search, text=True).splitlines()
        packages = sorted(line.split()[0] for line in lines)
    if not packages:
        sys.exit("apt knows neither rocRAND nor rocSPARSE; run apt update")
    same = True
    for package in packages:
        # /tmp is often in memory, and rocSPARSE takes 3 GB.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            same &= compare(package, Path(scratch))
    return 0 if same else 1


if __name__ == "__main__":
    try:
        if sys.argv[1:2] == ["--compute"]:
            compute(sys.argv[2])
        else:
            sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError as error:
        sys.exit(f"no verdict: {error.cmd[0]} failed")
    except (CallError, OSError) as error:
        sys.exit(f"no verdict: {error}")
