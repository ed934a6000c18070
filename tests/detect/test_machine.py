import errno
import shutil
from dataclasses import replace

import pytest

from debgen.base.errors import UserError
from debgen.gpus import sysfs
from debgen.gpus.sysfs import read_machine
from tests.support.sysfs import CARDS, Card, write_sysfs

NODES = "class/kfd/kfd/topology/nodes"
FIRST = "bus/pci/devices/0000:03:00.0"


def without_node(name):
    return replace(CARDS[name], kfd=False)


def isas(archmap, sysfs):
    return [gpu.isa for gpu in read_machine(archmap, sysfs).gpus]


def write(directory, **files):
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / name).write_text(f"{text}\n")


@pytest.mark.parametrize("kfd", [True, False])
def test_each_card_once(archmap, tmp_path, kfd):
    for name, card in CARDS.items():
        (gpu,) = read_machine(archmap, write_sysfs(tmp_path, replace(card, kfd=kfd))).gpus
        assert (gpu.isa, gpu.source) == (name, "kfd" if kfd else "pci")
        assert gpu.integrated == (name in ("gfx90c", "gfx1036", "gfx1103"))


def test_every_pci_id(archmap, tmp_path):
    write_sysfs(tmp_path, without_node("gfx803"))
    for device, isa in archmap.pci.items():
        write(tmp_path / FIRST, device=f"0x{device}")
        assert isas(archmap, tmp_path) == [isa.name]


@pytest.mark.parametrize(
    ("cards", "order"),
    [
        (["gfx1103", "gfx1030"], ["gfx1030", "gfx1103"]),
        (["gfx803", "gfx1030"], ["gfx1030", "gfx803"]),  # of equal size: the newer
        (["gfx1100", "gfx906"], ["gfx906", "gfx1100"]),
        ([Card("743f", 100304, 24), Card("1586", 110501, 80)], ["gfx1151", "gfx1034"]),
        (["gfx1103", without_node("gfx803")], ["gfx803", "gfx1103"]),
        ([without_node("gfx1100"), "gfx803"], ["gfx803", "gfx1100"]),
        ([Card("67b1", 70001, 160), "gfx1036"], ["gfx1036", "gfx701"]),
    ],
)
def test_the_main_gpu_is_first(archmap, tmp_path, cards, order):
    assert isas(archmap, write_sysfs(tmp_path, *cards)) == order


def test_a_vfio_card_is_last(archmap, tmp_path):
    write_sysfs(tmp_path, without_node("gfx1100"), "gfx1036")
    (tmp_path / FIRST / "driver").symlink_to("../../../bus/pci/drivers/vfio-pci")
    gpus = read_machine(archmap, tmp_path).gpus
    assert [(g.isa, g.vfio, g.indexes) for g in gpus] == [
        ("gfx1036", False, (0,)),
        ("gfx1100", True, ()),
    ]


@pytest.mark.parametrize(
    ("device", "version", "isa"),
    [
        ("67df", 0, "gfx803"),  # before Linux 5.15
        ("1636", 90002, "gfx90c"),
        ("15dd", 90002, "gfx902"),
        ("1506", 100307, "gfx1036"),
        ("7460", 110005, "gfx1101"),
        ("74a0", 90400, "gfx940"),
        ("1fff", 110504, "gfx1154"),
        ("7fff", 140000, None),
        ("7fff", 11600, None),  # not gfx1100
        ("7fff", 0, None),
    ],
)
def test_what_kernels_report(archmap, tmp_path, device, version, isa):
    assert isas(archmap, write_sysfs(tmp_path, Card(device, version, 64))) == [isa]


def test_partitions_are_one_card_and_nodes_sort_as_numbers(archmap, tmp_path):
    write_sysfs(tmp_path, without_node("gfx942"), without_node("gfx942"))
    for number in range(16):
        location = (3 + number // 8) << 8 | number % 8
        text = f"simd_count 152\ngfx_target_version 90402\ndevice_id 29857\nlocation_id {location}"
        write(tmp_path / NODES / str(number + 2), properties=text)
    gpus = read_machine(archmap, tmp_path).gpus
    assert [(g.simds, g.indexes) for g in gpus] == [
        (1216, tuple(range(8))),
        (1216, tuple(range(8, 16))),
    ]


def test_an_apu_on_the_cpus_node_with_no_address(archmap, tmp_path):
    write_sysfs(tmp_path, Card("15dd", 0, 0, kfd=False))
    write(tmp_path / NODES / "0", properties="cpu_cores_count 8\nsimd_count 44\ndevice_id 5597")
    assert [(g.isa, g.indexes) for g in read_machine(archmap, tmp_path).gpus] == [("gfx902", (0,))]


@pytest.mark.parametrize(("gc", "isa"), [("9.4.2", "gfx90a"), ("11.0.3", "gfx1101")])
def test_ip_discovery_is_translated(archmap, tmp_path, gc, isa):
    write_sysfs(tmp_path, Card("7fff", 0, 0, kfd=False))
    parts = dict(zip(("major", "minor", "revision"), gc.split("."), strict=True))
    write(tmp_path / FIRST / "ip_discovery/die/0/GC/0", **parts)
    (gpu,) = read_machine(archmap, tmp_path).gpus
    assert (gpu.isa, gpu.source) == (isa, "ip_discovery")


def test_a_node_that_a_cgroup_hides(archmap, tmp_path, monkeypatch):
    def read(path, real=sysfs._read):
        if path.endswith("/1/properties"):
            raise OSError(errno.EPERM, "Operation not permitted")
        return real(path)

    monkeypatch.setattr(sysfs, "_read", read)
    write_sysfs(tmp_path, "gfx1100", "gfx1030")
    assert [(g.isa, g.hidden, g.indexes) for g in read_machine(archmap, tmp_path).gpus] == [
        ("gfx1030", False, (0,)),
        ("gfx1100", True, ()),
    ]
    write_sysfs(tmp_path, "gfx1100")
    shutil.rmtree(tmp_path / "bus")
    assert "hidden GPU" in read_machine(archmap, tmp_path).doubt


def test_other_functions_are_not_gpus(archmap, tmp_path):
    audio = Card("ab28", 0, 0, kfd=False, pci_class="0x040300")
    survey = read_machine(archmap, write_sysfs(tmp_path, audio))
    assert (survey.gpus, survey.doubt) == ((), None)


def test_where_it_cannot_tell(archmap, tmp_path):
    assert "no PCI list" in read_machine(archmap, tmp_path).doubt
    write(write_sysfs(tmp_path) / FIRST, vendor="0x1414", device="0x008e")
    assert "WSL" in read_machine(archmap, tmp_path).doubt
    with pytest.raises(UserError, match="not a directory"):
        read_machine(archmap, tmp_path / "missing")
