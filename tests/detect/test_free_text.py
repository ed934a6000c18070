"""Logs, summaries and prose. The texts were written for these tests, and are model-labelled.

Where one has the format and the facts of a public report, a comment gives that report's address.
"""

# ruff: noqa: E501

import pytest

from debgen.base.errors import UserError
from debgen.gpus.gpu import ONLY_NAMED
from debgen.gpus.reports import read_report
from debgen.machine.detect.choice import choose

RAPHAEL = "12:00.0 VGA compatible controller: Advanced Micro Devices, Inc. [AMD/ATI] Raphael\n"
NAVI31 = RAPHAEL.replace("Raphael", "Navi 31")

# What a program printed: the ISAs, the main GPU's first, and "?" if the status is unknown.
PRINTED = {
    "ollama": ('msg="amdgpu is supported" gpu=0 gpu_type=gfx1101\nmsg="inference compute" id=0 library=rocm compute=gfx1101 name=1002:747e', "gfx1101"),
    "ollama, unsupported": ('msg="amdgpu is not supported" gpu_type=gfx1032 supported_types="[gfx1030 gfx1100 gfx900]"', "gfx1032"),
    "ollama, two versions": ('msg="detected amdgpu versions [gfx1036 gfx1100]"\nmsg="amdgpu [0] gfx1036 is not supported by /tmp/rocm [gfx1030 gfx1100 gfx906]"', "gfx1100 gfx1036"),
    "ollama, override": ('HSA_OVERRIDE_GFX_VERSION=10.3.0\nlibrary=ROCm compute=gfx1030 name=ROCm0 description="AMD Radeon RX 6650 XT"', "gfx1032"),
    "ollama, only an override": ('HSA_OVERRIDE_GFX_VERSION:11.0.0 HTTPS_PROXY:\ncompute=gfx1100 description="AMD Radeon Graphics"', "?"),
    # https://github.com/Comfy-Org/ComfyUI/issues/8211
    "ComfyUI": ("AMD arch: gfx1151\nDevice: cuda:0 Radeon 8060S Graphics : native", "gfx1151"),
    "ComfyUI, override": ("AMD arch: gfx1030\nDevice: cuda:0 AMD Radeon RX 6700 XT : native", "gfx1031"),
    # https://github.com/pytorch/ao/issues/2853
    "PyTorch": ("This extension is for gfx90a.\n_CudaDeviceProperties(name='AMD Instinct MI300X', major=9, gcnArchName='gfx942:sramecc+:xnack-')", "gfx942"),
    "PyTorch's property": (">>> torch.cuda.get_device_properties(0).gcnArchName\n'gfx906:sramecc+:xnack-'", "gfx906"),
    # https://github.com/ROCm/tensorflow-upstream/issues/1951
    "TensorFlow": ("Ignoring visible gpu device (device: 0, name: AMD Radeon RX 6600 XT, pci bus id: 0000:03:00.0) with AMDGPU version : gfx1032. The supported AMDGPU versions are gfx900, gfx1030.", "gfx1032"),
    "llama.cpp, two devices": ("  Device 0: AMD Radeon RX 7600, gfx1102 (0x1102), VMM: no\n  Device 1: AMD Radeon Graphics, gfx1100 (0x1100), VMM: no", "gfx1102 gfx1100"),
    "llama.cpp, override": ("  Device 0: AMD Radeon 780M, gfx1030 (0x1030), VMM: no\nrocBLAS error: no file for GPU arch : gfx1030", "gfx1103"),
    "llama.cpp on Vulkan": ("ggml_vulkan: 0 = AMD Radeon Graphics (RADV GFX1151) (radv) | uma: 1", "gfx1151"),
    "llama.cpp after its build": ('$ cmake -DGPU_TARGETS="gfx1100" ..\n  Device 0: AMD Radeon Graphics, gfx1151 (0x1151)', "gfx1151"),
    "hashcat": ("* Device #1: AMD Radeon RX 6900 XT, 16256/16368 MB, 40MCU", "gfx1030"),
    "hashcat -I": ("    Type...........: GPU\n    Name...........: gfx900:xnack-", "gfx900"),
    "DXVK": ("info:  AMD Radeon RX 5700 XT (RADV NAVI10):", "gfx1010"),
    "vainfo": ("Driver version: Mesa Gallium driver 22.3.6 for AMD RENOIR (DRM 3.49.0, LLVM 15.0.6)", "gfx90c"),
    # https://github.com/bevyengine/bevy/issues/3373
    "decimal IDs": ('AdapterInfo { name: "AMD Radeon(TM) Graphics", vendor: 4098, device: 5686 }', "gfx90c"),
    "Xorg": ("[     9.100] (--) PCI:*(3@0:0:0) 1002:73ff:1002:73bf rev 193", "gfx1032"),
    "CuPy": ("Device 0 Name                : Vega 20", "gfx906"),
    "amdgpu_top": ("Device Name        : [AMD Radeon Graphics]\nDeviceID.RevID     : 0x1636.0xC8\ngfx_target_version : gfx90c\nFamily    : Raven (RV)\nASIC Name : Renoir", "gfx90c"),
    # HIP's own log.
    "HIP 5": (":1:hip_code_object.cpp :485 : 8 us:   Devices:\n:1:hip_code_object.cpp :487 : 9 us:     amdgcn-amd-amdhsa--gfx1031 - [Not Found]\n:1:hip_code_object.cpp :492 : 9 us:   Bundled Code Objects:\n:1:hip_code_object.cpp :506 : 9 us:     hipv4-amdgcn-amd-amdhsa--gfx900 - [code object v4 is amdgcn-amd-amdhsa--gfx900]", "gfx1031"),
    "HIP 6": (":1:hip_fatbin.cpp :256 : 77 us: [pid:9 tid:0x7f00] Cannot find CO in the bundle /usr/lib/libfoo.so for ISA: amdgcn-amd-amdhsa--gfx1103", "gfx1103"),
    "HIP 7": (":1:hip_fatbin.cpp :687 : 77 us:  No compatible code objects found for: gfx1031, value of HIP_FORCE_SPIRV_CODEOBJECT: 0", "gfx1031"),
    "HIP's choice": (":3:hip_fatbin.cpp :520 : 77 us:  Using native code object for device: amdgcn-amd-amdhsa--gfx1031 co: amdgcn-amd-amdhsa--gfx1030", "gfx1031"),
    "HIP's numbers": (":3:rocdevice.cpp :1800: 77 us:  Gfx Major/Minor/Stepping: 9/0/10", "gfx90a"),
    "HIP's refusal": (":1:rocdevice.cpp :620 : 77 us:  Unsupported HSA device gfx1151 (PCI ID 1586) for ISA amdgcn-amd-amdhsa--gfx1151", "gfx1151"),
    # Clusters.
    "scontrol": ("NodeName=n01 Arch=x86_64\n   Gres=gpu:mi210:4(S:0-1)", "gfx90a"),
    "two kinds of GRES": ("Gres=gpu:mi250x:8,gpu:mi100:1", "gfx90a gfx908"),
    "sinfo": ("PARTITION GRES\nbig gpu:amd_instinct_mi300a:4\nsmall gpu:mi100:2\nold gpu:gfx906:1", "gfx908 gfx906 gfx942"),
    "Slurm with a desktop card": ("GRES[gpu] Type:amd_radeon_rx_7900_xtx Count:1", "gfx1100"),
    "GRES with no separators": ("Gres=gpu:radeonvii:1,gpu:instinctmi100:2,gpu:radeonrx6800:1", "gfx1030 gfx908 gfx906"),
    "GRES by name and by ISA": ("Gres=gpu:mi100:1,gpu:gfx1100:1", "gfx1100 gfx908"),
    "GRES with a large count": ("Gres=gpu:radeon_rx_6800:16", "gfx1030"),
    "Kubernetes": ("Labels: amd.com/gpu.cu-count=104\n        amd.com/gpu.device-id=740f\n        amd.com/gpu.family=AI", "gfx90a"),
    "Kubernetes, older labels": ("beta.amd.com/gpu.device-id.66af=1,beta.amd.com/gpu.family.AI=1", "gfx906"),
    "Kubernetes, a product": ('"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM",', "gfx942"),
    "Kubernetes, YAML": ("    amd.com/gpu.device-id: 74a1\n    beta.amd.com/gpu.product-name.AMD_Instinct_MI300X_OAM: '8'", "gfx942"),
    # The kernel.
    "firmware": ("amdgpu 0000:03:00.0: detected ip block number 6 <gfx_v11_0_0>\nLoading firmware: amdgpu/gc_11_0_0_pfp.bin", "gfx1100"),
    "Debian's kernel": ("amdgpu 0000:05:00.0: firmware: direct-loading firmware amdgpu/navi12_dmcu.bin\namdgpu 0000:05:00.0: firmware: direct-loading firmware amdgpu/green_sardine_pfp.bin", "gfx90c"),
    "missing firmware": ("amdgpu 0000:03:00.0: firmware: failed to load amdgpu/navy_flounder_me.bin (-2)", "gfx1031"),
    "KFD": ("[    7.000000] kfd kfd: added device 1002:6fdf", "gfx803"),
    # https://github.com/ROCm/amdgpu/issues/66
    "two chips": ("[drm] initializing kernel modesetting (FIJI 0x1002:0x7300 0x1002:0x73BF 0xCB).\n[drm] add ip block number 2 <tonga_ih>\n[drm] initializing kernel modesetting (RAVEN 0x1002:0x15DD 0x1002:0x15DD 0xC8).", "gfx803 gfx902"),
    "a bus scan": ("pci 0000:01:00.0: [1002:1478] type 01 class 0x060400\npci 0000:03:00.0: [1002:744c] type 00 class 0x030000\npci 0000:03:00.1: [1002:ab30] type 00 class 0x040300", "gfx1100"),
    "a new card": ("amdgpu: Topology: Add dGPU node [0x164e:0x1002]\nkfd kfd: amdgpu: added device 1002:7fff", "gfx1036 ?"),
    "uevent": ("PCI_ID=1002:7480\nPCI_SUBSYS_ID=1002:73BF\nMODALIAS=pci:v00001002d00007480sv00001002sd000073BFbc03sc00i00", "gfx1102"),
    # Summaries of a system.
    "inxi": ("Graphics:\n  Device-1: Advanced Micro Devices [AMD/ATI] Navi 21 [Radeon RX 6800/6800 XT\n    / 6900 XT] driver: amdgpu\n    bus-ID: 03:00.0 chip-ID: 1002:73bf\nAudio:\n  Device-1: AMD Navi 31 HDMI/DP Audio driver: snd_hda_intel\n    chip-ID: 1002:ab28", "gfx1030"),
    "inxi, two GPUs": ("  Device-1: AMD Navi 33 [Radeon RX 7700S/7600/7600S] driver: amdgpu\n  Device-2: AMD Phoenix1 driver: amdgpu\nAudio:\n  Device-1: AMD Rembrandt Radeon High Definition Audio", "gfx1102 gfx1103"),
    "neofetch": ("Host: ROG STRIX B550-F\nCPU: AMD Ryzen 5 5600XT (12)\nGPU: AMD ATI Radeon RX 470/480/570/570X/580/580X/590", "gfx803"),
    "neofetch, by codename": ("GPU: AMD ATI 0b:00.0 Raphael\nGPU: AMD ATI 03:00.0 Device 7550", "gfx1201 gfx1036"),
    "hwinfo": ('  Vendor: pci 0x1002 "ATI Technologies Inc"\n  Device: pci 0x73df\n  SubVendor: pci 0x1002 "ATI Technologies Inc"\n  SubDevice: pci 0x73bf', "gfx1031"),
    "lshw -short": ("/0/100/1.1/0   display     Navi 23 [Radeon RX 6600/6600 XT/6600M]\n/0/100/1.1     bridge      Navi 10 XL Upstream Port of PCI Express Switch", "gfx1032"),
    "vulkaninfo, two makers": ("GPU0:\n vendorID = 0x8086\n deviceID = 0x1902\nGPU1:\n vendorID = 0x1002\n deviceID = 0x7340", "gfx1012"),
    "Windows": ("Card name: AMD Radeon(TM) Graphics\nDevice Key: Enum\\PCI\\VEN_1002&DEV_1681&SUBSYS_00000000", "gfx1035"),
    # Other languages.
    "Steam in German": ("Grafikkarte:\n    Hersteller-ID:  0x1002\n    Geräte-ID:  0x73ff", "gfx1032"),
    "Steam in Russian": ("Видеокарта:\n    Производитель:  0x1002\n    Устройство:  0x747e", "gfx1101"),
    "Steam in Chinese": ("显卡：\n    供应商 ID：0x1002\n    设备 ID：0x15bf", "gfx1103"),  # noqa: RUF001
    "lshw in French": ("       produit: Cezanne [Radeon Vega Series / Radeon Vega Mobile Series]\n       fabricant: Advanced Micro Devices, Inc. [AMD/ATI]", "gfx90c"),
    "lshw in German, a bare codename": ("       Beschreibung: VGA compatible controller\n       Produkt: Raphael\n       Hersteller: Advanced Micro Devices, Inc. [AMD/ATI]", "gfx1036"),
    "lshw, a bare codename": ("       description: Display controller\n       product: Phoenix1\n       vendor: Advanced Micro Devices, Inc. [AMD/ATI]", "gfx1103"),
    "a translated class": (NAVI31.replace("VGA compatible controller", "Contrôleur VGA"), "gfx1100"),
    "lshw -numeric": ("       продукт: Navi 44 [1002:7590]\n       производитель: Advanced Micro Devices, Inc. [AMD/ATI] [1002]", "gfx1200"),
    # The program outranks the prose.
    "a card that died": (f"My RX 6600 died last week.\n{NAVI31}", "gfx1100"),
    "a form's wrong choice": (f"### GPU\nAMD Instinct MI300X\n{NAVI31}", "gfx1100"),
    "a list that was finished by hand": ("GPU 0: AMD Radeon RX 7900 XTX\nGPU 1: 6900XT", "gfx1100 gfx1030"),
    "a mistyped ISA": ("deviceName = AMD Radeon RX 9060 XT (RADV GFX1200)\nThat should be gfx1201.", "gfx1200"),
    # A second GPU that has no name.
    "a nameless device with another number": ("Device 0: AMD Radeon Graphics, gfx1036\nDevice 1: AMD Radeon Graphics", "gfx1036 ?"),
    "two nameless devices and one in lspci": (f"{RAPHAEL}GPU 0: AMD Radeon Graphics\nGPU 1: AMD Radeon Graphics", "gfx1036 ?"),
    "the second after another maker's": (f"{RAPHAEL}GPU 0: GeForce RTX 3060\nGPU 1: AMD Radeon Graphics", "gfx1036"),
    "one nameless device twice": (f"{RAPHAEL}Device 0: AMD Radeon Graphics\nloading\nDevice 0: AMD Radeon Graphics", "gfx1036"),
    "a list that is cut short": ("found 2 ROCm devices:\n  Device 0: AMD Radeon 780M, gfx1103", "gfx1103 ?"),
    "clinfo, cut short": ("Number of devices:  2\n  Board name: AMD Radeon Graphics\n  Name: gfx1036", "gfx1036 ?"),
    "a whole list": ("Found 2 Vulkan devices:\nggml_vulkan: 0 = GeForce RTX 3060\nggml_vulkan: 1 = AMD Radeon 780M (RADV PHOENIX)", "gfx1103"),
    "an unknown card beside an iGPU": (f"{RAPHAEL}Device 0: AMD Radeon RX 9999 XT", "gfx1036 ?"),
    "a card's log beside an iGPU": (f"{RAPHAEL}rocBLAS error: no file for GPU arch : gfx906", "gfx906 gfx1036"),
}  # fmt: skip

