"""Which paths are recognisably a kernel library's."""

import pytest

from debgen.formats.kernelfiles import recognise

from .samples import MAP

ROCBLAS = "usr/lib/x86_64-linux-gnu/rocblas/6.4.4/library"
IMAGES = "torch/lib/aotriton.images"


@pytest.mark.parametrize(
    ("path", "library", "targets", "holds_kernels"),
    [
        (f"{ROCBLAS}/Kernels.so-000-gfx90a-xnack+.hsaco", "Tensile", "gfx90a:xnack+", True),
        ("TensileLibrary_lazy_gfx1030.dat", "Tensile", "gfx1030", False),
        ("any/TensileLibrary_Type_HH_CU104_gfx90a.co", "Tensile", "gfx90a", True),
        ("any/TensileLibrary_gfx803.yaml", "Tensile", "gfx803", False),
        ("any/extop_gfx942.co", "Tensile", "gfx942", True),
        ("lib/hipblaslt/library/rr_custom_kernels_gfx950.co", "Tensile", "gfx950", True),
        (f"{ROCBLAS}/gfx942", "Tensile", "gfx942", False),
        (f"{ROCBLAS}/gfx942/TensileLibrary_Type_SS_fallback.dat", "Tensile", "gfx942", False),
        (f"{ROCBLAS}/gfx90a-xnack-/TensileManifest.txt", "Tensile", "gfx90a:xnack-", False),
        (f"{ROCBLAS}/gfx90a/Kernels.so-000-gfx90a-xnack+.hsaco", "Tensile", "gfx90a:xnack+", True),
        ("torch/share/miopen/db/gfx90a68.HIP.fdb.txt", "MIOpen", "gfx90a", False),
        ("share/miopen/db/gfx942130.db.txt.bz2", "MIOpen", "gfx942", False),
        ("share/miopen/db/gfx908_ConvAsm1x1U_decoder.ktn.model", "MIOpen", "gfx908", False),
        (f"{IMAGES}/amd-gfx942", "AOTriton", "gfx942", False),
        (f"{IMAGES}/amd-gfx120x/__signature__", "AOTriton", "gfx1200 gfx1201", False),
        (f"{IMAGES}/amd-gfx110x/flash/a.aks2", "AOTriton", "gfx1100 gfx1101 gfx1102 gfx1103", True),
        (".kpack/blas_lib_gfx1100.kpack", "kpack", "gfx1100", True),
    ],
)
def test_a_kernel_librarys_file(path, library, targets, holds_kernels):
    found = recognise(path, MAP)
    assert (found.library, found.holds_kernels) == (library, holds_kernels)
    assert " ".join(map(str, found.targets)) == targets


@pytest.mark.parametrize(
    "path",
    [
        "results/timings_gfx90a.dat",
        "ckpt/llama-gfx942.bin",
        "runs/gfx906_60.db",
        "models/gfx90a.model",
        "build/saxpy_gfx90a.hsaco",
        "my/library/gfx942/notes.txt",
        "amd-gfx942/kernel.aks2",
        ".config/miopen/gfx1030_36.HIP.3_0_0.ufdb.txt",
        "share/miopen/db/gfx1030_36.udb",
        f"{ROCBLAS}/timings_gfx90a.dat",
        f"{ROCBLAS}/TensileLibrary_gfx90a.dat.orig",
        f"{ROCBLAS}/TensileLibrary_Type_SS_fallback.dat",
        f"{ROCBLAS}/gfx942.notes/a.txt",
        f"{IMAGES}/amd-gfx77xx/a.aks2",
    ],
)
def test_anything_else_is_shared(path):
    assert recognise(path, MAP) is None


def test_alternatives_share_a_directory():
    paths = (f"{IMAGES}/amd-gfx11xx/flash/a.aks2", f"{IMAGES}/amd-gfx942/other/b.aks2")
    assert {recognise(path, MAP).directory for path in paths} == {f"{IMAGES}/*/"}
