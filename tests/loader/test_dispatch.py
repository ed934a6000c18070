"""With its packs installed, a cut file dispatches what the fat one does, on the real runtimes."""

import shutil

import pytest

from .conftest import LIB

pytestmark = pytest.mark.chroot
PACKS = f"{LIB}/amdgpu-packs/libplain.so"


def library(tree, name="plain"):
    return f"/build/{tree}/{LIB}/lib{name}.so"


def keep_hip_loaded():
    """Steps of `script` for a test that closes libraries. Both are needed with fat ones too.

    HIP does not survive being unloaded. And sid's can deadlock in the first dlclose of a process,
    if a kernel has been launched by then.
    """
    return f"open={library('fat', 'rdc')} open={library('fat')} close"


def kernels(run):
    return [(dispatch.agent, dispatch.isa, dispatch.kernel) for dispatch in run.dispatches]


@pytest.mark.parametrize("late", [False, True], ids=["early", "late"])
@pytest.mark.parametrize("name", ["plain", "lld", "variables", "rdc"])
def test_a_library_dispatches_as_the_fat_one_does(bench, name, late):
    gpus = bench.gpus("gfx1030", "gfx1100")
    fat = gpus.call("launch", library("fat", name), late=late)
    assert fat.isas_by_agent == {0: {"gfx1030"}, 1: {"gfx1100"}}

    plain = gpus.call("launch", library("plain", name), late=late)
    assert (plain.dispatches, plain.stdout, plain.stderr) == (fat.dispatches, fat.stdout, "")
    cut = gpus.call("launch", library("cut", name), late=late)
    assert (kernels(cut), cut.stdout, cut.stderr) == (kernels(fat), fat.stdout, "")
    demand = gpus.call("launch", library("demand", name), late=late)
    assert (demand.dispatches, demand.stdout, demand.stderr) == (cut.dispatches, fat.stdout, "")
    assert all(a.size < b.size for a, b in zip(cut.dispatches, fat.dispatches, strict=True))


@pytest.mark.parametrize("program", ["pie", "fixed"])
def test_a_program_finds_its_packs_through_a_link_and_the_path(bench, program):
    gpus = bench.gpus("gfx1100")
    fat = gpus.run(f"fat/usr/bin/{program}")
    cut = gpus.run(f"ln -sf /build/cut/usr/bin/{program} /usr/local/bin/linked; cd /; linked")
    assert len(fat.dispatches) == 2
    assert (kernels(cut), cut.stderr) == (kernels(fat), "")
    by_ld_so = gpus.run(f"ld.so cut/usr/bin/{program}")
    assert (kernels(by_ld_so), by_ld_so.stderr) == (kernels(fat), "")


def test_with_the_debug_packs_the_code_objects_are_the_fat_ones(bench):
    shutil.copytree(bench.top / "debug", bench.trial(), dirs_exist_ok=True)
    gpus = bench.gpus("gfx1030", "gfx90a")
    fat = gpus.call("launch", library("fat"))
    assert len(fat.dispatches) == 4
    assert gpus.call("launch", library("trial")).dispatches == fat.dispatches


@pytest.mark.parametrize("xnack", "+-")
def test_the_choice_is_made_for_each_bundle(bench, xnack):
    run = bench.gpus(f"gfx90a:xnack{xnack}").call("launch", library("cut"))
    assert [dispatch.isa for dispatch in run.dispatches] == ["gfx90a", f"gfx90a:xnack{xnack}"]


def test_a_copied_library_uses_the_installed_packs(bench):
    script = f"trap 'rm -r /{LIB}/amdgpu-packs' 0; cp -r cut/{LIB}/amdgpu-packs /{LIB}"
    script += f"; cp {library('cut')} /tmp"
    gpus = bench.gpus("gfx1030")
    run = gpus.run(f"{script}; {gpus.call_command('launch', '/tmp/libplain.so')}")
    assert (run.isas_by_agent, run.stderr) == ({0: {"gfx1030"}}, "")


def test_a_library_opened_by_a_relative_path_outlives_an_upgrade(bench):
    for source in "cut", "plain":
        bench.trial(source)
        upgrade = f"cd trial/{PACKS} && echo new > new && mv new gfx1030.pack"
        steps = f"open=trial/{LIB}/libplain.so 'run={upgrade}' call=launch"
        run = bench.gpus("gfx1030").run(f"./script {steps}")
        assert (len(run.dispatches), run.stderr) == (2, "")


