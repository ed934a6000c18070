"""Source trees that earlier releases wrote. tests/addon/test_from_rebuild.py builds some."""

import shutil
import subprocess

import pytest

from debgen.base.errors import UserError
from debgen.source.build_settings import read_build_settings
from tests.check.support import check, faults, substitute, tags
from tests.source import upstream
from tests.source.conftest import NO_NEW, snapshot
from tests.source.test_init import FIVE, config, stanzas
from tests.support import toy
from tests.support.cli import debgen
from tests.support.needs import need_tools
from tests.support.releases import RELEASE_0_1, RELEASE_0_2, old_debgen

PREINSTS = {f"libtoy0-{suffix}.preinst" for suffix in ("common", *FIVE)}


@pytest.fixture(scope="module", params=[RELEASE_0_1, RELEASE_0_2])
def stored(request, tmp_path_factory):
    tree = toy.write_library(tmp_path_factory.mktemp("stored") / "toy")
    old_debgen(request.param, "init", tree)
    return tree


@pytest.fixture
def tree(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "rebuild/toy")


@pytest.fixture
def released(tree):
    toy.release(tree)
    return tree


def preinsts(tree):
    return {path.name for path in tree.glob("debian/*.preinst")}


def news(tree):
    return " ".join((tree / "debian/libtoy0.NEWS").read_text().split())


def test_the_move_is_due_and_the_build_waits_for_it(tree):
    before = snapshot(tree)
    assert "would move it to packs" in debgen("generate", "--check", tree, status=1).stderr
    assert tags(check(tree)) == {"rebuild-method"}
    with pytest.raises(UserError, match="run debgen generate"):
        read_build_settings(tree)
    assert snapshot(tree) == before


def test_an_unreleased_split_becomes_what_init_writes_today(tree, split):
    report = debgen("generate", tree).stderr
    assert "Moved from rebuild to packs" in report and "flags-variable" in report
    assert "adds no package" in report
    moved, direct = snapshot(tree), snapshot(split)
    assert moved.keys() - direct.keys() == {"debian/libtoy0.NEWS"}
    different = {path for path in direct if moved[path] != direct[path]}
    assert different <= {"debian/debgen.yaml", "debian/debgen/state.json", "debian/changelog"}
    assert "variant" not in (tree / "debian/changelog").read_text()
    assert "several groups at once" in news(tree) and "one group only" not in news(tree)
    assert not faults(check(tree))


@pytest.mark.parametrize("moved", [False, True])
def test_revert_restores_the_tree(tree, unsplit, moved):
    if moved:
        debgen("generate", tree)
    debgen("revert", tree)
    assert snapshot(tree) == snapshot(unsplit)


def test_a_released_split_keeps_its_names_and_cleans_up_after_the_selector(released):
    need_tools("shellcheck")
    names = list(stanzas(released))
    assert NO_NEW in debgen("generate", released).stderr
    assert list(stanzas(released)) == names
    assert config(released) == {
        "format": 2, "method": "packs", "package": "libtoy0", "split-version": "1.0-2",
        "soname": "libtoy.so.0", "groups": FIVE, "upgrade-from": "rebuild",
    }  # fmt: skip
    assert {path.name for path in released.glob("debian/*.p[or]*")} == PREINSTS
    subprocess.run(["shellcheck", *released.glob("debian/*.preinst")], check=True)
    assert [path.name for path in (released / "debian/debgen").iterdir()] == ["state.json"]
    assert not (released / "debian/tests").exists()
    assert "debian/debgen" not in (released / "debian/copyright").read_text()
    assert news(released).startswith("toy (1.0-3) unstable;")
    assert "one group only" not in news(released)
    debgen("generate", "--check", released)
    assert not faults(check(released))


@pytest.mark.parametrize("is_reworded", [False, True])
def test_the_preinsts_stay_until_the_maintainer_retires_them(released, is_reworded):
    if is_reworded:
        substitute(released / "debian/changelog", r"  \* Split(?:.+\n)+", "  * Split by GPU.\n")
    debgen("generate", released)
    toy.release(released)
    toy.edit(released / "debian/debgen.yaml", "upgrade-from: rebuild\n", "")
    with pytest.raises(UserError, match="lose files"):
        read_build_settings(released)
    assert 'Wrote "upgrade-from: rebuild"' in debgen("generate", released).stderr
    assert preinsts(released) == PREINSTS
    toy.edit(released / "debian/debgen.yaml", "from: rebuild", "from: packs")
    debgen("generate", released)
    assert not preinsts(released) and read_build_settings(released).splits


@pytest.mark.parametrize("is_merge_uploaded", [False, True])
def test_revert_and_init_keep_the_upgrade_path(released, is_merge_uploaded):
    debgen("revert", released)
    assert preinsts(released) == {"libtoy0-common.preinst"}
    if is_merge_uploaded:
        toy.release(released)
    debgen("init", released)
    assert preinsts(released) == PREINSTS and "several groups at once" in news(released)
    assert "UNRELEASED" in (released / "debian/changelog").read_text()
    debgen("revert", released)
    assert preinsts(released) == {"libtoy0-common.preinst"}


