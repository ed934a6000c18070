"""The wheel, the sdist and a git URL, each installed away from the checkout."""

import os
import platform
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile

import pytest

from debgen import __version__
from tests.formats import samples
from tests.formats.split import IMPORT
from tests.support import toy
from tests.support.cli import ROOT
from tests.support.needs import need_tools

from .installed import check_repository, sample_deb
from .source import copy_source

WHEEL = f"debgen-{__version__}-py3-none-manylinux_2_17_{platform.machine()}.whl"
SDIST = f"debgen-{__version__}.tar.gz"
NEEDED = (
    "LICENSE", "Makefile", "README.md", "archmap.yaml", "benchmarks/", "debgen/", "debian/",
    "debian-examples/", "dh/", "docs/", "loader/", "pyproject.toml", "schemas/", "templates/",
    "tests/", "tools/",
)  # fmt: skip
DATA = ("LICENSE", "archmap.yaml", "auto/marker", "loader/", "schemas/", "templates/")
JUNK = (
    ".pybuild/state", ".venv/pyvenv.cfg", "debgen/__pycache__/errors.pyc", "debian/files",
    "debian/debgen/DEBIAN/control", "debian/.debhelper/stamp", "debian/man/debgen.1",
    "debian/libamdgpu-packs1/DEBIAN/control", "debian/loader/hip.o", "dist/old.whl",
    "docs/config.md~", "notes.txt",
)  # fmt: skip


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def files_below(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_source(tmp_path_factory.mktemp("clean") / "debgen")


@pytest.fixture(scope="module")
def dist(source, tmp_path_factory):
    """Built in a tree that has been worked in. The wheel is built from the sdist."""
    directory = tmp_path_factory.mktemp("dist")
    tree = toy.write_files(shutil.copytree(source, directory / "tree"), dict.fromkeys(JUNK, "junk"))
    run(sys.executable, "-m", "build", "--outdir", directory, tree)
    shutil.rmtree(tree)
    return directory


def test_the_sdist_is_the_source_and_nothing_else(source, dist):
    with tarfile.open(dist / SDIST) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    files = files_below(source)
    assert names - files == {"PKG-INFO"}
    assert {name for name in files - names if name.startswith(NEEDED)} == set()


def test_the_wheel_is_the_code_and_its_data(source, dist):
    with zipfile.ZipFile(dist / WHEEL) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = files_below(source)
    data = {name for name in files if name.startswith(DATA)}
    code = {name for name in files if name.startswith("debgen/")}
    loaders = {name for name in names if name.startswith("debgen/data/portable/")}
    assert len(loaders) == 2
    assert names - loaders == code | {f"debgen/data/{name}" for name in data}


def git_url(source, directory):
    need_tools("git")
    shutil.copytree(source, directory)
    author = ["-c", "user.name=debgen tests", "-c", "user.email=tests@debgen.example"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        run("git", *arguments, cwd=directory)
    return f"git+{directory.as_uri()}"


# pip makes a wheel of the other two, as `dist` has done already.
@pytest.mark.parametrize(
    "kind", [WHEEL, *(pytest.param(kind, marks=pytest.mark.long) for kind in (SDIST, "git"))]
)
def test_an_installation_does_the_main_job(source, dist, tmp_path, kind):
    wanted = git_url(source, tmp_path / "clone") if kind == "git" else dist / kind
    scripts = tmp_path / "a venv" / "bin"
    venv.create(scripts.parent, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python"]
    run(*pip, "install", "--no-compile", wanted, cwd=tmp_path)
    shutil.rmtree(tmp_path / "clone", ignore_errors=True)
    assert (scripts / "debgen").exists()
    env = {"PATH": f"{scripts}:{os.defpath}"}
    run(ROOT / "debian/tests/main-job", env=env)

    # With nothing in PATH, so with no compiler.
    library = samples.Linker(tmp_path).link([samples.bundle()], extra=IMPORT)
    run(scripts / "debgen", "slim", library, "-o", "out/", cwd=tmp_path, env={"PATH": ""})
    assert len(list(tmp_path.glob("out/amdgpu-loader/libamdgpu-packs-*.so"))) == 1

    need_tools("apt-ftparchive")
    (tmp_path / "foo.deb").write_bytes(sample_deb(library))
    run(scripts / "debgen", "convert", "./foo.deb", "-o", "repo", cwd=tmp_path, env=env)
    check_repository(tmp_path / "repo")
