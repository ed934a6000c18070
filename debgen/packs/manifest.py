"""The files in which an installed split library describes itself.

They are in usr/share/amdgpu-variants/PACKAGE/TRIPLET/:

    groups   A line "GROUP TARGET..." for each group that was built.
    packs    The lines "format 1" and "targets TARGET...". These are the targets whose code stays
             with the library, because their group has no package.
"""

import os
from collections.abc import Iterable, Mapping

from debgen.base import names
from debgen.base.errors import UserError
from debgen.formats.target_id import Target, parse_targets

FORMAT = "1"
DIRECTORY = names.MANIFEST_DIRECTORY
GROUPS_FILE = "groups"
PACKS_FILE = "packs"


def parse_common_targets(text: str, path: str | os.PathLike[str]) -> tuple[Target, ...]:
    """The targets in a `packs` file. A later debgen may add lines of other kinds."""
    rows = (line.split() for line in text.split("\n"))
    settings = {words[0]: words[1:] for words in rows if words}
    if settings.get("format") != [FORMAT]:
        raise UserError(
            f"not a manifest of format {FORMAT}",
            path=path,
            remedy="upgrade debgen, or reinstall the package that ships it",
        )
    return parse_targets(settings.get("targets", ()))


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
