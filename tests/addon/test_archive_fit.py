"""Debian's packaging and the examples, built and judged as a sponsor would."""

import re
import shutil

import pytest

from tests.addon import hiptoy, support
from tests.check.support import check, faults
from tests.pretend_gpu import PretendGpus
from tests.source import debs, upstream
from tests.source.debs import FIVE_GROUPS, LIBDIR
from tests.source.upstream import OPTIONS
from tests.support import toy
from tests.support.archive import unpacked_package
from tests.support.cli import ROOT, debgen

pytestmark = [pytest.mark.chroot, pytest.mark.long]

LIB = "lib/x86_64-linux-gnu"
SOURCES = {
    "gloo-rocm": (
        "sid", "libgloo-rocm-0", ["libgloo_hip.so.0", "libgloo.so.0"], "lib",
        ["include/gloo/a.h", "share/cmake/Gloo/a.cmake"],
    ),
    "rccl": (
        "sid", "librccl1", ["librccl.so.1"], LIB,
        ["include/rccl/a.h", f"{LIB}/cmake/rccl/a.cmake", "bin/UnitTests"],
    ),
    # The mirror need not have the files of sid's version, whose packaging has the same shape.
    "spfft": (
        "trixie", "libspfft1", ["libspfft.so.1"], LIB,
        ["include/a.h", f"{LIB}/cmake/a.cmake", f"{LIB}/pkgconfig/a.txt"],
    ),
}  # fmt: skip


@pytest.fixture
def sid(tmp_path, monkeypatch):
    lists = unpacked_package("sid", "pkg-rocm-tools") / "usr/share/pkg-rocm-tools/data"
    monkeypatch.setenv("DEBGEN_BUILD_TARGETS", str(lists / "build-targets"))
    with support.builder("sid", tmp_path, ["pkg-rocm-tools"]) as machine:
        yield machine


def stand_in(machine, source):
    """Debian's debian/ on an upstream with one kernel in each library, if it is given ISAs."""
    suite, _, libraries, libdir, files = SOURCES[source]
    tree = upstream.unpack_packaging(machine.shared / source, suite, source)
    toy.write_files(machine.host_path(""), {"usr/local/bin/chrpath": "#!/bin/sh\n"})
    for symbols in tree.glob("debian/*.symbols"):
        symbols.unlink()
    cmake = f"""
        cmake_minimum_required(VERSION 3.21)
        project(stand-in NONE)
        set(isas ${{AMDGPU_TARGETS}} ${{GPU_TARGETS}} ${{CMAKE_HIP_ARCHITECTURES}})
        list(TRANSFORM isas PREPEND --offload-arch=)
        set(compile hipcc -nogpuinc -nogpulib ${{isas}} ${{CMAKE_SOURCE_DIR}}/library.hip)
        if(NOT isas)
          set(compile gcc ${{CMAKE_SOURCE_DIR}}/host.c)
        endif()
        foreach(soname {" ".join(libraries)})
          string(REGEX REPLACE "[.][0-9]+$" "" link ${{soname}})
          add_custom_target(make-${{soname}} ALL
            ${{compile}} -fPIC -shared -Wl,-soname,${{soname}} -o ${{soname}})
          file(CREATE_LINK ${{soname}} ${{CMAKE_BINARY_DIR}}/${{link}} SYMBOLIC)
          install(FILES ${{CMAKE_BINARY_DIR}}/${{soname}} ${{CMAKE_BINARY_DIR}}/${{link}}
            DESTINATION {libdir})
        endforeach()
        foreach(path {" ".join(files)})
          get_filename_component(directory ${{path}} DIRECTORY)
          get_filename_component(name ${{path}} NAME)
          install(FILES host.c DESTINATION ${{directory}} RENAME ${{name}})
        endforeach()
        """
    sources = {
        "CMakeLists.txt": cmake,
        "debian/patches/series": "",
        "runtime.h": hiptoy.RUNTIME_HEADER,
        "library.hip": hiptoy.kernel_source("toy"),
        "host.c": "int toy_launch(void) { return 0; }\n",
    }
    for listing in (*tree.glob("debian/*.docs"), *tree.glob("debian/*.examples")):
        listing.unlink()
    return toy.write_files(tree, sources)


