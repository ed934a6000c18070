import json
import os
import pty
import subprocess
import sys

import pytest

from debgen.formats.scan import read_path
from tests.support.cli import ROOT, debgen
from tests.support.sysfs import write_sysfs

from . import samples
from .samples import FAT, MAP, bundle, code_object, compressed


def inspect(*arguments, status=0):
    return json.loads(debgen("inspect", "--json", *arguments, status=status).stdout)


def test_library(library):
    found = inspect(library)
    assert found["targets"] == dict.fromkeys(FAT, 40000)
    assert found["debug"] == dict.fromkeys(FAT, 1000)
    assert found["groups"] == {
        "gfx9-gcn": 80000,
        "gfx9-cdna": 80000,
        "gfx10": 80000,
        "gfx11": 40000,
    }
    assert (found["bundles"], found["errors"]) == (2, [])
    assert found["recommendation"]["choice"] == "leave"
    assert abs(found["headroom"] - (2**31 - library.stat().st_size)) < 200_000

    text = debgen("inspect", library, env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "gfx1030        gfx10      39 KiB      1000 B  ########################\n" in text
    assert "Verdict: leave alone: no choice would save more than" in text


def test_a_deb_a_wheel_and_a_directory_of_the_same_files_agree(tmp_path, library):
    files = {"lib/libfoo.so": library.read_bytes(), **samples.tensile("lib/data")}
    (tmp_path / "a.deb").write_bytes(samples.deb(files))
    (tmp_path / "a.whl").write_bytes(samples.wheel(files))
    subprocess.run(["dpkg-deb", "-x", tmp_path / "a.deb", tmp_path / "a tree"], check=True)
    os.link(tmp_path / "a tree/lib/libfoo.so", tmp_path / "a tree/lib/same.so")
    (tmp_path / "a tree/loop").symlink_to(".")
    os.mkfifo(tmp_path / "a tree/pipe")
    found = inspect(*(tmp_path / name for name in ("a.deb", "a.whl", "a tree")))
    assert [each["kind"] for each in found["inputs"]] == ["deb", "wheel", "directory"]
    for each in found["inputs"]:
        assert (each["targets"]["gfx1030"], each["data"]["gfx1030"]) == (42100, 2100)
        assert each["targets"]["gfx90a"] == 100
    assert found["targets"]["gfx1030"] == 3 * 42100


@pytest.mark.parametrize(
    ("bundles", "options", "status", "text"),
    [
        ([FAT], ["--gpu", "RX 6800 XT"], 0, "gfx1030: yes"),
        ([FAT], ["--gpu", "gfx1031"], 1, "on trixie, or with HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        ([FAT], ["--gpu", "gfx1031", "--suite", "trixie"], 0, "(gfx1030, as a fallback)"),
        ([FAT], ["--gpu", "gfx1100", "--suite", "bookworm"], 1, "runtime ignores this GPU"),
        ([FAT, ["gfx906"]], ["--gpu", "gfx1030"], 1, "1 of 2 bundles have no code for it"),
        ([["gfx11-generic"]], ["--gpu", "gfx1103"], 0, "(gfx11-generic)"),
        ([["gfx11-generic"]], ["--gpu", "gfx1103", "--suite", "trixie"], 1, "cannot load gfx11-g"),
        ([["gfx90a:xnack-"]], ["--gpu", "gfx90a"], 0, "only with HSA_XNACK=0"),
        ([["gfx90a:xnack-"]], ["--gpu", "gfx90a:xnack+"], 1, "has code only for gfx90a:xnack-"),
        ([["gfx90a:xnack-"], ["gfx90a:xnack+"]], ["--gpu", "gfx90a"], 1, "1 of 2 bundles"),
    ],
)
def test_does_this_gpu_find_code(tmp_path, bundles, options, status, text):
    (tmp_path / "k.co").write_bytes(b"".join(map(bundle, bundles)))
    assert text in debgen("inspect", tmp_path / "k.co", *options, status=status).stdout


def test_the_answer_for_a_gpu_is_all_that_is_shown(library):
    (line,) = debgen("inspect", library, "--gpu=gfx1030").stdout.splitlines()
    assert line.startswith("gfx1030: yes")


def test_an_older_runtime_cannot_read_compressed_bundles(tmp_path):
    (tmp_path / "k.co").write_bytes(compressed(bundle()))
    (answer,) = inspect(tmp_path / "k.co", "--gpu=gfx1030", "--suite=trixie", status=1)["gpus"]
    assert answer["advice"] == ["trixie's runtime cannot read compressed-2 bundles"]


def test_the_part_of_a_wheel_that_lacks_a_detected_gpu_is_named(tmp_path, library):
    files = {"t/a.so": library.read_bytes(), "t/lt/k_gfx1100.co": code_object("gfx1100")}
    (tmp_path / "t.whl").write_bytes(samples.wheel(files))
    sysfs = write_sysfs(tmp_path / "sys", "gfx1030", "gfx1100")
    found = inspect(tmp_path / "t.whl", "--detected", "--sysfs", sysfs, status=1)
    assert {gpu["isa"]: gpu["missing"] for gpu in found["gpus"]} == {
        "gfx1100": [],
        "gfx1030": [{"path": "t/lt/", "bundles": 1}],
    }


@pytest.mark.parametrize(
    ("gpu", "version", "status", "text"),
    [("gfx1031", "10.3.0", 0, "gfx1030: yes"), ("gfx1100", "11.0.2", 1, "gfx1102: no")],
)
def test_detected_follows_the_override_in_force(tmp_path, library, gpu, version, status, text):
    arguments = ("--detected", "--sysfs", write_sysfs(tmp_path, gpu))
    override = {"HSA_OVERRIDE_GFX_VERSION": version}
    assert text in debgen("inspect", library, *arguments, env=override, status=status).stdout


def test_packages_in_a_directory_are_not_taken_for_empty(tmp_path):
    (tmp_path / "a.deb").write_bytes(samples.deb({"k.co": bundle()}))
    assert "1 package not opened" in debgen("inspect", tmp_path).stdout


def test_a_closed_directory_spares_the_report_but_stops_slim(tmp_path, monkeypatch):
    (tmp_path / "closed").mkdir()
    (tmp_path / "k.co").write_bytes(bundle())
    listdir = os.listdir

    def denied(path):  # Modes do not stop root.
        if path.endswith("closed"):
            raise PermissionError(13, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", denied)
    closed, kernel = read_path(tmp_path, MAP).members
    assert closed.error == "cannot list: Permission denied" and kernel.bundles
    assert "closed: cannot list" in debgen("slim", tmp_path, "--in-place", status=2).stderr


def test_no_gpu_to_detect(tmp_path, library):
    result = debgen("inspect", library, "--detected", "--sysfs", tmp_path, status=2)
    assert "--gpu" in result.stderr


def test_damage_is_reported_beside_the_rest(tmp_path, library):
    (tmp_path / "good.so").write_bytes(library.read_bytes())
    (tmp_path / "cut\x1b.so").write_bytes(library.read_bytes()[:9000])
    (tmp_path / "k_gfx906.hsaco").write_bytes(code_object("gfx906")[:9000])
    wrong = [("hipv4-amdgcn-amd-amdhsa--gfx1030", code_object("gfx906"))]
    (tmp_path / "wrong.co").write_bytes(samples.raw_bundle(wrong))
    result = debgen("inspect", tmp_path, status=2)
    assert "good.so" in result.stdout
    assert "cut\\x1b.so: the ELF section table ends at byte" in result.stderr
    assert "k_gfx906.hsaco: the code for gfx906 cannot load" in result.stderr
    assert "it was built for gfx906; download or build it again" in result.stderr


def test_progress_shows_on_a_terminal_and_is_erased(tmp_path):
    (tmp_path / "a.deb").write_bytes(samples.deb({"k.co": bundle()}))
    at_once = "import debgen.cli.progress as p; p._DELAY = 0; import debgen.__main__"
    command = [sys.executable, "-c", at_once, "inspect", tmp_path / "a.deb"]
    options = {"cwd": ROOT, "env": {**os.environ, "TERM": "xterm"}, "stdout": subprocess.PIPE}
    ours, theirs = pty.openpty()
    subprocess.run(command, stderr=theirs, check=True, **options)
    os.close(theirs)
    shown = os.read(ours, 4096)
    os.close(ours)
    assert b"Reading a.deb [#" in shown and shown.endswith(b"\r\x1b[K")
    assert subprocess.run(command, stderr=subprocess.PIPE, check=True, **options).stderr == b""
