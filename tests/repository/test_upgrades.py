"""What apt does with a converted repository beside Debian's own packages."""

import shutil

import pytest

from debgen.gpus import archmap
from debgen.machine import marker
from tests.repository import support
from tests.repository.support import GROUPS, LIBDIR
from tests.support.chroot import Chroot
from tests.support.cli import debgen

pytestmark = [pytest.mark.chroot, pytest.mark.usefixtures("quick_loader")]

INSTALL = "apt-get install -y"


def parts(library, *groups):
    return {f"{library}-common", *(f"{library}-{group}" for group in groups)}


EVERYTHING = {"libfoo0", "libbar0"} | parts("libfoo0", *GROUPS) | parts("libbar0", *GROUPS)


class Machine:
    def __init__(self, chroot, code):
        self.chroot, self.code, self.run = chroot, code, chroot.run
        self.run("rm -rf /etc/apt/sources.list /var/lib/apt/lists/*_* /var/cache/apt/*.bin")
        self.run("echo 'deb [trusted=yes] file:/build/debian ./' >/etc/apt/sources.list")
        self.upload("1.0-1")

    def upload(self, version):
        """Debian has this version of libfoo0, and no other. Gives the output of apt update."""
        archive = self.chroot.shared / "debian"
        shutil.rmtree(archive, ignore_errors=True)
        self.debs = support.write_stack(archive, self.code, version)
        support.index(archive)
        return self.run("rm -f /var/lib/apt/lists/*debian*; apt-get update").stdout

    def convert(self, *options):
        debgen("convert", self.debs[0], self.debs[2], "-o", self.chroot.shared / "repo", *options)
        line = "deb [trusted=yes] file:/build/repo ./"
        return self.run(f"echo '{line}' >/etc/apt/sources.list.d/repo.list; apt-get update").stdout

    def rule_out_all_but(self, group):
        control = marker.control(archmap.load(), [group])
        marker.write(str(self.chroot.shared / "marker.deb"), control)
        self.run(f"{INSTALL} ./marker.deb")

    def versions(self):
        listing = (
            "dpkg-query -Wf '${db:Status-Status} ${Package} ${Version}\\n' 'libfoo*' 'libbar*' app"
        )
        rows = map(str.split, self.run(listing, check=False, merge=False).stdout.splitlines())
        return {row[1]: row[2] for row in rows if row[0] == "installed"}

    def served(self, name="foo"):
        """The ISAs for which both the code and the data are there. All else must be in order."""
        assert self.chroot.output("apt-get -qq check; dpkg --audit; dpkg --verify libc6") == ""
        library = self.chroot.host_path(f"{LIBDIR}/lib{name}.so.0.1")
        is_fat = library.read_bytes() == self.code
        return [
            isa
            for isa in support.TARGETS
            if (is_fat or (library.parent / f"amdgpu-packs/{library.name}/{isa}.pack").is_file())
            and (library.parent / f"{name}/library/TensileLibrary_{isa}.dat").is_file()
        ]


ALL = list(support.TARGETS)


# sid's apt has another solver, and bookworm's dpkg is the oldest that reads zstd.
@pytest.fixture(params=["trixie", "sid", pytest.param("bookworm", marks=pytest.mark.long)])
def machine(request, tmp_path, code):
    with Chroot(request.param, shared=tmp_path) as chroot:
        yield Machine(chroot, code)


def test_upgrade_from_debians_packages_and_back(machine):
    machine.run(f"{INSTALL} app libfoo-dev")
    before = machine.versions()
    machine.convert()
    machine.run("apt upgrade -y")
    assert set(machine.versions()) == {*EVERYTHING, "app", "libfoo-dev"}
    assert machine.versions()["libfoo0"] == "1.0-1a~packs1"
    assert machine.served() == machine.served("bar") == ALL
    assert machine.chroot.output(f"dpkg --verify {' '.join(EVERYTHING)} debgen-converted") == ""

    machine.run("rm -r /etc/apt/sources.list.d/repo.list repo; apt-get update")
    machine.run("debgen-converted restore -y; apt-get autoremove -y --purge; apt-get update")
    assert machine.versions() == before
    assert machine.served() == machine.served("bar") == ALL
    machine.run(f"test ! -e /{LIBDIR}/amdgpu-packs; test ! -e /{LIBDIR}/libamdgpu-packs.so.1")


def test_a_fresh_dev_package_brings_every_group(machine):
    machine.convert()
    machine.run(f"{INSTALL} libfoo-dev")
    assert machine.versions()["libfoo0"] == "1.0-1a~packs1"
    assert machine.served() == ALL


def test_a_newer_version_is_reported_and_taken_in(machine):
    """With only a group installed, apt by itself would see nothing to upgrade."""
    assert "Warning: lib" not in machine.convert()
    machine.run(f"{INSTALL} libbar0-gfx10 libfoo-dev")
    assert set(machine.versions()) == {"libfoo-dev"} | parts("libfoo0", "gfx10") | parts(
        "libbar0", "gfx10"
    )

    assert "Warning: libfoo0 1.0-1+deb13u1 is out" in machine.upload("1.0-1+deb13u1")
    if machine.chroot.suite == "bookworm":
        # Its apt cannot take back the libfoo0 that it has chosen for libfoo-dev. See the manual.
        assert "Breaks: libfoo0" in machine.run("! apt upgrade -y").stdout
        machine.run("apt-get upgrade -y")
    else:
        machine.run("apt upgrade -y")
    assert machine.served() == machine.served("bar") == ["gfx1030"]

    assert "is out" not in machine.convert()
    machine.run("apt upgrade -y")
    versions = machine.versions()
    assert versions["libfoo0-gfx10"] == "1.0-1+deb13u1a~packs1"
    assert versions["libfoo-dev"] == "1.0-1+deb13u1"
    assert machine.served() == machine.served("bar") == ["gfx1030"]


@pytest.mark.parametrize(
    "command", ["apt-get dist-upgrade -y", f"{INSTALL} libfoo0", f"{INSTALL} libfoo-dev"]
)
def test_a_newer_version_never_removes_gpu_support(machine, command):
    machine.convert()
    machine.run(f"{INSTALL} app")
    assert "is out" in machine.upload("1.0-2")
    machine.run(f"{command}; apt-get autoremove -y")
    assert "app" in machine.versions()
    assert machine.served() == machine.served("bar") == ALL
    has_arrived = machine.versions()["libfoo0"] == "1.0-2"
    assert has_arrived or "upgrade" in command
    assert ("is out" in machine.run("apt-get update").stdout) != has_arrived


def test_the_marker_and_a_repository_of_one_group(machine):
    machine.run(f"{INSTALL} app")
    machine.convert("--group", "gfx11")
    machine.run("apt upgrade -y; apt-get dist-upgrade -y")
    assert machine.served() == machine.served("bar") == ALL  # This may be a gfx10 machine.
    machine.rule_out_all_but("gfx11")
    machine.run("apt upgrade -y")
    assert machine.served() == machine.served("bar") == ["gfx1100"]


def test_from_no_split_to_groups_and_back(machine):
    machine.run(f"{INSTALL} app libfoo-dev")
    for revision, options in enumerate((["--no-split"], [], ["--no-split"]), 1):
        machine.convert(*options)
        machine.run("apt-get dist-upgrade -y")
        versions = machine.versions()
        assert versions["libfoo0"] == f"1.0-1a~packs{revision}"
        assert {"app", "libfoo-dev"} <= set(versions)
        assert machine.served() == machine.served("bar") == ALL
