"""inspect and slim against trixie's real compiler, tools, runtime and librocrand1."""

import json
import shutil

import pytest

from tests.formats import hipcc
from tests.formats.samples import deb, targets_in
from tests.pretend_gpu import PretendGpus
from tests.shipping.source import LIBRARIES
from tests.support.archive import binary_package, unpacked_package
from tests.support.chroot import Chroot
from tests.support.cli import ROOT, debgen

from .runtime import compare, ideal_size, write_sources

pytestmark = pytest.mark.chroot

TARGETS = ["gfx1030", "gfx1100", "gfx90a:xnack+", "gfx90a:xnack-"]
MI210 = "gfx90a:xnack-"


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
        ("bfd", 2),
        pytest.param("lld", 2, marks=pytest.mark.long),
        pytest.param("relr", 2, marks=pytest.mark.long),
        pytest.param("rdc", 1, marks=pytest.mark.long),
    ],
)
def test_slim_of_each_kind_of_link(machine, built, name, bundles):
    debgen("slim", f"{name}.so", "--isa", "gfx1030,gfx90a", "-o", "slim.so", cwd=built)
    stripping = machine.run("strip slim.so -o gnu.so; llvm-strip-17 slim.so -o llvm.so")
    assert stripping.stdout == ""
    slims = ["./slim.so", "./gnu.so", "./llvm.so"]
    run = compare(machine, f"./{name}.so", slims, ["gfx1030", MI210], ["gfx1100"])
    assert len(run.dispatches) == 2 * bundles
    debgen("slim", "gnu.so", "--isa", "gfx1030", "-o", "twice.so", cwd=built)
    compare(machine, f"./{name}.so", ["./twice.so"], ["gfx1030"], [MI210])
    hipcc.assert_agrees_with_roc_obj_ls(machine, "twice.so")
    catches = "for f in slim gnu llvm twice; do g++ catch.o ./$f.so -o catch; ./catch; done"
    assert machine.output(catches) == "\n".join(["caught 42"] * 4)


def test_strip_debug(machine, built):
    arguments = ("slim", "bfd.so", "--isa=gfx1030", "-o")
    debgen(*arguments, "debug.so", cwd=built)
    debgen(*arguments, "bare.so", "--strip-debug", cwd=built)
    found = json.loads(debgen("inspect", "--json", built / "debug.so", built / "bare.so").stdout)
    assert [list(each["debug"]) for each in found["inputs"]] == [["gfx1030"], []]
    gpus = PretendGpus(machine, "gfx1030")
    full, bare = (gpus.call("launch", name).dispatches for name in ("./bfd.so", "./bare.so"))
    assert [d.kernel for d in bare] == [d.kernel for d in full] == ["_Z1aPf", "_Z1bPf"]
    assert all(small.size < large.size for small, large in zip(bare, full, strict=True))


def test_slim_of_a_program(machine, built):
    debgen("slim", "program", "--isa", "gfx1100", "-o", "small", cwd=built)
    assert machine.output("./small; strip small; ./small") == "caught 42\ncaught 42"
    assert targets_in(built / "small") == [["gfx1100"]] * 2


@pytest.mark.long
def test_hipdemo(machine):
    source = machine.shared / "hipdemo"
    shutil.copytree(
        ROOT / "debian-examples/hipdemo", source, ignore=shutil.ignore_patterns("debian")
    )
    (machine.shared / "saxpy.c").write_text(
        "int hipdemo_saxpy(unsigned long, float, float *, float *);\n"
        "int launch(void) { static float x[8]; return hipdemo_saxpy(8, 2, x, x); }\n"
    )
    machine.run(
        "cmake -S hipdemo -B obj -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_BUILD_TYPE=Release"
        " '-DAMDGPU_TARGETS=gfx906;gfx1030;gfx1100' && make -C obj && mkdir lib"
    )
    debgen("slim", "obj/libhipdemo.so.0.1", "--group", "gfx10", "-o", "lib", cwd=machine.shared)
    assert machine.run("strip lib/*; ldconfig -n lib").stdout == ""
    for name in ("obj", "lib"):
        library = f"{name}/libhipdemo.so.0 -Wl,-rpath,/build/{name}"
        machine.run(f"gcc -shared -fPIC saxpy.c {library} -o {name}.so")
    compare(machine, "./obj.so", ["./lib.so"], ["gfx1030"], ["gfx906", "gfx1100"])


