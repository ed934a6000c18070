from tests.formats.conftest import library, linker, packages
from tests.packs.conftest import root, stand_in

__all__ = ["library", "linker", "packages", "root", "stand_in"]
