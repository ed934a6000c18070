"""slim as a user runs it, on files, packages, wheels and directories."""

import json
import lzma
import os
import resource
import signal
import stat
import subprocess
import sys

import pytest
from debian.deb822 import Deb822

from tests.formats import samples
from tests.formats.samples import bundle, code_object
from tests.support.cli import ROOT, debgen
from tests.support.sysfs import write_sysfs

from .support import FAT, loads, packs_in, snapshot, write

DATABASES = "usr/share/miopen/db"


@pytest.fixture
def files(library):
    return {
        "usr/lib/libfoo.so.0.1": library.read_bytes(),
        "usr/include/gfx900.h": b"a header",
        "usr/share/doc/libfoo0/copyright": "é".encode(),
        **{f"{DATABASES}/{name}.db": b"tuning" for name in ("gfx1030_36", "gfx906_60", "gfx90a68")},
    }


@pytest.fixture
def package(tmp_path, files):
    files |= {
        "usr/lib/libfoo.so.0": ("symlink", "libfoo.so.0.1"),
        "usr/lib/same.so": ("hardlink", "./usr/lib/libfoo.so.0.1"),
        "etc/foo.conf": b"1",
    }
    control = {"shlibs": b"libfoo 0 libfoo0\n", "conffiles": b"/etc/foo.conf\n"}
    data = samples.deb(files, "", control, ".xz", lambda tar: lzma.compress(tar, preset=0))
    (tmp_path / "fat.deb").write_bytes(data)
    return tmp_path / "fat.deb"


@pytest.fixture
def root(tmp_path, package):
    subprocess.run(["dpkg-deb", "-x", package, tmp_path / "the root"], check=True)
    return tmp_path / "the root"


def test_with_no_gpu_named_all_stay(tmp_path, root, toolchain):
    result = debgen("slim", root, "--in-place")
    assert f"Kept: {', '.join(FAT)}\nDropped: nothing\n" in result.stdout
    assert packs_in(root / "usr/lib/libfoo.so.0") == FAT
    assert len(os.listdir(root / DATABASES)) == 3
    root.rename(tmp_path / "moved")
    assert loads(toolchain, tmp_path / "moved/usr/lib/libfoo.so.0")


def test_a_file_and_its_dry_run(tmp_path, library, toolchain):
    dry = json.loads(debgen("slim", library, "--group=gfx10", "-n", "--json", cwd=tmp_path).stdout)
    assert os.listdir(tmp_path) == []
    result = debgen("slim", library, "--group", "GFX10", "-o", "a,b/", cwd=tmp_path)
    output, (loader,) = tmp_path / "a,b" / library.name, tmp_path.glob("a,b/amdgpu-loader/*")
    sizes = library.stat().st_size, output.stat().st_size + loader.stat().st_size
    assert (dry["before"], dry["after"]) == sizes
    assert "Kept: gfx1010, gfx1030\n" in result.stdout
    assert "Runs on: gfx1010, gfx1030." in result.stderr
    assert "needs the directory amdgpu-loader/ beside it" in result.stderr
    assert output.stat().st_mode & stat.S_IXUSR and loads(toolchain, output)

    debgen("slim", output, "--gpu=gfx1030", "-o", "twice/other.so", cwd=tmp_path)
    assert packs_in(tmp_path / "twice/other.so") == ["gfx1030"]
    assert loads(toolchain, tmp_path / "twice/other.so")
    assert "no code for gfx1100" in debgen("slim", output, "--gpu=gfx1100", "-n", status=2).stderr


