"""How debian/rules passes the ISA list, and what the other groups' builds must repeat."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from debgen.base.errors import UserError
from debgen.source.isa_lists import LIST_VARIABLE, Variable, flags, lists_in_flags
from debgen.source.rules import FIXED_LIST, PATH, Line, Rules, mask

STEPS = ("configure", "build", "install")
_CLIENT_FLAG = re.compile(
    r"-D(\w*BUILD_(?:CLIENTS\w*|TESTS?|TESTING|BENCHMARKS?|SAMPLES?|EXAMPLES?))(?::BOOL)?="
    r"(?i:ON|TRUE|YES|1)"
)
# What may follow a command and still leave it plain: a semicolon, a comment, or both.
_IDLE_END = re.compile(r"(?:\s*;)?(?:(?<=[\s;])\s*#.*|\s+#.*|\s*)\Z", re.DOTALL)


@dataclass(frozen=True)
class DhCall:
    """A plain `[NAME=value...] dh_auto_STEP [arguments]` in an override, in make's syntax."""

    prefix: str
    arguments: str
    line: Line


@dataclass(frozen=True)
class Step:
    """One step of another group's build. It has no `calls` where rules leaves the step to dh."""

    name: str
    skipped: bool
    calls: tuple[DhCall, ...]
    settings: tuple[str, ...]


def client_flags(rules: Rules) -> list[str]:
    """Flags that switch off the tests and benchmarks that the maintainer switches on."""
    arguments = " ".join(call.arguments for call in _calls_with_a_list(rules))
    matches = map(_CLIENT_FLAG.fullmatch, flags(rules, arguments))
    return list(dict.fromkeys(f"-D{match[1]}=OFF" for match in matches if match))


def _command(line: Line) -> str:
    return _without_idle_end(line.text).strip().lstrip("@+-").strip()


def _without_idle_end(command: str) -> str:
    end = _IDLE_END.search(mask(command))
    return command[: end.start()] if end else command


def _plain_calls(rules: Rules, step: str) -> tuple[DhCall, ...]:
    """The override's dh_auto_STEP calls, if a build runs at most one, with no shell syntax."""
    program = f"dh_auto_{step}"
    rule = rules.hook(f"override_{program}")
    lines = [line for line in rule.commands if program in mask(_command(line))] if rule else []
    plain = rf"((?:env\s+)?(?:\w+=[^\s;&|]*\s+)*){program}(\s[^;&|<>]*)?"
    calls = []
    for line in lines:
        text = _command(line)
        if not (match := re.fullmatch(plain, mask(text))):
            return ()
        calls.append(
            DhCall(text[: match.end(1)], text[match.end(1) + len(program) :].strip(), line)
        )
    return tuple(calls) if all(_exclusive(*pair) for pair in pairwise(lines)) else ()


def _exclusive(one: Line, other: Line) -> bool:
    """Whether two commands are in different branches of one conditional."""
    pairs = zip(one.branches, other.branches, strict=False)
    return any(a[0] == b[0] and len(a) != len(b) for a, b in pairs)


def _calls_with_a_list(rules: Rules) -> list[DhCall]:
    return [
        call for call in _plain_calls(rules, "configure") if lists_in_flags(rules, call.arguments)
    ]


def find_variable(rules: Rules, name: str | None = None) -> tuple[Variable, tuple[str, str] | None]:
    """Find the variable, and the edit (old text, new text) if inline flags must move into it."""
    require_dh(rules)
    if name:
        return Variable(name, by_flags=False), None
    if calls := _calls_with_a_list(rules):
        holders = [
            name
            for name in re.findall(r"(?<!\S)\$[({](\w+)[)}](?!\S)", calls[0].arguments)
            if lists_in_flags(rules, f"$({name})")
        ]
        if len(holders) == 1 and _comes_last(rules, calls[0], holders[0]):
            return Variable(holders[0], by_flags=True), None
        if len(calls) > 1:
            raise UserError(
                "a second dh_auto_configure has an ISA list of its own",
                path=PATH,
                line=calls[1].line.number,
                remedy="put the list in one variable, such as CMAKE_FLAGS, and pass that to each",
            )
        return _hoist(rules, calls[0])
    found = [
        name
        for name in sorted(rules.exported & rules.assignments.keys())
        if name != FIXED_LIST
        and (LIST_VARIABLE.fullmatch(name) or re.match(r"gfx\d", rules.value(name)))
    ]
    if len(found) == 1:
        return Variable(found[0], by_flags=False), None
    if found:
        raise UserError(
            f"the ISA list could be in {' or '.join(found)}",
            path=PATH,
            line=rules.line_of(found[0]),
            remedy="name one with --targets-variable",
        )
    raise _unwired(rules)


def _unwired(rules: Rules) -> UserError:
    """Why no ISA list was found."""
    override = rules.hook("override_dh_auto_configure")
    line = override.line.number if override else rules.line_of("dh")
    flag = 'pass -DGPU_TARGETS="gfx900;gfx1030", in quotes, to dh_auto_configure'
    export = "export the list in a variable of its own and name that with --targets-variable"
    signs = r"(?i)gfx\d|rocm-target-arch|(GPU|HIP|ROCM)_?(TARGET|ARCH)"
    if not any(re.search(signs, statement.text) for statement in rules.statements):
        remedy = f"a library with no GPU code of its own needs no split; if it has some, {flag}"
        return UserError("no ISA list is given here", path=PATH, line=line, remedy=remedy)
    cause = "cannot see how the ISA list reaches the build"
    remedy = f"{flag} in override_dh_auto_configure, or {export}"
    if override and not _plain_calls(rules, "configure"):
        cause += ", since this is not one plain dh_auto_configure call"
        remedy = f"make it one, or {export}; then give one group's commands with --hook"
    return UserError(cause, path=PATH, line=line, remedy=remedy)


