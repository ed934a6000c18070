"""What apt does with packs: installations, upgrades, and a library that uses another."""

import pytest

from tests.addon import hiptoy, support
from tests.addon.user import User
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import debgen

pytestmark = pytest.mark.chroot

GROUPS = ("gfx9-gcn", "gfx10", "gfx11")
EVERYTHING = {"libtoy0", "libtoy0-common", *(f"libtoy0-{group}" for group in GROUPS)}


def make_archive(directory):
    """One directory of .debs for each upload of toy, and for `user` built against its split."""

    def upload(tree, name):
        toy.release(tree)
        toy.build(builder, tree, env={"DEB_BUILD_OPTIONS": "noautodbgsym nostrip parallel=2"})
        builder.run(f"mkdir {name}; mv *.deb {name}; cd {tree.name}; debian/rules clean")

    tree = hiptoy.write_library(directory / "toy")
    hiptoy.append(tree / "debian/libtoy0.install", "toy.conf etc\n")
    (tree / "toy.conf").write_text("level = 1\n")
    with support.builder("trixie", directory) as builder:
        upload(tree, "fat")
        debgen("init", cwd=tree)
        upload(tree, "packs")
        builder.run("dpkg -i packs/*.deb")
        dependant = hiptoy.write_library(directory / "user-source", "user", uses="toy")
        debgen("init", cwd=dependant)
        upload(dependant, "user")
        builder.run("cp packs/*.deb user")
        debgen("revert", cwd=tree)
        upload(tree, "merged")


@pytest.fixture
def user(once):
    archive = once("packs-archive", make_archive)
    with Chroot("trixie", "minimal", RUNTIME["trixie"]) as machine:
        yield User(machine, archive)


def test_an_image_built_with_no_gpu_serves_any(user):
    user.see("packs")
    user.install("libtoy0")
    assert user.installed() == EVERYTHING
    user.serves("gfx906", "gfx1010", "gfx1030", "gfx1100")
    user.machine.run("apt-get purge -y 'libtoy0*'")
    assert user.machine.output("find /etc /usr -name '*toy*' -o -name amdgpu-variants") == ""


def test_named_groups_serve_their_gpus_and_the_missing_one_is_named(user):
    user.see("packs")
    user.install("libtoy0-gfx10 libtoy-dev")
    assert user.installed() == {"libtoy0-common", "libtoy0-gfx10"}
    user.serves("gfx1030")
    gpus = PretendGpus(user.machine, "gfx1030", "gfx1100")
    run = gpus.call("toy_launch", "libtoy.so.0", check=False)
    assert run.returncode and "libtoy0-gfx11" in run.stderr
    assert run.isas_by_agent == {0: {"gfx1030"}}
    user.install("libtoy0-gfx11")
    user.serves("gfx1030", "gfx1100")


def test_the_marker_narrows_an_installation(user):
    user.see("packs")
    user.install_marker("gfx1100", "libtoy0")
    assert user.installed() == {"libtoy0", "libtoy0-common", "libtoy0-gfx11"}
    user.serves("gfx1100")


@pytest.mark.parametrize("marker", [False, True])
def test_upgrades_from_fat_to_packs_and_back(user, marker):
    PretendGpus(user.machine, "gfx1030")
    user.see("fat")
    if marker:
        user.install_marker("gfx1030", "libtoy0")
    else:
        user.install("libtoy0")
    user.machine.run("echo 'level = 2' > /etc/toy.conf")
    expected = {"libtoy0", "libtoy0-common", "libtoy0-gfx10"} if marker else EVERYTHING
    both = ["gfx1030"] if marker else ["gfx1030", "gfx1100"]
    for upload in ("packs", "merged"):
        user.upgrade(upload)
        assert user.installed() == expected
        user.serves(*both)
        assert user.machine.output("cat /etc/toy.conf") == "level = 2"


def test_a_library_brings_the_same_groups_of_the_one_that_it_uses(user):
    PretendGpus(user.machine, "gfx1100")
    user.see("user")
    user.install("libuser0-gfx11")
    assert user.installed("lib*0-gfx*") == {"libuser0-gfx11", "libtoy0-gfx11"}
    run = user.serves("gfx1100", library="user")
    assert [d.kernel for d in run.dispatches] == ["_ZL10toy_kernelPi", "_ZL11user_kernelPi"]
    user.install("libuser0")
    assert user.installed() == EVERYTHING
    user.serves("gfx1100", library="user")
