"""What apt does with a converted repository beside Debian's own packages."""

import functools

import pytest

from tests.repository.machine import ALL, INSTALL, Machine, blocks, parts
from tests.repository.support import GROUPS, LIBDIR
from tests.support import releases
from tests.support.chroot import Chroot

pytestmark = [pytest.mark.chroot, pytest.mark.usefixtures("quick_loader")]

EVERYTHING = parts("libfoo0") | parts("libbar0")
GFX10 = parts("libfoo0", "gfx10") | parts("libbar0", "gfx10")
FIX, NEXT_FIX = "1.0-1+deb13u1", "1.0-1+deb13u2"

old_debgen = functools.partial(releases.old_debgen, releases.RELEASE_0_2)


# sid's apt has another solver, and bookworm's dpkg is the oldest that reads zstd.
@pytest.fixture(
    params=["trixie", *(pytest.param(s, marks=pytest.mark.long) for s in ("sid", "bookworm"))]
)
def machine(request, tmp_path, code):
    with Chroot(request.param, packages=["unattended-upgrades"], shared=tmp_path) as chroot:
        yield Machine(chroot, code)


def test_upgrade_from_debians_packages_and_back(machine):
    machine.run(f"{INSTALL} app libfoo-dev")
    before = machine.versions()
    machine.convert()
    machine.run("apt upgrade")
    assert set(machine.versions()) == {*EVERYTHING, "app", "libfoo-dev"}
    assert machine.versions()["libfoo0"] == "1.0-1a~packs1"
    assert machine.served() == machine.served("bar") == ALL

    (way_back,) = blocks("The way back")
    machine.run("rm -r /etc/apt/sources.list.d/repo.list repo")
    machine.run(way_back.replace("sudo ", ""))
    assert machine.versions() == before
    assert machine.served() == machine.served("bar") == ALL
    machine.run(f"test ! -e /{LIBDIR}/amdgpu-packs; test ! -e /{LIBDIR}/libamdgpu-packs.so.1")


@pytest.mark.parametrize("command", ["apt upgrade", "apt-get upgrade"])
def test_debians_update_replaces_a_converted_library(machine, command):
    machine.convert()
    machine.allow_new_packages()
    machine.run(f"{INSTALL} libfoo-dev")
    assert set(machine.versions()) == {*parts("libfoo0"), "libfoo-dev"}

    machine.upload(FIX)
    machine.run(f"{command} -o APT::Get::Upgrade-Allow-New=false; apt-get autoremove")
    assert machine.versions() == {"libfoo0": FIX, "libfoo-dev": FIX}
    assert machine.served() == ALL

    # Now the converted version, which needs packages that have gone, hides Debian's.
    machine.upload(NEXT_FIX)
    machine.convert()
    machine.run(command)
    assert machine.versions()["libfoo0"] == f"{NEXT_FIX}a~packs1"
    assert machine.served() == ALL


def test_stock_unattended_upgrades_brings_a_fix_before_and_after_it_is_converted(machine):
    machine.convert()
    machine.run(f"{INSTALL} app libfoo-dev")
    machine.upload(FIX)
    machine.run("unattended-upgrade")
    assert machine.versions()["libfoo0"] == FIX
    assert machine.served() == machine.served("bar") == ALL

    machine.convert()
    machine.run("apt upgrade")
    assert machine.versions()["libfoo0"] == f"{FIX}a~packs1"

    machine.upload(NEXT_FIX)
    machine.convert()
    machine.run("unattended-upgrade")
    assert machine.versions()["libfoo0"] == NEXT_FIX
    assert machine.served() == machine.served("bar") == ALL


