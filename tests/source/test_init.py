"""debgen init: what it finds, what it writes, and what it refuses."""

import shutil

import pytest
import yaml
from debian.changelog import Changelog
from debian.deb822 import Deb822

from debgen.base import resources
from debgen.source import changelog
from tests.source.conftest import snapshot
from tests.support import toy
from tests.support.cli import ROOT, debgen
from tests.support.toy import TEN_ISAS

FIVE = ["gfx8", "gfx9-gcn", "gfx9-cdna", "gfx10", "gfx11"]


def stanzas(tree):
    paragraphs = Deb822.iter_paragraphs((tree / "debian/control").read_text(), use_apt_pkg=False)
    return {stanza["Package"]: stanza for stanza in paragraphs if "Package" in stanza}


def group_packages(tree):
    return [name.partition("0-")[2] for name in stanzas(tree) if "-gfx" in name]


def config(tree):
    return yaml.safe_load((tree / "debian/debgen.yaml").read_text())


def test_the_config_and_the_changelog_entry(unsplit):
    debgen("init", unsplit, env={"DEBFULLNAME": "Équipe debgen", "DEBEMAIL": "e@debgen.example"})
    assert config(unsplit) == {
        "format": 2,
        "method": "packs",
        "packages": {"libtoy0": "1.0-2"},
        "soname": "libtoy.so.0",
        "groups": FIVE,
    }
    assert group_packages(unsplit) == FIVE
    entry = Changelog((unsplit / "debian/changelog").read_text(), strict=True)[0]
    assert (str(entry.version), entry.distributions) == ("1.0-2", "UNRELEASED")
    assert entry.author == "Équipe debgen <e@debgen.example>"
    assert "Split libtoy0 by GPU group, so that" in " ".join(entry.changes())


def test_an_open_entry_is_reused(unsplit):
    path = unsplit / "debian/changelog"
    path.write_text(toy.changelog_entry("toy", "2.0-1", "UNRELEASED") + "\n" + path.read_text())
    debgen("init", unsplit)
    entries = Changelog(path.read_text(), strict=True)
    assert [str(version) for version in entries.versions] == ["2.0-1", "1.0-1"]
    assert entries[0].changes()[1] == "  * Upload 2.0-1."
    assert entries[0].changes()[2].startswith("  * Split")
    assert config(unsplit)["packages"] == {"libtoy0": "2.0-1"}


@pytest.mark.parametrize(
    ("version", "following"),
    [("5.7.1-6", "5.7.1-7"), ("1:2-1.1", "1:2-2"), ("2-6+deb13u1", "2-7"), ("2-1~exp1", "2-1~exp2"),
     ("1.9", "1.10"), ("2-2+rocm1", "2-2+rocm2"), ("2-1ubuntu1", "2-1ubuntu2"), ("2-1+b1", "2-2"),
     ("2-0ubuntu1.1", "2-0ubuntu1.2"), ("2-1+local", "2-1+local1")],
)  # fmt: skip
def test_next_version(version, following):
    assert changelog.next_version(version) == following


def test_rules_stays_and_a_second_init_changes_nothing(unsplit):
    before = (unsplit / "debian/rules").read_text()
    debgen("init", unsplit)
    assert (unsplit / "debian/rules").read_text() == before
    state = snapshot(unsplit)
    debgen("init", unsplit / "debian/source")
    assert snapshot(unsplit) == state


def test_gfx9_whole(unsplit):
    debgen("init", "--whole", "GFX9", unsplit)
    assert group_packages(unsplit) == ["gfx8", "gfx9", "gfx10", "gfx11"]


