"""Open the .debs of a build of hipdemo, so that a test can damage them."""

import re
import subprocess

from debgen.formats.scan import read_path
from tests.check.support import MAP, pack

GPU = "X-Rocm-Gpu-Architecture"
GROUPS = ("gfx8", "gfx9-gcn", "gfx9-cdna", "gfx10", "gfx11")
LIB = "libhipdemo.so.0.1"


class Debs:
    """The .debs of a build. Those that a test opens are packed again by done()."""

    def __init__(self, directory, extras=None):
        self.directory, self.extras, self._open = directory, extras, {}

    def deb(self, part):
        name = "libhipdemo-dev" if part == "dev" else f"libhipdemo0-{part}".rstrip("-")
        return next(self.directory.glob(f"{name}_*.deb"))

    def root(self, part):
        if part not in self._open:
            self._open[part] = self.directory / f"{part}.root"
            subprocess.run(["dpkg-deb", "-R", self.deb(part), self._open[part]], check=True)
        return self._open[part]

    def control(self, part):
        return self.root(part) / "DEBIAN/control"

    def libdir(self, part):
        return next(self.root(part).glob("usr/lib/*-linux-*"))

    def library(self):
        return self.libdir("common" if any(self.directory.glob("*-common_*")) else "") / LIB

    def bundles(self):
        return read_path(self.library(), MAP).members[0].bundles

    def add_kernels(self):
        """Give a fat library its own code objects as per-ISA files, as rocBLAS has."""
        bundle, data = self.bundles()[0], self.library().read_bytes()
        self.kernels().mkdir()
        for entry in bundle.device_entries:
            code = data[bundle.offset + entry.offset :][: entry.size]
            (self.kernels() / f"Kernels.so-000-{entry.target}.hsaco").write_bytes(code)
            (self.kernels() / f"TensileLibrary_lazy_{entry.target}.dat").write_text("tuned")

    def pack(self, part, isa):
        """The library's pack for an ISA or, in a -dbgsym package, its debug pack."""
        return next(self.root(part).rglob(f"{LIB}/{isa}.*"))

    def move(self, path, part, other):
        """Put a file of one package into another, at the same path."""
        target = self.root(other) / path.relative_to(self.root(part))
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)

    def remove(self, part):
        self.deb(part).unlink()

    def kernels(self):
        return self.libdir("") / "kernels"

    def done(self):
        for part, root in self._open.items():
            pack(root, self.deb(part))
        return sorted(self.directory.glob("*.deb"))

    def read(self, place):
        part = re.sub(r"^libhipdemo0?-?", "", place.package)
        return (self.root(part) / place.path).read_text()
