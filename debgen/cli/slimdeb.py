"""debgen slim, for a .deb: convert writes the package, and slim packs the tree within it."""

import os
from pathlib import Path

from debgen.base import atomic, names
from debgen.formats import debbuild
from debgen.formats.deb import read_control
from debgen.formats.model import ProgressDisplay
from debgen.machine import loaderpackage
from debgen.machine.slim import job
from debgen.machine.slim.job import SlimResult
from debgen.machine.slim.plan import Plan
from debgen.packs import portable
from debgen.repository import single


def file_name(source: str) -> str:
    return single.file_name(Path(source))


def slim(plan: Plan, display: ProgressDisplay) -> SlimResult:
    fields = read_control(plan.source).fields
    results = []
    with display(f"Packing {os.path.basename(plan.source)}") as progress:

        def pack(root: Path, package: str) -> bool:
            results.append(job.pack_package(plan, root, package, fields["Version"], progress))
            if results[0].changed:
                portable.system_loader(fields["Architecture"])  # Refuse now if there is none.
            return results[0].changed and not plan.to.dry_run

        def convert(output: Path) -> bool:
            compression = plan.to.compression or debbuild.DEFAULT_COMPRESSION
            source = Path(plan.source)
            return single.convert_deb(source, output, plan.archmap, pack, compression, progress)

        if plan.to.dry_run or plan.path is None:
            with job.scratch_for(plan, None) as scratch:
                convert(scratch / "package.deb")
            return results[0]
        output = Path(plan.path)
        with atomic.parents_of(output):
            if not convert(output):
                return results[0]._replace(path=None)

    loader = loaderpackage.build(fields["Architecture"], output.parent)
    results[0].notes.append(
        f"It needs {names.LOADER_PACKAGE}, which is in {loader}: install the two together."
    )
    return results[0]