@pytest.mark.parametrize("source", SOURCES)
def test_it_adopts_checks_clean_and_builds_every_stanza(sid, tmp_path, source):
    _, package, libraries, *_ = SOURCES[source]
    tree = stand_in(sid, source)
    if "ninja" in (tree / "debian/rules").read_text():
        sid.run("apt-get install -y ninja-build")
    debgen("init", tree)
    toy.release(tree)
    toy.build(sid, tree, "-B -d", env=OPTIONS)
    stanzas = re.findall(r"^Package: (.*-gfx.*)", (tree / "debian/control").read_text(), re.M)
    built = {name for name in debs.built(tmp_path) if "-gfx" in name}
    assert built == set(stanzas) == {f"{package}-{group}" for group in FIVE_GROUPS}
    assert not faults(check(tree, *tmp_path.glob("*.deb"), suite="unstable"))
    assert "gfx" not in debs.field(tmp_path, f"{package}-common", "Replaces")
    support.offer(sid)
    sid.run(f"apt-get install -y {package}")
    run = PretendGpus(sid, "gfx1030").call("toy_launch", libraries[0])
    assert run.isas_by_agent == {0: {"gfx1030"}}


@pytest.mark.parametrize("options", [(), ("--no-groups",)])
def test_spfft_on_an_architecture_without_hip(sid, tmp_path, options):
    """The builder's own architecture is taken off the source's lists."""
    tree = stand_in(sid, "spfft")
    toy.edit(tree / "debian/control", "arm64 amd64 ppc64el", "arm64 ppc64el")
    toy.edit(tree / "debian/rules", "amd64 arm64", "arm64")
    debgen("init", *options, tree)
    sid.run("dpkg --force-depends --purge libamdgpu-packs1")
    log = toy.build(sid, tree, "-B -d", env=OPTIONS).stdout
    assert "debgen:" not in "".join(line for line in log.splitlines() if "warning" in line)
    assert debs.built(tmp_path) == {"libspfft1", "libspfft-dev"}
    assert debs.files(tmp_path, "libspfft1") == {f"{LIBDIR}/libspfft.so.1"}
    assert "amdgpu" not in debs.field(tmp_path, "libspfft1", "Depends")
    assert not faults(check(tree, *tmp_path.glob("*.deb"), suite="unstable"))


def lintian_faults(machine, pattern):
    report = machine.output(f"lintian --allow-root --fail-on none {pattern}")
    # No bug asks for these packages.
    return [line for line in report.splitlines() if "initial-upload-closes-no-bugs" not in line]


def build_source(machine, tree, options):
    toy.release(tree)
    version = machine.output("dpkg-parsechangelog -SVersion", cwd=f"/build/{tree.name}")
    tarball = f"{tree.name}_{version.rpartition('-')[0]}.orig.tar.gz"
    machine.run(f"tar --exclude=debian -czf {tarball} {tree.name}")
    toy.build(machine, tree, options, env={"DEB_BUILD_OPTIONS": "parallel=2"})


def test_a_first_packaging_builds_on_sid_and_pleases_lintian(sid, tmp_path):
    ignore = shutil.ignore_patterns("debian")
    tree = shutil.copytree(ROOT / "debian-examples/hipdemo", tmp_path / "hipdemo", ignore=ignore)
    (tree / "README.md").write_text("https://github.com/example/hipdemo\n")
    sid.run("debgen init hipdemo", env={"DEBEMAIL": toy.MAINTAINER})
    build_source(sid, tree, "-F")
    assert lintian_faults(sid, "*.changes") == []
    assert not faults(check(*tmp_path.glob("*.changes")))
    support.offer(sid)
    sid.run("apt-get install -y libhipdemo0")
    command = re.search(r"Test-Command: (.*)", (tree / "debian/tests/control").read_text())[1]
    assert sid.run(command, check=False).returncode == 77
    PretendGpus(sid, "gfx1030").run(command.removeprefix("rocm-test-launcher "))


@pytest.mark.parametrize("example", ["hipdemo", "pytorch-rocm", "rocsparse"])
def test_the_examples_please_sid_s_lintian(sid, tmp_path, example):
    tree = tmp_path / example
    if example == "rocsparse":
        upstream.unpack_upstream(tree, "trixie", "rocsparse")
    shutil.copytree(ROOT / "debian-examples" / example, tree, dirs_exist_ok=True)
    build_source(sid, tree, "-F" if example == "hipdemo" else "-S -d -nc")
    assert lintian_faults(sid, "*.changes") == []
