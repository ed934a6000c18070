from tests.formats.conftest import library, linker, packages
from tests.packs.conftest import stand_in

__all__ = ["library", "linker", "packages", "stand_in"]
