"""The stanzas of the packages that a split adds to a library, for debian/control and a .deb alike.

Each takes its place in the archive from the library's stanza. The relations are the caller's, since
the add-on and convert lay their packages out in different ways.
"""

from collections.abc import Collection, Mapping, Sequence

from debgen.base import names

_FOR_EVERY_PACKAGE = (
    "section", "priority", "architecture", "multi-arch", "homepage", "build-profiles",
    "maintainer", "original-maintainer",
)  # fmt: skip
_LONGEST_SYNOPSIS = 79

# In the order of the stanza. A list is a relation field, and an empty field is to be left out.
Fields = dict[str, str | list[str]]


def inherited(library: Mapping[str, str], field_names: Collection[str]) -> Fields:
    """In the library's order and spelling. `field_names` are in lower case."""
    return {name: value for name, value in library.items() if name.lower() in field_names}


def part(name: str, library: Mapping[str, str], section: str = "") -> Fields:
    """What every added package starts with. Without `section`, it has the library's."""
    if not section:
        return {"Package": name, **inherited(library, _FOR_EVERY_PACKAGE)}
    others = set(_FOR_EVERY_PACKAGE) - {"section", "homepage"}
    return {"Package": name, "Section": section, **inherited(library, others)}


def group(
    package: str,
    group_name: str,
    library: Mapping[str, str],
    *,
    depends: Sequence[str],
    replaces: Sequence[str],
    provides: Sequence[str] = (),
    breaks: Sequence[str] = (),
) -> Fields:
    """apt reads from the left: another library's group must precede its plain name in `depends`."""
    return {
        **part(names.group_package(package, group_name), library),
        "Depends": list(depends),
        # The marker conflicts with this name, to keep the group off a machine.
        "Provides": [*provides, names.code(group_name)],
        "Breaks": list(breaks),
        "Replaces": list(replaces),
    }


def transitional(name: str, library: Mapping[str, str], depends: Sequence[str]) -> Fields:
    return {**part(name, library, "oldlibs"), "Depends": list(depends)}


def labelled(synopsis: str, *labels: str) -> str:
    """The synopsis with the first label that fits. If none does, it is shortened for the last."""
    for label in labels:
        if len(text := f"{synopsis} ({label})") <= _LONGEST_SYNOPSIS:
            return text
    if "${" in synopsis:  # Only the build knows its length.
        return text
    room = _LONGEST_SYNOPSIS - len(f" ({labels[-1]})")
    return f"{synopsis[:room].rsplit(' ', 1)[0]} ({labels[-1]})"
