"""The selector, in sh, agrees with debgen's Python on GPUs, their order and their code."""

import json
import random

import pytest

from debgen.formats.target_id import Target
from debgen.gpus import archmap
from debgen.gpus.gpu import rank
from debgen.gpus.sysfs import read_machine
from tests.support.cli import debgen
from tests.support.sysfs import Card

from .root import Root

MAP = archmap.load()
EVERYTHING = {group.name: " ".join(group.isas) for group in MAP.default_groups}


def card_of(isa, device, simds, kfd=True):
    major, minor, stepping = isa.version
    return Card(device, major * 10000 + minor * 100 + stepping, simds, kfd)


def plug_at_random(root, chance):
    cards = []
    for _ in range(chance.randint(1, 4)):
        isa = chance.choice([isa for isa in MAP.isas.values() if isa.pci_ids])
        device = chance.choice([*isa.pci_ids, "7fff"])
        cards.append(card_of(isa, device, chance.choice([4, 24, 80, 144]), chance.random() < 0.7))
    if chance.random() < 0.2:
        cards.append(chance.choice([Card("7ffe", 140000, 200), Card("68b8", 0, 0, kfd=False)]))
    root.plug(*cards)
    for bus, card in enumerate(cards, 3):
        device = f"/sys/bus/pci/devices/0000:{bus:02x}:00.0"
        if not card.kfd and chance.random() < 0.3:
            (root / f"{device}/driver").symlink_to("../../drivers/vfio-pci")


def known(isa):
    return isa if isa in MAP.isas else None


def test_every_pci_id(root):
    devices = sorted({*MAP.pci, *MAP.too_old_pci, "7fff"})
    for start in range(0, len(devices), 200):
        root.plug(*(Card(device, 0, 0, kfd=False) for device in devices[start : start + 200]))
        answer = debgen("detect", "--sysfs", root / "sys", "--json", status=None)
        theirs = [
            (g["isa"], g["group"], g["integrated"]) for g in json.loads(answer.stdout)["gpus"]
        ]
        root.install(EVERYTHING)
        ours = [(known(g[0]), g[1].strip("-") or None, g[2] == "integrated") for g in root.probe()]
        assert len(ours) == len(devices[start : start + 200])
        assert ours == theirs


@pytest.mark.parametrize("seed", range(8))
def test_detect_names_the_variant_that_is_activated(root, seed):
    plug_at_random(root, random.Random(seed))
    root.install(EVERYTHING)
    root.select()
    answer = json.loads(
        debgen("detect", "libfoo0", "--sysfs", root / "sys", "--json", status=None).stdout
    )
    assert [known(gpu[0]) for gpu in root.probe()] == [gpu["isa"] for gpu in answer["gpus"]]
    main_group = root.probe()[0][1]
    assert answer["packages"][:1] == ([] if main_group == "-" else [f"libfoo0-{root.active()}"])


def test_the_random_machines_mostly_have_a_variant_to_name(root):
    main_groups = []
    for seed in range(8):
        plug_at_random(root, random.Random(seed))
        main_groups.append(root.probe()[0][1])
    assert main_groups.count("-") <= 2 and len(set(main_groups)) >= 3


@pytest.mark.parametrize("seed", range(8, 20))
def test_detect_builds_the_same_marker(root, seed):
    plug_at_random(root, random.Random(seed))
    root.install(EVERYTHING)
    ours = root.select("--marker", "ours.deb", status=None)
    theirs = debgen("detect", "--sysfs", root / "sys", "--marker", root / "theirs.deb", status=None)
    assert (root / "ours.deb").exists() == (root / "theirs.deb").exists(), (ours, theirs)
    if ours.returncode == 0:
        fields = [root.run("dpkg-deb", "-f", deb).stdout for deb in ("ours.deb", "theirs.deb")]
        assert fields[0] == fields[1]


def test_order_on_random_machines_with_random_variants(root):
    for seed in range(150):
        chance = random.Random(seed)
        plug_at_random(root, chance)
        nodes = sorted((root / "/sys/class/kfd/kfd/topology/nodes").glob("[1-9]/properties"))
        if len(nodes) > 1 and chance.random() < 0.3:  # a container hides one
            chance.choice(nodes).write_text("")
        variants = {
            group.name: " ".join(chance.sample(group.processors, 3))
            for group in chance.sample(MAP.default_groups, 4)
        }
        codes = [Target(code) for targets in variants.values() for code in targets.split()]
        suite = chance.choice([None, *MAP.suites.values()])
        root.install(variants)
        root.hip(suite and suite.hip)

        def has_code(gpu, codes=codes, suite=suite):
            loads = suite is None or gpu.isa in suite.loads
            return loads and bool(MAP.best_fit(codes, gpu.target, suite))

        on_bus = sorted(read_machine(MAP, root / "sys").gpus, key=lambda gpu: gpu.address)
        theirs = rank(MAP, on_bus, has_code)
        assert [gpu[3] + ".0" for gpu in root.probe()] == [gpu.address for gpu in theirs], seed


@pytest.mark.parametrize("suite", [None, *MAP.suites.values()], ids=["no HIP", *MAP.suites])
def test_coverage_is_fit_for_every_code_and_gpu(root, suite):
    root.hip(suite and suite.hip)
    root.plug(*(card_of(isa, "7fff", 4) for isa in MAP.isas.values()))
    for code in (*MAP.isas, *MAP.generics, "gfx90a:sramecc+:xnack-"):
        root.install({"gfx10": code})
        served = {gpu[0] for gpu in root.probe() if gpu[6] == "gfx10"}
        assert served == {i for i in MAP.isas if MAP.fit(Target.parse(code), Target(i), suite)}


def test_a_users_map_gives_new_groups_and_its_text_is_not_run(tmp_path):
    text = "'; touch pwned; $(touch pwned) {{ 1/0 }}"
    (tmp_path / "map.yaml").write_text(
        "format: 1\ngroups:\n  next: {isas: [gfx1400]}\nisas:\n  gfx1400:\n    kind: discrete\n"
        f"    pci: [7fff]\n    family: {json.dumps(text)}\n    products: [{json.dumps(text)}]\n"
    )
    root = Root(tmp_path / "root", tmp_path / "map.yaml")
    root.install({"gfx10": "gfx1030", "next": "gfx1400"})
    root.plug(Card("7fff", 0, 0, kfd=False))
    assert root.select().stderr == "libfoo0: using libfoo0-next (gfx1400)\n"
    assert "pwned" not in (root / root.selector()).read_text()