@pytest.mark.parametrize(
    ("present", "isa", "kept", "note"),
    [
        ("gfx900 gfx906", "gfx906", "gfx906", None),
        ("gfx900 gfx1030", "gfx906", "gfx900", "keeps gfx900: that runs on trixie."),
        ("gfx1010 gfx1030", "gfx1031", "gfx1030", "HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        ("gfx10-3-generic gfx11-generic", "gfx1103", "gfx11-generic", "keeps gfx11-generic"),
        ("gfx1100 gfx1101 gfx11-generic", "gfx1100", "gfx1100 gfx11-generic", None),
        ("gfx908 gfx90a:xnack- gfx90a:xnack+", "gfx90a", "gfx90a:xnack- gfx90a:xnack+", None),
        ("gfx90a:xnack+ gfx90a:xnack-", "gfx90a:xnack-", "gfx90a:xnack-", None),
        ("gfx908 gfx90a:xnack-", "gfx90a", "gfx90a:xnack-", "only with HSA_XNACK=0"),
    ],
)
def test_what_is_kept(tmp_path, toolchain, present, isa, kept, note):
    file = toolchain.link(tmp_path / "lib.so", [bundle(present.split())])
    found = json.loads(debgen("slim", tmp_path, "--gpu", isa, "--in-place", "--json").stdout)
    assert sorted(packs_in(file)) == sorted(found["kept"]) == sorted(kept.split())
    assert note in found["notes"][0] if note else found["notes"] == []


def test_a_listed_library_serves_a_near_gpu_with_no_override(tmp_path, toolchain):
    toolchain.link(tmp_path / "lib.so", [bundle()], "-shared -Wl,-soname,librocrand.so.1")
    result = debgen("slim", tmp_path, "--gpu=gfx1031", "--in-place")
    assert "Kept: gfx1030\n" in result.stdout
    assert "gfx1031 has no code of its own, so it keeps gfx1030" in result.stderr
    assert "HSA_OVERRIDE" not in result.stderr


def test_what_cannot_be_packed_stays_whole_with_a_notice(tmp_path, root, library, toolchain):
    whole = {
        "a.a": samples.ar([("a.o/", library.read_bytes())]),
        "k.co": bundle(),
        "broken.so": b"\x7fELF cut",
        "setuid": toolchain.link(tmp_path / "program", [bundle()], "-pie").read_bytes(),
    }
    write(root, whole).joinpath("setuid").chmod(0o4755)
    said = debgen("slim", root, "--in-place").stderr
    assert {name: (root / name).read_bytes() for name in whole} == whole
    assert all(f"Not cut: {name}: " in said for name in whole)
    assert packs_in(root / "usr/lib/libfoo.so.0") == FAT
    debgen("slim", root / "k.co", "--gpu=gfx1030", "-o", tmp_path / "k.co")
    assert (tmp_path / "k.co").read_bytes() == whole["k.co"]


def test_a_library_loads_by_each_of_its_names(tmp_path, root, toolchain):
    """The dynamic linker looks for the loader from the directory of the name that was opened."""
    root = root.rename(tmp_path / "root")  # LD_PRELOAD takes no space
    file = root / "usr/lib/libfoo.so.0.1"
    names = [root / directory / "lib.so" for directory in ("hard", "relative", "absolute")]
    for name in names:
        name.parent.mkdir()
    names[0].hardlink_to(file)
    names[1].symlink_to("../usr/lib/libfoo.so.0")
    names[2].symlink_to(file)
    debgen("slim", root, "--in-place")
    assert packs_in(file) == FAT and all(loads(toolchain, name) for name in [file, *names])


def test_detected_keeps_every_gpu_and_the_override_in_force(tmp_path, library):
    sysfs = write_sysfs(tmp_path / "sys", "gfx1031", "gfx1100")
    override = {"HSA_OVERRIDE_GFX_VERSION_2": "9.0.6"}
    result = debgen(
        "slim", library, "--detected", "--sysfs", sysfs, "-o", tmp_path / "o", env=override
    )
    assert packs_in(tmp_path / "o") == ["gfx906", "gfx1030", "gfx1100"]
    assert "gfx1031 has no code of its own, so it keeps gfx1030" in result.stderr


def test_a_gpu_that_runs_only_by_an_override_gets_that_code(tmp_path, library):
    arguments = ("--detected", "--sysfs", write_sysfs(tmp_path / "sys", "gfx1103"))
    arguments += ("-o", tmp_path / "o")
    assert "name that ISA" in debgen("slim", library, *arguments, status=2).stderr
    result = debgen("slim", library, *arguments, env={"HSA_OVERRIDE_GFX_VERSION": "11.0.0"})
    assert packs_in(tmp_path / "o") == ["gfx1100"]
    assert "load gfx1100 code, which is not known to work on gfx1103" in result.stderr


def test_an_override_that_would_find_no_code_is_not_passed_over(tmp_path, library):
    sysfs = write_sysfs(tmp_path / "sys", "gfx1100")
    stale = {"HSA_OVERRIDE_GFX_VERSION": "11.0.2"}
    result = debgen("slim", library, "-n", "--detected", "--sysfs", sysfs, env=stale, status=2)
    assert "no code for gfx1102" in result.stderr
    stale = {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    assert "add --isa gfx1030" in debgen("slim", library, "-n", "--isa=gfx1100", env=stale).stderr


@pytest.mark.parametrize(
    "names", ["gfx1030;gfx1100;", "gfx1030 gfx1100", "RX 6800 XT and RX 7900 XT"]
)
def test_every_gpu_of_a_list_is_kept(library, names):
    assert "Kept: gfx1030, gfx1100\n" in debgen("slim", library, "-n", "--isa", names).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.so --isa , -o out", "not the name of a GPU"),
        ("in.so --isa gfx1030", "say where"),
        ("in.so --isa gfx1030 -o out --in-place", "either -o or --in-place"),
        ("in.so --isa gfx1003 -o out", 'unknown GPU "gfx1003"'),
        ("in.so --group gfx12 -o out", "no code for group gfx12"),
        ("in.so --isa gfx1030 -o link", "the output is the input"),
        ("in.so --isa gfx1030 -o new/../in.so", "new is no directory"),
        ("in.so --isa gfx1030 -o new/../", "new is no directory"),
        ("in.so --isa gfx1030 -o pipe", "not a regular file"),
        ("in.so --isa gfx1030 -o in.so/x", "cannot write"),
        (". --isa gfx1030 -o sub", "inside the input"),
        ("/bin/sh -o out", "no AMD GPU code"),
        ("absent --isa gfx1030 -o out", "absent: cannot read"),
    ],
)
def test_bad_usage_changes_nothing(tmp_path, library, arguments, message):
    (tmp_path / "in.so").write_bytes(library.read_bytes())
    (tmp_path / "link").symlink_to("in.so")
    os.mkfifo(tmp_path / "pipe")
    before = snapshot(tmp_path)
    assert message in debgen("slim", *arguments.split(), cwd=tmp_path, status=2).stderr
    assert snapshot(tmp_path) == before


