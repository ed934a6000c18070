"""Machines that have the add-on and the loader of this checkout."""

import hashlib
import shutil
import subprocess

from debgen import __version__
from tests.shipping.source import build_dependencies, copy_source
from tests.support import toy
from tests.support.cache import cached
from tests.support.chroot import Chroot
from tests.support.cli import ROOT

_SITE = "usr/lib/python3/dist-packages/debgen"


def _packages(suite):
    """The real libamdgpu-packs1, and a debgen package that has its relations but no files."""

    def make(directory):
        source = copy_source(directory / "source")
        with Chroot(suite, "build", build_dependencies(), directory) as machine:
            toy.build(
                machine,
                source,
                "-B -nc -Pnocheck",
                env={"DEB_BUILD_OPTIONS": "nocheck noautodbgsym"},
            )
        next(directory.glob("debgen_*.deb")).unlink()
        shutil.rmtree(source)
        control = f"""
            Package: debgen
            Version: {__version__}
            Architecture: all
            Maintainer: {toy.MAINTAINER}
            Depends: libamdgpu-packs1
            Provides: dh-sequence-debgen (= {__version__})
            Description: stands for the files that the tests copy in
            """
        stand_in = toy.write_files(directory / "stand-in", {"DEBIAN/control": control})
        subprocess.run(["dpkg-deb", "-b", stand_in, directory], check=True, capture_output=True)

    inputs = [*ROOT.glob("loader/*"), *ROOT.glob("debian/libamdgpu-packs1.*")]
    inputs += [ROOT / "debian" / name for name in ("changelog", "control", "rules")]
    digest = hashlib.sha256(b"".join(p.read_bytes() for p in sorted(inputs) if p.is_file()))
    return cached(f"loader-packages/{suite}-{digest.hexdigest()[:12]}", make)


def loader_deb(suite="trixie"):
    """libamdgpu-packs1, as debian/ builds it on this suite."""
    return next(_packages(suite).glob("libamdgpu-packs1_*.deb"))


def builder(suite="trixie", shared=None, packages=()):
    """A "build" Chroot with dh-sequence-debgen, the debgen command and the loader installed.

    debgen's files are copied to where debian/ puts them, which is much quicker than building its
    package after every change. tests/addon/test_package.py uses the real one.
    """
    machine = Chroot(suite, "build", [*build_dependencies(), *packages], shared)
    _copy_debgen(machine.host_path(""))
    for deb in _packages(suite).glob("*.deb"):
        shutil.copy(deb, machine.host_path("usr/share/debgen"))
    machine.run("dpkg -i /usr/share/debgen/*.deb && rm /usr/share/debgen/*.deb")
    return machine


def _copy_debgen(root):
    shutil.copytree(ROOT / "debgen", root / _SITE, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "templates", root / _SITE / "data/templates")
    shutil.copytree(ROOT / "auto", root / _SITE / "data/auto")
    shutil.copy(ROOT / "archmap.yaml", root / _SITE / "data")
    for source, directory in _lines_about_the_add_on("debgen.install"):
        (root / directory).mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / source, root / directory)
    for target, link in _lines_about_the_add_on("debgen.links"):
        (root / link).symlink_to(f"/{target}")
    toy.write_files(root, {"usr/bin/debgen": '#!/bin/sh\nexec python3 -I -m debgen "$@"\n'})


def _lines_about_the_add_on(name):
    lines = (ROOT / "debian" / name).read_text().splitlines()
    return [line.split() for line in lines if line.startswith(("dh/", "usr/bin/dh_"))]


def offer(machine, directory="."):
    """toy.offer(), with the loader's package among the others."""
    shutil.copy(loader_deb(machine.suite), machine.shared / directory)
    toy.offer(machine, directory)
