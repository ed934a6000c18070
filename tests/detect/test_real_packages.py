"""detect, run and the marker against split packages that were really built and installed."""

import json
import shlex

import pytest

from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.selector.machine import Machine
from tests.selector.repository import build_uploads
from tests.support.archive import binary_package
from tests.support.chroot import Chroot
from tests.support.cli import debgen
from tests.support.needs import need_tools


@pytest.mark.long
@pytest.mark.chroot
def test_a_machine_with_split_packages(tmp_path):
    need_tools("dpkg-scanpackages")
    with Machine("trixie", build_uploads(tmp_path)) as machine:
        machine.plug("gfx1030", "gfx1100")
        machine.publish("fat", "split")
        machine.apt("install app barapp")
        state = "usr/share/amdgpu-variants etc/alternatives var/lib/dpkg/status"
        machine.run(f"mkdir /build/root; cp -a --parents {state} /build/root", cwd="/")
        root = machine.shared / "root"
        options = ("--sysfs", machine.sysfs, "--root", root)

        for gpu, isa in (("0", "gfx1030"), ("1", "gfx1100")):
            result = debgen("run", *options, "--gpu", gpu, "--print", env={"PATH": "/usr/bin"})
            exports = result.stdout.replace(str(root), "")
            for program in ("app", "barapp"):
                assert isa in machine.output(f"{exports}{program}").split()

        machine.plug("gfx1030")
        marker = machine.shared / "amdgpu-local.deb"
        answer = json.loads(debgen("detect", *options, "--json", "--marker", marker).stdout)
        assert answer["packages"] == ["libbar0-gfx10", "libtoy0-gfx10"]
        assert "libtoy0-gfx11 is active" in " ".join(answer["advice"])
        command = answer["marker"].replace(shlex.quote(str(marker)), "./amdgpu-local.deb")
        machine.follow(command, "apt install")
        assert machine.variants() == machine.variants("libbar0") == {"gfx10"}
        assert "gfx1030" in machine.loaded("app")
        assert "gfx1030" in machine.loaded("barapp")


@pytest.mark.long
@pytest.mark.chroot
def test_a_machine_with_packs_follows_detects_advice(tmp_path):
    debgen("convert", "--no-dbgsym", binary_package("sid", "librocrand1"), "-o", tmp_path / "repo")
    with Chroot("sid", "minimal", RUNTIME["sid"], shared=tmp_path) as chroot:
        gpus = PretendGpus(chroot, "gfx1030", "gfx1100")
        chroot.run("echo 'deb [trusted=yes] copy:/build/repo ./' >/etc/apt/sources.list")
        chroot.run("apt-get -qq update && apt-get -qq install librocrand1-gfx10")
        # All that detect reads has been written by now, so it is in the chroot's upper layer.
        options = ("--sysfs", chroot.sysfs, "--root", chroot.host_path("/"))
        answer = debgen("detect", *options).stdout
        assert "librocrand1-gfx10 has code for gfx1030" in answer
        assert "Install: sudo apt install librocrand1-gfx11\n" in answer

        chroot.run("apt-get -qq install librocrand1-gfx11")
        answer = debgen("detect", *options).stdout
        assert ("work together" in answer, "Install:" in answer) == (True, False)
        result = debgen("run", *options, "--gpu", "0,1", "--print")
        assert result.stderr == ""
        run = gpus.run(result.stdout + gpus.call_command("rocrand", "librocrand.so.1"))
        assert run.isas_by_agent == {0: {"gfx1030"}, 1: {"gfx1100"}}
