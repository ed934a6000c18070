"""What the tree itself tells of debgen's last run, when state.json has been deleted."""

import re
from collections.abc import Iterator

from debian.debian_support import Version

from debgen.base import names, relations
from debgen.gpus.archmap import ArchMap
from debgen.source import changelog, config, control, from_rebuild, history, rules, stanzas
from debgen.source.config import Config
from debgen.source.pitfalls import EVERYTHING
from debgen.source.state import Edit, State
from debgen.source.templates import BANNER
from debgen.source.tree import Tree

NOTE = (
    "state.json was missing, so a package that was added or renamed after the first split counts "
    "as released with it. debgen check compares the names with the archive."
)


def state(tree: Tree, settings: Config, archmap: ArchMap) -> State:
    source = control.read(tree)
    packages = [stanza.package for stanza in source.binaries if stanzas.is_metapackage(stanza)]
    if not packages:
        return State()
    entries = changelog.read(tree)
    added_after = {}
    for package in packages:
        # A package that was just renamed is listed under its new name.
        version = settings.packages.get(package) or settings.packages.get(settings.package, "0")
        first = Version(f"{version}~")
        before = changelog.last_release([e for e in entries if Version(e.version) < first])
        was_merged = any(entry.released and history.merge_item(entry, package) for entry in entries)
        for name in filter(source.binary, history.parts_of(package, archmap)):
            added_after[name] = history.FROM_EARLIER_SPLIT if was_merged else before
        # Without that Conflicts the package was never unsplit, so its own name is new too.
        common = source.binary(names.common(package))
        if common and before and package not in relations.names(common.get("Conflicts")):
            added_after[package] = before
    # The digests are lost, so generated text that is out of date may have been edited by hand.
    generated = [f"{control.PATH} {name}" for name in added_after if name not in packages]
    generated += [f"{control.TESTS_PATH} test-name=variant-{group}" for group in archmap.groups]
    return State(
        method=config.REBUILD if from_rebuild.is_included(tree) else config.PACKS,
        packages=tuple(packages),
        soname=settings.soname,
        added_after=added_after,
        files=dict.fromkeys(_generated_files(tree, packages), ""),
        stanzas=dict.fromkeys(generated, ""),
        edits=tuple(_edits(tree, packages, archmap)),
    )


def _generated_files(tree: Tree, packages: list[str]) -> list[str]:
    # The rebuild method's README.Debian was for users, so it alone has no banner.
    guides = [f"debian/{names.common(package)}.README.Debian" for package in packages]
    banner = re.compile(rf"(.*\n)?.*{re.escape(BANNER.removeprefix('# '))}")
    found = []
    for directory in ("debian", "debian/debgen", "debian/tests"):
        for path in filter(tree.is_text, tree.names(directory)):
            if banner.match(tree.require(path)) or (
                path in guides and from_rebuild.is_included(tree)
            ):
                found.append(path)
    return found


def _edits(tree: Tree, packages: list[str], archmap: ArchMap) -> Iterator[Edit]:
    """The additions to the maintainer's files that would be wrong after a revert."""
    newest = changelog.read(tree)[0]
    if not newest.released:
        yield Edit(changelog.PATH, "", f"{newest.header}\n\n\n{newest.trailer}\n\n")
    source = control.read(tree)
    for package in packages:
        for item in re.findall(r"\n  \* .*(?:\n    .*)*", newest.text):
            words = " ".join(item.split()[1:])
            if words.startswith((history.split_phrase(package), from_rebuild.MOVE_ITEM)):
                yield Edit(changelog.PATH, "", item, package)
        for path, entry in from_rebuild.news_entries(tree, package):
            yield Edit(path, "", entry, package)
        # dh installs straight into a source's only package, so debian/tmp would not exist.
        was_alone = all(
            stanza.package in (package, *history.parts_of(package, archmap))
            for stanza in source.binaries
        )
        if was_alone and "--destdir" not in (tree.read(rules.PATH) or ""):
            path = source.helper_file(tree, package, "install")
            yield Edit(path, "", f"{EVERYTHING}\n", package)
    paragraph = re.search(
        r"\n\nFiles: debian/debgen/\*(?:\n.+)*", tree.read(from_rebuild.COPYRIGHT) or ""
    )
    if paragraph:
        yield Edit(from_rebuild.COPYRIGHT, "", paragraph[0])
