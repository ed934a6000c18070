"""amdgpu-auto under each suite's real apt: the metapackage follows the hardware."""

import fnmatch
import shutil
from xml.etree import ElementTree

import pytest

from debgen.gpus import archmap
from tests.addon import example, support
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support import toy
from tests.support.cli import debgen
from tests.support.sysfs import CARDS, Card
from tools import auto_tables

from .auto import auto_deb
from .machine import Machine
from .packages import GROUPS, package, split_library

UNKNOWN = Card("7fff", 0, 0, kfd=False)
REFRESH = "/usr/libexec/amdgpu-auto/refresh"
OFFERED = "/var/lib/amdgpu-auto/amdgpu-local.deb"

# y = 2x + y on the first GPU, where x and y are one vector. The library brings HIP with it.
SAXPY = r"""
#include <dlfcn.h>
#include <stdio.h>
#define CALL(name, ...) ((int (*)(__VA_ARGS__))dlsym(library, name))
int main(void)
{
    void *library = dlopen("libhipdemo.so.0", RTLD_NOW), *vector;
    float y[] = {1, 2, 3, 4};
    CALL("hipMalloc", void **, size_t)(&vector, sizeof y);
    CALL("hipMemcpy", void *, void *, size_t, int)(vector, y, sizeof y, 1);
    CALL("hipdemo_saxpy", int, float, void *, void *)(4, 2, vector, vector);
    CALL("hipMemcpy", void *, void *, size_t, int)(y, vector, sizeof y, 2);
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
}
"""


def with_repository(suite, *packages):
    machine = Machine(suite, *packages)
    repository = machine.shared / "repository"
    split_library(repository, "libfoo0")
    split_library(repository, "libbar0")
    split_library(repository, "libold0", groups={"gfx9-gcn": "gfx906"})
    for name in ("foo", "bar", "old"):
        package(repository, f"{name}app", fields=f"Depends: lib{name}0\n")
    shutil.copy(auto_deb(), repository)
    machine.forget_the_archive()
    toy.offer(machine, "repository")
    return machine


@pytest.fixture(params=["trixie", pytest.param("sid", marks=pytest.mark.long)])
def machine(request):
    with with_repository(request.param) as machine:
        yield machine


@pytest.mark.chroot
def test_the_groups_follow_the_cards(machine):
    machine.plug("gfx1030")
    machine.run("apt -y install amdgpu-auto; apt -y install fooapp")
    assert machine.groups("libfoo0") == {"gfx10"}

    # A library without this machine's group costs neither the marker nor any space.
    machine.run("apt -y install oldapp barapp")
    assert machine.groups("libold0") == set() and machine.groups("libbar0") == {"gfx10"}

    split_library(machine.shared / "repository", "libfoo0", "2")
    toy.offer(machine, "repository")
    machine.run("apt -y full-upgrade; apt -y autoremove")
    assert machine.groups("libfoo0") == machine.groups("libbar0") == {"gfx10"}

    # A new card, and a new upload at the same time.
    machine.plug("gfx906")
    split_library(machine.shared / "repository", "libfoo0", "3")
    toy.offer(machine, "repository")
    machine.run("apt -y upgrade")
    assert machine.groups("libfoo0") == machine.groups("libbar0") == {"gfx10", "gfx9-gcn"}
    assert machine.groups("libold0") == {"gfx9-gcn"}
    assert machine.output("dpkg-query -Wf '${Version}' libfoo0-gfx9-gcn") == "3"

    machine.run("apt -y upgrade; apt -y purge --autoremove barapp")
    assert not machine.groups("libbar0")
    assert "Inst " not in machine.apt("-s dist-upgrade")
    assert "internal" not in machine.output("apt-config dump APT::Solver")

    machine.plug("gfx906", UNKNOWN)
    machine.run("echo 'APT::Install-Recommends 0;' >/etc/apt/apt.conf.d/lean")
    assert "kept back: amdgpu-local" in machine.apt("update; apt-get -y upgrade")
    machine.run("apt -y upgrade")
    assert machine.groups("libfoo0") == set(GROUPS)

    said = machine.apt("purge amdgpu-auto") + machine.apt("update")
    assert not any(mark in said for mark in (" E: ", " W: ", " N: ")), said
    assert machine.output("find /etc /var/lib /usr -xdev -name '*amdgpu-auto*'") == ""


