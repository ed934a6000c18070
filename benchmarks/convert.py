"""debgen convert of trixie's librocsparse0, against dpkg-deb -x of it."""

from tests.repository.real import scratch
from tests.support.archive import binary_package

from .harness import DEBGEN, Result, run


def measure() -> list[Result]:
    """Once each: a run reads more than a gigabyte."""
    deb = binary_package("trixie", "librocsparse0")
    with scratch() as directory:
        unpacking = run(["dpkg-deb", "-x", deb, directory / "tree"])
    with scratch() as directory:
        ours = run([DEBGEN, "convert", "--no-dbgsym", deb, "-o", directory])
    name, peer = "convert librocsparse0", "dpkg-deb -x"
    return [
        Result(name, ours.seconds, peer, unpacking.seconds, "s", 2.5),
        Result(f"{name}, CPU", ours.cpu_seconds, peer, unpacking.cpu_seconds, "s", 2.5),
        Result(f"{name}, memory", ours.peak_mib, "bound", 400, "MiB", 1),
    ]
