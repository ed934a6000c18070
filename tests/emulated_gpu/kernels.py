"""kernels.hip as a library and as a package, for the workload "kernels"."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from tests.support import toy
from tests.support.cache import cached
from tests.support.chroot import Chroot

SOURCE = Path(__file__).with_name("kernels.hip")
SONAME = "libkernels.so.1"


def library(suite, *targets):
    """The path of the fat library that the suite's hipcc builds for `targets`. Do not change it."""
    flags = " ".join(f"--offload-arch={target}" for target in targets)
    command = f"hipcc -O2 -fPIC -shared {flags} {SOURCE.name} -Wl,-soname,{SONAME} -o {SONAME}"

    def make(directory):
        shutil.copy(SOURCE, directory)
        with Chroot(suite, "build", shared=directory) as builder:
            builder.run(command)

    digest = hashlib.sha256(command.encode() + SOURCE.read_bytes()).hexdigest()[:12]
    return cached(f"emulated-gpu/kernels-{suite}-{digest}", make) / SONAME


def package(code, directory):
    """Write libkernels1's .deb into `directory`, with `code` as its library."""
    control = f"""
        Package: libkernels1
        Version: 1-1
        Architecture: amd64
        Multi-Arch: same
        Maintainer: {toy.MAINTAINER}
        Description: three kernels whose answers are known
    """
    root = toy.write_files(directory / "libkernels1", {"DEBIAN/control": control.rstrip(" ")})
    (root / "usr/lib/x86_64-linux-gnu").mkdir(parents=True)
    (root / "usr/lib/x86_64-linux-gnu" / SONAME).write_bytes(code)
    deb = directory / "libkernels1_1-1_amd64.deb"
    subprocess.run(["dpkg-deb", "--build", root, deb], check=True, capture_output=True)
    return deb
