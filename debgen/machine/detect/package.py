"""A package that holds GPU code, as detect knows it: from apt, from dpkg and from its files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from debgen.base import names
from debgen.base.deb822 import Stanza
from debgen.formats.target_id import Target, parse_targets
from debgen.gpus.needs.unit import Unit

# Before Debian declared X-ROCm-GPU-Architecture, these were its libraries with GPU code.
_UNDECLARED = r"lib(rocblas|rocfft|rocrand|rocsolver|rocsparse|rccl|miopen)[0-9]+"

Targets = tuple[Target, ...] | None  # None: not declared


@dataclass(frozen=True)
class InstalledCode:
    """What one installed package really holds. That need not be what it declares."""

    package: str  # libfoo0, libfoo0-gfx10 or libfoo0-slim
    size: int  # of its files, in bytes
    units: tuple[Unit, ...] | None  # None if dpkg has no list of its files
    unreadable: str | None = None  # the first file that could not be read, and why
    slimmed_by_setup: bool = False
    upgrade: str | None = None  # apt's version, if that is another


@dataclass(frozen=True)
class GpuPackage:
    """It has group packages by group, or is `unsplit`, or else nothing is known of it."""

    name: str
    groups: Mapping[str, Targets] = field(default_factory=dict)
    unsplit: bool = False
    targets: Targets = None  # of the unsplit package, or of the -common of packs
    packs: bool = False  # its code is in packs, which the loader joins
    sizes: Mapping[str, int] = field(default_factory=dict)  # installed bytes, by apt's names
    installed: Mapping[str, InstalledCode] = field(default_factory=dict)  # by apt's names too
    needed_by: str | None = None  # the package that the user named, if this is not it
    optional: bool = False  # that one only recommends it
    plug_in: bool = False  # that one only suggests it, so apt leaves it out unless it is named

    @property
    def is_known(self) -> bool:
        return self.unsplit or bool(self.groups)


def declared_targets(stanza: Stanza) -> Targets:
    return parse_targets(re.split(r"[\s,;]+", stanza.get(names.GPU_FIELD, ""))) or None


def holds_gpu_code(stanza: Stanza) -> bool:
    """By what it declares, or by its name."""
    name = stanza.package.removesuffix(names.SLIM_SUFFIX)
    declared = names.GPU_FIELD in stanza or re.fullmatch(_UNDECLARED, name)
    return bool(declared) or is_slim(stanza)


def is_known_to_hold_code(package: GpuPackage) -> bool:
    """As holds_gpu_code(). Nothing says so of darktable, which someone may ask about too."""
    return bool(package.targets or re.fullmatch(_UNDECLARED, package.name))


def is_slim(stanza: Stanza) -> bool:
    """Whether `debgen slim` made it, to stand in for the package that it is named after."""
    original = stanza.package.removesuffix(names.SLIM_SUFFIX)
    return original != stanza.package and original in stanza.related_names("Provides")


def is_plain_library(name: str) -> bool:
    """Whether NAME-GROUP is a fair guess at its group packages' names, where apt is not asked."""
    return name.startswith("lib") and not name.endswith(names.SLIM_SUFFIX)
