"""A maintainer's year: each change is one edit and debgen generate. And the way back."""

import shutil

import pytest

from tests.source.conftest import NO_NEW, drop_gfx8, snapshot
from tests.source.test_init import config, group_packages, stanzas
from tests.support import toy
from tests.support.cli import debgen


@pytest.fixture
def released(split):
    toy.release(split)
    debgen("generate", "--check", split)
    return split


def mentioning(tree, word):
    files = (path for path in (tree / "debian").rglob("*") if path.is_file())
    return {path.name for path in files if word in path.name or word in path.read_text()}


def test_a_new_isa_in_an_existing_group_changes_no_generated_file(released):
    toy.edit(released / "debian/rules", "gfx1030", "gfx1030;gfx1031;gfx942:xnack+")
    before = snapshot(released)
    assert NO_NEW in debgen("generate", released).stderr
    assert snapshot(released) == before


def test_a_new_group(released):
    toy.edit(released / "debian/rules", "gfx1102", "gfx1102;gfx1201")
    toy.edit(released / "debian/debgen.yaml", "gfx11]", "gfx11, gfx12]")
    assert "needs a trip through NEW, for: libtoy0-gfx12." in debgen("generate", released).stderr
    assert group_packages(released)[-1] == "gfx12"
    assert "not yet released: libtoy0-gfx12." in debgen("generate", released).stderr
    toy.release(released, "1.0-3")
    assert NO_NEW in debgen("generate", released).stderr


@pytest.mark.parametrize("uploaded", [False, True])
def test_a_group_that_comes_back_is_new_only_if_it_left_the_archive(released, uploaded):
    drop_gfx8(released)
    debgen("generate", released)
    if uploaded:
        toy.release(released, "1.0-3")
    debgen("generate", "--check", released)
    toy.edit(released / "debian/rules", "gfx900", "gfx803;gfx900")
    toy.edit(released / "debian/debgen.yaml", "groups: [", "groups: [gfx8, ")
    for _ in range(2):
        assert (NO_NEW in debgen("generate", released).stderr) != uploaded


def test_a_dropped_group(released):
    drop_gfx8(released)
    report = debgen("generate", released).stderr
    assert "No longer built: libtoy0-gfx8." in report and NO_NEW in report
    assert not mentioning(released, "libtoy0-gfx8")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("debgen.yaml", "libtoy0:", "libtoy1:"),
        ("debgen.yaml", "libtoy.so.0", "libtoy.so.1"),
        ("control", "Package: libtoy0\n", "Package: libtoy1\n"),
    ],
)
def test_a_soname_bump(released, name, old, new):
    (released / "debian/libtoy0.symbols").write_text("libtoy.so.0 libtoy0 #MINVER#\n f@Base 1\n")
    debgen("generate", released)
    toy.edit(released / "debian" / name, old, new)
    report = debgen("generate", released).stderr
    assert "needs a trip through NEW, for: libtoy1, libtoy1-common, libtoy1-gfx8" in report
    assert (*config(released)["packages"], config(released)["soname"]) == ("libtoy1", "libtoy.so.1")
    assert (released / "debian/libtoy1.symbols").read_text().startswith("libtoy.so.1 libtoy1 ")
    assert stanzas(released)["libtoy-dev"]["Depends"].startswith("libtoy1 (=")
    assert not list(released.glob("debian/libtoy0*"))
    assert mentioning(released, "libtoy0") == {"changelog", "state.json"}
    debgen("generate", "--check", released)


