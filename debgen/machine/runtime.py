"""Which release's HIP runtime a system has."""

import glob
import os
import re

from debgen.base.textfile import read_or_empty
from debgen.gpus.archmap import ArchMap, Suite


def find_suite(archmap: ArchMap, root: str) -> Suite | None:
    """The suite of the installed HIP runtime, or else the system's."""
    hip, of_system = _hip_version(root), _system_suite(archmap, root)
    if hip is None:
        return of_system
    for suite in archmap.suites.values():
        if suite.hip_version == hip:
            return suite
    # A release for which a suite stands in, such as Ubuntu's, may have another minor version.
    return of_system if of_system and of_system.hip_version[0] == hip[0] else None


def _hip_version(root: str) -> tuple[int, int] | None:
    versions = []
    for path in glob.glob("usr/lib/*-linux-*/libamdhip64.so.*", root_dir=root):
        if match := re.match(r"libamdhip64\.so\.(\d+)\.(\d+)\.", os.path.basename(path)):
            versions.append((int(match[1]), int(match[2])))
    return max(versions, default=None)


def _system_suite(archmap: ArchMap, root: str) -> Suite | None:
    release = read_or_empty(os.path.join(root, "etc/os-release"))
    codename = re.search(r"^VERSION_CODENAME=\"?(\w+)", release, re.MULTILINE)
    suite = archmap.find_suite(codename[1]) if codename else None
    if suite is None and re.search(r"^PRETTY_NAME=.*/sid\b", release, re.MULTILINE):
        return archmap.find_suite("sid")
    return suite
