"""What slim deletes, and what a full disk or a kill leaves behind."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.formats import samples, split
from tests.formats.samples import code_object
from tests.killing import forked, killed_at
from tests.support.cli import ROOT, debgen

from .support import FAT, assert_record_is_true, loads, packs_in, snapshot, write

SITE = "lib/python3/site-packages"
IMAGES = "foo/lib/aotriton.images"


@pytest.fixture
def venv(tmp_path, library):
    """With a wheel that is laid out as PyTorch's is."""
    files = {f"foo/lib/{name}.so": library.read_bytes() for name in ("a", "b,c")}
    for family in ("gfx90a", "gfx110x", "gfx120x"):
        files[f"{IMAGES}/amd-{family}/flash/attn_fwd/k.aks2"] = b"AKS2"
    (tmp_path / "foo.whl").write_bytes(samples.wheel(files))
    with zipfile.ZipFile(tmp_path / "foo.whl") as archive:
        archive.extractall(tmp_path / "venv" / SITE)
    write(tmp_path / "venv" / SITE, {"other-1.dist-info/RECORD": b"\xff damaged"})
    return tmp_path / "venv"


def test_the_users_own_files_stay_and_what_goes_is_listed(venv):
    mine = {
        "results/timings_gfx90a.dat": b"1",
        "results/timings_gfx1100.dat": b"2",
        "ckpt/llama-gfx942.bin": b"3",
        "ckpt/llama-gfx906.bin": b"4",
        "build/saxpy_gfx906.hsaco": code_object("gfx906"),
        "build/saxpy_gfx1100.hsaco": code_object("gfx1100"),
    }
    write(venv, mine)
    going = [
        f"{SITE}/{IMAGES}/amd-gfx120x/flash/attn_fwd/k.aks2",
        f"{SITE}/{IMAGES}/amd-gfx90a/flash/attn_fwd/k.aks2",
    ]
    shown = debgen("slim", venv, "--isa=gfx1100", "--dry-run").stdout.splitlines()
    assert shown[3:] == [f"Would delete {path}" for path in going]
    done = json.loads(debgen("slim", venv, "--isa=gfx1100", "--in-place", "--json").stdout)
    assert (done["removed"], done["removed_files"], done["kept"]) == (going, 2, ["gfx1100"])
    assert {path: (venv / path).read_bytes() for path in mine} == mine
    assert os.listdir(venv / SITE / IMAGES) == ["amd-gfx110x"]


def test_a_link_to_a_directory_keeps_all_of_it(venv):
    (venv / SITE / IMAGES / "amd-gfx11xx").symlink_to("amd-gfx120x/")
    debgen("slim", venv, "--isa=gfx1100", "--in-place")
    assert (venv / SITE / IMAGES / "amd-gfx11xx/flash/attn_fwd/k.aks2").exists()


@pytest.mark.parametrize("part", [".", f"{SITE}/foo/lib", f"{SITE}/foo/lib/a.so"])
def test_record_stays_true_in_place(venv, toolchain, part):
    debgen("slim", venv / part, "--isa=gfx1100", "--in-place")
    assert packs_in(venv / SITE / "foo/lib/a.so") == ["gfx1100"]
    assert loads(toolchain, venv / SITE / "foo/lib/a.so")
    assert_record_is_true(venv / SITE)
    label = json.loads((venv / SITE / "foo-1.dist-info/debgen-slim.json").read_text())
    assert (label["cut_for"], label["kept"]) == ("gfx1100", ["gfx1100"])


def test_record_is_true_in_a_copy_and_after_a_second_run(tmp_path, venv):
    debgen("slim", venv, "-o", tmp_path / "copy")
    assert_record_is_true(tmp_path / "copy" / SITE)
    debgen("slim", tmp_path / "copy", "--isa=gfx1100", "--in-place")
    assert_record_is_true(tmp_path / "copy" / SITE)
    assert packs_in(tmp_path / "copy" / SITE / "foo/lib/a.so") == ["gfx1100"]


def test_removing_one_wheel_leaves_the_loader_of_another(venv, library, toolchain):
    site = write(venv / SITE, {"foo/lib/bar.so": library.read_bytes()})
    write(site, {"bar-2.dist-info/RECORD": b"foo/lib/bar.so,sha256=x,1\n"})
    debgen("slim", venv, "--in-place")
    for row in (site / "bar-2.dist-info/RECORD").read_text().splitlines():
        (site / row.partition(",")[0]).unlink()
    assert_record_is_true(site)
    assert loads(toolchain, site / "foo/lib/a.so")


def test_the_files_of_dpkg_are_left_to_setup(tmp_path, library):
    status = b"Package: libfoo0\nStatus: install ok installed\n"
    files = {"usr/lib/libfoo.so.0": library.read_bytes(), "opt/own.so": library.read_bytes()}
    write(tmp_path, {**files, "var/lib/dpkg/status": status})
    write(tmp_path, {"var/lib/dpkg/info/libfoo0.list": b"/.\n/lib\n/lib/libfoo.so.0\n"})
    (tmp_path / "lib").symlink_to("usr/lib")
    before = snapshot(tmp_path)
    for part in ".", "lib", "usr/lib/libfoo.so.0":
        said = debgen("slim", tmp_path / part, "--in-place", status=2).stderr
        assert "belongs to the package libfoo0; run `sudo debgen setup`" in said
    assert snapshot(tmp_path) == before
    debgen("slim", tmp_path, "--in-place", "--exclude=usr/")
    assert packs_in(tmp_path / "opt/own.so") == FAT


