from tests.formats.conftest import library, linker

__all__ = ["library", "linker"]