def test_deb(tmp_path, package):
    result = debgen("slim", package, "--group", "gfx10", "-o", f"{tmp_path}/out/")
    loader, slim = sorted((tmp_path / "out").iterdir())
    assert slim.name == "libfoo0_2.0-3a~packs1_amd64.deb"
    assert loader.name.startswith("libamdgpu-packs1_") and str(loader) in result.stderr
    fields = Deb822(subprocess.check_output(["dpkg-deb", "-f", slim]).decode())
    assert (fields["Package"], fields["Version"]) == ("libfoo0", "1:2.0-3a~packs1")
    assert "libamdgpu-packs1" in fields["Depends"]

    top = tmp_path / "unpacked"
    subprocess.run(["dpkg-deb", "-R", slim, top], check=True)
    subprocess.run(["md5sum", "--quiet", "-c", "DEBIAN/md5sums"], cwd=top, check=True)
    assert packs_in(top / "usr/lib/libfoo.so.0") == ["gfx1010", "gfx1030"]
    assert os.listdir(top / DATABASES) == ["gfx1030_36.db"]
    assert (top / "usr/lib/same.so").samefile(top / "usr/lib/libfoo.so.0")
    assert not list(top.rglob("amdgpu-loader*"))


@pytest.mark.parametrize(
    ("options", "declared"), [((), "gfx906 gfx1010 gfx1030"), (["--gpu=gfx1030"], "gfx1030")]
)
def test_a_deb_declares_only_the_isas_that_it_keeps(tmp_path, files, options, declared):
    field = "X-Rocm-Gpu-Architecture"
    (tmp_path / "fat.deb").write_bytes(samples.deb(files, f"{field}: gfx906 gfx1010 gfx1030\n"))
    debgen("slim", "fat.deb", *options, "-o", "slim.deb", cwd=tmp_path)
    fields = Deb822(subprocess.check_output(["dpkg-deb", "-f", tmp_path / "slim.deb"]).decode())
    assert fields[field] == declared
    if options:
        report = debgen("check", "--json", "slim.deb", cwd=tmp_path, status=None)
        tags = {finding["tag"] for finding in json.loads(report.stdout)["findings"]}
        assert not tags & {"unexpected-isa", "pack-missing"}


def test_a_deb_is_what_convert_makes(tmp_path, package):
    debgen("slim", package, "-o", tmp_path / "slim.deb")
    debgen("convert", package, "--no-split", "-o", tmp_path / "repository")
    (converted,) = (tmp_path / "repository").rglob("libfoo0_*.deb")
    assert (tmp_path / "slim.deb").read_bytes() == converted.read_bytes()


@pytest.mark.parametrize("compression", ["xz", "gzip", "none"])
def test_dpkg_reads_each_compression(tmp_path, package, compression):
    debgen("slim", package, "--isa=gfx906", "--compression", compression, "-o", tmp_path / "o.deb")
    subprocess.run(["dpkg-deb", "-x", tmp_path / "o.deb", tmp_path / "x"], check=True)
    assert packs_in(tmp_path / "x/usr/lib/libfoo.so.0") == ["gfx906"]


