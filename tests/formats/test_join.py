"""Cut files and packs, as `inspect` and the join see them."""

import json
import shutil

import pytest

from debgen.formats.model import Scan
from debgen.formats.scan import read_joined, read_path
from debgen.formats.target_id import Target
from debgen.gpus.needs import coverage, requirements
from tests.support.cli import debgen

from .samples import FAT, MAP, bundle, deb
from .split import LIBRARY, PACKS, as_deb, install, split

GROUPS = ("gfx9-gcn", "gfx9-cdna", "gfx10", "gfx11")


def inspect(*arguments, status=0):
    return json.loads(debgen("inspect", "--json", *arguments, status=status).stdout)


def states(found):
    return {pack["target"]: pack["state"] for pack in found["packs"]}


def test_the_join_gives_the_bundles_back(tmp_path, linker):
    top = split(linker, tmp_path, [bundle(), bundle(["gfx1030", "gfx900"], salt=1)])
    root = install(top, tmp_path / "root", *GROUPS)
    cut = next(m for m in read_joined(root, MAP, Scan(verify_packs=True)).members if m.stub)
    assert [list(map(str, b.targets)) for b in cut.bundles] == [list(FAT), ["gfx1030", "gfx900"]]
    assert all(e.code.target == e.target for b in cut.bundles for e in b.device_entries)
    assert inspect(root, "--gpu=gfx1100", status=1)["gpus"][0]["causes"] == [
        f"{LIBRARY}: 1 of 2 bundles have no code for it"
    ]


def test_a_cut_file_that_was_not_joined_serves_no_gpu(tmp_path, packages):
    members = [m for m in read_path(install(packages, tmp_path, "gfx10"), MAP).members if m.stub]
    answer = coverage.answer(MAP, requirements.units(MAP, members), Target("gfx1030"))
    assert [(gap.path, gap.missing) for gap in answer.gaps] == [(LIBRARY, 2)]


def test_a_library_on_disk_finds_its_packs_through_a_link(tmp_path, packages):
    root = install(packages, tmp_path / "moved tree", "gfx10")
    (tmp_path / "libfoo.so").symlink_to(root / LIBRARY)
    for path in (tmp_path / "libfoo.so", root / LIBRARY, root):
        found = inspect(path, "--gpu=gfx1030,gfx1100", status=1)
        assert [gpu["loads"] for gpu in found["gpus"]] == [True, False]
        assert found["targets"] == {"gfx1010": 40000, "gfx1030": 40000}
        assert (found["choices"], found["errors"]) == ([], [])
    text = debgen("inspect", root / LIBRARY, "--gpu=gfx1100", status=1).stdout
    assert "its pack for gfx1100 is not here; libfoo0-gfx11 has it" in text
    text = debgen("inspect", root / LIBRARY).stdout
    assert "is cut: its GPU code is in 7 packs, with 2 found\n" in text
    assert "Verdict: leave alone: its GPU code is in packs already" in text


def test_parts_say_what_they_are(tmp_path, packages):
    shutil.copytree(packages, tmp_path, dirs_exist_ok=True)
    common = debgen("inspect", as_deb(tmp_path / "libfoo0-common")).stdout
    assert "1 cut file, no packs\n" in common and "no AMD GPU code" not in common
    assert "  not here: gfx1010, gfx1030, from libfoo0-gfx10\n" in common
    assert inspect(tmp_path / "libfoo0-common.deb", "--gpu=gfx1030", status=1)["gpus"][0]["missing"]

    group = debgen("inspect", as_deb(tmp_path / "libfoo0-gfx10")).stdout
    assert "2 packs, 2 ISAs\n" in group and "of a cut file that is not here" in group
    lone = inspect(tmp_path / "libfoo0-gfx10" / PACKS / "gfx1030.pack", "--gpu=gfx1010", status=1)
    assert (lone["targets"], lone["files"][0]["kind"]) == ({"gfx1030": 40000}, "pack")


def test_the_packages_of_one_library_are_judged_together(tmp_path, packages):
    shutil.copytree(packages, tmp_path, dirs_exist_ok=True)
    debs = [as_deb(tmp_path / f"libfoo0-{suffix}") for suffix in ("gfx10", "common", "gfx11")]
    found = inspect(*debs, "--gpu=gfx1030,gfx1100")
    assert found["targets"] == dict.fromkeys(["gfx1010", "gfx1030", "gfx1100"], 40000)
    assert all(each["gpus"] == found["gpus"] for each in found["inputs"])
    assert "Those 3 together: " in debgen("inspect", *debs).stdout
    assert "libfoo0-gfx9-gcn has it" in debgen("inspect", *debs, "--gpu=gfx906", status=1).stdout

    metapackage = tmp_path / "libfoo0.deb"
    metapackage.write_bytes(deb({"usr/share/doc/libfoo0/copyright": b"CC0"}))
    text = debgen("inspect", metapackage, *debs, "--gpu=gfx1030").stdout
    assert "gfx1030: yes" in text and "gfx1030: no" not in text
    assert "Those 4 together: " in debgen("inspect", metapackage, *debs).stdout


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "cut short": (lambda pack: pack.write_bytes(pack.read_bytes()[:-1]), "damaged", True),
    "empty": (lambda pack: pack.write_bytes(b""), "damaged", True),
    "header": (lambda pack: flip(pack, 20), "damaged", True),
    "code": (lambda pack: flip(pack, -500), "damaged", False),
    "other ISA": (lambda pack: shutil.copy(pack.with_name("gfx1010.pack"), pack), "foreign", True),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_bad_pack_is_named_and_costs_its_gpu_alone(tmp_path, packages, name):
    spoil, state, shows_in_header = DAMAGE[name]
    spoil(install(packages, tmp_path, "gfx10") / PACKS / "gfx1030.pack")
    for path in (tmp_path, tmp_path / LIBRARY):
        found = inspect(path, "--gpu=gfx1030,gfx1010", status=2)
        assert (states(found)["gfx1030"], len(found["errors"])) == (state, 1)
        assert [gpu["loads"] for gpu in found["gpus"]] == [False, True]
    quick = inspect(tmp_path, "--quick", status=2 if shows_in_header else 0)
    assert states(quick)["gfx1030"] == (state if shows_in_header else "ok")


def test_a_pack_of_another_build_is_foreign(tmp_path, packages, linker):
    other = split(linker, tmp_path / "other", [bundle(salt=2), bundle(salt=3)])
    root = install(packages, tmp_path / "root", "gfx10")
    shutil.copytree(other / "libfoo0-gfx11", root, dirs_exist_ok=True)
    result = debgen("inspect", root, "--gpu=gfx1030", status=2)
    assert "gfx1030: yes" in result.stdout
    assert "foreign: gfx1100, from libfoo0-gfx11" in debgen("inspect", root, status=2).stdout
    assert "another build or another file; install libfoo0-gfx11 again" in result.stderr
