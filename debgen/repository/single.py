"""One .deb with its packs inside, under its own name: what `convert --no-split` would make."""

from collections.abc import Callable
from pathlib import Path

from debgen.base import atomic
from debgen.formats import debbuild
from debgen.formats.model import Progress
from debgen.formats.region import open_region
from debgen.gpus.archmap import ArchMap
from debgen.repository import inputs, splitting, versions
from debgen.repository.controls import Controls
from debgen.repository.unpack import unpack


def file_name(source: Path) -> str:
    """That of the result."""
    with open_region(source) as region:
        fields = inputs.checked_fields(region)
    kept = {name: fields[name] for name in ("Package", "Architecture")}
    return debbuild.file_name({**kept, "Version": versions.converted(fields["Version"], 1)})


def convert_deb(
    source: Path,
    output: Path,
    archmap: ArchMap,
    pack: Callable[[Path, str], bool],
    compression: str = debbuild.DEFAULT_COMPRESSION,
    progress: Progress | None = None,
) -> bool:
    """`pack` is given the unpacked tree and the package's name, and packs the GPU code there.

    If it returns False, nothing is written.
    """
    with atomic.scratch_directory(output) as scratch, atomic.writing(output):
        root, written = Path(scratch, "tree"), Path(scratch, "package.deb")
        with open_region(source) as region:
            inputs.checked_fields(region)
            unpacked = unpack(region, root, progress)
        if not pack(root, unpacked.fields.package):
            return False
        version = versions.converted(unpacked.fields["Version"], 1)
        fields = Controls(unpacked.fields, version, archmap).library()
        splitting.write_library(root, fields, unpacked, written, compression)
        atomic.sync(written)
        written.rename(output)
    return True
