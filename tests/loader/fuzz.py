"""Fuzz the loader's parser under ASan and UBSan: python -m tests.loader.fuzz [ROUNDS [SEED]]."""

import random
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from unittest import mock

from debgen.formats import frames
from debgen.formats.elf import Elf
from debgen.formats.region import open_region
from tests.formats.samples import bundle
from tests.support.sysfs import write_sysfs

from . import build
from .sample import HOST, PACKS, PATH, Toolchain, cut

PARSER = ("filler.c", "gpus.c", "join.c", "machine.c", "pack.c", "say.c", "store.c", "stub.c")


def fuzz(toolchain, directory, rounds, seed):
    """For each kind of pack: the stubs and packs that were accepted and refused."""
    program = directory / "fuzz"
    flags = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-D_GNU_SOURCE"]
    flags += ['-DPACKS_ROOT="."', f"-I{build.SOURCES}"]
    # With 32 bits of address randomisation, a PIE can land on the heap of GCC 12's ASan.
    flags.append("-no-pie")
    sources = [HOST / "fuzz.c", *(build.SOURCES / name for name in PARSER)]
    subprocess.run(["cc", *flags, *sources, "-lzstd", "-o", program], check=True)

    counts = []
    for compress, inside in product([False, True], repeat=2):
        root = directory / f"compress-{compress}-inside-{inside}"
        targets = [["gfx906:xnack-", "gfx1030"], ["gfx1100"], ["gfx1030", "gfx1100"]]
        file = toolchain.link(root / PATH, [bundle(some, size=700) for some in targets])
        with mock.patch.multiple(frames, SMALL=1500, LARGE=1500):  # two frames
            cut(root, compress=compress, inside=inside, on_demand=True, near_gpus=True)
        write_sysfs(root / "sys", "gfx1030", "gfx1031", "gfx1100", "gfx906", "gfx1103")
        with open_region(file) as region:
            (section,) = Elf(region).named(".hip_fatbin")
            (root / "stub").write_bytes(region.read(section.offset, section.size))
        pack = "" if inside else root / PACKS / "gfx1030.pack"
        command = [program, "stub", file, pack, str(rounds), str(seed)]
        result = subprocess.run(command, cwd=root, capture_output=True, check=False)
        assert result.returncode == 0, (seed, result.stdout, result.stderr[-4000:])
        counts.append([int(word) for word in result.stdout.split()])
    return counts


if __name__ == "__main__":
    arguments = [int(word) for word in sys.argv[1:]]
    rounds, seed = arguments + [100_000, random.randrange(1 << 30)][len(arguments) :]
    with tempfile.TemporaryDirectory() as scratch:
        print(f"seed {seed}:", fuzz(Toolchain(Path(scratch)), Path(scratch), rounds, seed))
