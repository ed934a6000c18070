"""What a source tree tells dh_debgen to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from debgen.base import names, relations
from debgen.gpus import archmap as archmaps
from debgen.gpus.archmap import ArchMap, Group
from debgen.packs.cutter import Settings
from debgen.source import changelog, config, control, from_rebuild, history, journal, stanzas, state
from debgen.source.config import Config
from debgen.source.plan import read_splits
from debgen.source.tree import Tree


@dataclass(frozen=True)
class BuildSettings:
    splits: Mapping[str, tuple[Group, ...]]  # each split package, and its groups with a stanza
    archmap: ArchMap
    packing: Settings = field(default_factory=Settings)
    exclude: tuple[str, ...] = ()
    earlier: frozenset[str] = frozenset()  # the splits' packages that earlier versions may have had


def read_build_settings(root: Path) -> BuildSettings:
    """A source without debgen.yaml has its code packed, and nothing split."""
    journal.require_finished(root)
    tree = Tree(root)
    if not tree.exists(config.PATH):
        config.require_not_lost(tree)
        return BuildSettings(splits={}, archmap=archmaps.load())
    settings = config.read(tree)
    if settings.is_rebuild:
        cause = "this was written for the rebuild method, which is gone"
        raise settings.nodes["format"].error(cause, "run debgen generate, to move to packs")
    if settings.packages and not settings.upgrade_from and from_rebuild.was_released(tree):
        cause = 'without "upgrade-from", machines that upgrade from the rebuild method lose files'
        raise settings.nodes["format"].error(cause, "run debgen generate")
    archmap = config.load_archmap(tree, settings, None)
    groups = config.listed_groups(settings, archmap)
    source = control.read(tree)
    for split in read_splits(settings, source):
        for name in (split.common, *(split.group_package(group.name) for group in groups)):
            if source.binary(name) is None:
                cause = f"{control.PATH} has no stanza for {name}"
                raise settings.node_of(split.package).error(cause, "run debgen generate")
    # With nothing to fill them, such stanzas would be built as empty packages.
    for stanza in source.binaries:
        if stanzas.is_metapackage(stanza) and stanza.package not in settings.packages:
            cause = f"{stanza.package} is split in {control.PATH}, but is not listed here"
            raise settings.nodes["method"].error(cause, "run debgen generate")
    return BuildSettings(
        splits=dict.fromkeys(settings.packages, groups),
        archmap=archmap,
        earlier=_earlier_packages(tree, settings, archmap),
        packing=settings.packing,
        exclude=settings.exclude,
    )


def _earlier_packages(tree: Tree, settings: Config, archmap: ArchMap) -> frozenset[str]:
    """Only these can have had a file that is now in another package, and need a Replaces."""
    known = state.read(tree)
    previous = changelog.last_release(changelog.read(tree)[1:])
    source = control.read(tree)
    earlier = {name for name, after in known.added_after.items() if after != previous}
    for package in settings.packages:
        if package not in known.packages:  # With no record, any of them may have been there.
            earlier.update(history.parts_of(package, archmap))
        earlier.update(names.group_package(package, group) for group in known.dropped_after)
        common = source.binary(names.common(package))
        if common and package in relations.names(common.get("Conflicts")):
            earlier.add(package)
    return frozenset(earlier)
