"""Find the portable build of the loader, which needs nothing but glibc 2.17.

It is built with debgen's wheel or Debian package, by loader/portable/build.py. Only a checkout
builds it when it is first needed.
"""

import hashlib
import subprocess
import sys
from pathlib import Path

from debgen import __version__
from debgen.base import atomic, resources
from debgen.base.errors import UserError

_PACKAGE = "debgen-portable-loader"
TRIPLETS = {
    "amd64": "x86_64-linux-gnu",
    "arm64": "aarch64-linux-gnu",
    "ppc64el": "powerpc64le-linux-gnu",
}
_TOOLS = "gcc, libc6-dev and libzstd-dev"


def carried_loader(architecture: str) -> Path:
    """The copy for a wheel or directory. Its file name, which is its SONAME, has a hash."""
    return _find(architecture, "libamdgpu-packs-*.so")


def system_loader(architecture: str) -> Path:
    """The copy for a package of the loader: libamdgpu-packs.so.1."""
    return _find(architecture, "libamdgpu-packs.so.1")


def triplet_of(architecture: str) -> str:
    """Such as x86_64-linux-gnu, for an architecture that the loader runs on."""
    if architecture not in TRIPLETS:
        raise UserError(f"the loader does not run on {architecture}", remedy="leave the file whole")
    return TRIPLETS[architecture]


def _find(architecture: str, pattern: str) -> Path:
    triplet = triplet_of(architecture)
    own = built_in_checkout() if resources.IS_CHECKOUT else Path(resources.PORTABLE_LOADER)
    for directory in own / triplet, Path("/usr/lib", triplet, "debgen", __version__):
        for path in directory.glob(pattern):
            return path
    raise UserError(
        f"this installation of debgen has no loader for {architecture}",
        remedy=f"install {_PACKAGE}:{architecture} {__version__}; or, on an {architecture} machine"
        f" with {_TOOLS}, install debgen again with pip's --no-cache-dir",
    )


def built_in_checkout() -> Path:
    loader = Path(resources.LOADER)
    sources = [*loader.glob("*.*"), *loader.glob("portable/*.*")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))
    result = loader.parent / "build" / f"loader-{digest.hexdigest()[:12]}"
    with atomic.locked(loader):
        if not result.exists():
            with atomic.parents_of(result), atomic.new_directory(result) as directory:
                command = [sys.executable, str(loader / "portable/build.py"), directory]
                if subprocess.run(command, check=False).returncode:
                    raise UserError("cannot build the loader", remedy=f"install {_TOOLS}")
                Path(directory).chmod(0o755)
    return result
