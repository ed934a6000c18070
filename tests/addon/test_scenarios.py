"""What apt does with packs: installations, upgrades between the methods, and mixed stacks."""

import re
import shutil

import pytest

from tests.addon import hiptoy, support
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.source import debs
from tests.source.debs import LIBDIR
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import debgen

pytestmark = pytest.mark.chroot

GROUPS = ("gfx9-gcn", "gfx10", "gfx11")
EVERYTHING = {"libtoy0", "libtoy0-common", *(f"libtoy0-{group}" for group in GROUPS)}
DATA = f"/{LIBDIR}/{hiptoy.DATA}"
INSTALL = "apt-get install -y --no-install-recommends"


def set_method(tree, method):
    path = tree / "debian/debgen.yaml"
    path.write_text(re.sub(r"(?m)^method: .*", f"method: {method}", path.read_text()))
    debgen("generate", cwd=tree)


def make_archive(directory):
    """One directory of .debs for each upload of toy, and for `user` built against each method."""

    def upload(tree, name):
        toy.release(tree)
        toy.build(builder, tree, env={"DEB_BUILD_OPTIONS": "noautodbgsym nostrip parallel=2"})
        builder.run(f"mkdir {name}; mv *.deb {name}; cd {tree.name}; debian/rules clean")

    def upload_dependant(method, base):
        builder.run(f"dpkg -i --auto-deconfigure {base}/*.deb")
        tree = hiptoy.write_library(directory / f"user-{method}-source", "user", uses="toy")
        debgen("init", f"--method={method}", cwd=tree)
        upload(tree, f"user-{method}")
        builder.run(f"cp {base}/*.deb user-{method}")

    tree = hiptoy.write_library(directory / "toy")
    hiptoy.append(tree / "debian/libtoy0.install", "toy.conf etc\n")
    (tree / "toy.conf").write_text("level = 1\n")
    with support.builder("trixie", directory) as builder:
        upload(tree, "fat")
        debgen("init", "--method=packs", cwd=tree)
        upload(tree, "packs")
        upload_dependant("rebuild", base="packs")
        set_method(tree, "rebuild")
        upload(tree, "rebuild")
        upload_dependant("packs", base="rebuild")
        set_method(tree, "packs")
        upload(tree, "packs-again")


class User:
    """A machine that has HIP, and whose apt sees one upload at a time."""

    def __init__(self, machine, archive):
        self.machine = machine
        self.archive = archive
        machine.run("rm -rf /etc/apt/sources.list /var/lib/apt/lists/*_* /var/cache/apt/*.bin")

    def see(self, upload):
        shutil.copytree(self.archive / upload, self.machine.shared / upload)
        support.offer(self.machine, upload)

    def install(self, packages):
        return self.machine.run(f"{INSTALL} {packages}").stdout

    def install_marker(self, gpu, packages):
        debgen("detect", "--gpu", gpu, "--marker", self.machine.shared / "marker.deb")
        self.install(f"./marker.deb {packages}")

    def upgrade(self, upload):
        self.see(upload)
        self.machine.run("apt-get upgrade -y --with-new-pkgs")
        assert self.machine.output("apt-get -s dist-upgrade | grep -c ^Inst || :") == "0"
        verified = self.machine.output(
            "dpkg --verify $(dpkg-query -Wf '${Package} ' 'libtoy0*-*' libtoy0) || :"
        )
        assert [line for line in verified.splitlines() if "/etc/" not in line] == []

    def installed(self, pattern="libtoy0*"):
        return debs.installed(self.machine, pattern)

    def serves(self, *isas, library="toy"):
        """Each GPU gets its own code in one process, and finds its data."""
        run = PretendGpus(self.machine, *isas).call(f"{library}_launch", f"lib{library}.so.0")
        assert run.isas_by_agent == {agent: {isa} for agent, isa in enumerate(isas)}
        assert run.stderr == ""
        for name in (*isas, "fallback"):
            assert self.machine.output(f"cat {DATA}/TensileLibrary_{name}.dat") == name
        return run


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
def test_upgrades_from_fat_to_packs_to_rebuild_and_back(user, marker):
    PretendGpus(user.machine, "gfx1030")
    user.see("fat")
    if marker:
        user.install_marker("gfx1030", "libtoy0")
    else:
        user.install("libtoy0")
    user.machine.run("echo 'level = 2' > /etc/toy.conf")
    expected = {"libtoy0", "libtoy0-common", "libtoy0-gfx10"} if marker else EVERYTHING
    both = ["gfx1030"] if marker else ["gfx1030", "gfx1100"]
    for upload, isas in (("packs", both), ("rebuild", ["gfx1030"]), ("packs-again", both)):
        PretendGpus(user.machine, "gfx1030")
        user.upgrade(upload)
        assert user.installed() == expected
        user.serves(*isas)
        assert user.machine.output("cat /etc/toy.conf") == "level = 2"
        alternatives = user.machine.output("update-alternatives --get-selections")
        assert ("libtoy" in alternatives) == (upload == "rebuild")
    assert user.machine.output(f"find /{LIBDIR} -maxdepth 1 -name 'gfx*'") == ""


@pytest.mark.parametrize("method", ["packs", "rebuild"])
def test_a_stack_mixes_the_methods(user, method):
    """`method` is that of libuser0. libtoy0, which it needs, has the other."""
    PretendGpus(user.machine, "gfx1100")
    user.see(f"user-{method}")
    user.install("libuser0-gfx11")
    assert user.installed("lib*0-gfx*") == {"libuser0-gfx11", "libtoy0-gfx11"}
    run = user.serves("gfx1100", library="user")
    assert [d.kernel for d in run.dispatches] == ["_ZL10toy_kernelPi", "_ZL11user_kernelPi"]
    user.install("libuser0")
    assert user.installed() == EVERYTHING
    user.serves("gfx1100", library="user")