@pytest.mark.chroot
def test_it_never_removes_code_and_never_fails_apt(machine):
    machine.plug()
    machine.run("apt -y install amdgpu-auto; apt -y install fooapp")
    assert machine.groups("libfoo0") == set(GROUPS)

    machine.plug("gfx1030")
    split_library(machine.shared / "repository", "libfoo0", "2")
    toy.offer(machine, "repository")
    machine.run("apt -y full-upgrade; apt -y install amdgpu-local; apt -y autoremove")
    assert machine.output("dpkg-query -Wf '${Version}' libfoo0-gfx11") == "2"
    assert machine.groups("libfoo0") == set(GROUPS)

    machine.run(f"rm -r /var/lib/amdgpu-auto; apt-get update; test -f {OFFERED}")
    full_disk = "ln -s /dev/full /var/lib/amdgpu-auto/new"
    assert "No space" in machine.say(f"{full_disk}; apt-get update; apt-get -y install oldapp")
    machine.run("rm /usr/share/amdgpu-auto/gpus; apt-get update; apt-get -y install barapp")
    machine.run("apt-get -y remove amdgpu-auto; apt-get update; apt-get -y remove barapp")


@pytest.mark.chroot
@pytest.mark.long
def test_it_agrees_with_setup():
    with with_repository("trixie") as machine:
        machine.apt("install amdgpu-auto")
        new_card = Card("7ffe", 110000, 96)  # The driver knows its ISA, and the map does not.
        no_driver, too_old = Card("740f", 0, 0, kfd=False), Card("515e", 0, 0, kfd=False)
        for cards, setting in [
            (["gfx1100", "gfx1036"], "auto"),
            ([new_card, no_driver, too_old], "# none"),
            (["gfx1201"], "\ufeffAMDGPU_GROUP='GFX906'\r"),
        ]:
            machine.plug(*cards)
            machine.host_path("/etc/amdgpu-group").write_text(f"{setting}\n")
            kept = machine.output(f"{REFRESH}; dpkg-deb -f {OFFERED} Description").splitlines()[0]
            groups = ", ".join(kept.removeprefix("limit AMD GPU code to ").split())
            assert f"bring {groups}." in machine.say("debgen setup --dry-run")

        # What the administrator has chosen stays, and a later card is still followed.
        machine.run("rm /etc/amdgpu-group")
        machine.plug("gfx1100")
        machine.run("apt update; apt -y install fooapp")
        machine.say("debgen setup --yes --gpu gfx1030; apt update; apt -y upgrade")
        assert machine.groups("libfoo0") == {"gfx10"}
        assert "Inst " not in machine.apt("-s dist-upgrade")
        machine.plug("gfx1100", "gfx906")
        machine.run("apt update; apt -y upgrade")
        assert machine.groups("libfoo0") == {"gfx10", "gfx9-gcn"}
        machine.plug(UNKNOWN)
        machine.say("debgen setup --yes --gpu gfx1100; apt update; apt -y upgrade")
        assert machine.groups("libfoo0") == {"gfx11"}


@pytest.mark.chroot
@pytest.mark.long
@pytest.mark.parametrize("suite", ["trixie", "sid"])
def test_aptitude(suite):
    with with_repository(suite, "aptitude") as machine:
        machine.plug("gfx1030")
        machine.run("aptitude -y install amdgpu-auto; aptitude -y install fooapp")
        assert machine.groups("libfoo0") == {"gfx10"}
        machine.plug("gfx1030", "gfx1100")
        machine.run("aptitude update; aptitude -y safe-upgrade")
        assert machine.groups("libfoo0") == {"gfx10", "gfx11"}


