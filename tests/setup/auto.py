"""The amdgpu-auto package, as debian/ builds it."""

import hashlib
import shutil

from tests.shipping.source import build_dependencies
from tests.support.cache import cached
from tests.support.chroot import Chroot
from tests.support.cli import ROOT
from tools import auto_tables

# Only the steps that make this package: the whole build compiles the loader and runs tests.
STEPS = "dh_install dh_link dh_fixperms dh_installdeb dh_gencontrol dh_md5sums dh_builddeb"


def auto_deb():
    def make(directory):
        source = directory / "source"
        for name in ("auto", "debian"):
            shutil.copytree(ROOT / name, source / name)
        auto_tables.write(source / "debian/auto")
        with Chroot("trixie", "build", build_dependencies(), directory) as builder:
            builder.run(f"cd source; for step in {STEPS}; do $step -pamdgpu-auto; done")
        shutil.rmtree(source)

    inputs = [*ROOT.glob("auto/*"), *ROOT.glob("debian/amdgpu-auto.*"), ROOT / "debian/control"]
    inputs += [ROOT / "archmap.yaml", ROOT / "tools/auto_tables.py"]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(inputs))).hexdigest()
    return next(cached(f"amdgpu-auto/{digest[:12]}", make).glob("*.deb"))
