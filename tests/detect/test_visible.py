"""The visibility variables. HIP's part is the real runtime's; ROCr's is the stand-in's model."""

import re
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
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support.chroot import Chroot
from tests.support.needs import need_tools
from tests.support.sysfs import write_sysfs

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
]


@pytest.mark.chroot
@pytest.mark.parametrize("suite", ["trixie", "sid"])
def test_debgen_sees_the_gpus_that_hip_sees(archmap, suite):
    need_tools("cc")
    with Chroot(suite, "minimal", RUNTIME[suite]) as chroot:
        source = Path(__file__).with_name("list_devices.c")
        subprocess.run(["cc", source, "-o", chroot.shared / "list", "-ldl"], check=True)
        pretend = PretendGpus(chroot, *CARDS)
        gpus = read_machine(archmap, chroot.sysfs).gpus

        def seen_by_hip(env, exports=""):
            script = f"{exports}./list libamdhip64.so.{RUNTIME[suite][0][-1]}"
            return re.findall(r"gfx\w+", pretend.run(script, env=env).stdout)

        for env, places in CASES:
            expected = [CARDS[place] for place in places]
            assert seen_by_hip(env) == expected, env
            assert [device.gpu.isa for device in visible.devices(gpus, env)] == expected, env

        env = {ROCR: "1,2", CUDA: "1,0"}
        arguments = ("--sysfs", chroot.sysfs, "--root", chroot.shared, "--gpu", "0", "--print")
        exports = invoke("run", *arguments, env=env).stdout
        assert seen_by_hip(env, exports) == ["gfx1100"], shlex.split(exports)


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
