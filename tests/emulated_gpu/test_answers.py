"""Kernels give right answers from fat libraries and from packs, under Debian's HIP and ROCr."""

import re
import subprocess

import pytest

from tests.pretend_gpu import RUNTIME, SUITES, PretendGpus
from tests.support.archive import binary_package
from tests.support.chroot import Chroot

from . import kernels, packed, results

pytestmark = pytest.mark.chroot

# Of different groups, with different instructions and waves of different sizes.
GPUS = ("gfx1030", "gfx90a")
LOADER = b"libamdgpu-packs.so"


def compute_fat_and_packed(suite, deb, directory, workload, soname, **options):
    """The results from the package's own library, and those from its packs."""
    subprocess.run(["dpkg-deb", "--extract", deb, directory / "fat"], check=True)
    packs = packed.unpack_packs(deb, directory / "packs")
    assert LOADER in (packs / packed.LIBRARIES / soname).read_bytes()
    with Chroot(suite, "minimal", RUNTIME[suite], directory) as chroot:
        gpus = PretendGpus(chroot, *GPUS)
        fat = packed.compute(gpus, workload, "fat", soname, **options)
        return fat, packed.compute(gpus, workload, "packs", soname, **options)


def compute_kernels(suite, code, directory, **options):
    deb = kernels.package(code, directory)
    return compute_fat_and_packed(suite, deb, directory, "kernels", kernels.SONAME, **options)


@pytest.mark.parametrize("suite", SUITES)
def test_kernels_from_hipcc(suite, tmp_path):
    fat, packs = compute_kernels(suite, kernels.library(suite, *GPUS).read_bytes(), tmp_path)
    assert fat.right_on == packs.right_on == {0, 1}
    assert [execution.gpu for execution in packs.executions] == [0, 0, 0, 1, 1, 1]
    assert packs.executions == fat.executions


def test_one_changed_instruction_gives_a_wrong_answer(tmp_path):
    """The control: the answers come from the library's own code, and each GPU runs its own."""
    # gfx1030's "v_fmac_f32 vN, sN, vN" in saxpy. A "v_mul_f32" in its place forgets to add y.
    fmac, mul = rb"(?<=[\x00-\x0f][\x00-\x0e][\x00-\x0e])\x56(?=\x00\x80\x70\xdc)", b"\x10"
    code, changes = re.subn(fmac, mul, kernels.library("trixie", *GPUS).read_bytes())
    assert changes == 1
    for outcome in compute_kernels("trixie", code, tmp_path, check=False):
        assert outcome.returncode == 0
        assert outcome.wrong == [results.Answer(device=0, name="saxpy", right=0, total=1000)]
        assert outcome.right_on == {1}


@pytest.mark.parametrize(
    "suite",
    ["trixie", *(pytest.param(suite, marks=pytest.mark.long) for suite in ("sid", "experimental"))],
)
def test_debian_s_rocrand(suite, tmp_path):
    deb = binary_package(suite, "librocrand1")
    fat, packs = compute_fat_and_packed(suite, deb, tmp_path, "rocrand", "librocrand.so.1")
    assert fat.right_on == packs.right_on == {0, 1}
    assert {execution.gpu for execution in packs.executions} == {0, 1}
    assert packs.executions == fat.executions


def test_an_unknown_instruction_is_named_and_never_skipped(tmp_path):
    s_endpgm, s_trap = b"\x00\x00\x81\xbf", b"\x02\x00\x92\xbf"
    code = kernels.library("trixie", *GPUS).read_bytes().replace(s_endpgm, s_trap)
    (tmp_path / kernels.SONAME).write_bytes(code)
    with (
        Chroot("trixie", "minimal", RUNTIME["trixie"], tmp_path) as chroot,
        pytest.raises(AssertionError, match="lacks something: s_trap 2"),
    ):
        PretendGpus(chroot, "gfx1030").compute("kernels", f"./{kernels.SONAME}", check=False)
