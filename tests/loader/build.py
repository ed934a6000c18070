"""The loader, built on the host. The host's C library is old enough for it to run in any chroot."""

import functools
import hashlib
import subprocess

from debgen.packs.interface import LOADER_SONAME
from tests.support.cache import cached
from tests.support.cli import ROOT
from tests.support.needs import need_tools

SOURCES = ROOT / "loader"


@functools.cache
def loader():
    """The path of the library, built once for each version of its sources."""
    need_tools("cc", "make")
    sources = [path.read_bytes() for path in sorted(SOURCES.iterdir()) if path.is_file()]

    def make(directory):
        subprocess.run(["make", "--silent", "-C", SOURCES, f"BUILD={directory}"], check=True)

    digest = hashlib.sha256(repr(sources).encode()).hexdigest()[:12]
    return cached(f"loader/{digest}", make) / LOADER_SONAME
