"""A new SONAME beside the rebuild method's packages. tests/addon has the upgrade under one name."""

import pytest

from tests.check.support import check, messages, pack
from tests.support.toy import MAINTAINER, write_files

KERNELS = "usr/lib/x86_64-linux-gnu/toy/kernels"
MANIFEST = "usr/share/amdgpu-variants/libtoy0/x86_64-linux-gnu/gfx10.manifest"


def deb(directory, name, version, files, field=""):
    control = (
        f"Package: {name}\nSource: toy\nVersion: {version}\nArchitecture: amd64\n"
        f"Maintainer: {MAINTAINER}\n{field}Description: toy\n"
    )
    root = write_files(directory / name, {"DEBIAN/control": control, **files})
    return pack(root, directory / f"{name}.deb")


@pytest.mark.parametrize(
    ("path", "field", "is_lost"),
    [(KERNELS, "", True), (f"{KERNELS}-1", "", False), (KERNELS, "Conflicts: libtoy0\n", False)],
)
def test_a_new_soname_must_not_unpack_through_the_old_links(tmp_path, path, field, is_lost):
    link = f"link\tkernels\t/{KERNELS}\t/usr/lib/x86_64-linux-gnu/gfx10/toy/kernels\n"
    old = deb(tmp_path, "libtoy0-gfx10", "1.0-2", {MANIFEST: f"format 1\ngroup gfx10\n{link}"})
    new = deb(tmp_path, "libtoy1", "2.0-1", {f"{path}/gfx1030.dat": "tuned"}, field)
    found = messages(check(old, new), "upgrade-keeps-alternatives")
    assert found == (["an alternative of libtoy0 has this path too"] if is_lost else [])
