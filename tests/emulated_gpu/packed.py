"""A library's files as Debian ships them and as debgen packs them, to compute with each."""

import shutil
import subprocess

from tests.support.cli import debgen

LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "libamdgpu-packs.so"


def unpack_packs(deb, directory):
    """Convert `deb`, and unpack all that it becomes, with the loader, into `directory`."""
    repository = directory / "repository"
    debgen("convert", deb, "--no-dbgsym", "-o", repository)
    for package in repository.rglob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, directory], check=True)
    shutil.rmtree(repository)
    return directory


def compute(gpus, workload, tree, soname, env=None, **options):
    """gpus.compute() with a library of the unpacked `tree`, which is relative to /build."""
    libraries = f"/build/{tree}/{LIBRARIES}"
    env = {"LD_LIBRARY_PATH": libraries, **(env or {})}
    return gpus.compute(workload, f"{libraries}/{soname}", env=env, **options)
