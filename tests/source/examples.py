"""The directories of debian-examples/."""

import shutil

from tests.support.cli import ROOT

EXAMPLES = ROOT / "debian-examples"


def hipdemo_rebuild(tree):
    """A copy of hipdemo's upstream files, with the packaging of the rebuild method."""
    shutil.copytree(EXAMPLES / "hipdemo", tree, ignore=shutil.ignore_patterns("debian"))
    shutil.copytree(EXAMPLES / "hipdemo-rebuild/debian", tree / "debian")
    return tree
