"""A user's machine, for tests of what apt does with the toy library of hiptoy."""

import shutil

from tests.addon import hiptoy, support
from tests.pretend_gpu import PretendGpus
from tests.source import debs
from tests.source.debs import LIBDIR
from tests.support.cli import debgen

DATA = f"/{LIBDIR}/{hiptoy.DATA}"
INSTALL = "apt-get install -y --no-install-recommends"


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
