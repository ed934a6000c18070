"""Enough of make's syntax to read debian/rules without running it."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from debgen.base.errors import UserError

PATH = "debian/rules"
FIXED_LIST = "ROCM_TARGET_ARCH_FIXED"  # what rocm-target-arch prints, if it is set
UNKNOWN = "\0"  # stands for text that only a build can compute

_EXPANSION_LIMIT = 1 << 20
_DEPTH_LIMIT = 40
_ASSIGNMENT = re.compile(r"((?:(?:export|override)\s+)*)([^\s:#=+?!]+)\s*(:{1,3}=|[+?!]?=)\s*(.*)")
_DIRECTIVE = re.compile(r"(?:ifn?eq|ifn?def|else|endif)(?:[\s(]|$)")
_CLOSER = {"(": ")", "{": "}"}


@dataclass(frozen=True)
class Line:
    """A logical line: continuations joined, text[start:end] in the file."""

    text: str
    number: int
    start: int
    end: int
    is_conditional: bool = False


@dataclass
class Conditional:
    """An ifeq or its like."""

    opening: str
    branches: list[set[str]]  # for each, the variables that it always sets
    has_final_else: bool = False

    def always_sets(self) -> set[str]:
        """The variables that have a value after it, however the conditions turn out."""
        if self.has_final_else:
            return set.intersection(*self.branches)
        directive, *names = self.opening.split()
        # ifndef is the long form of ?=.
        return self.branches[0].intersection(names) if directive == "ifndef" else set()


@dataclass(frozen=True)
class Assignment:
    name: str
    operator: str
    value: str
    conditional: Conditional | None  # the outermost one around it

    @property
    def is_optional(self) -> bool:
        """Whether some builds pass by both it and every alternative to it."""
        return self.conditional is not None and self.name not in self.conditional.always_sets()


@dataclass(frozen=True)
class MakeRule:
    targets: tuple[str, ...]
    line: Line
    commands: list[Line] = field(default_factory=list)


class Rules:
    def __init__(self, text: str, rocm_target_arch: Sequence[str] | None = None) -> None:
        """`rocm_target_arch` is the list that this program would print, if that is known."""
        self.text = text
        self._rocm_target_arch = rocm_target_arch
        self.statements: list[Line] = []  # every line but blanks and comments
        self.assignments: dict[str, list[Assignment]] = {}
        self.exported: set[str] = set()
        self.rules: list[MakeRule] = []
        self._values: dict[str, str] = {}
        self._open: list[Conditional] = []  # while parsing, outermost first
        self._parse()

    def _parse(self) -> None:
        rule: MakeRule | None = None
        lines = _logical_lines(self.text)
        for line in lines:
            line = replace(line, is_conditional=bool(self._open))
            if rule and line.text.startswith("\t"):
                if line.text.strip() and not line.text.strip().startswith("#"):
                    rule.commands.append(line)
                    self.statements.append(line)
            elif text := _strip_comment(line.text).strip():
                self.statements.append(replace(line, text=text))
                if _DIRECTIVE.match(text):
                    self._add_directive(text)
                else:
                    rule = self._add_statement(_as_assignment(text, lines), line)

    def _add_directive(self, text: str) -> None:
        if text.startswith("if"):
            self._open.append(Conditional(text, [set()]))
        elif self._open and text.startswith("else"):
            self._open[-1].branches.append(set())
            self._open[-1].has_final_else = text == "else"
        elif self._open:
            closed = self._open.pop()
            if self._open:
                self._open[-1].branches[-1] |= closed.always_sets()

    def _add_statement(self, text: str, line: Line) -> MakeRule | None:
        """Take in a line that is no command or conditional. Returns the rule that it opens."""
        word, *arguments = text.split()
        if match := _ASSIGNMENT.fullmatch(text):
            prefix, name, operator, value = match.groups()
            if self._open:
                self._open[-1].branches[-1].add(name)
            assignment = Assignment(name, operator, value, next(iter(self._open), None))
            self.assignments.setdefault(name, []).append(assignment)
            if "export" in prefix:
                self.exported.add(name)
        elif word == "export":
            self.exported.update(arguments)
        elif ":" in mask(text):
            return self._add_rule(text, line)
        return None

    def _add_rule(self, text: str, line: Line) -> MakeRule | None:
        colon = mask(text).index(":")
        targets, rest = tuple(text[:colon].split()), text[colon:].lstrip(":").strip()
        if _ASSIGNMENT.fullmatch(rest):
            return None  # a variable for these targets alone
        rule = MakeRule(targets, line)
        if ";" in rest:
            rule.commands.append(replace(line, text=rest.partition(";")[2]))
        self.rules.append(rule)
        return rule

    def commands_around(self, program: str) -> list[Line]:
        """The commands that run before, in place of, and after one of dh's programs."""
        hook = re.compile(rf"(execute_before|override|execute_after)_{program}(-arch)?")
        hooks = [rule for rule in self.rules if any(map(hook.fullmatch, rule.targets))]
        return [line for rule in hooks for line in rule.commands]

    def line_of(self, word: str) -> int | None:
        """The first line outside comments that has this word."""
        pattern = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])", re.IGNORECASE)
        for line in self.statements:
            if match := pattern.search(self.text, line.start, line.end):
                return line.number + self.text.count("\n", line.start, match.start())
        return None

    def value(self, name: str, _depth: int = 0) -> str:
        """A variable's expansion, with the text of every conditional branch in it."""
        if name not in self._values:
            self._values[name] = value = ""  # which is what a variable that names itself gets
            for assignment in self.assignments.get(name, ()):
                if assignment.operator == "?=" and value:
                    continue
                is_command = assignment.operator == "!="
                text = f"$(shell {assignment.value})" if is_command else assignment.value
                new = self.expand(text, _depth + 1)
                adds = assignment.operator == "+=" or assignment.conditional
                self._values[name] = value = f"{value} {new}".strip() if adds else new
        return self._values[name] if name in self.assignments else UNKNOWN

    def expand(self, text: str, _depth: int = 0) -> str:
        """Expand variables, $(subst) and $(strip). Other functions give UNKNOWN."""
        parts, position, size = [], 0, 0
        for start, end in _references(text):
            inner = text[start + 2 : end - 1]
            if _depth > _DEPTH_LIMIT or size > _EXPANSION_LIMIT:
                remedy = "simplify the variables that hold the configure flags"
                raise UserError("a variable expands too deep or too far", path=PATH, remedy=remedy)
            parts += [text[position:start].replace("$$", "$"), self._call(inner, _depth + 1)]
            position, size = end, size + len(parts[-1])
        return "".join(parts) + text[position:].replace("$$", "$")

    def _call(self, inner: str, depth: int) -> str:
        function, _, argument = inner.partition(" ")
        if not argument:
            return self.value(inner, depth)
        commas = [match.start() for match in re.finditer(",", mask(argument, quotes=False))]
        if function == "strip":
            return " ".join(self.expand(argument, depth).split())
        if function == "subst" and len(commas) >= 2:
            old = self.expand(argument[: commas[0]], depth)
            new = self.expand(argument[commas[0] + 1 : commas[1]], depth)
            text = self.expand(argument[commas[1] + 1 :], depth)
            # The usual $(space) is built from an undefined $(empty).
            old = old.replace(UNKNOWN, "") or " "
            return text.replace(old, new) if len(text) * len(new) < _EXPANSION_LIMIT else UNKNOWN
        if function == "shell" and "rocm-target-arch" in argument and "|" not in argument:
            if FIXED_LIST in self.exported and _certain(self.assignments.get(FIXED_LIST, [])):
                return ";".join(self.value(FIXED_LIST, depth).split())
            if self._rocm_target_arch is not None:
                return ";".join(self._rocm_target_arch)
        return UNKNOWN

    def without_optional_assignments(self) -> "Rules":
        """The same file, less the assignments that some builds pass by."""
        view = copy.copy(self)
        view.assignments = {name: _certain(each) for name, each in self.assignments.items()}
        view._values = {}
        return view


