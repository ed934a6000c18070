"""Inputs that take a download or a compiler to make, kept in the tests' cache."""

from pathlib import Path

from tests.source.upstream import unpack_upstream
from tests.support import toy
from tests.support.archive import unpacked_package
from tests.support.cache import cached
from tests.support.chroot import Chroot

_CONFIGURE = f"""
    CXX=hipcc CXXFLAGS=--offload-compress cmake -S source -B objects \\
        -DCMAKE_BUILD_TYPE=Release -DAMDGPU_TARGETS='{toy.TEN_ISAS}' -DROCM_SYMLINK_LIBS=OFF
    """


def rocrand_with_offload_compress() -> Path:
    """sid's librocrand.so.1, for Debian's ten ISAs. The first call compiles it, without -g."""

    def make(directory: Path) -> None:
        unpack_upstream(directory / "source", "sid", "rocrand")
        with Chroot("sid", "build", shared=directory) as builder:
            builder.run(_CONFIGURE)
            builder.run(
                """
                cmake --build objects --parallel 2
                strip --strip-unneeded -o librocrand.so.1 objects/library/librocrand.so.1
                rm -r objects source
                """
            )

    return cached("builds/rocrand-offload-compress", make) / "librocrand.so.1"


def rocsparse() -> Path:
    """trixie's librocsparse.so.0.1, as Debian ships it."""
    return next(unpacked_package("trixie", "librocsparse0").rglob("librocsparse.so.0.1"))
