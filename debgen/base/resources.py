"""Where the architecture map and the templates are, in a checkout or an installation."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_INSTALLED = os.path.join(_PACKAGE, "data")
_ROOT = _INSTALLED if os.path.isdir(_INSTALLED) else os.path.dirname(_PACKAGE)

ARCHMAP = os.path.join(_ROOT, "archmap.yaml")
TEMPLATES = os.path.join(_ROOT, "templates")
LOADER = os.path.join(_ROOT, "loader")  # its sources, for debgen convert to compile
LICENSE = os.path.join(_ROOT, "LICENSE")
