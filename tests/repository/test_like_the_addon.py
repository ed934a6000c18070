"""One build, packaged by the add-on and converted afterwards, gives the same packages."""

import subprocess

import pytest

from debgen.base import relations
from tests.addon import example
from tests.source import debs
from tests.support.cli import debgen

pytestmark = [pytest.mark.chroot, pytest.mark.usefixtures("quick_loader")]

LIBRARY = "libhipdemo0"
RELATIONS = ("Pre-Depends", "Depends", "Recommends", "Provides", "Conflicts", "Breaks", "Replaces")
# What comes of living beside Debian's own versions. repository/controls.py has the reasons.
ONLY_CONVERTED = {
    LIBRARY: set(),
    "common": {
        ("Depends", "debgen-converted"), ("Depends", LIBRARY), ("Provides", LIBRARY),
        ("Conflicts", LIBRARY), ("Breaks", LIBRARY),
    },
    "group": {("Breaks", LIBRARY), ("Replaces", LIBRARY)},
}  # fmt: skip


def parts(directory):
    ours = (LIBRARY, f"{LIBRARY}-common")
    return {n for n in debs.built(directory) if n in ours or n.startswith(f"{LIBRARY}-gfx")}


def related(directory, package):
    """Versions differ, so each clause is its field and its names."""
    # The add-on's -dbgsym packages also replace the earlier ones of their source. A converted
    # library leaves Debian's alone, since that holds the host's symbols.
    fields = ("Depends",) if package.endswith("-dbgsym") else RELATIONS
    return {
        (field, *relations.names(clause))
        for field in fields
        for clause in relations.split(debs.field(directory, package, field))
    }


def contents(directory, package, tree):
    subprocess.run(["dpkg-deb", "-x", debs.deb(directory, package), tree], check=True)
    return {path: (tree / path).read_bytes() for path in debs.files(directory, package)}


def test_names_relations_and_contents_are_the_same(once, repo, tmp_path):
    built = example.built(once)
    addon, fat = built / "packs", built / "fat"
    debgen("convert", debs.deb(fat, LIBRARY), "-o", repo)
    assert parts(repo) == parts(addon)
    assert len(parts(repo)) > 5
    for name in sorted(parts(repo)):
        ours = contents(repo, name, tmp_path / f"{name}.converted")
        theirs = contents(addon, name, tmp_path / f"{name}.built")
        assert ours.keys() == theirs.keys()
        assert [path for path in ours if ours[path] != theirs[path]] == []

        kind = name if name == LIBRARY else "common" if name.endswith("-common") else "group"
        assert related(addon, name) <= related(repo, name)
        assert related(repo, name) - related(addon, name) <= ONLY_CONVERTED[kind]
        for field in ("X-ROCm-GPU-Architecture", "Architecture"):
            assert debs.field(repo, name, field) == debs.field(addon, name, field)
        # init adds this to debian/control where it is safe, which only the source can tell.
        assert debs.field(repo, name, "Multi-Arch") == debs.field(fat, LIBRARY, "Multi-Arch")
