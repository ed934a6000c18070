"""Debian's own debian/ directories, on stand-in upstreams that the real hipcc builds."""

import re

import pytest

from tests.source import debs, upstream
from tests.source.debs import FIVE_GROUPS, LIBDIR
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import debgen
from tests.support.sysfs import write_sysfs

pytestmark = pytest.mark.chroot

# The stand-ins need none of the real build dependencies, and have no documentation.
OPTIONS = {"DEB_BUILD_OPTIONS": "nodoc noautodbgsym parallel=2"}

# Like Tensile: code objects for each ISA, none in assembly for gfx803, and one index of them all.
TENSILE = """
        foreach(isa IN LISTS AMDGPU_TARGETS)
          set(object ${PROJECT_BINARY_DIR}/data/Kernels.so-000-${isa}.hsaco)
          file(APPEND ${PROJECT_BINARY_DIR}/data/TensileLibrary.dat "${isa}\\n")
          execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND clang-17 -target amdgcn-amd-amdhsa
            -mcpu=${isa} -nogpulib -x cl ${PROJECT_SOURCE_DIR}/tensile.cl -o ${object})
          if(NOT isa STREQUAL gfx803)
            file(COPY_FILE ${object} ${PROJECT_BINARY_DIR}/data/TensileLibrary_${isa}.co)
          endif()
        endforeach()
        file(WRITE ${PROJECT_BINARY_DIR}/data/TensileLibrary_fallback.dat "the same for all")
        file(WRITE ${PROJECT_BINARY_DIR}/data/TensileManifest.txt "${AMDGPU_TARGETS}")
        install(DIRECTORY ${PROJECT_BINARY_DIR}/data/
          DESTINATION ${ROCBLAS_TENSILE_LIBRARY_DIR}/library)
"""

# rocBLAS looks beside the path that it was loaded by, without resolving links.
LOOKUP = """
import ctypes, os
class Info(ctypes.Structure):
    _fields_ = [(name, ctypes.c_char_p) for name in ("file", "base", "symbol", "address")]
info = Info()
ctypes.CDLL(None).dladdr(ctypes.CDLL("librocblas.so.0").stand_in_targets, ctypes.byref(info))
data = os.path.dirname(info.file.decode()) + "/rocblas/2.47.0/library"
assert os.path.exists(f"{data}/TensileLibrary_fallback.dat")
for isa in open(f"{data}/TensileLibrary.dat").read().split():
    assert open(f"{data}/Kernels.so-000-{isa}.hsaco", "rb").read(4) == b"\\x7fELF"
    print(isa)
"""


@pytest.fixture
def machine(tmp_path):
    """With Debian's lists, for what the real stanzas depend on."""
    with Chroot("trixie", "build", shared=tmp_path) as chroot:
        yield chroot


@pytest.mark.long
def test_rocsparse(machine):
    clients = {"rocsparse-test": "BUILD_CLIENTS_TESTS"}
    tree = upstream.stand_in(machine.shared / "rocsparse", "trixie", "rocsparse", clients)
    debgen("init", cwd=tree)
    toy.build(machine, tree, "-b -d -Pnodoc", env=OPTIONS)

    suffixes = ["common", "tests", "tests-data", *FIVE_GROUPS]
    assert debs.built(machine.shared) == {
        "librocsparse0",
        "librocsparse-dev",
        *(f"librocsparse0-{suffix}" for suffix in suffixes),
    }
    for group, isas in FIVE_GROUPS.items():
        package = f"librocsparse0-{group}"
        assert debs.isas(machine, package, f"{LIBDIR}/{group}/librocsparse.so.0") == isas
        symbols = debs.control_file(machine.shared, package, "symbols")
        assert symbols.startswith("librocsparse.so.0 librocsparse0 #MINVER#")
        assert " rocsparse_create_handle@Base" in symbols
    write_sysfs(machine.sysfs, "gfx906")
    toy.offer(machine)
    machine.run("apt-get install -y librocsparse0-tests; /usr/libexec/rocm/*/rocsparse-test")
    assert debs.call(machine, "librocsparse.so.0", "stand_in_targets") == "gfx900 gfx906"


