"""Where the architecture map and the templates are, in a checkout or an installation."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_INSTALLED = os.path.join(_PACKAGE, "data")
IS_CHECKOUT = not os.path.isdir(_INSTALLED)
_ROOT = os.path.dirname(_PACKAGE) if IS_CHECKOUT else _INSTALLED

ARCHMAP = os.path.join(_ROOT, "archmap.yaml")
TEMPLATES = os.path.join(_ROOT, "templates")
LOADER = os.path.join(_ROOT, "loader")  # its sources, which a checkout compiles on first use
PORTABLE_LOADER = os.path.join(_INSTALLED, "portable")
LICENSE = os.path.join(_ROOT, "LICENSE")
MARKER = os.path.join(_ROOT, "auto", "marker")  # the script that amdgpu-auto has too
