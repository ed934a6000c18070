"""One list of GPUs from several tools' listings of the same machine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu, isa_name
from debgen.gpus.names import Names
from debgen.gpus.reports.device import Listing, disguise, identify


@dataclass(frozen=True)
class _Card:
    gpu: Gpu
    sure: bool  # an override cannot have changed its ISA
    suspect: bool = False  # it may be another listing's card, under an override


def merge(names: Names, listings: Iterable[Listing], overrides: set[str]) -> list[Gpu]:
    """`overrides` are the values of HSA_OVERRIDE_GFX_VERSION that the text mentions."""
    archmap = names.archmap
    forced = {isa_name(*map(int, version.split("."))) for version in overrides}
    usual = {isa.override for isa in archmap.isas.values() if isa.override}

    def trust(cards: list[_Card]) -> tuple[bool, bool, bool]:
        doubtful = {card.gpu.isa for card in cards if not card.sure}
        return bool(doubtful), bool(doubtful & forced), bool(doubtful & usual)

    views = [_cards(names, listing) for listing in listings]
    # An override that shows on one GPU has changed the others too.
    forced.update(card.gpu.shown_as for cards in views for card in cards if card.gpu.shown_as)
    merged: list[_Card] = []
    for cards in sorted(views, key=trust):
        _add(archmap, merged, cards, forced)
    return [
        disguise(card.gpu, card.gpu.isa)
        if card.gpu.isa and not card.sure and (card.suspect or card.gpu.isa in forced)
        else card.gpu
        for card in merged
    ]


def _cards(names: Names, listing: Listing) -> list[_Card]:
    """A device whose PCI function is not 0 is a partition of the card before it."""
    cards: list[_Card] = []
    for listed in listing:
        gpu, sure = identify(names, listed)
        last = cards[-1].gpu if cards else None
        if last and gpu.address and _slot(gpu) == _slot(last) and gpu.address[-1] != "0":
            whole = replace(last, simds=last.simds + gpu.simds, indexes=last.indexes + gpu.indexes)
            cards[-1] = replace(cards[-1], gpu=whole)
        else:
            cards.append(_Card(gpu, sure))
    return cards


def _slot(gpu: Gpu) -> str | None:
    """Bus and device. rocminfo does not give the domain."""
    return gpu.address[-7:-2] if gpu.address else None


def _add(archmap: ArchMap, merged: list[_Card], cards: list[_Card], forced: set[str]) -> None:
    """Pair each card with one that an earlier listing showed, by the best evidence, or add it."""
    sure_isas = {card.gpu.isa for card in merged if card.sure}
    shipped = {isa for suite in archmap.suites.values() for isa in suite.targets}

    def same_slot(old: _Card, new: _Card) -> bool:
        compatible = old.gpu.isa == new.gpu.isa or not (old.gpu.isa and new.gpu.isa and new.sure)
        return _slot(old.gpu) is not None and _slot(old.gpu) == _slot(new.gpu) and compatible

    def same_kind(old: _Card, new: _Card) -> bool:
        a, b = old.gpu, new.gpu
        if a.pci_id and b.pci_id:
            return a.pci_id == b.pci_id
        if a.isa and b.isa:
            one, other = archmap.isas[a.isa], archmap.isas[b.isa]
            return (one.revision_of or one.name) == (other.revision_of or other.name)
        return a.isa in b.candidates or b.isa in a.candidates or a.name == b.name

    def disguised(old: _Card, new: _Card) -> bool:
        name = new.gpu.isa or new.gpu.shown_as
        if new.sure or not name or not old.gpu.isa or old.gpu.vfio:
            return False
        real, shown = archmap.isas[old.gpu.isa], archmap.isas[name]
        # People pose as a relative that libraries have code for.
        kin = archmap.group_of(real.name) == archmap.group_of(name)
        tempting = kin and (name in shipped or _is_first_stepping(archmap, name))
        return (
            shown.name in forced
            or shown.name in (real.override, *real.misreported)
            or (old.sure and (shown.name in sure_isas or tempting))
        )

    def nameless(old: _Card, new: _Card) -> bool:
        """One of the two is known only as, say, "AMD Radeon Graphics"."""
        return any(
            g.unknown and not (g.pci_id or g.candidates or g.address or "gfx" in g.name)
            for g in (old.gpu, new.gpu)
        )

    free = list(range(len(merged)))
    rules: tuple[Callable[[_Card, _Card], bool], ...] = (same_slot, same_kind, disguised, nameless)
    for rule in rules:
        left = []
        for card in cards:
            place = next((place for place in free if rule(merged[place], card)), None)
            if place is None:
                left.append(card)
            else:
                free.remove(place)
                merged[place] = _combine(archmap, merged[place], card)
        cards = left
    # Each listing has a card that the other lacks: two cards, or one under a careless override.
    missed = any(
        card.sure and not card.gpu.vfio and archmap.group_of(card.gpu.isa or "")
        for card in (merged[place] for place in free)
    )
    merged.extend(
        replace(card, suspect=missed and _is_first_stepping(archmap, card.gpu.isa))
        for card in cards
    )


def _is_first_stepping(archmap: ArchMap, isa: str | None) -> bool:
    """As the overrides that people copy from one another are: 9.0.0, 10.3.0, 11.0.0."""
    return isa is not None and archmap.isas[isa].version[2] == 0


def _combine(archmap: ArchMap, old: _Card, new: _Card) -> _Card:
    """The earlier card, with what only the later one knows."""
    early = new.gpu.isa and old.gpu.isa and archmap.isas[new.gpu.isa].revision_of == old.gpu.isa
    if early or (old.gpu.unknown and not new.gpu.unknown):
        old, new = new, old
    a, b = old.gpu, new.gpu
    shown_as = None
    if a.isa and b.isa and not new.sure and not early:
        shown_as = None if b.isa in (a.isa, *archmap.isas[a.isa].misreported) else b.isa
    gpu = replace(
        a,
        name=b.name if a.isa == b.isa and "Radeon" in b.name and "[" not in b.name else a.name,
        integrated=a.integrated or (b.integrated and a.isa == b.isa),
        pci_id=a.pci_id or b.pci_id,
        address=a.address or b.address,
        simds=a.simds or b.simds,
        indexes=a.indexes or b.indexes,
        driver=a.driver or b.driver,
        shown_as=a.shown_as or b.shown_as or shown_as,
    )
    return _Card(gpu, old.sure or (new.sure and a.isa == b.isa), old.suspect)
