"""A fix: one command, or else words that say what to do."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from debgen.base.wording import unique
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.machine.setuprecord import SetupSettings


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
    return Fix("sudo apt install", unique(packages))


def reinstall(packages: Iterable[str]) -> Fix:
    return Fix("sudo apt install --reinstall", unique(packages))


def setup_for(archmap: ArchMap, settings: SetupSettings, gpus: Iterable[Target]) -> Fix:
    """`--gpu` replaces setup's list, so it has to name what is kept today as well."""
    in_groups = {isa for name in settings.groups for isa in archmap.group(name).isas}
    kept = [*settings.gpus, *(str(gpu) for gpu in gpus if gpu.processor not in in_groups)]
    words = ["--gpu", ",".join(unique(kept))] if kept else []
    for group in settings.groups:
        words += ["--group", group]
    return Fix(f"sudo debgen setup {shlex.join(words)}")
