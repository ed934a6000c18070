"""inspect on Debian's largest library."""

import json

import pytest

from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot
from tests.support.cli import debgen

from . import hipcc

pytestmark = [pytest.mark.chroot, pytest.mark.long]


def real_library(top):
    return next(path for path in sorted(top.rglob("lib*.so.*")) if not path.is_symlink())


def test_the_figures_of_rocsparse():
    library = real_library(unpacked_package("trixie", "librocsparse0"))
    found = json.loads(debgen("inspect", "--json", library).stdout)
    assert (found["bundles"], len(found["targets"])) == (122, 10)
    assert found["targets"]["gfx1030"] == 122_175_424
    assert found["recommendation"]["choice"] == "packs"
    with Chroot("trixie", "build", shared=library.parent) as machine:
        hipcc.assert_agrees_with_roc_obj_ls(machine, library.name)