@pytest.mark.parametrize("path", ["revert and init", "switch", "switch and forget"])
def test_a_tree_that_the_last_release_took_to_packs_is_mended(released, path):
    if path == "revert and init":
        old_debgen(RELEASE_0_2, "revert", released)
        old_debgen(RELEASE_0_2, "init", "--method", "packs", released)
    else:
        substitute(released / "debian/debgen.yaml", r"\Z", "method: packs\n")
        old_debgen(RELEASE_0_2, "generate", released)
    if path == "switch and forget":
        toy.edit(released / "debian/debgen.yaml", "upgrade-from: rebuild\n", "")
        old_debgen(RELEASE_0_2, "generate", released)
    debgen("generate", released)
    assert preinsts(released) == PREINSTS and "one group only" not in news(released)
    assert "flags-variable" not in config(released)
    debgen("generate", "--check", released)


def test_a_method_that_was_changed_by_hand_is_followed(released):
    substitute(released / "debian/debgen.yaml", r"\Z", "method: packs\n")
    assert "rebuild-method" in tags(check(released))
    assert "Moved from rebuild" in debgen("generate", released).stderr
    assert (
        preinsts(released) == PREINSTS and "debgen" not in (released / "debian/rules").read_text()
    )


def test_the_move_needs_no_state(released):
    (released / "debian/debgen/state.json").unlink()
    assert "state.json is missing" in debgen("generate", released, status=2).stderr
    debgen("generate", "--force", released)
    assert {path.name for path in released.glob("debian/libtoy0-*")} == PREINSTS
    assert [path.name for path in (released / "debian/debgen").iterdir()] == ["state.json"]


def test_a_revert_without_the_state_takes_back_the_changelog_item_of_the_move(released):
    debgen("generate", released)
    (released / "debian/debgen/state.json").unlink()
    debgen("revert", released)
    assert "Build once" not in (released / "debian/changelog").read_text()


def test_a_move_that_also_merges_does_not_deny_the_upload(released):
    substitute(released / "debian/debgen.yaml", r"^(package|split-version):.*\n", "", count=0)
    assert "shows no upload" not in debgen("generate", released).stderr
    assert preinsts(released) == {"libtoy0-common.preinst"}


def test_keys_of_any_shape_go_and_the_maintainer_s_comments_stay(tree):
    more = "# Mine.\nhooks:\n  build: |\n    make\n\n    make more\n# No.\n  fixup: 'a'\n"
    more += "'fat-targets': [\n  a,\n]\nallow-partial:\n- usr/*\ncompress: false\n"
    substitute(tree / "debian/debgen.yaml", r"\Z", more)
    debgen("generate", tree)
    assert not {"hooks", "fat-targets", "allow-partial"} & config(tree).keys()
    assert "# Mine.\ncompress: false\n" in (tree / "debian/debgen.yaml").read_text()


def test_what_the_maintainer_wrote_for_rebuild_is_not_dropped_unasked(tree, unsplit):
    override = toy.write_files(tree, {"debian/debgen/templates/common.postinst": "mine"})
    assert "common.postinst: no template" in debgen("generate", override, status=2).stderr
    shutil.rmtree(tree / "debian/debgen/templates")
    toy.edit(tree / "debian/libtoy0-gfx10.postinst", "set -e", "set -e; mine")
    assert "edited by hand" in debgen("generate", tree, status=2).stderr


def test_there_is_no_move_back(split):
    toy.edit(split / "debian/debgen.yaml", "method: packs", "method: rebuild")
    assert ":3: the rebuild method is gone" in debgen("generate", split, status=2).stderr


def test_a_preinst_with_crlf_or_without_its_mode_is_written_again(released):
    debgen("generate", released)
    clean = snapshot(released)
    (released / "debian/libtoy0-gfx8.preinst").chmod(0o644)
    path = released / "debian/libtoy0-gfx10.preinst"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "2 updated" in debgen("generate", released).stderr
    assert snapshot(released) == clean


@pytest.mark.chroot
@pytest.mark.parametrize(
    ("release", "options"),
    [(RELEASE_0_1, ()), (RELEASE_0_2, ()), (RELEASE_0_2, ("--method", "packs"))],
)
@pytest.mark.parametrize(
    ("suite", "source"),
    [("trixie", "rocsparse"), ("trixie", "rocblas"), ("sid", "rocsolver"), ("sid", "rocfft")],
)
def test_debian_s_packaging_migrates_checks_clean_and_reverts(
    tmp_path, suite, source, release, options
):
    tree = upstream.unpack_packaging(tmp_path / source, suite, source)
    before = snapshot(tree)
    old_debgen(release, "init", *options, tree)
    names = list(stanzas(tree))
    uploaded = shutil.copytree(tree, tmp_path / "uploaded" / source)
    toy.release(uploaded)
    assert NO_NEW in debgen("generate", uploaded).stderr
    debgen("generate", tree)
    for migrated in (tree, uploaded):
        assert list(stanzas(migrated)) == names
        assert not faults(check(migrated, suite=suite))
    debgen("revert", tree)
    assert snapshot(tree) == before
