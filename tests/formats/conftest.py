import pytest

from .samples import Linker, bundle
from .split import IMPORT, split


@pytest.fixture(scope="session")
def linker(tmp_path_factory):
    return Linker(tmp_path_factory.mktemp("linked"))


@pytest.fixture(scope="session")
def library(linker):
    """Two bundles, each with code for samples.FAT."""
    flags = "-shared -Wl,-soname,libfoo.so.0,--build-id,-rpath,/opt/a:/opt/b"
    return linker.link([bundle(debug=1000), bundle(salt=1)], flags, extra=IMPORT)


@pytest.fixture(scope="session")
def packages(linker, tmp_path_factory):
    """The trees of a library that is split into packs. Do not change them."""
    return split(linker, tmp_path_factory.mktemp("split"))
