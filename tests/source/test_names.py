"""The names of a split's packages."""

import pytest

from debgen.base import names

GROUPS = ("gfx9", "gfx9-gcn", "gfx10")


@pytest.mark.parametrize(
    "name",
    ["libfoo-dev", "libfoo-doc", "libfoo0-tests", "libfoo0-tests-data", "libfoo0-gfx10-dbgsym"],
)
def test_a_companion_is_known_by_its_last_word(name):
    assert names.is_companion(name)


@pytest.mark.parametrize(
    "name", ["libfoo-device0", "libfoo-datatypes1", "libfoo-test-utils2", "libfoo0-common"]
)
def test_a_library_is_no_companion(name):
    assert not names.is_companion(name)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("libfoo0-gfx9-gcn", ("libfoo0", "gfx9-gcn")),
        ("libfoo0-gfx9", ("libfoo0", "gfx9")),
        ("libfoo0-gfx10-dbgsym", None),
        ("amdgpu-code-gfx10", None),
        ("libfoo0", None),
    ],
)
def test_a_group_package_is_taken_apart(name, parts):
    assert names.split_group_package(name, GROUPS) == parts