@pytest.mark.long
def test_librocrand1_installs_beside_the_archive(machine):
    fat = next(unpacked_package("trixie", "librocrand1").rglob("librocrand.so.1.1"))
    shutil.copy(fat, machine.shared / "fat.so")
    package = binary_package("trixie", "librocrand1")
    slim = machine.shared / "slim.deb"
    debgen("slim", package, "--group=gfx10", "--compression=zstd", "-o", slim)

    machine.run("apt-get install -y --no-install-recommends ./slim.deb librocrand-dev libhiprand1")
    status = machine.output("dpkg-query -Wf '${db:Status-Abbrev}${Package}\\n' 'librocrand*'")
    assert {"ii librocrand1-slim", "ii librocrand-dev"} <= set(status.splitlines())
    assert "ii librocrand1" not in status.splitlines()
    assert machine.output("dpkg --verify librocrand1-slim") == ""
    kept, dropped = ["gfx1010", "gfx1030"], ["gfx803", MI210]
    compare(machine, "./fat.so", ["librocrand.so.1"], kept, dropped, "rocrand")
    size = int(machine.output("stat -Lc %s /usr/lib/*/librocrand.so.1"))
    assert size <= 1.01 * ideal_size(fat, ["gfx1010", "gfx1030"])
    debgen("check", slim)


def test_what_an_archive_update_does(tmp_path, library):
    """As the note that slim prints says: held back by `upgrade`, replaced by `full-upgrade`.

    Before that, a cut of the same version and size for another GPU replaces the installed one.
    """

    def save(name, version, files, fields=""):
        fields = f"Package: {name}\nVersion: {version}\nArchitecture: all\n{fields}"
        control = {"control": f"{fields}Maintainer: A <a@example.org>\nDescription: a\n".encode()}
        (tmp_path / f"{name}_{version}.deb").write_bytes(deb(files, control_files=control))

    for version in (1, 2):
        save("libfoo0", version, {"usr/lib/libfoo.so.0": library.read_bytes()})
        save("libfoo-dev", version, {}, f"Depends: libfoo0 (= {version})\n")
    debgen("slim", "libfoo0_1.deb", "--isa=gfx1030", "-o", "slim.deb", cwd=tmp_path)
    debgen("slim", "libfoo0_1.deb", "--isa=gfx1100", "-o", "other.deb", cwd=tmp_path)
    with Chroot("trixie", shared=tmp_path) as machine:

        def after(command):
            machine.run(command)
            rows = machine.output("dpkg-query -Wf '${db:Status-Abbrev}${Package}=${Version}\\n'")
            return sorted(row[3:] for row in rows.splitlines() if row.startswith("ii libfoo"))

        slimmed = ["libfoo-dev=1", "libfoo0-slim=1"]
        machine.run("""
            for f in *_2.deb; do
                dpkg-deb -f $f; echo "Filename: ./$f"; echo "Size: $(stat -c %s $f)"
                echo "SHA256: $(sha256sum <$f | cut -c-64)"; echo
            done >Packages
            rm -f /etc/apt/sources.list.d/*
            echo 'deb [trusted=yes] file:/build ./' >/etc/apt/sources.list
            dpkg -i libfoo0_1.deb libfoo-dev_1.deb
            apt-get -o APT::Sandbox::User=root update
        """)
        for package, isa in (("slim", "gfx1030"), ("other", "gfx1100"), ("slim", "gfx1030")):
            assert after(f"apt-get install -y ./{package}.deb; cp /usr/lib/libfoo* now") == slimmed
            assert targets_in(tmp_path / "now") == [[isa]] * 2
        assert after("apt-get upgrade -y") == slimmed
        assert after("apt-get install -y libfoo-dev") == ["libfoo-dev=2", "libfoo0=2"]


@pytest.mark.parametrize("arch", ["all", "amd64"])
def test_a_python_package_can_be_configured_and_removed(tmp_path, library, arch):
    """With the scripts that dh_python3 writes, which ask dpkg for the package's files."""
    option = "-p python3-foo" + (":amd64" if arch == "amd64" else "")
    hook = "usr/share/python3/runtime.d/python3-foo.rtupdate"
    files = {
        "usr/lib/python3/dist-packages/foo/__init__.py": b"",
        "usr/lib/python3/dist-packages/foo/_gpu.so": library.read_bytes(),
        hook: f"py3clean {option} /usr/share/python3-foo\n".encode(),
    }
    control = f"Package: python3-foo\nVersion: 1\nArchitecture: {arch}\n"
    scripts = {
        "control": f"{control}Maintainer: A <a@example.org>\nDescription: a\n".encode(),
        "postinst": f"#!/bin/sh\nset -e\npy3compile {option}\n".encode(),
        "prerm": f"#!/bin/sh\nset -e\npy3clean {option}\ndpkg -L python3-foo\n".encode(),
    }
    (tmp_path / "fat.deb").write_bytes(deb(files, control_files=scripts))
    debgen("slim", "fat.deb", "--isa=gfx1030", "-o", "slim.deb", cwd=tmp_path)
    with Chroot("trixie", packages=LIBRARIES, shared=tmp_path) as machine:
        machine.run("dpkg -i slim.deb; ls /usr/lib/python3/dist-packages/foo/__pycache__/*.pyc")
        assert machine.output("dpkg --verify python3-foo-slim") == ""
        assert machine.output(f"cat /{hook}").endswith(" /usr/share/python3-foo")
        machine.run(f"sh -e /{hook}; dpkg --purge python3-foo-slim")
        machine.run("test ! -e /usr/lib/python3/dist-packages/foo")
