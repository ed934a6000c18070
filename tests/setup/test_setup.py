"""setup on a small library that hipcc built, under trixie's real apt and dpkg."""

import shutil
from pathlib import Path

import pytest

from debgen import __version__
from debgen.machine import loaderpackage
from tests.emulated_gpu import kernels
from tests.formats.split import packs_inside
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support import releases, toy

from .machine import HOME, HOOK, Machine, debgen_deb
from .packages import GROUPS, package, split_library

pytestmark = pytest.mark.chroot

FAT = {"gfx906", "gfx1030", "gfx1100"}
LIBDIR = "usr/lib/x86_64-linux-gnu"
LIBRARY = f"/{LIBDIR}/libfoo.so.0"
LOADER = "libamdgpu-packs1"
STATE = "/var/lib/debgen"
STOPPED = 69  # the loader's exit status


def library_package(directory, name="libfoo0", version="1"):
    code = kernels.library("trixie", *sorted(FAT)).read_bytes()
    fields = "Multi-Arch: same\nDepends: libamdhip64-5\n"
    package(directory, name, version, fields, {f"{LIBDIR}/{name.rstrip('0')}.so.0": code})


@pytest.fixture
def machine():
    """An RX 7900 XT and a Ryzen's own GPU, with an application, libfoo0 and the split libbar0."""
    with Machine("trixie", *RUNTIME["trixie"]) as machine:
        repository = machine.shared / "repository"
        library_package(repository)
        split_library(repository, "libbar0")
        package(repository, "app", fields="Depends: libfoo0, libbar0\n")
        package(repository, "other")
        machine.forget_the_archive()
        toy.offer(machine, "repository")
        machine.plug("gfx1100", "gfx1036")
        machine.apt("install app")
        yield machine


def packs(machine, path=LIBRARY):
    """The ISAs that the file has packs for. A fat file has none."""
    return set(packs_inside(machine.host_path(path).read_bytes()))


def computes_on(machine, gpu):
    """False only if it stops, and says what to do."""
    result = PretendGpus(machine, gpu).compute("kernels", LIBRARY, check=False)
    if result.returncode:
        assert result.returncode == STOPPED and "sudo debgen setup" in result.stderr, result
    else:
        assert result.right_on == {0}, result
    return not result.returncode


def test_a_year_in_the_life_of_a_machine(machine):
    repository, installed = machine.shared / "repository", machine.installed()
    automatic = machine.output("apt-mark showauto")

    plan = machine.say("SUDO_USER=a setpriv --reuid=nobody debgen setup --dry-run")
    assert "libfoo0:amd64" in plan and "libbar0-gfx9-gcn 1.0 MiB removed" in plan
    assert "This frees" in plan and "sudo hides HSA_OVERRIDE_GFX_VERSION" in plan
    machine.say("echo n | debgen setup", status=1)
    machine.run(f"test ! -e {HOOK}; test ! -e {STATE}; ! ls -A /usr/lib/* | grep partial")

    machine.say("umask 077; echo y | debgen setup")
    assert packs(machine) == {"gfx1030", "gfx1100"}
    assert machine.groups("libbar0") == {"gfx10", "gfx11"}
    assert "set up already" in machine.say("setpriv --reuid=nobody debgen setup -n")
    assert "debgen" not in machine.apt("install other")

    library_package(repository, version="2")
    toy.offer(machine, "repository")
    assert "Packed libfoo0" in machine.apt("upgrade")
    assert packs(machine) == {"gfx1030", "gfx1100"} and computes_on(machine, "gfx1100")

    assert not computes_on(machine, "gfx906")
    for arguments in ("update", "remove other", "install other"):
        assert "(gfx906). To add it, run: sudo debgen setup" in machine.apt(arguments)
    machine.run("apt-mark hold libfoo0")
    assert "This downloads" in machine.say("debgen setup --yes")
    assert packs(machine) == {"gfx906"} and machine.groups("libbar0") == {"gfx9-gcn"}
    assert computes_on(machine, "gfx906")
    assert machine.output("apt-mark showhold; apt-mark unhold libfoo0").startswith("libfoo0\n")

    assert "This downloads" in machine.say("debgen setup --undo --yes")
    machine.apt("purge --autoremove other")
    assert machine.output("dpkg --verify libfoo0") == ""
    assert machine.installed() == installed and machine.output("apt-mark showauto") == automatic
    machine.run(f"test ! -e {HOOK}; test ! -e {STATE}")


