"""Debian's real packages, converted once for the long tests and the benchmarks.

`python -m tests.repository.real` converts them all afresh. Run it after a change to the cutter:
everything else here takes what the cache has.
"""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from debgen.base import relations
from tests.support.archive import binary_package
from tests.support.cache import CACHE, cached
from tests.support.cli import debgen

STACK = {
    "trixie": ("librocrand1", "librocsparse0", "librocblas0", "librocsolver0"),
    "sid": (
        "librocrand1", "librocsparse1", "librocblas4", "libggml0-backend-hip", "librocsolver0",
        "libhipblaslt1", "librccl1", "libmagma2-rocm", "libmagma-sparse2-rocm",
    ),
    "experimental": ("librocrand1", "librocsparse1", "librocblas5"),
}  # fmt: skip
TESTS_PACKAGE = ("sid", "librocprim-tests")
# sid's RCCL is the very package that trixie has. It needs HIP 5, which sid cannot install.
INSTALLS_ONLY_ON = {"librccl1": "trixie"}


def repository(suite):
    """The suite's one repository, which holds all that converted() has been asked for."""
    return CACHE / "converted" / suite


def converted(suite, package):
    """The package's entry in the JSON of debgen convert. Its files are in repository(suite)."""

    def make(directory):
        for library in needed_libraries(suite, package):
            converted(suite, library)
        deb = binary_package(suite, package)
        result = debgen("convert", deb, "-o", repository(suite), "--json")
        (directory / "result.json").write_text(result.stdout)

    result = cached(f"converted/results/{suite}/{package}", make) / "result.json"
    packages = json.loads(result.read_text())["packages"]
    return next(entry for entry in packages if entry["package"] == package)


def needed_libraries(suite, package):
    """Those of the stack that it names in Depends."""
    depends = subprocess.check_output(
        ["dpkg-deb", "--field", binary_package(suite, package), "Depends"], text=True
    )
    return [library for library in STACK[suite] if library in relations.names(depends)]


def debs(suite, package):
    """By name, the path of each package that this one became."""
    files = converted(suite, package)["files"]
    return {file["package"]: repository(suite) / file["file"] for file in files}


@contextlib.contextmanager
def scratch():
    """A directory beside the cache's files, so that hard links can stand for copies."""
    with tempfile.TemporaryDirectory(dir=CACHE) as directory:
        yield Path(directory)


def offer(chroot, suite=None):
    """Let the machine's apt see this suite's repository, or its own suite's, as it is now."""
    copy = chroot.shared / "converted"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(
        repository(suite or chroot.suite), copy, copy_function=os.link,
        ignore=shutil.ignore_patterns(".*"),
    )  # fmt: skip
    chroot.run(
        """
        echo 'deb [trusted=yes] file:/build/converted ./' >/etc/apt/sources.list.d/converted.list
        apt-get -qq update -o APT::Get::List-Cleanup=0 -o Dir::Etc::SourceParts=- \\
            -o Dir::Etc::SourceList=sources.list.d/converted.list
        """
    )


def main():
    shutil.rmtree(CACHE / "converted", ignore_errors=True)
    libraries = [(suite, package) for suite in STACK for package in STACK[suite]]
    for suite, package in [*libraries, TESTS_PACKAGE]:
        print(suite, package, converted(suite, package)["status"], flush=True)


if __name__ == "__main__":
    main()
