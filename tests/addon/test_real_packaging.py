"""Debian's own debian/ directories adopt packs with no hand edit. The upstreams are stand-ins."""

import json
import re

import pytest

from tests.addon import hiptoy, support
from tests.pretend_gpu import PretendGpus
from tests.source import debs, upstream
from tests.source.debs import FIVE_GROUPS, LIBDIR
from tests.source.upstream import LOOKUP, OPTIONS, TENSILE
from tests.support import toy
from tests.support.cli import debgen

pytestmark = pytest.mark.chroot

GPU_FIELD = "X-ROCm-GPU-Architecture"


def stand_in(tree, suite, source, clients, extra_cmake=""):
    """Its one kernel is launched by stand_in_launch()."""
    upstream.stand_in(tree, suite, source, clients, extra_cmake)
    hiptoy.append(
        tree / "library.cpp",
        'extern "C" int stand_in_launch() { launch(nullptr); return hipDeviceSynchronize(); }\n',
    )
    return tree


def adopt(tree, *options):
    """init, which must leave debian/rules alone and change few files."""
    before = {path: path.read_bytes() for path in tree.glob("debian/**/*") if path.is_file()}
    debgen("init", *options, cwd=tree)
    after = {path: path.read_bytes() for path in tree.glob("debian/**/*") if path.is_file()}
    changed = {path for path in {*before, *after} if before.get(path) != after.get(path)}
    assert len(changed) <= 6 and tree / "debian/rules" not in changed


def built_groups(directory, package):
    """The targets that each group's package declares, which must be those of its packs."""
    groups = {}
    for name in debs.built(directory):
        if name.startswith(f"{package}-gfx"):
            declared = set(debs.field(directory, name, GPU_FIELD).split())
            packs = (re.search(r"([^/]+)\.pack$", path) for path in debs.files(directory, name))
            assert {pack[1] for pack in packs if pack} == declared
            groups[name.removeprefix(f"{package}-")] = declared
    return groups


def dispatched(machine, soname, *isas):
    run = PretendGpus(machine, *isas).call("stand_in_launch", soname)
    return [dispatch.isa for dispatch in run.dispatches]


@pytest.fixture
def trixie(tmp_path):
    with support.builder("trixie", tmp_path) as machine:
        yield machine


@pytest.fixture
def sid(tmp_path):
    with support.builder("sid", tmp_path, ["pkg-rocm-tools"]) as machine:
        yield machine


@pytest.mark.long
def test_rocsparse(trixie, tmp_path):
    clients = {"rocsparse-test": "BUILD_CLIENTS_TESTS"}
    tree = stand_in(tmp_path / "rocsparse", "trixie", "rocsparse", clients)
    adopt(tree)
    toy.build(trixie, tree, "-b -d -Pnodoc", env=OPTIONS)
    assert built_groups(tmp_path, "librocsparse0") == FIVE_GROUPS
    symbols = debs.control_file(tmp_path, "librocsparse0-common", "symbols")
    assert symbols.startswith("librocsparse.so.0 librocsparse0 #MINVER#")
    assert " rocsparse_create_handle@Base" in symbols
    support.offer(trixie)
    trixie.run("apt-get install -y librocsparse0-tests; /usr/libexec/rocm/*/rocsparse-test")
    assert dispatched(trixie, "librocsparse.so.0", "gfx906", "gfx1101") == ["gfx906", "gfx1101"]


@pytest.mark.long
def test_rocblas(trixie, tmp_path):
    clients = {"rocblas-test": "BUILD_CLIENTS_TESTS", "rocblas-bench": "BUILD_CLIENTS_BENCHMARKS"}
    tree = stand_in(tmp_path / "rocblas", "trixie", "rocblas", clients, TENSILE)
    (tree / "tensile.cl").write_text("kernel void gemm(global int *value) { *value = 1; }\n")
    adopt(tree)
    toy.build(trixie, tree, "-B -d", env=OPTIONS)
    assert built_groups(tmp_path, "librocblas0") == FIVE_GROUPS

    def data_of(package):
        return {p.rpartition("/")[2] for p in debs.files(tmp_path, package) if "/library/" in p}

    assert data_of("librocblas0-gfx8") == {"Kernels.so-000-gfx803.hsaco"}
    assert data_of("librocblas0-common") == {"TensileLibrary.dat", "TensileLibrary_fallback.dat"}
    name = "TensileLibrary_gfx906.co"
    shipped = tree / "debian/librocblas0-gfx9-gcn" / LIBDIR / "rocblas/2.47.0/library" / name
    assert shipped.read_bytes() == (tree / "obj-x86_64-linux-gnu/data" / name).read_bytes()
    tags = trixie.output("lintian --fail-on none --show-overrides librocblas0-gfx10_*.deb")
    assert set(re.findall(r"^(.): \S+ binary-from-other-architecture", tags, re.M)) == {"O"}

    (tmp_path / "lookup.py").write_text(LOOKUP)
    support.offer(trixie)
    trixie.run("apt-get install -y librocblas0")
    assert trixie.output("python3 lookup.py").split() == toy.TEN_ISAS.split(";")
    assert dispatched(trixie, "librocblas.so.0", "gfx90a") == ["gfx90a"]


