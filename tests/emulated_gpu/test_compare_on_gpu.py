"""The script for owners of a real GPU, run as they would run it."""

import shutil

import pytest

from tests.pretend_gpu import RUNTIME, SUITES, PretendGpus
from tests.setup.machine import Machine
from tests.support.cli import ROOT
from tools.compare_on_gpu import IDENTICAL, ONLY_PACKS, WRONG, verdict


@pytest.mark.parametrize(
    ("fat", "packs", "expected"),
    [
        ("abc", "abc", IDENTICAL),
        ("abc", "abd", "DIFFERENT"),
        ("abc", WRONG, "DIFFERENT"),
        (WRONG, "abc", ONLY_PACKS),
        (WRONG, WRONG, "no verdict"),
    ],
)
def test_only_right_results_pass(fat, packs, expected):
    assert verdict(fat, packs).startswith(expected)


def owner_s_machine(suite):
    machine = Machine(suite, *RUNTIME[suite], "apt-utils", "xz-utils")
    shutil.copy(ROOT / "tools/compare_on_gpu.py", machine.shared)
    return machine


def verdicts(run):
    return [line.partition("): ")[2] for line in run.stdout.splitlines() if " on GPU " in line]


@pytest.mark.long
@pytest.mark.chroot
@pytest.mark.parametrize("suite", SUITES)
def test_from_the_download_to_the_verdict(suite):
    with owner_s_machine(suite) as machine:
        run = PretendGpus(machine, "gfx1030", "gfx90a").emulate("python3 compare_on_gpu.py")
    assert verdicts(run) == [IDENTICAL] * 4, run.stdout
    assert "librocrand1 on GPU 0" in run.stdout and "librocsparse" in run.stdout


@pytest.mark.long
@pytest.mark.chroot
def test_a_near_gpu_is_right_from_packs_alone():
    with owner_s_machine("sid") as machine:
        run = PretendGpus(machine, "gfx1031").emulate("python3 compare_on_gpu.py librocrand1")
    assert verdicts(run) == [ONLY_PACKS], run.stdout


@pytest.mark.long
@pytest.mark.chroot
def test_a_gpu_that_computes_nothing_does_not_pass():
    with owner_s_machine("trixie") as machine:
        command = "python3 compare_on_gpu.py librocrand1"
        run = PretendGpus(machine, "gfx1030").run(command, check=False)
    assert run.dispatches and run.returncode == 1, run.stdout + run.stderr
    assert verdicts(run) == ["no verdict: the fat library's own result is wrong"]
