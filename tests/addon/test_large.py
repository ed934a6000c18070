"""A library with more than 2 GiB of GPU code. It needs some 10 GB of disk for a few minutes."""

import re
import shutil

import pytest

from tests.addon import hiptoy, support
from tests.pretend_gpu import PretendGpus
from tests.source.debs import LIBDIR
from tests.support import toy
from tests.support.cli import ROOT, debgen

pytestmark = [pytest.mark.chroot, pytest.mark.long]

# 18 objects with 64 MiB for each of two ISAs make 2.25 GiB. They are copies, so one compile does.
FILLER = """
    #include "runtime.h"
    #ifdef __HIP_DEVICE_COMPILE__
    #define SIZE (64 << 20)
    #else
    #define SIZE 1 // The host has a copy of each device variable.
    #endif
    __attribute__((device, used, section(".data"))) static char filler[SIZE] = {};
    """
COPIES = """
    add_custom_command(OUTPUT filler.o
      COMMAND ${compile} -c ${CMAKE_SOURCE_DIR}/filler.hip -o filler.o
      COMMAND objcopy -w -L "__hip_*" filler.o)
    foreach(copy RANGE 1 18)
      list(APPEND fillers -Wl,filler.o)
    endforeach()
    """


def the_manuals_line():
    return re.search(r"^ (export DEB_LDFLAGS.*)", (ROOT / "dh/dh_debgen").read_text(), re.M)[1]


@pytest.mark.parametrize("suite", ["trixie", "sid"])
def test_it_links_with_one_line_and_its_kernels_are_dispatched(tmp_path, suite, request):
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    tree = hiptoy.write_library(tmp_path / "toy", targets="gfx1030;gfx1100")
    toy.write_files(tree, {"filler.hip": FILLER})
    cmake = tree / "CMakeLists.txt"
    first = "add_custom_command(OUTPUT libtoy.so.0.1"
    compile_only = "set(compile hipcc -O1 -fPIC -nogpuinc -nogpulib ${architectures})\n"
    toy.edit(cmake, first, f"{compile_only}{COPIES}{first} DEPENDS filler.o")
    # The kernel's own bundle comes last, beyond 2 GiB.
    toy.edit(cmake, "COMMAND ${hipcc} ", "COMMAND ${hipcc} ${fillers} ")
    hiptoy.append(tree / "debian/rules", "\noverride_dh_dwz:\n")
    debgen("init", cwd=tree)
    with support.builder(suite, tmp_path) as machine:
        failure = toy.build(machine, tree, check=False)
        assert failure.returncode and re.search("truncated to fit|out of range", failure.stdout)

        toy.edit(tree / "debian/rules", "CMAKE_FLAGS =", f"{the_manuals_line()}\nCMAKE_FLAGS =")
        toy.build(machine, tree)
        assert (tree / "debian/tmp" / LIBDIR / "libtoy.so.0.1").stat().st_size > 2 << 30
        assert (tree / "debian/libtoy0-common" / LIBDIR / "libtoy.so.0.1").stat().st_size < 1 << 20
        support.offer(machine)
        machine.run("apt-get install -y libtoy0")
        run = PretendGpus(machine, "gfx1100").call("toy_launch", "libtoy.so.0")
        assert [(d.isa, d.kernel) for d in run.dispatches] == [("gfx1100", "_ZL10toy_kernelPi")]
