"""The overrides themselves."""

from debgen.base.errors import suggest
from debgen.check import lintian
from debgen.check.overrides import Overrides
from debgen.check.rule import Hit, Hits, reject_faq, rule


@rule(
    "bad-override", "error", Overrides, f"{reject_faq('Lintian')}, by analogy",
    fix="Write `[PACKAGE: ]TAG [PATTERN]`, with the reason in a `#` comment above it.",
)  # fmt: skip
def bad_override(overrides: Overrides) -> Hits:
    """An override has no reason, or names no tag. It has no effect: the next maintainer and the
    reviewers must be able to see why a finding does not matter."""
    for entry in overrides.entries:
        if entry.tag not in overrides.known and not entry.tag.startswith(lintian.PREFIX):
            hint = suggest(entry.tag, overrides.known, "--list-tags shows them all")
            yield Hit(entry.place, f'no tag "{entry.tag}"; {hint}')
        elif not entry.reason:
            yield Hit(entry.place, f"{entry.tag} needs a comment that gives the reason")


@rule(
    "unused-override", "info", Overrides, "lintian's tag of the same name",
    fix="Remove it, unless it is for packages that were not checked this time.",
)  # fmt: skip
def unused_override(overrides: Overrides) -> Hits:
    """The rule ran in full and found nothing that this override matches. Left in place, it would
    hide the next real finding."""
    return (Hit(entry.place, f"nothing matches {entry.tag}") for entry in overrides.unused)
