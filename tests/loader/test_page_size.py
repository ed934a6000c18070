"""The cutter and the loader on arm64 with pages of 64 KiB, under QEMU."""

import shutil
from pathlib import Path

import pytest

from tests.formats.samples import bundle
from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot

from . import build, sample

# Later versions of QEMU no longer let the page size be set.
TOOLS = ("gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "make", "qemu-user")
QEMU = "qemu-aarch64 -p 65536 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=/build"
CC = "aarch64-linux-gnu-gcc"


@pytest.mark.long
@pytest.mark.chroot
def test_plain_and_compressed_packs_load_with_large_pages():
    with Chroot("bookworm", "minimal", packages=TOOLS) as machine:
        top = machine.shared
        shutil.copytree(build.SOURCES, top / "loader")
        shutil.copytree(sample.HOST, top, dirs_exist_ok=True)
        zstd = unpacked_package("bookworm", "libzstd1", "arm64")
        shutil.copy(next(zstd.rglob("libzstd.so.1")), top)
        for header in Path("/usr/include").glob("zstd*.h"):
            shutil.copy(header, top)
        for number in range(3):
            (top / f"{number}.bin").write_bytes(bundle(salt=number))
        (top / "gpu.s").write_text(sample.assembly(3))
        (top / "page.c").write_text(
            "#include <unistd.h>\nint main() { return getpagesize() != 65536; }"
        )
        machine.run(f"""
            export CPPFLAGS=-I/build
            make -C loader BUILD=/build CC={CC} LDLIBS=/build/libzstd.so.1
            {CC} -shared -fPIC runtime.c -Wl,-soname,libamdhip64.so.6 -o libamdhip64.so.6
            {CC} register.c gpu.s libamdhip64.so.6 -o fat
            {CC} page.c -o page && {QEMU} page
        """)
        fat = sample.parse(machine.output(f"{QEMU} fat"))
        assert len(fat) == 3
        for compress in True, False:
            shutil.copy(top / "fat", top / "program")
            sample.cut(top, "program", compress=compress)
            assert sample.real_code(sample.parse(machine.output(f"{QEMU} /build/program"))) == fat
