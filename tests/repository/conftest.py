import pytest

from debgen.machine import loaderpackage
from tests.formats import samples
from tests.formats.split import IMPORT
from tests.repository import support
from tests.support.needs import need_tools


@pytest.fixture(scope="session")
def code(once):
    """A library with GPU code and debug information for three groups."""

    def make(directory):
        codes = [(f"hipv4-amdgcn-amd-amdhsa--{t}", support.code_object(t)) for t in support.TARGETS]
        bundles = [samples.raw_bundle([(samples.HOST, b""), *codes])]
        samples.Linker(directory).link(bundles, extra=IMPORT).rename(directory / "library")

    need_tools("apt-ftparchive", "make")
    return (once("convert-library", make) / "library").read_bytes()


@pytest.fixture(scope="session")
def compiled_loader(once):
    made = once("convert-loader", lambda directory: loaderpackage.build("amd64", directory))
    return next(made.glob("*.deb"))


@pytest.fixture
def quick_loader(compiled_loader, monkeypatch):
    """The real loader, packaged once and not for every repository."""
    data = compiled_loader.read_bytes()

    def build(_architecture, directory, _revision):
        (directory / compiled_loader.name).write_bytes(data)

    monkeypatch.setattr(loaderpackage, "build", build)


@pytest.fixture
def fat(tmp_path, code):
    return support.write_deb(tmp_path / "in", "libfoo0", files=support.library_files(code))


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"
