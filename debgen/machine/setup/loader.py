"""Keep the loader installed. dpkg does not know that the cut files need it."""

import os
import tempfile
from pathlib import Path

from debgen.base import names
from debgen.machine import dpkg, loaderpackage
from debgen.machine.apt import Apt
from debgen.machine.setup import fetching

_PACKAGE = names.LOADER_PACKAGE


def is_installed() -> bool:
    """For this machine's own architecture, and new enough for what setup cuts."""
    for package in dpkg.packages("/", rf"\APackage: {_PACKAGE}\n"):
        is_native = package.fields["Architecture"] == dpkg.architecture()
        if is_native and package.is_configured and loaderpackage.is_new_enough(package.version):
            return True
    return False


def is_kept() -> bool:
    """Whether it stays when debgen is removed, and `apt autoremove` runs."""
    return is_installed() and _PACKAGE not in Apt().marks([_PACKAGE])["auto"]


def keep() -> None:
    """Install the archive's package or, where that has none, one that is made here."""
    if not is_installed():
        offered = Apt().candidate(_PACKAGE)
        if offered and loaderpackage.is_new_enough(offered["Version"]):
            fetching.run(["install", "--no-remove", _PACKAGE])
        else:
            with tempfile.TemporaryDirectory(prefix="debgen-") as directory:
                os.chmod(directory, 0o755)  # apt reads the package as the user _apt.
                deb = loaderpackage.build(dpkg.architecture(), Path(directory))
                fetching.run(["install", "--no-remove", str(deb)])
    Apt().mark({"manual": [_PACKAGE]})


def release() -> None:
    """Leave it to `apt autoremove`."""
    Apt().mark({"auto": [_PACKAGE]})