@pytest.mark.parametrize(
    "flags",
    [
        'CMAKE_FLAGS := -DGPU_TARGETS:STRING="gfx90a:sramecc+:xnack-;gfx11-generic"',
        "CMAKE_FLAGS = '-DAMDGPU_TARGETS=gfx90a;gfx1100' # gfx803 is gone",
        "CMAKE_FLAGS = -DCMAKE_HIP_ARCHITECTURES=gfx90a\\;gfx1100",
        'ISAS = gfx90a \\\n  gfx1100\nCMAKE_FLAGS = -DGPU_TARGETS="$(subst $(space),;,${ISAS})"',
        'ifdef A\nL = gfx90a\nelse\nL = gfx1100\nendif\nCMAKE_FLAGS = -DGPU_TARGETS="$(L)"',
        'CMAKE_FLAGS = -D AMDGPU_TARGETS="gfx90a;gfx1100"',
        'define CMAKE_FLAGS\n-DGPU_TARGETS="gfx90a;gfx1100"\nendef',
        'GPU = -DGPU_TARGETS="gfx90a;gfx1100"\nCMAKE_FLAGS = -DA=1\nCMAKE_FLAGS += $(GPU)',
    ],
)
def test_ways_to_write_the_list(unsplit, flags):
    toy.edit(unsplit / "debian/rules", f'CMAKE_FLAGS = -DAMDGPU_TARGETS="{TEN_ISAS}"', flags)
    debgen("init", unsplit)
    assert group_packages(unsplit) == ["gfx9-cdna", "gfx11"]


@pytest.mark.parametrize("end", [" # a comment; with $(THIS)", ";", " ; # it's both", " -DA=#1"])
@pytest.mark.parametrize("flags", ["$(CMAKE_FLAGS)", '-DGPU_TARGETS="gfx906;gfx1030"'])
def test_what_may_follow_the_call(unsplit, flags, end):
    toy.edit(unsplit / "debian/rules", "-- $(CMAKE_FLAGS)", f"-- {flags}{end}")
    before = snapshot(unsplit)
    debgen("init", unsplit)
    assert "gfx10" in group_packages(unsplit)
    debgen("revert", unsplit)
    assert snapshot(unsplit) == before


@pytest.mark.parametrize("comment", ["# Merged by hand.\n\n", "/* C */\n", "$Id: x $\n"])
def test_a_comment_above_the_first_changelog_entry(unsplit, comment):
    path = unsplit / "debian/changelog"
    path.write_text(comment + path.read_text())
    before = snapshot(unsplit)
    debgen("init", unsplit)
    assert path.read_text().startswith(
        f"{comment}toy (1.0-2) UNRELEASED; urgency=medium\n\n  * Split"
    )
    debgen("revert", unsplit)
    assert snapshot(unsplit) == before


@pytest.mark.parametrize("command", ["$(shell touch ran)", "$$(touch ran)", "`touch ran`"])
def test_rules_is_never_run(unsplit, command):
    toy.edit(unsplit / "debian/rules", TEN_ISAS, command)
    report = debgen("init", cwd=unsplit).stderr
    assert "(set at build time)" in report and 'check that "groups"' in report
    assert not (unsplit / "ran").exists()
    assert config(unsplit)["groups"] == FIVE


def test_several_libraries_need_a_choice(unsplit):
    path = unsplit / "debian/control"
    path.write_text(path.read_text() + "\nPackage: libother2\nArchitecture: any\nDescription: x\n")
    error = debgen("init", unsplit, status=2).stderr
    assert "libtoy0, libother2" in error and "--package" in error
    assert 'did you mean "libtoy0"' in debgen("init", "--package=libtoy", unsplit, status=2).stderr
    debgen("init", "--package=libtoy0", unsplit)
    assert group_packages(unsplit) == FIVE


def test_a_gpu_backend_beside_the_library_is_not_passed_over(unsplit):
    path = unsplit / "debian/control"
    stanza = "\nPackage: libtoy0-backend-hip\nArchitecture: any\nDescription: x\n"
    path.write_text(path.read_text() + stanza)
    assert "any of libtoy0, libtoy0-backend-hip" in debgen("init", unsplit, status=2).stderr
    path.write_text(path.read_text() + "XB-X-ROCm-GPU-Architecture: gfx1030\n")
    debgen("init", unsplit)
    assert list(config(unsplit)["packages"]) == ["libtoy0-backend-hip"]


def test_a_source_of_headers_is_told_that_it_needs_no_split(unsplit):
    toy.edit(unsplit / "debian/control", "Package: libtoy0", "Package: libtoy-tests")
    assert "headers alone needs no split" in debgen("init", unsplit, status=2).stderr