@pytest.mark.long
def test_rocblas(machine):
    clients = {"rocblas-test": "BUILD_CLIENTS_TESTS", "rocblas-bench": "BUILD_CLIENTS_BENCHMARKS"}
    tree = upstream.stand_in(machine.shared / "rocblas", "trixie", "rocblas", clients, TENSILE)
    (tree / "tensile.cl").write_text("kernel void gemm(global int *value) { *value = 1; }\n")
    debgen("init", cwd=tree)
    toy.build(machine, tree, "-B -d", env=OPTIONS)

    data = f"{LIBDIR}/gfx9-gcn/rocblas/2.47.0/library"
    assert {p for p in debs.files(machine.shared, "librocblas0-gfx9-gcn") if data in p} == {
        f"{data}/TensileLibrary.dat",
        f"{data}/TensileLibrary_fallback.dat",
        *(f"{data}/TensileLibrary_{isa}.co" for isa in ("gfx900", "gfx906")),
        *(f"{data}/Kernels.so-000-{isa}.hsaco" for isa in ("gfx900", "gfx906")),
    }
    name = "TensileLibrary_gfx906.co"
    unstripped = tree / "obj-x86_64-linux-gnu-gfx9-gcn/data" / name
    assert (
        tree / "debian/librocblas0-gfx9-gcn" / data / name
    ).read_bytes() == unstripped.read_bytes()
    tags = machine.output("lintian --fail-on none --show-overrides librocblas0-gfx10_*.deb")
    assert set(re.findall(r"^(.): \S+ binary-from-other-architecture", tags, re.M)) == {"O"}

    (machine.shared / "lookup.py").write_text(LOOKUP)
    write_sysfs(machine.sysfs, "gfx90a")
    toy.offer(machine)
    machine.run("apt-get install -y librocblas0")
    assert machine.output("python3 lookup.py").split() == ["gfx908", "gfx90a"]
    other = {"LD_LIBRARY_PATH": f"/{LIBDIR}/gfx10"}
    assert machine.output("python3 lookup.py", env=other).split() == ["gfx1010", "gfx1030"]


@pytest.mark.long
def test_rocsolver_on_sid(tmp_path):
    clients = {"rocsolver-test": "BUILD_TESTING", "rocsolver-bench": "BUILD_CLIENTS_BENCHMARKS"}
    tree = upstream.stand_in(tmp_path / "rocsolver", "sid", "rocsolver", clients)
    debgen("init", cwd=tree)
    groups = {
        "gfx8": "gfx803",
        "gfx9-gcn": "gfx9-generic",
        "gfx9-cdna": "gfx9-4-generic gfx908 gfx90a",
        "gfx10": "gfx10-1-generic gfx10-3-generic",
        "gfx11": "gfx11-generic",
        "gfx12": "gfx12-generic",
    }
    with Chroot("sid", "build", ["pkg-rocm-tools"], shared=tmp_path) as machine:
        toy.build(machine, tree, "-B -d", env=OPTIONS)
        for group, targets in groups.items():
            package = f"librocsolver0-{group}"
            assert debs.field(tmp_path, package, "X-ROCm-GPU-Architecture") == targets
            library = f"{LIBDIR}/{group}/librocsolver.so.0"
            assert debs.isas(machine, package, library) == set(targets.split())
            assert "libamdhip64-6 (>= 6.4" in debs.field(tmp_path, package, "Depends")
        assert debs.files(tmp_path, "librocsolver0") == {"usr/share/bug/librocsolver0"}
        write_sysfs(machine.sysfs, "gfx1201")
        toy.offer(machine)
        machine.run("apt-get install -y librocsolver0")
        assert debs.call(machine, "librocsolver.so.0", "stand_in_targets") == "gfx12-generic"

        narrowed = {**OPTIONS, "ROCM_TARGET_ARCH_FIXED": "gfx1030"}
        for path in tmp_path.glob("*.deb"):
            path.unlink()
        toy.build(machine, tree, "-B -d", env=narrowed)
        assert {name for name in debs.built(tmp_path) if "gfx" in name} == {"librocsolver0-gfx10"}
        library = f"{LIBDIR}/gfx10/librocsolver.so.0"
        assert debs.isas(machine, "librocsolver0-gfx10", library) == {"gfx1030"}


@pytest.mark.long
def test_rocm_target_arch_reduces_to_a_split_dependency(tmp_path):
    base = toy.write_library(tmp_path / "toy", targets="gfx906;gfx1030")
    user = toy.write_library(tmp_path / "user", "user", "1.0-1", uses="toy")
    toy.edit(user / "debian/rules", toy.TEN_ISAS, "$(shell rocm-target-arch --reduce --sep ';')")
    debgen("init", cwd=base)
    assert "(set at build time)" in debgen("init", cwd=user).stderr
    toy.edit(
        user / "debian/debgen.yaml", "gfx8, gfx9-gcn, gfx9-cdna, gfx10, gfx11", "gfx9-gcn, gfx10"
    )
    debgen("generate", cwd=user)
    with Chroot("sid", "build", ["pkg-rocm-tools"], shared=tmp_path) as machine:
        toy.build(machine, base)
        toy.offer(machine)
        machine.run("apt-get install -y libtoy-dev")
        toy.build(machine, user)
    assert debs.field(tmp_path, "libuser0", "X-ROCm-GPU-Architecture") == "gfx906 gfx1030"
