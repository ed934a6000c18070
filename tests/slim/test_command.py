"""slim as a user runs it, on files, packages, wheels and directories."""

import csv
import json
import lzma
import os
import resource
import signal
import stat
import subprocess
import sys
import zipfile

import pytest
from debian.deb822 import Deb822

from tests.formats import samples
from tests.formats.samples import bundle, code_object, targets_in
from tests.support.cli import ROOT, debgen
from tests.support.sysfs import write_sysfs

DATA = "usr/lib/foo/library"
GFX10_DATA = [
    "Kernels.so-000-gfx1010.hsaco", "Kernels.so-000-gfx1030.hsaco",
    "TensileLibrary_Type_SS_fallback.dat",
    "TensileLibrary_lazy_gfx1010.dat", "TensileLibrary_lazy_gfx1030.dat",
]  # fmt: skip


@pytest.fixture
def files(library):
    return {
        "usr/lib/libfoo.so.0.1": library.read_bytes(),
        "usr/include/gfx900.h": b"a header",
        "usr/share/doc/libfoo0/copyright": "é".encode(),
        **samples.tensile(DATA),
    }


@pytest.fixture
def package(tmp_path, files):
    files |= {
        "usr/lib/libfoo.so.0": ("symlink", "libfoo.so.0.1"),
        "usr/lib/same.so": ("hardlink", "./usr/lib/libfoo.so.0.1"),
        "etc/foo.conf": b"1",
    }
    fields = "Provides: libfoo\nX-Rocm-Gpu-Architecture: gfx900 gfx1030\n"
    control = {"shlibs": b"libfoo 0 libfoo0\n", "conffiles": b"/etc/foo.conf\n"}
    data = samples.deb(files, fields, control, ".xz", lambda tar: lzma.compress(tar, preset=0))
    (tmp_path / "fat.deb").write_bytes(data)
    return tmp_path / "fat.deb"


@pytest.fixture
def root(tmp_path, package):
    subprocess.run(["dpkg-deb", "-x", package, tmp_path / "the root"], check=True)
    return tmp_path / "the root"


def snapshot(top):
    return {
        str(path.relative_to(top)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in top.rglob("*")
    }


def fields_of(deb):
    return Deb822(subprocess.check_output(["dpkg-deb", "-f", deb]).decode())


def test_a_file_and_its_dry_run(tmp_path, library):
    dry = json.loads(debgen("slim", library, "--group=gfx10", "-n", "--json", cwd=tmp_path).stdout)
    assert os.listdir(tmp_path) == []
    result = debgen("slim", library, "--group", "GFX10", "-o", "a b/", cwd=tmp_path)
    output = tmp_path / "a b" / library.name
    assert (dry["before"], dry["after"]) == (library.stat().st_size, output.stat().st_size)
    assert "Kept: gfx1010, gfx1030\n" in result.stdout
    assert "Runs on: gfx1010, gfx1030." in result.stderr
    assert output.stat().st_mode & stat.S_IXUSR


def test_detected_keeps_every_gpu_and_the_override_in_force(tmp_path, library):
    sysfs = write_sysfs(tmp_path / "sys", "gfx1031", "gfx1100")
    override = {"HSA_OVERRIDE_GFX_VERSION_2": "9.0.6"}
    result = debgen(
        "slim", library, "--detected", "--sysfs", sysfs, "-o", tmp_path / "o", env=override
    )
    assert targets_in(tmp_path / "o")[0] == ["gfx906", "gfx1030", "gfx1100"]
    assert "gfx1031 has no code of its own, so it keeps gfx1030" in result.stderr


def test_a_gpu_that_runs_only_by_an_override_gets_that_code(tmp_path, library):
    arguments = ("--detected", "--sysfs", write_sysfs(tmp_path / "sys", "gfx1103"))
    arguments += ("-o", tmp_path / "o")
    assert "name that ISA" in debgen("slim", library, *arguments, status=2).stderr
    result = debgen("slim", library, *arguments, env={"HSA_OVERRIDE_GFX_VERSION": "11.0.0"})
    assert targets_in(tmp_path / "o")[0] == ["gfx1100"]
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
        ("in.so -o out", "say what to keep"),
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
        ("a.a --isa gfx1030 -o out", "no bundles that can be slimmed"),
        ("absent --isa gfx1030 -o out", "absent: cannot read"),
    ],
)
def test_bad_usage_changes_nothing(tmp_path, library, arguments, message):
    (tmp_path / "in.so").write_bytes(library.read_bytes())
    (tmp_path / "a.a").write_bytes(samples.ar([("a.o/", library.read_bytes())]))
    (tmp_path / "link").symlink_to("in.so")
    os.mkfifo(tmp_path / "pipe")
    before = snapshot(tmp_path)
    assert message in debgen("slim", *arguments.split(), cwd=tmp_path, status=2).stderr
    assert snapshot(tmp_path) == before


