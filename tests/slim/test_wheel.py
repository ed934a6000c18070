"""A slimmed wheel, judged by pip, auditwheel and the dynamic linker."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from debgen.formats.elf import Elf
from debgen.formats.region import Region
from debgen.machine.slim import wheel
from debgen.packs import portable
from tests.formats import samples
from tests.packs import standin
from tests.support.cli import debgen

from .support import FAT, WHEEL, assert_record_is_true, loads, packs_in, snapshot, write


@pytest.fixture
def fat(tmp_path, library):
    files = {
        "foo/a.so": library.read_bytes(),
        "foo/a, b.txt": b"text",
        "foo/miopen/db/gfx906_60.db": b"tuning",
        "foo-1.dist-info/RECORD.jws": b"signature",
    }
    return write(tmp_path, {WHEEL: samples.wheel(files)}) / WHEEL


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(path.with_suffix(""))
    return path.with_suffix("")


def test_a_wheel(tmp_path, fat, toolchain):
    result = debgen("slim", fat, "--group", "gfx10", "-o", "out/", cwd=tmp_path)
    assert "pip skips a slim wheel if the full one is installed" in result.stderr
    debgen("slim", fat, "--group", "gfx10", "-o", "again/", cwd=tmp_path, process=True)
    assert (tmp_path / "out" / WHEEL).read_bytes() == (tmp_path / "again" / WHEEL).read_bytes()
    with zipfile.ZipFile(tmp_path / "out" / WHEEL) as archive:
        assert archive.getinfo("foo/a.so").external_attr >> 16 == 0o100755
        assert archive.namelist()[-1] == "foo-1.dist-info/RECORD"
    site = unpacked(tmp_path / "out" / WHEEL)
    assert_record_is_true(site)
    assert not (site / "foo-1.dist-info/RECORD.jws").exists() and not (site / "foo/miopen").exists()
    label = json.loads((site / "foo-1.dist-info/debgen-slim.json").read_text())
    assert (label["cut_for"], label["kept"]) == ("gfx10", ["gfx1010", "gfx1030"])
    assert packs_in(site / "foo/a.so") == label["kept"] and loads(toolchain, site / "foo/a.so")


def test_a_wheel_that_is_slimmed_twice(fat, toolchain):
    for options in ([], ["--gpu=gfx906,gfx1100"], ["--gpu=gfx1100"]):
        debgen("slim", fat, *options, "--in-place")
    site = unpacked(fat)
    assert_record_is_true(site)
    assert packs_in(site / "foo/a.so") == ["gfx1100"] and loads(toolchain, site / "foo/a.so")
    label = json.loads((site / "foo-1.dist-info/debgen-slim.json").read_text())
    assert sorted(label["dropped"]) == sorted(set(FAT) - {"gfx1100"})


def test_pip_installs_and_removes_every_part(tmp_path, library, toolchain):
    """The parts under .data go to other places than they have in the wheel."""
    program = toolchain.link(tmp_path / "tool", [samples.bundle()] * 2, "-pie").read_bytes()
    files = {"top.so": library.read_bytes(), "foo-1.data/scripts/tool.so": program}
    files["foo-1.data/data/lib/deep/a.so"] = library.read_bytes()
    write(tmp_path, {WHEEL: samples.wheel(files)})
    debgen("slim", WHEEL, "--in-place", cwd=tmp_path)

    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--no-index", tmp_path / WHEEL], check=True)
    (top,) = venv.glob("lib/*/site-packages/top.so")
    assert loads(toolchain, top) and loads(toolchain, venv / "lib/deep/a.so")
    assert loads(toolchain, venv / "bin/tool.so", program=True) and packs_in(top) == FAT
    subprocess.run([*pip, "uninstall", "--yes", "foo"], check=True)
    assert list(venv.rglob("*.so")) == []


def test_tensiles_files_are_compressed_and_listed(tmp_path, stand_in):
    files = {f"foo/lib/rocblas/library/{name}": data for name, data in standin.SHIPPED.items()}
    files["foo/lib/librocblas.so"] = (stand_in.directory / "known.so").read_bytes()
    write(tmp_path, {WHEEL: samples.wheel(files)})
    result = debgen("slim", WHEEL, "--gpu=gfx1030", "--in-place", "--json", cwd=tmp_path)
    assert set(json.loads(result.stdout)["slimmed"]) >= {n for n in files if "gfx1100" in n}
    site = unpacked(tmp_path / WHEEL)
    assert_record_is_true(site)
    assert len(list(site.glob("foo/lib/amdgpu-loader.foo/*"))) == 1
    left_out = site / "foo/lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat"
    assert b"pip install --force-reinstall --no-deps foo==1" in left_out.read_bytes()


@pytest.mark.parametrize("find", [portable.carried_loader, portable.system_loader])
def test_the_loader_needs_only_an_old_c_library(tmp_path, find):
    loader = find(subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip())
    assert Elf(Region.of(loader.read_bytes())).facts().soname == loader.name
    write(tmp_path, {WHEEL: samples.wheel({f"foo/{loader.name}": loader.read_bytes()})})
    name = (tmp_path / WHEEL).rename(tmp_path / "foo-1-py3-none-linux_x86_64.whl")
    command = [sys.executable, "-m", "auditwheel", "show", "--json", name]
    found = json.loads(subprocess.check_output(command))
    assert found["overall_tag"].startswith("manylinux_2_17_") and not found["external_libs"]


@pytest.mark.parametrize("can_be_packed", [True, False])
def test_a_tag_that_is_older_than_the_loader_is_raised(tmp_path, library, can_be_packed):
    code = library.read_bytes() if can_be_packed else samples.bundle()
    platforms = ("manylinux1_x86_64", "manylinux_2_5_x86_64", "manylinux_2_28_x86_64")
    name = f"foo-1-py3-none-{'.'.join(platforms)}.whl"
    site = unpacked(write(tmp_path, {WHEEL: samples.wheel({"foo/a.so": code})}) / WHEEL)
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    write(site, {"foo-1.dist-info/WHEEL": tags.encode()})
    zipfile.main(["-c", str(tmp_path / name), *map(str, site.iterdir())])

    raised = "foo-1-py3-none-manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl"
    assert raised in debgen("slim", name, "--in-place", cwd=tmp_path, status=2).stderr
    debgen("slim", name, "-o", "out/", cwd=tmp_path)
    site = unpacked(tmp_path / "out" / raised)
    assert (site / "foo-1.dist-info/WHEEL").read_text() == (
        "Tag: py3-none-manylinux_2_17_x86_64\nTag: py3-none-manylinux_2_28_x86_64\n"
    )
    assert_record_is_true(site)


@pytest.mark.parametrize("damage", ["before the checksum", "on the disk"])
def test_a_wheel_that_does_not_read_back_is_not_kept(tmp_path, fat, monkeypatch, damage):
    real_write, read_back = zipfile._ZipWriteFile.write, wheel._read_back

    def rotten(descriptor, written):
        os.pwrite(descriptor, b"bit rot", 1000)
        read_back(descriptor, written)

    def faulty(file, data):
        return real_write(file, data.replace(b"tuning", b"toning"))

    if damage == "on the disk":
        monkeypatch.setattr(wheel, "_read_back", rotten)
    else:
        monkeypatch.setattr(zipfile._ZipWriteFile, "write", faulty)
    before = snapshot(tmp_path)
    result = debgen("slim", fat, "--in-place", status=2)
    assert "did not read back" in result.stderr and snapshot(tmp_path) == before
