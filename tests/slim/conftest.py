import pytest

from tests.formats.conftest import linker
from tests.formats.samples import bundle
from tests.loader.conftest import toolchain
from tests.packs.conftest import stand_in

__all__ = ["linker", "stand_in", "toolchain"]


@pytest.fixture(scope="session")
def library(toolchain):
    """Two bundles, each with code for samples.FAT. It registers them as hipcc's libraries do."""
    bundles = [bundle(debug=1000), bundle(salt=1)]
    flags = "-shared -Wl,-soname,libfoo.so.0"
    return toolchain.link(toolchain.directory / "fat/libfoo.so.0", bundles, flags)
