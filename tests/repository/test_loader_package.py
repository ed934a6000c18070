"""The repository holds the loader, wherever that has to come from."""

import subprocess

from debgen import __version__
from tests.repository import support
from tests.repository.support import LIBDIR
from tests.source import debs
from tests.support.cli import debgen

LOADER = "libamdgpu-packs1"
FILES = {f"{LIBDIR}/libamdgpu-packs.so.1": b"the archive's"}


def test_debgens_own_is_packaged_where_nothing_offers_it(compiled_loader, tmp_path):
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


def test_an_older_one_in_apt_is_passed_over(tmp_path, code, repo):
    """It cannot read today's packs."""
    archive = tmp_path / "debian"
    support.write_stack(archive, code)
    support.write_deb(archive, LOADER, "0.2.0", FILES)
    source = f"deb [trusted=yes] file:{support.index(archive)} ./"
    debgen("convert", "libfoo0", "-o", repo, env=support.apt_environment(tmp_path / "apt", source))
    assert debs.field(repo, LOADER, "Version") == f"{__version__}~local1"
    assert f"{LOADER} (>= 0.3.0~)" in debs.field(repo, "libfoo0", "Depends")


def test_it_can_be_an_input(fat, repo, tmp_path):
    brought = support.write_deb(tmp_path, LOADER, __version__, FILES)
    debgen("convert", fat, brought, "-o", repo)
    assert debs.deb(repo, LOADER).read_bytes() == brought.read_bytes()
