"""Kernels give right answers from fat libraries and from packs, under Debian's HIP and ROCr."""

import re
import shutil
import subprocess

import pytest

from tests.pretend_gpu import RUNTIME, SUITES, PretendGpus
from tests.support.archive import binary_package
from tests.support.chroot import Chroot

from . import kernels, packed, results

pytestmark = pytest.mark.chroot

# Of different groups, with different instructions and waves of different sizes.
GPUS = ("gfx1030", "gfx90a")


def compute_fat_and_packed(suite, deb, directory, workload, soname, **options):
    """The results from the package's own library, and those from its packs."""
    subprocess.run(["dpkg-deb", "--extract", deb, directory / "fat"], check=True)
    packs = packed.unpack_packs(deb, directory / "packs")
    library = (packs / packed.LIBRARIES / soname).read_bytes()
    assert packed.LOADER.encode() in library
    assert b"__CLANG_OFFLOAD_BUNDLE__" not in library, "the answers might come from the fat code"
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


@pytest.fixture(scope="module")
def trixie():
    with Chroot("trixie", "minimal", RUNTIME["trixie"]) as chroot:
        yield chroot


def machine_code(*words):
    return b"".join(word.to_bytes(4, "little") for word in words)


S_ENDPGM, S_NOP = 0xBF810000, 0xBF800000


@pytest.mark.parametrize(
    ("ending", "complaint"),
    [
        ((0xBF920002, S_ENDPGM), "s_trap 2"),
        ((0xBF900001, S_ENDPGM), r"s_sendmsg sendmsg\(MSG_INTERRUPT\)"),
        ((0xD3B2C000, 0x18020100), "v_pk_add_f32 .* clamp"),
        ((0xBF82FFFF, S_ENDPGM), "a workgroup that has not ended after .*"),  # a branch to itself
    ],
    ids=["instruction", "message", "modifier", "endless loop"],
)
def test_what_the_gpu_cannot_do_is_named_and_never_skipped(trixie, ending, complaint):
    code = kernels.library("trixie", *GPUS).read_bytes()
    code = code.replace(machine_code(S_ENDPGM, S_NOP), machine_code(*ending))
    (trixie.shared / kernels.SONAME).write_bytes(code)
    with pytest.raises(AssertionError, match=f"lacks something: {complaint}, in _Z"):
        PretendGpus(trixie, "gfx90a").compute("kernels", f"./{kernels.SONAME}", check=False)


def test_a_program_that_hangs_fails_the_test(trixie):
    with pytest.raises(AssertionError, match="the time ran out"):
        PretendGpus(trixie, "gfx90a").emulate("sleep 60", check=False, seconds=0.1)


def test_the_gpu_works_while_the_program_is_inside_dlopen(trixie):
    """With this variable, the library's constructor waits for the GPU to copy its code."""
    shutil.copy(kernels.library("trixie", *GPUS), trixie.shared)
    at_load = {"HIP_ENABLE_DEFERRED_LOADING": "0"}
    outcome = PretendGpus(trixie, "gfx90a").compute("kernels", f"./{kernels.SONAME}", env=at_load)
    assert outcome.right_on == {0}
