"""The rebuild example, built by trixie's hipcc and installed by its apt."""

import re
import shutil

import pytest

from tests.pretend_gpu import PretendGpus
from tests.source import debs
from tests.source.debs import LIBDIR
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import ROOT, debgen
from tests.support.sysfs import write_sysfs

pytestmark = pytest.mark.chroot

PROGRAM = "/usr/libexec/rocm/libhipdemo0-tests/hipdemo-test"
GROUPS = {
    "gfx8": {"gfx803"},
    "gfx9-gcn": {"gfx906"},
    "gfx9-cdna": {"gfx90a"},
    "gfx10": {"gfx1010", "gfx1030"},
    "gfx11": {"gfx1100"},
}


@pytest.fixture
def machine(hipdemo_build, tmp_path):
    for path in hipdemo_build.iterdir():
        if path.is_file():
            shutil.copy(path, tmp_path)
    with Chroot("trixie", "build", shared=tmp_path) as chroot:
        toy.offer(chroot)
        yield chroot


def loaded_targets(machine):
    return set(debs.call(machine, "libhipdemo.so.0", "hipdemo_targets").split())


def test_each_variant_holds_exactly_its_isas(machine):
    for group, isas in GROUPS.items():
        package = f"libhipdemo0-{group}"
        assert debs.isas(machine, package, f"{LIBDIR}/{group}/libhipdemo.so.0") == isas
        assert set(debs.field(machine.shared, package, "X-ROCm-GPU-Architecture").split()) == isas
    assert not debs.files(machine.shared, "libhipdemo0")


def test_the_test_program_holds_every_isa(machine):
    path = PROGRAM.lstrip("/")
    assert debs.isas(machine, "libhipdemo0-tests", path) == set().union(*GROUPS.values())


def test_descriptions_name_the_gpus(hipdemo_build):
    assert "Radeon RX 6800" in debs.field(hipdemo_build, "libhipdemo0-gfx10", "Description")
    assert "Instinct MI250" in debs.field(hipdemo_build, "libhipdemo0-gfx9-cdna", "Description")


def test_lintian_has_no_error_or_warning(machine):
    report = machine.output("lintian --show-overrides hipdemo_*.changes", check=False)
    assert re.search("^O: libhipdemo0-gfx10", report, re.MULTILINE), report
    assert not re.findall("^[EW]: .*", report, re.MULTILINE)


@pytest.mark.parametrize(
    ("gpu", "group"),
    [
        ("gfx1030", "gfx10"),
        pytest.param("gfx1100", "gfx11", marks=pytest.mark.long),
        pytest.param("gfx90a", "gfx9-cdna", marks=pytest.mark.long),
    ],
)
def test_the_metapackage_activates_the_gpus_variant(machine, gpu, group):
    gpus = PretendGpus(machine, gpu)
    machine.run("apt-get install -y libhipdemo0 libhipdemo0-tests")
    assert loaded_targets(machine) == GROUPS[group]
    # A pretend GPU computes nothing, so the program's own verdict does not count.
    run = gpus.run(PROGRAM, check=False)
    assert run.isas_by_agent == {0: {gpu}}
    assert any("axpy" in dispatch.kernel for dispatch in run.dispatches), run.dispatches
    other = gpus.run(PROGRAM, env={"LD_LIBRARY_PATH": f"/{LIBDIR}/gfx8"}, check=False)
    assert not any("axpy" in dispatch.kernel for dispatch in other.dispatches)


def test_with_gpus_of_two_groups_the_selector_s_advice_works(machine):
    gpus = PretendGpus(machine, "gfx1030", "gfx1100")
    log = machine.run("apt-get install -y libhipdemo0 libhipdemo0-tests").stdout
    assert "no code for the gfx1030 GPU" in log and "hipErrorInvalidDeviceFunction" in log

    def dispatched(**env):
        run = gpus.run(PROGRAM, env=env, check=False)
        return {dispatch.isa for dispatch in run.dispatches if "axpy" in dispatch.kernel}

    assert dispatched() == set()
    visible = re.search(r"export ROCR_VISIBLE_DEVICES=(\d)", log)[1]
    assert dispatched(ROCR_VISIBLE_DEVICES=visible) == {"gfx1100"}


