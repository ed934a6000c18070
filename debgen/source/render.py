"""The text of the generated files and stanzas."""

from debgen.base import names
from debgen.packs import relations
from debgen.packs.stanzas import labelled
from debgen.source import config, from_rebuild, stanzas
from debgen.source.plan import Plan, Split
from debgen.source.templates import Templates, without_substvars


def preinsts(plan: Plan, templates: Templates) -> dict[str, str]:
    """The only generated files, by path. Just a split that follows the rebuild method has any."""
    result = {}
    if plan.config.upgrade_from == config.REBUILD:
        for split in plan.splits:
            # apt may unpack any of these first, and each has files where the links stand.
            text = from_rebuild.preinst(templates, split.package)
            for package in (split.common, *(split.group_package(g.name) for g in plan.groups)):
                result[f"debian/{package}.preinst"] = text
    return result


def control_stanzas(plan: Plan, split: Split, templates: Templates) -> dict[str, str]:
    """The stanzas that follow one split package's in debian/control, by package."""
    synopsis, _, description = stanzas.description(split.stanza).partition("\n")
    variables = {"package": split.package, "method": config.PACKS, "description": description}
    result = {
        split.common: templates.render(
            "common.control",
            fields=stanzas.as_text(stanzas.common(split)),
            synopsis=labelled(synopsis, "common files"),
            packs_text=relations.common_description(),
            **variables,
        )
    }
    for group in plan.groups:
        family = without_substvars(group.family)
        result[split.group_package(group.name)] = templates.render(
            "variant.control",
            fields=stanzas.as_text(stanzas.group(split, group.name)),
            synopsis=labelled(synopsis, f"{group.name}: {family}", group.name),
            packs_text=without_substvars(relations.group_description(split.package, group)),
            group=group.name,
            family=family,
            **variables,
        )
    for former in plan.config.transitional:
        heirs = {group.name: split.group_package(group.name) for group in plan.successors(former)}
        depends = [f"{package} | {names.without(group)}" for group, package in heirs.items()]
        depends.append(" | ".join(heirs.values()))
        name, successor = split.group_package(former), " and ".join(heirs.values())
        result[name] = transitional_stanza(templates, split, name, depends, successor)
    return result


def transitional_stanza(
    templates: Templates, split: Split, name: str, depends: list[str], successor: str
) -> str:
    fields = stanzas.as_text(stanzas.transitional(split, name, depends))
    return templates.render("transitional.control", fields=fields, name=name, successor=successor)