# No program shows the machine, so every GPU that is named counts, whatever is said of it.
NAMED = {
    "a form": ("### GPU model and memory\n\n7900 xtx", "gfx1100"),
    "a field": ("Graphics card: rx 9060xt 16 gb\nProcessor: i5 14400F", "gfx1200"),
    "two cards": ("The box holds an RX6300 and a Radeon VII.", "gfx1034 gfx906"),
    "two ISAs": ("One is gfx1030 and the other gfx1100, or gfx1100, gfx1030 in that order.", "gfx1100 gfx1030"),
    "a card that died": ("My RX 6600 died last week, so now I have the 780M.", "gfx1032 gfx1103"),
    "three ISAs": ("I have gfx906, gfx1030 and gfx1100 cards.", "gfx1100 gfx1030 gfx906"),
    "a list that I have": ("I have gfx1030, gfx1100, gfx906", "gfx1100 gfx1030 gfx906"),
    "a build for my cards": ("I built it for my gfx1030 and gfx1100, not the MI100.", "gfx1100 gfx1030 gfx908"),
    "a list of our nodes": ("Our GPU nodes are:\n- gfx906\n- gfx908\n- gfx1030", "gfx1030 gfx908 gfx906"),
    "slashes": ("A 6800XT/7900XTX box, and a gfx906/gfx908 one", "gfx1100 gfx1030 gfx908 gfx906"),
    "a label's key": ("feature.node.kubernetes.io/amd-gpu-mi300x=true", "gfx942"),
    "a compound": ("It is a gfx1100-based card.", "gfx1100"),
    "an upgrade": ("We went from an RX 580 to an RX 7600.", "gfx1102 gfx803"),
    "a question": ("Does the AMD Radeon RX 7900 XTX work?", "gfx1100"),
    "an ID in a sentence": ("One card (1002:744c) works and the 6900XT does not.", "gfx1100 gfx1030"),
    "sound in a sentence": ("The Radeon VII has no audio, nor has the Navi 22 any HDMI audio.", "gfx1031 gfx906"),
    "a version before the name": ("It began with driver-23.1 on my RX 6600", "gfx1032"),
    "a card under an override": ("On an RX 6700 XT:\nHSA_OVERRIDE_GFX_VERSION=10.3.0\nName: gfx1030", "gfx1031"),
    "a table's row": ("| CPU | Ryzen 9 7950X |\n| GPU | 2x MI210 |", "gfx90a"),
    "other languages": ("Grafikkarte: AMD Radeon RX 7800 XT\n我的显卡是RX6600和7900XTX", "gfx1101 gfx1100 gfx1032"),
    "a codename": ("GPU: Rembrandt", "gfx1035"),
    "codenames in JSON": ('{"gpus": [{"name": "Raphael"}, {"name": "Navi 31"}]}', "gfx1100 gfx1036"),
    "a laptop's processor": ("It is a Ryzen 7 5700U with Radeon Graphics.", "gfx90c"),
    "a processor beside a card": ("CPU: AMD Ryzen 7 5700G\nGPU: AMD Radeon RX 6800", "gfx1030"),
    "a processor's named graphics": ("Ryzen 7 7840HS w/ Radeon 780M, and an RX 7700S", "gfx1102 gfx1103"),
    "PyTorch's targets": (">>> torch.cuda.get_arch_list()\n['gfx900', 'gfx1030']\n>>> torch.cuda.get_device_name(0)\n'AMD Radeon RX 7800 XT'", "gfx1101"),
    "an error's targets": ("The supported types are gfx90a and gfx942, but this is gfx1031.", "gfx1031"),
    "a missed file": ("MIOpen(HIP): Missing system database file: gfx906_60.kdb", "gfx906"),
    "unticked boxes": ("### GPU\n- [ ] AMD Radeon RX 6800\n- [x] AMD Instinct MI210", "gfx90a"),
    "a form's hints": ("<!-- Like this:\nGPU: AMD Radeon RX 580\n-->\nGPU (e.g. Radeon VII): RX 6700 XT", "gfx1031"),
    "a name of two chips": ("It is an RX 6750 GRE, next to an MI50.", "gfx906 ?"),
    "a card that the map lacks": ("A Radeon RX 9999 XT, next to an MI50.", "gfx906 ?"),
    "a series": ("The RX 7600 is of the Radeon RX 7000 series.", "gfx1102"),
}  # fmt: skip

