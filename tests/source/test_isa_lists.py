"""The ISA lists of debian/rules, written there or taken from pkg-rocm-tools."""

import pytest

from debgen.source import isa_lists
from debgen.source.rules import Rules
from tests.source.test_init import FIVE, group_packages
from tests.support import toy
from tests.support.archive import unpacked_package
from tests.support.cli import debgen

COMPUTED = "FLAGS = -DGPU_TARGETS=\"$(shell rocm-target-arch --sep ';')\"\n"
CONFIGURE = "override_dh_auto_configure:\n\tdh_auto_configure -- $(FLAGS)\n"
USES_L = 'FLAGS = -DGPU_TARGETS="$(L)"\n'
IN_A_PROFILE = "ifneq (,$(filter pkg.a.quick,$(DEB_BUILD_PROFILES)))\n{}\nendif\n"


@pytest.fixture
def rocm_tools(tmp_path, monkeypatch):
    files = {"sid": "# Old\ngfx803\n\ngfx1030\n", "experimental": "gfx1030\ngfx1200\n"}
    directory = toy.write_files(tmp_path / "lists", files)
    (directory / "unstable").symlink_to("sid")
    monkeypatch.setenv("DEBGEN_BUILD_TARGETS", str(directory))


def words(text, distribution="unstable"):
    lists = isa_lists.read(Rules(text + CONFIGURE))
    found = isa_lists.for_distribution(lists, distribution)
    return found and " ".join(found.words)


def test_each_distribution_has_its_list(rocm_tools):
    assert words(COMPUTED, "experimental") == "gfx1030 gfx1200"
    assert words(COMPUTED, "UNRELEASED") == "gfx803 gfx1030"
    assert words(COMPUTED.replace("--sep", "--dist experimental --sep")).endswith("1200")
    assert words(COMPUTED.replace("';'", "';' | sed s/gfx803//")) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (IN_A_PROFILE.format("export ROCM_TARGET_ARCH_FIXED=gfx1030") + COMPUTED, "gfx803 gfx1030"),
        ("export ROCM_TARGET_ARCH_FIXED=gfx906\n" + COMPUTED, "gfx906"),
        (IN_A_PROFILE.format("FLAGS += -DGPU_TARGETS=gfx1030"), None),
        (IN_A_PROFILE.format("L = gfx1030") + 'FLAGS = -DGPU_TARGETS="$(L)"\n', None),
        ("ifdef A\nelse\nL = gfx1030\nendif\nFLAGS = -DGPU_TARGETS=$(L)\n", None),
        ("ifdef A\nL = gfx906\nelse ifdef B\nL = gfx908\nendif\n" + USES_L, None),
        ("ifdef A\nL = gfx906\nelse\nifdef B\nL = gfx908\nendif\nendif\n" + USES_L, None),
        (
            "ifdef A\nL = gfx906\nelse\nifdef B\nL = gfx908\nelse\nL = gfx90a\nendif\nendif\n"
            + USES_L,
            "gfx906 gfx908 gfx90a",
        ),
        ("ifndef L\nL = gfx1030\nendif\nFLAGS = -DGPU_TARGETS=$(L)\n", "gfx1030"),
        (
            "L = gfx906\n" + IN_A_PROFILE.format("L = gfx1030") + 'FLAGS = -DGPU_TARGETS="$(L)"\n',
            "gfx906 gfx1030",
        ),
    ],
)
def test_a_list_for_some_builds_is_not_the_whole_list(rocm_tools, text, expected):
    assert words(text) == expected


def test_a_profile_s_fixed_list_does_not_narrow_the_split(unsplit, monkeypatch, tmp_path):
    """As in ggml, on a machine without pkg-rocm-tools."""
    monkeypatch.setenv("DEBGEN_BUILD_TARGETS", str(tmp_path / "absent"))
    toy.edit(unsplit / "debian/rules", toy.TEN_ISAS, "$(shell rocm-target-arch --sep ';')")
    fixed = IN_A_PROFILE.format("export ROCM_TARGET_ARCH_FIXED=gfx1030")
    toy.edit(unsplit / "debian/rules", "%:", fixed + "%:")
    assert "whose lists are in pkg-rocm-tools" in debgen("init", unsplit).stderr
    assert group_packages(unsplit) == FIVE


def test_init_reports_the_list_that_it_took_from_the_tools(unsplit, rocm_tools):
    toy.edit(unsplit / "debian/rules", toy.TEN_ISAS, "$(shell rocm-target-arch --sep ';')")
    report = " ".join(debgen("init", unsplit).stderr.split())
    assert "libtoy0-gfx8 gfx803 libtoy0-gfx10 gfx1030" in report
    assert "pkg-rocm-tools" not in report and "computed by the build" not in report


@pytest.mark.chroot
def test_init_takes_the_groups_of_unstable_s_list_in_the_real_package(unsplit):
    lists = unpacked_package("sid", "pkg-rocm-tools") / isa_lists.ROCM_TOOLS_LISTS.lstrip("/")
    toy.edit(unsplit / "debian/rules", toy.TEN_ISAS, "$(shell rocm-target-arch --sep ';')")
    debgen("init", unsplit, env={"DEBGEN_BUILD_TARGETS": str(lists)})
    assert group_packages(unsplit) == FIVE
    # Where pkg-rocm-tools is not installed, the same tree is still up to date.
    debgen("generate", "--check", unsplit)
