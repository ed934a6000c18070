"""Real upstream sources, end to end: make real-builds."""

import shutil

import pytest

from tests.addon import rocrand, support
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.source import debs, upstream
from tests.source.debs import FIVE_GROUPS
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import ROOT, debgen

pytestmark = [pytest.mark.chroot, pytest.mark.long]

BUILD_DEPENDS = ("gfortran", "librocprim-dev", "python3-yaml")
NOCHECK = {"DEB_BUILD_OPTIONS": "nocheck noautodbgsym parallel=2"}


def install(machine, package):
    support.offer(machine)
    machine.run(f"apt-get install -y {package}")
    assert debs.installed(machine, f"{package}-gfx*") == {f"{package}-{g}" for g in FIVE_GROUPS}


def check_rocsparse(machine):
    install(machine, "librocsparse0")
    # Making a handle launches a kernel. The usual workload needs files that were cut away.
    script = "import ctypes as c; c.CDLL('librocsparse.so.0').rocsparse_create_handle"
    script += "(c.byref(c.c_void_p()))"
    for isa in toy.TEN_ISAS.split(";"):
        run = PretendGpus(machine, isa).run(f'python3 -c "{script}"')
        assert run.isas_by_agent == {0: {isa}}


def test_rocrand_with_packs_dispatches_what_the_fat_build_does(tmp_path):
    fat, packs = tmp_path / "fat", tmp_path / "packs"
    rocrand.package(fat, packs=False)
    rocrand.package(packs, packs=True)
    with support.builder("trixie", packs) as builder:
        report = builder.output("lintian --allow-root --fail-on none *.changes")
    # The source has never been in Debian, so there is no bug for its changelog to close.
    assert [line for line in report.splitlines() if "initial-upload-closes" not in line] == []

    isas = toy.TEN_ISAS.split(";")

    def dispatches(machine):
        runs = [PretendGpus(machine, isa).call("rocrand", "librocrand.so.1") for isa in isas]
        assert [run.isas_by_agent for run in runs] == [{0: {isa}} for isa in isas]
        return [dispatch for run in runs for dispatch in run.dispatches]

    with Chroot("trixie", "minimal", RUNTIME["trixie"], tmp_path) as machine:
        machine.run("dpkg -i fat/librocrand1_*.deb")
        expected = dispatches(machine)
        support.offer(machine, "packs")
        machine.run("apt-get install -y librocrand1")
        assert debs.installed(machine, "librocrand1-gfx*") == {
            f"librocrand1-{group}" for group in FIVE_GROUPS
        }
        assert [(d.isa, d.kernel) for d in dispatches(machine)] == [
            (d.isa, d.kernel) for d in expected
        ]
        # With their debug information, the code objects are the same to the byte.
        machine.run("apt-get install -y '^librocrand1-gfx.*-dbgsym$'")
        assert dispatches(machine) == expected


def test_rocrand_from_the_bare_tarball(tmp_path):
    tree = upstream.unpack_upstream(tmp_path / "rocRAND-rocm-5.7.1", "trixie", "rocrand")
    with support.builder("trixie", tmp_path, BUILD_DEPENDS) as machine:
        machine.run(f"debgen init {tree.name}")
        toy.build(machine, tree)
        install(machine, "librocrand1")
        for isa in toy.TEN_ISAS.split(";"):
            run = PretendGpus(machine, isa).call("rocrand", "librocrand.so.1")
            assert run.isas_by_agent == {0: {isa}}


def test_rocsparse_cut_down_with_debians_packaging(tmp_path):
    tree = upstream.unpack_upstream(tmp_path / "rocsparse", "trixie", "rocsparse")
    upstream.unpack_packaging(tree, "trixie", "rocsparse")
    with support.builder("trixie", tmp_path, BUILD_DEPENDS) as machine:
        machine.run("dpkg-source --before-build rocsparse")
        upstream.cut_down_rocsparse(tree)
        debgen("init", cwd=tree)
        toy.build(machine, tree, "-B -Pnocheck", env=NOCHECK)
        check_rocsparse(machine)


def test_rocsparse_cut_down_with_the_example_packaging(tmp_path):
    tree = upstream.unpack_upstream(tmp_path / "rocsparse", "trixie", "rocsparse")
    shutil.copytree(ROOT / "debian-examples/rocsparse/debian", tree / "debian")
    upstream.cut_down_rocsparse(tree)
    with support.builder("trixie", tmp_path, BUILD_DEPENDS) as machine:
        toy.build(machine, tree, "-B", env=NOCHECK)
        check_rocsparse(machine)
