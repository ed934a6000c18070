"""slim on Debian's large packages, sid's toolchain and other architectures."""

import os
import re
import shutil
import subprocess

import pytest

from debgen.formats.scan import read_path
from tests.formats import hipcc
from tests.formats.samples import MAP, bundle, targets_in
from tests.pretend_gpu import PretendGpus
from tests.support.archive import KEYRING, binary_package, mirror, unpacked_package
from tests.support.cache import cached
from tests.support.chroot import Chroot
from tests.support.cli import debgen

from .runtime import Probe, compare, ideal_size, kernels_by_checksum, write_sources

pytestmark = [pytest.mark.chroot, pytest.mark.long]


def real_library(top):
    return next(path for path in sorted(top.rglob("lib*.so.*")) if not path.is_symlink())


@pytest.mark.parametrize(
    ("suite", "package", "needs"),
    [
        ("bookworm", "librocsparse0", ("gcc", "libc6-dev", "libamdhip64-5", "libamd-comgr2")),
        ("trixie", "librocsparse0", ()),
        ("sid", "librocsparse1", ()),
        ("sid", "librocblas4", ()),
    ],
)
def test_a_large_package(suite, package, needs):
    deb, fat = binary_package(suite, package), real_library(unpacked_package(suite, package))
    with Chroot(suite, "minimal" if needs else "build", needs) as machine:
        slim = machine.shared / "slim.deb"
        debgen("slim", deb, "--isa=gfx1030", "--compression=zstd", "-o", slim)
        machine.run("apt-get install -y --no-install-recommends ./slim.deb")
        assert machine.output(f"dpkg --verify {package}-slim") == ""
        installed = f"/usr/lib/x86_64-linux-gnu/{fat.name}"
        assert int(machine.output(f"stat -c %s {installed}")) <= 1.01 * ideal_size(fat, ["gfx1030"])
        names = machine.output(f"dpkg -L {package}-slim | grep -o 'gfx[0-9a-f]*' | sort -u")
        assert names == ("gfx1030" if package == "librocblas4" else "")

        shutil.copy(fat, machine.shared / "fat.so")
        assert machine.run(f"strip {installed} -o stripped.so").stdout == ""
        slims, dropped = [installed, "./stripped.so"], ["gfx803", "gfx90a:sramecc+:xnack-"]
        bundles = len(targets_in(fat))
        if suite == "bookworm":
            Probe(machine).compare("./fat.so", slims, ["gfx1030"], dropped, bundles)
        elif package == "librocblas4":
            # rocBLAS finds itself by its name, and looks for its kernel files beside that.
            full, stripped = f"{installed}.fat", f"{installed}.stripped"
            machine.run(f"cp fat.so {full}; cp stripped.so {stripped}")
            compare(machine, full, [installed, stripped], ["gfx1030"], [], "rocblas")
        else:
            # HIP then loads every kernel, and not only those that the calls need. It passes over
            # a bundle that only repeats the template instances of earlier ones.
            eager = {"HIP_ENABLE_DEFERRED_LOADING": "0"}
            run = compare(machine, "./fat.so", slims, ["gfx1030"], dropped, "rocsparse", eager)
            kernels = kernels_by_checksum(fat, "gfx1030")
            loaded = [kernels[load.crc] for load in run.loads]
            assert set().union(*loaded) == set().union(*kernels.values())
        debgen("check", slim)


def test_patchelf_before_and_after_and_the_strip_of_elfutils():
    """Wheels have been through patchelf, which moves tables and adds segments."""
    with Chroot("trixie", "build", ("elfutils", "patchelf")) as machine:
        write_sources(machine.shared)
        machine.run(f"""
            {hipcc.compiler("gfx906", "gfx1030", "gfx1100")} -shared a.hip b.hip -o fat.so
            patchelf --set-rpath /{"x" * 500} --output patched.so fat.so
        """)
        for name in ("fat.so", "patched.so"):
            debgen("slim", name, "--isa=gfx1030", "-o", "slim.so", cwd=machine.shared)
            tools = machine.run(f"""
                eu-strip slim.so -o eu.so; strip slim.so -o gnu.so
                patchelf --set-rpath /{"y" * 900} --output after.so slim.so
            """)
            assert tools.stdout == ""
            slims = ["./slim.so", "./eu.so", "./gnu.so", "./after.so"]
            run = compare(machine, "./fat.so", slims, ["gfx1030"], ["gfx906", "gfx1100"])
            assert len(run.dispatches) == 2


