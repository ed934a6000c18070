"""What slim deletes, and what a full disk or a kill leaves behind."""

import csv
import errno
import json
import os
import shutil
import zipfile

import pytest

from debgen.formats import debwriter
from debgen.machine.slim import wheel
from debgen.packs.cut.sink import Sink
from tests.formats import samples, split
from tests.formats.samples import code_object, targets_in
from tests.killing import forked, killed_at
from tests.support.cli import debgen

from .test_command import snapshot

SITE = "lib/python3/site-packages"
IMAGES = "foo/lib/aotriton.images"
ROCBLAS = "foo/lib/rocblas/library"


def write(top, files):
    for path, data in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_bytes(data)


@pytest.fixture
def foo_wheel(tmp_path, library):
    """Laid out as PyTorch's is."""
    files = {f"foo/lib/{name}.so": library.read_bytes() for name in ("a", "b,c")}
    for family in ("gfx90a", "gfx110x", "gfx120x"):
        files[f"{IMAGES}/amd-{family}/flash/attn_fwd/k.aks2"] = b"AKS2"
    for isa in ("gfx906", "gfx1100"):
        files[f"{ROCBLAS}/Kernels.so-000-{isa}.hsaco"] = code_object(isa, 2000)
        files[f"{ROCBLAS}/TensileLibrary_lazy_{isa}.dat"] = b"index"
    (tmp_path / "foo-1-py3-none-any.whl").write_bytes(samples.wheel(files))
    return tmp_path / "foo-1-py3-none-any.whl"


@pytest.fixture
def venv(tmp_path, foo_wheel):
    with zipfile.ZipFile(foo_wheel) as archive:
        archive.extractall(tmp_path / "venv" / SITE)
    write(tmp_path / "venv" / SITE, {"other-1.dist-info/RECORD": b"\xff damaged"})
    return tmp_path / "venv"


def assert_record_is_true(site):
    with open(site / "foo-1.dist-info/RECORD") as record:
        rows = sorted(row for row in csv.reader(record) if row[1])
    files = [path for path in site.glob("foo*/**/*") if path.is_file() and path.name != "RECORD"]
    contents = {str(path.relative_to(site)): path.read_bytes() for path in files}
    assert rows == sorted([p, samples.record_hash(d), str(len(d))] for p, d in contents.items())
    assert json.loads(contents["foo-1.dist-info/debgen-slim.json"])["cut_for"] == "gfx1100"


def test_the_users_own_files_stay_and_what_goes_is_listed(venv):
    mine = {
        "results/timings_gfx90a.dat": b"1",
        "results/timings_gfx1100.dat": b"2",
        "ckpt/llama-gfx942.bin": b"3",
        "ckpt/llama-gfx906.bin": b"4",
        "build/saxpy_gfx906.hsaco": code_object("gfx906"),
        "build/saxpy_gfx1100.hsaco": code_object("gfx1100"),
        f"{SITE}/{ROCBLAS}/timings_gfx906.dat": b"5",
    }
    write(venv, mine)
    going = [
        f"{SITE}/{IMAGES}/amd-gfx120x/flash/attn_fwd/k.aks2",
        f"{SITE}/{IMAGES}/amd-gfx90a/flash/attn_fwd/k.aks2",
        f"{SITE}/{ROCBLAS}/Kernels.so-000-gfx906.hsaco",
        f"{SITE}/{ROCBLAS}/TensileLibrary_lazy_gfx906.dat",
    ]
    shown = debgen("slim", venv, "--isa=gfx1100", "--dry-run").stdout.splitlines()
    assert shown[3:] == [f"Would delete {path}" for path in going]
    done = json.loads(debgen("slim", venv, "--isa=gfx1100", "--in-place", "--json").stdout)
    assert (done["removed"], done["removed_files"], done["kept"]) == (going, 4, ["gfx1100"])
    assert {path: (venv / path).read_bytes() for path in mine} == mine
    assert os.listdir(venv / SITE / IMAGES) == ["amd-gfx110x"]


def test_a_link_to_a_directory_keeps_all_of_it(venv):
    (venv / SITE / IMAGES / "amd-gfx11xx").symlink_to("amd-gfx120x/")
    debgen("slim", venv, "--isa=gfx1100", "--in-place")
    assert (venv / SITE / IMAGES / "amd-gfx11xx/flash/attn_fwd/k.aks2").exists()


@pytest.mark.parametrize("part", [".", f"{SITE}/foo/lib", f"{SITE}/foo/lib/a.so"])
def test_record_stays_true_in_place(venv, part):
    debgen("slim", venv / part, "--isa=gfx1100", "--in-place")
    assert targets_in(venv / SITE / "foo/lib/a.so")[0] == ["gfx1100"]
    assert_record_is_true(venv / SITE)


def test_record_is_true_in_a_copy_and_in_a_wheel_that_is_slimmed_twice(tmp_path, venv, foo_wheel):
    debgen("slim", venv, "--isa=gfx1100", "-o", tmp_path / "copy")
    assert_record_is_true(tmp_path / "copy" / SITE)
    for isas in ("gfx906,gfx1100", "gfx1100"):
        debgen("slim", foo_wheel, "--isa", isas, "--in-place")
    shutil.unpack_archive(foo_wheel, tmp_path / "site", "zip")
    assert_record_is_true(tmp_path / "site")
    assert os.listdir(tmp_path / "site" / IMAGES) == ["amd-gfx110x"]


