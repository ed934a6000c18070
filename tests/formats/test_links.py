"""Links in a listing lead where the kernel's do, and exclusions follow them."""

import errno
import os
import random

import pytest

from debgen.formats import links, tree
from debgen.formats.exclude import covers, excluded_paths
from debgen.formats.listing import Listing
from debgen.formats.model import Member


@pytest.mark.parametrize("seed", range(20))
def test_links_lead_where_the_kernel_says(tmp_path, seed):
    chance = random.Random(seed)
    (tmp_path / "a/b/c").mkdir(parents=True)
    (tmp_path / "a/b/file").touch()
    places = ["a", "a/b", "a/b/c", "a/b/file", "x", "a/y", "a/b/z", "x/b", "a/y/file", "a/b/z/c"]
    for link in "x", "a/y", "a/b/z":
        text = os.path.relpath(chance.choice(places), os.path.dirname(link) or ".")
        (tmp_path / link).symlink_to(text)
    members = list(tree.walk(str(tmp_path)))
    for path in places:
        end = links.follow(path, links.symlinks(members)).end
        if (tmp_path / path).exists():
            assert tmp_path / end == (tmp_path / path).resolve()
        else:
            assert end not in [member.path for member in members]


def test_an_absolute_link_starts_at_the_root_of_the_listing():
    way = links.follow("lib/libfoo.so", {"lib": "/usr/lib", "usr/lib/libfoo.so": "libfoo.so.0"}.get)
    assert way == (["lib", "usr/lib/libfoo.so"], "usr/lib/libfoo.so.0")


def test_a_circle_of_links_is_no_directory():
    listing = Listing([Member("library/gfx1100", "symlink", link="gfx1100")])
    assert not listing.exists("library/gfx1100")
    assert listing.names("library/gfx1100") == []


def test_a_directory_that_gives_only_its_names_does_not_end_the_walk(tmp_path, monkeypatch):
    (tmp_path / "closed").mkdir()
    (tmp_path / "closed/file").touch()
    (tmp_path / "open").touch()
    real_lstat = os.lstat

    def lstat(path):  # Root may search any directory, so a mode would not do.
        if "closed/" in str(path):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_lstat(path)

    monkeypatch.setattr(os, "lstat", lstat)
    errors = {member.path: member.error for member in tree.walk(str(tmp_path))}
    assert errors == {"closed": "cannot list: Permission denied", "open": None}


@pytest.mark.parametrize(
    "pattern", ["bench", "usr/bin/*-bench", "/usr/bin", "./usr/", "*-bench", "u?r", "foo-bench/"]
)
def test_each_way_to_name_a_file(pattern):
    assert covers(pattern, "usr/bin/foo-bench")
    assert not covers(pattern, "opt/lib/libfoo.so")


def test_what_excluded_links_lead_to_is_excluded():
    members = [
        Member("lib64", "symlink", link="/lib"),
        Member("lib", "directory"),
        Member("lib/a.so", "symlink", link="../real.so"),
        Member("first.so", "file"),
        Member("real.so", "hardlink", link="first.so"),
        Member("third.so", "hardlink", link="first.so"),
        Member("other.so", "file"),
    ]
    assert excluded_paths(members, ["lib64"]) == {m.path for m in members} - {"other.so"}
