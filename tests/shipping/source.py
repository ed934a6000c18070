"""Copies of debgen's own source, and its Debian package."""

import re
import shutil

from debian.deb822 import Deb822

from debgen import __version__
from tests.support.chroot import Chroot
from tests.support.cli import ROOT

DEB = f"debgen_{__version__}_amd64.deb"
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
    """Those of a build that runs no test."""
    field = Deb822((ROOT / "debian/control").read_text())["Build-Depends"]
    real = {"debhelper-compat": "debhelper", "dh-sequence-python3": "dh-python"}
    names = re.findall(r"^ ([a-z0-9-]+)(?!.*<!nocheck>)\b(?=[ ,])", field, re.M)
    return [real.get(name, name) for name in names]


def build_deb(suite, directory):
    """Build the source and binary packages in `directory`, and leave lintian's report there.

    Only on sid does the build run its tests, which `make test` runs by itself anyway.
    """
    copy_source(directory / "debgen")
    is_tested = suite == "sid"
    options = {} if is_tested else {"DEB_BUILD_OPTIONS": "nocheck", "DEB_BUILD_PROFILES": "nocheck"}
    with Chroot(suite, "build", build_dependencies(), directory) as builder:
        if is_tested:
            builder.run("apt-get -qq build-dep --no-install-recommends ./debgen")
        build = builder.run(
            "dpkg-buildpackage -us -uc -Zgzip -z1", cwd="/build/debgen", env=options
        )
        (directory / "build.log").write_text(build.stdout)
        # The packaging is for unstable, whose Policy a stable release's lintian cannot know.
        too_new = "" if suite == "sid" else "--suppress-tags newer-standards-version"
        report = builder.run(f"lintian --allow-root --fail-on none {too_new} *.changes")
        (directory / "lintian.txt").write_text(report.stdout)
