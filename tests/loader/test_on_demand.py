"""A bundle is unpacked when one of its kernels is first named, and not before."""

import shutil

import pytest

from debgen.formats import scan
from debgen.gpus.archmap import Library
from debgen.packs import interface
from tests.formats.samples import bundle

from . import build
from .conftest import LIB, cut_on_demand
from .sample import MAP, PATH, cut
from .test_dispatch import kernels, library

PRIVATE = library("trial", "private")


def trial(bench, **settings):
    shutil.rmtree(bench.top / "trial", ignore_errors=True)
    return cut_on_demand(bench.top / "fat", bench.top / "trial", **settings)


def damage_the_second_bundle(root):
    pack = root / LIB / "amdgpu-packs/libprivate.so/gfx1030.pack"
    data = bytearray(pack.read_bytes())
    data[-100] ^= 1
    pack.write_bytes(data)


@pytest.mark.chroot
def test_a_bundle_is_not_read_until_it_is_needed(bench):
    damage_the_second_bundle(trial(bench))
    gpus = bench.gpus("gfx1030")
    first = gpus.run(f"./script open={PRIVATE} call=swallow")
    assert (kernels(first), first.stderr) == ([(0, "gfx1030", "_Z5firstPf")], "")
    both = gpus.run(f"./script open={PRIVATE} call=launch", check=False)
    assert (both.returncode, "it is damaged" in both.stderr) == (69, True)

    at_load = {"HIP_ENABLE_DEFERRED_LOADING": "0"}
    assert "it is damaged" in gpus.run(f"./script open={PRIVATE}", env=at_load, check=False).stderr


@pytest.mark.chroot
def test_a_kernel_that_is_exported_is_there_for_a_file_that_was_not_cut(bench):
    run = bench.gpus("gfx1030").run(f"./script open={library('demand')} launch=_Z6secondPf")
    assert kernels(run) == [(0, "gfx1030", "_Z6secondPf")]


@pytest.mark.chroot
def test_eight_threads_make_their_first_calls_at_once(bench):
    script = f"./script open={library('demand', 'private')} together=launch"
    run = bench.gpus("gfx1030").run(f"for round in 1 2 3; do {script}; done")
    assert (len(run.dispatches), run.stderr) == (3 * 8 * 2, "")


@pytest.mark.chroot
def test_a_child_launches_what_its_parent_loaded(bench):
    run = bench.gpus("gfx1030").run(
        f"./script open={library('demand', 'private')} fork call=launch"
    )
    assert (len(run.dispatches), run.stderr) == (2, "")


@pytest.mark.chroot
@pytest.mark.parametrize("inside", [True, False])
def test_an_upgrade_between_the_load_and_the_first_launch_changes_nothing(bench, inside):
    trial(bench, inside=inside)
    run = bench.gpus("gfx1030").run(f"./script open={PRIVATE} 'run=rm -r trial' call=launch")
    assert (len(run.dispatches), run.stderr) == (2, "")


@pytest.mark.chroot
def test_any_override_may_be_set_until_the_first_launch(bench):
    steps = f"open={library('demand', 'private')} set=HSA_OVERRIDE_GFX_VERSION=11.0.0 call=launch"
    assert bench.gpus("gfx1030").run(f"./script {steps}").isas_by_agent == {0: {"gfx1100"}}


@pytest.mark.chroot
def test_a_file_keeps_to_its_own_loader_when_another_comes_first(bench):
    """A wheel carries one. The other would not know of the bundles that are held back."""
    carried = "libamdgpu-packs-0123abcd.so.1"
    root = trial(bench, inside=True, redirection=interface.REDIRECTION._replace(library=carried))
    shutil.copy(build.loader(), root / carried)
    steps = f"lazy={PRIVATE} global=/{LIB}/{interface.LOADER_SONAME} call=launch"
    steps += f" open={library('demand', 'private')} call=launch"
    run = bench.gpus("gfx1030").run(f"./script {steps}", env={"LD_LIBRARY_PATH": "/build/trial"})
    assert (len(run.dispatches), run.stderr) == (4, "")


def stub_of(file):
    return scan.read_path(file, MAP).members[0].stub


def test_the_map_decides_unless_the_maintainer_does(toolchain, tmp_path):
    def cut_as(soname, **settings):
        file = toolchain.link(tmp_path / PATH, [bundle()], f"-shared -Wl,-soname,{soname}")
        cut(tmp_path, **settings)
        return Library(stub_of(file).on_demand, near_gpus=stub_of(file).near_gpus)

    assert cut_as("libfoo.so.0") == Library()
    assert cut_as("librocrand.so.1") == Library(on_demand=True, near_gpus=True)
    assert cut_as("librocrand.so.1", on_demand=False) == Library(near_gpus=True)
    assert cut_as("libfoo.so.0", on_demand=True) == Library(on_demand=True)


@pytest.mark.parametrize(
    ("extra", "notice", "left"),
    [
        (".quad hipLaunchKernelOfTomorrow", "which the loader does not watch", (False, True)),
        (".quad hiprtcCompileProgram", "it compiles kernels at run time", (True, False)),
        (
            ".weak _ZN7rocprim6detail15get_device_archEi\n_ZN7rocprim6detail15get_device_archEi:",
            "it shares rocPRIM's record of the GPU",
            (True, False),
        ),
    ],
)
def test_what_cannot_be_safe_is_refused_with_a_notice(toolchain, tmp_path, extra, notice, left):
    file = toolchain.link(tmp_path / PATH, [bundle()], extra=f".data\n{extra}")
    (given,) = cut(tmp_path, on_demand=True, near_gpus=True).notices
    assert notice in given
    assert (stub_of(file).on_demand, stub_of(file).near_gpus) == left