def _certain(assignments: list[Assignment]) -> list[Assignment]:
    return [assignment for assignment in assignments if not assignment.is_optional]


def _as_assignment(text: str, following: Iterator[Line]) -> str:
    """A define block as one assignment, with its body taken from the lines that follow."""
    define = re.match(r"((?:(?:export|override)\s+)*)define\s+([^\s:=+?]+)", text)
    if not define:
        return text
    body = []
    while (line := next(following, None)) and line.text.strip() != "endef":
        body.append(line.text)
    return f"{define[1]}{define[2]} = {' '.join(body)}"


def _logical_lines(text: str) -> Iterator[Line]:
    number = 1
    for match in re.finditer(r"^(?:.*\\\n)*.*", text, re.MULTILINE):
        first, *continued = match[0].split("\\\n")
        joined = " ".join([first.rstrip(), *map(str.strip, continued)])
        yield Line(joined, number, match.start(), match.end())
        number += match[0].count("\n") + 1


def _references(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the outermost $(...) and ${...}."""
    opener, depth, start = "", 0, 0
    for match in re.finditer(r"\$\$|\$?[({]|[)}]", text):
        token = match[0]
        if not depth and token in ("$(", "${"):
            opener, depth, start = token[1], 1, match.start()
        elif depth and token[-1] == opener:
            depth += 1
        elif depth and token == _CLOSER[opener]:
            depth -= 1
            if not depth:
                yield start, match.end()


def mask(text: str, *, quotes: bool = True) -> str:
    """The text at its full length, with references, quoted text and escapes blanked to `_`."""
    parts, position = [], 0
    for start, end in _references(text):
        parts += [text[position:start], "_" * (end - start)]
        position = end
    text = "".join(parts) + text[position:]
    if quotes:
        text = re.sub(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""", lambda m: "_" * len(m[0]), text)
    return text


def _strip_comment(text: str) -> str:
    comment = re.search(r"(?<!\\)#", mask(text, quotes=False)) if "#" in text else None
    return text[: comment.start()] if comment else text
