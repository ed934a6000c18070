"""setup on Debian's own libraries, with dispatches on pretend GPUs."""

import re
import shutil
from pathlib import Path

import pytest

from debgen.formats import ar, deb
from debgen.formats.region import Region
from tests.formats import samples
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support import toy
from tests.support.archive import binary_package

from .machine import Machine

pytestmark = pytest.mark.chroot


def kernels(run):
    return [(dispatch.agent, dispatch.isa, dispatch.kernel) for dispatch in run.dispatches]


def fix_in(diagnosis):
    return re.search(r"sudo (debgen setup(?: --[a-z]+(?: gfx[\w,]+)?)*)", diagnosis)[1]


def test_rocrand_through_a_card_swap():
    with Machine("trixie", *RUNTIME["trixie"]) as machine:
        (machine.shared / "repository").mkdir()
        shutil.copy(binary_package("trixie", "librocrand1"), machine.shared / "repository")
        machine.run("rm /etc/apt/sources.list")
        toy.offer(machine, "repository")
        machine.apt("install librocrand1")
        # trixie's runtime gives the Ryzen's GPU the code for gfx1030.
        gpus = PretendGpus(machine, "gfx1100", "gfx1036")
        before = gpus.call("rocrand", "librocrand.so.1")
        assert before.isas_by_agent == {0: {"gfx1100"}, 1: {"gfx1030"}}
        machine.say("debgen setup --yes")
        assert kernels(gpus.call("rocrand", "librocrand.so.1")) == kernels(before)

        gpus = PretendGpus(machine, "gfx906")
        assert not gpus.call("rocrand", "librocrand.so.1", check=False).dispatches
        machine.say(fix_in(machine.say("debgen doctor", status=1)) + " --yes")
        assert gpus.call("rocrand", "librocrand.so.1").isas_by_agent == {0: {"gfx906"}}


def next_upload(package, directory):
    """The same files under a higher version, without compressing them again."""
    control = deb.read_control(package).files
    text = re.sub(rb"(?m)^Version: .*", rb"\g<0>+1", control["control"])
    *_, (name, data) = ar.members(Region.of(package.read_bytes()))
    parts = [("control.tar", samples.tar({**control, "control": text}))]
    parts.append((name, data.read(0, data.size)))
    directory.mkdir()
    (directory / "next.deb").write_bytes(samples.ar([("debian-binary", b"2.0\n"), *parts]))


@pytest.mark.long
def test_llama_cpp_on_a_desktop():
    libraries = "libggml0-backend-hip librocblas4"
    with Machine("sid", "llama.cpp", "libggml0-backend-hip") as machine:

        def size():
            files = f"dpkg -L {libraries} | grep ^/usr/lib | xargs -I@ find @ -maxdepth 0 -type f"
            sizes = machine.output(f"{files} -printf '%s\\n' 2>/dev/null || true")
            return sum(map(int, sizes.split()))

        def compute(gpus):
            return gpus.run("timeout 900 python3 ggml_graph.py")

        shutil.copy(Path(__file__).with_name("ggml_graph.py"), machine.shared)
        gpus = PretendGpus(machine, "gfx1100", "gfx1036")
        full, before = size(), compute(gpus)
        assert before.isas_by_agent == {0: {"gfx1100"}}
        assert any("bin_bcast" in kernel for _, _, kernel in kernels(before))

        print(machine.run("debgen setup --yes").stdout)
        print(f"From {full >> 20} MiB to {size() >> 20} MiB")
        assert size() <= full / 6 and kernels(compute(gpus)) == kernels(before)
        machine.say("debgen doctor")

        next_upload(binary_package("sid", "libggml0-backend-hip"), machine.shared / "next")
        toy.offer(machine, "next")
        assert "Slimmed libggml0-backend-hip" in machine.apt("install libggml0-backend-hip")
        assert size() <= full / 6 and kernels(compute(gpus)) == kernels(before)

        gpus = PretendGpus(machine, "gfx1102", "gfx1036")
        machine.say(fix_in(machine.say("debgen doctor", status=1)) + " --yes")
        assert size() <= full / 6 and compute(gpus).isas_by_agent == {0: {"gfx1102"}}

        machine.say("debgen setup --undo --yes")
        assert machine.output("dpkg --verify") == "" and size() == full
