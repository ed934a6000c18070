"""Every rule. One that a module below defines is found here by itself."""

from debgen.check.rule import LintRule
from debgen.check.rules import (
    code,
    dependencies,
    files,
    generated,
    groups,
    kernels,
    naming,
    neighbours,
    overrides,
    relations,
    size,
    source,
    targets,
    upload,
)
from debgen.check.rules.packs import adoption as packs_adoption
from debgen.check.rules.packs import built as packs_built
from debgen.check.rules.rebuild import source as rebuild_source
from debgen.check.rules.rebuild import variants as rebuild_variants

_MODULES = {
    "Generated files": [generated],
    "Rules and changelog": [source],
    "ISA lists": [targets, groups, neighbours],
    "Names and relations": [naming, relations, dependencies],
    "GPU code in built packages": [code, kernels, size],
    "Files in built packages": [files],
    "The packs method": [packs_adoption, packs_built],
    "The rebuild method": [rebuild_source, rebuild_variants],
    "The upload": [upload],
    "Overrides": [overrides],
}
TOPICS = {
    topic: [item for one in modules for item in vars(one).values() if isinstance(item, LintRule)]
    for topic, modules in _MODULES.items()
}
RULES = {rule.tag: rule for rules in TOPICS.values() for rule in rules}
