"""Dividing a staged package: data files, control files, overrides and relations. No build."""

import os
import subprocess

import pytest

from debgen.base.errors import UserError
from debgen.formats.target_id import Target
from debgen.gpus import archmap
from debgen.packs import manifest, overrides, relations, scripts
from debgen.packs.allocation import allocate
from debgen.packs.cutter import PackDestination, Settings
from debgen.packs.divide import divide
from debgen.packs.split import move_data_files, split
from tests.support import toy

MAP = archmap.load()
GROUPS = [MAP.group(name) for name in ("gfx9-gcn", "gfx9-cdna", "gfx10", "gfx11")]
GCN, CDNA, GFX10, GFX11 = GROUPS
LIBRARY = "usr/lib/x86_64-linux-gnu/rocblas/4.4/library"


def targets(text):
    return tuple(map(Target.parse, text.split()))


def stage(root, *entries):
    """Entries are "FILE", "DIRECTORY/", "SYMLINK -> TEXT" or "HARDLINK == FILE"."""
    for entry in entries:
        name, kind, other = [*entry.split(), "", ""][:3]
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "->":
            path.symlink_to(other)
        elif kind == "==":
            os.link(root / other, path)
        elif name.endswith("/"):
            path.mkdir()
        else:
            path.write_text(name)
    return root


def listing(root):
    """Files, links and empty directories."""
    found = set()
    for directory, directories, files in os.walk(root):
        links = [name for name in directories if os.path.islink(f"{directory}/{name}")]
        found.update(os.path.relpath(f"{directory}/{name}", root) for name in files + links)
        if not directories and not files:
            found.add(os.path.relpath(directory, root) + "/")
    return found


def split_data(tmp_path, *entries, below=LIBRARY, exclude=()):
    """By package, what it has after the split, and the result."""
    root = tmp_path / "home"
    stage(root / below, *entries)
    groups = {g: PackDestination(f"libfoo0-{g.name}", tmp_path / g.name, None) for g in GROUPS}
    home = PackDestination("libfoo0-common", root, None)
    result = split(root, home, groups, MAP, Settings(), exclude)
    return {path.name: listing(path / below) for path in tmp_path.iterdir()}, result


def test_plain_files_keep_their_paths_and_shared_ones_stay(tmp_path):
    shared = {
        "TensileLibrary.dat",
        "TensileLibrary_Type_SS_Contraction_l_Ailk_Bjlk_Cijk_Dijk_fallback.dat",
        "hipblasltTransform.hsaco",
        "notes_gfx1030.txt",
        "timings_gfx90a.dat",
    }
    cdna = {"Kernels.so-000-gfx90a-xnack+.hsaco", "TensileLibrary_lazy_gfx942.dat"}
    gfx10 = {"TensileLibrary_Type_SS_fallback_gfx1030.hsaco", "extop_gfx1030.co"}
    found, result = split_data(tmp_path, *shared, *cdna, *gfx10, "TensileLibrary_gfx1201.co")
    assert found == {
        "home": {*shared, "TensileLibrary_gfx1201.co"},
        "gfx9-cdna": cdna,
        "gfx10": gfx10,
    }
    assert result.allocation.groups == {
        CDNA: targets("gfx90a:xnack+ gfx942"),
        GFX10: targets("gfx1030"),
    }
    assert result.notices[0].endswith("no library that is known to read them lies beside them")
    assert result.notices[1:] == (
        "gfx1201 went into libfoo0-common, for want of a group's package",
    )


def test_no_directory_of_an_isa_stays_behind(tmp_path):
    entries = ("gfx942/deep/TensileLibrary.dat", "gfx1030/", "unrelated/", "shared.dat")
    found, _ = split_data(tmp_path, *entries)
    assert found == {
        "home": {"unrelated/", "shared.dat"},
        "gfx9-cdna": {"gfx942/deep/TensileLibrary.dat"},
        "gfx10": {"gfx1030/"},
    }


def test_aotritons_directories_move_whole_unless_they_span_groups(tmp_path):
    entries = ("amd-gfx110x/flash/attn.aks2", "amd-gfx90a/__signature__", "amd-gfx9xx/attn.aks2")
    found, _ = split_data(tmp_path, *entries, below="usr/lib/aotriton.images")
    assert found == {"gfx11": {entries[0]}, "gfx9-cdna": {entries[1]}, "home": {entries[2]}}


