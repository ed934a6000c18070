"""Which packs the loader unpacks, and where it puts fillers, on each kind of machine."""

import shutil
import struct
import subprocess

import pytest

from debgen.formats import stub
from tests.formats.samples import bundle
from tests.support.sysfs import Card, write_sysfs

from .sample import PACKS, PATH, cut, real_code

TARGETS = ["gfx900", "gfx906:xnack-", "gfx90c", "gfx1010", "gfx1030", "gfx1100", "gfx12-generic"]


@pytest.fixture(scope="module")
def trees(toolchain, tmp_path_factory):
    top = tmp_path_factory.mktemp("trees")
    for name, hip, compress in ("hip5", 5, True), ("hip6", 6, True), ("plain", 6, False):
        toolchain.link(top / name / PATH, [bundle(TARGETS, size=2000)], hip=hip)
        cut(top / name, compress=compress)
    return top


@pytest.fixture
def load(trees, toolchain, tmp_path):
    """Gives the targets that have real code, and those that have the filler."""

    def run(tree="hip6", **options):
        shutil.copytree(trees / tree, tmp_path, dirs_exist_ok=True)
        result = toolchain.run(tmp_path, **options)
        assert (result.returncode, result.stderr) == (0, "")
        (real,) = real_code(result.bundles)
        return list(real), [target for target in result.bundles[0] if target not in real]

    return run


@pytest.mark.parametrize(
    ("tree", "gpus", "real", "fillers"),
    [
        ("hip6", ["gfx1030"], ["gfx1030"], []),
        ("hip6", ["gfx1100", "gfx1030", "gfx1100"], ["gfx1030", "gfx1100"], []),
        ("hip6", ["gfx1103"], [], ["gfx1103"]),
        ("hip6", ["gfx1201"], ["gfx12-generic"], []),
        ("hip5", ["gfx1201"], [], ["gfx1201"]),
        ("hip5", ["gfx1036"], ["gfx1030"], []),  # trixie's fallback
        ("hip6", ["gfx1036"], ["gfx1030"], ["gfx1036"]),  # for an override that is set later
        ("hip6", ["gfx906"], ["gfx906:xnack-"], ["gfx906:xnack+"]),
        ("hip5", ["gfx906"], ["gfx900", "gfx906:xnack-", "gfx90c"], []),  # xnack+ falls back
        ("hip6", [Card("ffff", 120007, 4)], ["gfx12-generic"], []),  # newer than the map
        ("hip6", [Card("ffff", 140000, 4), "gfx1201"], ["gfx12-generic"], ["gfx1400"]),
        (
            "hip6",
            [Card("1638", 90002, 4)],
            ["gfx900", "gfx90c"],
            ["gfx902"],
        ),  # an old kernel's gfx90c
        ("plain", ["gfx1100"], ["gfx1100"], []),
        ("plain", ["gfx1100", "gfx1030", "gfx1103"], ["gfx1030", "gfx1100"], ["gfx1103"]),
    ],
)
def test_only_what_the_gpus_can_use_is_unpacked(load, tmp_path, tree, gpus, real, fillers):
    write_sysfs(tmp_path / "sys", *gpus)
    assert load(tree) == (real, fillers)


def test_a_gpu_newer_than_the_map_gets_a_filler(toolchain, tmp_path):
    toolchain.link(tmp_path / PATH, [bundle(["gfx1030"])])
    cut(tmp_path)
    write_sysfs(tmp_path / "sys", Card("ffff", 141012, 4))
    assert toolchain.run(tmp_path).bundles == [{"gfx14ac": "filler"}]


@pytest.mark.parametrize("variable", ["HSA_OVERRIDE_GFX_VERSION", "HSA_OVERRIDE_GFX_VERSION_2"])
def test_an_override_counts_as_a_gpu(load, tmp_path, variable):
    write_sysfs(tmp_path / "sys", "gfx1030")
    assert load(env={variable: "11.0.0"}) == (["gfx1030", "gfx1100"], [])


def test_nothing_is_unpacked_where_there_is_no_amd_gpu(load, tmp_path):
    write_sysfs(tmp_path / "sys")
    real, fillers = load(env={"HSA_OVERRIDE_GFX_VERSION": "11.0.0"})
    assert real == []
    assert "gfx1100" in fillers


