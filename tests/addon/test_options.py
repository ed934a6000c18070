"""dh_debgen's options and settings, and a source that has only the build dependency."""

import shutil

import pytest

from debgen.formats import pack
from debgen.formats.region import open_region
from tests.addon import hiptoy, support
from tests.formats.split import packs_inside, packs_inside_deb
from tests.pretend_gpu import PretendGpus
from tests.source import debs
from tests.source.conftest import snapshot
from tests.source.debs import LIBDIR
from tests.support import toy
from tests.support.cli import debgen

pytestmark = pytest.mark.chroot

LIBRARY = f"{LIBDIR}/libtoy.so.0.1"
PACKS = f"{LIBDIR}/amdgpu-packs/libtoy.so.0.1"
ISAS = hiptoy.THREE_GROUPS.split(";")


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    """It has built /build/toy, whose one change is the build dependency."""
    with support.builder("trixie", tmp_path_factory.mktemp("options")) as machine:
        tree = hiptoy.write_library(machine.shared / "toy")
        hiptoy.add_build_dependency(tree)
        toy.build(machine, tree, env={"DEB_BUILD_OPTIONS": "parallel=2"})
        yield machine


class Staged:
    """A split source, just before dh_debgen."""

    def __init__(self, builder, name):
        self.builder = builder
        self.tree = hiptoy.write_library(builder.shared / name)
        self.debian = self.tree / "debian"
        debgen("init", cwd=self.tree)
        installed = builder.shared / "toy/debian/tmp"
        shutil.copytree(installed, self.debian / "libtoy0", symlinks=True)
        self.fat = (installed / LIBRARY).read_bytes()

    def run(self, script, **options):
        return self.builder.run(script, cwd=f"/build/{self.tree.name}", **options)

    def holders(self, pattern):
        return {path.relative_to(self.debian).parts[0] for path in self.debian.glob(f"*/{pattern}")}

    def header(self):
        with open_region(self.debian / "libtoy0-gfx10" / PACKS / "gfx1030.pack") as region:
            return pack.read_header(region)


@pytest.fixture
def staged(builder, request):
    return Staged(builder, "".join(filter(str.isalnum, request.node.name)))


def test_the_build_dependency_alone_is_enough(builder):
    built = builder.shared
    assert debs.built(built) == {"libtoy0", "libtoy0-dbgsym", "libtoy-dev"}
    inside = packs_inside_deb(debs.deb(built, "libtoy0"), f"{LIBDIR}/libtoy.so.0.1")
    assert set(inside) == set(ISAS)
    debug_files = debs.files(built, "libtoy0-dbgsym")
    assert {f"usr/lib/debug/{PACKS}/{isa}.debug" for isa in ISAS} < debug_files
    assert "libamdgpu-packs1 (>= 0.3.0)" in debs.field(built, "libtoy0", "Depends")
    builder.run("dpkg -i libtoy0_*.deb")
    run = PretendGpus(builder, *ISAS).call("toy_launch", "libtoy.so.0")
    assert run.isas_by_agent == {agent: {isa} for agent, isa in enumerate(ISAS)}


def test_no_act_changes_nothing(staged):
    before = snapshot(staged.tree)
    staged.run("for step in '' _installdeb _gencontrol _builddeb; do dh_debgen$step --no-act; done")
    assert snapshot(staged.tree) == before


@pytest.mark.parametrize("option", ["-Nlibtoy0", "-plibtoy-dev", "-Xdebian/libtoy0/usr/lib"])
def test_a_skipped_package_goes_whole_into_common(staged, option):
    staged.run(f"dh_debgen {option}; dh_debgen_installdeb")
    assert (staged.debian / "libtoy0-common" / LIBRARY).read_bytes() == staged.fat
    assert staged.holders("usr/lib") == {"libtoy0-common"}
    substvars = (staged.debian / "libtoy0.substvars").read_text()
    assert "debgen:Depends?=libtoy0-common (= ${binary:Version})\n" in substvars


def test_naming_the_library_means_its_groups_too_and_twice_is_harmless(staged):
    staged.run("dh_debgen -plibtoy0; dh_debgen; dh_debgen_installdeb -plibtoy0")
    assert staged.holders(PACKS) == {"libtoy0-gfx9-gcn", "libtoy0-gfx10", "libtoy0-gfx11"}
    assert "libtoy0-gfx11 (=" in (staged.debian / "libtoy0.substvars").read_text()
    before = snapshot(staged.tree)
    staged.run("dh_debgen_installdeb")
    assert snapshot(staged.tree) == before


def test_a_skipped_groups_code_goes_into_common(staged):
    hiptoy.append(staged.debian / "debgen.yaml", 'exclude: ["*_gfx1010.dat"]\n')
    log = staged.run("dh_debgen -Nlibtoy0-gfx11 -X_gfx906.dat; dh_debgen_installdeb").stdout
    assert "gfx1100 went into libtoy0-common" in log
    (library,) = staged.debian.glob(f"libtoy0-common/{LIBDIR}/libtoy.so.0.1")
    assert list(packs_inside(library.read_bytes())) == ["gfx1100"]
    data = f"{LIBDIR}/{hiptoy.DATA}/TensileLibrary"
    for isa in ("gfx906", "gfx1010", "gfx1100"):
        assert staged.holders(f"{data}_{isa}.dat") == {"libtoy0-common"}
    assert staged.holders(f"{data}_gfx1030.dat") == {"libtoy0-gfx10"}


@pytest.mark.parametrize(
    ("setting", "options", "compressed", "debug_in_pack", "dbgsym"),
    [
        ("", "", True, False, True),
        ("", "noautodbgsym", True, False, False),
        ("", "nostrip", True, True, False),
        ("keep-debug: true\ncompress: false\n", "", False, True, False),
    ],
)
def test_debug_information(staged, setting, options, compressed, debug_in_pack, dbgsym):
    hiptoy.append(staged.debian / "debgen.yaml", setting)
    staged.run("dh_strip; dh_debgen", env={"DEB_BUILD_OPTIONS": options})
    assert staged.header().compressed == compressed
    with open_region(staged.debian / "libtoy0-gfx10" / PACKS / "gfx1030.pack") as region:
        (code,) = (code.read(0, code.size) for _, code in pack.code_objects(region))
    assert (code in staged.fat) == (b"library.hip" in code) == debug_in_pack
    assert (staged.debian / ".debhelper/libtoy0-gfx10/dbgsym-root").exists() == dbgsym


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("debgen.yaml", "gfx10", "gfx1o", r"debian/debgen.yaml:"),
        ("debgen.yaml", "method: packs", "method: rebuild", "rebuild"),
        ("control", "Package: libtoy0-common", "Package: libtoy0-shared", "run debgen generate"),
    ],
)
def test_bad_settings_stop_the_build_before_anything_is_cut(staged, file, old, new, message):
    toy.edit(staged.debian / file, old, new)
    result = staged.run("dh_debgen", check=False)
    assert result.returncode and "Traceback" not in result.stdout
    assert result.stdout.startswith("dh_debgen: error: ") and message in result.stdout
    assert (staged.debian / "libtoy0" / LIBRARY).read_bytes() == staged.fat