def test_deb(tmp_path, package):
    result = debgen("slim", package, "--group", "gfx10", "-o", f"{tmp_path}/out/")
    assert "apt does not update libfoo0-slim" in result.stderr
    (slim,) = (tmp_path / "out").iterdir()
    assert slim.name == "libfoo0-slim_2.0-3_amd64.deb"
    fields = fields_of(slim)
    assert (fields["Package"], fields["Source"]) == ("libfoo0-slim", "libfoo0")
    assert fields["Provides"] == "libfoo, libfoo0 (= 1:2.0-3)"
    assert fields["Conflicts"] == fields["Replaces"] == "libfoo0"
    assert fields["X-ROCm-GPU-Architecture"] == "gfx1010 gfx1030"
    assert fields["Maintainer"].startswith("Zoë")

    top = tmp_path / "unpacked"
    subprocess.run(["dpkg-deb", "-R", slim, top], check=True)
    sums = subprocess.check_output(["md5sum", "-c", "DEBIAN/md5sums"], cwd=top)
    assert sums.count(b"OK") == len(GFX10_DATA) + 4
    assert sorted(os.listdir(top / DATA)) == GFX10_DATA
    assert (top / "usr/lib/same.so").samefile(top / "usr/lib/libfoo.so.0")
    assert (top / "usr/share/doc/libfoo0-slim/copyright").exists()
    assert (top / "DEBIAN/shlibs").read_text() == "libfoo 0 libfoo0\n"
    inodes = {p.lstat().st_ino: p for p in (top, *top.rglob("*")) if "DEBIAN" not in p.parts}
    kib = sum(1 if p.is_dir() else -(-p.lstat().st_size // 1024) for p in inodes.values())
    assert int(fields["Installed-Size"]) == kib

    debgen("slim", package, "--group", "gfx10", "-o", tmp_path / "again.deb", env={"TZ": "UTC-9"})
    assert (tmp_path / "again.deb").read_bytes() == slim.read_bytes()

    debgen("slim", slim, "--isa", "gfx1030", "-o", tmp_path / "twice.deb")
    twice = fields_of(tmp_path / "twice.deb")
    assert all(twice[key] == fields[key] for key in ("Package", "Provides", "Conflicts"))
    assert twice["Breaks"] != fields["Breaks"] and "," not in twice["Breaks"]
    assert twice["Description"] == fields["Description"].replace("gfx1010 ", "")


@pytest.mark.parametrize("compression", ["zstd", "gzip", "none"])
def test_dpkg_reads_each_compression(tmp_path, package, compression):
    debgen("slim", package, "--isa=gfx906", "--compression", compression, "-o", tmp_path / "o.deb")
    subprocess.run(["dpkg-deb", "-x", tmp_path / "o.deb", tmp_path / "x"], check=True)
    assert targets_in(tmp_path / "x/usr/lib/libfoo.so.0") == [["gfx906"]] * 2


def test_a_file_that_a_kept_link_leads_to_stays(tmp_path, files):
    files[f"{DATA}/extra_gfx1030.dat"] = ("symlink", "TensileLibrary_middle_gfx906.dat")
    files[f"{DATA}/TensileLibrary_middle_gfx906.dat"] = (
        "symlink",
        "TensileLibrary_lazy_gfx900.dat",
    )
    files[f"{DATA}/hard_gfx1030.dat"] = ("hardlink", f"./{DATA}/TensileLibrary_lazy_gfx1100.dat")
    files[f"{DATA}/TensileLibrary_gfx906.dat"] = ("symlink", "TensileLibrary_lazy_gfx906.dat")
    (tmp_path / "a.deb").write_bytes(samples.deb(files))
    debgen("slim", tmp_path / "a.deb", "--isa=gfx1030", "-o", tmp_path / "o.deb")
    subprocess.run(["dpkg-deb", "-x", tmp_path / "o.deb", tmp_path / "x"], check=True)
    kept = {path.name: path.read_bytes() for path in (tmp_path / "x" / DATA).iterdir()}
    assert kept["extra_gfx1030.dat"] == kept["hard_gfx1030.dat"] == b"x" * 100
    assert not {"TensileLibrary_gfx906.dat", "TensileLibrary_lazy_gfx906.dat"} & kept.keys()
    assert fields_of(tmp_path / "o.deb")["X-ROCm-GPU-Architecture"] == "gfx1030"


@pytest.mark.parametrize(
    ("fields", "message"),
    [("Provides: amdgpu-code-gfx10\n", "variant of a split"), ("Package: ../up\n", "no valid")],
)
def test_packages_that_are_refused(tmp_path, files, fields, message):
    (tmp_path / "a.deb").write_bytes(samples.deb(files, fields))
    result = debgen("slim", "a.deb", "--isa=gfx1030", "-o", "out/", cwd=tmp_path, status=2)
    assert message in result.stderr and os.listdir(tmp_path) == ["a.deb"]


def test_a_name_cannot_add_a_line_to_md5sums(tmp_path, files):
    (tmp_path / "a.deb").write_bytes(samples.deb({**files, "a\n0  etc/passwd": b""}))
    result = debgen("slim", "a.deb", "--isa=gfx1030", "-o", "out/", cwd=tmp_path, status=2)
    assert "has a newline" in result.stderr and os.listdir(tmp_path) == ["a.deb"]


@pytest.mark.parametrize("kind", ["deb", "wheel"])
def test_no_name_in_an_archive_leads_to_a_write(tmp_path, library, kind):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/k_gfx906.co").write_bytes(b"mine")
    files = {"link": ("symlink", str(tmp_path / "mine"))} if kind == "deb" else {}
    for way in ("link", "../../mine", tmp_path / "mine"):
        files |= {f"{way}/a.so": library.read_bytes(), **samples.tensile(way)}
        files[f"{way}/k_gfx906.co"] = code_object("gfx906")
    (tmp_path / "a/b/in").write_bytes(getattr(samples, kind)(files))
    before = snapshot(tmp_path)
    debgen("inspect", "in", cwd=tmp_path / "a/b")
    debgen("slim", "in", "--isa=gfx1030", "-o", "out", cwd=tmp_path / "a/b")
    (tmp_path / "a/b/out").unlink()
    assert snapshot(tmp_path) == before


def test_wheel(tmp_path, files):
    name = "foo-1-py3-none-any.whl"
    files |= {"a, b.txt": b"", "foo-1.dist-info/RECORD.jws": b"signature"}
    (tmp_path / name).write_bytes(samples.wheel(files))
    result = debgen("slim", name, "--group", "gfx10", "-o", "out/", cwd=tmp_path)
    assert "pip skips a slim wheel if the full one is installed" in result.stderr
    debgen("slim", name, "--group", "gfx10", "-o", "again/", cwd=tmp_path, process=True)
    assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "again" / name).read_bytes()
    with zipfile.ZipFile(tmp_path / "out" / name) as archive:
        contents = {path: archive.read(path) for path in archive.namelist()}
        assert archive.getinfo("usr/lib/libfoo.so.0.1").external_attr >> 16 == 0o100755
        archive.extractall(tmp_path / "x")
    record = contents.pop("foo-1.dist-info/RECORD").decode().splitlines()
    assert sorted(csv.reader(record)) == sorted(
        [[path, samples.record_hash(data), str(len(data))] for path, data in contents.items()]
        + [["foo-1.dist-info/RECORD", "", ""]]
    )
    assert "foo-1.dist-info/RECORD.jws" not in contents
    label = json.loads(contents["foo-1.dist-info/debgen-slim.json"])
    assert (label["cut_for"], label["kept"]) == ("gfx10", ["gfx1010", "gfx1030"])
    assert sorted(os.listdir(tmp_path / "x" / DATA)) == GFX10_DATA
    assert targets_in(tmp_path / "x/usr/lib/libfoo.so.0.1") == [["gfx1010", "gfx1030"]] * 2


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
    changed = {path for path in after if after[path] != before[path]}
    assert changed == {"usr/lib/libfoo.so.0.1", "usr/lib/same.so"}
    assert all(after[path][0] == before[path][0] for path in after)
    assert sorted(os.listdir(tmp_path / "copy" / DATA)) == GFX10_DATA
    assert len(before) - len(after) == dry["removed_files"] == 9

    real = json.loads(debgen("slim", root, "--group=gfx10", "--in-place", "--json").stdout)
    assert snapshot(root) == after and real["after"] == dry["after"]
    assert "keep 1 full file" in real["notes"][-1]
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
        ("z.so", b"\x7fELF cut", "var/z.so: the ELF header", "--exclude=var/"),
    ],
    ids=["library", "data", "kernel pack", "corrupt"],
)
def test_in_place_refuses_before_it_changes_anything(root, name, data, message, way_out):
    (root / "var").mkdir()
    (root / "var" / name).write_bytes(data)
    before = snapshot(root)
    assert message in debgen("slim", root, "--isa=gfx1030", "--in-place", status=2).stderr
    assert snapshot(root) == before
    result = debgen("slim", root, "--isa=gfx1030", "--in-place", way_out)
    assert "Kept: gfx1030\n" in result.stdout
    assert targets_in(root / "usr/lib/libfoo.so.0") == [["gfx1030"]] * 2


