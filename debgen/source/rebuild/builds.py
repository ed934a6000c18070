"""The groups that the rebuild method builds, and what each build repeats of debian/rules."""

from dataclasses import dataclass

from debgen.base.errors import UserError
from debgen.gpus.archmap import ArchMap, Group
from debgen.source import config as configs
from debgen.source import isa_lists, rules
from debgen.source.config import Config
from debgen.source.isa_lists import Variable
from debgen.source.rebuild import pitfalls, wiring
from debgen.source.rebuild.settings import RebuildSettings
from debgen.source.rules import Rules
from debgen.source.tree import Tree


@dataclass(frozen=True)
class Builds:
    settings: RebuildSettings
    variable: Variable
    groups: tuple[Group, ...]  # in build order
    targets: tuple[str, ...] | None  # None if only a build can compute the ISA list
    steps: tuple[wiring.Step, ...]
    warnings: tuple[UserError, ...]


def read(tree: Tree, config: Config, archmap: ArchMap, makefile: Rules) -> Builds:
    settings, variable = config.rebuild, config.variable
    if settings is None or variable is None:
        raise config.nodes["method"].error("no variable is named", "run debgen generate")
    _require_own_overrides(tree, makefile)
    targets = isa_lists.in_variable(makefile, variable)
    groups = configs.listed_groups(config, archmap)
    if targets == ():
        line = makefile.line_of(variable.name)
        raise UserError("the ISA list is empty", path=rules.PATH, line=line, remedy="add an ISA")
    if targets:
        used = {_group_for(text, archmap, makefile, groups).name for text in targets}
        groups = tuple(group for group in groups if group.name in used)
    steps = wiring.steps(makefile, variable, settings.hooks)
    warnings = (
        *pitfalls.in_rules(makefile, config.package, variable, settings),
        *pitfalls.in_helper_files(tree, config.package, variable),
    )
    return Builds(settings, variable, groups, targets, steps, warnings)


def _require_own_overrides(tree: Tree, makefile: Rules) -> None:
    """The other groups repeat the overrides in debian/rules, and would miss any elsewhere."""
    for path in makefile.included:
        included = Rules(tree.read(path) or "")
        for step in wiring.STEPS:
            if rule := included.hook(f"override_dh_auto_{step}"):
                raise UserError(
                    f"cannot repeat {rule.targets[0]} for the other GPU groups from this file",
                    path=path,
                    line=rule.line.number,
                    remedy=f"move it to {rules.PATH}",
                )


def _group_for(text: str, archmap: ArchMap, makefile: Rules, among: tuple[Group, ...]) -> Group:
    """The group that builds one target of the ISA list."""
    try:
        processor = archmap.target(text).processor
        if text != text.lower():
            raise UserError(f'hipcc does not know "{text}"', remedy="write it in lower case")
        if group := archmap.group_of(processor, among):
            return group
        home = archmap.group_of(processor)
        add = f'add {home.name} to "groups" in {configs.PATH}' if home else "put it in the map"
        raise UserError(f"{text} is in no group of this package", remedy=f"remove it, or {add}")
    except UserError as error:
        raise error.at(rules.PATH, makefile.line_of(text)) from None
