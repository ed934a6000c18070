"""The GPU libraries that are installed below a root directory, split or not."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from debgen.base import names
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.base.textfile import read_or_empty
from debgen.formats.target_id import Target
from debgen.machine import dpkg
from debgen.packs import manifest

# Before Debian declared X-ROCm-GPU-Architecture, these were its libraries with GPU code.
_UNDECLARED = r"lib(rocblas|rocfft|rocrand|rocsolver|rocsparse|rccl|miopen)[0-9]+"


@dataclass(frozen=True)
class SplitLibrary:
    """A package that is split into group packages, for one architecture."""

    package: str
    triplet: str
    built: Mapping[str, tuple[Target, ...]]  # by group, installed or not
    installed: tuple[str, ...]  # the groups whose package is installed
    common_targets: tuple[Target, ...] = ()  # code that is in no group package


def split_libraries(root: str = "/") -> tuple[SplitLibrary, ...]:
    if not os.path.isdir(root):
        raise UserError("not a directory", path=root, remedy="give the root of a Debian system")
    libraries = []
    top = os.path.join(root, names.MANIFEST_DIRECTORY)
    for package in _list(top):
        for triplet in _list(f"{top}/{package}"):
            library = _read_split(root, package, triplet)
            if library.built:
                libraries.append(library)
    return tuple(libraries)


def _list(directory: str) -> list[str]:
    try:
        return sorted(os.listdir(directory))
    except OSError:
        return []


def _read_split(root: str, package: str, triplet: str) -> SplitLibrary:
    directory = os.path.join(root, names.MANIFEST_DIRECTORY, package, triplet)
    built = manifest.parse_groups(read_or_empty(f"{directory}/{manifest.GROUPS_FILE}"))
    packs_file = f"{directory}/{manifest.PACKS_FILE}"
    text = read_or_empty(packs_file)
    common_targets = manifest.parse_common_targets(text, packs_file) if text else ()
    present = {record.name for record in dpkg.packages(root, re.escape(package))}
    installed = tuple(group for group in built if names.group_package(package, group) in present)
    return SplitLibrary(package, triplet, built, installed, common_targets)


def unsplit_libraries(root: str) -> list[dpkg.InstalledPackage]:
    """The installed libraries that hold GPU code and are not part of a split."""
    found = []
    for package in dpkg.packages(root, r"(?s)\APackage: lib.*(?:roc|rccl|miopen|-slim\n)"):
        of_a_split = package.name.endswith((names.COMMON_SUFFIX, names.all_groups("")))
        companion = names.is_companion(package.name) or of_a_split
        of_a_group = any(map(names.is_virtual, package.fields.related_names("Provides")))
        if holds_gpu_code(package.fields) and not (companion or of_a_group):
            found.append(package)
    return found


def holds_gpu_code(stanza: Stanza) -> bool:
    """By what the package declares, by its name, or because `debgen slim` made it."""
    original = stanza.package.removesuffix(names.SLIM_SUFFIX)
    is_slim = original != stanza.package and original in stanza.related_names("Provides")
    return is_slim or names.GPU_FIELD in stanza or bool(re.fullmatch(_UNDECLARED, original))