@pytest.mark.parametrize("machine", ["no sysfs", "WSL", "hidden topology", "old kernel"])
def test_all_is_unpacked_where_the_gpus_cannot_be_told(load, tmp_path, machine):
    (tmp_path / "dev").mkdir()
    if machine == "old kernel":
        write_sysfs(tmp_path / "sys", Card("73bf", 0, 4))
    elif machine != "no sysfs":
        write_sysfs(tmp_path / "sys")
        (tmp_path / "dev" / ("dxg" if machine == "WSL" else "kfd")).touch()
    real, fillers = load()
    assert real == TARGETS
    assert {"gfx803", "gfx1103", "gfx1310"} < set(fillers)
    assert "gfx1201" not in fillers


def test_hip_is_asked_where_a_header_has_no_room_for_every_gpu(toolchain, tmp_path):
    isas = ("gfx906", "gfx908", "gfx90a", "gfx942", "gfx950")
    targets = [f"{isa}:sramecc{a}:xnack{b}" for isa in isas for a in "+-" for b in "+-"]
    toolchain.link(tmp_path / PATH, [bundle(targets, size=700)])
    cut(tmp_path)
    assert toolchain.run(tmp_path, env={"DEVICE": "gfx1251"}).bundles == [{"gfx1251": "filler"}]
    (codes,) = toolchain.run(tmp_path, env={"DEVICE": targets[5]}).bundles
    assert list(real_code([codes])[0]) == list(codes) == [targets[5]]


def test_a_plain_pack_is_used_where_it_lies(toolchain, tmp_path):
    toolchain.link(tmp_path / PATH, [bundle(["gfx1030"], size=40 << 20)])
    fat = toolchain.run(tmp_path).bundles
    cut(tmp_path, compress=False, inside=True)
    write_sysfs(tmp_path / "sys", "gfx1030")
    run = toolchain.run(tmp_path, prefix=["prlimit", f"--data={10 << 20}"])
    assert (run.bundles, run.stderr) == (fat, "")


def test_a_sound_pack_is_never_called_damaged_for_want_of_memory(trees, toolchain, tmp_path):
    shutil.copytree(trees / "hip6", tmp_path, dirs_exist_ok=True)
    write_sysfs(tmp_path / "sys", "gfx1030")
    errors = set()
    for kib in range(100, 700, 20):
        limit = ["prlimit", f"--data={kib << 10}"]
        run = toolchain.run(tmp_path, prefix=limit, env={"MALLOC_TOP_PAD_": "0"})
        errors.add(run.stderr.rpartition(": ")[2])
    assert {"", "there is not enough memory for it\n"} <= errors
    assert not any("damaged" in error for error in errors)


def test_too_little_memory_is_named_and_the_program_goes_on(toolchain, tmp_path):
    toolchain.link(tmp_path / PATH, [bundle(["gfx1030"], size=40 << 20)])
    cut(tmp_path)
    write_sysfs(tmp_path / "sys", "gfx1030")
    run = toolchain.run(tmp_path, prefix=["prlimit", f"--data={30 << 20}"])
    assert (run.returncode, run.bundles) == (0, [{"gfx1030": "filler"}])
    assert run.stderr == (
        f"amdgpu-packs: skipping {tmp_path / PACKS}/gfx1030.pack: "
        "there is not enough memory for it\n"
    )


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [(8, 3, "upgrade libamdgpu-packs1"), (12, 1 << 30, "damaged; reinstall it")],
    ids=["newer", "damaged"],
)
def test_a_stub_that_cannot_be_read_stops_the_program(
    trees, toolchain, tmp_path, field, value, message
):
    shutil.copytree(trees / "hip6", tmp_path, dirs_exist_ok=True)
    data = bytearray((tmp_path / PATH).read_bytes())
    struct.pack_into("<I", data, data.index(stub.MAGIC) + field, value)
    (tmp_path / PATH).write_bytes(data)
    run = toolchain.run(tmp_path)
    assert (run.returncode, run.stdout) == (69, "")
    assert run.stderr.endswith(f"{message}\n")


def test_the_loader_needs_only_libc_and_libzstd(toolchain):
    dynamic = subprocess.check_output(
        ["readelf", "-d", toolchain.directory / "libamdgpu-packs.so.1"], text=True
    )
    needed = [line.split()[-1] for line in dynamic.splitlines() if "NEEDED" in line]
    assert needed == ["[libzstd.so.1]", "[libc.so.6]"]
