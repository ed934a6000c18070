"""The files in which an installed split library describes itself.

They are in usr/share/amdgpu-variants/PACKAGE/TRIPLET/:

    groups          In -common, for both methods: "GROUP TARGET..." for each group that was built.
    GROUP.manifest  In a group's package of the rebuild method: its targets and its links.
    packs           In -common of the packs method, which it marks: a manifest whose targets are
                    those that -common holds itself, because their group has no package.

A manifest has the lines "format 1", "group GROUP", "targets TARGET..." and, with tabs between the
fields, "link NAME PATH TARGET". The first link is the master, and has one name in every group.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from debgen.base import names
from debgen.base.errors import UserError
from debgen.formats.target_id import Target, parse_targets

FORMAT = "1"
DIRECTORY = names.MANIFEST_DIRECTORY
SUFFIX = ".manifest"
GROUPS_FILE = "groups"
PACKS_FILE = "packs"


@dataclass(frozen=True)
class Link:
    """An alternative, which puts one of a group's files at its usual path."""

    name: str
    path: str
    target: str
    line: int


@dataclass(frozen=True)
class Manifest:
    group: str | None
    targets: tuple[Target, ...]
    links: tuple[Link, ...]  # the master link first


def is_manifest(path: str) -> bool:
    """Whether this path, from the root of a package, is that of a GROUP.manifest."""
    return path.startswith(f"{DIRECTORY}/") and path.endswith(SUFFIX)


def parse(text: str, path: str | os.PathLike[str]) -> Manifest:
    """Lines of unknown kinds are ignored, so that a later debgen may add some."""
    settings: dict[str, list[str]] = {}
    links = []
    for number, line in enumerate(text.split("\n"), 1):
        # Tabs divide a link's fields, since paths may hold spaces.
        fields = line.split("\t")
        if fields[0] == "link" and len(fields) == 4:
            links.append(Link(fields[1], fields[2], fields[3], number))
        elif words := line.split():
            settings[words[0]] = words[1:]
    if settings.get("format") != [FORMAT]:
        raise UserError(
            f"not a manifest of format {FORMAT}",
            path=path,
            remedy="upgrade debgen, or reinstall the package that ships it",
        )
    group = next(iter(settings.get("group", ())), None)
    return Manifest(group, parse_targets(settings.get("targets", ())), tuple(links))


def parse_groups(text: str) -> dict[str, tuple[Target, ...]]:
    """The targets of each group in a `groups` file."""
    rows = (line.split() for line in text.split("\n"))
    return {words[0]: parse_targets(words[1:]) for words in rows if words}


def packs_files(
    package: str, triplet: str, groups: Mapping[str, Iterable[Target]], common: Iterable[Target]
) -> dict[str, str]:
    """The text, by path, of the files that mark `package` as split into packs.

    `groups` has the targets of each group's package, and `common` those that stay in -common.
    """
    directory = f"{DIRECTORY}/{package}/{triplet}"
    group_lines = [_line(group, targets) for group, targets in groups.items()]
    return {
        f"{directory}/{GROUPS_FILE}": "".join(group_lines),
        f"{directory}/{PACKS_FILE}": f"format {FORMAT}\n" + _line("targets", common),
    }


def _line(word: str, targets: Iterable[Target]) -> str:
    return " ".join([word, *map(str, targets)]) + "\n"