@pytest.mark.parametrize("files_that_fit", range(4))
def test_a_full_disk_changes_nothing(venv, monkeypatch, files_that_fit):
    """Two libraries, the label and RECORD are written."""
    synced = []

    def fsync(descriptor):
        synced.append(descriptor)
        if len(synced) > files_that_fit:
            raise OSError(errno.ENOSPC, "No space left on device")

    before = snapshot(venv)
    monkeypatch.setattr(os, "fsync", fsync)
    assert "free some space" in debgen("slim", venv, "--isa=gfx1100", "--in-place", status=2).stderr
    assert snapshot(venv) == before


def test_a_rerun_finishes_what_a_kill_at_any_step_left(tmp_path, venv):
    arguments = ("slim", tmp_path / "work", "--isa=gfx1100", "--in-place")
    results, leftovers = [], 0
    for step in range(100):
        shutil.copytree(venv, tmp_path / "work")
        was_killed = killed_at(step, forked(*arguments))
        leftovers += any((tmp_path / "work").rglob("*.partial"))
        if was_killed:
            debgen(*arguments)
        results.append(snapshot(tmp_path / "work"))
        shutil.rmtree(tmp_path / "work")
        if not was_killed:
            break
    assert leftovers > 3 and 10 < len(results) < 100
    assert all(result == results[-1] for result in results)


@pytest.mark.parametrize("damage", ["data", "control"])
def test_a_deb_that_does_not_read_back_is_not_kept(tmp_path, library, monkeypatch, damage):
    (tmp_path / "a.deb").write_bytes(samples.deb({"a.so": library.read_bytes(), "b": b"sound"}))
    write_deb = debwriter.write_deb
    old, new = {"data": (b"sound", b"wound"), "control": (b"libfoo0-slim", b"libfoo0-slam")}[damage]

    def faulty(descriptor, *tarballs_and_more):
        control, data, *more = tarballs_and_more
        spoilt = ([chunk.replace(old, new) for chunk in chunks] for chunks in (control, data))
        write_deb(descriptor, *spoilt, *more)

    monkeypatch.setattr(debwriter, "write_deb", faulty)
    result = debgen("slim", "a.deb", "--isa=gfx1030", "-o", "out/", cwd=tmp_path, status=2)
    assert "did not read back as it should (a file differs)" in result.stderr
    assert os.listdir(tmp_path) == ["a.deb"]


@pytest.mark.parametrize("damage", ["before the checksum", "on the disk"])
def test_a_wheel_that_does_not_read_back_is_not_kept(tmp_path, foo_wheel, monkeypatch, damage):
    write, read_back = zipfile._ZipWriteFile.write, wheel._read_back

    def rotten(descriptor, written):
        Sink(descriptor).write(1000, b"bit rot")
        read_back(descriptor, written)

    if damage == "on the disk":
        monkeypatch.setattr(wheel, "_read_back", rotten)
    else:
        monkeypatch.setattr(
            zipfile._ZipWriteFile,
            "write",
            lambda f, data: write(f, data.replace(b"index", b"undex")),
        )
    before = snapshot(tmp_path)
    result = debgen("slim", foo_wheel, "--isa=gfx1100", "--in-place", status=2)
    assert "did not read back" in result.stderr and snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("Kernels.so-000-gfx1100.hsaco", b"", "it is empty"),
        ("Kernels.so-000-gfx1100.hsaco", code_object("gfx906"), "but holds gfx906"),
        ("TensileLibrary_lazy_gfx1100.dat", None, "has no index file"),
    ],
    ids=["empty", "foreign", "no index"],
)
@pytest.mark.parametrize("kind", ["directory", "deb", "wheel"])
def test_slim_and_inspect_agree_on_spoilt_kernel_files(tmp_path, library, kind, name, data, cause):
    files = {"a.so": library.read_bytes(), **samples.tensile("lib"), f"lib/{name}": data}
    files = {path: contents for path, contents in files.items() if contents is not None}
    if kind == "directory":
        write(tmp_path / "in", files)
    else:
        (tmp_path / "in").write_bytes(getattr(samples, kind)(files))
    assert cause in debgen("inspect", tmp_path / "in", "--gpu=gfx1100", status=1).stdout
    assert cause in debgen("slim", tmp_path / "in", "--isa=gfx1100", "-n", status=2).stderr
    debgen("slim", tmp_path / "in", "--isa=gfx1030", "-n")


def test_other_gpus_packs_go_and_the_cut_file_stays(tmp_path, linker):
    top = split.split(linker, tmp_path)
    root = split.install(top, tmp_path / "root", "gfx9-cdna", "gfx10")
    cut, deb = (root / split.LIBRARY).read_bytes(), split.as_deb(root)
    said = debgen("slim", root, "--isa=gfx1100", "--in-place", status=2).stderr
    assert "libfoo0-gfx11 has it" in said
    said = debgen("slim", root / split.LIBRARY, "--isa=gfx1030", "-n", status=2).stderr
    assert "its GPU code is in packs" in said

    arguments = ("--isa=gfx1031,gfx90a:xnack+", "--json")
    in_deb = json.loads(debgen("slim", deb, "-o", tmp_path / "o.deb", *arguments).stdout)
    in_tree = json.loads(debgen("slim", root, "--in-place", *arguments).stdout)
    assert in_deb["kept"] == in_tree["kept"] == ["gfx90a:xnack+", "gfx1030"]
    assert in_deb["removed"] == in_tree["removed"]
    assert sorted(os.listdir(root / split.PACKS)) == ["gfx1030.pack", "gfx90a-xnack+.pack"]
    assert (root / split.LIBRARY).read_bytes() == cut
    debgen("inspect", root, "--gpu=gfx1030")