@pytest.mark.long
def test_without_a_gpu_a_variant_loads_and_the_user_is_told(machine):
    write_sysfs(machine.sysfs)
    log = machine.run("apt-get install -y libhipdemo0").stdout
    assert re.search("libhipdemo0: .*no AMD GPU", log), log
    assert loaded_targets(machine) in GROUPS.values()


@pytest.mark.long
def test_a_cmake_consumer_links_and_depends_on_the_metapackage(machine):
    write_sysfs(machine.sysfs, "gfx1100")
    machine.run("apt-get install -y libhipdemo-dev")
    tree = toy.write_app(machine.shared / "app", uses="hipdemo")
    toy.edit(
        tree / "CMakeLists.txt",
        "target_link_libraries(app hipdemo)",
        "find_package(hipdemo REQUIRED)\ntarget_link_libraries(app hipdemo::hipdemo)",
    )
    toy.build(machine, tree)
    depends = debs.field(machine.shared, "app", "Depends")
    assert re.findall(r"libhipdemo[^,]*", depends) == ["libhipdemo0 (>= 0.1)"]
    assert machine.output("dpkg -i app_*.deb >/dev/null; app") == "gfx1100"


def test_the_generated_autopkgtest_passes_for_each_variant(hipdemo_build, machine):
    tests = shutil.copytree(hipdemo_build / "hipdemo/debian/tests", machine.shared / "debian/tests")
    stanzas = re.findall(r"Test-Command: (.*)\n.*\nDepends: (.*)", (tests / "control").read_text())
    assert len(stanzas) == len(GROUPS)
    for command, package in stanzas:
        machine.run(f"dpkg -i libhipdemo0-common_*.deb {package}_*.deb; {command}")
        machine.run(f"dpkg -P {package}")
        assert machine.run(command, check=False).returncode != 0


@pytest.mark.long
def test_a_python_extension_on_a_split_library(machine):
    write_sysfs(machine.sysfs, "gfx1030")
    # One variant is enough to build a dependant for every group.
    machine.run("apt-get install -y libhipdemo0-gfx8 libhipdemo-dev")
    tree = shutil.copytree(ROOT / "debian-examples/pytorch-rocm", machine.shared / "pytorch-rocm")
    debgen("revert", tree)
    debgen("init", tree)
    toy.build(machine, tree)
    for group, isa in {"gfx9-cdna": "gfx90a", "gfx10": "gfx1030", "gfx11": "gfx1100"}.items():
        module = f"{LIBDIR}/{group}/python3/torchdemo/_C*.so"
        assert debs.isas(machine, f"pytorch-rocm-{group}", module) == {isa}
        depends = debs.field(machine.shared, f"pytorch-rocm-{group}", "Depends")
        assert depends.startswith(f"libhipdemo0-{group},")
        assert "python3 (<<" in depends

    toy.offer(machine)
    machine.run("dpkg -P libhipdemo-dev libhipdemo0-gfx8; apt-get install -y pytorch-rocm")
    show = "python3 -c 'import torchdemo as t; print(t.targets(), t.library_targets())'"
    assert machine.output(show, cwd="/") == "gfx1030 gfx1010 gfx1030"
    other = {"PYTHONPATH": f"/{LIBDIR}/gfx11/python3", "LD_LIBRARY_PATH": f"/{LIBDIR}/gfx11"}
    assert machine.output(show, cwd="/", env=other) == "gfx1100 gfx1100"
    machine.run("apt-get purge -y 'pytorch-rocm*'")
    assert machine.output("find /usr/lib -name 'torchdemo*'") == ""
