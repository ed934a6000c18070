"""debgen generate on Debian's rocsparse, against importing the four libraries that it uses."""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import DEBGEN, Result, race, run
from tests.source.upstream import unpack_packaging


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        tree = unpack_packaging(Path(scratch), "trixie", "rocsparse")
        run([DEBGEN, "init", tree])
        imports = "import click, debian.deb822, jinja2, yaml"
        ours, theirs = race(
            lambda: run([DEBGEN, "generate", tree]),
            lambda: run([sys.executable, "-c", imports]),
            rounds=15,
        )
    return [Result("`generate` on rocsparse", ours.seconds, "imports", theirs.seconds, "s", 3)]
