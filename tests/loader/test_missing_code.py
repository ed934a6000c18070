"""A GPU without code takes no other down, and a launch on it never looks like success."""

import os
import shutil
from pathlib import Path

import pytest

from .conftest import LIB
from .sample import cut_in_format_1
from .test_dispatch import PACKS, kernels, library

pytestmark = pytest.mark.chroot
UNAVAILABLE = 69
INVALID_DEVICE_FUNCTION = 98
POWERLESS = "setpriv --bounding-set=-dac_override,-dac_read_search"


@pytest.mark.parametrize("late", [False, True], ids=["early", "late"])
@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("other", ["gfx1100", "gfx1010", "gfx906:xnack+"])
def test_a_gpu_without_code_takes_no_other_down(bench, other, position, late):
    """gfx1100's pack is not installed. The library has no gfx1010, and gfx906 only as xnack-."""
    bench.trial(without=["gfx1100"])
    machine = [other]
    machine.insert(position, "gfx1030")
    run = bench.gpus(*machine).call("launch", library("trial"), late=late, devices=[position])
    assert (run.isas_by_agent, run.stderr) == ({position: {"gfx1030"}}, "")


@pytest.mark.parametrize("late", [False, True], ids=["early", "late"])
@pytest.mark.parametrize("name", ["variables", "rdc"])
def test_nor_does_it_with_variables_or_rdc(bench, name, late):
    run = bench.gpus("gfx1010", "gfx1030").call(
        "launch", library("cut", name), late=late, devices=[1]
    )
    assert (run.isas_by_agent, run.stderr) == ({1: {"gfx1030"}}, "")


def test_nor_where_the_gpus_cannot_be_told(bench):
    gpus = bench.gpus("gfx1010", "gfx1030")
    shutil.rmtree(bench.chroot.sysfs / "class")
    shutil.rmtree(bench.chroot.sysfs / "bus")
    run = gpus.call("launch", library("cut"), devices=[1])
    assert (run.isas_by_agent, run.stderr) == ({1: {"gfx1030"}}, "")


@pytest.mark.parametrize(
    "function",
    [
        "swallow",
        "launch_ext",
        "launch_cooperative",
    ],
)
def test_a_launch_without_its_pack_ends_the_process_with_one_line(bench, function):
    bench.trial(without=["gfx1100"])
    run = bench.gpus("gfx1030", "gfx1100").call(function, library("trial"), check=False)
    (line,) = run.stderr.splitlines()
    assert line.startswith(f"amdgpu-packs: {library('trial')} lacks its code for GPU 1 (")
    assert line.endswith("gfx1100): it is not installed; install libfoo0-gfx11")
    assert run.returncode == UNAVAILABLE
    assert f"0 {function} " in run.stdout
    assert f"1 {function}" not in run.stdout


def test_format_1_stops_where_a_library_misses_its_kernel_files(bench):
    """Every file of that format looks for them through the loader."""
    root = bench.trial("fat")
    cut_in_format_1(root, f"{LIB}/libplain.so")
    (root / PACKS / "gfx1100.pack").unlink()
    for function in "swallow_a_missing_file", "swallow_an_empty_search":
        run = bench.gpus("gfx1100").call(function, library("trial"), check=False)
        assert run.returncode == UNAVAILABLE
        assert run.stderr.endswith("install libfoo0-gfx11\n")


def test_a_kernel_that_a_fat_file_exports_too_is_watched(bench):
    """As a template's is. The address is then the fat file's, and the code is the cut file's."""
    bench.trial(without=["gfx1100"])
    both = {"LD_PRELOAD": f"{library('fat')} {library('trial')}"}
    script = f"./script open={library('trial')} call=swallow"
    run = bench.gpus("gfx1100").run(script, env=both, check=False)
    assert (run.returncode, run.stdout) == (UNAVAILABLE, "")
    assert run.stderr.endswith("install libfoo0-gfx11\n")