@pytest.mark.long
def test_unattended_upgrades_takes_converted_versions_once_it_is_told_to(machine):
    machine.convert()
    machine.run(f"{INSTALL} app")
    setting = 'Unattended-Upgrade::Origins-Pattern:: "origin=debgen";'
    machine.run(f"echo '{setting}' >/etc/apt/apt.conf.d/60repo")
    machine.upload(FIX)
    machine.convert()
    machine.run("unattended-upgrade")
    assert machine.versions()["libfoo0"] == f"{FIX}a~packs1"
    assert machine.served() == machine.served("bar") == ALL


def test_a_named_group_stays_the_only_one_through_updates(machine):
    machine.convert()
    machine.run(f"{INSTALL} libbar0-gfx10 libfoo-dev")
    assert set(machine.versions()) == {*GFX10, "libfoo-dev"}

    machine.upload(FIX)
    machine.run("apt upgrade; apt-get autoremove")
    assert (machine.versions()["libfoo0"], machine.served()) == (FIX, ALL)

    for version, command in (
        (FIX, "apt upgrade"),
        (NEXT_FIX, "apt-get upgrade"),
        ("2-1", "apt full-upgrade"),
    ):
        machine.upload(version)
        machine.convert()
        machine.run(f"{command}; apt-get autoremove")
        assert machine.versions()["libfoo0"] == f"{version}a~packs1"
        assert machine.served() == machine.served("bar") == ["gfx1030"]


def test_the_marker_chooses_the_groups(machine):
    machine.run(f"{INSTALL} app")
    machine.convert()
    machine.rule_out_all_but("gfx11")
    machine.run("apt upgrade")
    assert machine.served() == machine.served("bar") == ["gfx1100"]


def test_from_no_split_to_groups_and_back(machine):
    machine.run(f"{INSTALL} app libfoo-dev")
    for revision, option in enumerate(("--no-split", "--split", "--no-split"), 1):
        machine.convert(option)
        machine.run("apt upgrade; apt-get autoremove")
        assert machine.versions()["libfoo0"] == f"1.0-1a~packs{revision}"
        assert machine.served() == machine.served("bar") == ALL
    assert set(machine.versions()) == {"app", "libfoo-dev", "libfoo0", "libbar0"}


@pytest.mark.parametrize(
    ("installed", "groups", "served"),
    [("app libfoo-dev", GROUPS, ALL), ("libbar0-gfx10", ["gfx10"], ["gfx1030"])],
    ids=["all", "one-group"],
)
def test_a_machine_of_the_last_release_moves_over(machine, installed, groups, served):
    machine.convert(program=old_debgen)
    machine.run(f"{INSTALL} {installed}")
    assert {"libfoo0-common", "debgen-converted"} < set(machine.versions())

    machine.convert()
    assert not list(machine.repo.glob("debgen-converted*"))
    machine.run("apt upgrade; apt-get autoremove; apt-get update")
    expected = {*parts("libfoo0", *groups), *parts("libbar0", *groups), *installed.split()}
    assert set(machine.versions()) == expected
    assert machine.served() == machine.served("bar") == served

    machine.upload(FIX)
    machine.run("unattended-upgrade")
    assert (machine.versions()["libfoo0"], machine.served()) == (FIX, ALL)


@pytest.mark.long
@pytest.mark.parametrize(
    ("before", "after"),
    [([], []), (["--no-split"], ["--split"]), ([], ["--no-split"])],
    ids=["split", "to-split", "to-unsplit"],
)
def test_the_manuals_upgrade_step(machine, before, after):
    """With a -dev package and one group, sid's plain apt upgrade prefers to keep -common."""
    machine.convert(*before, program=old_debgen)
    machine.run(f"{INSTALL} {'libbar0' if before else 'libbar0-gfx10'} libfoo-dev")
    machine.convert(*after)
    (step,) = blocks("A repository of debgen 0.2")
    machine.run(step.replace("sudo ", ""))
    assert not {"libfoo0-common", "debgen-converted"} & set(machine.versions())
    assert machine.versions()["libfoo0"] == "1.0-1a~packs2"
    assert machine.served() == machine.served("bar") == (ALL if after else ["gfx1030"])
