"""The fields of the rebuild method's packages. A group's package is a variant of the library."""

import re

from debgen.source import config, stanzas
from debgen.source.plan import Plan, Split
from debgen.source.stanzas import Fields


def group_fields(plan: Plan, split: Split, group: str) -> Fields:
    library = split.stanza
    wanted = (f"!pkg.{plan.source}.only", f"pkg.{plan.source}.{group}")
    return {
        "Package": split.group_package(group),
        **stanzas.inherit_all(library),
        "Build-Profiles": _profiles(split, wanted),
        **stanzas.group_relations(split, group, stanzas.own_clauses(library, "Depends")),
        stanzas.GPU_FIELD: stanzas.GPU_SUBSTVAR,
    }


def common_fields(plan: Plan, split: Split) -> Fields:
    depends = stanzas.own_clauses(split.stanza, "Depends")
    substvars = [clause for clause in depends if clause.startswith("${")]
    # Under packs the groups had real files where the links go. Those must leave first.
    from_packs = plan.config.upgrade_from == config.PACKS
    groups = plan.archmap.groups if from_packs else ()
    earlier = [f"{split.group_package(group)} (<< ${{source:Version}})" for group in groups]
    return stanzas.common(split, substvars, breaks=earlier, replaces=earlier)


def transitional_profiles(plan: Plan, split: Split) -> str:
    return _profiles(split, (f"!pkg.{plan.source}.only",))


def _profiles(split: Split, any_of: tuple[str, ...]) -> str:
    """The library's own Build-Profiles, and one of these terms as well."""
    own = [f"{terms} " for terms in re.findall(r"<([^>]*)>", split.stanza.get("Build-Profiles"))]
    return " ".join(f"<{terms}{term}>" for terms in own or [""] for term in any_of)
