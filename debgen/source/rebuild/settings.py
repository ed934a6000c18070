"""The keys of debian/debgen.yaml that only the rebuild method reads."""

from collections.abc import Mapping
from dataclasses import dataclass

from debgen.base.yamlfile import Node
from debgen.source.isa_lists import Variable
from debgen.source.rebuild.wiring import STEPS

KEYS = (
    "flags-variable", "targets-variable", "other-groups-flags", "hooks", "fat-targets",
    "allow-partial",
)  # fmt: skip
HOOKS = (*STEPS, "fixup")
VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"


@dataclass(frozen=True)
class RebuildSettings:
    variable: Variable | None  # None in a source that has just left packs; generate finds it
    other_groups_flags: tuple[str, ...]
    hooks: Mapping[str, str]
    fat_targets: tuple[str, ...]
    allow_partial: tuple[str, ...]


def parse(root: Node) -> RebuildSettings:
    nodes = root.mapping()

    def many(key: str, pattern: str, what: str) -> tuple[str, ...]:
        return tuple(n.text(pattern, what) for n in nodes[key].items()) if key in nodes else ()

    hooks = nodes["hooks"].fields((), HOOKS) if "hooks" in nodes else {}
    return RebuildSettings(
        variable=_variable(root),
        other_groups_flags=many("other-groups-flags", r"[^\0\n]+", "one flag for each item"),
        hooks={step: node.text(r"[^\0]+", "a shell command") for step, node in hooks.items()},
        fat_targets=many("fat-targets", r"[\w.+-]+", "a CMake target's name"),
        allow_partial=many("allow-partial", r"[^\0\n]+", "a path, with * as a wildcard"),
    )


def _variable(root: Node) -> Variable | None:
    nodes = root.mapping()
    flags, environment = nodes.get("flags-variable"), nodes.get("targets-variable")
    if flags and not environment:
        return Variable(flags.text(VARIABLE, "a make variable's name"), by_flags=True)
    if environment and not flags:
        name = environment.text(VARIABLE, "an environment variable's name")
        return Variable(name, by_flags=False)
    if environment or "method" not in nodes:
        raise (environment or root).error(
            'exactly one of "flags-variable" and "targets-variable" is needed',
            "name the variable in debian/rules that holds the ISA list",
        )
    return None
