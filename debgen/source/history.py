"""Which of a split's packages the archive has seen.

The changelog decides. state.json only adds when each package came, and is corrected from the
changelog, since it may have been deleted and other uploads may have been merged in.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from debian.debian_support import Version

from debgen.base import names
from debgen.gpus.archmap import ArchMap
from debgen.source import changelog, config
from debgen.source.changelog import ChangelogEntry
from debgen.source.state import Edit, State
from debgen.source.tree import Tree

# Narrow on purpose: a later "Fix the split by GPU" must not pass for the split itself.
_REWORDED_SPLIT = re.compile(r"(?:\S+: )?Split\b.*\b(?:GPU|ISA|gfx)", re.IGNORECASE)
# In `added_after`: the package is in the archive already, from a split that was reverted.
FROM_EARLIER_SPLIT = "0~"


def split_phrase(package: str) -> str:
    """How the changelog item for a first split begins."""
    return f"Split {package} by GPU group"


def announce_split(tree: Tree, package: str) -> list[Edit]:
    item = (
        f"{split_phrase(package)}, so that a machine can install just the code for its own GPU. "
        f"{package} becomes a metapackage, which installs every group."
    )
    return changelog.record(tree, item, package)


def merge_item(entry: ChangelogEntry, package: str) -> str:
    """The text of the item that debgen revert wrote into this entry, or ""."""
    pattern = rf"\n  \* Merge the [\w ]+ back into {re.escape(package)}\.\s.*(\n    .*)*"
    match = re.search(pattern, entry.text)
    return match[0] if match else ""


def is_released(entries: Iterable[ChangelogEntry], version: str) -> bool:
    """Whether this version or a later one was uploaded. 1.0-2~exp1 counts as 1.0-2."""
    lowest = Version(f"{version}~")
    return any(entry.released and Version(entry.version) >= lowest for entry in entries)


def released_packages(tree: Tree, known: State) -> set[str]:
    release = changelog.last_release(changelog.read(tree))
    return {name for name, after in known.added_after.items() if after != release}


def in_archive(tree: Tree, known: State) -> set[str]:
    """The released packages, with those of dropped groups: they stay until the next release."""
    release = changelog.last_release(changelog.read(tree))
    just_dropped = [group for group, last in known.dropped_after.items() if last == release]
    found = released_packages(tree, known)
    for package in known.packages:
        if names.common(package) in known.added_after:
            found.update(names.group_package(package, group) for group in just_dropped)
    return found


def parts_of(package: str, archmap: ArchMap) -> list[str]:
    """Every name that a split of this package can add."""
    groups = (names.group_package(package, group) for group in archmap.groups)
    return [names.common(package), *groups]


def correct_split_versions(tree: Tree) -> list[str]:
    """Move a split version past any unsplit upload that was merged in below the split's entry.

    Otherwise -common would not conflict with that upload, whose files it takes over.
    Returns what to tell the maintainer.
    """
    entries = changelog.read(tree)
    notes = []
    for package, version in config.read(tree).packages.items():
        entry = entry_of_split(entries, package, version)
        if entry is None or entry.version == version:
            continue
        below = entries[entries.index(entry) + 1 :]
        if version == config.NO_VERSION or is_released(below, version):
            config.set_package(tree, package, version=entry.version)
            notes.append(f"{package} is first split in {entry.version}; {config.PATH} now says so.")
    return notes


def entry_of_split(
    entries: list[ChangelogEntry], package: str, version: str
) -> ChangelogEntry | None:
    """The entry with debgen's item or, if that was reworded, the first that speaks of a split."""
    for entry in entries:
        if any(item.startswith(split_phrase(package)) for item in entry.items):
            return entry
    since = [entry for entry in reversed(entries) if Version(entry.version) >= f"{version}~"]
    for entry in since:
        if any(_REWORDED_SPLIT.match(item) for item in entry.items):
            return entry
    return None


def correct_state(tree: Tree, old: State, archmap: ArchMap) -> State:
    """A package is still unreleased if the uploads that came after it were made without it."""
    entries = changelog.read(tree)
    unreleased = {name for name, item in old.added_with.items() if _is_still_open(entries, item)}
    for package, version in config.read(tree).packages.items():
        if not is_released(entries, version):
            unreleased.update(parts_of(package, archmap))
    added_after = dict(old.added_after)
    for name, after in old.added_after.items():
        if name in unreleased and after != FROM_EARLIER_SPLIT:
            added_after[name] = changelog.last_release(entries)
    return replace(old, added_after=added_after)


def with_packages(tree: Tree, old: State, ours: Collection[str], archmap: ArchMap) -> State:
    """Record when each package came and went. `ours` are all that the splits now add."""
    release = changelog.last_release(changelog.read(tree))
    released = in_archive(tree, old)
    added_after, added_with = {}, {}
    for name in sorted(ours):
        # A dropped group that comes back before the next release has never left the archive.
        added_after[name] = old.added_after.get(name, "" if name in released else release)
        is_new = name not in old.added_after and name not in released
        # For the packages of a first split, the split version says whether they were released.
        if is_new and old.added_after and (item := _open_item(tree)):
            added_with[name] = item
        elif name in old.added_with:
            added_with[name] = old.added_with[name]

    libraries = config.read(tree).packages
    is_same_library = any(names.common(library) in old.added_after for library in libraries)
    dropped_after = dict(old.dropped_after) if is_same_library else {}
    for group in archmap.groups:
        packages = {names.group_package(library, group) for library in libraries}
        if packages.intersection(ours):
            dropped_after.pop(group, None)
        elif packages & released:
            dropped_after[group] = release
    return replace(old, added_after=added_after, added_with=added_with, dropped_after=dropped_after)


def _open_item(tree: Tree) -> str:
    """The first item of the UNRELEASED entry, by which it is known even if it is renumbered."""
    entries = changelog.read(tree)
    item = next(iter(entries[0].items), "")
    return item if _is_still_open(entries, item) else ""


def _is_still_open(entries: list[ChangelogEntry], item: str) -> bool:
    """An item such as "New upstream release." may recur, and then tells nothing."""
    having = [entry for entry in entries if item in entry.items]
    return bool(having) and not any(entry.released for entry in having)
