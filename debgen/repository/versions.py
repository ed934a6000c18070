"""The version of a converted package: above its original, and below Debian's next."""

import re

# dpkg sorts letters before punctuation, so "a" is below all that a later upload may append: +b1,
# +deb13u1, .1, build1, ubuntu0.1. The tilde keeps it below a plain "a" too.
_MARK = "a~packs"


def converted(original: str, revision: int) -> str:
    """`revision` counts from 1, and rises when the same original is converted anew."""
    if "-" not in original:
        original += "-0"  # To dpkg, no revision is the same as this one.
    elif not original[-1].isdigit():
        original += "0"  # Likewise. Without it, 1.0-1+b would end up above 1.0-1+b1.
    return f"{original}{_MARK}{revision}"


def is_converted(version: str) -> bool:
    return re.search(rf"{_MARK}\d+$", version) is not None
