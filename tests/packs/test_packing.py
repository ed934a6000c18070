"""pack_tree(): what it changes in a tree, and in which order."""

import os
import shutil

import pytest

from debgen.base.errors import UserError
from debgen.formats import tensilefile, tree
from debgen.formats.target_id import Target
from debgen.packs import packing
from debgen.packs.cutter import Settings
from tests.formats.samples import bundle
from tests.formats.split import IMPORT

from .standin import CONTENTS, KERNELS, LIB, LIBRARY, SHIPPED
from .support import contents, only, pack, split_up


def compressed_names(root):
    files = (root / KERNELS).iterdir()
    return {f.name for f in files if f.exists() and tensilefile.is_tensile_file(f.read_bytes())}


def test_every_file_stays_where_it_is_and_no_other_appears(root, linker):
    shutil.copy(linker.link([bundle()], extra=IMPORT), root / LIB / "libfoo.so.0")
    (root / KERNELS / "extop_gfx1100.co").chmod(0o640)
    os.utime(root / KERNELS / "extop_gfx1100.co", (1, 1))
    before = contents(root)
    packed = pack(root)
    after = contents(root)
    assert after.keys() == before.keys() and compressed_names(root) == CONTENTS.keys()
    assert {c.path for c in packed.changes} == {p for p in before if before[p] != after[p]}
    saved = sum(map(len, before.values())) - sum(map(len, after.values()))
    assert packed.size_before - packed.size_after == saved
    assert [cut.path for cut in packed.cut_files] == [f"{LIB}/libfoo.so.0", LIBRARY]
    status = (root / KERNELS / "extop_gfx1100.co").stat()
    assert (status.st_mode & 0o777, status.st_mtime, packed.notices) == (0o640, 1, ())
    assert pack(root) == packing.PackedTree()


def test_with_another_directory_to_write_into_the_tree_waits_for_the_swap(root, tmp_path):
    before = contents(root)
    packed = pack(root, into=tmp_path / "new")
    new = contents(tmp_path / "new")
    assert contents(root) == before and new.keys() == {change.path for change in packed.changes}
    packing.swap(root, tmp_path / "new", packed)
    assert contents(root) == before | new


@pytest.mark.parametrize("renames", [0, 1, 4])
def test_a_run_that_ends_halfway_leaves_a_working_tree(stand_in, root, monkeypatch, renames):
    expected = stand_in.tree(root.with_name("expected"))
    pack(expected)
    done, rename = [], os.rename

    def failing(source, destination):
        if not str(destination).startswith(f"{root}/usr"):
            return rename(source, destination)
        if len(done) == renames:
            raise KeyboardInterrupt
        return done.append(rename(source, destination))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "rename", failing)
        pack(root)
    for name in CONTENTS:
        assert stand_in.read(root, name).stdout in (CONTENTS[name], SHIPPED[name])
    pack(root)
    assert contents(root) == contents(expected)


def test_one_file_that_cannot_be_read_changes_nothing(root):
    (root / KERNELS / "extop_gfx1100.co").write_bytes(SHIPPED["extop_gfx1100.co"][:-9])
    before = contents(root)
    with pytest.raises(UserError, match=r"extop_gfx1100\.co"):
        pack(root)
    assert contents(root) == before


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("unknown", "opens them in a way that the loader does not know"),
        ("excluded", "librocblas.so.4 reads them, and was not cut"),
        ("second copy", "opt/librocblas-0123abcd.so.4 reads them, and was not cut"),
        ("static", "librocblas.a opens them in a way"),
        ("elsewhere", "no library that is known to read them lies beside them"),
    ],
)
def test_files_stay_plain_unless_all_their_readers_use_the_loader(stand_in, tmp_path, case, reason):
    root = stand_in.tree(tmp_path, "unknown.so" if case == "unknown" else "known.so")
    exclude = ["opt/librocblas-0123abcd.so.4", LIBRARY if case == "excluded" else ""]
    (root / "opt").mkdir()
    if case == "second copy":
        shutil.copy(root / LIBRARY, root / exclude[0])
    if case == "static":
        (root / LIB / "librocblas.a").write_bytes(b"!<arch>\n")
    if case == "elsewhere":
        (root / LIBRARY).rename(root / "opt/librocblas.so.4")
    packed = pack(root, exclude=exclude, keep=only("gfx1030"))
    assert contents(root / KERNELS) == SHIPPED and not packed.dropped
    (notice,) = packed.notices
    assert notice.startswith("not compressed: ") and reason in notice


def test_only_the_listed_files_change(root):
    listed = [LIBRARY, f"{KERNELS}/extop_gfx1100.co"]
    packed = pack(root, members=list(tree.listed(str(root), listed)))
    assert [change.path for change in packed.changes] == listed


def test_without_compression_the_files_stay_plain(root):
    assert not pack(root, Settings(compress=False)).notices
    assert contents(root / KERNELS) == SHIPPED


def test_hard_links_stay_links_and_copies_outside_keep_their_bytes(root, tmp_path):
    name = root / KERNELS / "Kernels.so-000-gfx1030.hsaco"
    os.link(name, name.with_name("Kernels.so-000-gfx1031.hsaco"))
    os.link(name, tmp_path / "cache")
    os.link(root / LIBRARY, root / LIB / "librocblas.so")
    os.link(root / KERNELS / "extop_gfx1100.co", root / "read-by-another.co")
    pack(root)
    assert name.samefile(name.with_name("Kernels.so-000-gfx1031.hsaco"))
    assert (root / LIBRARY).samefile(root / LIB / "librocblas.so")
    assert (tmp_path / "cache").read_bytes() == CONTENTS[name.name]
    assert CONTENTS.keys() - compressed_names(root) == {"extop_gfx1100.co"}


def test_other_gpus_files_go_but_for_what_a_link_needs(stand_in, root):
    (root / KERNELS / "extop_gfx1030.co").symlink_to("extop_gfx1100.co")
    images = root / "usr/lib/aotriton.images"
    for family in ("gfx1030", "gfx110x"):
        (images / f"amd-{family}").mkdir(parents=True)
        (images / f"amd-{family}/attn.aks2").write_text("kernels")
    (root / "results_gfx1100.co").write_text("a user's own")
    packed = pack(root, keep=only("gfx1030"))
    assert {Target("gfx1100"), Target.parse("gfx90a:xnack-")} <= set(packed.dropped)
    assert contents(images).keys() == {"amd-gfx1030/attn.aks2"}
    assert (root / "results_gfx1100.co").exists()
    assert stand_in.read(root, "extop_gfx1030.co").stdout == CONTENTS["extop_gfx1100.co"]


@pytest.mark.parametrize("compress", [True, False])
def test_a_group_package_can_share_no_path_with_the_original(root, compress):
    original = contents(root).keys()
    result = split_up(root, Settings(compress=compress), behind_links=True)
    assert [group.name for group in result.allocation.groups] == ["gfx9-cdna", "gfx10", "gfx11"]
    stored = contents(root.with_name("librocblas4-gfx10"))
    assert len(stored) == 4 and original.isdisjoint(stored)
    assert all(tensilefile.package_of_stored(path) == "librocblas4-gfx10" for path in stored)
    assert {path.name for path in (root / KERNELS).iterdir()} == SHIPPED.keys()
