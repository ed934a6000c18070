"""Split Debian's ROCm packages by GPU group."""

__version__ = "0.3.0"
