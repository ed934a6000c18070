"""debian/debgen.yaml. docs/config.md describes the format."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from debgen.base import textfile, yamlfile
from debgen.base.errors import UserError
from debgen.base.names import PACKAGE_NAME
from debgen.base.yamlfile import Node
from debgen.gpus import archmap as archmaps
from debgen.gpus.archmap import GROUP_NAME, ArchMap, Group
from debgen.packs.cutter import Settings
from debgen.source import control
from debgen.source.changelog import VERSION
from debgen.source.tree import Tree

PATH = "debian/debgen.yaml"
FORMAT = 2
PACKS, REBUILD = METHODS = ("packs", "rebuild")
SONAME = r"[A-Za-z0-9_][A-Za-z0-9_+.-]*\.so(?:\.[A-Za-z0-9_.]+)?"
KEYS = (
    "package", "soname", "split-version", "groups", "transitional", "archmap", "method", "packages",
    "upgrade-from", "compress", "keep-debug", "exclude", "on-demand", "near-gpus",
)  # fmt: skip
# Stored files may have these. They mean nothing now, and generate removes them.
REBUILD_KEYS = (
    "flags-variable", "targets-variable", "other-groups-flags", "hooks", "fat-targets",
    "allow-partial",
)  # fmt: skip
# Stands for a split version that was left empty. Every real one is higher, so generate corrects it.
NO_VERSION = "0~"

_METAPACKAGE = re.compile(r"^[^#\n]*\$\{debgen:Provides\}", re.MULTILINE)
_TRUE, _FALSE = ("true", "yes", "on"), ("false", "no", "off")


@dataclass(frozen=True)
class Config:
    is_rebuild: bool  # it was written for the rebuild method, and generate has yet to move it
    packages: Mapping[str, str]  # the packages to split, each with its first split version
    soname: str  # of the first package
    groups: tuple[str, ...]
    transitional: tuple[str, ...]
    upgrade_from: str  # REBUILD while machines may have that method's packages, PACKS after, or ""
    archmap: str
    packing: Settings  # for the add-on alone, like `exclude`
    exclude: tuple[str, ...]
    nodes: Mapping[str, Node]  # for the line of each key

    @property
    def package(self) -> str:
        """The first package to split."""
        return next(iter(self.packages), "")

    def node_of(self, package: str) -> Node:
        """Where a package is named."""
        nodes = self.nodes
        return nodes["packages"].mapping()[package] if "packages" in nodes else nodes["package"]


def read(tree: Tree) -> Config:
    if not tree.exists(PATH):
        tree.require(control.PATH)
        require_not_lost(tree)
        raise UserError("no such file", path=PATH, remedy='run "debgen init" first')
    return parse(tree.require(PATH))


def is_lost(tree: Tree) -> bool:
    """`git commit -a` takes the split stanzas of debian/control, and leaves this new file out."""
    return not tree.exists(PATH) and bool(_METAPACKAGE.search(tree.read(control.PATH) or ""))


def require_not_lost(tree: Tree) -> None:
    if is_lost(tree):
        raise UserError(
            f"no such file, but debgen has split {control.PATH}",
            path=PATH,
            remedy="restore it and add it to version control, or write it again with "
            "debgen init --package NAME",
        )


def parse(text: str) -> Config:
    # The tree lets bytes that are not UTF-8 pass, and this file may have none.
    root = yamlfile.parse(textfile.decode(text.encode(errors="surrogateescape"), PATH), PATH)
    root.check_format(FORMAT)
    nodes = root.fields(("format",), (*KEYS, *REBUILD_KEYS))

    def one(key: str, pattern: str, what: str) -> str:
        return nodes[key].text(pattern, what) if key in nodes else ""

    def many(key: str, pattern: str, what: str) -> tuple[str, ...]:
        return tuple(n.text(pattern, what) for n in nodes[key].items()) if key in nodes else ()

    def groups(key: str) -> tuple[str, ...]:
        return tuple(name.lower() for name in many(key, f"(?i){GROUP_NAME}", "a group like gfx10"))

    def choice(key: str, choices: tuple[str, ...], what: str, default: str) -> str:
        return nodes[key].choice(choices, what) if key in nodes else default

    def switch(key: str) -> bool | None:
        return choice(key, _TRUE + _FALSE, "value", "") in _TRUE if key in nodes else None

    return Config(
        # debgen 0.1 had one method, and did not name it.
        is_rebuild=choice("method", METHODS, "method", REBUILD) == REBUILD,
        packages=_packages(root),
        soname=one("soname", SONAME, "a name like libfoo.so.0"),
        groups=groups("groups"),
        transitional=groups("transitional"),
        upgrade_from=choice("upgrade-from", METHODS, "method", ""),
        archmap=one("archmap", r"debian/(?!.*\.\.)[^\0\n]+", "a path below debian/"),
        packing=Settings(
            compress=switch("compress") is not False,
            keep_debug=bool(switch("keep-debug")),
            on_demand=switch("on-demand"),
            near_gpus=switch("near-gpus"),
        ),
        exclude=many("exclude", r"[^\0\n]+", "part of a path, or a pattern with *"),
        nodes=nodes,
    )


def _packages(root: Node) -> dict[str, str]:
    """`package` with `split-version`, or `packages`, or neither."""
    nodes = root.mapping()
    a_name, a_version = "a package name like libfoo0, in lower case", "a Debian version like 1.0-2"
    single = nodes.get("package") or nodes.get("split-version")
    if single and "packages" in nodes:
        raise single.error(f'"{single.key}" does not go with "packages"', "remove it")
    if single:
        root.fields(("package", "split-version", "groups"), nodes)
        name = nodes["package"].text(PACKAGE_NAME, a_name)
        return {name: nodes["split-version"].text(VERSION, a_version)}
    packages = {}
    for name, node in nodes["packages"].mapping().items() if "packages" in nodes else ():
        if not re.fullmatch(PACKAGE_NAME, name):
            raise node.error(f"{name[:80]!r} is not valid for packages", f"write {a_name}")
        packages[name] = node.text(f"(?:{VERSION})?", a_version) or NO_VERSION
    if packages:
        root.fields(("groups",), nodes)
    return packages


def load_archmap(tree: Tree, config: Config, path: str | None) -> ArchMap:
    """The map given on the command line, or named in debgen.yaml, or built in."""
    return archmaps.load(path or (tree.root / config.archmap if config.archmap else None))


def listed_groups(config: Config, archmap: ArchMap) -> tuple[Group, ...]:
    """The groups that the file names. No two share an ISA."""
    if "groups" not in config.nodes:
        return ()
    groups: list[Group] = []
    for name, node in zip(config.groups, config.nodes["groups"].items(), strict=True):
        try:
            group = archmap.group(name)
        except UserError as error:
            raise error.at(node.path, node.line) from None
        for other in groups:
            if shared := [isa for isa in group.isas if isa in other.isas]:
                cause = f"{shared[0]} is in two groups, {other.name} and {name}"
                raise node.error(cause, "keep one of them")
        groups.append(group)
    if config.packages and not groups:
        raise config.nodes["groups"].error("no group is listed", "write groups: [gfx10, gfx11]")
    return tuple(groups)


def quote(text: str) -> str:
    """A YAML scalar that reads back as this text, in any YAML reader."""
    plain = re.fullmatch(r"(?:-D|[A-Za-z_]|\d[\w.+~]*-)[\w.+~=/-]*", text, re.ASCII)
    return text if plain else json.dumps(text, ensure_ascii=False)


def _entry(key: str) -> re.Pattern[str]:
    """Matches a top-level key, with all the lines of its value."""
    more_lines = r"(?:\n(?:#.*\n|\n)*[ \t\]}-].*)*"
    return re.compile(rf"""^["']?{key}["']?\s*:.*{more_lines}\n?""", re.MULTILINE)


def set_key(tree: Tree, key: str, value: str, comment: str = "") -> None:
    """Set one top-level key, and leave all else as it was. A new key gets the comment."""
    line = f"{key}: {value}\n"
    text, count = _entry(key).subn(lambda _: line, tree.require(PATH))
    above = f"# {comment}\n" if comment else ""
    tree.edit(PATH, text if count else f"{text.rstrip()}\n{above}{line}")


def set_list(tree: Tree, key: str, items: Iterable[str]) -> None:
    set_key(tree, key, f"[{', '.join(items)}]")


def remove_keys(tree: Tree, keys: Iterable[str]) -> None:
    for key in keys:
        tree.edit(PATH, _entry(key).sub("", tree.require(PATH)))


def set_package(tree: Tree, package: str, *, name: str = "", version: str = "") -> None:
    """Give a package another name or split version, in whichever form the file has it."""
    config = read(tree)
    if "packages" not in config.nodes:
        if name:
            set_key(tree, "package", name)
        if version:
            set_key(tree, "split-version", quote(version))
        return
    lines = tree.require(PATH).split("\n")
    index = config.node_of(package).line - 1
    entry = rf"""(?<![\w+.-])["']?{re.escape(package)}["']?\s*:(?:\s+[^\s,}}#]+)?"""
    new = f"{name or package}: {quote(version or config.packages[package])}"
    lines[index] = re.sub(entry, new, lines[index], count=1)
    tree.edit(PATH, "\n".join(lines))