def test_directories_named_after_isas_are_alternatives(root):
    for isa in ("gfx942", "gfx1030"):
        (root / "hipblaslt/library" / isa).mkdir(parents=True)
        (root / "hipblaslt/library" / isa / f"k_{isa}.co").write_bytes(code_object(isa))
    debgen("inspect", root, "--gpu=gfx1030")
    (root / "asm").mkdir()
    (root / "asm/k.co").write_bytes(code_object("gfx942"))
    result = debgen("slim", root, "--isa=gfx1030", "--in-place")
    assert "the code objects in asm/ are only for gfx942" in result.stderr
    # With its directory: the library would look nowhere else, were that left empty.
    assert [path.name for path in root.glob("hipblaslt/*/*")] == ["gfx1030"]
    assert os.listdir(root / "hipblaslt/library/gfx1030") == ["k_gfx1030.co"]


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
def test_an_excluded_link_keeps_its_file_whole(tmp_path, package, root, library, link):
    debgen("slim", root, "--isa=gfx1030", "--exclude", link, "--in-place")
    debgen("slim", package, "--isa=gfx1030", "--exclude", link, "-o", tmp_path / "o.deb")
    subprocess.run(["dpkg-deb", "-x", tmp_path / "o.deb", tmp_path / "x"], check=True)
    for top in (root, tmp_path / "x"):
        assert (top / "usr/lib/same.so").read_bytes() == library.read_bytes()
        assert (top / "usr/lib/same.so").samefile(top / "usr/lib/libfoo.so.0")


