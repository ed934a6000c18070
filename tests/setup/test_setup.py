"""setup on small packages, under trixie's real apt and dpkg."""

import hashlib
import os
import shutil

import pytest

from debgen.formats.target_id import Target
from debgen.packs import manifest
from tests.formats import samples, split
from tests.formats.samples import targets_in
from tests.support import toy

from .machine import HOME, HOOK, Machine

pytestmark = pytest.mark.chroot

LIBRARY = "/usr/lib/libfoo.so.0"
DATA = "/usr/lib/foo/library"
GROUPS = {"gfx9-gcn": "gfx906", "gfx10": "gfx1030", "gfx11": "gfx1100"}
FAT = sorted(samples.FAT)


def package(directory, name, version="1", fields="", files=None):
    files = files or {}
    control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\n{fields}"
    control += "Installed-Size: 1024\nMaintainer: A <a@example.org>\nDescription: a\n"
    sums = "".join(f"{hashlib.md5(data).hexdigest()}  {path}\n" for path, data in files.items())
    control_files = {"control": control.encode(), "md5sums": sums.encode()}
    directory.mkdir(exist_ok=True)
    (directory / f"{name}_{version}.deb").write_bytes(samples.deb(files, "", control_files))


def libfoo(directory, library, version="1", name="libfoo0"):
    stem = name.removeprefix("lib").rstrip("0")
    files = {f"usr/lib/lib{stem}.so.0": library.read_bytes()}
    files |= samples.tensile(f"usr/lib/{stem}/library")
    fields = f"Multi-Arch: same\nX-ROCm-GPU-Architecture: {' '.join(FAT)}\n"
    package(directory, name, version, fields, files)


def libbar(directory):
    """The relations of a split."""
    clauses = [f"libbar0-{group} (= 1) | amdgpu-without-{group}" for group in GROUPS]
    clauses.append("libbar0-common (= 1)")
    package(directory, "libbar0", fields=f"Depends: {', '.join(clauses)}\n")
    built = {group: [Target(isa)] for group, isa in GROUPS.items()}
    facts = manifest.packs_files("libbar0", "x86_64-linux-gnu", built, [])
    package(directory, "libbar0-common", files={p: text.encode() for p, text in facts.items()})
    for group in GROUPS:
        fields = f"Depends: libbar0-common (= 1)\nProvides: libbar0 (= 1), amdgpu-code-{group}\n"
        package(directory, f"libbar0-{group}", fields=fields)


@pytest.fixture
def machine(library):
    """An RX 7900 XT and a Ryzen's own GPU, with an application, libfoo0 and the split libbar0."""
    with Machine("trixie") as machine:
        repository = machine.shared / "repository"
        libfoo(repository, library)
        libbar(repository)
        package(repository, "app", fields="Depends: libfoo0, libbar0\n")
        package(repository, "other")
        machine.run("rm /etc/apt/sources.list")
        toy.offer(machine, "repository")
        machine.plug("gfx1100", "gfx1036")
        machine.apt("install app")
        yield machine


def isas(machine, path=LIBRARY):
    return sorted(targets_in(machine.host_path(path))[0])


def groups(machine):
    return {name[8:] for name in machine.installed() if name.startswith("libbar0-gfx")}


def test_a_year_in_the_life_of_a_machine(machine, library):
    repository, installed = machine.shared / "repository", machine.installed()
    automatic = machine.output("apt-mark showauto")
    machine.run(f"echo mine >{DATA}/TensileLibrary_mine_gfx906.dat")

    plan = machine.say("SUDO_USER=a setpriv --reuid=nobody debgen setup --dry-run")
    assert "libfoo0:amd64" in plan and "libbar0-gfx9-gcn 1.0 MiB removed" in plan
    assert "This frees" in plan and "return success without computing" in plan
    assert "`dpkg --verify` will list" in plan and "sudo hides HSA_OVERRIDE_GFX_VERSION" in plan
    machine.say("echo n | debgen setup", status=1)
    assert isas(machine) == FAT and not machine.host_path(HOOK).exists()

    machine.say("umask 077; echo y | debgen setup")
    assert isas(machine) == ["gfx1030", "gfx1100"] and groups(machine) == {"gfx10", "gfx11"}
    assert [name for name in os.listdir(machine.host_path(DATA)) if "gfx9" in name] == [
        "TensileLibrary_mine_gfx906.dat"
    ]
    assert LIBRARY in machine.output("dpkg --verify libfoo0")
    assert "set up already" in machine.say("setpriv --reuid=nobody debgen setup -n")
    assert "debgen" not in machine.apt("install other")

    assert "Slimmed libfoo0" in machine.apt("install --reinstall libfoo0")
    libfoo(repository, library, "2")
    toy.offer(machine, "repository")
    assert "Slimmed libfoo0" in machine.apt("upgrade")
    assert isas(machine) == ["gfx1030", "gfx1100"]
    assert machine.record()["packages"]["libfoo0:amd64"]["version"] == "2"

    machine.plug("gfx906", "gfx1036")
    for arguments in ("remove other", "install other", "remove other"):
        assert "(gfx906). On a GPU without code" in machine.apt(arguments)
    machine.run("apt-mark hold libfoo0")
    machine.say("debgen setup --yes")
    assert isas(machine) == ["gfx1030", "gfx906"] and groups(machine) == {"gfx10", "gfx9-gcn"}
    assert machine.output("apt-mark showhold; apt-mark unhold libfoo0").startswith("libfoo0\n")

    machine.say("debgen setup --undo --yes")
    assert machine.output("dpkg --verify libfoo0") == "" and isas(machine) == FAT
    assert machine.installed() == installed and machine.output("apt-mark showauto") == automatic
    machine.run(f"test ! -e {HOOK}; test ! -e /var/lib/debgen")


