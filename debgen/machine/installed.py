"""The GPU libraries that are installed below a root directory, split or not."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from debgen.base import names
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.base.textfile import read_or_empty
from debgen.formats.target_id import Target, parse_targets
from debgen.machine import dpkg
from debgen.packs import manifest

# Before Debian declared X-ROCm-GPU-Architecture, these were its libraries with GPU code.
_UNDECLARED = r"lib(rocblas|rocfft|rocrand|rocsolver|rocsparse|rccl|miopen)[0-9]+"


@dataclass(frozen=True)
class SplitLibrary:
    """A package that is split into group packages."""

    built: Mapping[str, tuple[Target, ...]]  # by group, installed or not
    common_targets: tuple[Target, ...]  # code that is in no group package


def split_libraries(root: str) -> dict[str, SplitLibrary]:
    """By package, as the manifests in their -common packages describe them."""
    if not os.path.isdir(root):
        raise UserError("not a directory", path=root, remedy="give the root of a Debian system")
    libraries = {}
    top = os.path.join(root, names.MANIFEST_DIRECTORY)
    for place in sorted(glob.glob("*/*", root_dir=top)):  # PACKAGE/TRIPLET
        built = manifest.parse_groups(read_or_empty(f"{top}/{place}/{manifest.GROUPS_FILE}"))
        packs_file = f"{top}/{place}/{manifest.PACKS_FILE}"
        text = read_or_empty(packs_file)
        common_targets = manifest.parse_common_targets(text, packs_file) if text else ()
        if built:
            libraries[os.path.dirname(place)] = SplitLibrary(built, common_targets)
    return libraries


def unsplit_libraries(root: str) -> list[Stanza]:
    """The installed libraries that hold GPU code and are not part of a split."""
    found = []
    for package in dpkg.packages(root, f"{names.GPU_FIELD}|{_UNDECLARED}|{names.SLIM_SUFFIX}"):
        name, fields = package.name, package.fields
        is_library = name.startswith("lib") and not names.is_companion(name)
        is_of_a_split = name.endswith((names.COMMON_SUFFIX, names.all_groups("")))
        if is_library and holds_gpu_code(fields) and not (is_of_a_split or is_of_a_group(fields)):
            found.append(fields)
    return found


def is_of_a_group(stanza: Stanza) -> bool:
    return any(map(names.is_virtual, stanza.related_names("Provides")))


def declared_targets(stanza: Stanza) -> tuple[Target, ...]:
    return parse_targets(re.split(r"[\s,;]+", stanza.get(names.GPU_FIELD, "")))


def holds_gpu_code(stanza: Stanza) -> bool:
    """By what the package declares, by its name, or because `debgen slim` made it."""
    original = stanza.package.removesuffix(names.SLIM_SUFFIX)
    is_slim = original != stanza.package and original in stanza.related_names("Provides")
    return is_slim or names.GPU_FIELD in stanza or bool(re.fullmatch(_UNDECLARED, original))
