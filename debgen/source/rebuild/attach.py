"""The rebuild method's changes to the maintainer's files."""

import re

from debgen.base import names
from debgen.source import changelog, control, rules
from debgen.source.isa_lists import Variable
from debgen.source.plan import Plan
from debgen.source.rebuild import wiring
from debgen.source.state import Edit
from debgen.source.templates import Templates
from debgen.source.tree import Tree

COPYRIGHT = "debian/copyright"
_CLIENT_PROGRAM = re.compile(r"(?<![a-z])(test|bench|sample|example|client)", re.IGNORECASE)


def find_variable(tree: Tree, name: str | None = None) -> tuple[Variable, list[Edit]]:
    """The variable that holds the ISA list. Flags that are written inline move into a new one."""
    text = tree.require(rules.PATH)
    variable, hoisted = wiring.find_variable(rules.Rules(text), name)
    if not hoisted:
        return variable, []
    tree.edit(rules.PATH, text.replace(*hoisted, 1))
    return variable, [Edit(rules.PATH, *hoisted)]


def other_groups_flags(tree: Tree, package: str, variable: Variable) -> list[str]:
    """Flags that spare the later groups the test programs, unless those are what is split."""
    installed = [words[0] for words in control.read(tree).install_lines(tree, package)]
    holds_clients = names.is_companion(package) or any(map(_CLIENT_PROGRAM.search, installed))
    if holds_clients or not variable.by_flags:
        return []
    return wiring.client_flags(rules.Rules(tree.require(rules.PATH)))


def attach(tree: Tree) -> list[Edit]:
    """Include the fragment last: it redefines the maintainer's variable."""
    text = tree.require(rules.PATH)
    parsed = rules.Rules(text)
    includes = parsed.fragment_includes
    if includes == parsed.statements[-1:]:
        return []
    for line in reversed(includes):
        text = text[: line.start] + text[line.end + 1 :]
    addition = f"\n{rules.INCLUDE}\n" if text.endswith("\n") else f"\n\n{rules.INCLUDE}"
    tree.edit(rules.PATH, text + addition)
    return [Edit(rules.PATH, "", addition)]


def is_attached(tree: Tree) -> bool:
    return tree.is_text(rules.PATH) and any(map(_is_include, tree.require(rules.PATH).split("\n")))


def detach(tree: Tree) -> None:
    if is_attached(tree):
        lines = tree.require(rules.PATH).split("\n")
        tree.edit(rules.PATH, "\n".join(line for line in lines if not _is_include(line)))


def _is_include(line: str) -> bool:
    return line.split()[:2] == rules.INCLUDE.split()


def add_news(tree: Tree, plan: Plan, templates: Templates) -> list[Edit]:
    """Tell those who upgrade that a process can now use the GPUs of one group only."""
    entries = changelog.read(tree)
    if not changelog.last_release(entries):
        return []
    package = plan.package
    news = templates.render("NEWS", package=package, example=plan.example_group, entry=entries[0])
    own = f"debian/{package}.NEWS"
    path = "debian/NEWS" if tree.exists("debian/NEWS") and not tree.exists(own) else own
    old = tree.read(path) or ""
    addition = f"{news}\n" if old else news
    tree.edit(path, addition + old)
    return [Edit(path, "", addition, package)]


def add_copyright(tree: Tree, templates: Templates) -> list[Edit]:
    """A paragraph for the copied scripts."""
    text = tree.read(COPYRIGHT) or ""
    if not re.match(r"Format:", text, re.IGNORECASE) or "debian/debgen/" in text:
        return []
    known = re.search(r"\n\nLicense: *(Expat|MIT) *\n", text)
    paragraph = templates.render("copyright", licence=known[1] if known else "")
    addition = f"\n{paragraph}" if text.endswith("\n") else f"\n\n{paragraph}"
    tree.edit(COPYRIGHT, text + addition)
    return [Edit(COPYRIGHT, "", addition)]
