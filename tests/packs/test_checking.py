"""debgen check on a split whose group packages hold Tensile's files."""

import shutil
import subprocess

import pytest

from tests.check.support import check, faults
from tests.repository.support import write_deb
from tests.support.cli import debgen
from tests.support.needs import need_tools
from tests.support.toy import edit

from .support import contents


@pytest.fixture(scope="module")
def converted(stand_in, tmp_path_factory):
    need_tools("apt-ftparchive")
    top = tmp_path_factory.mktemp("converted")
    files = contents(stand_in.tree(top / "tree"))
    files = {path: data for path, data in files.items() if "gfx90a" not in path}
    fat = write_deb(top, "librocblas4", files=files, Depends="libamdhip64-6")
    debgen("convert", fat, "-o", top / "repo")
    return list((top / "repo").rglob("librocblas4*.deb"))


def findings_after(change, package, converted, tmp_path):
    """Change the tree of one package, and check them all."""
    debs = [shutil.copy(deb, tmp_path) for deb in converted]
    (deb,) = tmp_path.glob(f"{package}_*.deb")
    subprocess.run(["dpkg-deb", "-R", deb, tmp_path / "tree"], check=True)
    change(tmp_path / "tree")
    subprocess.run(["dpkg-deb", "-b", tmp_path / "tree", deb], check=True, capture_output=True)
    return {(finding.tag, finding.message) for finding in faults(check(*debs))}


def stored_code(tree):
    return next(path for path in tree.rglob("*.zst") if b"_gfx1030.co\0" in path.read_bytes())


def test_a_sound_split_is_clean(converted):
    assert faults(check(*converted)) == []


def test_the_directory_of_its_packs_is_not_taken_for_the_library(converted, tmp_path):
    def add(tree):
        (stored_code(tree).parent.with_name("librocblas.so.4.4")).mkdir(exist_ok=True)

    assert findings_after(add, "librocblas4-gfx10", converted, tmp_path) == set()


def test_a_file_that_its_group_package_lacks(converted, tmp_path):
    def remove(tree):
        stored_code(tree).unlink()

    found = findings_after(remove, "librocblas4-gfx10", converted, tmp_path)
    assert ("pack-missing", "librocblas4-gfx10 lacks the file that this leads to") in found


def test_a_file_that_does_not_unpack(converted, tmp_path):
    def damage(tree):
        stored_code(tree).write_bytes(stored_code(tree).read_bytes()[:-4] + bytes(4))

    found = findings_after(damage, "librocblas4-gfx10", converted, tmp_path)
    assert any(tag == "gpu-code-damaged" and "does not unpack" in text for tag, text in found)


def test_a_library_without_a_stub_needs_the_loader_too(converted, tmp_path):
    def forget(tree):
        edit(tree / "DEBIAN/control", "libamdgpu-packs1", "libother1")

    found = findings_after(forget, "librocblas4", converted, tmp_path)
    assert "loader-dependency-missing" in dict(found)
