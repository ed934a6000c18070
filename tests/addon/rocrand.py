"""Upstream rocRAND for ten ISAs, compiled once and then packaged in several ways.

The add-on changes nothing before dh_strip, so one compile of a quarter of an hour serves the fat
packages and the packs alike.
"""

import resource
import subprocess

from tests.addon import support
from tests.source.upstream import unpack_upstream
from tests.support import toy
from tests.support.cache import cached
from tests.support.chroot import Chroot
from tests.support.cli import debgen

TREE = "rocrand-5.7.1"
BUILD_DEPENDS = ("gfortran",)


def cpu_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _compiled():
    def make(directory):
        tree = unpack_upstream(directory / TREE, "trixie", "rocrand")
        # init writes a debian/ for the bare tarball, and revert leaves that unsplit.
        debgen("init", "--suite", "trixie", cwd=tree)
        debgen("revert", cwd=tree)
        with Chroot("trixie", "build", BUILD_DEPENDS, shared=directory) as builder:
            before = cpu_seconds_of_children()
            toy.build(builder, tree, "-T build", env={"DEB_BUILD_OPTIONS": "parallel=2"})
            (directory / "cpu-seconds").write_text(f"{cpu_seconds_of_children() - before}\n")

    return cached(f"builds/{TREE}", make)


def compile_cpu_seconds():
    """What `debian/rules build` cost."""
    return float((_compiled() / "cpu-seconds").read_text())


def package(directory, *, packs):
    """Make the packages in `directory`, and return the CPU seconds that this took."""
    directory.mkdir(exist_ok=True)
    # With its times kept, make finds nothing to do.
    subprocess.run(["cp", "-a", _compiled() / TREE, directory], check=True)
    tree = directory / TREE
    toy.release(tree)
    if packs:  # as the upload after the fat one
        debgen("init", cwd=tree)
        toy.release(tree)
    with support.builder("trixie", directory, BUILD_DEPENDS) as builder:
        before = cpu_seconds_of_children()
        log = toy.build(builder, tree, "-b -nc", env={"DEB_BUILD_OPTIONS": "parallel=2"}).stdout
        seconds = cpu_seconds_of_children() - before
    assert "Building CXX object" not in log, "the compile was repeated"
    return seconds