def test_hard_links_elsewhere_are_told_of_before_the_work_starts(tmp_path, venv, monkeypatch):
    os.link(venv / SITE / "foo/lib/a.so", tmp_path / "cached.so")
    monkeypatch.setattr("debgen.machine.slim.job.stage", lambda *_: sys.exit(9))
    said = debgen("slim", venv, "--in-place", status=9).stderr
    assert "the disk will grow" in said and "1 full file" in said


@pytest.mark.parametrize(
    ("directories", "open_files"), [(60, 32), pytest.param(5000, 1024, marks=pytest.mark.long)]
)
def test_more_directories_than_open_files(tmp_path, toolchain, directories, open_files):
    code = toolchain.link(tmp_path / "lib.so", [samples.bundle(["gfx1030"], size=600)]).read_bytes()
    tree = write(tmp_path / "tree", {f"{number}/lib.so": code for number in range(directories)})
    subprocess.run(
        [sys.executable, "-m", "debgen", "slim", tree, "--in-place"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files)),
        cwd=ROOT, check=True,
    )  # fmt: skip
    assert [packs_in(file) for file in tree.glob("*/lib.so")] == [["gfx1030"]] * directories
    assert {file.stat().st_nlink for file in tree.glob("*/amdgpu-loader/*")} == {directories}


def test_two_runs_at_once_give_what_one_does(tmp_path, venv):
    debgen("slim", venv, "--isa=gfx1100", "-o", tmp_path / "once")
    arguments = ("slim", venv, "--isa=gfx1100", "--in-place")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: debgen(*arguments, process=True), range(2)))
    assert snapshot(venv) == snapshot(tmp_path / "once")


@pytest.mark.parametrize("files_that_fit", range(5))
def test_a_full_disk_changes_nothing(venv, monkeypatch, files_that_fit):
    """Two libraries, the loader, the label and RECORD are written."""
    synced = []

    def fsync(descriptor):
        synced.append(descriptor)
        if len(synced) > files_that_fit:
            raise OSError(errno.ENOSPC, "No space left on device")

    before = snapshot(venv)
    monkeypatch.setattr(os, "fsync", fsync)
    assert "free some space" in debgen("slim", venv, "--isa=gfx1100", "--in-place", status=2).stderr
    assert snapshot(venv) == before


def test_a_kill_at_any_step_leaves_all_working_and_a_rerun_finishes(tmp_path, venv, toolchain):
    work = tmp_path / "work"
    arguments = ("slim", work, "--isa=gfx1100", "--in-place")
    results, leftovers = [], 0
    for step in range(100):
        shutil.copytree(venv, work)
        was_killed = killed_at(step, forked(*arguments))
        leftovers += any(work.rglob("*.partial"))
        assert all(loads(toolchain, file) for file in work.glob(f"{SITE}/foo/lib/*.so"))
        if was_killed:
            debgen(*arguments)
        # An emptied directory may be left over.
        results.append({path: file for path, file in snapshot(work).items() if file[1]})
        shutil.rmtree(work)
        if not was_killed:
            break
    assert leftovers > 3 and 10 < len(results) < 100
    assert all(result == results[-1] for result in results)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("Kernels.so-000-gfx1100.hsaco", b"", "it is empty"),
        ("Kernels.so-000-gfx1100.hsaco", code_object("gfx906"), "but holds gfx906"),
        ("TensileLibrary_lazy_gfx1100.dat", None, "TensileLibrary_lazy_gfx1100.dat: it is missing"),
    ],
    ids=["empty", "foreign", "no index"],
)
def test_slim_and_inspect_agree_on_spoilt_kernel_files(tmp_path, library, name, data, cause):
    files = {"a.so": library.read_bytes(), **samples.tensile("lib"), f"lib/{name}": data}
    write(tmp_path, {path: contents for path, contents in files.items() if contents is not None})
    assert cause in debgen("inspect", tmp_path, "--gpu=gfx1100", status=1).stdout
    assert cause in debgen("slim", tmp_path, "--isa=gfx1100", "-n", status=2).stderr
    debgen("slim", tmp_path, "--isa=gfx1030", "-n")


def test_a_split_library_loses_only_the_pack_files_of_other_gpus(tmp_path, linker):
    root = split.install(split.split(linker, tmp_path), tmp_path / "root", "gfx9-cdna", "gfx10")
    before = snapshot(root)
    said = debgen("slim", root, "--isa=gfx1100", "--in-place", status=2).stderr
    assert "libfoo0-gfx11 has it" in said
    said = debgen("slim", root / split.LIBRARY, "--isa=gfx1030", "-n", status=2).stderr
    assert "its GPU code is in packs" in said
    debgen("slim", root, "--in-place")
    assert snapshot(root) == before
    debgen("slim", root, "--isa=gfx1031,gfx90a:xnack+", "--in-place")
    assert sorted(os.listdir(root / split.PACKS)) == ["gfx1030.pack", "gfx90a-xnack+.pack"]
    assert (root / split.LIBRARY).read_bytes() == before[split.LIBRARY][1]
