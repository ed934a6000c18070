"""slim against cp for trixie's librocsparse.so.0.1, and against dpkg-deb for its package."""

import compileall
import shutil
import tempfile
from pathlib import Path

from tests.support.archive import binary_package
from tests.support.cache import CACHE
from tests.support.cli import ROOT

from .harness import DEBGEN, Command, Result, Usage, race, run
from .inputs import rocsparse


def measure() -> list[Result]:
    library, deb = rocsparse(), binary_package("trixie", "librocsparse0")
    compileall.compile_dir(ROOT / "debgen", quiet=1)  # as an installation is
    slim = [DEBGEN, "slim", "--group", "gfx10"]
    with tempfile.TemporaryDirectory(dir=CACHE) as directory:
        output, tree = Path(directory, "output"), Path(directory, "tree")

        def fresh(command: Command) -> Usage:
            output.unlink(missing_ok=True)
            return run(command)

        ours, copying = race(
            lambda: fresh([*slim, library, "-o", output]),
            lambda: fresh(["cp", "--reflink=never", library, output]),
            rounds=5,
        )

        # Each takes minutes, so once each.
        whole = fresh([*slim, deb, "-o", output])
        unpacking = run(["dpkg-deb", "-R", deb, tree])
        shutil.rmtree(tree)
        run(["dpkg-deb", "-R", output, tree])
        packing = fresh(["dpkg-deb", "-Zxz", "--build", tree, output])
    return [
        Result("slim librocsparse", ours.seconds, "cp", copying.seconds, "s", 1),
        Result("slim librocsparse, memory", ours.peak_mib, "bound", 200, "MiB", 1),
        Result(
            "slim librocsparse0.deb", whole.seconds, "dpkg-deb unpack and pack",
            unpacking.seconds + packing.seconds, "s", 1.3,
        ),
    ]  # fmt: skip
