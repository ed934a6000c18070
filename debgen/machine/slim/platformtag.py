"""Keep a wheel's platform tag true: with the loader in it, it needs glibc 2.17."""

import re

# manylinux1 and manylinux2010 are older names for glibc 2.5 and 2.12.
_TOO_OLD = re.compile(r"manylinux(?:1|2010|_2_[0-9]|_2_1[0-6])_(?=x86_64)")
_OLDEST = "manylinux_2_17_"


def file_name(name: str) -> str:
    """The last part of a wheel's name is a list of platforms, with dots between them."""
    start, dash, platforms = name.removesuffix(".whl").rpartition("-")
    if not name.endswith(".whl") or not _TOO_OLD.search(platforms):
        return name
    raised = dict.fromkeys(_TOO_OLD.sub(_OLDEST, platforms).split("."))
    return f"{start}{dash}{'.'.join(raised)}.whl"


def wheel_file(text: str) -> str:
    """The new text of WHEEL, which has a line for each tag."""
    lines: list[str] = []
    for line in text.splitlines(keepends=True):
        if line.startswith("Tag:"):
            line = _TOO_OLD.sub(_OLDEST, line)
            if line in lines:
                continue
        lines.append(line)
    return "".join(lines)
