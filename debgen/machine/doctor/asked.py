"""The GPUs that are asked about, and what the runtime takes each one for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from debgen.formats.target_id import Target
from debgen.gpus import override
from debgen.gpus.archmap import OVERRIDE, ArchMap, Suite
from debgen.gpus.gpu import Gpu


@dataclass(frozen=True)
class AskedGpu:
    """A kind of GPU that is asked about."""

    title: str  # as the user named it, or else its ISA
    target: Target  # what it is, whatever an override makes it pass for
    cards: tuple[Gpu, ...] = ()  # if it is in this machine; one that was named is a node type
    group: str | None = None  # if it is asked about only as one of that group

    def __str__(self) -> str:
        isa = self.target.processor
        return self.title if isa in self.title else f"{self.title} ({isa})"

    def forced_isa(
        self, archmap: ArchMap, suite: Suite | None, environment: Mapping[str, str]
    ) -> str | None:
        """For a GPU that was only named, this shell's override counts if it is the map's."""
        if self.cards:
            return override.forced_isa(archmap, self.cards[0], suite, environment)
        forced = override.isa_of_value(archmap, environment.get(OVERRIDE, ""))
        isa = archmap.isas.get(self.target.processor)
        return forced if isa and forced == isa.override else None

    def as_seen(
        self, archmap: ArchMap, suite: Suite | None, environment: Mapping[str, str]
    ) -> Target:
        """What the runtime takes it for. xnack belongs to the process, so it is never left open."""
        name = self.forced_isa(archmap, suite, environment) or self.target.processor
        isa = archmap.isas.get(name)
        if isa is None:
            return self.target
        settings = {"xnack": environment.get("HSA_XNACK") == "1", **dict(self.target.features)}
        return Target(name, tuple(sorted(s for s in settings.items() if s[0] in isa.features)))


def of_cards(
    archmap: ArchMap, cards: Iterable[Gpu], environment: Mapping[str, str]
) -> list[AskedGpu]:
    """Cards of one ISA are asked about together, unless only some have an override."""
    alike: dict[tuple[Target, str | None], list[Gpu]] = {}
    for card in cards:
        if card.target:
            forced = override.forced_isa(archmap, card, None, environment)
            alike.setdefault((card.target, forced), []).append(card)
    return [AskedGpu(key[0].processor, key[0], tuple(same)) for key, same in alike.items()]
