"""detect, run and the marker against split packages that were really built and installed."""

import shlex
import shutil

import pytest

from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support.archive import binary_package
from tests.support.chroot import Chroot
from tests.support.cli import debgen


@pytest.mark.long
@pytest.mark.chroot
def test_a_machine_with_packs_follows_detects_advice(tmp_path):
    debgen("convert", "--no-dbgsym", binary_package("sid", "librocrand1"), "-o", tmp_path / "repo")
    with Chroot("sid", "minimal", RUNTIME["sid"], shared=tmp_path) as chroot:
        gpus = PretendGpus(chroot, "gfx1030", "gfx1100")
        chroot.run("echo 'deb [trusted=yes] copy:/build/repo ./' >/etc/apt/sources.list")
        chroot.run("apt-get -qq update")
        # All that detect reads has been written by now, so it is in the chroot's upper layer.
        options = ("--sysfs", chroot.sysfs, "--root", chroot.host_path("/"))
        names = debgen("detect", "-q", "librocrand1", *options[2:], "--gpu", "RX 6800").stdout
        assert names == "librocrand1-gfx10\n"
        chroot.run(f"apt-get -qq install {names}")
        answer = debgen("detect", *options).stdout
        assert "librocrand1: works on" in answer
        assert "Install: sudo apt install librocrand1-gfx11\n" in answer

        chroot.run("apt-get -qq install librocrand1-gfx11")
        answer = debgen("detect", *options).stdout
        assert (answer.count("librocrand1: works on"), "Install:" in answer) == (2, False)
        result = debgen("run", *options, "--gpu", "0,1", "--print")
        assert result.stderr == ""
        run = gpus.run(result.stdout + gpus.call_command("rocrand", "librocrand.so.1"))
        assert run.isas_by_agent == {0: {"gfx1030"}, 1: {"gfx1100"}}


@pytest.mark.long
@pytest.mark.chroot
def test_run_makes_debians_rocrand_compute_on_a_near_gpu_beside_another_card():
    with Chroot("sid", "minimal", RUNTIME["sid"]) as chroot:
        gpus = PretendGpus(chroot, "gfx1100", "gfx1031")
        shutil.copy(binary_package("sid", "librocrand1"), chroot.shared / "rocrand.deb")
        chroot.run("dpkg -i rocrand.deb")
        assert gpus.compute("rocrand", "librocrand.so.1", check=False).right_on != {0, 1}
        options = ("--sysfs", chroot.sysfs, "--root", chroot.host_path("/"), "--gpu", "0,1")
        exports = shlex.split(debgen("run", *options, "--print").stdout)
        env = dict(word.split("=") for word in exports if word != "export")
        assert env["HSA_OVERRIDE_GFX_VERSION_2"] == "10.3.0"
        assert gpus.compute("rocrand", "librocrand.so.1", env=env).right_on == {0, 1}
