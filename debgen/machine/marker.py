"""amdgpu-local: an empty package that makes apt fetch only this machine's groups."""

import os
import re
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence

from debgen.base import names, programs, resources
from debgen.base.errors import UserError, suggest
from debgen.base.textfile import read_or_empty
from debgen.base.wording import unique
from debgen.formats import debbuild
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu
from debgen.machine import dpkg, installed

GROUP_VARIABLE = "AMDGPU_GROUP"


def fixed_group(archmap: ArchMap, root: str) -> str | None:
    """The group that /etc/amdgpu-group sets in place of the GPU's, if it names one."""
    return group_named(archmap, _setting(_file_text(root)))


def required_group(archmap: ArchMap, root: str, environment: Mapping[str, str]) -> str | None:
    """As fixed_group(), but the environment comes first, and a mistake is an error."""
    variable = environment.get(GROUP_VARIABLE)
    setting = _setting(variable or _file_text(root))
    group = group_named(archmap, setting)
    if setting and group is None:
        source = GROUP_VARIABLE if variable else os.path.join(root, names.FIXED_GROUP_FILE)
        raise UserError(
            f'"{setting[:80]}" names no group', path=source, remedy=suggest(setting, archmap.groups)
        )
    return group


def _file_text(root: str) -> str:
    return read_or_empty(os.path.join(root, names.FIXED_GROUP_FILE))


def _setting(text: str) -> str:
    """Without comments, a NAME= and quotes. "auto" is no setting."""
    word = re.sub(r"[^a-z0-9-]", "", re.sub(r"#.*|.*=", "", text).lower())
    return "" if word == "auto" else word


def group_named(archmap: ArchMap, word: str) -> str | None:
    """By its own name or an ISA's."""
    group = archmap.groups.get(word) or archmap.group_of(word)
    return group.name if group else None


def ruled_out_groups(root: str) -> list[str]:
    """The groups that the installed marker conflicts with."""
    markers = dpkg.packages(root, rf"\APackage: {names.MARKER_PACKAGE}\n")
    conflicts = [name for marker in markers for name in marker.fields.related_names("Conflicts")]
    return [name.removeprefix(names.CODE_PREFIX) for name in conflicts]


def groups_for(archmap: ArchMap, isas: Iterable[str | None], fixed: str | None = None) -> list[str]:
    """Every group, joined ones too, that one of the ISAs or the administrator's setting needs."""
    wanted = {*isas, *(archmap.groups[fixed].isas if fixed else ())}
    return [name for name, group in archmap.groups.items() if wanted & set(group.isas)]


def kept_groups(archmap: ArchMap, gpus: Iterable[Gpu], fixed: str | None = None) -> list[str]:
    return groups_for(archmap, (gpu.isa for gpu in gpus), fixed)


def control(archmap: ArchMap, kept: Sequence[str], declined: Sequence[str] = ()) -> str:
    """`declined` are groups of this machine's GPUs that amdgpu-auto must not add back."""
    lists = [" ".join(groups) for groups in (archmap.groups, kept, declined)]
    command = ["/bin/sh", resources.MARKER, "1", *lists]
    return programs.output(command, "cannot describe the marker", "reinstall debgen")


def install_command(
    archmap: ArchMap,
    path: str,
    kept: Sequence[str],
    libraries: Sequence[installed.SplitLibrary],
    root: str,
) -> str:
    return shlex.join(install_arguments(archmap, path, kept, libraries, root))


def install_arguments(
    archmap: ArchMap,
    path: str,
    kept: Sequence[str],
    libraries: Sequence[installed.SplitLibrary],
    root: str,
) -> list[str]:
    """The command that installs the marker and can remove nothing but unwanted groups.

    apt does not remove a package that is named on its command line. So it names the metapackages,
    and whatever else asks for an unwanted group package by name.
    """
    splits = unique(library.package for library in libraries)
    unwanted_groups = [group for group in archmap.groups if group not in kept]
    unwanted = {names.group_package(name, group) for name in splits for group in unwanted_groups}
    protected = []
    for package in dpkg.packages(root, "|".join(map(re.escape, splits))) if splits else []:
        needs = package.fields.related_names("Pre-Depends", "Depends")
        is_of_a_split = any(map(names.is_virtual, needs + package.fields.related_names("Provides")))
        library_name = package.name.removesuffix(names.COMMON_SUFFIX)
        architecture = package.qualified_name.removeprefix(package.name)
        if library_name != package.name and library_name in splits:
            protected.append(library_name + architecture)
        elif names.all_groups(package.name) in needs:
            protected.append(names.all_groups(package.name) + architecture)
        elif unwanted.intersection(needs) and not is_of_a_split:
            protected.append(package.qualified_name)
    return ["apt", "install", "--reinstall", os.path.abspath(path), *unique(protected)]


def metapackages(libraries: Sequence[installed.SplitLibrary], root: str) -> list[str]:
    """The installed packages that bring each group of these libraries unless it is ruled out."""
    splits = {library.package for library in libraries}
    known = splits | set(map(names.all_groups, splits))
    packages = dpkg.packages(root, names.WITHOUT_PREFIX)
    return [package.qualified_name for package in packages if package.name in known]


def write(path: str, control_text: str) -> None:
    if not path.endswith(".deb") or os.path.isdir(path):
        raise UserError(
            "apt installs only a file whose name ends in .deb",
            path=path,
            remedy=f"use a name like {names.MARKER_PACKAGE}.deb",
        )
    debbuild.write_empty_package(path, control_text, int(time.time()))
