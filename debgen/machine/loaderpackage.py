"""The loader as a Debian package, for machines whose archive does not offer it."""

import shutil
from pathlib import Path

from debian.debian_support import Version

from debgen import __version__
from debgen.base import atomic, names, resources
from debgen.formats import debbuild
from debgen.packs import portable, staging
from debgen.packs.interface import LOADER_SONAME, LOADER_VERSION

_PACKAGE = names.LOADER_PACKAGE
# The first that reads today's packs. The tilde admits build()'s own versions of it.
_LEAST_VERSION = f"{LOADER_VERSION}~"
DEPENDENCY = f"{_PACKAGE} (>= {_LEAST_VERSION})"


def is_new_enough(version: str) -> bool:
    return Version(version) >= Version(_LEAST_VERSION)


def build(architecture: str, directory: Path, revision: int = 1) -> Path:
    """Write the .deb into `directory`. Debian's package of this release will replace it."""
    with atomic.scratch_directory(directory / _PACKAGE) as scratch:
        root = Path(scratch, "tree")
        library = root / "usr/lib" / portable.triplet_of(architecture) / LOADER_SONAME
        library.parent.mkdir(parents=True)
        shutil.copyfile(portable.system_loader(architecture), library)
        origin = f"debgen {__version__} made this package.\n\n"
        texts = {
            "DEBIAN/shlibs": f"libamdgpu-packs 1 {DEPENDENCY}\n",
            "DEBIAN/triggers": "activate-noawait ldconfig\n",
            f"usr/share/doc/{_PACKAGE}/copyright": origin + Path(resources.LICENSE).read_text(),
        }
        for path, text in texts.items():
            staging.write_text(root, path, text)
        fields = {
            "Package": _PACKAGE,
            "Source": "debgen",
            "Version": f"{__version__}~local{revision}",
            "Architecture": architecture,
            "Maintainer": "debgen <root@localhost.localdomain>",
            "Depends": "libc6 (>= 2.17)",
            "Section": "libs",
            "Priority": "optional",
            "Multi-Arch": "same",
            "Description": "loader for AMD GPU code that is installed in packs\n"
            " It hands the installed packs of a library to the HIP runtime.",
        }
        output = directory / debbuild.file_name(fields)
        debbuild.build(root, fields, output)
    return output
