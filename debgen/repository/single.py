"""`debgen slim` for a .deb: one package under its own name, as `convert --no-split` would make.

This module is the DebWriter of debgen.machine.slim.batch.
"""

from contextlib import nullcontext
from pathlib import Path

from debgen.base import atomic, names
from debgen.base.deb822 import Stanza
from debgen.formats import debbuild
from debgen.formats.model import ProgressDisplay
from debgen.machine import loaderpackage
from debgen.machine.installed import declared_targets
from debgen.machine.slim import job
from debgen.machine.slim.job import SlimResult
from debgen.machine.slim.plan import Plan
from debgen.packs import portable
from debgen.repository import inputs, splitting, versions
from debgen.repository.controls import Controls
from debgen.repository.unpack import unpack


def file_name(source: str) -> str:
    """That of the result."""
    fields = inputs.fields_of(Path(source))
    version = versions.converted(fields["Version"], 1)
    return debbuild.file_name(Stanza({**fields, "Version": version}))


def slim(plan: Plan, display: ProgressDisplay) -> SlimResult:
    source = Path(plan.source)
    output = None if plan.to.dry_run else plan.path
    with (
        display(f"Packing {source.name}") as progress,
        atomic.parents_of(output) if output else nullcontext(),
        job.scratch_for(plan, output) as scratch,
    ):
        root, written = scratch / "tree", scratch / "package.deb"
        unpacked = unpack(source, root, progress)
        original = unpacked.fields
        result = job.pack_package(plan, root, original.package, original["Version"], progress)
        if result.changed:
            portable.system_loader(original["Architecture"])  # Refuse now if there is none.
        if not output:
            return result
        if not result.changed:
            return result._replace(path=None)

        version = versions.converted(original["Version"], 1)
        fields = Controls(_declaring_the_kept(original, result), version, plan.archmap).library()
        compression = plan.to.compression or debbuild.DEFAULT_COMPRESSION
        splitting.write_library(root, fields, unpacked, written, compression)
        atomic.sync(written)
        written.rename(output)

    loader = loaderpackage.build(original["Architecture"], Path(output).parent)
    result.notes.append(
        f"It needs {names.LOADER_PACKAGE}, which is in {loader}: install the two together."
    )
    return result


def _declaring_the_kept(original: Stanza, result: SlimResult) -> Stanza:
    """detect, check and rocm-target-arch believe the package's list of its ISAs."""
    if not (result.dropped and names.GPU_FIELD in original):
        return original
    kept = {target.processor for target in result.kept}
    declared = [target for target in declared_targets(original) if target.processor in kept]
    return Stanza({**original, names.GPU_FIELD.title(): " ".join(map(str, declared))})
