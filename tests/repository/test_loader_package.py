"""The repository holds the loader, wherever that has to come from."""

import os
import shutil
import subprocess

import pytest

from debgen import __version__
from debgen.repository import loader
from tests.repository import support
from tests.repository.support import LIBDIR
from tests.source import debs
from tests.support.cli import debgen

LOADER = "libamdgpu-packs1"
FILES = {f"{LIBDIR}/libamdgpu-packs.so.1": b"the archive's"}


def test_it_is_compiled_where_nothing_offers_it(compiled_loader, tmp_path):
    subprocess.run(["dpkg-deb", "-x", compiled_loader, tmp_path], check=True)
    symbols = subprocess.check_output(["nm", "-D", tmp_path / LIBDIR / "libamdgpu-packs.so.1"])
    assert b" T amdgpu_packs_hipRegisterFatBinary" in symbols
    # Debian's own must replace it.
    assert debs.field(compiled_loader.parent, LOADER, "Version") == f"{__version__}~local1"


def test_apt_is_asked_first(tmp_path, code, repo):
    archive = tmp_path / "debian"
    support.write_stack(archive, code)
    offered = support.write_deb(archive, LOADER, __version__, FILES)
    source = f"deb [trusted=yes] file:{support.index(archive)} ./"
    debgen("convert", "libfoo0", "-o", repo, env=support.apt_environment(tmp_path / "apt", source))
    assert debs.deb(repo, LOADER).read_bytes() == offered.read_bytes()


def test_an_installed_one_is_packed_again(tmp_path):
    machine, deb = tmp_path / "machine", support.write_deb(tmp_path, LOADER, __version__, FILES)
    (machine / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={machine}", "--force-not-root", "--force-bad-path", "--log=/dev/null"]
    subprocess.run([*dpkg, "--install", deb], check=True, capture_output=True)
    (tmp_path / "out").mkdir()
    loader.find("amd64", None, str(machine)).build(tmp_path / "tree", 1, tmp_path / "out")
    assert debs.files(tmp_path / "out", LOADER) == set(FILES)
    assert debs.field(tmp_path / "out", LOADER, "Version") == __version__


@pytest.fixture
def no_compiler(tmp_path, monkeypatch):
    monkeypatch.setattr("debgen.machine.dpkg.packages", lambda *_: [])
    (tmp_path / "bin").mkdir()
    os.symlink(shutil.which("apt-ftparchive"), tmp_path / "bin/apt-ftparchive")
    return {"PATH": tmp_path / "bin", "CC": ""}


def test_without_a_compiler_it_can_be_an_input(fat, repo, no_compiler, compiled_loader):
    said = debgen("convert", fat, "-o", repo, env=no_compiler, status=2).stderr
    assert "no C compiler" in said and "Converting" not in said
    debgen("convert", fat, compiled_loader, "-o", repo, env=no_compiler)
    assert debs.deb(repo, LOADER).read_bytes() == compiled_loader.read_bytes()
