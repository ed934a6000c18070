"""setup on Debian's own libraries, with dispatches on pretend GPUs."""

import re
import shutil
from pathlib import Path

import pytest

from debgen import __version__
from debgen.formats import ar, deb
from debgen.formats.region import Region
from debgen.machine import loaderpackage
from tests.formats import samples
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support import toy
from tests.support.archive import binary_package

from .machine import Machine, debgen_deb

pytestmark = [pytest.mark.chroot, pytest.mark.long]

MIB = 1 << 20


def kernels(run):
    return [(dispatch.agent, dispatch.isa, dispatch.kernel) for dispatch in run.dispatches]


def assert_stops(run):
    assert run.returncode == 69 and "sudo debgen setup" in run.stderr and not run.dispatches, run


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
        assert_stops(gpus.call("rocrand", "librocrand.so.1", check=False))
        machine.say(fix_in(machine.say("debgen doctor", status=1)) + " --yes")
        assert gpus.call("rocrand", "librocrand.so.1").isas_by_agent == {0: {"gfx906"}}


def test_a_near_gpu_computes_and_one_that_cannot_is_named():
    """sid's runtime gives an RX 6700 XT no code of Debian's."""
    with Machine("sid", *RUNTIME["sid"], "librocrand1") as machine:
        gpus = PretendGpus(machine, "gfx1031")
        assert "Set up." in machine.say("debgen setup --yes")
        assert gpus.compute("rocrand", "librocrand.so.1").right_on == {0}
        said = machine.say("debgen setup --yes --exclude librocrand1")
        assert "but not every library works on gfx1031" in said and "To fix that" in said


def next_upload(package, directory):
    """The same files under a higher version, without compressing them again."""
    control = deb.read_control(package).files
    text = re.sub(rb"(?m)^Version: .*", rb"\g<0>+1", control["control"])
    *_, (name, data) = ar.members(Region.of(package.read_bytes()))
    parts = [("control.tar", samples.tar({**control, "control": text}))]
    parts.append((name, data.read(0, data.size)))
    (directory / "next.deb").write_bytes(samples.ar([("debian-binary", b"2.0\n"), *parts]))


def test_llama_cpp_on_a_desktop():
    libraries = "libggml0-backend-hip librocblas4"
    with Machine("sid", "llama.cpp", "libggml0-backend-hip") as machine:

        def size():
            files = f"dpkg -L {libraries} | grep ^/usr/lib | xargs -I@ find @ -maxdepth 0 -type f"
            sizes = machine.output(f"{files} -printf '%s\\n' 2>/dev/null || true")
            return sum(map(int, sizes.split()))

        def compute(gpus, check=True):
            return gpus.run("timeout 900 python3 ggml_graph.py", check=check)

        def set_up(command):
            print(f"$ {command}", machine.run(f"{command} --yes").stdout, sep="\n")
            print(f"From {full / MIB:.0f} MiB to {size() / MIB:.0f} MiB", flush=True)

        shutil.copy(Path(__file__).with_name("ggml_graph.py"), machine.shared)
        repository = machine.shared / "repository"
        repository.mkdir()
        debgen_deb(repository, __version__)
        loaderpackage.build("amd64", repository)
        toy.offer(machine, "repository")
        machine.apt("install debgen")
        gpus = PretendGpus(machine, "gfx1100", "gfx1036")
        full, before = size(), compute(gpus)
        assert before.isas_by_agent == {0: {"gfx1100"}}
        assert any("bin_bcast" in kernel for _, _, kernel in kernels(before))

        set_up("debgen setup --all")
        assert size() <= 300 * MIB and kernels(compute(gpus)) == kernels(before)
        set_up("debgen setup --detected")
        assert size() <= 120 * MIB and kernels(compute(gpus)) == kernels(before)
        machine.say("debgen doctor")

        gpus = PretendGpus(machine, "gfx1102", "gfx1036")
        assert_stops(compute(gpus, check=False))
        set_up(fix_in(machine.say("debgen doctor", status=1)))
        swapped = compute(gpus)
        assert size() <= 120 * MIB and swapped.isas_by_agent == {0: {"gfx1102"}}

        next_upload(binary_package("sid", "libggml0-backend-hip"), repository)
        toy.offer(machine, "repository")
        assert "Packed libggml0-backend-hip" in machine.apt("install libggml0-backend-hip")
        assert size() <= 120 * MIB and kernels(compute(gpus)) == kernels(swapped)

        machine.apt("purge --autoremove debgen")
        assert kernels(compute(gpus)) == kernels(swapped)
        assert_stops(compute(PretendGpus(machine, "gfx1100"), check=False))

        machine.apt("install debgen")
        set_up("debgen setup --undo")
        assert machine.output(f"dpkg --verify {libraries}") == "" and size() == full
        assert kernels(compute(PretendGpus(machine, "gfx1100", "gfx1036"))) == kernels(before)
