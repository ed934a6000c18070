"""Mutate valid inputs, and feed them to the readers, to inspect's report and to slim.

    python -m tests.formats.fuzz [--seconds N] [--seed N] [FILE...]

Each case must succeed or raise UserError, within bounds of time and memory, and a slim that fails
must leave nothing. FILEs join the built-in samples. A failing input is saved, and its path printed.
"""

import argparse
import gzip
import lzma
import os
import random
import resource
import shutil
import signal
import struct
import sys
import tempfile
import time
import traceback
from contextlib import nullcontext
from pathlib import Path

import zstandard

from debgen.base.errors import UserError
from debgen.check.inspect import display
from debgen.check.inspect.report import as_json, report
from debgen.formats.model import Scan
from debgen.formats.scan import read_joined
from debgen.formats.target_id import Target
from debgen.machine.slim import batch
from debgen.machine.slim.choice import Request
from debgen.machine.slim.destination import Destination
from debgen.repository import single

from . import samples
from .samples import MAP, bundle, code_object, compressed
from .split import LIBRARY, PACKS, split

GPU = Target("gfx1030")
EDGES = (0, 1, 2, 7, 8, 24, 64, 255, 4096, 2**15, 2**16 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1)


def offload_binary(image):
    strings = b"\0arch\0triple\0amdgcn-amd-amdhsa\0gfx1030\0\0"
    header = struct.pack("<4sIQQQ", b"\x10\xff\x10\xad", 1, 144 + len(image), 32, 40)
    entry = struct.pack("<HHIQQQQ", 2, 4, 0, 72, 2, 144, len(image))
    return header + entry + struct.pack("<4Q", 105, 135, 110, 117) + strings + image


def corpus(linker):
    """Pairs of valid bytes and a function that wraps them once mutated, past any checksum."""
    small = bundle(["gfx900", "gfx1030"], align=8, size=600)
    wide = bundle(["gfx900", "gfx1030"], align=8, size=5000)
    (linker.directory / "offload.bin").write_bytes(offload_binary(code_object("gfx1030", 600)))
    offloading = '.section .llvm.offloading\n.incbin "offload.bin"'
    libraries = [
        linker.link([wide, compressed(small)], f"-shared {flags}", 8, extra).read_bytes()
        for flags, extra in (("", ""), ("-s -Wl,-z,pack-relative-relocs", offloading))
    ]
    files = {"a/b.co": small, "a/k_gfx900.dat": b"x", "a/k_gfx1030.co": code_object("gfx1030", 600)}
    links = {"a/l": ("symlink", "k_gfx900.dat"), "a/h": ("hardlink", "./a/b.co"), "n" * 200: b""}
    top = split(linker, Path(tempfile.mkdtemp(dir=linker.directory)), [wide, small])
    cut = (top / "libfoo0-common" / LIBRARY).read_bytes()
    pack = (top / "libfoo0-gfx10" / PACKS / "gfx1030.pack").read_bytes()
    plain = [
        cut, pack,
        *libraries, small, code_object("gfx1030", 600), samples.wheel(files),
        samples.ar([("a.o/", libraries[1]), ("b/", small)]), samples.deb(files | links),
        *(compressed(small, version, m) for version in (1, 2, 3) for m in ("zlib", "zstd")),
        samples.deb(files, suffix=".gz", compress=lambda data: gzip.compress(data, mtime=0)),
        samples.deb(files, suffix=".xz", compress=lambda data: lzma.compress(data, preset=0)),
        samples.deb(files, suffix=".zst", compress=zstandard.compress),
    ]  # fmt: skip

    def with_control(text):
        return samples.deb(files, control_files={"control": text})

    def beside_its_pack(data):
        return samples.deb({LIBRARY: data, f"{PACKS}/gfx1030.pack": pack})

    def with_tar(data):
        return samples.deb({}, compress=lambda _: _resummed(data))

    return [
        *((data, bytes) for data in plain + libraries * 4),
        (small, compressed),
        (cut, beside_its_pack),
        (samples.CONTROL.encode() + b"Provides: a (= 1),\n b\n", with_control),
        (samples.tar(files | links), with_tar),
    ]


def _resummed(data):
    data = bytearray(data)
    for at in range(0, len(data) - 511, 512):
        if data[at + 257 : at + 262] == b"ustar":
            data[at + 148 : at + 156] = b" " * 8
            data[at + 148 : at + 155] = b"%06o\0" % sum(data[at : at + 512])
    return bytes(data)


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 3, 8))):
        if len(data) < 8:
            break
        # Headers and tables lie at the two ends.
        reach = min(len(data), rng.choice((128, 1024, 4096, len(data))))
        at = rng.choice((rng.randrange(reach), len(data) - 1 - rng.randrange(reach)))
        size = rng.choice((1, 2, 4, 8))
        at -= at % size
        old = int.from_bytes(data[at : at + size], "little")
        if (dice := rng.random()) < 0.05:
            del data[at : rng.choice((at + size, len(data)))]
        elif dice < 0.15:
            data[at] = rng.choice(b"0127-/\n:xgLKS \xff")
        else:
            new = rng.choice(
                (*EDGES, old + 1, old - 1, old + 64, old ^ 1 << rng.randrange(8 * size))
            )
            data[at : at + size] = (new % 256**size).to_bytes(size, "little")
    return bytes(data)


def exercise(data, directory):
    """Returns how far the input got: 0 refused, 1 read, 2 slimmed too."""
    source, output = directory / "input", directory / "output"
    source.write_bytes(data)
    reached = 0
    try:
        scan = Scan(verify_packs=True, measure=True)
        found = report(MAP, read_joined(source, MAP, scan).members, [GPU], None)
        assert as_json(MAP, found) and list(display.lines(MAP, "input", found, None, "#"))
        reached = 1
    except UserError:
        pass
    try:
        inputs, to = batch.Inputs.named([str(source)]), Destination(str(output))
        options = (Request(MAP, (GPU,)), single, lambda _: nullcontext(), print)
        batch.slim_all(inputs, to, *options)
    except UserError:
        assert os.listdir(directory) == ["input"]
        return reached
    for made in directory.iterdir():
        shutil.rmtree(made) if made.is_dir() else made.unlink()
    return 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    rng, counts, failures = random.Random(options.seed), [0, 0, 0], set()

    def too_slow(*_):
        raise AssertionError("one case took over 5 s of processor time")

    with tempfile.TemporaryDirectory() as linked, tempfile.TemporaryDirectory() as directory:
        inputs = corpus(samples.Linker(Path(linked)))
        inputs += [(path.read_bytes(), bytes) for path in options.files]
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        signal.signal(signal.SIGPROF, too_slow)
        end = time.monotonic() + options.seconds
        while time.monotonic() < end:
            valid, wrap = rng.choice(inputs)
            data = wrap(mutate(valid, rng))
            signal.setitimer(signal.ITIMER_PROF, 5)
            try:
                counts[exercise(data, Path(directory))] += 1
            except Exception as error:
                if (place := str(traceback.extract_tb(error.__traceback__)[-1])) not in failures:
                    failures.add(place)
                    traceback.print_exc(limit=-4)
                    with tempfile.NamedTemporaryFile(prefix="debgen-fuzz-", delete=False) as file:
                        file.write(data)
                    print(f"The input is saved as {file.name}", file=sys.stderr)
        signal.setitimer(signal.ITIMER_PROF, 0)
    print("seed {}: {} refused, {} read, {} slimmed".format(options.seed, *counts))
    sys.exit(f"{len(failures)} kinds of failure" if failures else 0)


if __name__ == "__main__":
    main()