def test_links_follow_within_a_group(tmp_path):
    found, result = split_data(
        tmp_path,
        "a_gfx1030.co",
        "a_gfx1031.co -> a_gfx1030.co",
        f"a_gfx1032.co -> /{LIBRARY}/a_gfx1031.co",
        "b_gfx1030.co == a_gfx1030.co",
        "gfx1100/a.co",
        "gfx1101 -> gfx1100",
        "shared.co",
        "a_gfx906.co -> shared.co",
    )
    assert found == {
        "home": {"shared.co"},
        "gfx10": {"a_gfx1030.co", "a_gfx1031.co", "a_gfx1032.co", "b_gfx1030.co"},
        "gfx11": {"gfx1100/a.co", "gfx1101"},
        "gfx9-gcn": {"a_gfx906.co"},
    }
    assert (tmp_path / "gfx10" / LIBRARY / "b_gfx1030.co").stat().st_nlink == 2
    assert result.notices == ()


@pytest.mark.parametrize(
    ("entries", "staying"),
    [
        (["a_gfx1030.co", "default.co -> a_gfx1030.co"], {"a_gfx1030.co", "default.co"}),
        (["a_gfx1030.co", "a_gfx1100.co -> a_gfx1030.co"], {"a_gfx1030.co"}),
        (["a_gfx1030.co", "a_gfx1100.co == a_gfx1030.co"], {"a_gfx1030.co", "a_gfx1100.co"}),
        (["gfx1030/a.co", "gfx1100 -> gfx1030"], {"gfx1030/a.co"}),
        (
            ["gfx1030/a.co", "gfx1031 -> gfx1030", "any.co -> ../library/gfx1031/a.co"],
            {"gfx1030/a.co", "gfx1031", "any.co"},
        ),
    ],
)
def test_what_a_link_from_outside_the_group_needs_stays(tmp_path, entries, staying):
    found, result = split_data(tmp_path, *entries)
    assert found["home"] == staying
    assert result.notices[0].startswith("kept in libfoo0-common, where links need them: ")


def test_a_loop_of_links_ends_and_a_linked_directory_remains(tmp_path):
    found, _ = split_data(tmp_path, "a -> b", "b -> a", "data/a_gfx1030.co", "current -> data")
    assert found == {"home": {"a", "b", "data/", "current"}, "gfx10": {"data/a_gfx1030.co"}}


def test_excluded_files_stay(tmp_path):
    found, _ = split_data(
        tmp_path, "a_gfx1030.co", "b_gfx1030.co", exclude=[f"{LIBRARY}/a_gfx1030.co"]
    )
    assert found == {"home": {"a_gfx1030.co"}, "gfx10": {"b_gfx1030.co"}}


def test_data_alone_makes_no_group_for_a_library_that_lacks_its_code(tmp_path):
    root = stage(tmp_path / "home", f"{LIBRARY}/a_gfx1030.co", f"{LIBRARY}/a_gfx1100.co")
    groups = {group: PackDestination(group.name, tmp_path / group.name, None) for group in GROUPS}
    result = move_data_files(root, "libfoo0-common", groups, targets("gfx1030"), MAP)
    assert list(result.allocation.groups) == [GFX10]
    assert listing(root) == {f"{LIBRARY}/a_gfx1100.co"}


def divided(tmp_path, files, common_files=None):
    root = toy.write_files(tmp_path / "foo", files)
    common = toy.write_files(tmp_path / "common", common_files or {})
    allocation = allocate(targets("gfx1030 gfx1201"), GROUPS, MAP)
    divide("foo", root, common, {GFX10: tmp_path / "gfx10"}, allocation, "T")
    return root, common


def test_documentation_stays_and_the_rest_goes_to_common(tmp_path):
    staying = {"usr/share/doc/foo/copyright", "usr/share/bug/foo", "DEBIAN/control"}
    moving = {"etc/foo.conf", "usr/lib/libfoo.so.0", "DEBIAN/conffiles", "DEBIAN/shlibs"}
    root, common = divided(tmp_path, dict.fromkeys(staying | moving, "x\n"))
    facts = f"{manifest.DIRECTORY}/foo/T"
    assert listing(root) == {*staying, f"{overrides.DIRECTORY}/foo"}
    own = {f"{facts}/groups", f"{facts}/packs", f"{overrides.DIRECTORY}/foo-common"}
    assert listing(common) == moving | own
    assert (common / facts / "groups").read_text() == "gfx10 gfx1030\n"
    assert (common / facts / "packs").read_text() == "format 1\ntargets gfx1201\n"


def test_a_file_in_both_packages_is_refused(tmp_path):
    with pytest.raises(UserError, match="usr/lib/a is in both"):
        divided(tmp_path, {"usr/lib/a": "1"}, {"usr/lib/a": "2"})


