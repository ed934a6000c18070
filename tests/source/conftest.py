import shutil

import pytest

from tests.support import toy
from tests.support.cli import debgen

# Two groups show everything that five do, in half the time.
TWO_GROUPS = "gfx906;gfx1030"
NO_NEW = "No trip through NEW: no binary package is added."


@pytest.fixture
def unsplit(tmp_path):
    return toy.write_library(tmp_path / "toy")


@pytest.fixture(scope="session")
def first_split(tmp_path_factory):
    tree = toy.write_library(tmp_path_factory.mktemp("split") / "toy")
    debgen("init", cwd=tree)
    return tree


@pytest.fixture
def split(first_split, tmp_path):
    return shutil.copytree(first_split, tmp_path / "toy")


def snapshot(tree):
    """Every file's contents and mode, and every directory."""
    return {
        str(path.relative_to(tree)): (path.is_file() and path.read_bytes(), path.lstat().st_mode)
        for path in tree.rglob("*")
    }


def drop_gfx8(tree):
    toy.edit(tree / "debian/rules", "gfx803;", "")
    toy.edit(tree / "debian/debgen.yaml", "gfx8, ", "")
