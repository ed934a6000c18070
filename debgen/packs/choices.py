"""The four things that a maintainer can do about a package's size, and which one to take."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from debgen.base.wording import amount
from debgen.formats.model import Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Suite
from debgen.packs.summary import (
    WORTH_A_CHANGE,
    Summary,
    Usage,
    compression_obstacle,
    nothing_to_do,
    summarise,
)

# From the least work to the most.
TITLES = {
    "leave": "as it is",
    "compress": "--offload-compress",
    "packs": "packs in one package",
    "packs-split": "packs split by group",
}


@dataclass(frozen=True)
class PackagingChoice:
    name: str  # a key of TITLES
    default_size: int  # what a user who just runs `apt install` gets
    group_sizes: Mapping[str, int] = field(default_factory=dict)  # of a split, with one group
    obstacle: str | None = None  # why it is not recommended, whatever it saves

    @property
    def means_new(self) -> bool:
        """Whether it adds binary packages, which the archive's reviewers must accept."""
        return self.name == "packs-split"

    @property
    def one_gpu_size(self) -> int:
        """What a machine with one GPU needs, on average over the groups."""
        sizes = self.group_sizes.values()
        return sum(sizes) // len(sizes) if sizes else self.default_size


@dataclass(frozen=True)
class Recommendation:
    name: str  # a key of TITLES
    reason: str


def forecast(
    archmap: ArchMap, summary: Summary, suite: Suite | None = None
) -> list[PackagingChoice]:
    """All four, or none if there is no GPU code or it is in packs already."""
    if nothing_to_do(summary):
        return []

    def total(size_of: Callable[[Usage], int], targets: Iterable[Target]) -> int:
        return sum(size_of(summary.targets[target]) for target in targets)

    compressed = summary.size - total(lambda u: u.plain - u.compressed, summary.targets)
    packs = summary.size - summary.saved_by_packs
    # What cannot be cut, and what has no group, goes to -common, which every machine installs.
    own = {g: total(lambda u: u.in_group, targets) for g, targets in summary.groups.items()}
    common = packs - sum(own.values())

    unpackable = None if summary.saved_by_packs else "no linked file has GPU code"
    unsplittable = None if len(summary.groups) > 1 else "the code is not for several groups"
    return [
        PackagingChoice("leave", summary.size),
        PackagingChoice("compress", compressed, obstacle=compression_obstacle(archmap, suite)),
        PackagingChoice("packs", packs, obstacle=unpackable),
        PackagingChoice(
            "packs-split", packs, {g: common + size for g, size in own.items()}, unsplittable
        ),
    ]


def recommend(summary: Summary, choices: Sequence[PackagingChoice]) -> Recommendation:
    """The least work that leaves a machine with one GPU within 100 MiB of the best there is."""
    if reason := nothing_to_do(summary):
        return Recommendation("leave", reason)
    possible = [choice for choice in choices if not choice.obstacle]
    if summary.near_link_limit and len(possible) > 1:
        possible = [choice for choice in possible if choice.name != "leave"]
    least = min(choice.one_gpu_size for choice in possible)
    good_enough = [choice for choice in possible if choice.one_gpu_size - least < WORTH_A_CHANGE]
    chosen = good_enough[0]
    reason = _reason(summary, chosen, chosen.one_gpu_size - least)
    if summary.near_link_limit and chosen.name != "leave":
        reason += "; as it is, the library is near the link limit"
    return Recommendation(chosen.name, reason)


def _reason(summary: Summary, chosen: PackagingChoice, more: int) -> str:
    """`more` is what the smallest choice would save beyond the chosen one."""
    if chosen.name == "leave":
        return f"no choice would save more than {amount(more)}" if more else "nothing would shrink"
    everyone = summary.size - chosen.default_size
    if chosen.means_new:
        saving = f"a machine with one GPU saves about {amount(summary.size - chosen.one_gpu_size)}"
        return f"{saving}, and the default install is {amount(everyone)} smaller"
    rest = f"; a split would save only {amount(more)} more" if more else ""
    return f"every user saves about {amount(everyone)}, with no new package{rest}"


def split_advice(archmap: ArchMap, members: Sequence[Member]) -> str | None:
    """For `debgen init`, from the built package: what to do if this split does not pay.

    Read the members with Scan(measure=True).
    """
    summary = summarise(archmap, members)
    choices = forecast(archmap, summary)
    best = recommend(summary, choices)
    if best.name == "packs-split":
        return None
    if not choices and (summary.cut or summary.unopened):
        return None  # The sizes that it had before cannot be told.
    title = "leaving it alone" if best.name == "leave" else TITLES[best.name]
    return f"`debgen inspect` recommends {title}: {best.reason}."


def split_advice_by_size(installed_size: int, group_count: int) -> str | None:
    """The same from apt's Installed-Size, in bytes. That settles it only for a small package."""
    most = installed_size - installed_size // max(group_count, 1)
    if most >= WORTH_A_CHANGE:
        return None
    return (
        f"A split does not pay: the package has {amount(installed_size)}, so even if all of that "
        f"is GPU code, the average group saves at most {amount(most)}."
    )