def test_all_gpus_and_named_ones(machine):
    said = machine.say("echo gfx9-cnda >/etc/amdgpu-group; debgen setup --yes", status=2)
    assert 'amdgpu-group: "gfx9-cnda" names no group' in said
    machine.run("rm /etc/amdgpu-group")

    machine.say("debgen setup --yes --all")
    assert packs(machine) == FAT and machine.groups("libbar0") == set(GROUPS)
    assert computes_on(machine, "gfx906") and "debgen" not in machine.apt("install other")

    # Fewer GPUs need no download. The Ryzen's GPU runs the code for gfx1030.
    machine.plug("gfx1100", "gfx1036")
    for command in ("debgen setup --yes --gpu gfx1030", "debgen setup"):
        said = machine.say(command)
        assert "own Navi 31 (gfx1100)" in said and "run: sudo debgen setup --detected" in said
        assert "gfx1036" not in said and "downloads" not in said
    assert packs(machine) == {"gfx1030"}

    # What apt brings after a card was added keeps that card's code.
    machine.plug("gfx1100", "gfx1036", "gfx906")
    assert "run: sudo debgen setup" in machine.apt("install --reinstall libfoo0")
    assert packs(machine) == {"gfx1030", "gfx906"}

    # A library with no code for the GPU keeps all that it has.
    machine.plug("gfx1201")
    said = machine.say("debgen setup --yes --detected")
    assert "but not every library works on gfx1201" in said and "Set up." not in said
    assert "Packed" in machine.apt("install --reinstall libfoo0") and packs(machine) == FAT


def test_a_package_that_apt_cannot_fetch_stops_no_other(machine):
    repository, local = machine.shared / "repository", f"/{LIBDIR}/liblocal.so.0"
    library_package(machine.shared, "liblocal0")
    library_package(repository, "libgone0")
    toy.offer(machine, "repository")
    machine.apt("install libgone0")
    machine.run(f"dpkg -i liblocal0_1.deb; cp {LIBRARY} shipped; echo patched >>{LIBRARY}")
    said = machine.say("debgen setup --yes")
    assert "liblocal0:amd64 stays as it is: apt could not fetch it again" in said
    assert f"{LIBRARY} is not the file that the package shipped" in said
    assert not packs(machine) and not packs(machine, local)

    # No source has the one, and the other's file has left the mirror since `apt update`.
    machine.say(f"cp shipped {LIBRARY}; debgen setup --yes --local; mv repository/libgone0* .")
    machine.plug("gfx906")
    said = machine.say("debgen setup --yes", status=2)
    assert "could not bring back the code of libgone0:amd64, liblocal0:amd64" in said
    assert packs(machine) == {"gfx906"} and packs(machine, local) == {"gfx1030", "gfx1100"}

    machine.say("debgen setup --undo --yes", status=2)
    assert machine.output("dpkg --verify libfoo0") == ""
    assert "--undo` did not finish" in machine.apt("install --reinstall libfoo0")
    assert not packs(machine) and LOADER in machine.output("apt-mark showmanual")
    machine.say("dpkg -i liblocal0_1.deb libgone0_1.deb; debgen setup --undo --yes")
    machine.run(f"test ! -e {HOOK}; test ! -e {STATE}")


@pytest.mark.long
def test_exclude(machine):
    machine.say("debgen setup --yes; debgen setup --yes --exclude 'other,libf*:amd64'")
    assert "debgen" not in machine.apt("install --reinstall libfoo0") and not packs(machine)


