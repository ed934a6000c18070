"""slim among other work: several inputs, earlier cuts, and the GPUs of this machine."""

import json
import os

import pytest

from tests.formats import samples
from tests.formats.samples import bundle
from tests.support.cli import debgen
from tests.support.sysfs import write_sysfs

from .support import packs_in, snapshot, write


@pytest.fixture
def wheels(tmp_path, library):
    (tmp_path / "wheels").mkdir()
    contents = {
        "fat": {"a.so": library.read_bytes()},
        "pure": {"a.py": b""},
        "small": {"a.co": bundle(["gfx1030", "gfx1100"])},
    }
    for name, files in contents.items():
        (tmp_path / f"wheels/{name}.whl").write_bytes(samples.wheel(files))
    (tmp_path / "wheels/source.tar.gz").write_bytes(b"source")
    return tmp_path / "wheels"


def test_a_directory_of_wheels(tmp_path, wheels):
    before = snapshot(wheels)
    result = debgen("slim", wheels, "--isa=gfx1030,gfx1100", "-o", tmp_path / "out")
    assert result.stdout.count("skipped, as it has nothing to gain") == 2
    after = snapshot(tmp_path / "out")
    assert [name for name in before if after[name] != before[name]] == ["fat.whl"]
    debgen("slim", wheels, "--isa=gfx1030,gfx1100", "--in-place")
    assert snapshot(wheels) == after


def test_an_old_tag_on_a_wheel_without_gpu_code_stops_nothing(wheels):
    old = (wheels / "pure.whl").rename(wheels / "pure-1-cp39-cp39-manylinux1_x86_64.whl")
    before = snapshot(wheels)
    debgen("slim", wheels, "--in-place")
    after = snapshot(wheels)
    assert after[old.name] == before[old.name] and after["fat.whl"] != before["fat.whl"]


def test_no_plain_copy_takes_the_place_of_a_slimmed_wheel(tmp_path, wheels):
    debgen("slim", "./wheels/fat.whl", "wheels", "-o", "out", cwd=tmp_path)
    assert snapshot(tmp_path / "out")["fat.whl"] != snapshot(wheels)["fat.whl"]
    write(tmp_path, {"other/fat.whl": (wheels / "pure.whl").read_bytes()})
    result = debgen("slim", "wheels", "other", "-o", "out", cwd=tmp_path, status=2)
    assert "both wheels/fat.whl and other/fat.whl would be written here" in result.stderr


def test_several_inputs_of_any_kind(tmp_path, wheels, library):
    (tmp_path / "a.deb").write_bytes(samples.deb({"a.so": library.read_bytes()}))
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/a.so").write_bytes(library.read_bytes())
    inputs = (library, "a.deb", "tree", "wheels/pure.whl", "wheels/fat.whl", "/bin/sh", "./a.deb")
    options = ("--isa=gfx1030", "--compression=none", "-o", "out", "--json")
    found = json.loads(debgen("slim", *inputs, *options, cwd=tmp_path).stdout)["inputs"]
    assert [item["skipped"] for item in found] == [False, False, False, True, False, True]
    made = {library.name, "amdgpu-loader", "libfoo0", "libamdgpu-packs1", "tree", "fat.whl"}
    assert {name.partition("_")[0] for name in os.listdir(tmp_path / "out")} == made
    assert packs_in(tmp_path / "out/tree/a.so") == ["gfx1030"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("wheels --isa=gfx906 --in-place", "wheels/small.whl: no code for gfx906"),
        ("wheels/fat.whl copy/fat.whl --isa=gfx906 -o out", "would be written here"),
        ("wheels --isa=gfx1030 -o copy/fat.whl", "not a directory"),
        ("wheels --isa=gfx1030 -o wheels", "the output is the input"),
    ],
)
def test_a_refusal_of_one_input_changes_none(tmp_path, wheels, arguments, message):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/fat.whl").write_bytes((wheels / "fat.whl").read_bytes())
    before = snapshot(tmp_path)
    assert message in debgen("slim", *arguments.split(), cwd=tmp_path, status=2).stderr
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("kind", ["file", "deb", "wheel"])
def test_one_gpus_cut_does_not_silently_replace_anothers(tmp_path, library, kind):
    data = library.read_bytes()
    (tmp_path / "in").write_bytes(data if kind == "file" else getattr(samples, kind)({"a": data}))

    def cut(isas, *more, output="out/", status=0):
        arguments = ("slim", "in", "--isa", isas, "-o", output, *more)
        return debgen(*arguments, cwd=tmp_path, status=status).stderr

    cut("gfx1030")
    before = snapshot(tmp_path)
    assert "with code for gfx1030 that the new cut would lack" in cut("gfx1100", status=2)
    assert snapshot(tmp_path) == before
    assert "Warning" not in cut("gfx1030") + cut("gfx1030,gfx1100")
    assert "that had code for gfx1030." in cut("gfx1100", "--force")
    (made,) = (path for path in (tmp_path / "out").iterdir() if "amdgpu" not in path.name)
    assert "that had code for gfx1100." in cut("gfx906", output=made)


def test_detected_honours_the_visible_devices(tmp_path, library):
    arguments = ("slim", library, "-n", "--sysfs", write_sysfs(tmp_path, "gfx1030", "gfx1100"))
    result = debgen(*arguments, "--detected", env={"ROCR_VISIBLE_DEVICES": "1"})
    assert "Kept: gfx1100\n" in result.stdout
    for said in (result.stderr, debgen(*arguments, "--gpu=gfx1100").stderr):
        assert "(gfx1030) had code here, and loses it" in said
        assert "export ROCR_VISIBLE_DEVICES=1\n" in said
    assert "Warning" not in debgen(*arguments, "--detected").stderr


def test_an_integrated_gpu_keeps_what_it_had_and_need_not_have_had_any(tmp_path, wheels):
    def cut(*gpus):
        sysfs = write_sysfs(tmp_path / "sys", *gpus)
        return debgen("slim", wheels / "fat.whl", "-n", "--detected", "--sysfs", sysfs)

    result = cut("gfx1103", "gfx906")
    assert "Kept: gfx906\n" in result.stdout and "(gfx1103) never had code" in result.stderr
    assert "export ROCR_VISIBLE_DEVICES=1\n" in result.stderr
    assert "Kept: gfx1030, gfx1100\n" in cut("gfx1036", "gfx1100").stdout
