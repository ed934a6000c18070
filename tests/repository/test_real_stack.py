"""Debian's ROCm stack, converted: `make real-stack`.

One machine for each suite takes the libraries in turn. Each is installed fat, driven, upgraded and
driven again, so the disk never holds more than one fat library.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from debgen.base import names
from debgen.gpus import archmap
from debgen.machine import marker
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.repository import real
from tests.source import debs
from tests.support.archive import binary_package
from tests.support.chroot import Chroot
from tests.support.cli import debgen
from tests.support.piuparts import piuparts

pytestmark = [pytest.mark.chroot, pytest.mark.long]

MAP = archmap.load()
INSTALL = "apt-get install -y --no-install-recommends"
LIBRARIES = [(suite, package) for suite in real.STACK for package in real.STACK[suite]]
EVERYTHING = [*LIBRARIES, real.TESTS_PACKAGE]
USUAL_GPUS = ("gfx803", "gfx906", "gfx90a", "gfx1030", "gfx1100", "gfx1201")


def _own(workload):
    return PretendGpus.call_command(workload, "/build/workloads.so")


# The driver's own workloads, which the emulated GPU can also execute and check.
COMPUTATIONS = {
    "librocrand1": ("rocrand", "librocrand.so.1"),
    "librocsparse0": ("rocsparse", "librocsparse.so.0"),
    "librocsparse1": ("rocsparse", "librocsparse.so.1"),
    "librocblas0": ("rocblas", "librocblas.so.0"),
    "librocblas4": ("rocblas", "librocblas.so.4"),
    "librocblas5": ("rocblas", "librocblas.so.5"),
}
# The results of kernels that never ran are wrong, so the test programs' statuses say nothing.
WORKLOADS = {
    **{package: PretendGpus.call_command(*call) for package, call in COMPUTATIONS.items()},
    "librocsolver0": _own("rocsolver"),
    "libhipblaslt1": _own("hipblaslt"),
    "libmagma2-rocm": _own("magma"),
    "libmagma-sparse2-rocm": _own("magma_sparse"),
    "librccl1": f"HIP_ENABLE_DEFERRED_LOADING=0 {_own('rccl')}",
    "libggml0-backend-hip": "/usr/libexec/*/llama.cpp-tests/test-backend-ops -b ROCm0 -o ARGMAX"
    " || true",
    "librocprim-tests": "/usr/libexec/rocm/librocprim-tests/test_block_scan"
    " --gtest_filter='*/0.InclusiveScan' || true",
}
# sid's rocSOLVER has code for a GPU that its rocBLAS lacks.
WITHOUT_ROCBLAS = {("librocsolver0", "gfx1201"): _own("rocsolver_alone")}
# Its code objects are compared as HIP loads them, for every target. See workloads.c.
NOT_DRIVEN = ("librccl1",)
PROGRAMS = {"libggml0-backend-hip": "llama.cpp-tools llama.cpp-tests"}


class Machines:
    """Chroots that know Debian and the converted repository, made when first asked for."""

    def __init__(self, directory):
        self.directory, self.made = directory, {}
        source = Path(__file__).with_name("workloads.c")
        subprocess.run(
            ["cc", "-shared", "-fPIC", source, "-o", directory / "workloads.so"], check=True
        )

    def get(self, name, suite, packages, groups=()):
        """`groups` are those that its marker keeps. The repository has at least `packages`."""
        for package in packages:
            real.converted(suite, package)
        system = real.INSTALLS_ONLY_ON.get(packages[0], suite)
        if (key := (name, suite, system)) not in self.made:
            chroot = self.made[key] = Chroot(system, packages=RUNTIME[system])
            os.link(self.directory / "workloads.so", chroot.shared / "workloads.so")
            if groups:
                marker.write(str(chroot.shared / "marker.deb"), marker.control(MAP, groups))
                chroot.run(f"{INSTALL} ./marker.deb")
        real.offer(self.made[key], suite)
        return self.made[key]


@pytest.fixture(scope="module")
def machines():
    with real.scratch() as directory:
        machines = Machines(directory)
        yield machines
        for chroot in machines.made.values():
            chroot.close()


def gpus_for(suite, package):
    """One of each group."""
    groups = real.converted(suite, package)["groups"].values()
    if package in NOT_DRIVEN:
        return [target for targets in groups for target in targets]
    isas = [[isa for target in targets for isa in served_by(target)] for targets in groups]
    return [next((isa for isa in group if isa in USUAL_GPUS), group[0]) for group in isas]


def served_by(target):
    return MAP.members(target.partition(":")[0])


def drive(chroot, package, *gpus):
    """What the GPUs are given. Stripping does not change the bytes that are loaded."""
    workload = WITHOUT_ROCBLAS.get((package, *gpus), WORKLOADS[package])
    run = PretendGpus(chroot, *gpus).run(f"timeout 1200 env {workload}")
    assert not run.refusals
    if package in NOT_DRIVEN:
        return sorted((load.agent, load.isa, load.kernels, load.loaded) for load in run.loads)
    return [(one.agent, one.isa, one.kernel, one.grid, one.loaded) for one in run.dispatches]


def parts_of(suite, package):
    return [name for name in real.debs(suite, package) if not name.endswith(names.DBGSYM_SUFFIX)]


def assert_verified(chroot, packages):
    assert (
        chroot.output(f"apt-get -qq check; dpkg --audit; dpkg --verify {' '.join(packages)}") == ""
    )


@pytest.mark.parametrize(("suite", "package"), EVERYTHING)
def test_after_an_upgrade_it_dispatches_what_the_fat_package_did(machines, suite, package):
    chroot = machines.get("upgraded", suite, [package])
    os.link(binary_package(suite, package), chroot.shared / f"{package}.deb")
    chroot.run(f"{INSTALL} ./{package}.deb {PROGRAMS.get(package, '')}; apt-get clean")
    gpus = gpus_for(suite, package)
    fat = {gpu: drive(chroot, package, gpu) for gpu in gpus}
    assert all(fat.values()), fat

    chroot.run("apt upgrade -y; apt-get clean")
    assert debs.installed(chroot, f"{package}*") == set(parts_of(suite, package))
    assert_verified(chroot, parts_of(suite, package))
    assert {gpu: drive(chroot, package, gpu) for gpu in gpus} == fat
    if computation := COMPUTATIONS.get(package):
        assert PretendGpus(chroot, "gfx1030").compute(*computation).right_on == {0}
    print(package, {gpu: len(given) for gpu, given in fat.items()})


def test_llama_cpp_lists_the_gpu(machines):
    chroot = machines.get("upgraded", "sid", ["libggml0-backend-hip"])
    chroot.run(f"{INSTALL} libggml0-backend-hip llama.cpp-tools")
    run = PretendGpus(chroot, "gfx1100").run("timeout 600 llama-cli --list-devices")
    assert "ROCm0" in run.stdout


@pytest.mark.parametrize(("suite", "package"), LIBRARIES)
def test_with_the_marker_two_gpus_work_from_their_groups_alone(machines, suite, package):
    chroot = machines.get("marked", suite, [package], ["gfx10", "gfx11"])
    chroot.run(f"{INSTALL} {package} {PROGRAMS.get(package, '')}")
    groups = {"gfx10", "gfx11"} & set(real.converted(suite, package)["groups"])
    expected = {package, names.all_groups(package), *(f"{package}-{group}" for group in groups)}
    assert debs.installed(chroot, f"{package}*") == expected
    assert_verified(chroot, expected)
    if groups == {"gfx10", "gfx11"} and package not in PROGRAMS:
        gpus = ("gfx1030", "gfx1100")
        given = {(agent, isa) for agent, isa, *_ in drive(chroot, package, *gpus)}
        assert {agent for agent, _ in given} == {0, 1}
        assert all(gpus[agent] in served_by(isa) for agent, isa in given)


@pytest.mark.parametrize("suite", real.STACK)
def test_an_integrated_gpu_does_not_stop_a_radeon(machines, suite):
    """Only trixie's HIP gives a Ryzen's gfx1036 the code of gfx1030."""
    rand, sparse = real.STACK[suite][:2]
    chroot = machines.get("marked", suite, [rand, sparse], ["gfx10", "gfx11"])
    chroot.run(f"{INSTALL} {rand} {sparse}")
    for package in rand, sparse:
        gpus = PretendGpus(chroot, "gfx1036", "gfx1100")
        command = WORKLOADS[package].replace(" ", " " if suite == "trixie" else " -d1 ", 1)
        integrated = {0: {"gfx1030"}} if suite == "trixie" else {}
        assert gpus.run(f"timeout 600 {command}").isas_by_agent == {**integrated, 1: {"gfx1100"}}


@pytest.mark.parametrize("gpus", [["gfx1100"], ["gfx1100", "gfx1030"]])
def test_rocblas_does_not_succeed_without_its_code(machines, gpus):
    """Debian's trixie rocBLAS would warn, compute nothing and return success."""
    chroot = machines.get("gfx10", "trixie", ["librocblas0"])
    chroot.run(f"{INSTALL} librocblas0-gfx10")
    for command in WORKLOADS["librocblas0"], _own("gemm"):
        run = PretendGpus(chroot, *gpus).run(f"timeout 600 {command}", check=False)
        assert (run.returncode, run.stderr.count("librocblas0-gfx11")) == (69, 1), run.stderr