@pytest.mark.parametrize("flags", ["-pie -Wl,-z,now", "-no-pie -Wl,-z,lazy", "-fPIC -fno-plt"])
def test_a_launch_by_a_program_that_was_not_cut_is_watched(bench, flags):
    bench.trial(without=["gfx1100"])
    shutil.copy(Path(__file__).parent / "hip/dependant.c", bench.top)
    bench.chroot.run(f"gcc {flags} dependant.c {library('trial')} -lamdhip64 -o dependant")

    run = bench.gpus("gfx1100", "gfx1030").run("./dependant", check=False)
    assert (run.returncode, kernels(run)) == (UNAVAILABLE, [])
    assert run.stderr.endswith("install libfoo0-gfx11\n")

    run = bench.gpus("gfx1030", "gfx1100").run("./dependant")
    assert (kernels(run), run.stderr) == ([(0, "gfx1030", "_Z5firstPf")], "")


def test_packs_in_a_closed_directory_do_not_pass_for_absent(bench):
    script = f"trap 'rm -r /{LIB}/amdgpu-packs' 0; cp -r cut/{LIB}/amdgpu-packs /{LIB}"
    script += f"; chmod 0 /{PACKS}; cp {library('cut')} /tmp"
    gpus = bench.gpus("gfx1030")
    call = gpus.call_command("swallow", "/tmp/libplain.so")
    run = gpus.run(f"{script}; {POWERLESS} {call}", check=False)
    named, _ = run.stderr.splitlines()
    assert named.endswith(f"skipping /{PACKS}/gfx1030.pack: Permission denied")
    assert run.returncode == UNAVAILABLE


def make_a_loop(root):
    pack = root / PACKS / "gfx1100.pack"
    pack.unlink()
    pack.symlink_to(pack.name)


def make_a_directory(root):
    (root / PACKS / "gfx1100.pack").unlink()
    (root / PACKS / "gfx1100.pack").mkdir()


@pytest.mark.parametrize(
    ("spoil", "error"),
    [(make_a_loop, "Too many levels of symbolic links"), (make_a_directory, "Is a directory")],
)
def test_a_pack_that_cannot_be_read_does_not_pass_for_absent(bench, spoil, error):
    spoil(bench.trial())
    run = bench.gpus("gfx1100").call("swallow", library("trial"), check=False)
    named, fatal = run.stderr.splitlines()
    assert named.endswith(f"/gfx1100.pack: {error}")
    assert (run.returncode, "its pack cannot be read" in fatal) == (UNAVAILABLE, True)


def test_a_hard_link_away_from_the_packs_is_named_as_the_cause(bench):
    root = bench.trial()
    os.link(root / LIB / "libplain.so", root / "usr/bin/libplain.so")
    run = bench.gpus("gfx1100").call("swallow", "/build/trial/usr/bin/libplain.so", check=False)
    assert run.returncode == UNAVAILABLE
    assert "the file was moved or linked away from its packs" in run.stderr


def test_the_gpu_named_is_that_of_the_stream(bench):
    bench.trial(without=["gfx1100"])
    gpus = bench.gpus("gfx1030", "gfx1100")
    run = gpus.call("launch_on_a_stream_of_gpu_1", library("trial"), devices=[0], check=False)
    assert (run.returncode, "GPU 1 (" in run.stderr) == (UNAVAILABLE, True)


def test_what_the_program_printed_before_is_kept(bench):
    bench.trial(without=["gfx1100"])
    steps = f"open={library('trial')} call=hipDeviceSynchronize call=swallow"
    run = bench.gpus("gfx1100").run(f"./script {steps}", check=False)
    assert (run.returncode, run.stdout) == (UNAVAILABLE, "hipDeviceSynchronize 0\n")


def test_a_question_gets_the_line_and_an_error(bench):
    bench.trial(without=["gfx1100"])
    run = bench.gpus("gfx1100").run(f"./script open={library('trial')} call=ask call=ask")
    assert run.stdout == f"ask {INVALID_DEVICE_FUNCTION}\n" * 2
    (line,) = run.stderr.splitlines()
    assert line.endswith("install libfoo0-gfx11")


