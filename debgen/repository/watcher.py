"""debgen-converted: the package that keeps a newer version in Debian from going unnoticed.

apt does not replace a split by an unsplit package unasked, since that removes packages. A machine
that has only a group's package does not even list the library as upgradable. So every converted
package depends on this one, which speaks up after each `apt update`. It also puts apt's steps in a
safe order when an unsplit package does come.
"""

import hashlib
import tarfile
from pathlib import Path

from debgen import __version__
from debgen.base import resources
from debgen.formats import debwriter
from debgen.packs import staging
from debgen.repository import assemble
from debgen.repository.controls import WATCHER_PACKAGE

MAINTAINER = "debgen convert <root@localhost.localdomain>"
# The date of the files of the packages that convert makes from nothing, so that they reproduce.
MTIME = 1_767_225_600

_SCRIPT = Path(__file__).with_name(WATCHER_PACKAGE)
_PROGRAM = f"usr/bin/{WATCHER_PACKAGE}"
_HOOKS_FILE = f"usr/share/{WATCHER_PACKAGE}/apt.conf"
_HOOKS = f"""\
APT::Update::Post-Invoke {{ "/{_PROGRAM} >&2 || true"; }};
DPkg::Pre-Install-Pkgs {{ "/{_PROGRAM} make-way"; }};
DPkg::Tools::Options::/{_PROGRAM}::Version "3";
"""


def local_version(revision: int) -> str:
    """Of a package that convert makes itself. Any official one of this release is higher."""
    return f"{__version__}~local{revision}"


def write_copyright(root: Path, package: str) -> None:
    text = f"debgen convert made this package from debgen {__version__}.\n\n"
    staging.write_text(
        root, f"usr/share/doc/{package}/copyright", text + Path(resources.LICENSE).read_text()
    )


def fingerprint() -> str:
    return hashlib.sha256((__version__ + _HOOKS).encode() + _SCRIPT.read_bytes()).hexdigest()


def build(root: Path, revision: int, directory: Path) -> None:
    staging.write_text(root, _PROGRAM, _SCRIPT.read_text())
    staging.write_text(root, _HOOKS_FILE, _HOOKS)
    # A link, since a conffile would outlive the program and then make apt fail.
    (root / "etc/apt/apt.conf.d").mkdir(parents=True)
    (root / f"etc/apt/apt.conf.d/50{WATCHER_PACKAGE}").symlink_to(f"/{_HOOKS_FILE}")
    write_copyright(root, WATCHER_PACKAGE)
    fields = {
        "Package": WATCHER_PACKAGE,
        "Version": local_version(revision),
        "Architecture": "all",
        "Maintainer": MAINTAINER,
        "Section": "admin",
        "Priority": "optional",
        "Multi-Arch": "foreign",
        "Description": "report newer versions of packages that debgen converted\n"
        " After each apt update, this says if Debian has overtaken a converted package.\n"
        f' "{WATCHER_PACKAGE} restore" puts Debian\'s own packages back.',
    }
    executable = {_PROGRAM: debwriter.tar_header(_PROGRAM, tarfile.REGTYPE, 0o755, MTIME)}
    assemble.build(root, fields, executable, MTIME, directory)
