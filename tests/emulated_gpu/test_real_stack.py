"""Debian's libraries compute right answers, fat and converted: a part of `make real-stack`."""

import subprocess

import pytest

from debgen.gpus import archmap
from tests.pretend_gpu import RUNTIME, SUITES, PretendGpus
from tests.repository import real
from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot

from . import packed

pytestmark = [pytest.mark.chroot, pytest.mark.long]

MAP = archmap.load()
PACKAGES = {
    "trixie": {"rocrand": "librocrand1", "rocsparse": "librocsparse0", "rocblas": "librocblas0"},
    "sid": {"rocrand": "librocrand1", "rocsparse": "librocsparse1", "rocblas": "librocblas4"},
    "experimental": {
        "rocrand": "librocrand1",
        "rocsparse": "librocsparse1",
        "rocblas": "librocblas5",
    },
}
# The ISAs that Debian builds its libraries for.
BUILT = [(suite, isa) for suite in SUITES for isa in MAP.suite(suite).targets]
# The GPUs that a neighbour's code serves. HIP ignores a gfx909, so nothing can run on that.
NEAR = [
    (suite, isa.name)
    for suite in ("sid", "experimental")
    for isa in MAP.isas.values()
    if isa.near and isa.name in MAP.suite(suite).loads
]
assert BUILT and NEAR, "pytest would skip the tests below"


class Machine:
    """One library of a suite: installed from the converted repository, and fat in /build."""

    def __init__(self, suite, name):
        package = PACKAGES[suite][name]
        self.soname = f"lib{name}.so.{package[-1]}"
        self.converted = real.converted(suite, package)
        self.chroot = Chroot(suite, packages=RUNTIME[suite])
        real.offer(self.chroot)
        self.chroot.run(f"apt-get install -y --no-install-recommends {package}")
        version = self.chroot.output(f"dpkg-query -Wf '${{Version}}' {package}")
        assert "~packs" in version
        assert packed.LOADER in self.chroot.output(f"ldd /{packed.LIBRARIES}/{self.soname}")
        self.chroot.shared = unpacked_package(suite, package)

    def fat(self, workload, *gpus, **options):
        return packed.compute(
            PretendGpus(self.chroot, *gpus), workload, ".", self.soname, **options
        )

    def packs(self, workload, *gpus, **options):
        return PretendGpus(self.chroot, *gpus).compute(workload, self.soname, **options)


@pytest.fixture(scope="module")
def machine():
    """machine(suite, name) gives that library's Machine, which is made when first asked for."""
    made = {}

    def get(*key):
        if key not in made:
            made[key] = Machine(*key)
        return made[key]

    yield get
    for each in made.values():
        each.chroot.close()


@pytest.mark.parametrize("suite", SUITES)
def test_the_isas_below_are_all_that_rocsparse_has(machine, suite):
    groups = machine(suite, "rocsparse").converted["groups"].values()
    isas = {target.partition(":")[0] for targets in groups for target in targets}
    assert isas == set(MAP.suite(suite).targets)


@pytest.mark.parametrize(("suite", "isa"), BUILT)
@pytest.mark.parametrize("workload", ["rocsparse", "rocprim"])
def test_rocsparse(machine, suite, isa, workload):
    library = machine(suite, "rocsparse")
    fat, packs = library.fat(workload, isa), library.packs(workload, isa)
    assert fat.right_on == packs.right_on == {0}
    assert packs.executions == fat.executions


@pytest.mark.parametrize("suite", SUITES)
def test_rocsparse_on_two_groups_in_one_process(machine, suite):
    for late in False, True:
        results = machine(suite, "rocsparse").packs("rocsparse", "gfx90a", "gfx1100", late=late)
        assert results.right_on == {0, 1}


@pytest.mark.parametrize("isa", ["gfx906", "gfx90a", "gfx1030"])
@pytest.mark.parametrize("suite", SUITES)
def test_tensile_s_sgemm(machine, suite, isa):
    library = machine(suite, "rocblas")
    fat, packs = library.fat("rocblas", isa), library.packs("rocblas", isa)
    assert fat.right_on == packs.right_on == {0}
    assert packs.executions == fat.executions
    assert packs.executions[-1].kernel.startswith("Cijk_")


WORKLOADS = [("rocrand", "rocrand"), ("rocsparse", "rocsparse"), ("rocsparse", "rocprim")]


@pytest.mark.parametrize(("suite", "isa"), NEAR)
@pytest.mark.parametrize(("name", "workload"), WORKLOADS)
def test_a_near_gpu_needs_no_variable(machine, suite, isa, name, workload):
    assert machine(suite, name).packs(workload, isa).right_on == {0}


@pytest.mark.parametrize("suite", ["sid", "experimental"])
@pytest.mark.parametrize(("name", "workload"), WORKLOADS)
def test_a_near_gpu_beside_one_with_its_own_code(machine, suite, name, workload):
    library = machine(suite, name)
    for gpus in ("gfx1031", "gfx1100"), ("gfx1100", "gfx1031"):
        assert library.packs(workload, *gpus).right_on == {0, 1}
    # The control: Debian's own library cannot serve that GPU.
    assert library.fat(workload, "gfx1031", check=False).right_on == set()


# Tells a library that a gfx1030 is a gfx1031.
MISNAMING = """
#include <dlfcn.h>
#include <string.h>
int hipGetDevicePropertiesR0600(char *properties, int device) {
    int (*real)(char *, int) = dlsym(dlopen("libamdhip64.so.7", RTLD_LAZY), __func__);
    int status = real(properties, device);
    memcpy(memmem(properties, 1400, "gfx1030", 7), "gfx1031", 7);
    return status;
}
"""


def test_rocprim_goes_wrong_if_the_gpu_s_name_is_not_that_of_the_code(machine):
    """The control for near GPUs: the workload would notice a loader that only renamed the code."""
    library = machine("experimental", "rocsparse")
    build = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-xc", "-", "-o", "misnaming.so"]
    subprocess.run(build, input=MISNAMING, text=True, cwd=library.chroot.host_path("/"), check=True)
    results = library.fat("rocprim", "gfx1030", check=False, env={"LD_PRELOAD": "/misnaming.so"})
    assert [answer.name for answer in results.wrong] == ["csrsort", "dense2csr"]
