"""Turn a library package into a metapackage, once split() has taken its GPU code.

Its documentation stays. All other files go to -common, with the control files that concern them.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from debgen.base import names
from debgen.formats.debbuild import CONTROL_DIRECTORY, SCRIPTS
from debgen.gpus.archmap import Group
from debgen.packs import manifest, overrides, scripts, staging
from debgen.packs.allocation import Allocation

_STAYS = re.compile(r"usr/share/(?:doc|doc-base|bug|lintian)/")
_MADE_FOR_EACH_PACKAGE = ("control", "md5sums")


def divide(
    package: str,
    root: Path,
    common_root: Path,
    group_roots: Mapping[Group, Path],
    allocation: Allocation,
    triplet: str,
) -> None:
    """`root` has its DEBIAN directory. DEBIAN/control and md5sums are left to the caller."""
    targets = {group.name: targets for group, targets in allocation.groups.items()}
    for path, text in manifest.packs_files(package, triplet, targets, allocation.home).items():
        staging.write_text(common_root, path, text)

    leaves = staging.leaves(staging.members(root))
    moving = [member.path for member in leaves if not _STAYS.match(member.path)]
    for path in moving:
        staging.move(path, root, common_root)
    staging.remove_emptied_directories(root, moving)

    control_files = _move_control_files(package, root, common_root)
    roots = {package: root, names.common(package): common_root}
    for group in allocation.groups:
        roots[names.group_package(package, group.name)] = group_roots[group]
    _write_overrides(package, roots, control_files)


def _move_control_files(package: str, root: Path, common_root: Path) -> list[str]:
    """The symbols and shlibs files move unchanged, so dependants go on naming `package`."""
    directory = root / CONTROL_DIRECTORY
    present = os.listdir(directory) if directory.is_dir() else []
    moving = sorted(name for name in present if name not in _MADE_FOR_EACH_PACKAGE)
    for name in moving:
        path = f"{CONTROL_DIRECTORY}/{name}"
        text = staging.read_text(root, path)
        already_there = staging.read_text(common_root, path)
        (root / path).unlink()
        if name in SCRIPTS:
            script = scripts.renamed(text, package, names.common(package))
            staging.write_text(
                common_root, path, scripts.joined(already_there, script, name), 0o755
            )
            if remainder := scripts.for_metapackage(text):
                staging.write_text(root, path, remainder, 0o755)
        else:
            # Stanzas of debconf templates need a blank line between them; lists must have none.
            separator = "\n" if already_there and name == "templates" else ""
            staging.write_text(common_root, path, already_there + separator + text)
    return moving


def _write_overrides(package: str, roots: Mapping[str, Path], control_files: list[str]) -> None:
    written = staging.read_text(roots[package], f"{overrides.DIRECTORY}/{package}")
    paths = {name: _paths_as_lintian_writes_them(root) for name, root in roots.items()}
    inherited = overrides.share_out(written, package, paths)
    for name, root in roots.items():
        path = f"{overrides.DIRECTORY}/{name}"
        parts = [staging.read_text(root, path) if name != package else "", inherited[name]]
        if name == names.common(package):
            parts.append(overrides.for_common(package, control_files))
        elif "unknown-field" not in "".join(parts):
            parts.append(overrides.GPU_FIELD)
        staging.write_text(root, path, "\n".join(part for part in parts if part))


def _paths_as_lintian_writes_them(root: Path) -> list[str]:
    members = staging.members(root)
    return [member.path + ("/" if member.kind == "directory" else "") for member in members]