NO_GPU = {
    "a build": "cmake -DAMDGPU_TARGETS=gfx1030 ..\nexport PYTORCH_ROCM_ARCH=gfx1100\nclang++ --offload-arch=gfx906 a.hip",
    "CMake's list": "-- GPU arch: gfx900;gfx906",
    "a list on lines": "- gfx900\n- gfx906\n- gfx1030",
    "a package's field": "Package: libfoo0\nX-Rocm-Gpu-Architecture: gfx1030",
    "files and packages": "ii librocblas0-gfx1030\n/opt/rocm/lib/TensileLibrary_gfx906.co\nhttps://example.org/whl/gfx1151/",
    "firmware warnings": "W: Possible missing firmware /lib/firmware/amdgpu/navi12_gpu_info.bin for module amdgpu",
    "ordinary words": "Phoenix and Raven run on a Sun in the park. RX 1234 packets, 780M of memory.",
    "sizes in a table": "tmpfs  780M  1.2M  779M  1% /run\n/dev/sda1  680M  0  680M  0% /boot",
    "a release's codename": "Codename: Phoenix\nName: Raven",
    "another maker's number": "GPU: GeForce GTX 780M",
    "a nameless GPU": "Vulkan0: AMD Radeon(TM) Graphics (AMD proprietary driver) | uma: 1",
    "a desktop processor": "CPU: AMD Ryzen 9 7950X\nGPU: AMD Radeon Graphics",
}  # fmt: skip


