"""A chroot in which Debian's libraries and their converted packages are timed side by side."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from debgen.base import names
from tests.loader.build import loader
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.repository import real
from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot

from .harness import Usage

LIB = "usr/lib/x86_64-linux-gnu"
GPU = "gfx1030"
DEBIAN, PACKS = "debian", "packs"  # the two trees in /build


class Workbench(Chroot):
    """Both trees have `packages`, which are converted in one. Both have `others` as they are."""

    def __init__(self, suite: str, packages: Sequence[str], others: Sequence[str] = ()) -> None:
        super().__init__(suite, "minimal", RUNTIME[suite])
        for source in Path(__file__).with_name("c").glob("*.c"):
            subprocess.run(["cc", "-O2", source, "-o", self.shared / source.stem], check=True)
        shutil.copy(loader(), self.shared)
        self.run(f"cp {loader().name} /{LIB} && ldconfig")
        self.gpus = PretendGpus(self, GPU)
        for package in packages:
            self.add_as_it_is(package, DEBIAN)
            self.add_converted(package)
        for package in others:
            self.add_as_it_is(package, DEBIAN)
            self.add_as_it_is(package, PACKS)

    def add_as_it_is(self, package: str, tree: str) -> None:
        shutil.copytree(
            unpacked_package(self.suite, package), self.shared / tree,
            symlinks=True, copy_function=os.link, dirs_exist_ok=True,
        )  # fmt: skip

    def add_converted(self, package: str) -> None:
        for name, deb in real.debs(self.suite, package).items():
            if not name.endswith(names.DBGSYM_SUFFIX):
                subprocess.run(["dpkg-deb", "-x", deb, self.shared / PACKS], check=True)

    def usage(self, tree: str, command: str, *variables: str) -> Usage:
        """Measured inside the chroot, so that entering it does not count."""
        settings = shlex.join([f"LD_LIBRARY_PATH={path_in(tree, '')}", *variables])
        status, seconds, cpu_seconds, peak_kib = self.output(
            f"./usage {settings} {command}"
        ).split()
        assert status == "0", f"{command} failed"
        return Usage(float(seconds), float(cpu_seconds), int(peak_kib) / 1024)

    def dispatch(self, tree: str, libraries: Sequence[str]) -> Usage:
        """A process that has all the libraries, and makes a few calls into the first, rocSPARSE."""
        command = self.gpus.call_command("rocsparse", path_in(tree, libraries[0]))
        preload = [
            self.gpus.environment["LD_PRELOAD"],
            *(path_in(tree, name) for name in libraries),
        ]
        variables = {**self.gpus.environment, "LD_PRELOAD": " ".join(preload)}
        log = self.host_path(variables["PRETEND_GPU_LOG"])
        log.write_text("")
        usage = self.usage(tree, command, *map("=".join, variables.items()))
        assert "dispatch agent=0 isa=gfx10" in log.read_text(), "nothing was dispatched"
        return usage

    def load(self, tree: str, libraries: Sequence[str]) -> Usage:
        """A process that has the libraries, and does nothing."""
        preload = " ".join(path_in(tree, name) for name in libraries)
        return self.usage(tree, "./loaded", f"LD_PRELOAD={preload}")


def path_in(tree: str, library: str) -> str:
    return f"/build/{tree}/{LIB}/{library}"
