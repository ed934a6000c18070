import os
import shutil

from debgen.packs.cutter import PackDestination, Settings
from debgen.packs.packing import pack_tree
from debgen.packs.split import split
from tests.formats.samples import MAP


def pack(root, settings=None, **options):
    home = PackDestination("librocblas4", root, None)
    return pack_tree(root, home, MAP, settings or Settings(), **options)


def only(*isas):
    """For pack_tree's `keep`."""
    return lambda targets: {target for target in targets if target.processor in isas}


def split_up(root, settings=None, **options):
    """The trees of the groups' packages are made beside `root`, under their names."""
    groups = {}
    for group in MAP.default_groups:
        name = f"librocblas4-{group.name}"
        groups[group] = PackDestination(name, root.with_name(name), None)
    home = PackDestination("librocblas4-common", root, None)
    return split(root, home, groups, MAP, settings or Settings(), **options)


def install(root, *groups):
    """Add these groups' files to the tree."""
    for group in groups:
        tree = root.with_name(f"librocblas4-{group}")
        shutil.copytree(tree, root, symlinks=True, dirs_exist_ok=True, copy_function=os.link)


def contents(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
