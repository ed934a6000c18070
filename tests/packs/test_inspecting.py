"""debgen inspect on Tensile's files when compressed, and with --extract."""

import json
import shutil

import pytest

from tests.formats import samples
from tests.formats.samples import FAT, bundle, code_object, compressed
from tests.formats.split import IMPORT
from tests.support.cli import debgen

from .standin import CONTENTS, KERNELS, LIB
from .support import contents, install, only, pack, split_up
from .test_tensile_hooks import CODE, DAMAGES


def inspect(*arguments, status=0):
    return json.loads(debgen("inspect", "--json", *arguments, status=status).stdout)


def as_deb(tree):
    files = {}
    for path in tree.rglob("*"):
        name = str(path.relative_to(tree))
        if path.is_symlink():
            files[name] = ("symlink", str(path.readlink()))
        elif path.is_file():
            files[name] = path.read_bytes()
    deb = tree.with_name(f"{tree.name}.deb")
    deb.write_bytes(samples.deb(files))
    return deb


@pytest.mark.parametrize("options", [[], ["--quick"]])
def test_a_packed_tree_reads_as_the_plain_one_did(root, options):
    before = inspect(root, "--gpu=gfx1030", *options)
    pack(root)
    for path in (root, as_deb(root)):
        after = inspect(path, "--gpu=gfx1030", *options)
        assert after["targets"]["gfx1030"] == before["targets"]["gfx1030"]
        assert (after["gpus"], after["unopened"], after["choices"]) == (before["gpus"], [], [])


def test_the_forecast_counts_tensiles_files(root):
    (root / KERNELS / "extop_gfx1100.co").unlink()
    forecast = {choice["choice"]: choice["default"] for choice in inspect(root)["choices"]}
    pack(root)
    real = sum(map(len, contents(root).values()))
    assert forecast["packs"] == pytest.approx(real, rel=0.15) and real < forecast["leave"] / 3


def test_the_packages_of_a_split_are_judged_together(root):
    split_up(root)
    debs = [as_deb(root), as_deb(root.with_name("librocblas4-gfx10"))]
    found = inspect(*debs, "--gpu=gfx1030,gfx1100", status=1)
    assert [gpu["loads"] for gpu in found["gpus"]] == [True, False]
    assert "librocblas4-gfx11" in found["gpus"][1]["causes"][0]
    assert list(found["targets"]) == ["gfx1030"]
    assert "Not here: 5 kernel files, from librocblas4-gfx11" in debgen("inspect", *debs).stdout


def test_a_gpu_that_was_left_out_has_no_code(root):
    pack(root, keep=only("gfx1030"))
    found = inspect(root, "--gpu=gfx1030,gfx1100", status=1)
    assert [gpu["loads"] for gpu in found["gpus"]] == [True, False]
    assert (list(found["targets"]), found["errors"]) == (["gfx1030"], [])


@pytest.mark.parametrize("damage", DAMAGES)
def test_what_stops_the_loader_does_not_pass(root, damage):
    split_up(root)
    install(root, "gfx10")
    file = root / KERNELS / CODE
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    result = debgen("inspect", root, "--gpu=gfx1030", status=None)
    assert result.returncode and result.stdout.startswith("gfx1030: no")


@pytest.mark.parametrize("form", ["fat", "packed", "split"])
def test_extract_gives_the_same_files_from_every_form(root, tmp_path, linker, form):
    library = linker.link([bundle(), compressed(bundle(salt=1))], extra=IMPORT)
    shutil.copy(library, root / LIB / "libfoo.so.0")
    expected = {name: data for name, data in CONTENTS.items() if not name.endswith(".dat")}
    for target in FAT:
        for number in (0, 1):
            name = f"libfoo.so.0.d/{target.replace(':', '-')}-000{number}.co"
            expected[name] = code_object(target, salt=number)
    inputs = [root]
    if form == "packed":
        pack(root)
    if form == "split":
        split_up(root)
        inputs = [as_deb(tree) for tree in list(tmp_path.iterdir())]
    result = debgen("inspect", "--extract", tmp_path / "new/code", *inputs)
    assert contents(tmp_path / "new/code") == expected
    assert f"Wrote {len(expected)} code objects" in result.stderr


def test_extract_for_one_gpu_overwrites_nothing(root, tmp_path):
    arguments = ("inspect", "--extract", tmp_path / "code", "--gpu=RX 6800 XT", root)
    debgen(*arguments)
    assert contents(tmp_path / "code").keys() == {CODE, "Kernels.so-000-gfx1030.hsaco"}
    assert "exists already" in debgen(*arguments, status=2).stderr
