"""Inputs that take a download to make, kept in the tests' cache."""

from pathlib import Path

from tests.support.archive import unpacked_package


def rocsparse() -> Path:
    """trixie's librocsparse.so.0.1, as Debian ships it."""
    return next(unpacked_package("trixie", "librocsparse0").rglob("librocsparse.so.0.1"))