def require_dh(rules: Rules) -> None:
    commands = (_command(line) for rule in rules.rules for line in rule.commands)
    if not any(re.search(r"(?:^|\s)dh\s", command) for command in commands):
        remedy = 'debgen attaches to dh hooks, so convert it to "dh $@"'
        raise UserError("this does not use the dh sequencer", path=PATH, line=1, remedy=remedy)


def _comes_last(rules: Rules, call: DhCall, name: str) -> bool:
    """Whether the call passes the variable, and no ISA list after it."""
    parts = re.split(rf"\$[({{]{re.escape(name)}[)}}]", call.arguments)
    return len(parts) == 2 and not lists_in_flags(rules, parts[1])


def _hoist(rules: Rules, call: DhCall) -> tuple[Variable, tuple[str, str]]:
    rule = rules.hook("override_dh_auto_configure")
    assert rule is not None
    command = _without_idle_end(rules.text[call.line.start : call.line.end])
    separator = re.search(r"(?<=\s)--(?=\s|\\\n)", command)
    if separator is None or call.line.start == rule.line.start:
        remedy = 'put "dh_auto_configure -- FLAGS" on a line of its own'
        raise UserError("cannot move these flags", path=PATH, line=call.line.number, remedy=remedy)
    name = "CMAKE_FLAGS"
    while name in rules.text:
        name = f"ALL_{name}"
    moved = command[separator.end() :].replace("#", r"\#")
    # Comments above the rule describe it, so the variable goes above them.
    start = rule.line.start
    while (
        start and rules.text[(above := rules.text.rfind("\n", 0, start - 1) + 1)] == "#" and above
    ):
        start = above
    head = rules.text[start : call.line.start + separator.end()]
    edit = (rules.text[start : call.line.start] + command, f"{name} ={moved}\n\n{head} $({name})")
    return Variable(name, by_flags=True), edit


def steps(rules: Rules, variable: Variable, hooks: Collection[str]) -> tuple[Step, ...]:
    """What to repeat for the other groups. `hooks` names the steps that debgen.yaml supplies."""
    require_dh(rules)
    if not variable.by_flags and variable.name not in rules.exported:
        line = rules.line_of(variable.name)
        raise UserError(
            f"{variable.name} is not exported", path=PATH, line=line, remedy="export it"
        )
    result = []
    for name in STEPS:
        rule, calls = rules.hook(f"override_dh_auto_{name}"), _plain_calls(rules, name)
        idle = rule is not None and all(_command(c) in (":", "true") for c in rule.commands)
        if rule and not (calls or idle or name in hooks):
            raise UserError(
                f"cannot repeat {rule.targets[0]} for the other GPU groups",
                path=PATH,
                line=rule.line.number,
                remedy=f"make it one plain dh_auto_{name} call, or give the command for one group "
                f"as hooks: {name}: in debian/debgen.yaml (debgen init --hook {name}=COMMAND)",
            )
        needs_variable = name == "configure" and variable.by_flags and name not in hooks
        listing = _calls_with_a_list(rules) if needs_variable else []
        stray = [call for call in listing if not _comes_last(rules, call, variable.name)]
        if needs_variable and (stray or not listing):
            raise UserError(
                f"dh_auto_configure must get $({variable.name}), and no ISA list after it",
                path=PATH,
                line=(stray or calls)[0].line.number if calls else rules.line_of(variable.name),
                remedy=f"write: dh_auto_configure -- $({variable.name})",
            )
        settings = rules.settings.get(rule.targets[0], ()) if rule else ()
        skipped = idle and name not in hooks
        result.append(Step(name, skipped, () if name in hooks else calls, tuple(settings)))
    return tuple(result)


def first_group_only(rules: Rules, variable: Variable, hooks: Collection[str]) -> list[Line]:
    """Commands around configure and build that touch a tree which only the first group uses."""
    named = re.findall(r"(?<!\S)(?:--builddirectory[= ]|-B ?)([^\s;]+)", rules.text)
    directories = "|".join(["obj-", *(rf"(?<![\w-]){re.escape(n)}(?![\w-])" for n in set(named))])
    return [
        line
        for step in ("configure", "build")
        if step not in hooks
        for line in rules.commands_around(f"dh_auto_{step}")
        if f"dh_auto_{step}" not in line.text
        and _command(line) not in (":", "true")
        and (
            not variable.by_flags
            or re.search(directories, f"{line.text} {rules.expand(line.text)}")
        )
    ]


def frozen_copies(rules: Rules, variable: Variable) -> list[Line]:
    """The `:=` assignments that hand the whole list on to a group's build."""
    if variable.by_flags:
        return []
    calls = [call for step in STEPS for call in _plain_calls(rules, step)]
    pending = [*rules.exported, *(n for call in calls for n in _names_in(call.line.text))]
    seen, lines = {variable.name}, []
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        for assignment in rules.assignments.get(name, ()):
            pending += (names := _names_in(assignment.value))
            if assignment.operator[0] in ":!" and variable.name in names:
                lines.append(assignment.line)
    return lines


def _names_in(text: str) -> list[str]:
    return re.findall(r"\$[({](\w+)[)}:]", text)
