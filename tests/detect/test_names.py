import re

import pytest

from debgen.base.errors import UserError
from debgen.gpus.names import TOO_OLD, Names, identify, resolve, survey_names
from tests.support.archive import unpacked_package


@pytest.mark.parametrize(
    ("text", "isa"),
    {
        "GFX1030": "gfx1030",
        "gfx90a:sramecc+:XNACK-": "gfx90a",
        "gfx1037": "gfx1036",
        "1002:73BF": "gfx1030",
        "[1002:73bf]": "gfx1030",
        "0x7550": "gfx1201",
        "RX 6800 XT": "gfx1030",
        "rx6800xt": "gfx1030",
        "6800 xt": "gfx1030",
        "RX 6800M": "gfx1031",
        "AMD Radeon(TM) RX 6800S": "gfx1032",
        "ROG Strix Radeon RX 580 OC 8GB": "gfx803",
        "mi250x": "gfx90a",
        "MI25": "gfx900",
        "Radeon VII": "gfx906",
        "Vega 64": "gfx900",
        "Radeon Pro Vega 20": "gfx904",
        "w7900": "gfx1100",
        "780M": "gfx1103",
        "Ryzen 7 7840HS w/ Radeon 780M Graphics": "gfx1103",
        "RX 6750 GRE 10GB": "gfx1032",
        "Strix Halo": "gfx1151",
        "navi31": "gfx1100",
        "Sapphire 7900 XTX 24GB": "gfx1100",
        "2x RX 6600 XT MSI": "gfx1032",
        "Instinct MI300A APU": "gfx942",
        "MI250/MI250X": "gfx90a",
        "RX 6800M laptop": "gfx1031",
        "AMD Radeon RX 6700 (gfx1031)": "gfx1031",
        "AMD Radeon Graphics (gfx906:sramecc+:xnack-)": "gfx906",
        "gfx1102 (RX 7600)": "gfx1102",
        "Vega 8 [gfx90c]": "gfx90c",
        "Ryzen 5 7600": "gfx1036",
        "AMD Ryzen 7 7800X3D 8-Core Processor": "gfx1036",
        "AMD Ryzen 7 PRO 5850U with Radeon Graphics": "gfx90c",
        "AMD Ryzen 5 3500U with Radeon Vega Mobile Gfx": "gfx902",
        "ryzen7 7735hs": "gfx1035",
        "Ryzen 5600G": "gfx90c",
        "7840HS": "gfx1103",
        "Ryzen 7 260": "gfx1103",
        "Ryzen AI 9 HX 370": "gfx1150",
        "Ryzen AI 7 PRO 350": "gfx1152",
        "AMD RYZEN AI MAX+ PRO 395 w/ Radeon 8060S": "gfx1151",
        "AI Max+ 395": "gfx1151",
        "Ryzen Z2 Extreme": "gfx1150",
        "Ryzen 9 7940HS / RX 7700S": "gfx1102",
        "gfx 1030": "gfx1030",
        "amdgcn-amd-amdhsa--gfx90a:xnack-": "gfx90a",
        "Advanced Micro Devices, Inc. [AMD/ATI] Rembrandt [Radeon 680M]": "gfx1035",
        "Device [1002:7550] (rev c0)": "gfx1201",
        r"PCI\VEN_1002&DEV_744C&SUBSYS_0E3B1002": "gfx1100",
    }.items(),
)
def test_resolve(archmap, text, isa):
    assert resolve(archmap, text).isa == isa


def test_a_target_keeps_its_features_and_mi300a_is_integrated(archmap):
    assert str(resolve(archmap, "gfx90a:xnack-").target) == "gfx90a:xnack-"
    kinds = [resolve(archmap, text).integrated for text in ("MI300A", "1002:74a0", "MI300X")]
    assert kinds == [True, True, False]