@pytest.mark.parametrize("gpu", ["gfx1010", "gfx906:xnack+"])
def test_a_gpu_that_never_had_code_stops_a_launch_unless_errors_are_wanted(bench, gpu):
    gpus = bench.gpus(gpu)
    script = f"./script open={library('cut')} call=launch call=launch_ext call=launch"
    stopped = gpus.run(script, check=False)
    assert (stopped.returncode, stopped.stdout) == (UNAVAILABLE, "")
    cut = gpus.run(script, env={"AMDGPU_PACKS_RETURN_ERRORS": "1"})
    assert cut.stdout.split()[1::2] == [str(INVALID_DEVICE_FUNCTION)] * 3
    assert (cut.dispatches, cut.stderr) == ([], stopped.stderr)
    (line,) = cut.stderr.splitlines()
    assert f"{library('cut')} was built without code for GPU 0" in line
    assert gpu.partition(":")[0] in line


def test_other_failures_pass_through_without_a_word(bench):
    gpus = bench.gpus("gfx1030")
    steps = "call=launch_too_large call=swallow_a_missing_file call=hipGetLastError"
    fat, cut = (gpus.run(f"./script open={library(tree)} {steps}") for tree in ("fat", "cut"))
    assert (cut.stdout, cut.stderr) == (fat.stdout, "")
    assert "launch_too_large 0" not in cut.stdout


def test_an_unusual_override_set_too_late_is_explained(bench):
    steps = f"open={library('cut')} set=HSA_OVERRIDE_GFX_VERSION=11.0.0 call=swallow"
    run = bench.gpus("gfx1030").run(f"./script {steps}", check=False)
    assert run.returncode == UNAVAILABLE
    assert "HSA_OVERRIDE_GFX_VERSION before starting the program" in run.stderr


def cut_short(pack):
    os.truncate(pack, pack.stat().st_size - 100)


def from_another_version(pack):
    shutil.copy(pack.parent.parent / "librdc.so" / pack.name, pack)


def of_another_gpu(pack):
    shutil.copy(pack.with_name("gfx1030.pack"), pack)


def flip_a_bit(pack):
    data = bytearray(pack.read_bytes())
    data[-200] ^= 4
    pack.write_bytes(data)


def unreadable(pack):
    pack.chmod(0)


@pytest.mark.parametrize(
    ("tree", "damage", "cause"),
    [
        ("cut", cut_short, "it is cut short"),
        ("plain", cut_short, "it is cut short"),
        ("plain", from_another_version, "it is from another version"),
        ("cut", of_another_gpu, "it has the code of another GPU"),
        ("cut", flip_a_bit, "it is damaged"),
        ("cut", unreadable, "Permission denied"),
    ],
)
def test_a_faulty_pack_is_named_and_skipped(bench, tree, damage, cause):
    damage(bench.trial(tree) / PACKS / "gfx1100.pack")
    gpus = bench.gpus("gfx1030", "gfx1100")
    run = gpus.run(f"{POWERLESS} {gpus.call_command('swallow', library('trial'))}", check=False)
    assert kernels(run) == [(0, "gfx1030", "_Z5firstPf")]
    named, fatal = run.stderr.splitlines()
    assert named == f"amdgpu-packs: skipping /build/trial/{PACKS}/gfx1100.pack: {cause}"
    assert fatal.endswith("reinstall libfoo0-gfx11")
    assert run.returncode == UNAVAILABLE


def test_a_faulty_debug_pack_gives_way_to_the_usual_one(bench):
    root = bench.trial()
    shutil.copytree(bench.top / "debug", root, dirs_exist_ok=True)
    flip_a_bit(root / "usr/lib/debug" / PACKS / "gfx1030.debug")
    run = bench.gpus("gfx1030").call("launch", library("trial"))
    assert len(run.dispatches) == 2
    assert run.stderr.endswith("gfx1030.debug: it is damaged\n")
