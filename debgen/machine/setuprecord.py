"""What `debgen setup` was asked to keep, and what it has cut from which package.

setup never writes dpkg's database, so this file is the only account of its changes. `doctor` and
`detect` read it too.
"""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from debgen.base import atomic
from debgen.base.errors import UserError
from debgen.base.textfile import read_text
from debgen.formats import exclude
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu

FORMAT = 2  # 1 is that of debgen 0.2, whose cuts made no packs.
PATH = "var/lib/debgen/setup.json"


@dataclass(frozen=True)
class SetupSettings:
    """What to keep, now and after every upgrade. GPUs are target IDs, such as gfx90a:xnack-."""

    gpus: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    named: bool = False  # --gpu, --group or --all chose them, and not the hardware
    ignored: tuple[str, ...] = ()  # ISAs of this machine that the user chose to leave out
    keep_debug: bool = False
    local: bool = False  # also pack the packages that apt cannot fetch again
    exclude: tuple[str, ...] = ()  # patterns for the names of packages that stay whole
    archmap: str | None = None  # the file that --archmap named
    all_gpus: bool = False  # --all; `gpus` and `groups` are then empty

    def isas(self, archmap: ArchMap) -> set[str]:
        """Every ISA whose code is kept."""
        if self.all_gpus:
            return set(archmap.isas)
        isas = {Target.parse(gpu).processor for gpu in self.gpus}
        for name in self.groups:
            isas.update(archmap.group(name).isas)
        return isas

    def newcomers(self, archmap: ArchMap, gpus: Iterable[Gpu]) -> list[Gpu]:
        """The GPUs that were added or swapped in since these settings were made."""
        known = self.isas(archmap) | set(self.ignored)
        return [gpu for gpu in gpus if gpu.isa and gpu.isa not in known]

    def excludes(self, qualified_name: str) -> bool:
        """The plan shows libfoo0:amd64, so people copy that as well as libfoo0."""
        spellings = qualified_name, qualified_name.partition(":")[0]
        return any(exclude.covers(pattern, name) for pattern in self.exclude for name in spellings)


@dataclass(frozen=True)
class SlimmedPackage:
    """One version of a package, as setup left it. Paths are from the root, with no leading /."""

    version: str
    cut_for: tuple[str, ...] = ()  # the GPUs that lost nothing, unless it was cut for all
    dropped: tuple[str, ...] = ()  # the targets that reinstalling it brings back
    stripped: bool = False  # its GPU code lost its debug information
    sizes: Mapping[str, int] = field(default_factory=dict)  # of the files that were rewritten
    removed: tuple[str, ...] = ()  # files, links and directories
    full_sizes: Mapping[str, int] = field(default_factory=dict)  # theirs before they were rewritten
    lossy: bool = False  # debgen 0.2 cut it, so on another GPU it may succeed without computing

    def is_intact(self, root: str) -> bool:
        """False once dpkg has put any of the package's own files back."""
        for path, size in self.sizes.items():
            file = os.path.join(root, path)
            if not os.path.exists(file) or os.path.getsize(file) != size:
                return False
        return not any(os.path.isfile(os.path.join(root, path)) for path in self.removed)


@dataclass(frozen=True)
class SetupRecord:
    settings: SetupSettings
    # By the name that dpkg prints: libfoo0, or libfoo0:amd64 if it is Multi-Arch: same.
    packages: Mapping[str, SlimmedPackage] = field(default_factory=dict)
    earlier_marker: tuple[str, ...] | None = None  # the groups of a marker from before setup
    # Whether the administrator had installed the loader by hand. None until setup first needs it.
    loader_was_kept: bool | None = None
    undoing: bool = False  # --undo has begun


def read(root: str = "/") -> SetupRecord | None:
    """None if this system was never set up."""
    path = os.path.join(root, PATH)
    if not os.path.lexists(path):
        return None
    try:
        stored = json.loads(read_text(path))
        if stored["format"] not in (1, FORMAT):
            cause = f"this record has format {stored['format']!r}, and debgen reads up to {FORMAT}"
            raise UserError(cause, path=path, remedy="upgrade debgen")
        return _record(stored)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"the record of `debgen setup` is damaged ({type(error).__name__}: {error})",
            path=path,
            remedy="delete it, reinstall the packages that `dpkg --verify` lists, and set up again",
        ) from None


def _record(stored: Mapping[str, Any]) -> SetupRecord:
    fields = _with_tuples(stored)
    defaults = {"lossy": fields.pop("format") == 1}
    fields["settings"] = SetupSettings(**_with_tuples(stored["settings"]))
    fields["packages"] = {}
    for name, entry in stored["packages"].items():
        entry.pop("saved", None)  # Earlier records have this number of bytes.
        fields["packages"][name] = SlimmedPackage(**{**defaults, **_with_tuples(entry)})
    return SetupRecord(**fields)


def _with_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in fields.items():
        if type(value) is list and not all(isinstance(item, str) for item in value):
            raise TypeError(f"{key} is not a list of names")
    return {key: tuple(value) if type(value) is list else value for key, value in fields.items()}


def write(record: SetupRecord, root: str = "/") -> None:
    """Everyone may read it, since doctor needs no root."""
    path = os.path.join(root, PATH)
    text = json.dumps({"format": FORMAT, **asdict(record)}, indent=1) + "\n"
    with atomic.parents_of(path):
        atomic.write_bytes(path, text.encode())
        os.chmod(path, 0o644)
