"""Debian's rocRAND and rocSPARSE, cut, on a pretend GPU of each ISA that they have code for."""

import shutil

import pytest

from debgen.formats import scan
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot

from . import build, sample
from .conftest import LIB, cut_tree
from .test_dispatch import kernels

pytestmark = [pytest.mark.chroot, pytest.mark.long]


@pytest.mark.parametrize(
    ("suite", "workload", "soversion"),
    [
        ("trixie", "rocrand", 1),
        ("sid", "rocrand", 1),
        ("trixie", "rocsparse", 0),
        ("sid", "rocsparse", 1),
    ],
)
def test_every_isa_gets_the_same_kernels_and_with_dbgsym_the_same_bytes(suite, workload, soversion):
    package, library = f"lib{workload}{soversion}", f"{LIB}/lib{workload}.so.{soversion}"
    original = unpacked_package(suite, package)
    bundles = scan.read_path((original / library).resolve(), sample.MAP).members[0].bundles
    targets = sorted({str(target) for bundle in bundles for target in bundle.targets})
    assert len(targets) >= 10

    with Chroot(suite, "minimal", RUNTIME[suite]) as machine:
        top = machine.shared
        shutil.copytree(original, top / "fat", symlinks=True)
        cut_tree(original, top / "cut", debug_root=top / "dbgsym")
        shutil.copytree(top / "cut", top / "dbgsym", symlinks=True, dirs_exist_ok=True)
        shutil.copy(build.loader(), top)
        machine.run(f"cp {build.loader().name} /{LIB}")

        for target in targets:
            gpus = PretendGpus(machine, target)
            fat, cut, dbgsym = (
                gpus.call(workload, f"/build/{tree}/{library}") for tree in ("fat", "cut", "dbgsym")
            )
            assert fat.isas_by_agent == {0: {target}}
            assert (kernels(cut), cut.stdout, cut.stderr) == (kernels(fat), fat.stdout, fat.stderr)
            assert sum(load.size for load in cut.loads) < sum(load.size for load in fat.loads)
            assert (dbgsym.dispatches, sorted(dbgsym.loads)) == (fat.dispatches, sorted(fat.loads))