def test_the_output_of_sids_compiler():
    targets = ["gfx10-3-generic", "gfx1100", "gfx90a:xnack-"]
    hip = hipcc.compiler(*targets)
    with Chroot("sid", "build") as machine:
        top = machine.shared
        write_sources(top)
        machine.run(f"""
            {hip} --offload-compress -shared a.hip b.hip -o compressed.so
            COMPRESSED_BUNDLE_FORMAT_VERSION=3 {hip} --offload-compress -shared a.hip -o three.so
            {hip} --offload-new-driver -shared a.hip b.hip -o new.so
            {hip} --offload-new-driver -fgpu-rdc -c a.hip -o new-rdc.o
            {hip} --offload-new-driver -fgpu-rdc -shared new-rdc.o -o new-rdc.so
            {hip} -fgpu-rdc -shared a.hip b.hip -o rdc.so
        """)
        formats = {
            "compressed.so": ["compressed-2"] * 2, "three.so": ["compressed-3"],
            "new.so": ["plain"] * 2, "new-rdc.so": ["plain"], "rdc.so": ["plain"],
            "new-rdc.o": ["offload-binary"],
        }  # fmt: skip
        for name, expected in formats.items():
            assert [b.format for b in read_path(top / name, MAP).members[0].bundles] == expected
            assert list(map(sorted, targets_in(top / name))) == [targets] * len(expected)
            if name.endswith(".o"):
                continue
            said = debgen("slim", name, "--isa=gfx1031,gfx1100", "-o", "slim.so", cwd=top).stderr
            assert machine.run("strip slim.so -o stripped.so").stdout == ""
            for each in (name, "stripped.so"):
                hipcc.assert_agrees_with_the_bundler(machine, each, 21)
            # The cache is off only where slim tells the user to turn it off, and that is needed.
            env = {"AMD_COMGR_CACHE": "0"} if "AMD_COMGR_CACHE=0" in said else {}
            assert bool(env) == name.startswith(("compressed", "three"))
            if name == "compressed.so":
                assert (
                    PretendGpus(machine, "gfx1100")
                    .call("launch", f"./{name}", check=False)
                    .returncode
                )
            slims, kept = ["./slim.so", "./stripped.so"], ["gfx1031", "gfx1100"]
            run = compare(machine, f"./{name}", slims, kept, ["gfx90a"], env=env)
            assert run.isas_by_agent == {0: {"gfx10-3-generic"}, 1: {"gfx1100"}}
            assert len(run.loads) == 2 * len(expected)


CROSS = {
    "arm64": ("aarch64-linux-gnu", "qemu-aarch64"),
    "ppc64el": ("powerpc64le-linux-gnu", "qemu-ppc64le"),
}


def cross_machine(arch, shared=None):
    packages = ("qemu-user", f"g++-{CROSS[arch][0]}", f"libc6-dev-{arch}-cross")
    return Chroot("trixie", packages=packages, shared=shared)


def slim_strip_and_slim(machine, arch, name):
    """Makes slim.so and stripped.so, for two ISAs, and twice.so, for one."""
    debgen("slim", name, "--isa=gfx1030,gfx1100", "-o", "slim.so", cwd=machine.shared)
    assert machine.run(f"{CROSS[arch][0]}-strip slim.so -o stripped.so").stdout == ""
    debgen("slim", "stripped.so", "--isa=gfx1030", "-o", "twice.so", cwd=machine.shared)


@pytest.mark.parametrize("arch", CROSS)
def test_the_loader_and_unwinder_of_another_architecture(linker, arch):
    triplet, emulator = CROSS[arch]
    shown = linker.show(linker.link([bundle(size=70000), bundle(size=50000, salt=1)]))
    with cross_machine(arch, linker.directory) as machine:
        machine.run(f"{triplet}-gcc load.c -o /load")
        for flags in ("", "-Wl,-z,pack-relative-relocs"):
            machine.run(f"{triplet}-g++ -fPIC -shared host.cpp gpu.s {flags} -o fat.so")
            slim_strip_and_slim(machine, arch, "fat.so")
            for name, isas in (("slim", "1030|1100"), ("stripped", "1030|1100"), ("twice", "1030")):
                lines = machine.output(f"{emulator} -L /usr/{triplet} /load ./{name}.so")
                kept = [line for line in shown if not re.search(f"gfx(?!{isas})", line)]
                assert lines.splitlines() == kept

        fat = real_library(unpacked_package("trixie", "librocrand1", arch))
        slim_strip_and_slim(machine, arch, fat)
        assert (machine.shared / "twice.so").stat().st_size <= 1.01 * ideal_size(fat, ["gfx1030"])


def test_the_arm64_runtime_under_qemu():
    def extract(root):
        subprocess.run(
            [
                "mmdebstrap", "--quiet", "--variant=extract", "--arch=arm64", "--skip=check/qemu",
                f"--keyring={KEYRING}", "--include=libamdhip64-5,libamd-comgr2",
                '--aptopt=Acquire::Check-Valid-Until "false"', "trixie", root,
                f"deb {mirror()} trixie main",
            ],
            check=True,
        )  # fmt: skip

    with cross_machine("arm64") as machine:
        top, libraries = machine.shared, cached("sysroots/trixie-arm64-hip", extract) / "usr/lib"
        shutil.copytree(libraries, top / "root/usr/lib", symlinks=True, copy_function=os.link)
        (top / "root/lib").symlink_to("usr/lib")
        shutil.copy(
            real_library(unpacked_package("trixie", "librocrand1", "arm64")), top / "fat.so"
        )
        slim_strip_and_slim(machine, "arm64", "fat.so")
        probe = Probe(machine, "aarch64-linux-gnu-gcc", "qemu-aarch64 -L /build/root")
        slims = ["./slim.so", "./stripped.so"]
        probe.compare("./fat.so", slims, ["gfx1030", "gfx1100"], ["gfx803"], 1)
        probe.compare("./fat.so", ["./twice.so"], ["gfx1030"], ["gfx1100"], 1)
