"""amdgpu-local: an empty package that makes apt fetch only this machine's groups."""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from debgen.base import names, programs, resources
from debgen.base.errors import UserError, suggest
from debgen.base.textfile import read_or_empty
from debgen.base.wording import unique
from debgen.formats import debbuild
from debgen.gpus.archmap import ArchMap
from debgen.machine import dpkg, installed

GROUP_VARIABLE = "AMDGPU_GROUP"


class Marker(NamedTuple):
    kept: tuple[str, ...]  # groups
    declined: tuple[str, ...] = ()  # groups of this machine's GPUs, which amdgpu-auto must not add


def installed_marker(archmap: ArchMap, root: str) -> Marker | None:
    for package in dpkg.named(root, [names.MARKER_PACKAGE]):
        conflicts = package.fields.related_names("Conflicts")
        kept = tuple(name for name in archmap.groups if names.CODE_PREFIX + name not in conflicts)
        return Marker(kept, tuple(package.fields.get("Declined-Groups", "").split()))
    return None


def fixed_group(archmap: ArchMap, root: str, environment: Mapping[str, str]) -> str | None:
    """The group that the variable, or else /etc/amdgpu-group, keeps beside those of the GPUs."""
    file = os.path.join(root, names.FIXED_GROUP_FILE)
    variable = environment.get(GROUP_VARIABLE)
    without_comments = re.sub(r"#.*|.*=", "", variable or read_or_empty(file))  # or a NAME=
    setting = re.sub(r"[^a-z0-9-]", "", without_comments.lower())
    if setting in ("", "auto"):
        return None
    if group := group_named(archmap, setting):
        return group
    source, remedy = GROUP_VARIABLE if variable else file, suggest(setting, archmap.groups)
    raise UserError(f'"{setting[:80]}" names no group', path=source, remedy=remedy)


def group_named(archmap: ArchMap, word: str) -> str | None:
    """By its own name or an ISA's."""
    group = archmap.groups.get(word) or archmap.group_of(word)
    return group.name if group else None


def groups_for(archmap: ArchMap, isas: Iterable[str | None], fixed: str | None = None) -> list[str]:
    """Every group, joined ones too, that one of the ISAs or the administrator's setting needs."""
    wanted = {*isas, *(archmap.groups[fixed].isas if fixed else ())}
    return [name for name, group in archmap.groups.items() if wanted & set(group.isas)]


def control(archmap: ArchMap, kept: Sequence[str], declined: Sequence[str] = ()) -> str:
    lists = [" ".join(groups) for groups in (archmap.groups, kept, declined)]
    command = ["/bin/sh", resources.MARKER, "1", *lists]
    return programs.output(command, "cannot describe the marker", "reinstall debgen")


def install_arguments(archmap: ArchMap, path: str, kept: Sequence[str], root: str) -> list[str]:
    """What makes apt install the marker, and remove nothing but unwanted groups.

    apt does not remove a package that is named on its command line. So this names the
    metapackages, and whatever else asks for an unwanted group package by name.
    """
    splits = installed.split_libraries(root)
    unwanted_groups = [group for group in archmap.groups if group not in kept]
    unwanted = {names.group_package(name, group) for name in splits for group in unwanted_groups}
    protected = []
    for package in dpkg.packages(root, "|".join(map(re.escape, splits))) if splits else []:
        needs = package.fields.related_names("Pre-Depends", "Depends")
        is_of_a_split = any(map(names.is_virtual, needs)) or installed.is_of_a_group(package.fields)
        library_name = package.name.removesuffix(names.COMMON_SUFFIX)
        architecture = package.qualified_name.removeprefix(package.name)
        if library_name != package.name and library_name in splits:
            protected.append(library_name + architecture)
        elif names.all_groups(package.name) in needs:
            protected.append(names.all_groups(package.name) + architecture)
        elif unwanted.intersection(needs) and not is_of_a_split:
            protected.append(package.qualified_name)
    return ["install", "--reinstall", os.path.abspath(path), *unique(protected)]


def removal_arguments(root: str) -> list[str]:
    """apt completes a metapackage that is named, where it might remove one that is not."""
    splits = installed.split_libraries(root)
    metapackages = {*splits, *map(names.all_groups, splits)}
    packages = dpkg.packages(root, names.WITHOUT_PREFIX)
    named = [package.qualified_name for package in packages if package.name in metapackages]
    return ["install", f"{names.MARKER_PACKAGE}-", *named]


def write(path: str, control_text: str) -> None:
    if not path.endswith(".deb") or os.path.isdir(path):
        raise UserError(
            "apt installs only a file whose name ends in .deb",
            path=path,
            remedy=f"use a name like {names.MARKER_PACKAGE}.deb",
        )
    debbuild.write_empty_package(path, control_text, int(time.time()))