@pytest.mark.parametrize("kind", ["deb", "wheel"])
@pytest.mark.parametrize("way", ["../../../mine", "{top}/mine"])
def test_no_name_in_an_archive_leads_to_a_write(tmp_path, library, kind, way):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "mine").mkdir()
    files = {f"{way.format(top=tmp_path)}/a.so": library.read_bytes()}
    (tmp_path / "a/b/in").write_bytes(getattr(samples, kind)(files))
    debgen("slim", "in", "-o", "out", cwd=tmp_path / "a/b", status=None)
    assert os.listdir(tmp_path / "mine") == [] and os.listdir(tmp_path / "a") == ["b"]


def test_a_directory_copied_and_in_place(tmp_path, root, library):
    (tmp_path / "outside.so").write_bytes(library.read_bytes())
    (root / "outside.so").symlink_to(tmp_path / "outside.so")
    os.link(root / "usr/lib/libfoo.so.0.1", tmp_path / "cache.so")
    os.mkfifo(root / "pipe")
    (root / os.fsdecode(b"caf\xe9")).write_text("not UTF-8")
    (root / "usr/lib/libfoo.so.0.1").chmod(0o2750)
    (root / "usr/include").chmod(0o555)
    before = snapshot(root)

    dry = json.loads(debgen("slim", root, "--group=gfx10", "--dry-run", "--json").stdout)
    debgen("slim", root, "--group", "gfx10", "-o", tmp_path / "copy")
    assert snapshot(root) == before
    after = snapshot(tmp_path / "copy")
    changed = {path for path in after if after[path] != before.get(path)}
    loader = {path for path in changed if path.startswith("usr/lib/amdgpu-loader")}
    assert changed - loader == {"usr/lib/libfoo.so.0.1", "usr/lib/same.so"} and len(loader) == 2
    assert all(after[path][0] == before[path][0] for path in after.keys() - loader)
    assert sorted(before.keys() - after.keys()) == dry["removed"] != []

    real = json.loads(debgen("slim", root, "--group=gfx10", "--in-place", "--json").stdout)
    assert snapshot(root) == after and real["after"] == dry["after"]
    for top in (root, tmp_path / "copy"):
        assert (top / "usr/lib/same.so").samefile(top / "usr/lib/libfoo.so.0.1")
        assert (top / "usr/lib/same.so").stat().st_mtime == 1700000000
    for untouched in ("outside.so", "cache.so"):
        assert (tmp_path / untouched).read_bytes() == library.read_bytes()


@pytest.mark.parametrize(
    ("name", "data", "message", "way_out"),
    [
        ("z.co", bundle(["gfx942"]), "no code for gfx1030 in var/z.co", "--allow-missing"),
        ("k_gfx942.co", code_object("gfx942"), "no code for gfx1030 in var/", "--allow-missing"),
        ("a_gfx942.kpack", b"KPAK", "no code for gfx1030 in var/", "--allow-missing"),
        ("z.co", bundle(["gfx942"]), "no code for gfx1030 in var/z.co", "--exclude=var/"),
    ],
    ids=["library", "data", "kernel pack", "excluded"],
)
def test_in_place_refuses_before_it_changes_anything(root, name, data, message, way_out):
    (root / "var").mkdir()
    (root / "var" / name).write_bytes(data)
    before = snapshot(root)
    assert message in debgen("slim", root, "--isa=gfx1030", "--in-place", status=2).stderr
    assert snapshot(root) == before
    result = debgen("slim", root, "--isa=gfx1030", "--in-place", way_out)
    assert "Kept: gfx1030\n" in result.stdout
    assert packs_in(root / "usr/lib/libfoo.so.0") == ["gfx1030"]


def test_loose_code_objects_are_worth_a_warning_and_no_refusal(root):
    write(root, {"asm/k.co": code_object("gfx942")})
    result = debgen("slim", root, "--isa=gfx1030", "--in-place")
    assert "the code objects in asm/ are only for gfx942" in result.stderr


def test_a_name_that_only_looks_like_an_isa_deletes_nothing(root):
    names = (
        "game/gfx900.dat",
        "game/gfx1024.bin",
        "miopen/db/gfx90a68.db",
        "miopen/db/gfx906_60.db",
    )
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("data")
    debgen("slim", root, "--isa=gfx1030", "--in-place")
    assert [(root / name).exists() for name in names] == [True, True, False, False]


