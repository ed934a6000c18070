"""Whether a source, and what it built, uses the packs method and nothing of the other."""

from debgen.base import names
from debgen.check.rule import DESIGN, Hit, Hits, Place, policy, rule
from debgen.check.rules.rebuild.variants import selector_triplet
from debgen.check.source import Source
from debgen.check.subject import Packages
from debgen.source import config, control, rules


@rule(
    "addon-dependency-missing", "error", Source, policy("7.7"), DESIGN,
    fix="Run `debgen generate`, which adds `dh-sequence-debgen` to Build-Depends.",
)  # fmt: skip
def addon_dependency_missing(source: Source) -> Hits:
    """`debian/debgen.yaml` asks for packs, but the build does not run `dh_debgen`. All GPU code
    would stay in the metapackage, and the variants would be empty."""
    if source.method == config.PACKS and not source.has_addon:
        yield Hit(_build_depends(source), f"Build-Depends lacks {names.ADDON_PACKAGE}")


def _build_depends(source: Source) -> Place:
    """The field that names the add-on, or else the one that should."""
    fields = [f for f in source.stanza.fields if f.name.lower().startswith("build-depends")]
    fields.sort(key=lambda field: names.ADDON_PACKAGE not in field.value)
    return source.place(control.PATH, fields[0].line if fields else source.stanza.line)


@rule(
    "methods-mixed", "error", Packages, DESIGN,
    fix="Choose one `method` in `debian/debgen.yaml`, run `debgen generate`, and rebuild all "
    "packages.",
)  # fmt: skip
def methods_mixed(subject: Packages) -> Hits:
    """One source uses one method. `rebuild` links the library's path to one variant's copy, and
    packs keep the one library at that path, so parts of both cannot work together. Different
    sources may use different methods."""
    if isinstance(subject, Source):
        if subject.method == config.REBUILD and subject.has_addon:
            message = f"the method is rebuild, but the build uses {names.ADDON_PACKAGE}"
            yield Hit(_build_depends(subject), message)
        for line in subject.rules.fragment_includes if subject.method == config.PACKS else ():
            message = "the method is packs, but this line is the rebuild method's"
            yield Hit(subject.place(rules.PATH, line.number), message)
        return
    for split in subject.splits:
        if split.has_packs and selector_triplet(split):
            yield Hit(split.first.place(), f"{split.base} has both packs and a selector's files")
