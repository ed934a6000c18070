"""The version of a converted package: above its original, and below Debian's next."""

from debgen.base import names


def converted(original: str, revision: int) -> str:
    """`revision` counts from 1, and rises when the same original is converted anew.

    The mark begins with "a~". dpkg sorts letters before punctuation, so that is below all that a
    later upload may append: +b1, +deb13u1, .1, build1, ubuntu0.1, and even a plain "a".
    """
    if "-" not in original:
        original += "-0"  # To dpkg, no revision is the same as this one.
    elif not original[-1].isdigit():
        original += "0"  # Likewise. Without it, 1.0-1+b would end up above 1.0-1+b1.
    return f"{original}{names.CONVERTED_MARK}{revision}"
