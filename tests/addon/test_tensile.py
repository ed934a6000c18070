"""The add-on on a library that reads Tensile's files, from its first split to an upgrade."""

import shutil

import pytest

from tests.addon import support
from tests.check.support import check, faults
from tests.packs import standin
from tests.pretend_gpu import RUNTIME
from tests.source import debs
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import debgen

pytestmark = [pytest.mark.chroot, pytest.mark.long]

NAME = "TensileLibrary_Type_SS_gfx1030.co"
PATH = f"{standin.KERNELS}/{NAME}"
BUILD = {"DEB_BUILD_OPTIONS": "parallel=2"}


def write_source(tree):
    toy.write_library(tree, "rocblas", targets="gfx1030;gfx1100")
    shutil.copytree(standin.SOURCES, tree / "tensile")
    (tree / "kernels").mkdir()
    for name, data in standin.SHIPPED.items():
        if "gfx90a" not in name:
            (tree / "kernels" / name).write_bytes(data)
    cmake = f"""
        cmake_minimum_required(VERSION 3.16)
        project(rocblas C CXX)
        include(GNUInstallDirs)
        add_library(rocblas SHARED tensile/reader.cpp)
        target_link_libraries(rocblas PRIVATE amdhip64)
        set_target_properties(rocblas PROPERTIES VERSION 0.1 SOVERSION 0)
        install(TARGETS rocblas)
        install(DIRECTORY kernels/ DESTINATION /{standin.KERNELS})
        """
    install = "usr/lib/*/librocblas.so.*\nusr/lib/*/rocblas\n"
    toy.write_files(tree, {"CMakeLists.txt": cmake, "debian/librocblas0.install": install})
    with open(tree / "debian/rules", "a") as rules:
        # As in Debian's rocBLAS, these tools must not touch the kernels.
        for tool in ("dh_strip", "dh_dwz", "dh_makeshlibs", "dh_shlibdeps"):
            rules.write(f"\noverride_{tool}:\n\t{tool} -X/library/\n")
    return tree


def test_plain_files_in_a_group_package_upgrade_to_compressed_ones(tmp_path):
    tree = write_source(tmp_path / "rocblas")
    debgen("init", cwd=tree)
    settings = tree / "debian/debgen.yaml"
    compressing = settings.read_text()
    with support.builder("trixie", tmp_path) as builder:
        settings.write_text(f"{compressing}compress: false\n")
        toy.release(tree)
        debgen("generate", cwd=tree)
        toy.build(builder, tree, env=BUILD)
        builder.run("mkdir old new; mv *.deb old; cd rocblas; debian/rules clean")
        settings.write_text(compressing)
        toy.release(tree, "1.0-9")
        debgen("generate", cwd=tree)
        toy.build(builder, tree, env=BUILD)
        builder.run("mv *.deb new; cc rocblas/tensile/main.c rocblas/obj-*/librocblas.so -o read")
    assert PATH in debs.files(tmp_path / "old", "librocblas0-gfx10")
    assert PATH in debs.files(tmp_path / "new", "librocblas0-common")
    assert "libamdgpu-packs1 (>= 0.3.0)" in debs.field(
        tmp_path / "new", "librocblas0-common", "Depends"
    )
    assert faults(check(*(tmp_path / "new").glob("*.deb"))) == []

    with Chroot("trixie", "minimal", RUNTIME["trixie"], tmp_path) as machine:
        support.offer(machine, "old")
        machine.run("apt-get install -y librocblas0-gfx10")
        support.offer(machine, "new")
        machine.run("apt-get upgrade -y")
        assert machine.output("dpkg --verify librocblas0-common librocblas0-gfx10") == ""
        machine.run(f"test -L /{PATH}; ./read ifstream /{PATH} | cmp - rocblas/kernels/{NAME}")
        other = machine.run(f"./read ifstream /{PATH.replace('1030', '1100')}", check=False)
        assert other.returncode == 69 and "install librocblas0-gfx11" in other.stdout
