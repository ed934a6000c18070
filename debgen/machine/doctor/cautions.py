"""What is worth saying of a library that works: it is stale, or it fails in some uses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from debgen.base.wording import COMPRESSED_BUNDLES_SYMPTOM
from debgen.machine.doctor.asked import AskedGpu
from debgen.machine.doctor.fixes import Fix
from debgen.machine.doctor.survey import Library, ScannedTree
from debgen.machine.doctor.variables import Variables


def stale(tree: ScannedTree, library: Library, setup: Fix) -> Iterator[str]:
    for package in library.distinct_packages:
        before = tree.slimmed(package)
        if before and before.version != package.version:
            yield f"{package.name} was upgraded from {before.version} after setup had cut it"
        elif before and not before.is_intact(tree.path):
            yield f"{package.name}'s files have changed since setup cut them"
        elif before and before.lossy:
            yield (
                f"{package.name} was cut by debgen 0.2, and on another GPU may return success "
                f"without computing. To pack it, run `{setup}`"
            )
    packs = (pack for member in library.members for pack in member.packs)
    yield from (f"{pack.path}: {pack.cause}" for pack in packs if pack.state == "foreign")


def warnings(variables: Variables, library: Library, working: Sequence[AskedGpu]) -> Iterator[str]:
    """`working` are the GPUs that the library serves."""
    for unit in library.units:
        yield from (f"{path}: {cause}" for path, cause in unit.warnings)

    # Kernel files may be for one xnack mode only, while the library's own code is for both.
    change = variables.other_xnack_mode()
    for asked in working:
        gaps = variables.answer(library, asked, change).gaps
        if gaps and all(gap.path.endswith("/") for gap in gaps):
            setting = f"HSA_XNACK={change['HSA_XNACK']}"
            yield f"with {setting} it would fail on {asked}: {gaps[0].path}: {gaps[0].cause}"

    # The library works without an optional file, until a program makes the call that needs it.
    for unit in library.units:
        if unit.optional and not unit.is_directory:
            alone = replace(library, units=[unit])
            if lacking := [gpu.title for gpu in working if not variables.answer(alone, gpu).fit]:
                yield f"calls that use {unit.path} fail on {', '.join(lacking)}"

    suite = library.suite
    is_cache_on = variables.tree.environment.get("AMD_COMGR_CACHE") != "0"
    if suite and suite.compressed_bundles_abort and is_cache_on and _has_compressed_code(library):
        yield f"its bundles are compressed, and on {suite.name} {COMPRESSED_BUNDLES_SYMPTOM}"


def _has_compressed_code(library: Library) -> bool:
    """A packed hipBLASLt still has one small compressed bundle, which does not count."""
    allowed = 1 if any(member.tensile for member in library.members) else 0
    bundles = [bundle for member in library.members for bundle in member.bundles]
    return sum(1 for bundle in bundles if bundle.compression) > allowed
