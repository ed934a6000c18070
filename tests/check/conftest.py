import shutil

import pytest

from tests.addon import example
from tests.check.support import write_hand_split
from tests.support import toy
from tests.support.cli import ROOT, debgen


@pytest.fixture
def by_hand(tmp_path):
    return write_hand_split(tmp_path / "foo")


@pytest.fixture
def by_debgen(tmp_path):
    return shutil.copytree(ROOT / "debian-examples/hipdemo", tmp_path / "hipdemo")


@pytest.fixture
def built(once, tmp_path):
    """A copy of the files that the real add-on's build of hipdemo made."""
    ignore = shutil.ignore_patterns("hipdemo")
    return shutil.copytree(example.built(once) / "packs", tmp_path / "packs", ignore=ignore)


@pytest.fixture
def built_fat(once, tmp_path):
    """The same for its unsplit version before that."""
    return shutil.copytree(example.built(once) / "fat", tmp_path / "fat")


@pytest.fixture
def by_packs(tmp_path):
    tree = toy.write_library(tmp_path / "foo", targets="gfx906;gfx1030;gfx1100")
    debgen("init", tree)
    return tree


@pytest.fixture(autouse=True)
def no_lists_of_this_machine(monkeypatch, tmp_path):
    """pkg-rocm-tools may be installed here."""
    monkeypatch.setenv("DEBGEN_BUILD_TARGETS", str(tmp_path / "build-targets"))
