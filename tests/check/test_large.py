"""Debian's largest ROCm packages, whole and slimmed, give no false error."""

import pytest

from tests.check.support import check, faults, messages
from tests.support import archive
from tests.support.cli import debgen

pytestmark = pytest.mark.long


@pytest.mark.parametrize(
    ("suite", "package"),
    [("bookworm", "librocsparse0"), ("trixie", "librocsparse0"), ("sid", "librocsparse1"),
     ("sid", "librocblas4")],
)  # fmt: skip
def test_real_package(suite, package):
    report = check(archive.binary_package(suite, package))
    assert not faults(report)
    assert messages(report, "could-be-smaller")


@pytest.mark.parametrize(("package", "group"), [("librocrand1", "gfx10"), ("librocblas4", "gfx8")])
def test_slimmed(package, group, tmp_path):
    slim = tmp_path / "slim.deb"
    debgen("slim", archive.binary_package("sid", package), "--group", group, "-o", slim)
    assert not faults(check(slim))
