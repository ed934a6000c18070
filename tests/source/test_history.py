"""What was released is read from the changelog, and generated text never goes back unnoticed."""

import json

import pytest

import debgen as package
from tests.source.conftest import NO_NEW, snapshot
from tests.source.test_init import stanzas
from tests.support import toy
from tests.support.cli import debgen

STATE = "debian/debgen/state.json"


@pytest.fixture
def tree(split):
    return split


def merge_upload(tree, version, below, renumbered):
    """Someone else's upload arrives under the open entry, which gets the next number."""
    path = tree / "debian/changelog"
    toy.edit(path, f"toy ({below})", toy.changelog_entry("toy", version) + f"\ntoy ({below})")
    path.write_text(f"toy ({renumbered})" + path.read_text().partition(")")[2])


@pytest.mark.parametrize(("version", "first"), [("1.0-1.1", "1.0-2"), ("1.0-2", "1.0-3")])
def test_an_unsplit_upload_that_is_merged_in_releases_nothing(tree, version, first):
    merge_upload(tree, version, "1.0-1", first)
    assert "oldlibs" not in debgen("revert", "--diff", tree).stdout
    report = debgen("generate", tree).stderr
    assert "not yet released: libtoy0-common, libtoy0-gfx8" in report and "No trip" not in report
    assert stanzas(tree)["libtoy0-common"]["Conflicts"] == f"libtoy0 (<< {first}~)"
    debgen("generate", "--check", tree)
    assert "never released" in debgen("revert", tree).stderr
    assert set(stanzas(tree)) == {"libtoy0", "libtoy-dev"}
    assert (tree / "debian/changelog").read_text().startswith(f"toy ({version}) unstable")
    assert not list(tree.glob("debian/*NEWS"))


def test_nor_does_it_with_the_item_in_the_maintainer_s_words(tree):
    toy.edit(tree / "debian/changelog", "Split libtoy0 by GPU group", "d/control: split it per GPU")
    merge_upload(tree, "1.0-2", "1.0-1", "1.0-3")
    assert "not yet released: libtoy0-common" in debgen("generate", tree).stderr
    assert stanzas(tree)["libtoy0-common"]["Conflicts"] == "libtoy0 (<< 1.0-3~)"


def test_revert_leaves_uploaded_entries_as_they_are(tree):
    """After a SONAME bump no package of the split is released, but its changelog item is."""
    toy.release(tree)
    uploaded = (tree / "debian/changelog").read_text()
    toy.edit(tree / "debian/debgen.yaml", "libtoy.so.0", "libtoy.so.1")
    debgen("generate", tree)
    debgen("revert", tree)
    assert set(stanzas(tree)) == {"libtoy1", "libtoy-dev"}
    assert (tree / "debian/changelog").read_text() == uploaded


def test_revert_brings_back_the_users_of_a_group_that_was_just_dropped(tree):
    toy.release(tree)
    toy.edit(tree / "debian/rules", "gfx803;", "")
    toy.edit(tree / "debian/debgen.yaml", "gfx8, ", "")
    assert "No longer built: libtoy0-gfx8." in debgen("generate", tree).stderr
    debgen("revert", tree)
    assert stanzas(tree)["libtoy0-gfx8"]["Section"] == "oldlibs"


def test_nor_does_it_release_a_group_that_was_added_later(tree):
    toy.release(tree)
    path = tree / "debian/changelog"
    entry = toy.changelog_entry("toy", "1.0-3", "UNRELEASED").replace("Upload 1.0-3", "Add RDNA 4")
    path.write_text(f"{entry}\n{path.read_text()}")
    toy.edit(tree / "debian/rules", "gfx1102", "gfx1102;gfx1201")
    toy.edit(tree / "debian/debgen.yaml", "gfx11]", "gfx11, gfx12]")
    debgen("generate", tree)
    merge_upload(tree, "1.0-3", "1.0-2", "1.0-4")
    assert "not yet released: libtoy0-gfx12." in debgen("generate", tree).stderr
    toy.release(tree)
    assert NO_NEW in debgen("generate", tree).stderr


@pytest.mark.parametrize("generate_first", [False, True])
def test_a_released_split_is_known_without_its_state(tree, generate_first):
    toy.release(tree)
    (tree / STATE).unlink()
    if generate_first:
        report = debgen("generate", "--force", tree).stderr
        assert NO_NEW in report and "state.json was missing" in report
    assert "Now transitional: libtoy0-common, libtoy0-gfx10" in debgen("revert", tree).stderr
    assert stanzas(tree)["libtoy0-gfx8"]["Section"] == "oldlibs"
    assert "debgen:" not in (tree / "debian/control").read_text()
    assert "dh-sequence-debgen" not in (tree / "debian/control").read_text()
    assert not list(tree.glob("debian/debgen/*"))


def test_an_unreleased_split_is_known_without_its_state(tree):
    (tree / STATE).unlink()
    assert "needs a trip through NEW" in debgen("generate", "--force", tree).stderr
    debgen("revert", tree)
    assert set(stanzas(tree)) == {"libtoy0", "libtoy-dev"}


def test_without_its_state_revert_still_takes_back_what_would_be_wrong(unsplit):
    control = unsplit / "debian/control"
    control.write_text(control.read_text().partition("\n# The")[0])
    (unsplit / "debian/libtoy0.install").unlink()
    before = snapshot(unsplit)
    debgen("init", unsplit)
    (unsplit / STATE).unlink()
    debgen("revert", unsplit)
    changed = {path for path, _ in before.items() ^ snapshot(unsplit).items()}
    assert changed <= {"debian/debgen"}  # an empty directory


def test_without_its_state_a_dropped_group_s_stanza_still_goes(split):
    (split / STATE).unlink()
    toy.edit(split / "debian/debgen.yaml", "gfx8, ", "")
    debgen("generate", "--force", split)
    assert "libtoy0-gfx8" not in stanzas(split)


def test_an_only_package_keeps_its_install_list_beside_transitional_ones(unsplit):
    path = unsplit / "debian/control"
    path.write_text(path.read_text().partition("\n# The")[0])
    debgen("init", unsplit)
    toy.release(unsplit)
    debgen("revert", unsplit)
    assert "debian/tmp/*" in (unsplit / "debian/libtoy0.install").read_text()


def test_an_older_debgen_does_not_undo_a_newer_one_s_work(tree):
    toy.edit(tree / STATE, f'"debgen_version": "{package.__version__}"', '"debgen_version": "10.1"')
    debgen("generate", "--check", tree)
    toy.edit(tree / "debian/control", "Package: libtoy0\n", "Package: libtoy0\nSection: devel\n")
    before = snapshot(tree)
    for command in ("generate", "init"):
        assert "debgen 10.1 generated this packaging" in debgen(command, tree, status=2).stderr
    assert snapshot(tree) == before
    debgen("generate", "--force", tree)
    assert json.loads((tree / STATE).read_text())["debgen_version"] == package.__version__
