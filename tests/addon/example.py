"""The hipdemo example, compiled once by trixie's hipcc and packaged with and without packs."""

import shutil

from tests.addon import support
from tests.support import toy
from tests.support.cli import ROOT, debgen


def unsplit_source(directory):
    """hipdemo as it was before debgen."""
    tree = shutil.copytree(ROOT / "debian-examples/hipdemo", directory / "hipdemo")
    debgen("revert", tree)
    return tree


def built(once):
    """A directory, for `once` of tests/conftest.py. Do not change it.

    packs/   .changes, .dsc, .debs with -dbgsym, and the source tree hipdemo/
    fat/     the .debs of the unsplit version before it, from the same object files
    """

    def make(directory):
        tree = unsplit_source(directory / "packs")
        options = {"DEB_BUILD_OPTIONS": "parallel=2"}
        with support.builder("trixie", directory) as builder:
            toy.build(builder, tree, "-b", env=options)
            builder.run("mkdir fat; mv packs/*.deb packs/*.changes packs/*.buildinfo fat")
            debgen("init", tree)
            toy.release(tree)
            builder.run(
                """
                cp -a packs/hipdemo /tmp; cd /tmp; (cd hipdemo; debian/rules clean)
                tar --exclude=debian -czf hipdemo_0.1.orig.tar.gz hipdemo
                dpkg-source -b hipdemo; mv hipdemo_* /build/packs
                cd /build/packs/hipdemo; rm debian/files
                """
            )
            toy.build(builder, tree, "-b -nc", env=options)
            builder.run("cd packs/hipdemo; dpkg-genchanges -sa -O$(ls ../*.changes)")

    return once("hipdemo-packs", make)
