"""The one answer to "does this GPU have all that it needs", for every command that asks.

    answer(archmap, units(archmap, members, suite), gpu, suite) -> Answer

`requirements` says what is needed, and `ArchMap.fit` judges each piece of code.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from debgen.formats.target_id import BUNDLE_FORMATS, Target
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.needs.requirements import Defect, Unit


class Coverage(NamedTuple):
    fit: Fit  # that of the worst bundle
    missing: int  # bundles with no code
    uses: frozenset[Target]
    needs: tuple[tuple[str, bool], ...]  # feature settings without which some bundle has no code


class Gap(NamedTuple):
    """A file or directory that lacks something for one GPU."""

    path: str
    missing: int  # of `bundles`; a directory counts as one
    bundles: int
    targets: tuple[Target, ...]  # what it has code for
    cause: str
    defects: tuple[Defect, ...]  # what is meant for this GPU, but does not count


class Answer(NamedTuple):
    """Whether one GPU can load everything: it can if `fit` is true."""

    gpu: Target
    fit: Fit
    uses: tuple[Target, ...]
    gaps: tuple[Gap, ...]
    advice: tuple[str, ...]
    needs: tuple[tuple[str, bool], ...] = ()  # the features that `gpu` leaves open, and must have

    @property
    def needs_xnack(self) -> bool:
        """Whether the code loads only with HSA_XNACK=1, which is not the default."""
        return ("xnack", True) in self.needs


def answer(
    archmap: ArchMap, needed: Sequence[Unit], gpu: Target, suite: Suite | None = None
) -> Answer:
    """Under the suite's runtime, or else under upstream's rules."""
    if not needed:
        return Answer(gpu, Fit.NO, (), (), ("there is no AMD GPU code here",))
    if suite and gpu.processor not in suite.loads:
        return Answer(gpu, Fit.NO, (), (), (f"{suite.name}'s HIP runtime ignores this GPU",))
    # One process has one setting of xnack and sramecc, so the units are judged together.
    whole = Unit("", tuple(choice for unit in needed for choice in unit.choices))
    found = cover(archmap, whole, gpu, suite)
    if found.fit:
        condition = (f"only with {setting(found.needs)}",) if found.needs else ()
        uses = tuple(in_order(archmap, found.uses))
        return Answer(gpu, found.fit, uses, (), condition, found.needs)

    gaps = tuple(gap for unit in needed if (gap := _gap(archmap, unit, gpu, suite)))
    advice = []
    if suite:
        formats = {name for unit in needed for name in unit.formats if name in BUNDLE_FORMATS}
        for name in sorted(formats.difference(suite.bundles)):
            advice.append(f"{suite.name}'s runtime cannot read {name} bundles")
    near, how = near_cover(archmap, whole, gpu)
    if how:
        advice.append(f"it can use the {listed(archmap, near.uses)} code {how}")
    elif near.fit and suite:
        advice.append(f"{suite.name}'s runtime cannot load {listed(archmap, near.uses)}")
    elif not gaps:
        advice.append("the files need opposite xnack or sramecc settings")
    return Answer(gpu, Fit.NO, (), gaps, tuple(advice))


def _gap(archmap: ArchMap, unit: Unit, gpu: Target, suite: Suite | None) -> Gap | None:
    missing = cover(archmap, unit, gpu, suite).missing
    if not missing:
        return None
    bundles = len(unit.choices)
    # A directory's first choice is its code. An index alone is nothing to speak of.
    targets = tuple(in_order(archmap, unit.choices[0] if unit.kinds else unit.targets))
    defects = tuple(defect for defect in unit.defects if archmap.fit(defect.target, gpu, suite))
    if defects:
        cause = _first_defect(unit, defects)
    elif unit.kinds and archmap.best_fit(targets, gpu, suite):
        cause = _lacking_kinds(archmap, unit, gpu, suite)
    elif missing < bundles and not unit.kinds:
        cause = f"{missing} of {bundles} bundles have no code for it"
    elif targets:
        cause = f"has code only for {listed(archmap, targets)}"
    else:
        cause = "has no code that can load"
    if unit.kinds:
        missing = bundles = 1
    return Gap(unit.path, missing, bundles, targets, cause, defects)


def _first_defect(unit: Unit, defects: Sequence[Defect]) -> str:
    first = defects[0]
    name = "" if first.path == unit.path else f"{first.path.rpartition('/')[2]}: "
    more = f" (and {len(defects) - 1} more)" if len(defects) > 1 else ""
    return f"{name}{first.cause}{more}"


def _lacking_kinds(archmap: ArchMap, unit: Unit, gpu: Target, suite: Suite | None) -> str:
    lacking = [
        kind
        for kind, choice in zip(unit.kinds, unit.choices, strict=True)
        if not archmap.best_fit(choice, gpu, suite)
    ]
    if not lacking:
        return "its files need opposite xnack or sramecc settings"
    return f"has no {' and no '.join(lacking)} for it"


def states(archmap: ArchMap, gpu: Target) -> list[Target]:
    """The GPU under every setting of the features that `gpu` leaves open."""
    isa, given = archmap.isas.get(gpu.processor), dict(gpu.features)
    settings = [
        [(name, on) for on in ([given[name]] if name in given else [False, True])]
        for name in sorted(isa.features if isa else given)
    ]
    return [Target(gpu.processor, features) for features in product(*settings)]


def cover(
    archmap: ArchMap, unit: Unit, gpu: Target, suite: Suite | None = None, *, override: bool = False
) -> Coverage:
    def under(state: Target) -> Coverage:
        worst, missing, uses = Fit.EXACT, 0, set[Target]()
        for choice, count in Counter(unit.choices).items():
            fits = {code: archmap.fit(code, state, suite, override=override) for code in choice}
            best = max(fits.values(), default=Fit.NO)
            worst, missing = min(worst, best), missing + (0 if best else count)
            uses.update(code for code, fit in fits.items() if best and fit == best)
        return Coverage(worst, missing, frozenset(uses), state.features)

    results = [under(state) for state in states(archmap, gpu)]
    working = [result for result in results if result.fit]
    if not working:
        return min(results, key=lambda result: result.missing)._replace(needs=())
    always = set.intersection(*(set(result.needs) for result in working)) - set(gpu.features)
    uses = frozenset().union(*(result.uses for result in working))
    return Coverage(max(result.fit for result in working), 0, uses, tuple(sorted(always)))


def near_cover(archmap: ArchMap, unit: Unit, gpu: Target) -> tuple[Coverage, str]:
    """The best that any runtime does, and in words what that takes beyond upstream's rules."""
    plain = cover(archmap, unit, gpu)
    if plain.fit:
        return plain, ""
    found, ways = plain, []
    for suite in archmap.suites.values():
        if (result := cover(archmap, unit, gpu, suite)).fit:
            found = result
            ways.append(f"on {suite.name}")
    if (result := cover(archmap, unit, gpu, override=True)).fit:
        found = found if ways else result
        ways.append(f"with {archmap.override_setting(gpu.processor)}")
    return found, ", or ".join(ways)


def in_order(archmap: ArchMap, targets: Iterable[Target]) -> list[Target]:
    """As the map lists them, which is by age; names sort gfx1030 before gfx803."""
    order = {name: index for index, name in enumerate([*archmap.isas, *archmap.generics])}
    return sorted(targets, key=lambda target: (order.get(target.processor, len(order)), target))


def listed(archmap: ArchMap, targets: Iterable[Target]) -> str:
    return ", ".join(map(str, in_order(archmap, targets)))


def setting(needs: Sequence[tuple[str, bool]]) -> str:
    """What the user must arrange for code that names a feature."""
    return " and ".join(
        f"HSA_XNACK={on:d}" if name == "xnack" else f"{name} {'on' if on else 'off'}"
        for name, on in needs
    )