def test_nothing_is_written_through_a_link_out_of_the_package(tmp_path):
    (tmp_path / "outside").mkdir()
    stage(tmp_path / "foo", f"usr/share/lintian/overrides -> {tmp_path}/outside")
    with pytest.raises(UserError, match="out of the package"):
        divided(tmp_path, {})
    assert not any((tmp_path / "outside").iterdir())


def test_scripts_of_both_packages_run_and_either_can_fail(tmp_path):
    _, common = divided(
        tmp_path,
        {"DEBIAN/preinst": '#!/bin/sh -e\necho "library $1"\n[ "$1" != library ]\necho end'},
        {"DEBIAN/preinst": '#!/bin/sh\necho "common $1"\n[ "$1" = common ] && exit 3\nexit 0\n'},
    )

    def run(argument):
        result = subprocess.run([common / "DEBIAN/preinst", argument], capture_output=True)
        return result.returncode, result.stdout.decode().splitlines()

    assert run("install") == (0, ["common install", "library install", "end"])
    assert run("common") == (3, ["common common"])
    assert run("library") == (1, ["common library", "library library"])
    with pytest.raises(UserError, match="not in shell"):
        scripts.joined("#!/bin/sh\n", "#!/usr/bin/perl\n", "preinst")


def test_only_commands_that_ask_for_the_packages_files_get_the_new_name():
    script = (
        "py3compile -p foo:amd64 /usr/share/foo\ndpkg -L foo | grep py\ninvoke-rc.d foo start\n"
    )
    assert scripts.renamed(script, "foo", "foo-common").splitlines() == [
        "py3compile -p foo-common:amd64 /usr/share/foo",
        "dpkg -L foo-common | grep py",
        "invoke-rc.d foo start",
    ]


def test_overrides_go_where_their_files_are():
    text = (
        "# Why.\nfoo binary: one [usr/lib/*/a_gfx*.co]\n"
        "two word [usr/share/foo.txt:3]\nfoo [amd64]: three\nfoo-bar-tag a: b\n"
    )
    paths = {
        "foo": [],
        "foo-common": ["usr/share/foo.txt"],
        "foo-gfx10": ["usr/lib/T/a_gfx1030.co"],
    }
    assert overrides.share_out(text, "foo", paths) == {
        "foo": "foo [amd64]: three\nfoo-bar-tag a: b\n",
        "foo-common": "two word [usr/share/foo.txt:3]\n"
        "foo-common [amd64]: three\nfoo-bar-tag a: b\n",
        "foo-gfx10": "# Why.\nfoo-gfx10 binary: one [usr/lib/*/a_gfx*.co]\n"
        "foo-gfx10 [amd64]: three\nfoo-bar-tag a: b\n",
    }


def test_the_metapackages_relations():
    allocation = allocate(targets("gfx1030 gfx906"), GROUPS, MAP)
    found = relations.metapackage("foo", allocation, "1", {"base": {}})
    assert found.depends == (
        "base-meta",
        "foo-gfx9-gcn (= 1) | amdgpu-without-gfx9-gcn",
        "foo-gfx10 (= 1) | amdgpu-without-gfx10",
        "foo-common (= 1)",
    )
    assert (found.provides, found.architecture) == (("foo-meta",), "gfx906 gfx1030")
    for text in ("gfx1030 gfx1201", ""):
        allocation = allocate(targets(text), GROUPS, MAP)
        assert relations.metapackage("foo", allocation, "1", {}).depends[-1] == "foo-common (= 1)"


def test_a_group_needs_the_groups_of_other_libraries_that_serve_its_gpus():
    joined = next(
        group for group in MAP.groups.values() if set(group.joins) >= {GCN.name, CDNA.name}
    )
    base = {"gfx9-gcn": targets("gfx9-generic"), "gfx9-cdna": targets("gfx90a")}
    dependencies = {"base": {**base, "gfx12": targets("gfx12-generic")}}
    allocation = allocate(targets("gfx906 gfx1030 gfx1201"), GROUPS, MAP)
    found = relations.group("foo", GCN, allocation, MAP, "1", dependencies)
    assert found.depends == ("base-gfx9-gcn",)
    assert found.replaces == ("foo-common (<< 1)", f"foo-{joined.name} (<< 1)")
    assert relations.group("foo", GFX10, allocation, MAP, "1", dependencies).depends == ()
    found = relations.common("foo", allocation, MAP, "1", dependencies)
    assert found.depends == ("base-gfx12 | amdgpu-without-gfx12",)

    allocation = allocate(targets("gfx906"), [joined], MAP)
    assert relations.group("foo", joined, allocation, MAP, "1", dependencies).depends == (
        "base-gfx9-gcn | amdgpu-without-gfx9-gcn",
        "base-gfx9-cdna | amdgpu-without-gfx9-cdna",
    )