@pytest.mark.parametrize(
    ("package", "workload"), [("librocblas4", "gemm"), ("libhipblaslt1", "hipblaslt")]
)
def test_sids_libraries_fail_without_their_kernel_files(machines, package, workload):
    chroot = machines.get("gfx11", "sid", [package])
    chroot.run(f"{INSTALL} {package}-gfx11")
    command = f"timeout 600 {_own(workload)}"
    assert PretendGpus(chroot, "gfx1100").run(command).dispatches
    run = PretendGpus(chroot, "gfx90a").run(command, check=False)
    assert run.returncode and "gfx90a" in run.stderr and not run.dispatches, run.stderr
    print(run.returncode, run.stdout, run.stderr)


FAULTS_OF_THE_ORIGINALS = {
    ("sid", "libhipblaslt1", "bundle-lacks-isa"),  # hipblasltTransform.hsaco has one ISA
    ("sid", "librocsolver0", "dependency-lacks-isa"),  # see WITHOUT_ROCBLAS
    ("sid", "librocsolver0", "near-link-limit"),  # the cut keeps the addresses
}


@pytest.mark.parametrize("suite", real.STACK)
def test_check_finds_nothing_new(suite):
    with real.scratch() as directory:
        for package in real.STACK[suite]:
            for name in parts_of(suite, package):
                path = real.debs(suite, package)[name]
                os.link(path, directory / path.name)
        result = debgen("check", "--json", "--suite", suite, directory, status=None)
    findings = [f for f in json.loads(result.stdout)["findings"] if f["severity"] != "info"]
    new = [f for f in findings if (suite, f["package"], f["tag"]) not in FAULTS_OF_THE_ORIGINALS]
    assert not new, json.dumps(new, indent=1)