def answer(archmap, survey):
    choice = choose(archmap, survey)
    isas = [gpu.isa for gpu in choice.gpus if gpu.isa]
    return " ".join(isas + ["?"] * (choice.status == "unknown"))


@pytest.mark.parametrize("name", PRINTED)
def test_what_a_program_printed_decides(archmap, name):
    text, expected = PRINTED[name]
    survey = read_report(archmap, f"{text}\n")
    assert answer(archmap, survey) == expected
    assert ONLY_NAMED not in {gpu.source for gpu in survey.gpus}


@pytest.mark.parametrize("name", NAMED)
def test_without_that_every_named_gpu_gets_its_group(archmap, name):
    text, expected = NAMED[name]
    survey = read_report(archmap, text)
    assert answer(archmap, survey) == expected
    groups = {archmap.group_of(gpu.isa).name for gpu in survey.gpus if gpu.isa}
    assert set(choose(archmap, survey).groups) == groups
    note, *others = survey.notes
    assert len(others) == name.endswith("'s targets")
    assert "only names" in note and "lspci -nn -d 1002:" in note


@pytest.mark.parametrize("name", NO_GPU)
def test_what_names_no_gpu(archmap, name):
    assert answer(archmap, read_report(archmap, NO_GPU[name])) == "?"


def test_a_named_gpu_that_no_program_shows_is_told(archmap):
    (note,) = read_report(archmap, PRINTED["a card that died"][0]).notes
    assert "also names RX 6600 (gfx1032)" in note


