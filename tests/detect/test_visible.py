"""The visibility variables, against the real HIP and ROCr of each suite on emulated GPUs."""

import shlex
import subprocess
from pathlib import Path

import pytest

from debgen.base.errors import UserError
from debgen.cli.gpus import detected_gpus
from debgen.gpus import visible
from debgen.gpus.sysfs import read_machine
from debgen.gpus.visible import CUDA, HIP, ROCR
from tests.detect.system import invoke
from tests.emulated_gpu import topology
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support.chroot import Chroot
from tests.support.needs import need_tools
from tests.support.sysfs import write_sysfs

LONG = pytest.mark.long
CARDS = ("gfx803", "gfx1030", "gfx1100")
# The settings, and the places in CARDS of the GPUs that a program sees.
CASES = [
    ({}, [0, 1, 2]),
    ({"ROC_ENABLE_PRE_VEGA": "0"}, [0, 1, 2]),
    ({HIP: ""}, []),
    ({CUDA: ""}, []),
    ({HIP: "", CUDA: "1"}, []),
    ({HIP: "2", CUDA: ""}, [2]),
    ({CUDA: "2,0"}, [2, 0]),
    ({ROCR: "2", HIP: "2"}, []),
    ({ROCR: "1,0", HIP: "1,0"}, [0, 1]),
    ({ROCR: "2,1", CUDA: "1"}, [1]),
    ({HIP: "1,1,2"}, [1, 2]),
    ({HIP: "1, 2"}, [1]),
    ({HIP: "2,01,0"}, [2]),
    ({ROCR: "gpu-ab00000000000003,GPU-AB00000000000001"}, [2, 0]),
    ({ROCR: "GPU-ab"}, []),
]
# HIP 5 takes no UUID in its own list, and sees no GPU with any of these.
CASES_OF_LATER_HIP = [
    ({HIP: "GPU-ab00000000000002,0"}, [1, 0]),
    ({HIP: "GPU-AB00000000000002"}, []),
    ({ROCR: "2,1", HIP: "GPU-ab"}, [2]),
]


@pytest.fixture
def with_uuids(monkeypatch):
    complete = topology.complete

    def add_uuids(sysfs, gpus):
        complete(sysfs, gpus)
        for node in range(1, len(gpus) + 1):
            with (sysfs / f"class/kfd/kfd/topology/nodes/{node}/properties").open("a") as file:
                file.write(f"unique_id {0xAB << 56 | node}\n")

    monkeypatch.setattr(topology, "complete", add_uuids)


@pytest.mark.chroot
@pytest.mark.parametrize("suite", ["trixie", "sid", pytest.param("experimental", marks=LONG)])
def test_debgen_sees_the_gpus_that_hip_sees(archmap, suite, with_uuids):
    need_tools("cc")
    runtime = archmap.suite(suite)
    takes_uuids = suite != "trixie"
    cases = CASES + [(env, places if takes_uuids else []) for env, places in CASES_OF_LATER_HIP]
    with Chroot(suite, "minimal", RUNTIME[suite]) as chroot:
        source = Path(__file__).with_name("list_devices.c")
        subprocess.run(["cc", source, "-o", chroot.shared / "list", "-ldl"], check=True)
        pretend = PretendGpus(chroot, *CARDS)
        command = f"./list libamdhip64.so.{runtime.hip_version[0]}"
        settings = [shlex.join(map("=".join, env.items())) for env, _ in cases]
        lines = pretend.emulate("\n".join(f"env {each} {command}" for each in settings)).stdout
        gpus = read_machine(archmap, chroot.sysfs).gpus
        addresses = sorted(gpu.address for gpu in gpus)

        for (env, places), line in zip(cases, lines.splitlines(), strict=True):
            expected = [addresses[place] for place in places]
            assert line.split() == expected, env
            assert [d.gpu.address for d in visible.devices(gpus, env, runtime)] == expected, env

        env = {ROCR: "1,2", CUDA: "1,0"}
        arguments = ("--sysfs", chroot.sysfs, "--root", chroot.shared, "--gpu", "0", "--print")
        exports = invoke("run", *arguments, env=env).stdout
        assert pretend.emulate(exports + command, env=env).stdout.split() == [addresses[2]]


def test_detected_gpus_may_keep_to_the_visible_ones(archmap, tmp_path, monkeypatch, capsys):
    sysfs = str(write_sysfs(tmp_path, "gfx1036", "gfx1100"))
    monkeypatch.setenv(ROCR, "1")
    both, kept = detected_gpus(archmap, sysfs), detected_gpus(archmap, sysfs, only_visible=True)
    assert [gpu.isa for gpu in both] == ["gfx1100", "gfx1036"]
    assert [gpu.isa for gpu in kept] == ["gfx1100"]
    assert f"(gfx1036), which {ROCR}='1' hides" in capsys.readouterr().err
    assert visible.hiding(both, kept, {HIP: ""}) == f"unset {HIP}; export {ROCR}=1"
    assert visible.hiding(both, both, {}) is None
    monkeypatch.setenv(ROCR, "")
    with pytest.raises(UserError, match="hides every GPU"):
        detected_gpus(archmap, sysfs, only_visible=True)