@pytest.mark.parametrize(
    "text",
    ["RX 6750 GRE", "Radeon 840M", "Vega 8", "Vega 10", "Vega 20", "Strix", "5600M",
     "Aqua Vanjaram", "RX 6700 XT (gfx1030)"],
)  # fmt: skip
def test_an_ambiguous_name_picks_none(archmap, text):
    assert len(identify(archmap, text).candidates) == 2
    with pytest.raises(UserError, match=r"may be gfx\w+ or gfx"):
        resolve(archmap, text)


@pytest.mark.parametrize(
    "text",
    ["RX 6800 XTX", "RX 68000", "Ryzen 5 7500F", "7500U", "Ryzen 7 7840HS / RTX 4060",
     "RTX 5060", "AMD Radeon Graphics", "Navi 99",
     "gfx1099", "1002:73fe", "MI400", "RX 9070M", "GeForce GTX 780M", "GT 740M", "Iris Pro 580",
     "RX 6800 Mobile", "RX 6700 XT / RX 7950 XT", "780M / 7700S", "Radeon HD 6800M",
     "Ryzen 5 5600XT"],
)  # fmt: skip
def test_a_near_miss_is_unknown(archmap, text):
    assert identify(archmap, text).unknown


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("6900", "model number or a PCI ID"),
        ("10de:2204", "not an AMD GPU"),
        ("gfx10", "several GPUs"),
        ("rdna2", "several GPUs.*gfx1030, gfx1031"),
        ("gfx11-generic", "several GPUs"),
        ("gfx1030:xnack-", "has no xnack"),
        (" ", "not the name of a GPU"),
    ],
)
def test_refusals(archmap, text, message):
    with pytest.raises(UserError, match=message):
        identify(archmap, text)


def test_a_list_loses_no_gpu(archmap):
    survey = survey_names(archmap, ["RX 6700 XT and RX 7900 XT", "NITRO+ RX 580 + 780M, MI50"])
    assert len({gpu.isa for gpu in survey.gpus} - {None}) == len(survey.gpus) == 5


def test_a_list_of_names_with_their_isas(archmap):
    survey = survey_names(archmap, ["RX 6700 (gfx1031), Radeon 780M gfx1103", "gfx906 gfx908"])
    assert [gpu.isa for gpu in survey.gpus] == ["gfx1031", "gfx908", "gfx906", "gfx1103"]


def test_every_name_in_the_map_can_mean_its_isa(archmap):
    names = Names(archmap)
    for isa in archmap.isas.values():
        for name in isa.products + isa.models + isa.codenames + isa.aliases:
            assert isa.name in names.typed(name), name
        for model in isa.cpus:
            assert names.typed(f"AMD Ryzen 7 {model}") == {isa.name}, model


def check_against(archmap, rows, look_up):
    """No name may exclude its own device. Returns the share that is settled."""
    settled = total = 0
    for device, name in rows:
        if device in archmap.pci or device in archmap.too_old_pci:
            truth = archmap.pci[device].name if device in archmap.pci else TOO_OLD
            found = look_up(name)
            assert not found or truth in found, (device, name, found)
            if archmap.group_of(truth) and not archmap.isas[truth].integrated:
                total, settled = total + 1, settled + (found == {truth})
    assert total > 100
    return settled / total


@pytest.mark.parametrize("suite", [pytest.param("bookworm", marks=pytest.mark.long), "sid"])
def test_the_names_that_lspci_prints(archmap, suite):
    text = (unpacked_package(suite, "pci.ids") / "usr/share/misc/pci.ids").read_text("utf-8")
    rows = re.findall(r"(?m)^\t(\w{4})  (.*)", text[text.index("\n1002 ") : text.index("\n1003 ")])
    assert check_against(archmap, rows, Names(archmap).device) > 0.95


def test_the_names_that_rocminfo_prints(archmap):
    ids = unpacked_package("sid", "libdrm-common") / "usr/share/libdrm/amdgpu.ids"
    rows = re.findall(r"(?m)^(\w{4}),\s+\w+,\s+(.*)", ids.read_text("utf-8"))
    rows = [(device.lower(), name) for device, name in rows]
    assert check_against(archmap, rows, Names(archmap).typed) > 0.7
