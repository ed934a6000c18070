"""A fix: one command, or else words that say what to do."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Fix:
    command: str
    arguments: tuple[str, ...] = ()  # fixes with the same command add these up
    remark: str = ""
    is_command: bool = True

    def __str__(self) -> str:
        remark = f"  # {self.remark}" if self.remark else ""
        return " ".join([self.command, *map(shlex.quote, self.arguments)]) + remark


def in_words(text: str) -> Fix:
    """For what no command can do, such as finding the place that a file was copied from."""
    return Fix(text, is_command=False)


def merged(fixes: Iterable[Fix]) -> list[Fix]:
    arguments: dict[tuple[str, str, bool], dict[str, None]] = {}
    for fix in fixes:
        key = fix.command, fix.remark, fix.is_command
        arguments.setdefault(key, {}).update(dict.fromkeys(fix.arguments))
    return [
        Fix(command, tuple(words), remark, is_command)
        for (command, remark, is_command), words in arguments.items()
    ]


def install(packages: Iterable[str]) -> Fix:
    return Fix("sudo apt install", tuple(dict.fromkeys(packages)))


def reinstall(packages: Iterable[str]) -> Fix:
    return Fix("sudo apt install --reinstall", tuple(dict.fromkeys(packages)))
