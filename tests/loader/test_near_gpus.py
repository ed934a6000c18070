"""A GPU with no code of its own runs its neighbour's, and the library is told that one's name."""

import pytest

from tests.formats.samples import bundle
from tests.support.sysfs import write_sysfs

from .sample import PATH, cut, real_code
from .test_dispatch import library

# One is unpacked on demand. The other exports its kernels, and so is unpacked when it is loaded.
NAMES = pytest.mark.parametrize("name", ["private", "plain"])


def launch(bench, file, *gpus, **options):
    """The run, and the names that the file is told."""
    run = bench.gpus(*gpus).call("launch", file, **options)
    script = f"./script open={file} call=print_the_isas"
    return run, bench.gpus(*gpus).run(script, **options).stdout.split()[: len(gpus)]


@pytest.mark.chroot
@NAMES
def test_near_gpus_are_served_beside_others(bench, name):
    run, told = launch(bench, library("demand", name), "gfx1031", "gfx1100", "gfx1036", "gfx1030")
    assert (len(run.dispatches), run.stderr) == (8, "")
    if bench.suite == "trixie":  # Its runtime does this by itself, and nothing changes.
        assert told == ["gfx1031", "gfx1100", "gfx1036", "gfx1030"]
        assert run.isas_by_agent[0] == run.isas_by_agent[2] == {"gfx1030"}
        return
    assert told == ["gfx1030", "gfx1100", "gfx1030", "gfx1030"]
    assert run.isas_by_agent == {0: {"gfx1031"}, 1: {"gfx1100"}, 2: {"gfx1036"}, 3: {"gfx1030"}}
    sizes = [[one.size for one in run.dispatches if one.agent == agent] for agent in (0, 2, 3)]
    assert sizes[0] == sizes[1] == sizes[2]


@pytest.mark.chroot
@NAMES
def test_the_users_own_override_wins(bench, name):
    override = {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}
    run, told = launch(bench, library("demand", name), "gfx1031", env=override)
    assert (run.isas_by_agent, told) == ({0: {"gfx1100"}}, ["gfx1100"])


@pytest.mark.chroot
@pytest.mark.parametrize("bench", ["sid"], indirect=True)
@pytest.mark.parametrize(("tree", "env"), [("cut", {}), ("demand", {"AMDGPU_PACKS_NEAR": "0"})])
def test_where_it_is_off_a_launch_stops_and_names_the_override(bench, tree, env):
    run, told = launch(bench, library(tree, "private"), "gfx1031", env=env, check=False)
    assert (run.returncode, run.dispatches, told) == (69, [], ["gfx1031"])
    assert run.stderr.endswith("code for gfx1030 there, set HSA_OVERRIDE_GFX_VERSION=10.3.0\n")


@pytest.mark.parametrize(
    ("targets", "gpu", "offered"),
    [
        (["gfx900:xnack-"], "gfx90c", ["gfx900:xnack-", "gfx90c:xnack-"]),
        (["gfx1010"], "gfx1012", ["gfx1010", "gfx1012"]),
        (["gfx1030", "gfx10-3-generic"], "gfx1031", ["gfx10-3-generic"]),
        (["gfx1030", "gfx1031"], "gfx1031", ["gfx1031"]),
        (["gfx1100"], "gfx1103", []),
        (["gfx900"], "gfx906", []),
    ],
)
def test_only_the_maps_pairs_and_only_for_want_of_other_code(
    toolchain, tmp_path, targets, gpu, offered
):
    """The neighbour's own entry stays too, for an override that is set later."""
    toolchain.link(tmp_path / PATH, [bundle(targets)])
    cut(tmp_path, near_gpus=True)
    write_sysfs(tmp_path / "sys", gpu)
    assert list(real_code(toolchain.run(tmp_path).bundles)[0]) == offered
