"""The one answer to "does this GPU have all that it needs", for every command that asks.

    answer(archmap, units(archmap, members, suite), gpu, suite) -> Answer

`requirements` says what is needed, and `ArchMap.fit` judges each piece of code.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from debgen.formats.target_id import BUNDLE_FORMATS, Target
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.needs.unit import Defect, Unit, states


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
    ways: tuple[str, ...] = ()  # the part of `advice` that says how it could run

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
    needed = [unit for unit in needed if _is_expected(archmap, unit, gpu, suite)] or needed
    found = cover(archmap, needed, gpu, suite)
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
    near, how = near_cover(archmap, needed, gpu)
    ways = []
    if how:
        if packing_would_serve(archmap, needed, gpu, suite):
            how += ", or with no variable once the library is packed"
        ways.append(f"it can use the {listed(archmap, near.uses)} code {how}")
    elif near.fit and suite:
        advice.append(f"{suite.name}'s runtime cannot load {listed(archmap, near.uses)}")
    elif not gaps:
        advice.append("the files need opposite xnack or sramecc settings")
    return Answer(gpu, Fit.NO, (), gaps, (*advice, *ways), ways=tuple(ways))


def as_if_packed(needed: Sequence[Unit], gpu: Target) -> list[Unit]:
    """The units as they will serve this GPU once their libraries are packed."""
    near = frozenset([gpu.processor])
    return [unit._replace(near=near) if unit.near_once_packed else unit for unit in needed]


def packing_would_serve(
    archmap: ArchMap, needed: Sequence[Unit], gpu: Target, suite: Suite | None
) -> bool:
    """Whether a GPU that lacks code would get its neighbour's from the loader."""
    return cover(archmap, as_if_packed(needed, gpu), gpu, suite).fit is Fit.NEAR


def defects_for(archmap: ArchMap, unit: Unit, gpu: Target, suite: Suite | None) -> list[Defect]:
    """Those that concern this GPU, and each only once, though it holds in several settings."""
    near = gpu.processor in unit.near
    found = {}
    for defect in unit.defects:
        if defect.target is None or archmap.fit(defect.target, gpu, suite, near=near):
            found[defect.path, defect.cause] = defect
    return list(found.values())


def _is_expected(archmap: ArchMap, unit: Unit, gpu: Target, suite: Suite | None) -> bool:
    """An optional unit counts only for a GPU that it was built for."""
    if not unit.optional or archmap.best_fit(unit.targets, gpu, suite):
        return True
    return bool(defects_for(archmap, unit, gpu, suite))


def _gap(archmap: ArchMap, unit: Unit, gpu: Target, suite: Suite | None) -> Gap | None:
    missing = cover(archmap, [unit], gpu, suite).missing
    if not missing:
        return None
    bundles = len(unit.choices)
    targets = tuple(in_order(archmap, unit.targets))
    defects = tuple(defects_for(archmap, unit, gpu, suite))
    if defects:
        cause = first_defect(unit, defects)
    elif missing < bundles:
        cause = f"{missing} of {bundles} bundles have no code for it"
    elif targets:
        cause = f"has code only for {listed(archmap, targets)}"
    else:
        cause = "has no code that can load"
    return Gap(unit.path, missing, bundles, targets, cause, defects)


def first_defect(unit: Unit, defects: Sequence[Defect]) -> str:
    """The first cause, with its file's name relative to the unit, and a count of the others."""
    first = defects[0]
    is_the_unit = first.path.rstrip("/") == unit.path.rstrip("/")
    name = "" if is_the_unit else f"{first.path.removeprefix(unit.path.partition('*')[0])}: "
    more = f" (and {len(defects) - 1} more)" if len(defects) > 1 else ""
    return f"{name}{first.cause}{more}"


def cover(
    archmap: ArchMap,
    needed: Sequence[Unit],
    gpu: Target,
    suite: Suite | None = None,
    *,
    override: bool = False,
) -> Coverage:
    """One process has one setting of xnack and sramecc, so the units are judged together."""
    choices: Counter[tuple[frozenset[Target], bool]] = Counter()
    for unit in needed:
        choices.update((choice, gpu.processor in unit.near) for choice in unit.choices)

    def under(state: Target) -> Coverage:
        worst, missing, uses = Fit.EXACT, 0, set[Target]()
        for (choice, near), count in choices.items():
            fits = {c: archmap.fit(c, state, suite, override=override, near=near) for c in choice}
            best = max(fits.values(), default=Fit.NO)
            worst = min(worst, best)
            if best:
                uses.update(code for code, fit in fits.items() if fit == best)
            else:
                missing += count
        return Coverage(worst, missing, frozenset(uses), state.features)

    results = [under(state) for state in states(archmap, gpu)]
    working = [result for result in results if result.fit]
    if not working:
        return min(results, key=lambda result: result.missing)._replace(needs=())
    # A setting is needed if every state that works has it, and the GPU does not fix it.
    always = set.intersection(*(set(result.needs) for result in working)) - set(gpu.features)
    uses = frozenset().union(*(result.uses for result in working))
    return Coverage(max(result.fit for result in working), 0, uses, tuple(sorted(always)))


def near_cover(archmap: ArchMap, needed: Sequence[Unit], gpu: Target) -> tuple[Coverage, str]:
    """The best that any runtime does, and in words what that takes beyond upstream's rules."""
    plain = cover(archmap, needed, gpu)
    if plain.fit:
        return plain, ""
    found, ways = plain, []
    for suite in archmap.suites.values():
        if (result := cover(archmap, needed, gpu, suite)).fit:
            found = result
            ways.append(f"on {suite.name}")
    if (result := cover(archmap, needed, gpu, override=True)).fit:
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
