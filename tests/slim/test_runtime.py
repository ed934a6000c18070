"""inspect and slim against trixie's real compiler, tools, runtime and librocrand1."""

import json
import shutil

import pytest

from debgen.packs import portable
from tests.formats import hipcc
from tests.formats.samples import targets_in, wheel
from tests.pretend_gpu import PretendGpus
from tests.support.archive import binary_package
from tests.support.chroot import Chroot
from tests.support.cli import debgen

from .runtime import compare, write_sources
from .support import WHEEL, packs_in

pytestmark = pytest.mark.chroot

TARGETS = ["gfx1030", "gfx1100", "gfx90a:xnack+", "gfx90a:xnack-"]
MI210 = "gfx90a:xnack-"
BOTH = """
#include <dlfcn.h>
int main(int count, char **arguments) {
    int scope = arguments[1][0] == 'g' ? RTLD_GLOBAL : RTLD_LOCAL;
    void *one = dlopen(arguments[2], RTLD_NOW | scope), *two = dlopen(arguments[3], RTLD_NOW);
    return ((int (*)(void))dlsym(one, "launch"))() | ((int (*)(void))dlsym(two, "launch"))();
}
"""


@pytest.fixture(scope="module")
def machine():
    with Chroot("trixie", "build") as machine:
        yield machine


@pytest.fixture(scope="module")
def built(machine):
    write_sources(machine.shared)
    hip = hipcc.compiler(*TARGETS)
    machine.run(f"""
        {hip} -g -c a.hip b.hip
        {hip} -fgpu-rdc -c a.hip -o rdc.o
        {hip} -fgpu-rdc --hip-link -shared rdc.o -o rdc.so
        g++ -shared a.o b.o -lamdhip64 -o bfd.so
        clang++-17 -fuse-ld=lld -shared a.o b.o -lamdhip64 -o lld.so
        clang++-17 -fuse-ld=lld -shared a.o b.o -lamdhip64 -Wl,-z,pack-relative-relocs -o relr.so
        g++ -shared a.o b.o -lamdhip64 -Wl,-Bsymbolic -o alone.so
        g++ -c catch.cpp
        g++ catch.o a.o b.o -lamdhip64 -o program
        ar rc static.a a.o b.o rdc.o
    """)
    return machine.shared


def test_inspect_agrees_with_the_toolchain(machine, built):
    for name in ("bfd.so", "rdc.so", "program"):
        hipcc.assert_agrees_with_roc_obj_ls(machine, name)
    for name in ("lld.so", "rdc.o"):
        hipcc.assert_agrees_with_the_bundler(machine, name, 17)
    assert targets_in(built / "static.a") == [TARGETS] * 3
    found = json.loads(debgen("inspect", "--json", built / "bfd.so", built / "rdc.so").stdout)
    assert [sorted(each["debug"]) for each in found["inputs"]] == [TARGETS, []]


@pytest.mark.parametrize(
    ("name", "bundles"),
    [
        ("relr", 2),
        pytest.param("bfd", 2, marks=pytest.mark.long),
        pytest.param("lld", 2, marks=pytest.mark.long),
        pytest.param("rdc", 1, marks=pytest.mark.long),
    ],
)
def test_slim_of_each_kind_of_link(machine, built, name, bundles):
    """The machine has no loader but the one beside the files."""
    debgen("slim", f"{name}.so", "--isa", "gfx1030,gfx90a", "-o", "slim.so", cwd=built)
    stripping = machine.run("strip slim.so -o gnu.so; llvm-strip-17 slim.so -o llvm.so")
    assert stripping.stdout == ""
    debgen("slim", "gnu.so", "--isa", "gfx1030", "-o", "twice.so", cwd=built)
    run = compare(machine, f"./{name}.so", ["./gnu.so", "./llvm.so"], ["gfx1030", MI210], [])
    assert len(run.dispatches) == 2 * bundles
    compare(machine, f"./{name}.so", ["./twice.so"], ["gfx1030"], [MI210, "gfx1100"])
    catches = "for f in llvm twice; do g++ catch.o ./$f.so -o catch; ./catch; done"
    assert machine.output(catches) == "caught 42\ncaught 42"


def test_strip_debug(machine, built):
    arguments = ("slim", "bfd.so", "--isa=gfx1030", "-o")
    debgen(*arguments, "debug.so", cwd=built)
    debgen(*arguments, "bare.so", "--strip-debug", cwd=built)
    gpus = PretendGpus(machine, "gfx1030")
    full, bare = (gpus.call("launch", name).dispatches for name in ("./debug.so", "./bare.so"))
    assert [d.kernel for d in bare] == [d.kernel for d in full] == ["_Z1aPf", "_Z1bPf"]
    assert all(small.size < large.size for small, large in zip(bare, full, strict=True))


def test_slim_of_a_program(machine, built):
    debgen("slim", "program", "--isa", "gfx1100", "-o", "small", cwd=built)
    assert machine.output("./small; strip small; ./small") == "caught 42\ncaught 42"
    assert packs_in(built / "small") == ["gfx1100"]


def test_two_wheels_in_one_process(machine, built, monkeypatch):
    """Each was made by another build of debgen, and so has a loader of its own."""
    for name, source in ("one", "bfd.so"), ("two", "alone.so"):
        (built / WHEEL).write_bytes(wheel({f"{name}/lib.so": (built / source).read_bytes()}))
        debgen("slim", WHEEL, "--in-place", cwd=built)
        shutil.unpack_archive(built / WHEEL, built / "site", "zip")
        loader = portable.carried_loader("amd64")
        other = built / "libamdgpu-packs-000000000000.so"
        other.write_bytes(loader.read_bytes().replace(loader.name.encode(), other.name.encode()))
        monkeypatch.setattr(portable, "carried_loader", lambda _, other=other: other)
    assert len({path.name for path in built.glob("site/*/amdgpu-loader.foo/*")}) == 2

    (built / "both.c").write_text(BOTH)
    machine.run("gcc both.c -o both")
    gpus = PretendGpus(machine, "gfx1100")
    for scope in "local", "global":
        run = gpus.run(f"./both {scope} site/one/lib.so site/two/lib.so")
        assert [d.kernel for d in run.dispatches] == ["_Z1aPf", "_Z1bPf"] * 2
        assert run.isas_by_agent == {0: {"gfx1100"}} and run.stderr == ""


@pytest.mark.long
def test_a_deb_takes_the_place_of_debians_and_gives_way_to_its_next(machine):
    package = binary_package("trixie", "librocrand1")
    debgen("slim", package, "--group=gfx10", "-o", f"{machine.shared}/out/")

    machine.run("apt-get install -y --no-install-recommends ./out/*.deb librocrand-dev")
    assert machine.output("dpkg --verify librocrand1") == ""
    installed = machine.output("dpkg-query -Wf '${Version}' librocrand1")
    machine.run(f"dpkg --compare-versions {installed} lt {package.name.split('_')[1]}+deb13u1")
    machine.run("cp -L /usr/lib/*/librocrand.so.1 installed.so")
    assert packs_in(machine.shared / "installed.so") == ["gfx1010", "gfx1030"]
    gpus = PretendGpus(machine, "gfx1030")
    gpus.compute("rocrand", "librocrand.so.1")

    gpus = PretendGpus(machine, MI210)
    stopped = gpus.call("rocrand", "librocrand.so.1", check=False)
    assert (stopped.returncode, stopped.dispatches) == (69, [])
    machine.run(f"{stopped.stderr.strip().partition(' sudo ')[2]} -y --allow-downgrades")
    assert gpus.call("rocrand", "librocrand.so.1").dispatches
