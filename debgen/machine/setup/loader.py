"""Keep the loader installed. dpkg does not know that the cut files need it."""

from debgen.base import names
from debgen.machine import dpkg, loaderpackage
from debgen.machine.apt import Apt
from debgen.machine.setup import fetching

_PACKAGE = names.LOADER_PACKAGE


def is_installed() -> bool:
    """For this machine's own architecture, and new enough for what setup cuts."""
    for package in dpkg.named("/", [_PACKAGE]):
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
            with fetching.directory_for_packages() as directory:
                deb = loaderpackage.build(dpkg.architecture(), directory)
                fetching.run(["install", "--no-remove", str(deb)])
    Apt().mark({"manual": [_PACKAGE]})


def release() -> None:
    """Leave it to `apt autoremove`."""
    Apt().mark({"auto": [_PACKAGE]})
