"""The commands that a build runs: those of debian/rules, and of the files that it reaches."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from debgen.base.errors import UserError
from debgen.source.rules import PATH, Line, MakeRule, Rules, mask
from debgen.source.tree import Tree

# What comes before a program's name in a line of shell, with any variables that are set for it.
COMMAND_START = r"(?:^|[;&|(`]|\b(?:then|do|else|env|exec)\s)\s*(?:\w+=\S*\s+)*"

_INTERPRETER = r"\b(?:(?:ba|da)?sh|perl|python3?)\s+"
_FILE = r"debian/[\w./+-]+"
_SCRIPT_CALL = re.compile(
    rf"""(?:{COMMAND_START}|{_INTERPRETER})(?:-\w+\s+)*["']?(?:\S*/)?({_FILE})"""
)
_SHELL_IN_MAKE = re.compile(r"\$[({]shell\s+(.*)[)}]|^\S+\s*!=\s*(.*)")
# The targets that dpkg-buildpackage or dh call.
_AUTOMATIC = re.compile(
    r"%|clean|(?:build|binary|install)(?:-arch|-indep)?|(?:override|execute)_.*"
)


class Command(NamedTuple):
    path: str
    line: int
    written: str
    text: str  # with make's variables expanded
    target: str = ""  # whose recipe it starts
    is_shell: bool = True  # or else a line of Perl, Python or the like


def automatic_commands(tree: Tree) -> list[Command]:
    """A target that only a person names is left out."""
    makefiles = _makefiles(tree)
    # They share variables and targets, so they are read as one.
    joined = Rules("\n".join(makefiles.values()))
    origins = []
    for path, text in makefiles.items():
        origins += [(path, number) for number in range(1, text.count("\n") + 2)]
    commands = []
    for line, text, target in _reached(joined):
        commands.append(Command(*origins[line.number - 1], line.text, text, target))

    seen = set(makefiles)
    for command in commands:  # The list grows, since a script may call another.
        for path in _SCRIPT_CALL.findall(command.text):
            if command.is_shell and path not in seen:
                seen.add(path)
                commands += _script(path, _maintainers_file(tree, path))
    return commands


def _makefiles(tree: Tree) -> dict[str, str]:
    """The text, by path, of debian/rules and of all that it includes from debian/."""
    texts, queue = {}, [PATH]
    for path in queue:
        if path not in texts:
            texts[path] = _maintainers_file(tree, path)
            for line in Rules(texts[path]).statements:
                if re.match(r"[-s]?include\s", line.text):
                    queue += re.findall(_FILE, line.text)
    return texts


def _maintainers_file(tree: Tree, path: str) -> str:
    """The text of a file that the maintainer wrote; else nothing."""
    if path.startswith("debian/debgen/") or ".." in path.split("/"):
        return ""
    try:
        return tree.read(path) or ""
    except (UserError, OSError):
        return ""  # A directory, or a binary.


def _script(path: str, text: str) -> Iterator[Command]:
    is_shell = path.endswith(".sh") or bool(re.match(r"#!.*\b(?:ba|da)?sh\b", text))
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line.startswith("#"):
            yield Command(path, number, line, line, is_shell=is_shell)


def _reached(rules: Rules) -> Iterator[tuple[Line, str, str]]:
    """Each line that runs, with its expanded command and the target whose recipe it starts."""
    for line in rules.statements:
        match = _SHELL_IN_MAKE.search(line.text)
        if match and not line.text.startswith("\t"):
            yield line, rules.expand(match[1] or match[2] or ""), ""
    by_target: dict[str, list[MakeRule]] = {}
    for rule in rules.rules:
        for target in rules.expand(" ".join(rule.targets)).split():
            by_target.setdefault(target, []).append(rule)
    queue = list(filter(_AUTOMATIC.fullmatch, by_target))
    for target in queue:
        for rule in by_target.pop(target, []):
            prerequisites = rule.line.text.partition(":")[2].partition(";")[0]
            queue += rules.expand(prerequisites).split()
            for line in rule.commands:
                text = rules.expand(line.text.replace("$@", target).replace("$(MAKE)", "make"))
                yield line, text.strip().lstrip("@+-"), target if line is rule.commands[0] else ""
                if re.search(r"\bmake\b|debian/rules\b", mask(text)):
                    queue += text.split()
