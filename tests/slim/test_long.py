"""slim on what sid's toolchain links, and on other architectures."""

import shutil

import pytest

from debgen.formats.scan import read_path
from debgen.packs import portable
from tests.formats import hipcc
from tests.formats.samples import MAP, bundle, targets_in
from tests.loader import sample
from tests.pretend_gpu import PretendGpus
from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot
from tests.support.cli import ROOT, debgen

from .runtime import compare, write_sources
from .support import packs_in

pytestmark = [pytest.mark.chroot, pytest.mark.long]

EMULATORS = {"arm64": "qemu-aarch64", "ppc64el": "qemu-ppc64le"}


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
            debgen("slim", name, "--isa=gfx1031,gfx1100", "-o", "slim.so", cwd=top)
            assert machine.run("strip slim.so -o stripped.so").stdout == ""
            hipcc.assert_agrees_with_the_bundler(machine, name, 21)
            slims, kept = ["./slim.so", "./stripped.so"], ["gfx1031", "gfx1100"]
            # With its cache, sid's comgr fails on the compressed bundles of the fat files.
            run = compare(
                machine, f"./{name}", slims, kept, ["gfx90a"], env={"AMD_COMGR_CACHE": "0"}
            )
            assert run.isas_by_agent == {0: {"gfx10-3-generic"}, 1: {"gfx1100"}}


def test_todays_patchelf_and_linkers():
    """test_elf.py has those of this machine, which may be years older."""
    with Chroot("sid", "build", ("patchelf", "lld", "mold")) as machine:
        write_sources(machine.shared)
        machine.run(f"{hipcc.compiler('gfx1030', 'gfx1100')} -c a.hip b.hip")
        (machine.shared / "main.c").write_text("int launch(void); int main() { return launch(); }")
        gpus = PretendGpus(machine, "gfx1030")
        for linker in "bfd", "lld", "mold":
            for kind in "-pie", "-no-pie":
                flags = f"{kind} -fuse-ld={linker} -Wl,-z,pack-relative-relocs"
                machine.run(f"gcc {flags} main.c a.o b.o -lamdhip64 -lstdc++ -o program")
                debgen("slim", "program", "--in-place", cwd=machine.shared)
                assert packs_in(machine.shared / "program") == ["gfx1030", "gfx1100"]
                run = gpus.run("""
                    patchelf --add-rpath /somewhere/else program --output patched; ./patched
                    strip program -o stripped; ./stripped
                    objcopy program copied; ./copied
                """)
                assert len(run.dispatches) == 6, flags


@pytest.mark.parametrize("arch", EMULATORS)
def test_the_cut_and_the_portable_loader_of_another_architecture(arch, monkeypatch):
    triplet = portable.TRIPLETS[arch]
    compiler = f"gcc-{triplet}", f"libc6-dev-{arch}-cross"
    with Chroot("trixie", packages=("python3", "binutils", "qemu-user", *compiler)) as machine:
        top = machine.shared
        shutil.copytree(ROOT / "loader", top / "loader")
        shutil.copytree(sample.HOST, top, dirs_exist_ok=True)
        shutil.copytree(
            unpacked_package("trixie", "libzstd-dev", arch), top / "zstd", symlinks=True
        )
        (top / "0.bin").write_bytes(bundle(["gfx1030", "gfx1100"], size=70000))
        (top / "gpu.s").write_text(sample.assembly(1))
        machine.run(f"""
            export CC="{triplet}-gcc -Izstd/usr/include -Lzstd/usr/lib/{triplet}"
            python3 loader/portable/build.py portable
            $CC -shared -fPIC runtime.c -Wl,-soname,libamdhip64.so.6 -o libamdhip64.so.6
            $CC register.c gpu.s libamdhip64.so.6 -pie -o pie
            $CC register.c gpu.s libamdhip64.so.6 -no-pie -o fixed
        """)
        (loader,) = top.glob("portable/*/libamdgpu-packs-*.so")
        monkeypatch.setattr(portable, "carried_loader", {arch: loader}.get)

        def code(name):
            emulator = f"LD_LIBRARY_PATH=. {EMULATORS[arch]} -L /usr/{triplet}"
            return sample.real_code(sample.parse(machine.output(f"{emulator} ./{name}")))

        PretendGpus(machine, "gfx1030")
        for name in "pie", "fixed":
            (fat,) = code(name)
            debgen("slim", name, "--in-place", cwd=top)
            assert machine.run(f"{triplet}-strip {name} -o stripped").stdout == ""
            debgen("slim", "stripped", "--gpu=gfx1030", "--in-place", cwd=top)
            assert code(name) == code("stripped") == [{"gfx1030": fat["gfx1030"]}]
