"""rocBLAS's users on sid: a gfx1031 gets from packs what Debian's give it under the override."""

import shlex
import subprocess

import pytest

from tests.pretend_gpu import PretendGpus
from tests.support.cli import ROOT

from .real import RealLibrary, launches
from .standin import LIB

pytestmark = [pytest.mark.chroot, pytest.mark.long]

OVERRIDE = {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
ONE_BATCH = r"m=16,n=(1|9|16),k=256,bs=\[1,1\]"
# ggml picks among kernels and block sizes for these by the GPU's name.
GGML_CASES = {
    "quantised products": ("MUL_MAT", f"type_a=(q4_0|q6_K),type_b=f32,{ONE_BATCH}"),
    "products through rocBLAS": ("MUL_MAT", f"type_a=(f32|f16),type_b=(f32|f16),{ONE_BATCH}"),
    "attention": ("FLASH_ATTN_EXT", r"hsk=64,hsv=64,nh=4,nr23=\[1,1\],kv=512,nb=(1|32),.*f16"),
    "sorting": ("ARGSORT", r"ne=\[(8|16|60),"),
}


@pytest.fixture(scope="module")
def stack():
    users = ("librocsolver0", "libhipblas2", "libggml0-backend-hip")
    installed = ("libfmt11", "llama.cpp-tests")
    isas = ("gfx1030", "gfx10-3-generic")
    with RealLibrary("sid", "librocblas4", isas, users, installed) as machine:
        source = ROOT / "tests/repository/workloads.c"
        command = ["cc", "-shared", "-fPIC", source, "-o", machine.shared / "workloads.so"]
        subprocess.run(command, check=True)
        yield machine


def assert_same_launches(stack, command):
    def run(tree, **variables):
        variables["LD_LIBRARY_PATH"] = f"/build/{tree}/{LIB}"
        (backend,) = (stack.shared / tree).rglob("libggml-hip.so")
        variables["GGML_BACKEND_PATH"] = f"/build/{backend.relative_to(stack.shared)}"
        # No kernel runs, so a program that checks its results fails.
        return PretendGpus(stack, "gfx1031").run(command, env=variables, check=False)

    fat, packed = run("fat", **OVERRIDE), run("packed")
    assert fat.dispatches, fat.stdout + fat.stderr
    assert launches(packed) == launches(fat), packed.stderr
    print(len(fat.dispatches), "dispatches of", len({one.kernel for one in fat.dispatches}))


def test_rocsolver(stack):
    """Its own code is generic, so only rocBLAS serves the GPU as a near one."""
    assert_same_launches(stack, PretendGpus.call_command("rocsolver", "/build/workloads.so"))


@pytest.mark.parametrize("case", GGML_CASES)
def test_ggml(stack, case):
    operation, parameters = GGML_CASES[case]
    program = "/usr/libexec/*/llama.cpp-tests/test-backend-ops"
    assert_same_launches(stack, f"{program} -b ROCm0 -o {operation} -p {shlex.quote(parameters)}")
