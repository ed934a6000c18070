"""Machines that have packages of the rebuild method upgrade to packs, and lose nothing."""

import shutil

import pytest

from tests.addon import hiptoy, support
from tests.addon.user import DATA, User
from tests.check.support import check, faults, messages, pack, substitute, tags
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.source.debs import LIBDIR
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import debgen
from tests.support.releases import RELEASE_0_1, RELEASE_0_2, old_debgen

pytestmark = pytest.mark.chroot
TAG = "upgrade-keeps-alternatives"


def generate(tree):
    debgen("generate", tree)


def revert(tree):
    debgen("revert", tree)


def revert_and_init(tree):
    debgen("revert", tree)
    debgen("init", tree)


def revert_upload_and_init(tree):
    """The machine never sees the upload between."""
    debgen("revert", tree)
    toy.release(tree)
    debgen("init", tree)


def revert_and_init_with_the_last_release(tree):
    old_debgen(RELEASE_0_2, "revert", tree)
    old_debgen(RELEASE_0_2, "init", "--method", "packs", tree)
    debgen("generate", tree)


def forget_upgrade_from(tree):
    debgen("generate", tree)
    toy.edit(tree / "debian/debgen.yaml", "upgrade-from: rebuild\n", "")
    debgen("generate", tree)


def upload(builder, tree, name):
    toy.release(tree)
    toy.build(builder, tree, env={"DEB_BUILD_OPTIONS": "noautodbgsym nostrip parallel=2"})
    builder.run(f"mkdir {name}; mv *.deb {name}; cd {tree.name}; debian/rules clean")


def uploads(once, suite, release, path):
    """A directory with the .debs of the rebuild split in old/, and those after `path` in new/."""

    def make_old(directory):
        tree = hiptoy.write_library(directory / "toy", targets="gfx906;gfx1030")
        old_debgen(release, "init", tree)
        with Chroot(suite, "build", shared=directory) as builder:
            upload(builder, tree, "old")

    def make_new(directory):
        shutil.copytree(once(f"rebuild-{suite}-{release}", make_old), directory, dirs_exist_ok=True)
        path(directory / "toy")
        with support.builder(suite, directory) as builder:
            upload(builder, directory / "toy", "new")

    return once(f"{path.__name__}-{suite}-{release}", make_new)


PATHS = (
    generate, revert, revert_and_init, revert_upload_and_init,
    revert_and_init_with_the_last_release, forget_upgrade_from,
)  # fmt: skip
QUICK = ("trixie", RELEASE_0_2, revert_and_init)
ALL = [(suite, RELEASE_0_2, path) for suite in ("trixie", "sid") for path in PATHS]
ALL += [(suite, RELEASE_0_1, generate) for suite in ("trixie", "sid")]


@pytest.mark.parametrize(
    ("suite", "release", "path"),
    [pytest.param(*case, marks=() if case == QUICK else pytest.mark.long) for case in ALL],
)
def test_an_installed_rebuild_split_upgrades(once, suite, release, path):
    directory = uploads(once, suite, release, path)
    assert not faults(check(directory / "old", directory / "new"))
    with Chroot(suite, "minimal", RUNTIME[suite]) as machine:
        user = User(machine, directory)
        PretendGpus(machine, "gfx1030")
        user.see("old")
        user.install("libtoy0")
        assert machine.output(f"realpath {DATA}") == f"/{LIBDIR}/gfx10/{hiptoy.DATA}"
        user.upgrade("new")
        assert "toy" not in machine.output("update-alternatives --get-selections")
        assert machine.output(f"find /{LIBDIR} -maxdepth 1 -name 'gfx*'") == ""
        user.serves("gfx1030", "gfx906")


def test_check_sees_the_old_packages_and_each_missing_preinst(once, tmp_path):
    directory = shutil.copytree(uploads(once, *QUICK), tmp_path / "copy")
    assert "rebuild-method" in tags(check(directory / "old"))
    with Chroot("trixie", "minimal", shared=directory) as machine:
        machine.run("for p in common gfx10; do dpkg-deb -R new/libtoy0-${p}_*.deb $p; done")
    for part in ("common", "gfx10"):
        substitute(directory / part / "DEBIAN/preinst", r".*--remove", "\t:")
        pack(directory / part, next(directory.glob(f"new/libtoy0-{part}_*.deb")))
    stale, lost = messages(check(directory / "old", directory / "new"), TAG)
    assert "can later delete the library's link" in stale
    assert "when libtoy0-gfx10 is unpacked, and its files are lost" in lost