HARMLESS = (
    r"malformed-deb-archive .*\.tar\.zst not"  # Debian's archive takes no zstd, but its dpkg does.
    r"|mismatched-override"  # Every part gets the maintainer's overrides, needed or not.
)


def lintian_tags(suite, paths):
    with Chroot(suite, "build") as builder:
        for path in paths:
            os.link(path, builder.shared / path.name)
        report = builder.output("lintian --allow-root --fail-on none --tag-display-limit 0 *.deb")
    # One fault in a symbols file has two names, by whether it has the package's own version.
    report = report.replace("-current-version-with-debian-revision", "-debian-revision")
    hints = re.finditer(r"^[EW]: \S+ (\S+).*", report, re.M)
    return {match[1]: match[0] for match in hints if not re.search(HARMLESS, match[0])}


@pytest.mark.parametrize(("suite", "package"), LIBRARIES)
def test_lintian_finds_nothing_new(suite, package):
    found = lintian_tags(suite, [real.debs(suite, package)[n] for n in parts_of(suite, package)])
    before = lintian_tags(suite, [binary_package(suite, package)]) if found else {}
    new = [line for tag, line in found.items() if tag not in before]
    assert not new, "\n".join(new)


@pytest.mark.parametrize("suite", ["trixie", "sid"])
@pytest.mark.parametrize("packages", ["rocrand", "stack"])
def test_piuparts(suite, packages, tmp_path):
    """All install fresh and purge. rocRAND also goes through an upgrade from Debian's."""
    stack = [one for one in LIBRARIES if real.INSTALLS_ONLY_ON.get(one[1], one[0]) == suite]
    libraries = stack if packages == "stack" else [(suite, "librocrand1")]
    paths = [real.debs(*one)[name] for one in libraries for name in parts_of(*one)]
    repository = real.repository(suite)
    paths.append(debs.deb(repository, names.LOADER_PACKAGE))
    log = piuparts(suite, paths, tmp_path, *(["--no-upgrade-test"] if packages == "stack" else []))
    assert ("PASS: Installation, upgrade and purging" in log) == (packages == "rocrand")