@pytest.mark.chroot
@pytest.mark.long
@pytest.mark.parametrize(
    ("suite", "tools", "install", "update"),
    [
        (
            "trixie",
            ["packagekit-tools"],
            "pkcon -yp install fooapp",
            "pkcon -p refresh force; pkcon -yp update",
        ),
        (
            "sid",
            [],
            "pkgcli -y install fooapp",
            "pkgcli refresh force; pkgcli -y update",
        ),
    ],
    ids=["trixie", "sid"],
)
def test_packagekit(suite, tools, install, update):
    # The chroot has no init, and PackageKit runs dpkg on a terminal of its own.
    daemon = """
        mount -t devpts devpts /dev/pts
        mkdir -p /run/dbus; rm -f /run/dbus/pid; dbus-daemon --system
        /usr/libexec/packagekitd --keep-environment &
        for second in $(seq 60); do
            dbus-send --system --print-reply --dest=org.freedesktop.DBus / \\
                org.freedesktop.DBus.GetNameOwner string:org.freedesktop.PackageKit && break
            sleep 1
        done
    """
    with with_repository(suite, "packagekit", "dbus", "mount", *tools) as machine:
        machine.plug("gfx1030")
        machine.apt("install amdgpu-auto")
        said = machine.run(daemon + install).stdout
        assert machine.groups("libfoo0") == {"gfx10"}, said
        machine.plug("gfx1030", "gfx1100")
        said = machine.run(daemon + update).stdout
        assert machine.groups("libfoo0") == {"gfx10", "gfx11"}, said


@pytest.mark.chroot
@pytest.mark.long
@pytest.mark.parametrize("suite", ["trixie", "sid"])
def test_hipdemo_computes_on_a_card_that_was_added(suite, tmp_path):
    tree = example.unsplit_source(tmp_path)
    debgen("init", tree)
    with support.builder(suite, tmp_path) as builder:
        toy.build(builder, tree, "-b", env={"DEB_BUILD_OPTIONS": "nocheck noautodbgsym"})
        builder.run(f"cc -x c -o saxpy - -ldl <<'END'\n{SAXPY}\nEND")
    shutil.copy(auto_deb(), tmp_path)
    package(tmp_path, "app", fields="Depends: libhipdemo0\n")
    with Machine(suite, *RUNTIME[suite]) as machine:
        shutil.copytree(tmp_path, machine.shared, dirs_exist_ok=True, symlinks=True)
        machine.forget_the_archive()
        support.offer(machine)
        old_card = PretendGpus(machine, "gfx1030")
        machine.run("apt -y install amdgpu-auto; apt -y install app")
        assert machine.groups("libhipdemo0") == {"gfx10"}
        assert machine.output("dpkg-query -Wf '${Suggests}' libhipdemo0") == "amdgpu-auto"
        assert old_card.emulate("./saxpy").stdout == "3 6 9 12\n"

        new_card = PretendGpus(machine, "gfx1100", "gfx1030")
        stopped = new_card.emulate("./saxpy", check=False)
        assert stopped.returncode and "libhipdemo0-gfx11" in stopped.stderr
        machine.run("apt update; apt -y upgrade")
        assert machine.groups("libhipdemo0") == {"gfx10", "gfx11"}
        assert new_card.emulate("./saxpy").stdout == "3 6 9 12\n"


def test_the_modaliases_match_amd_gpus_and_nothing_else():
    component = ElementTree.fromstring(auto_tables.metainfo(archmap.load()))
    patterns = [alias.text for alias in component.iter("modalias")]

    def is_offered(vendor, device):
        alias = f"pci:v0000{vendor}d0000{device.upper()}sv00001EAEsd00007901bc03sc00i00"
        return any(fnmatch.fnmatchcase(alias, pattern) for pattern in patterns)

    assert all(is_offered("1002", card.device) for card in CARDS.values())
    sound, too_old = "ab30", "515e"
    assert not (is_offered("1002", sound) or is_offered("1002", too_old))
    assert not is_offered("10DE", "744c")
