"""Target IDs: LLVM's names for the GPUs that code is compiled for."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from debgen.base.errors import UserError

FEATURES = ("sramecc", "xnack")
BUNDLE_FORMATS = ("plain", "compressed-1", "compressed-2", "compressed-3")
ISA_NAME = r"gfx[1-9][0-9]?[0-9a-f]{2}"
GENERIC_NAME = r"gfx[0-9]+(?:-[0-9]+)?-generic"


@dataclass(frozen=True, order=True)
class Target:
    """A target ID such as `gfx90a:sramecc+:xnack-`. A feature that is not named means "any"."""

    processor: str
    features: tuple[tuple[str, bool], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Target":
        """Check the syntax only; ArchMap.target() checks the meaning too."""
        processor, *settings = text.strip().lower().split(":")
        features = {setting[:-1]: setting.endswith("+") for setting in settings}
        if (
            not re.fullmatch(r"gfx[0-9a-z-]+", processor)
            or len(features) != len(settings)
            or not all(s[:-1] in FEATURES and s[-1] in "+-" for s in settings)
        ):
            raise UserError(
                f"{text[:80]!r} is not a GPU target",
                remedy="write one like gfx1030, gfx90a:xnack- or gfx11-generic",
            )
        return cls(processor, tuple(sorted(features.items())))

    def __str__(self) -> str:
        return self.processor + "".join(f":{n}{'+' if on else '-'}" for n, on in self.features)


def parse_targets(words: Iterable[str]) -> tuple[Target, ...]:
    """The target IDs among the words, each once. Others, such as amdgcnspirv, name no GPU."""
    targets = []
    for word in words:
        with suppress(UserError):
            targets.append(Target.parse(word))
    return tuple(dict.fromkeys(targets))


class Processor(Protocol):
    @property
    def mach(self) -> int | None:
        """Its number in the flags of a code object's ELF header."""


class ListedLibrary(Protocol):
    @property
    def on_demand(self) -> bool:
        """Whether its packs are unpacked bundle by bundle, which makes them a little larger."""


class KnownProcessors(Protocol):
    """The little that the readers need of the architecture map, which satisfies this."""

    @property
    def isas(self) -> Mapping[str, Processor]: ...

    @property
    def generics(self) -> Mapping[str, Processor]: ...

    def library(self, soname: str | None) -> ListedLibrary: ...
