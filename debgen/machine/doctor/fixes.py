"""A fix: one command, or else words that say what to do."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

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
    """Each command once, with the arguments of all."""
    arguments: dict[Fix, list[str]] = {}
    for fix in fixes:
        arguments.setdefault(replace(fix, arguments=()), []).extend(fix.arguments)
    return [replace(fix, arguments=unique(words)) for fix, words in arguments.items()]


def install(packages: Iterable[str]) -> Fix:
    return Fix("sudo apt install", unique(packages))


def reinstall(packages: Iterable[str]) -> Fix:
    return Fix("sudo apt install --reinstall", unique(packages))


def setup_for(
    archmap: ArchMap, settings: SetupSettings, gpus: Sequence[Target], *, detected: bool
) -> Fix:
    """The `debgen setup` that keeps these GPUs' code. With `detected`, it finds them by itself."""
    if detected or settings.all_gpus:
        left_out = any(gpu.processor in settings.ignored for gpu in gpus)
        return Fix("sudo debgen setup --detected" if left_out else "sudo debgen setup")
    # --gpu replaces setup's list, so it has to name what is kept today as well.
    in_groups = {isa for name in settings.groups for isa in archmap.group(name).isas}
    kept = [*settings.gpus, *(str(gpu) for gpu in gpus if gpu.processor not in in_groups)]
    words = ["--gpu", ",".join(unique(kept))] if kept else []
    for group in settings.groups:
        words += ["--group", group]
    return Fix(f"sudo debgen setup {shlex.join(words)}")
