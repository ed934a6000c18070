"""`debgen doctor` on Debian's own packages."""

import re
import shlex

import pytest

from tests.support.archive import unpacked_package
from tests.support.cli import ROOT, debgen

from .image import Image

pytestmark = pytest.mark.chroot


def test_the_cluster_recipe(tmp_path):
    recipe = (ROOT / "docs/setup.md").read_text().partition("\n## A cluster\n")[2]
    ask = re.search(r"^debgen (doctor .*)", recipe, re.MULTILINE)[1]
    top, image = unpacked_package("trixie", "librocrand1"), Image(tmp_path, suite="trixie")
    files = [path for path in top.rglob("*") if path.is_file() and not path.is_symlink()]
    image.install("librocrand1", {str(path.relative_to(top)): path.read_bytes() for path in files})

    text = debgen(*shlex.split(ask), image.root, status=1).stdout
    assert re.search(r"librocrand1 +51 MiB +\d+ MiB +works +works +FAILS\n", text)
    debgen("slim", "--strip-debug", "--gpu=MI100,MI210", image.root, "-o", tmp_path / "slim")
    image.root = tmp_path / "slim"
    assert re.search(r"librocrand1 +[\d.]+ MiB +- +works +works\n", image.text("--gpu=MI100,MI210"))
    image.text("--gpu=MI50", status=1)
