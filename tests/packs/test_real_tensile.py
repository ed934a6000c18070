"""Debian's rocBLAS and hipBLASLt with Tensile's files compressed, on each runtime."""

import json

import pytest

from tests.pretend_gpu import PretendGpus
from tests.support.cli import debgen

from .real import RealLibrary, launches

pytestmark = [pytest.mark.chroot, pytest.mark.long]

STOPPED = 69
# With its cache on, sid's comgr mixes up the compressed bundles of Debian's own hipBLASLt.
NO_CACHE = {"AMD_COMGR_CACHE": "0"}
ROCBLAS = [("trixie", "librocblas0"), ("sid", "librocblas4"), ("experimental", "librocblas5")]


@pytest.fixture(scope="module", params=ROCBLAS, ids=lambda pair: pair[0])
def rocblas(request):
    with RealLibrary(*request.param, ["gfx90a", "gfx1010", "gfx1030", "gfx1100"]) as library:
        yield library


@pytest.fixture(scope="module", params=["sid", "experimental"])
def hipblaslt(request):
    with RealLibrary(request.param, "libhipblaslt1", ["gfx90a", "gfx1100"]) as library:
        yield library


def assert_stopped(run, *words):
    assert (run.returncode, run.dispatches) == (STOPPED, []), run.stderr
    assert all(word in run.stderr for word in words), run.stderr


@pytest.mark.parametrize("gpus", [["gfx90a"], ["gfx90a:xnack+"], ["gfx1030", "gfx1100"]], ids=str)
def test_rocblas_dispatches_the_same_kernels_from_the_same_bytes(rocblas, gpus):
    assert not rocblas.packed.notices
    fat = rocblas.call("fat", "gemm", *gpus, check=False, **NO_CACHE)
    packed = rocblas.call("packed", "gemm", *gpus, check=False)
    assert fat.dispatches and (packed.dispatches, packed.stdout) == (fat.dispatches, fat.stdout)


@pytest.mark.parametrize("gpu", ["gfx1030", "gfx1031"])
def test_rocblas_computes_the_right_product(rocblas, gpu):
    assert PretendGpus(rocblas, gpu).compute("rocblas", rocblas.path_in("packed")).right_on == {0}


def test_rocblas_initialize_loads_the_same_code_from_one_group(rocblas):
    rocblas.split_with_only("gfx10")
    fat = rocblas.call("fat", "initialize", "gfx1030", **NO_CACHE)
    split = rocblas.call("split", "initialize", "gfx1030")
    assert fat.loads and sorted(split.loads) == sorted(fat.loads)


def test_rocblas_follows_its_variable_to_compressed_and_to_plain_files(rocblas):
    expected = rocblas.call("packed", "gemm", "gfx1030").dispatches
    rocblas.split_with_only("gfx11")
    for tree in ("packed", "fat"):
        (directory,) = (rocblas.shared / tree).glob("usr/lib/*/rocblas/*/library")
        path = f"/build/{directory.relative_to(rocblas.shared)}"
        run = rocblas.call("split", "gemm", "gfx1030", ROCBLAS_TENSILE_LIBPATH=path)
        assert run.dispatches == expected


@pytest.mark.parametrize("workload", ["gemm", "initialize"])
def test_rocblas_stops_for_files_that_are_absent_or_damaged(rocblas, workload):
    root = rocblas.split_with_only("gfx10")
    run = rocblas.call("split", workload, "gfx1100", check=False)
    assert_stopped(run, f"install {rocblas.package}-gfx11")
    assert_stopped(rocblas.call("packed", workload, "gfx906", check=False), "left out")

    (link,) = root.glob("usr/lib/*/rocblas/*/library/Kernels.so-000-gfx1030.hsaco")
    stored, data = link.resolve(), link.read_bytes()
    stored.unlink()
    stored.write_bytes(data[:-500] + bytes(100) + data[-400:])
    run = rocblas.call("split", workload, "gfx1030", check=False)
    assert_stopped(run, f"damaged; reinstall {rocblas.package}-gfx10")


def test_rocblas_stops_when_the_file_with_its_kernel_was_deleted(rocblas):
    root = rocblas.copy(rocblas.shared / "packed", "lost")
    for file in root.glob("usr/lib/*/rocblas/*/library/TensileLibrary*_gfx1030.co"):
        file.unlink()
    run = rocblas.call("lost", "gemm", "gfx1030", check=False)
    assert_stopped(run, f"missing; reinstall {rocblas.package}")


@pytest.mark.parametrize(("gpu", "version"), [("gfx1031", "10.3.0"), ("gfx1012", "10.1.0")])
def test_rocblas_serves_a_near_gpu_as_debians_does_under_the_override(rocblas, gpu, version):
    fat = rocblas.call("fat", "rocblas", gpu, HSA_OVERRIDE_GFX_VERSION=version, **NO_CACHE)
    packed = rocblas.call("packed", "rocblas", gpu)
    assert len(fat.dispatches) >= 3 and launches(packed) == launches(fat)


def test_inspect_sees_through_rocblas(rocblas):
    arguments = ("--json", "--gpu=gfx1030,gfx906", rocblas.shared / "packed")
    found = json.loads(debgen("inspect", *arguments, status=1).stdout)
    assert [gpu["loads"] for gpu in found["gpus"]] == [True, False] and not found["unopened"]


@pytest.mark.parametrize("gpu", ["gfx90a", "gfx1100"])
def test_hipblaslt_runs_both_matmuls(hipblaslt, gpu):
    fat = hipblaslt.call("fat", "two_matmuls", gpu, **NO_CACHE)
    packed = hipblaslt.call("packed", "two_matmuls", gpu)
    assert len({one.crc for one in fat.dispatches}) >= 2 and packed.dispatches == fat.dispatches
    if hipblaslt.suite == "sid":
        assert "two_matmuls 6" in hipblaslt.call("fat", "two_matmuls", gpu, check=False).stdout


def test_hipblaslts_other_operations_find_their_kernels(hipblaslt):
    fat = hipblaslt.call("fat", "softmax", "gfx90a", **NO_CACHE)
    assert fat.dispatches == hipblaslt.call("packed", "softmax", "gfx90a").dispatches != []


def test_hipblaslt_names_a_group_that_is_not_installed(hipblaslt):
    hipblaslt.split_with_only("gfx11")
    assert hipblaslt.call("split", "two_matmuls", "gfx1100").dispatches
    run = hipblaslt.call("split", "two_matmuls", "gfx90a", check=False)
    assert_stopped(run, "install libhipblaslt1-gfx9-cdna")


def test_hipblaslt_still_returns_its_error_on_a_gpu_that_it_never_served(hipblaslt):
    fat = hipblaslt.call("fat", "two_matmuls", "gfx906", check=False)
    packed = hipblaslt.call("packed", "two_matmuls", "gfx906", check=False)
    assert fat.returncode and (packed.returncode, packed.stdout) == (fat.returncode, fat.stdout)