def test_an_only_packages_dh_exec_list_stays_a_script(unsplit):
    path = unsplit / "debian/control"
    path.write_text(path.read_text().partition("\n# The")[0])
    toy.write_files(unsplit, {"debian/libtoy0.install": "#!/usr/bin/dh-exec\na => usr/share/b"})
    fix_up = "execute_after_dh_auto_install:\n\trm -f debian/libtoy0/usr/share/LICENSE\n%:"
    toy.edit(unsplit / "debian/rules", "%:", fix_up)
    before = snapshot(unsplit)
    assert "rules:5: at this step the files of libtoy0 are in" in debgen("init", unsplit).stderr
    lines = (unsplit / "debian/libtoy0.install").read_text().splitlines()
    assert lines == ["#!/usr/bin/dh-exec", "a => usr/share/b", "debian/tmp/*"]
    debgen("revert", unsplit)
    assert snapshot(unsplit) == before


def test_a_new_isa_and_group_take_no_code_and_the_map_stays_with_the_package(unsplit, tmp_path):
    with open(resources.ARCHMAP) as file:
        text = file.read().replace("\ngroups:\n", "\ngroups:\n  gfx14:\n    isas: [gfx1400]\n")
    text = text.replace("\nisas:\n", "\nisas:\n  gfx1400: {kind: discrete, pci: [abcd]}\n")
    (tmp_path / "map.yaml").write_text(text)
    toy.edit(unsplit / "debian/rules", TEN_ISAS, "gfx1030;gfx1400")
    debgen("--archmap", tmp_path / "map.yaml", "init", unsplit)
    assert group_packages(unsplit) == ["gfx14", "gfx10"]
    debgen("generate", "--check", unsplit)


def test_a_first_packaging(tmp_path):
    tree = shutil.copytree(ROOT / "debian-examples/hipdemo", tmp_path / "hipdemo-v1.2")
    shutil.rmtree(tree / "debian")
    debgen("init", cwd=tree)
    assert group_packages(tree) == FIVE
    assert {"libhipdemo0", "libhipdemo-dev"} <= stanzas(tree).keys()
    assert (tree / "debian/changelog").read_text().startswith("hipdemo (1.2-1) UNRELEASED")
    assert (tree / "debian/libhipdemo-dev.install").read_text().split() == [
        "usr/include",
        "usr/lib/*/cmake",
        "usr/lib/*/libhipdemo.so",
    ]
    assert "Copyright: 2026 The debgen authors" in (tree / "debian/copyright").read_text()
    assert not list(tree.glob("debian/*NEWS"))
    debgen("generate", "--check", tree)


def test_a_first_packaging_without_a_soversion_asks_for_it(unsplit):
    shutil.rmtree(unsplit / "debian")
    toy.edit(unsplit / "CMakeLists.txt", "VERSION 0.1 SOVERSION 0", "SOVERSION ${computed}")
    assert "--soname" in debgen("init", unsplit, status=2).stderr
    assert not (unsplit / "debian").exists()
    debgen("init", "--soname", "libtoy.so.4", unsplit)
    assert "libtoy4-gfx10" in stanzas(unsplit)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("control", "Architecture: any\nDep", "Architecture any\nDep", "control:10: cannot parse"),
        ("control", "Priority: optional", "Section: x", "control:3: a second Section"),
        ("control", "Package: libtoy0", "Package: lib$(toy)0", "control:9: 'lib$(toy)0' is not"),
        ("control", "(= 13)", "(= 12)", "control:5: debgen needs debhelper compat level 13"),
        ("changelog", "toy (1.0-1)", "toy 1.0-1", "changelog:1: this is not a changelog header"),
        ("changelog", "1.0-1)", "1$(id)-1)", "changelog:1: '1$(id)-1' is not a valid version"),
        ("changelog", "1.0-1)", "1'-1)", 'changelog:1: "1\'-1" is not a valid version'),
        ("changelog", "1.0-1)", "1.0-)", "changelog:1: '1.0-' is not a valid version"),
    ],
)
def test_bad_input(unsplit, name, old, new, message):
    toy.edit(unsplit / "debian" / name, old, new)
    before = snapshot(unsplit)
    error = debgen("init", unsplit, status=2).stderr
    assert f"debian/{message}" in error and "; " in error
    assert snapshot(unsplit) == before


def test_no_control_file(tmp_path):
    for command in ("init", "generate", "revert"):
        assert "debian/control: no such file; " in debgen(command, tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_asking_for_rebuild_gives_the_upgrade_step(unsplit):
    before = snapshot(unsplit)
    error = debgen("init", "--method", "rebuild", unsplit, status=2).stderr
    assert "rebuild method is gone" in error and "debgen generate" in error
    assert snapshot(unsplit) == before
