"""One build, packaged by the add-on and converted afterwards, gives the same files."""

import subprocess

import pytest

from tests.addon import example
from tests.source import debs
from tests.support.cli import debgen

pytestmark = [pytest.mark.chroot, pytest.mark.usefixtures("quick_loader")]

LIBRARY = "libhipdemo0"


def groups(directory):
    return {name for name in debs.built(directory) if name.startswith(f"{LIBRARY}-gfx")}


def contents(directory, package, tree):
    subprocess.run(["dpkg-deb", "-x", debs.deb(directory, package), tree], check=True)
    return {path: (tree / path).read_bytes() for path in debs.files(directory, package)}


def test_the_groups_and_their_packs_are_the_same(once, repo, tmp_path):
    built = example.built(once)
    addon, fat = built / "packs", built / "fat"
    debgen("convert", debs.deb(fat, LIBRARY), "-o", repo)
    assert groups(repo) == groups(addon) | {f"{LIBRARY}-gfx"}
    assert len(groups(addon)) > 3
    # The add-on has the host code in -common.
    for ours, theirs in [(LIBRARY, f"{LIBRARY}-common"), *((g, g) for g in groups(addon))]:
        converted = contents(repo, ours, tmp_path / f"{ours}.converted")
        assert converted == contents(addon, theirs, tmp_path / f"{ours}.built")
    for name in groups(addon):
        field = "X-ROCm-GPU-Architecture"
        assert debs.field(repo, name, field) == debs.field(addon, name, field)
