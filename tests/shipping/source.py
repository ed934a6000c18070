"""Copies of debgen's own source, and its Debian package."""

import re
import shutil

from debian.deb822 import Deb822

from debgen import __version__
from tests.support.chroot import Chroot
from tests.support.cli import ROOT

DEB = f"debgen_{__version__}_all.deb"
LOADER_DEB = f"libamdgpu-packs1_{__version__}_*.deb"
PORTABLE_DEB = f"debgen-portable-loader_{__version__}_*.deb"
LIBRARIES = (
    "python3", "python3-click", "python3-debian", "python3-jinja2", "python3-yaml",
    "python3-zstandard",
)  # fmt: skip


def copy_source(destination):
    """The checkout as a clone would have it, with the changes that are not yet committed."""

    def ignore(directory, names):
        if directory == str(ROOT / "debian"):
            built = [line.strip("/") for line in (ROOT / "debian/.gitignore").read_text().split()]
            return shutil.ignore_patterns(*built)(directory, names)
        if directory != str(ROOT):
            return ["__pycache__"]
        settings = (".clang-format", ".gitignore", ".perlcriticrc")
        hidden = [name for name in names if name.startswith(".") and name not in settings]
        return [*hidden, "__pycache__", "build", "dist"]

    return shutil.copytree(ROOT, destination, ignore=ignore, symlinks=True)


def build_dependencies():
    field = Deb822((ROOT / "debian/control").read_text())["Build-Depends"]
    real = {"debhelper-compat": "debhelper", "dh-sequence-python3": "dh-python"}
    return [real.get(name, name) for name in re.findall(r"^ ([a-z0-9-]+)", field, re.M)]


def build_deb(suite, directory):
    """Build the source and binary packages in `directory`, and leave lintian's report there."""
    copy_source(directory / "debgen")
    with Chroot(suite, "build", build_dependencies(), directory) as builder:
        log = builder.run("dpkg-buildpackage -us -uc -Zgzip -z1", cwd="/build/debgen").stdout
        assert "+ debgen generate --check" in log, f"the build did not run its test:\n{log}"
        report = builder.run("lintian --allow-root --fail-on none *.changes")
        (directory / "lintian.txt").write_text(report.stdout)
