"""The files that the rebuild method generates, and its autopkgtests."""

import json
import os
import re

from debgen.base import relations
from debgen.gpus.archmap import Group
from debgen.source import control, library, rules
from debgen.source.plan import Plan, Split
from debgen.source.rebuild import selector
from debgen.source.rebuild.builds import Builds
from debgen.source.rebuild.wiring import Step
from debgen.source.sync import File
from debgen.source.templates import BANNER, Templates, without_substvars
from debgen.source.tree import Tree

# build-groups looks for the same lines, to notice an override that came after the last generate.
_OVERRIDE = re.compile(r"^override_dh_auto_(?:configure|build|install)(?:-arch)?[ :].*", re.M)
_AS_THEY_ARE = (
    "build-groups", "split-package", "relate-packages", "Variants.pm", "select.rules",
    "select.service", "metapackage.lintian-overrides",
)  # fmt: skip


def files(plan: Plan, builds: Builds, tree: Tree, templates: Templates) -> dict[str, File]:
    """Every wholly generated file, by path."""
    [split] = plan.splits
    settings = _settings(plan, builds, split, tree.require(rules.PATH), templates)
    result = {"debian/debgen/settings.json": File(settings)}

    def add(path: str, template: str, **variables: object) -> None:
        text = templates.render(template, package=plan.package, **variables)
        result[f"debian/{path}"] = File(text, text.startswith("#!"))

    variable = builds.variable
    add(
        "debgen/rules.mk",
        "rules.mk",
        variable=variable.name,
        by_flags=variable.by_flags,
        steps=[_make_step(step) for step in builds.steps],
        groups=[group.name for group in plan.groups],
    )
    for name in _AS_THEY_ARE:
        add(f"debgen/{name}", name)
    if variable.by_flags:
        add("debgen/programs.cmake", "programs.cmake")
    add("debgen/select", "select", **selector.tables(plan.archmap))
    add("tests/gpu-variant", "autopkgtest")
    for name in ("postinst", "prerm", "triggers", "install", "lintian-overrides"):
        add(f"{split.common}.{name}", f"common.{name}")
    add(
        f"{split.common}.README.Debian",
        "README.Debian",
        groups=plan.groups,
        example=plan.example_group,
    )

    symbols = control.read(tree).symbols_files(tree, plan.package)
    overrides = _inherited_overrides(tree, plan.package)
    for group in plan.groups:
        variant = split.group_package(group.name)
        for name in ("postinst", "prerm"):
            add(f"{variant}.{name}", f"variant.{name}", group=group.name)
        add(
            f"{variant}.lintian-overrides",
            "variant.lintian-overrides",
            group=group.name,
            soname=plan.config.soname,
            inherited=overrides.replace("${DEB_HOST_MULTIARCH}", "*"),
        )
        for path in symbols:
            original = os.path.basename(path)
            add(
                f"{variant}.{original[original.index('symbols') :]}",
                "variant.symbols",
                original=original,
                with_cuid=_exporting_cuid(tree.require(path)),
            )
    return result


def test_stanzas(plan: Plan, templates: Templates) -> dict[str, str]:
    """The generated stanzas of debian/tests/control, by their Features field."""
    return {
        f"test-name=variant-{group.name}": templates.render(
            "tests.control",
            package=plan.package,
            group=group.name,
            architecture=" ".join(plan.splits[0].stanza.get("Architecture").split()),
            may_be_left_out=plan.targets is None,
        )
        for group in plan.groups
    }


def _exporting_cuid(symbols: str) -> list[str]:
    """The libraries whose symbols name one build's __hip_cuid_*."""
    sections = re.split(r"^(?=[\w+.-]+\.so)", symbols, flags=re.MULTILINE)
    return [
        s
        for text in sections
        if re.search(r"__hip_cuid_\w+@", text)
        for s in library.sonames_in(text)
    ]


def _inherited_overrides(tree: Tree, package: str) -> str:
    """The library's own overrides, for the variants that now hold its files."""
    source = control.read(tree)
    text = tree.read(source.helper_file(tree, package, "lintian-overrides")) or ""
    text = re.sub(rf"^{re.escape(package)}(?: binary)?:[ \t]*", "", text, flags=re.MULTILINE)
    text = re.sub(rf"^{re.escape(package)} (?=\[)", "", text, flags=re.MULTILINE)
    text = re.sub(r"(?<=[\[ ])usr/lib/python3/dist-packages/", "usr/lib/*/python3/", text)
    return re.sub(r"(?<=[\[ ])usr/lib/\w+-linux-\w+/", "usr/lib/*/", text).strip()


def _make_step(step: Step) -> dict[str, object]:
    """A step's recipe: each of the maintainer's calls, under the conditions that it has there."""
    command = f"$(debgen_build) {step.name} $(debgen_group)"
    recipe = []
    for call in step.calls:
        recipe += [directive.text for branch in call.line.branches for directive in branch]
        recipe += [f"\t{call.prefix}{command} {call.arguments}".rstrip()]
        recipe += ["endif"] * len(call.line.branches)
    if not recipe:
        recipe = ["\t:" if step.skipped else f"\t{command}"]
    elif step.calls[0].line.branches:
        # Without a command, make would hand the target to the catch-all rule.
        recipe.append("\t@:")
    return {"name": step.name, "settings": step.settings, "recipe": "\n".join(recipe)}


def _gpu_names(plan: Plan, group: Group) -> dict[str, str]:
    def names(processor: str) -> str:
        isas = [plan.archmap.isas[name] for name in plan.archmap.members(processor)]
        most = None if processor in group.isas else 2
        return ", ".join(name for isa in isas for name in (isa.products or isa.codenames)[:most])

    return {processor: without_substvars(names(processor)) for processor in group.processors}


def _settings(plan: Plan, builds: Builds, split: Split, makefile: str, templates: Templates) -> str:
    """The build scripts' data. As JSON, the maintainer's text needs no quoting for make."""
    depends = [clause.names for clause in relations.parse(split.stanza.get("Depends"))]
    text = templates.render(
        "metapackage.description", package=plan.package, example=plan.example_group
    )
    settings = {
        "comment": BANNER.removeprefix("# "),
        "source": plan.source,
        "package": plan.package,
        "soname": plan.config.soname,
        "variable": builds.variable.name,
        "variable_kind": "flags" if builds.variable.by_flags else "environment",
        "copied_commands": [" ".join(c.line.text.split()) for s in builds.steps for c in s.calls],
        "overrides": [re.sub(r"[ \t]", "", line) for line in _OVERRIDE.findall(makefile)],
        "other_groups_flags": builds.settings.other_groups_flags,
        "hooks": dict(builds.settings.hooks),
        "fat_targets": builds.settings.fat_targets,
        "allow_partial": builds.settings.allow_partial,
        "depends": sorted(names[0] for names in depends if len(names) == 1),
        "description": text.strip(),
        "groups": [{"name": g.name, "processors": _gpu_names(plan, g)} for g in plan.groups],
    }
    return json.dumps(settings, indent=1, ensure_ascii=False) + "\n"
