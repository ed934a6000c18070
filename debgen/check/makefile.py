"""What the rules ask of debian/rules, for any packaging: ISA lists, and what a build runs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from debgen.base.errors import UserError
from debgen.source.isa_lists import list_texts, words_in
from debgen.source.rules import PATH, Line, MakeRule, Rules, mask
from debgen.source.tree import Tree

_TARGET = r"gfx\d[\w:+-]*"
_AUTOMATIC = re.compile(
    r"%|clean|(?:build|binary|install)(?:-arch|-indep)?|(?:override|execute)_.*"
)
_COMPUTED_LIST = re.compile(r"\$[({]shell\s+rocm-target-arch\b[^)}\n]*;[^)}\n]*[)}]")
_SCRIPT = re.compile(
    r"""(?:^|[;&|(`]|\b(?:then|do|else|env|exec|(?:ba|da)?sh|perl|python3?)\s)\s*"""
    r"""(?:(?:-\w+|\w+=\S*)\s+)*["']?(?:\S*/)?(debian/[\w./+-]+)"""
)


class Command(NamedTuple):
    path: str
    line: int
    written: str
    text: str  # with make's variables expanded
    target: str = ""  # whose recipe it starts
    shell: bool = True  # or else a line of Perl, Python or the like


def compiled_together(rules: Rules) -> Iterator[tuple[str, ...]]:
    """Targets that certainly reach one compiler call. Blanks may part two branches of an ifeq."""
    return (words_in(run) for text in list_texts(rules) for run in text.split())


def unconditional(rules: Rules, word: str) -> Iterator[int]:
    """The numbers of the lines that have this word outside every conditional and function."""
    for line in rules.statements:
        text = mask(line.text, quotes=False)
        has_condition = line.is_conditional or re.search(r"!=|\bif(?:n?eq)?\b|\|\|", text)
        if not has_condition and re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text):
            # A statement may be continued over several lines.
            yield line.number + rules.text[line.start :].partition(word)[0].count("\n")


def unquoted_lists(rules: Rules) -> Iterator[tuple[int, str]]:
    """The line and start of each list that the shell would cut at a semicolon."""
    computed = "gfx0;gfx0"
    probe = Rules(_COMPUTED_LIST.sub(computed, rules.text))
    for line in (line for rule in probe.rules for line in rule.commands):
        pattern = rf"({_TARGET});\s*{_TARGET}"
        if match := re.search(pattern, mask(probe.expand(line.text))):
            written = (s for s in probe.statements if match[0] in mask(s.text))
            origin = next(written, line)
            offset = max(probe.text.find(match[0], origin.start, origin.end), origin.start)
            shown = "the output of rocm-target-arch" if match[0] == computed else f"{match[0]}..."
            yield origin.number + probe.text.count("\n", origin.start, offset), shown


def automatic_commands(rules: Rules, tree: Tree) -> Iterator[Command]:
    """What a build runs unasked, also in the makefiles and scripts of debian/ that it reaches.
    A target that only a person names is left out."""
    starts, text, makefiles = {PATH: 0}, "", [(PATH, rules)]
    for path, makefile in makefiles:
        starts[path], text = text.count("\n"), f"{text}{makefile.text}\n\n"
        for line in (s for s in makefile.statements if re.match(r"[-s]?include\s", s.text)):
            for name in re.findall(r"debian/[\w./+-]+", line.text):
                if name not in starts and (included := _maintainers(tree, name)):
                    starts[name] = 0
                    makefiles.append((name, Rules(included)))
    seen = set(starts)
    for line, command, target in _reached(Rules(text) if makefiles[1:] else rules):
        path = next(name for name in reversed(starts) if starts[name] < line.number)
        queue = [Command(path, line.number - starts[path], line.text, command, target)]
        for caller in queue:
            yield caller
            for name in _SCRIPT.findall(caller.text) if caller.shell else ():
                if name not in seen:
                    seen.add(name)
                    queue += _script(name, _maintainers(tree, name))


def _maintainers(tree: Tree, path: str) -> str:
    """The text of a file that the maintainer wrote; else nothing."""
    if path.startswith("debian/debgen/") or ".." in path.split("/"):
        return ""
    try:
        return tree.read(path) or ""
    except (UserError, OSError):
        return ""  # A directory, or a binary.


def _script(path: str, text: str) -> Iterator[Command]:
    shell = path.endswith(".sh") or bool(re.match(r"#!.*\b(?:ba|da)?sh\b", text))
    for number, line in enumerate((line.strip() for line in text.split("\n")), 1):
        if not line.startswith("#"):
            yield Command(path, number, line, line, shell=shell)


def _reached(rules: Rules) -> Iterator[tuple[Line, str, str]]:
    for line in rules.statements:
        if line.text.startswith("\t"):
            continue
        if match := re.search(r"\$[({]shell\s+(.*)[)}]|^\S+\s*!=\s*(.*)", line.text):
            yield line, rules.expand(match[1] or match[2] or ""), ""
    by_target: dict[str, list[MakeRule]] = {}
    for rule in rules.rules:
        for target in rules.expand(" ".join(rule.targets)).split():
            by_target.setdefault(target, []).append(rule)
    queue = [target for target in by_target if _AUTOMATIC.fullmatch(target)]
    seen = set(queue)
    while queue:
        target = queue.pop()
        for rule in by_target[target]:
            called = rules.expand(rule.line.text.partition(":")[2].partition(";")[0]).split()
            for line in rule.commands:
                text = rules.expand(line.text.replace("$@", target).replace("$(MAKE)", "make"))
                yield line, text.strip().lstrip("@+-"), target if line is rule.commands[0] else ""
                if re.search(r"\bmake\b|debian/rules\b", mask(text)):
                    called += text.split()
            fresh = (by_target.keys() & called) - seen
            queue += sorted(fresh)
            seen |= fresh
