"""The loader's package, which every converted library needs: from apt, or else debgen's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from debgen import __version__
from debgen.base.deb822 import Stanza
from debgen.base.names import LOADER_PACKAGE
from debgen.machine import loaderpackage
from debgen.packs import portable
from debgen.repository import inputs
from debgen.repository.archive import Archive
from debgen.repository.directory import Repository
from debgen.repository.inputs import Original
from debgen.repository.state import Record


@dataclass(frozen=True)
class Loader:
    architecture: str
    fingerprint: str
    in_apt: Stanza | None = None  # None if debgen builds the package


def find(
    output: Repository, originals: Sequence[Original], archive: Archive | None
) -> list[Loader]:
    """One for each architecture, unless the user has brought its .deb, now or earlier."""
    needed = {record.architecture for record in output.converted()}
    needed |= {original.architecture for original in originals} - {"all"}
    copied = [record for record in output.current().values() if record.kind == "copied"]
    brought: list[Original | Record] = [*copied, *(one for one in originals if one.path)]
    for one in brought:
        if one.package == LOADER_PACKAGE and loaderpackage.is_new_enough(one.version):
            needed.discard(one.architecture)
    return [_find_one(architecture, archive) for architecture in sorted(needed)]


def _find_one(architecture: str, archive: Archive | None) -> Loader:
    fields = archive.newest([LOADER_PACKAGE]).get(LOADER_PACKAGE) if archive else None
    if fields and fields["Architecture"] == architecture:
        # A local version is in a converted repository that this machine has enabled.
        is_debians = "~local" not in fields["Version"]
        if is_debians and loaderpackage.is_new_enough(fields["Version"]):
            return Loader(architecture, fields["SHA256"], fields)
    return Loader(architecture, inputs.sha256(portable.system_loader(architecture)) + __version__)


def add(output: Repository, loader: Loader, archive: Archive | None) -> bool:
    """Returns False if the repository has this very one already."""
    earlier = output.current().get((LOADER_PACKAGE, loader.architecture))
    if earlier and earlier.fingerprint == loader.fingerprint:
        return False
    revision = output.next_revision(LOADER_PACKAGE, __version__)
    record = Record(
        LOADER_PACKAGE, loader.architecture, "support", loader.fingerprint, __version__, revision
    )
    with output.scratch() as debs:
        if archive and loader.in_apt:
            archive.apt.download(loader.in_apt, debs)
        else:
            loaderpackage.build(loader.architecture, debs, revision)
        output.add(record, debs)
    return True
