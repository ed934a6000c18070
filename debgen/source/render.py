"""The text of the generated files and stanzas, by the plan's method."""

from debgen.base import names
from debgen.packs import relations as packs_relations
from debgen.source import config, packs, stanzas
from debgen.source.control import ControlStanza
from debgen.source.plan import Plan, Split
from debgen.source.rebuild import files as rebuild_files
from debgen.source.rebuild import stanzas as rebuild_stanzas
from debgen.source.stanzas import Fields
from debgen.source.sync import File
from debgen.source.templates import Templates, without_substvars
from debgen.source.tree import Tree


def files(plan: Plan, tree: Tree, templates: Templates) -> dict[str, File]:
    """Every wholly generated file, by path. Packs have none, unless they follow a rebuild."""
    if plan.rebuild:
        return rebuild_files.files(plan, plan.rebuild, tree, templates)
    result = {}
    if plan.config.upgrade_from == config.REBUILD:
        for split in plan.splits:
            # apt may unpack any of these first, and each has files where the links stand.
            text = templates.render("from-rebuild.preinst", package=split.package)
            for package in (split.common, *(split.group_package(g.name) for g in plan.groups)):
                result[f"debian/{package}.preinst"] = File(text, executable=True)
    return result


def test_stanzas(plan: Plan, templates: Templates) -> dict[str, str]:
    """The generated stanzas of debian/tests/control, by their Features field."""
    return rebuild_files.test_stanzas(plan, templates) if plan.rebuild else {}


def control_stanzas(plan: Plan, split: Split, templates: Templates) -> dict[str, str]:
    """The stanzas that follow one split package's in debian/control, by package."""
    method = rebuild_stanzas if plan.rebuild else packs
    synopsis, _, text = stanzas.description(split.stanza).partition("\n")

    def stanza(template: str, fields: Fields, *suffixes: str, **variables: object) -> str:
        fitting = (f"{synopsis} ({s})" for s in suffixes if len(synopsis) + len(s) < 77)
        return templates.render(
            template,
            package=split.package,
            method=plan.config.method,
            fields=stanzas.as_text(fields),
            synopsis=next(fitting, f"{synopsis} ({suffixes[-1]})"),
            description=text,
            **variables,
        )

    common = method.common_fields(plan, split)
    packs_text = packs_relations.common_description()
    result = {split.common: stanza("common.control", common, "common files", packs_text=packs_text)}
    for group in plan.groups:
        result[split.group_package(group.name)] = stanza(
            "variant.control",
            method.group_fields(plan, split, group.name),
            without_substvars(f"{group.name}: {group.family}"),
            group.name,
            group=group.name,
            family=without_substvars(group.family),
            packs_text=without_substvars(packs_relations.group_description(split.package, group)),
        )
    for former in plan.config.transitional:
        heirs = {group.name: split.group_package(group.name) for group in plan.successors(former)}
        depends = [f"{package} | {names.without(group)}" for group, package in heirs.items()]
        depends.append(" | ".join(heirs.values()))
        result[split.group_package(former)] = transitional_stanza(
            templates,
            split.stanza,
            split.group_package(former),
            depends,
            successor=" and ".join(heirs.values()),
            profiles=method.transitional_profiles(plan, split),
        )
    return result


def transitional_stanza(
    templates: Templates,
    library: ControlStanza,
    name: str,
    depends: list[str],
    successor: str,
    profiles: str = "",
) -> str:
    fields = stanzas.as_text(stanzas.transitional(library, name, depends, profiles))
    return templates.render("transitional.control", fields=fields, name=name, successor=successor)
