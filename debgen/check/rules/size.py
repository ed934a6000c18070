"""Whether a library is too large, and whether its split pays."""

from debgen.base.wording import amount
from debgen.check.build import Build
from debgen.check.package import Package
from debgen.check.rule import Hit, Hits, Skip, reject_faq, rule
from debgen.gpus.archmap import ArchMap
from debgen.packs import choices, summary


@rule(
    "near-link-limit", "warning", Build, "the 32-bit relocations of the default code model",
    fix="Use packs. `dh_debgen`(1) gives the one line for `debian/rules` with which any amount of "
    "GPU code links.",
)  # fmt: skip
def near_link_limit(build: Build) -> Hits:
    """A library or program that spans 2 GiB does not link. This one is within a tenth of that, so
    one more ISA or a new upstream release may not build."""
    for package, member in build.files:
        elf = member.elf
        if elf and elf.span >= summary.NEAR_LINK_LIMIT:
            yield Hit(package.at(member), f"it spans {amount(elf.span)} of 2,048 MiB")


def _gpu_bytes(archmap: ArchMap, package: Package) -> int:
    usages = summary.summarise(archmap, package.members).targets.values()
    return sum(usage.stored for usage in usages)


@rule(
    "split-saves-little", "info", Build, reject_faq("Package split"),
    fix="Consider packs with no group packages, which need no new names: `debgen revert`, and then "
    "`debgen init --no-groups`.",
)  # fmt: skip
def split_saves_little(build: Build) -> Hits:
    """The average group is less than 100 MiB smaller than the unsplit library would be. NEW
    rejects splits that add packages for little gain."""
    for split in (split for split in build.splits if not split.first.is_converted):
        if split.lacks_groups:
            yield split.skip
            continue
        sizes = [_gpu_bytes(build.archmap, part.package) for part in split.group_packages]
        saving = sum(sizes) - sum(sizes) // len(sizes) if sizes else 0
        if saving < summary.WORTH_A_CHANGE:
            yield Hit(split.first.place(), f"the average group saves {amount(saving)}")


@rule(
    "could-be-smaller", "info", Build, reject_faq("Package split"),
    fix="`debgen inspect` compares the choices. `debgen init` adopts packs.",
)  # fmt: skip
def could_be_smaller(build: Build) -> Hits:
    """Much of this unsplit package is uncompressed GPU code, or code for GPUs that a given machine
    does not have. The remedy that is named would save at least 100 MiB."""
    if build.splits:
        return
    try:
        suite = build.suite
    except Skip:
        suite = None  # Then only what works on every suite is advised.
    for package in build.packages:
        sizes = summary.summarise(build.archmap, package.members)
        best = choices.recommend(sizes, choices.forecast(build.archmap, sizes, suite))
        if best.name != "leave":
            yield Hit(package.place(), f"{choices.TITLES[best.name]}: {best.reason}")
