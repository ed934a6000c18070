"""Where the repository gets the loader's package, which every converted library needs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from debgen import __version__
from debgen.base import names
from debgen.machine import loaderpackage
from debgen.packs import portable
from debgen.repository import inputs
from debgen.repository.apt import Archive


@dataclass(frozen=True)
class LoaderSource:
    origin: str  # for the user: "from apt"
    fingerprint: str
    build: Callable[[Path, int], object]  # given the directory for the .deb, and the revision


def find(architecture: str, archive: Archive | None) -> LoaderSource:
    """Debian's own package if that reads today's packs, and otherwise debgen's."""
    fields = archive.newest([names.LOADER_PACKAGE]).get(names.LOADER_PACKAGE) if archive else None
    if archive and fields and fields["Architecture"] == architecture:
        version = fields["Version"]
        # A local version is in a converted repository that this machine has enabled.
        if loaderpackage.is_new_enough(version) and "~local" not in version:
            return LoaderSource(
                "from apt", fields["SHA256"], lambda place, _: archive.apt.download(fields, place)
            )
    return LoaderSource(
        "debgen's own",
        inputs.sha256(portable.system_loader(architecture)) + __version__,
        lambda place, revision: loaderpackage.build(architecture, place, revision),
    )