@pytest.mark.parametrize("file", [library("cut"), library("demand", "private")])
def test_closing_gives_the_memory_back_and_opening_again_works(bench, file):
    again = f"open={file} call=launch call=hipDeviceSynchronize close "
    idle = f"open={file} close "
    steps = f"{keep_hip_loaded()} {again * 3} mapped {idle * 100} mapped"
    # Or a thread of HIP's would map 64 MiB for malloc, at a moment of its own.
    run = bench.gpus("gfx1030").run(f"./script {steps}", env={"MALLOC_ARENA_MAX": "1"})
    assert len(run.dispatches) == 6
    before, after = (int(line.split()[1]) for line in run.stdout.splitlines() if "mapped" in line)
    assert after - before < 100 * 8  # KiB; each opening maps 24


@pytest.mark.parametrize(("tree", "name"), [("cut", "plain"), ("demand", "private")])
def test_threads_open_launch_and_close_at_once(bench, tree, name):
    root = bench.trial(tree)
    for copy in "abc":
        shutil.copy(root / LIB / f"lib{name}.so", root / LIB / f"lib{copy}.so")
    threads = " ".join(f"threads={library('trial', copy)}" for copy in "abc")
    run = bench.gpus("gfx1030").run(
        f"./script {keep_hip_loaded()} open={library('cut', 'rdc')} call=launch {threads}"
    )
    assert (len(run.dispatches), run.stderr) == (2 + 3 * 10 * 2, "")


def test_a_tracer_in_ld_preload_still_sees_the_launches(bench):
    (bench.top / "tracer.c").write_text(
        '#include <stdio.h>\nint hipLaunchKernel() { return puts("traced") < 0; }\n'
    )
    bench.chroot.run("gcc -shared -fPIC tracer.c -o tracer.so")
    run = bench.gpus("gfx1030").call(
        "swallow", library("cut"), env={"LD_PRELOAD": "/build/tracer.so"}
    )
    assert "traced" in run.stdout


def test_an_override_gets_its_code_unpacked(bench):
    override = {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}
    run = bench.gpus("gfx1010").call("launch", library("cut"), env=override)
    assert (run.isas_by_agent, run.stderr) == ({0: {"gfx1100"}}, "")


def test_the_usual_override_may_be_set_after_the_library_is_loaded(bench):
    steps = f"open={library('cut')} set=HSA_OVERRIDE_GFX_VERSION=10.3.0 call=launch"
    run = bench.gpus("gfx1031").run(f"./script {steps}")
    assert (run.isas_by_agent, run.stderr) == ({0: {"gfx1030"}}, "")


def test_no_filler_hides_code_that_serves(bench):
    if bench.suite == "trixie":
        name, machine, used = "plain", ("gfx1036", "gfx1100"), ("gfx1030", "gfx1100")
    else:
        name, machine, used = (
            "generic",
            ("gfx1031", "gfx1103"),
            ("gfx10-3-generic", "gfx11-generic"),
        )
    gpus = bench.gpus(*machine)
    fat = gpus.call("launch", library("fat", name))
    assert fat.isas_by_agent == {0: {used[0]}, 1: {used[1]}}
    assert kernels(gpus.call("launch", library("cut", name))) == kernels(fat)
    shutil.rmtree(bench.chroot.sysfs / "class")
    shutil.rmtree(bench.chroot.sysfs / "bus")
    assert kernels(gpus.call("launch", library("cut", name))) == kernels(fat)


@pytest.mark.parametrize("bench", ["sid"], indirect=True)
def test_compressed_input_is_unpacked_and_so_escapes_comgrs_cache(bench):
    gpus = bench.gpus("gfx1100")
    assert gpus.call("launch", library("fat", "compressed"), check=False).returncode != 0
    run = gpus.call("launch", library("cut", "compressed"))
    assert [dispatch.kernel for dispatch in run.dispatches] == ["_Z5firstPf", "_Z6secondPf"]


def test_with_no_gpu_nothing_is_printed(bench):
    (bench.trial(without=["gfx1100"]) / PACKS / "gfx1030.pack").write_text("damaged")
    bench.gpus()
    fat, cut = (
        bench.chroot.run(f"./script open={library(tree)} call=launch") for tree in ("fat", "trial")
    )
    assert cut.stdout == fat.stdout != "launch 0\n"
