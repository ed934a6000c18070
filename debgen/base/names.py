"""The names that a split gives to packages and paths.

For the library package libfoo0 and the group gfx10:

    libfoo0               the metapackage; it provides libfoo0-meta
    libfoo0-gfx10         the group package; it provides libfoo0 and amdgpu-code-gfx10
    libfoo0-common        what all groups share
    amdgpu-local          the marker; it provides amdgpu-without-G for each group that it rules out

Installed machines and the archive depend on these names, so they never change.
"""

import re
from collections.abc import Iterable

PACKAGE_NAME = r"[a-z0-9][a-z0-9+.-]+"
SAME_VERSION = "(= ${binary:Version})"

COMMON_SUFFIX = "-common"
SLIM_SUFFIX = "-slim"
DBGSYM_SUFFIX = "-dbgsym"
CODE_PREFIX = "amdgpu-code-"
WITHOUT_PREFIX = "amdgpu-without-"
MARKER_PACKAGE = "amdgpu-local"
AUTO_PACKAGE = "amdgpu-auto"  # it offers apt a marker for the GPUs that are present

# The field of a binary package that lists its ISAs. debian/control writes XB- before it.
GPU_FIELD = "X-ROCm-GPU-Architecture"

LOADER_PACKAGE = "libamdgpu-packs1"
ADDON_PACKAGE = "dh-sequence-debgen"
CONVERTED_MARK = "a~packs"  # in the version of a converted package

# Places on an installed machine, from its root.
MANIFEST_DIRECTORY = "usr/share/amdgpu-variants"
FIXED_GROUP_FILE = "etc/amdgpu-group"
SELECTOR_DIRECTORY = "usr/libexec/amdgpu-variants"  # only packages of the rebuild method have it

# Packages that accompany a library. Only whole words count: libfoo-device0 is a library.
_COMPANION = re.compile(
    r"-(?:dev|docs?|dbg|dbgsym|tests?|bench|benchmarks?|data|examples?|samples?)$"
)


def common(package: str) -> str:
    return f"{package}{COMMON_SUFFIX}"


def group_package(package: str, group: str) -> str:
    return f"{package}-{group}"


def all_groups(package: str) -> str:
    """In a converted repository, the empty package that brings every group."""
    return f"{package}-gfx"


def meta(package: str) -> str:
    """The virtual package that only the metapackage provides."""
    return f"{package}-meta"


def code(group: str) -> str:
    """The virtual package that every library's package for this group provides."""
    return f"{CODE_PREFIX}{group}"


def without(group: str) -> str:
    """The virtual package with which the marker rules this group out."""
    return f"{WITHOUT_PREFIX}{group}"


def dbgsym(package: str) -> str:
    return f"{package}{DBGSYM_SUFFIX}"


def slim(package: str) -> str:
    return f"{package}{SLIM_SUFFIX}"


def is_converted(version: str) -> bool:
    """Whether this is the version of a package that `debgen convert` made."""
    return re.search(rf"{CONVERTED_MARK}\d+$", version) is not None


def is_companion(package: str) -> bool:
    """Whether this is a -dev, -doc, -tests or like package. A split's -common is not."""
    return _COMPANION.search(package) is not None


def is_virtual(package: str) -> bool:
    """Whether this is amdgpu-code-GROUP or amdgpu-without-GROUP."""
    return package.startswith((CODE_PREFIX, WITHOUT_PREFIX))


def split_group_package(name: str, groups: Iterable[str]) -> tuple[str, str] | None:
    """("libfoo0", "gfx10") for libfoo0-gfx10, if gfx10 is among the groups."""
    if is_virtual(name):
        return None
    # Longest first, in case one group's name ends with another's.
    for group in sorted(groups, key=len, reverse=True):
        if name.endswith(f"-{group}"):
            return name.removesuffix(f"-{group}"), group
    return None


def package_for_soname(soname: str) -> str:
    """The package name that Debian Policy section 8.1 gives a SONAME."""
    name = re.sub(r"(\d)\.so\.", r"\1-", soname)
    return re.sub(r"\.so(\.|$)", "", name).replace("_", "-").lower()
