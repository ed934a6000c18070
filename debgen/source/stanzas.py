"""The stanzas that the packages of a split have in debian/control, built on debgen.packs.stanzas.

The library's stanza stays the maintainer's and becomes the metapackage, through a few substvars.
The other stanzas are derived from it, so its description and relations are edited in one place.
"""

import re

from debgen.base import names, relations
from debgen.packs import stanzas as parts
from debgen.packs.relations import common_description, group_description
from debgen.packs.stanzas import Fields
from debgen.source import config, templates
from debgen.source.control import ControlStanza, format_field
from debgen.source.plan import Plan, Split
from debgen.source.tree import Tree

GPU_FIELD = f"XB-{names.GPU_FIELD}"
GPU_SUBSTVAR = "${debgen:GPU-Architecture}"
DEPENDS_SUBSTVAR = "${debgen:Depends}"
PROVIDES_SUBSTVAR = "${debgen:Provides}"
SUGGESTS_SUBSTVAR = "${debgen:Suggests}"
DESCRIPTION_PARAGRAPH = re.compile(r"(?:\n[ \t]\.[ \t]*)?\n[ \t]\$\{debgen:Description\}[ \t]*")
# A pack has one path, whichever package holds it. The build knows where each may have been before.
_REPLACES_SUBSTVAR = "${debgen:Replaces}"
# These concern the library itself, so they go with it to -common.
_FOR_THE_LIBRARY = (
    "pre-depends", "recommends", "suggests", "enhances", "built-using", "static-built-using",
)  # fmt: skip


def is_metapackage(stanza: ControlStanza) -> bool:
    return PROVIDES_SUBSTVAR in stanza.get("Provides")


def is_gpu_field(name: str) -> bool:
    return name.lower().endswith("rocm-gpu-architecture")


def of_split(tree: Tree, plan: Plan, split: Split) -> dict[str, str]:
    """The text of the stanzas that follow one split package's, by package."""
    own_description = DESCRIPTION_PARAGRAPH.sub("", split.stanza.get("Description"))
    synopsis, _, description = own_description.partition("\n")
    variables = {"package": split.package, "method": config.PACKS, "description": description}
    result = {}
    result[split.common] = templates.render(
        tree,
        "common.control",
        fields=_as_text(_common(split)),
        synopsis=parts.labelled(synopsis, "common files"),
        packs_text=common_description(),
        **variables,
    )
    for group in plan.groups:
        family = _without_substvars(group.family)
        result[split.group_package(group.name)] = templates.render(
            tree,
            "variant.control",
            fields=_as_text(_group(split, group.name)),
            synopsis=parts.labelled(synopsis, f"{group.name}: {family}", group.name),
            packs_text=_without_substvars(group_description(split.package, group)),
            group=group.name,
            family=family,
            **variables,
        )
    for former in plan.config.transitional:
        heirs = {group.name: split.group_package(group.name) for group in plan.successors(former)}
        depends = [f"{package} | {names.without(group)}" for group, package in heirs.items()]
        depends.append(" | ".join(heirs.values()))
        name, successor = split.group_package(former), " and ".join(heirs.values())
        result[name] = transitional(tree, split, name, depends, successor)
    return result


def transitional(tree: Tree, split: Split, name: str, depends: list[str], successor: str) -> str:
    fields = _as_text(parts.transitional(name, split.fields, ["${misc:Depends}", *depends]))
    return templates.render(
        tree, "transitional.control", fields=fields, name=name, successor=successor
    )


def _without_substvars(text: str) -> str:
    """Free text from the map, safe from dpkg's substitution of ${...}."""
    return text.replace("${", "$ {")


def _own_clauses(library: ControlStanza, name: str) -> list[str]:
    """The maintainer's clauses of a relation field, less any that make the groups conflict."""
    clauses = [c for c in relations.split(library.get(name)) if not c.startswith("${debgen:")]
    if name.lower() not in ("provides", "conflicts", "breaks", "replaces"):
        return clauses
    exclusive = _names(library, "Provides") & _names(library, "Conflicts", "Breaks")
    return [clause for clause in clauses if not exclusive.intersection(relations.names(clause))]


def _names(library: ControlStanza, *fields: str) -> set[str]:
    """The packages that these fields name, other than their old versions."""
    clauses = (clause for field in fields for clause in relations.split(library.get(field)))
    return {name for clause in clauses if "(<" not in clause for name in relations.names(clause)}


def _as_text(fields: Fields) -> str:
    return "\n".join(format_field(name, value) for name, value in fields.items() if value)


def _common(split: Split) -> Fields:
    library = split.stanza
    depends = ["${misc:Depends}", DEPENDS_SUBSTVAR, *_own_clauses(library, "Depends")]
    fields: Fields = {
        **parts.part(split.common, split.fields),
        "Depends": list(dict.fromkeys(depends)),
        # With Breaks, dpkg -i of the unsplit package would overwrite the cut files.
        "Conflicts": [*split.unsplit_versions, *_own_clauses(library, "Conflicts")],
        "Breaks": _own_clauses(library, "Breaks"),
        "Replaces": [*_own_clauses(library, "Replaces"), _REPLACES_SUBSTVAR],
    }
    for name in parts.inherited(split.fields, _FOR_THE_LIBRARY):
        fields[name] = _own_clauses(library, name)
    return fields


def _group(split: Split, name: str) -> Fields:
    fields = parts.group(
        split.package,
        name,
        split.fields,
        depends=[DEPENDS_SUBSTVAR, f"{split.common} {names.SAME_VERSION}", "${misc:Depends}"],
        provides=[f"{split.package} {names.SAME_VERSION}", *_own_clauses(split.stanza, "Provides")],
        # Data files keep their paths, so they come from the unsplit package.
        breaks=split.unsplit_versions,
        replaces=[*split.unsplit_versions, _REPLACES_SUBSTVAR],
    )
    return {**fields, GPU_FIELD: GPU_SUBSTVAR}
