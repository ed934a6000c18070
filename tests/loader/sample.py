"""HIP-shaped files from the host's own toolchain, and a runtime that only prints its bundles."""

import os
import subprocess
import sys
from pathlib import Path

from debgen.gpus import archmap
from debgen.packs.cutter import PackDestination, Settings, cut_file
from tests.support import releases
from tests.support.needs import need_tools

from . import build

HOST = Path(__file__).parent / "host"
MAP = archmap.load()
PATH = "usr/lib/x86_64-linux-gnu/libfoo.so.0"
PACKS = "usr/lib/x86_64-linux-gnu/amdgpu-packs/libfoo.so.0"


def assembly(count, align=4096, extra=""):
    """Wrappers for the bundles in 0.bin, 1.bin and so on."""
    lines = ['.section .note.GNU-stack,"",%progbits', '.section .hip_fatbin,"a",%progbits']
    for number in range(count):
        lines += [f".balign {align}", f'bundle{number}: .incbin "{number}.bin"', ".byte 0"]
    lines += ['.section .hipFatBinSegment,"aw",%progbits', ".balign 8"]
    lines += [".globl wrappers, wrappers_end", ".hidden wrappers, wrappers_end", "wrappers:"]
    lines += [f".long 0x48495046, 1\n.quad bundle{number}, 0" for number in range(count)]
    return "\n".join([*lines, "wrappers_end:", extra, ""])


class Toolchain:
    """Its loader takes the working directory for the root, so that a test can give it a /sys."""

    def __init__(self, directory):
        need_tools("cc", "make")
        self.directory = directory
        flags = ["CFLAGS=-O0", "CPPFLAGS=-DPACKS_ROOT='\".\"'", f"BUILD={directory}"]
        self._run("make", "--silent", "-C", build.SOURCES, *flags)
        for hip in 5, 6:
            name = f"libamdhip64.so.{hip}"
            flags = [f"-DHIP={hip}", f"-Wl,-soname,{name}", "-o", name]
            self._run("cc", "-shared", "-fPIC", HOST / "runtime.c", *flags)
        self._run("cc", HOST / "opener.c", "-o", "opener")
        self._run("cc", "-fPIC", "-c", HOST / "register.c")

    def _run(self, *command):
        subprocess.run(command, cwd=self.directory, check=True)

    def link(self, path, bundles, flags="-shared", hip=6, **options):
        for number, data in enumerate(bundles):
            (self.directory / f"{number}.bin").write_bytes(data)
        (self.directory / "gpu.s").write_text(assembly(len(bundles), **options))
        path.parent.mkdir(parents=True, exist_ok=True)
        self._run("cc", "register.o", "gpu.s", f"libamdhip64.so.{hip}", *flags.split(), "-o", path)
        return path

    def run(self, root, path=PATH, program=False, env=None, prefix=()):
        """Load the file. The result's `bundles` has, for each, the sum of every target's code."""
        command = [root / path] if program else ["env", f"LD_PRELOAD={root / path}", "true"]
        environment = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": self.directory, **(env or {})}
        result = subprocess.run(
            [*prefix, *command],
            cwd=root,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        result.bundles = parse(result.stdout)
        return result


def parse(output):
    return [dict(word.split("=") for word in line.split()) for line in output.splitlines()]


def real_code(bundles):
    return [{target: s for target, s in bundle.items() if s != "filler"} for bundle in bundles]


def cut(root, path=PATH, debug_root=None, keep=None, **settings):
    """By default into pack files."""
    options = Settings(**{"inside": False, **settings})
    destination = PackDestination("libfoo0", root, debug_root)
    return cut_file(root, path, lambda _: destination, MAP, options, keep=keep)


_CUT_AS_RELEASED = """
import sys
from pathlib import Path
from debgen import archmap
from debgen.packs.cutter import PackDestination, Settings, cut_file

root, maps = Path(sys.argv[1]), archmap.load()

def destination(target):
    return PackDestination(f"libfoo0-{maps.group_of(target.processor).name}", root, None)

for path in sys.argv[3:]:
    assert cut_file(root, path, destination, maps, Settings(compress=sys.argv[2] == "True"))
"""


def cut_in_format_1(root, *paths, compress=True):
    """With the cutter of release 0.2."""
    subprocess.run(
        [sys.executable, "-P", "-c", _CUT_AS_RELEASED, root, str(compress), *paths],
        env={**os.environ, "PYTHONPATH": str(releases.checkout(releases.RELEASE_0_2))},
        check=True,
    )