def test_an_excluded_link_keeps_its_directory_whole(root, library):
    (root / "lib64").symlink_to("/usr/lib")
    (root / "other.so").write_bytes(library.read_bytes())
    before = snapshot(root / "usr")
    debgen("slim", root, "--isa=gfx1030", "--exclude=lib64", "--in-place")
    assert snapshot(root / "usr") == before and targets_in(root / "other.so")[0] == ["gfx1030"]


def test_an_exclusion_that_protects_nothing_stops_in_place(root):
    before, arguments = snapshot(root), ("slim", root, "--isa=gfx1030", "--exclude", root / "usr")
    assert "matches no path" in debgen(*arguments, "--dry-run").stderr
    assert "relative to the input" in debgen(*arguments, "--in-place", status=2).stderr
    assert snapshot(root) == before


def test_a_copy_cannot_become_the_current_directory(tmp_path, root):
    (tmp_path / "empty").mkdir()
    result = debgen("slim", root, "--isa=gfx1030", "-o", ".", cwd=tmp_path / "empty", status=2)
    assert "name a new directory inside it" in result.stderr


def test_in_place_on_a_link_slims_the_file_behind_it(root):
    debgen("slim", root / "usr/lib/libfoo.so.0", "--isa=gfx1030", "--in-place")
    assert (root / "usr/lib/libfoo.so.0").is_symlink()
    assert targets_in(root / "usr/lib/libfoo.so.0.1") == [["gfx1030"]] * 2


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
        "v.bundles = lambda *_: signal.raise_signal(signal.SIGINT)\n"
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
