"""The pretend GPUs themselves: other tests believe what they log."""

import zlib

import pytest

from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot

from . import SUITES, PretendGpus, log

ROCRAND = "usr/lib/x86_64-linux-gnu/librocrand.so.1"


@pytest.fixture(scope="module", params=SUITES)
def chroot(request):
    """A user's machine, with the files of Debian's rocRAND in /build."""
    files = unpacked_package(request.param, "librocrand1")
    with Chroot(request.param, "build", shared=files) as machine:
        yield machine


@pytest.mark.chroot
def test_each_gpu_is_given_its_own_code_from_the_library(chroot):
    gpus = PretendGpus(chroot, "gfx1030", "gfx90a:xnack+")
    run = gpus.call("rocrand", f"/build/{ROCRAND}")

    assert run.agents == ["gfx1030", "gfx90a:sramecc+:xnack+"]
    assert run.isas_by_agent == {0: {"gfx1030"}, 1: {"gfx90a"}}
    assert not [dispatch for dispatch in run.dispatches if "rocclr" in dispatch.kernel]
    versions = chroot.output("grep -h gfx_target /sys/class/kfd/kfd/topology/nodes/*/properties")
    assert versions.split()[1::2] == ["0", "100300", "90010"]

    library = (chroot.shared / ROCRAND).read_bytes()
    for size, crc in {(dispatch.size, dispatch.crc) for dispatch in run.dispatches}:
        assert crc in checksums_of_code_objects(library, size)


def checksums_of_code_objects(library, size):
    start = 0
    while (start := library.find(b"\x7fELF\2\1\1\x40", start + 1)) > 0:
        yield zlib.crc32(library[start : start + size])


@pytest.mark.chroot
def test_a_gpu_without_code_is_given_nothing(chroot):
    run = PretendGpus(chroot, "gfx1103").call("rocrand", f"/build/{ROCRAND}", check=False)
    assert run.agents == ["gfx1103"]
    assert run.returncode and not run.dispatches


ROUND_TRIP = """
#include <hip/hip_runtime_api.h>
#include <stdio.h>
int main(void) {
    char *first, *second, text[] = "........";
    hipMalloc((void **)&first, 4096);
    hipMalloc((void **)&second, 4096);
    hipMemcpy(first, "abcdefgh", 8, hipMemcpyHostToDevice);
    hipMemset(first + 2, '-', 3);
    hipMemcpy(second, first + 1, 7, hipMemcpyDeviceToDevice);
    hipMemcpy(text, second, 7, hipMemcpyDeviceToHost);
    puts(text);
}
"""


@pytest.mark.chroot
def test_memory_works_and_hip_s_own_kernels_do_not_count(chroot):
    chroot.host_path("/trip.c").write_text(ROUND_TRIP)
    chroot.run("gcc -D__HIP_PLATFORM_AMD__ /trip.c -lamdhip64 -o /trip")
    run = PretendGpus(chroot, "gfx1100").run("/trip")
    assert run.stdout == "b---fgh.\n"
    assert "\nblit " in run.log
    assert run.dispatches == run.loads == []


@pytest.mark.chroot
@pytest.mark.long
@pytest.mark.parametrize(
    ("suite", "workload", "soversion"),
    [
        ("trixie", "rocsparse", 0),
        ("sid", "rocsparse", 1),
        ("experimental", "rocsparse", 1),
        ("trixie", "rocblas", 0),
        ("sid", "rocblas", 4),
    ],
)
def test_the_large_libraries_dispatch(suite, workload, soversion):
    files = unpacked_package(suite, f"lib{workload}{soversion}")
    library = f"/build/usr/lib/x86_64-linux-gnu/lib{workload}.so.{soversion}"
    with Chroot(suite, "build", () if suite == "trixie" else ["libroctx64-4"], files) as chroot:
        for late in False, True:
            run = PretendGpus(chroot, "gfx1030", "gfx1100").call(workload, library, late=late)
            assert run.isas_by_agent == {0: {"gfx1030"}, 1: {"gfx1100"}}
            assert len(run.dispatches) >= 6

        # What wording.MISSING_CODE_SYMPTOM says.
        run = PretendGpus(chroot, "gfx1103").call(workload, library, check=False)
        assert run.agents and not run.dispatches
        dies = suite == "experimental" or (suite, workload) == ("sid", "rocblas")
        assert (run.returncode != 0) == dies


def test_a_gap_in_the_stand_in_fails_the_test():
    with pytest.raises(AssertionError, match="hsa_amd_vmem_map"):
        log.parse("agent agent=0 isa=gfx1030\nunimplemented hsa_amd_vmem_map\n")