def test_named_gpus_and_what_apt_could_not_bring_back(machine, library):
    assert "Group gfx12 never had code in libfoo0" in machine.say("debgen setup -n --group gfx12")
    libfoo(machine.shared, library, name="liblocal0")
    machine.run(f"dpkg -i liblocal0_1.deb; cp {LIBRARY} shipped; echo patched >>{LIBRARY}")
    said = machine.say("debgen setup --yes --gpu gfx1030")
    assert "liblocal0:amd64 stays as it is: apt could not fetch it again" in said
    assert f"{LIBRARY} is not the file that the package shipped" in said
    assert "(gfx1100) had code here, and loses it" in said and "ROCR_VISIBLE_DEVICES=1" in said
    assert isas(machine) == isas(machine, "/usr/lib/liblocal.so.0") == FAT

    machine.run(f"cp shipped {LIBRARY}")
    machine.say("debgen setup --yes --local")
    assert isas(machine) == isas(machine, "/usr/lib/liblocal.so.0") == ["gfx1030"]
    assert "Warning" not in machine.apt("install --reinstall libfoo0")

    # What apt brings after a card was added keeps that card's code.
    machine.plug("gfx1100", "gfx1036", "gfx906")
    assert "run: sudo debgen setup" in machine.apt("install --reinstall libfoo0")
    assert isas(machine) == ["gfx1030", "gfx906"]
    assert "cannot fetch liblocal0" in machine.say("debgen setup --undo --yes", status=2)
    machine.run("dpkg -r liblocal0")
    machine.say("debgen setup --yes --detected --exclude 'other,libf*:amd64'")
    assert isas(machine) == FAT and groups(machine) == set(GROUPS)


def test_the_hook_never_fails_apt(machine):
    machine.say(f"cp {HOME}/archmap.yaml own.yaml; debgen setup --yes --archmap own.yaml")
    idle = machine.say(machine.hook_command().replace(" -c ", " -X importtime -c "))
    assert "debgen.machine.setup" in idle and "archmap" not in idle and "click" not in idle

    machine.run("rm own.yaml")
    assert "own.yaml: cannot read" in machine.apt("install --reinstall libfoo0")
    assert "is gone" in machine.say("debgen setup --yes") and isas(machine) != FAT

    machine.run("cp /var/lib/debgen/setup.json .; echo '{' >/var/lib/debgen/setup.json")
    assert "is damaged" in machine.apt("install --reinstall libfoo0")
    machine.run(
        f"cp setup.json /var/lib/debgen; echo 'raise SystemExit(9)' >>{HOME}/debgen/__init__.py"
    )
    machine.apt("install other")
    machine.run(f"rm -r {HOME}")
    assert "debgen" not in machine.apt("install --reinstall libfoo0")
    assert isas(machine) == FAT


def set_up_until_killed(machine, event, place):
    shutil.copy(__file__.replace("test_setup.py", "killed.py"), machine.shared)
    machine.say(f"PYTHONPATH={HOME} python3 killed.py {event} {place} setup --yes", status=137)


def test_undo_knows_of_a_cut_that_was_killed_half_way(machine, linker, tmp_path):
    """The library is cut, and the kernel files are not yet gone. Packs are slimmed too."""
    root = split.install(split.split(linker, tmp_path), tmp_path / "all", "gfx9-gcn", "gfx11")
    files = {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
    package(machine.shared / "repository", "libcut0", "1", "X-ROCm-GPU-Architecture: a\n", files)
    toy.offer(machine, "repository")
    machine.apt("install libcut0")
    set_up_until_killed(machine, "os.remove", DATA)
    assert isas(machine) == ["gfx1030", "gfx1100"]
    assert machine.host_path(f"{DATA}/TensileLibrary_lazy_gfx906.dat").exists()
    assert os.listdir(machine.host_path(split.PACKS)) == ["gfx1100.pack"]
    machine.say("debgen setup --undo --yes")
    assert machine.output("dpkg --verify libfoo0 libcut0") == ""


def test_undo_removes_the_unfinished_files_of_a_killed_run(machine):
    listing = "ls -A /usr/lib"
    before = machine.output(listing)
    set_up_until_killed(machine, "os.rename", "/usr/lib/.")
    assert machine.output(listing) != before
    machine.say("debgen setup --undo --yes")
    assert machine.output(listing) == before