def test_a_soname_bump_reaches_every_file_that_names_the_package(released):
    toy.edit(released / "debian/control", "Package: libtoy-dev", "Package: libtoy0-tests")
    toy.write_files(
        released / "debian",
        {
            "libtoy0.install": "debian/bin/bug/libtoy0 usr/share/bug\n",
            "bin/bug/libtoy0": "#!/bin/sh\n",
            "tests/run": "#!/bin/sh\n/usr/libexec/libtoy0-tests/all\n",
            "upstream/key.gpg": "\0",
            "patches/script.patch": "+debian/libtoy0.version.lds\n",
            "libtoy0/usr/share/left-by-a-build": "libtoy0\n",
        },
    )
    (released / "debian/libtoy0.docs").symlink_to("copyright")
    toy.edit(released / "debian/rules", "%:", "execute_before_dh_link:\n\tdh_link -plibtoy0\n%:")
    toy.edit(released / "debian/debgen.yaml", "libtoy.so.0", "libtoy.so.1")
    report = debgen("generate", released).stderr
    assert "so NEW: libtoy1-tests." in report
    assert "libtoy0: debian/patches/script.patch, debian/libtoy0.docs." in report
    assert (released / "debian/bin/bug/libtoy1").stat().st_mode & 0o100
    assert mentioning(released, "libtoy0") == {
        "changelog", "state.json", "script.patch", "left-by-a-build", "libtoy0.docs",
    }  # fmt: skip


def test_a_soname_bump_by_search_and_replace(released):
    for name in ("control", "debgen.yaml"):
        toy.edit(released / "debian" / name, "libtoy0", "libtoy1")
    for path in released.glob("debian/libtoy0*"):
        path.rename(path.with_name(path.name.replace("libtoy0", "libtoy1")))
    debgen("generate", released)
    assert mentioning(released, "libtoy0") == {"changelog", "state.json"}


def test_revert_keeps_later_work(unsplit):
    before = snapshot(unsplit)
    debgen("init", unsplit)
    shutil.copytree(unsplit, later := unsplit.with_name("later"))
    debgen("revert", unsplit)
    assert snapshot(unsplit) == before

    toy.edit(later / "debian/changelog", "  * Split", "  * Fix a typo.\n  * Split")
    toy.edit(later / "debian/control", "Suggests: ", "Suggests: more, ")
    debgen("revert", later)
    changelog = (later / "debian/changelog").read_text()
    assert "Fix a typo" in changelog and "Split" not in changelog
    assert stanzas(later)["libtoy0"]["Suggests"] == "more"


def test_a_released_split_can_be_reverted_and_split_again(released):
    debgen("revert", released)
    toy.release(released)
    assert stanzas(released)["libtoy0-gfx10"]["Section"] == "oldlibs"
    debgen("init", released)
    assert stanzas(released)["libtoy0-common"]["Conflicts"] == "libtoy0 (<< 1.0-4~)"
    assert "Conflicts" not in stanzas(released)["libtoy0"]
    assert "oldlibs" not in (released / "debian/control").read_text()


def test_a_revert_that_was_never_uploaded_is_taken_back(released):
    before = {
        name: (released / "debian" / name).read_text() for name in ("changelog", "debgen.yaml")
    }
    packages = stanzas(released)
    debgen("revert", released)
    assert NO_NEW in debgen("init", released).stderr
    assert {name: (released / "debian" / name).read_text() for name in before} == before
    assert stanzas(released) == packages
    assert "Now transitional: libtoy0-common" in debgen("revert", released).stderr


@pytest.fixture
def merged(released):
    debgen("revert", released)
    toy.release(released)
    return released


def test_a_second_split_finds_its_names_in_the_archive_and_can_be_taken_back(merged):
    before = snapshot(merged)
    assert NO_NEW in debgen("init", merged).stderr
    assert NO_NEW in debgen("generate", merged).stderr
    debgen("revert", merged)
    assert snapshot(merged) == before


@pytest.mark.parametrize("event", ["upload", "lost state"])
def test_a_second_revert_brings_the_users_back_too(merged, event):
    packages = list(stanzas(merged))
    debgen("init", merged)
    if event == "upload":
        toy.release(merged)
    else:
        (merged / "debian/debgen/state.json").unlink()
    debgen("revert", merged)
    assert list(stanzas(merged)) == packages
    version = "1.0-5" if event == "upload" else "1.0-4"
    assert stanzas(merged)["libtoy0"]["Conflicts"] == f"libtoy0-common (<< {version}~)"