@pytest.mark.parametrize("beside", ["", "It is an RX 7600.\n", NAVI31])
@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("Tried gfx1030, gfx908, gfx906", "build targets, not as GPUs: gfx1030, gfx908, gfx906."),
        ("I have built for gfx1030 and gfx906", "build targets, not as GPUs: gfx1030, gfx906."),
        ("my GPU_TARGETS=gfx90a:xnack-", "build targets, not as GPUs: gfx90a."),
        ("Gres=gpu:big:2,gpu:6800:1,gpu:4", "not recognised as AMD GPUs: big, 6800."),
        ("GRES[gpu] Type:radeon Count:1", "not recognised as AMD GPUs: radeon."),
        ("Name=gpu Type=fast File=/dev/dri/renderD128", "not recognised as AMD GPUs: fast."),
    ],
)
def test_what_is_left_out_is_told(archmap, beside, text, told):
    assert told in read_report(archmap, beside + text).notes[-1]


def test_what_is_counted_is_not_told_as_left_out(archmap):
    assert read_report(archmap, f"{NAVI31}GPU_TARGETS=gfx1100\nGres=gpu:mi210:4").notes == ()


def test_an_integrated_gpu_gets_no_package_while_there_is_doubt(archmap):
    survey = read_report(archmap, PRINTED["a nameless device with another number"][0])
    assert choose(archmap, survey).groups == ()


@pytest.mark.parametrize("beside", ["", RAPHAEL, NAVI31])
@pytest.mark.parametrize("name", ["AMD Radeon RX 6700 XT", "AMD Instinct MI300A", "Radeon RX 9999"])
def test_a_second_card_of_one_kind_changes_no_answer(archmap, beside, name):
    one = choose(archmap, read_report(archmap, f"{beside}Device 0: {name}\n"))
    two = choose(archmap, read_report(archmap, f"{beside}Device 0: {name}\nDevice 1: {name}\n"))
    assert (two.status, two.groups) == (one.status, one.groups)


def test_a_flood_of_names_is_refused(archmap):
    with pytest.raises(UserError, match="more than 20,000 times"):
        read_report(archmap, "x gfx906 " * 20_001)