@pytest.mark.parametrize("link", ["same.so", "./usr/lib/libfoo.so.0"])
def test_an_excluded_link_keeps_its_file_whole(root, library, link):
    (root / "other.so").write_bytes(library.read_bytes())
    debgen("slim", root, "--exclude", link, "--in-place")
    assert (root / "usr/lib/same.so").read_bytes() == library.read_bytes()
    assert (root / "usr/lib/same.so").samefile(root / "usr/lib/libfoo.so.0")
    assert packs_in(root / "other.so") == FAT


def test_an_excluded_link_keeps_its_directory_whole(root, library):
    (root / "lib64").symlink_to("/usr/lib")
    (root / "other.so").write_bytes(library.read_bytes())
    before = snapshot(root / "usr/lib")
    debgen("slim", root, "--isa=gfx1030", "--exclude=lib64", "--in-place")
    assert snapshot(root / "usr/lib") == before and packs_in(root / "other.so") == ["gfx1030"]


def test_an_exclusion_that_protects_nothing_stops_in_place(root):
    before, arguments = snapshot(root), ("slim", root, "--isa=gfx1030", "--exclude", root / "usr")
    assert "matches no path" in debgen(*arguments, "--dry-run").stderr
    assert "relative to the input" in debgen(*arguments, "--in-place", status=2).stderr
    assert snapshot(root) == before


def test_a_copy_cannot_become_the_current_directory(tmp_path, root):
    (tmp_path / "empty").mkdir()
    result = debgen("slim", root, "--isa=gfx1030", "-o", ".", cwd=tmp_path / "empty", status=2)
    assert "name a new directory inside it" in result.stderr


def test_a_link_from_another_directory_still_loads_once_it_is_slimmed(tmp_path, library, toolchain):
    write(tmp_path, {"real/libfoo.so.0.1": library.read_bytes()})
    link = tmp_path / "libfoo.so.0"
    link.symlink_to("real/libfoo.so.0.1")
    debgen("slim", link.name, "--in-place", cwd=tmp_path)
    assert link.is_symlink() and loads(toolchain, link) and loads(toolchain, link.resolve())


def test_a_deb_that_can_get_no_loader_is_not_written(tmp_path, library, monkeypatch):
    monkeypatch.setattr(samples, "CONTROL", samples.CONTROL.replace("amd64", "all"))
    write(tmp_path, {"a.deb": samples.deb({"a.so": library.read_bytes()})})
    result = debgen("slim", "a.deb", "-o", "out/", cwd=tmp_path, status=2)
    assert "the loader does not run on all" in result.stderr
    assert os.listdir(tmp_path) == ["a.deb"]


def test_in_place_on_a_link_slims_the_file_behind_it(root):
    debgen("slim", root / "usr/lib/libfoo.so.0", "--isa=gfx1030", "--in-place")
    assert (root / "usr/lib/libfoo.so.0").is_symlink()
    assert packs_in(root / "usr/lib/libfoo.so.0.1") == ["gfx1030"]


@pytest.mark.parametrize("kind", ["file", "deb", "wheel", "directory"])
@pytest.mark.parametrize("mishap", ["full", "interrupt"])
def test_a_mishap_leaves_no_output(tmp_path, library, package, root, kind, mishap):
    (tmp_path / "a.whl").write_bytes(samples.wheel({"a.so": library.read_bytes()}))
    source = {"file": library, "deb": package, "wheel": tmp_path / "a.whl", "directory": root}[kind]
    before = snapshot(tmp_path)
    # Ctrl-C arrives when the library has been written, and is about to be read back.
    interrupt = (
        "import signal, debgen.packs.cut.verify as v\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "v.sections = lambda *_: signal.raise_signal(signal.SIGINT)\n"
    )
    room = (30000, 30000) if mishap == "full" else resource.getrlimit(resource.RLIMIT_FSIZE)
    result = subprocess.run(
        [
            sys.executable, "-Bc", interrupt * (mishap == "interrupt") + "import debgen.__main__",
            "slim", source, "--isa=gfx1030", "-o", tmp_path / "new/out",
        ],
        cwd=ROOT, capture_output=True, text=True, check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room),
    )  # fmt: skip
    assert result.returncode == (2 if mishap == "full" else -signal.SIGINT), result.stderr
    assert ("free some space" in result.stderr) == (mishap == "full")
    assert snapshot(tmp_path) == before
