from tests.formats.conftest import library, linker, packages

__all__ = ["library", "linker", "packages"]