def test_apt_runs_no_file_that_a_user_can_write(machine):
    """debgen is in a user's virtual environment with its libraries, as pipx installs it."""
    machine.run(f"""
        python3 -m venv --without-pip /home/venv
        site=$(echo /home/venv/lib/*/site-packages)
        mv {HOME}/debgen /usr/lib/python3/dist-packages/* $site
        chown -R nobody /home/venv
        cp $site/debgen/data/archmap.yaml own.yaml
        umask 0; /home/venv/bin/python -m debgen setup --yes --archmap own.yaml
        apt-get install other
    """)
    assert "/home" not in machine.host_path(HOOK).read_text()
    assert machine.output(f"find {HOOK} {STATE} -type l -o ! -user root -o -perm /022") == ""
    idle = machine.say(machine.hook_command().replace(" -c ", " -X importtime -c "))
    assert "setup.stamp" in idle and "archmap" not in idle

    machine.run("rm -r /home/venv")
    assert "Packed libfoo0" in machine.apt("install --reinstall libfoo0")

    # Whatever goes wrong, apt succeeds.
    machine.run("rm own.yaml")
    assert "own.yaml: cannot read" in machine.apt("install --reinstall libfoo0")
    machine.run(f"echo '{{' >{STATE}/setup.json")
    assert "is damaged" in machine.apt("install --reinstall libfoo0")
    machine.run(f"rm -r {STATE}/hook/*/zstandard")
    assert "To renew it, run: sudo debgen setup" in machine.apt("install --reinstall libfoo0")


@pytest.mark.long
def test_a_python_of_the_user_s_own_gets_no_hook(machine):
    machine.run("mkdir /home/bin; cp /usr/bin/python3 /home/bin; chown -R nobody /home/bin")
    said = machine.say(f"PYTHONPATH={HOME} /home/bin/python3 -m debgen setup --yes")
    assert "Upgrades will not be packed" in said
    assert packs(machine) and not machine.host_path(HOOK).exists()


def test_from_0_2_to_a_purge_and_back(machine):
    repository = machine.shared / "repository"
    loaderpackage.build("amd64", repository)
    debgen_deb(repository, "0.2.0", releases.checkout(releases.RELEASE_0_2))
    toy.offer(machine, "repository")
    machine.apt("install debgen")
    machine.say("debgen setup --yes")
    assert machine.record()["format"] == 1 and LIBRARY in machine.output("dpkg --verify libfoo0")

    notice = "set up by debgen 0.2"
    assert notice in machine.say(f"PYTHONPATH={HOME} python3 -m debgen targets gfx10")
    debgen_deb(repository, __version__)
    toy.offer(machine, "repository")
    for arguments in ("upgrade", "update", "install other"):
        assert notice in machine.apt(arguments)
    machine.say("debgen setup --yes")
    assert packs(machine) == {"gfx1030", "gfx1100"} and notice not in machine.apt("remove other")
    assert not machine.host_path(f"{STATE}/hook").exists()

    machine.apt("purge --autoremove debgen")
    machine.run(f"test ! -e {HOOK}; test ! -e {STATE}")
    assert computes_on(machine, "gfx1100") and not computes_on(machine, "gfx906")

    # The record is gone, but the cut files show what happened.
    machine.apt("install debgen")
    machine.say("debgen setup --yes")
    assert computes_on(machine, "gfx906")


@pytest.mark.long
def test_kills_and_a_full_disk_lose_nothing(machine):
    shutil.copy(Path(__file__).with_name("killed.py"), machine.shared)
    listing = f"ls -A /usr/lib /{LIBDIR} | grep -Ev 'libamdgpu-packs|{kernels.SONAME}'"
    before = machine.output(listing)
    machine.say(f"PYTHONPATH={HOME} python3 killed.py /{LIBDIR}/libfoo setup --yes", status=137)
    assert machine.output(listing) != before and not packs(machine)
    machine.say("debgen setup --undo --yes")
    assert machine.output(listing) == before

    # apt has lifted the hold when setup is killed.
    machine.say("debgen setup --yes; apt-mark hold libfoo0")
    kill = machine.host_path("/etc/apt/apt.conf.d/kill")
    kill.write_text('DPkg::Post-Invoke { "apt-mark showhold | grep -q . || kill -9 $SETUP"; };')
    # cat lasts until apt, which outlives setup, has ended.
    said = machine.say("sh -c 'export SETUP=$$; exec debgen setup --undo --yes' | cat")
    assert "Undone" not in said
    assert machine.output("apt-mark showhold") == ""
    kill.unlink()
    assert "--undo` did not finish" in machine.apt("update")
    machine.say("debgen setup --undo --yes")
    assert machine.output("apt-mark showhold") == "libfoo0"

    # No file can be as large as the library.
    full = "trap '' XFSZ; ulimit -f 32; debgen setup --yes"
    machine.say("debgen setup --yes")
    machine.say(f"{full} --undo", status=2)
    assert machine.host_path(HOOK).exists() and computes_on(machine, "gfx1100")
