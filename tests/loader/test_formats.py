"""Packs inside the file, packs that were dropped, and files of format 1."""

import shutil
import subprocess

import pytest

from debgen.formats import scan, stub
from debgen.formats.model import Scan
from debgen.formats.stub import Remedy
from debgen.formats.target_id import Target
from debgen.packs import table
from debgen.packs.cutter import PackDestination, Settings, cut_file
from tests.formats.samples import FAT, bundle
from tests.support.sysfs import write_sysfs

from .sample import MAP, PATH, cut, cut_in_format_1, real_code

BUNDLES = [bundle(), bundle(["gfx1030", "gfx1100"], salt=1)]


def files_in(root):
    return [str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()]


def read(path):
    return scan.read_joined(path, MAP, Scan(verify_packs=True)).members[0]


def only(*names):
    return lambda targets: [target for target in targets if str(target) in names]


@pytest.mark.parametrize("compress", [True, False])
def test_a_file_with_its_packs_inside_is_stripped_and_copied_alone(tmp_path, toolchain, compress):
    file = toolchain.link(tmp_path / "built" / PATH, BUNDLES)
    fat = toolchain.run(tmp_path / "built").bundles
    cut(tmp_path / "built", inside=True, compress=compress)
    assert files_in(tmp_path / "built") == [PATH]
    subprocess.run(["strip", file, "-o", tmp_path / "copy.so"], check=True)
    assert real_code(toolchain.run(tmp_path, "copy.so").bundles) == fat

    member = read(tmp_path / "copy.so")
    assert {pack.state for pack in member.packs} == {"ok"}
    assert [list(map(str, b.targets)) for b in member.bundles] == [list(codes) for codes in fat]


def test_damage_to_a_pack_inside_is_found_by_the_reader_and_the_loader(tmp_path, toolchain):
    file = toolchain.link(tmp_path / PATH, BUNDLES)
    cut(tmp_path, inside=True)
    (entry,) = (pack for pack in read(file).stub.packs if str(pack.target) == "gfx1030")
    data = bytearray(file.read_bytes())
    data[data.index(stub.MAGIC) + entry.offset + entry.size - 20] ^= 1
    file.write_bytes(data)

    assert [str(pack.target) for pack in read(file).packs if pack.state != "ok"] == ["gfx1030"]
    write_sysfs(tmp_path / "sys", "gfx1030")
    run = toolchain.run(tmp_path)
    assert run.bundles == [{"gfx1030": "filler"}] * 2
    assert run.stderr == f"amdgpu-packs: skipping the pack for gfx1030 in {file}: it is damaged\n"


@pytest.mark.parametrize("flags", ["-shared", "-no-pie"])
def test_packs_are_dropped_at_the_cut_or_afterwards(tmp_path, toolchain, flags):
    program = flags == "-no-pie"
    file = toolchain.link(tmp_path / PATH, BUNDLES, flags)
    fat = toolchain.run(tmp_path, program=program).bundles
    first = cut(tmp_path, inside=True, compress=False, keep=only("gfx1030", "gfx1100"))
    assert len(first.dropped) == len(FAT) - 2

    remedy = Remedy("run: pip install foo", "run: pip install --force-reinstall foo")
    second = cut(tmp_path, keep=only("gfx1100"), remedy=remedy)
    assert second.targets == (Target("gfx1100"),)
    assert second.size_after == file.stat().st_size < first.size_after - 20000
    assert cut(tmp_path, keep=only("gfx1100", "gfx1030")) is None
    subprocess.run(["strip", file], check=True)
    run = toolchain.run(tmp_path, program=program)
    assert real_code(run.bundles) == [{"gfx1100": codes["gfx1100"]} for codes in fat]
    member = read(file)
    assert member.stub.remedy == remedy
    assert [str(pack.target) for pack in member.packs if pack.state != "missing"] == ["gfx1100"]


def test_the_output_may_go_elsewhere(tmp_path, toolchain):
    source = toolchain.link(tmp_path / "in" / PATH, BUNDLES)
    before, fat = source.read_bytes(), toolchain.run(tmp_path / "in").bundles
    home = PackDestination("libfoo0", tmp_path / "in", None)
    cut_file(home.root, PATH, lambda _: home, MAP, Settings(), output=tmp_path / "out" / PATH)
    assert (files_in(home.root), source.read_bytes()) == ([PATH], before)
    assert real_code(toolchain.run(tmp_path / "out").bundles) == fat


def test_a_file_with_no_gpu_code_can_have_imports_renamed(tmp_path):
    (tmp_path / "a.c").write_text("int ask(void); int main(void) { return ask(); }")
    (tmp_path / "old.c").write_text("int ask(void) { return 1; }")
    (tmp_path / "new.c").write_text("int ask_again(void) { return 42; }")
    subprocess.run(
        "cc -shared old.c -o libold.so; cc -shared new.c -o libamdgpu-packs.so.1;"
        "cc a.c -L. -lold -o program",
        shell=True, cwd=tmp_path, check=True,
    )  # fmt: skip

    def redirect(names):
        home = PackDestination("foo", tmp_path, None)
        return cut_file(tmp_path, "program", lambda _: home, MAP, Settings(), more_imports=names)

    assert redirect({"unused": "other"}) is None
    assert redirect({"ask": "ask_again"}).targets == ()
    assert redirect({"ask": "ask_again"}) is None
    subprocess.run(["strip", tmp_path / "program"], check=True)
    run = subprocess.run([tmp_path / "program"], env={"LD_LIBRARY_PATH": tmp_path}, check=False)
    assert run.returncode == 42


@pytest.mark.parametrize("compress", [True, False])
def test_format_1_is_still_served_and_read(tmp_path, toolchain, compress):
    file = toolchain.link(tmp_path / "old" / PATH, BUNDLES)
    fat = toolchain.run(tmp_path / "old").bundles
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    cut_in_format_1(tmp_path / "old", PATH, compress=compress)
    run = toolchain.run(tmp_path / "old")
    assert (real_code(run.bundles), run.stderr) == (fat, "")
    assert read(file).stub.version == 1
    assert {pack.state for pack in read(file).packs} == {"ok"}
    assert cut(tmp_path / "old", keep=only("gfx1030")) is None


@pytest.mark.parametrize(
    ("targets", "gpu", "kept"),
    [
        ("gfx1030 gfx1031 gfx1100", "gfx1031", "gfx1031"),
        ("gfx1030 gfx1100", "gfx1031", "gfx1030"),
        ("gfx1100 gfx11-generic gfx1101", "gfx1100", "gfx1100 gfx11-generic"),
        ("gfx90a:xnack+ gfx90a:xnack- gfx908", "gfx90a", "gfx90a:xnack+ gfx90a:xnack-"),
        ("gfx90a:xnack+ gfx90a:xnack- gfx908", "gfx90a:xnack-", "gfx90a:xnack-"),
        ("gfx1030 gfx1100", "gfx1103", ""),
    ],
)
def test_which_packs_a_gpu_might_use(targets, gpu, kept):
    found = table.worth_keeping(MAP, list(map(Target.parse, targets.split())), [Target.parse(gpu)])
    assert set(map(str, found)) == set(kept.split())
