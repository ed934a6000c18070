"""Every rule. One that a module below defines is found here by itself."""

from debgen.check.rule import LintRule
from debgen.check.rules import (
    code,
    dependencies,
    files,
    from_rebuild,
    generated,
    groups,
    kernels,
    naming,
    neighbours,
    overrides,
    packs,
    relations,
    size,
    source,
    targets,
    upload,
)

_MODULES = {
    "Generated files": [generated],
    "Rules and changelog": [source],
    "ISA lists": [targets, groups, neighbours],
    "Names and relations": [naming, relations, dependencies],
    "GPU code in built packages": [code, kernels, size],
    "Files in built packages": [files],
    "Packs": [packs],
    "Packages of an earlier debgen": [from_rebuild],
    "The upload": [upload],
    "Overrides": [overrides],
}
TOPICS = {
    topic: [item for one in modules for item in vars(one).values() if isinstance(item, LintRule)]
    for topic, modules in _MODULES.items()
}
RULES = {rule.tag: rule for rules in TOPICS.values() for rule in rules}
