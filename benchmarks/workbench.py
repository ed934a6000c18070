"""A chroot in which Debian's fat libraries and cut copies of them are timed side by side."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from debgen.gpus import archmap
from debgen.packs.cutter import PackDestination, Settings, cut_file
from tests.loader.build import loader
from tests.pretend_gpu import PretendGpus
from tests.support.chroot import Chroot

from .harness import Usage, run

LIB = "usr/lib/x86_64-linux-gnu"
GPU = "gfx1030"
# With comgr's cache on, sid aborts a program that has two compressed bundles.
_NO_CACHE = "AMD_COMGR_CACHE=0"


class Workbench(Chroot):
    """`packages` are installed. A tree is a directory of /build, or "" for the installed files."""

    def __init__(self, suite: str, *packages: str) -> None:
        super().__init__(suite, "minimal", ("zstd", *packages))
        for source in Path(__file__).with_name("c").glob("*.c"):
            subprocess.run(["cc", "-O2", source, "-o", self.shared / source.stem], check=True)
        shutil.copy(loader(), self.shared)
        self.run(f"cp {loader().name} /{LIB} && ldconfig")
        self.gpus = PretendGpus(self, GPU)

    def cut(self, tree: str, library: str, *, compress: bool = True, source: str = "") -> Usage:
        """Put a cut copy of a library into a tree. Gives what the cut cost."""
        self.run(f"install -D {path_in(source, library)} {path_in(tree, library)}")
        command = [sys.executable, "-m", __name__, self.shared / tree, f"{LIB}/{library}"]
        return run([*command, "zstd" if compress else "plain"])

    def usage(self, command: str, *variables: str) -> Usage:
        """Measured inside the chroot, so that entering it does not count."""
        status, seconds, cpu_seconds, peak_kib = self.output(
            f"./usage {shlex.join(variables)} {command}"
        ).split()
        assert status == "0", f"{command} failed"
        return Usage(float(seconds), float(cpu_seconds), int(peak_kib) / 1024)

    def dispatch(self, tree: str, workload: str, libraries: Sequence[str]) -> Usage:
        """A process that has all the libraries, and makes a few calls into the first."""
        command = self.gpus.call_command(workload, path_in(tree, libraries[0]))
        preload = [
            self.gpus.environment["LD_PRELOAD"],
            *(path_in(tree, name) for name in libraries),
        ]
        variables = {**self.gpus.environment, "LD_PRELOAD": " ".join(preload)}
        log = self.host_path(variables["PRETEND_GPU_LOG"])
        log.write_text("")
        usage = self.usage(command, _NO_CACHE, *map("=".join, variables.items()))
        assert f"dispatch agent=0 isa={GPU}" in log.read_text(), "nothing was dispatched"
        return usage

    def load(self, tree: str, libraries: Sequence[str], program: str = "./loaded") -> Usage:
        """A process that has the libraries, and does nothing."""
        return self.usage(program, "LD_PRELOAD=" + " ".join(path_in(tree, n) for n in libraries))


def path_in(tree: str, library: str) -> str:
    return f"/build/{tree}/{LIB}/{library}" if tree else f"/{LIB}/{library}"


def _cut(root: str, path: str, method: str) -> None:
    """This is a process of its own, so that its memory can be measured."""
    destination = PackDestination("libfoo0", Path(root), None)
    settings = Settings(compress=method == "zstd")
    assert cut_file(Path(root), path, lambda _: destination, archmap.load(), settings)


if __name__ == "__main__":
    _cut(*sys.argv[1:])