@pytest.mark.long
def test_rocsolver_with_generic_targets(sid, tmp_path):
    clients = {"rocsolver-test": "BUILD_TESTING", "rocsolver-bench": "BUILD_CLIENTS_BENCHMARKS"}
    tree = stand_in(tmp_path / "rocsolver", "sid", "rocsolver", clients)
    adopt(tree)
    toy.build(sid, tree, "-B -d", env=OPTIONS)
    assert built_groups(tmp_path, "librocsolver0") == {
        "gfx8": {"gfx803"},
        "gfx9-gcn": {"gfx9-generic"},
        "gfx9-cdna": {"gfx9-4-generic", "gfx908", "gfx90a"},
        "gfx10": {"gfx10-1-generic", "gfx10-3-generic"},
        "gfx11": {"gfx11-generic"},
        "gfx12": {"gfx12-generic"},
    }
    assert debs.files(tmp_path, "librocsolver0") == {"usr/share/bug/librocsolver0"}
    support.offer(sid)
    sid.run("apt-get install -y librocsolver0-gfx12")
    assert dispatched(sid, "librocsolver.so.0", "gfx1201") == ["gfx12-generic"]


@pytest.mark.long
def test_rocfft_builds_with_the_list_of_each_distribution(sid, tmp_path):
    helper = """
        install(PROGRAMS /bin/true DESTINATION ${CMAKE_INSTALL_LIBDIR}/rocfft/1.0.32
          RENAME rocfft_rtc_helper)
set( VERSION_STRING "1.0.32" )
        """
    tree = stand_in(tmp_path / "rocfft", "sid", "rocfft", {"rocfft-test": "BUILD_CLIENTS_TESTS"})
    hiptoy.append(tree / "CMakeLists.txt", helper)
    toy.write_files(tree, {"docs/samples/example.cpp": "int main() {}\n"})
    adopt(tree)
    control = (tree / "debian/control").read_text()
    changelog = (tree / "debian/changelog").read_text()
    support.offer(sid)

    lists = []
    for distribution in ("unstable", "experimental", "resolute"):
        (tree / "debian/changelog").write_text(changelog.replace("UNRELEASED", distribution, 1))
        wanted = set(sid.output("rocm-target-arch", cwd="/build/rocfft").split())
        sid.run("rm -f librocfft*.deb")
        toy.build(sid, tree, "-B -d", env=OPTIONS)
        groups = built_groups(tmp_path, "librocfft0")
        common = debgen("inspect", "--json", debs.deb(tmp_path, "librocfft0-common"))
        in_common = set(json.loads(common.stdout)["targets"])
        assert in_common.union(*groups.values()) == wanted
        assert set(debs.field(tmp_path, "librocfft0", GPU_FIELD).split()) == wanted
        assert (tree / "debian/control").read_text() == control
        lists.append(wanted)

        # The version stays, so only dpkg would take the new build.
        sid.run("apt-get purge -y 'librocfft*' || :; apt-get install -y ./librocfft0*.deb")
        isas = sorted(isa for isa in wanted if "generic" not in isa)[-2:]
        assert dispatched(sid, "librocfft.so.0", *isas) == isas
    assert lists[0] != lists[1] and lists[0] != lists[2]


@pytest.mark.long
def test_rocthrusts_test_programs(trixie, tmp_path):
    tree = upstream.unpack_packaging(tmp_path / "rocthrust", "trixie", "rocthrust")
    files = {
        "debian/patches/series": "",
        "runtime.h": hiptoy.RUNTIME_HEADER,
        "test.hip": hiptoy.kernel_source("sort") + "int main() { return sort_launch(); }\n",
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.21)
            project(rocthrust NONE)
            install(FILES runtime.h DESTINATION include/thrust)
            install(FILES CMakeLists.txt DESTINATION share/cmake/rocthrust)
            list(TRANSFORM AMDGPU_TARGETS PREPEND --offload-arch=)
            if(BUILD_TEST)
              foreach(name test_sort test_scan)
                add_custom_target(${name}_target ALL hipcc -nogpuinc -nogpulib ${AMDGPU_TARGETS}
                  ${CMAKE_SOURCE_DIR}/test.hip -o ${name})
                install(PROGRAMS ${CMAKE_BINARY_DIR}/${name} DESTINATION bin)
              endforeach()
            endif()
            """,
    }
    toy.write_files(tree, files)
    adopt(tree, "--package=librocthrust-tests")
    toy.build(trixie, tree, "-b -d", env=OPTIONS)
    assert built_groups(tmp_path, "librocthrust-tests") == FIVE_GROUPS
    assert "usr/include/thrust/runtime.h" in debs.files(tmp_path, "librocthrust-dev")
    support.offer(trixie)
    trixie.run("apt-get install -y --no-install-recommends librocthrust-tests-gfx10")
    programs = 'for test in /usr/libexec/rocm/librocthrust-tests/*; do "$test"; done'
    run = PretendGpus(trixie, "gfx1030").run(programs)
    assert [dispatch.isa for dispatch in run.dispatches] == ["gfx1030", "gfx1030"]
