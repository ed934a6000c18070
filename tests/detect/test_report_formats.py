"""Each tool's other forms, and pastes that mix tools. The samples were written for these tests."""

# ruff: noqa: E501

import gzip
import random

import pytest

from debgen.base.errors import UserError
from debgen.gpus.reports import paste, read_report
from debgen.machine.detect.choice import choose
from tests.detect.system import invoke
from tests.support.cli import debgen

AMD = "Advanced Micro Devices, Inc. [AMD/ATI]"
VGA = f"03:00.0 VGA compatible controller: {AMD}"
NAVI22 = f"{VGA} Navi 22 [Radeon RX 6700/6700 XT/6750 XT / 6800M/6850M XT] (rev c1)\n"
INTEL = "00:02.0 VGA compatible controller: Intel Corporation Iris Xe Graphics (rev 01)\n"
DID = "GPU  NODE  DID     GUID\n"


def agent(number, name, marketing="", chip=None, bdf=None):
    lines = ["*******", f"Agent {number}", "*******", f"  Name: {name}"]
    lines += [f"  Marketing Name: {marketing}", "  Vendor Name: AMD", "  Device Type: GPU"]
    lines += [f"  Chip ID: {chip}({chip:#x})"] if chip else []
    lines += [f"  BDFID: {bdf}"] if bdf else []
    return "\n".join([*lines, "    ISA 1", f"      Name: amdgcn-amd-amdhsa--{name}", ""])


# text: the ISAs, the main GPU's first; or the status if it names none
SAMPLES = {
    "lspci -n": ("00:00.0 0600: 1022:14d8\n03:00.0 0300: 1002:73bf (rev c1)\n03:00.1 0403: 1002:ab28\n", "gfx1030"),
    "lspci -D": (f"0000:{NAVI22}", "gfx1031"),
    "lspci -mm": (f'03:00.0 "Display controller" "{AMD}" "Vega 20 [Radeon VII]" -rc1 "{AMD}" "Device 081e"\n', "gfx906"),
    "lspci -mmnn": (f'03:00.0 "VGA compatible controller [0300]" "{AMD} [1002]" "Device [7550]" -rc0 "Sapphire [1da2]" "Device [e489]"\n', "gfx1201"),
    "lspci -mmn": ('03:00.0 "0300" "1002" "744c" -rc8 "1da2" "e471"\n', "gfx1100"),
    "lspci -vmm": (f"Slot:\t03:00.0\nClass:\tVGA compatible controller\nVendor:\t{AMD}\nDevice:\tNavi 23\nSVendor:\tASUS\n", "gfx1032"),
    "old vendor": ("01:00.0 VGA compatible controller: Advanced Micro Devices [AMD] nee ATI Tahiti XT [Radeon HD 7970]\n", "gfx600"),
    "old class": (f"1b:00.0 Unassigned class [1200]: {AMD} Device 74a1\n", "gfx942"),
    "no address": (f"Display controller: {AMD} Aldebaran/MI200 [Instinct MI210] (rev 02)", "gfx90a"),
    "wrapped": ("03:00.0 VGA compatible controller [0300]: Advanced Micro Devices, Inc.\n[AMD/ATI] Device\n[1002:7590] (rev c0)\n", "gfx1200"),
    "one line": (f"{NAVI22.strip()} 03:00.1 Audio device: {AMD} Navi 21/23 HDMI/DP Audio Controller", "gfx1031"),
    "subsystem": (f"{VGA} Navi 31\n\tSubsystem: {AMD} Device [1002:73bf]\n", "gfx1100"),
    "lspci twice": (NAVI22 + NAVI22.replace("(rev", "[1002:73df] (rev"), "gfx1031"),
    "bridges": (f"01:00.0 PCI bridge: {AMD} Navi 10 XL Upstream Port of PCI Express Switch\n{NAVI22}", "gfx1031"),
    "only a bridge": (f"01:00.0 PCI bridge: {AMD} Navi 10 XL Upstream Port of PCI Express Switch\n", "unknown"),
    "same codename": (f"1b:00.0 Processing accelerators: {AMD} Aqua Vanjaram [Instinct MI355X]\n", "gfx950"),
    "codename of two": (f"1b:00.0 Processing accelerators: {AMD} Aqua Vanjaram\n", "unknown"),
    "new device": (f"{VGA} Device 7fff (rev c0)\n", "unknown"),
    "next to a known ID": (f"{VGA} Device 73fe\n", "unknown"),
    "terascale": (f"{VGA} Cedar [Radeon HD 5000/6000/7350/8350 Series]\n", "unsupported"),
    "server console": ("$ lspci | grep VGA\n05:00.0 VGA compatible controller: ASPEED Technology, Inc. ASPEED Graphics Family\n", "unknown"),
    "grep for another maker": ("$ lspci | grep -i nvidia\n01:00.0 3D controller: NVIDIA Corporation GA107M\n", "unknown"),
    "cut in the vendor": ("00:02.0 Display controller: Intel Corporation GT1\n03:00.0 VGA compatible controller: Advanced Mi", "unknown"),
    "wsl by ID": ("a1b2:00:00.0 3D controller: Microsoft Corporation Device 008e\n", "unknown"),
    "lshw": (f"  *-display\n     description: VGA compatible controller\n     product: Baffin [Radeon RX 460]\n     vendor: {AMD}\n", "gfx803"),
    "chip ID": (agent(2, "gfx1030", "AMD Radeon Graphics", 0x1681), "gfx1035"),
    "marketing name": (agent(2, "gfx1030", "AMD Radeon RX 6700 XT"), "gfx1031"),
    "new chip ID": (agent(2, "gfx1154", "AMD Radeon Graphics", 0x1FFF), "gfx1154"),
    "new ISA": (agent(2, "gfx1400", "AMD Radeon Graphics", 0x7FFF), "unknown"),
    "misreported": (agent(2, "gfx1037"), "gfx1036"),
    "renoir as gfx902": (agent(2, "gfx902", "Renoir", 0x1636), "gfx90c"),
    "name cut short": ("Name: gfx1031\nMarketing Name: AMD Radeon RX 6800", "gfx1031 gfx1030"),
    "cpu's name": (agent(2, "gfx1100", "AMD Ryzen 7 7840HS w/ Radeon 780M Graphics"), "gfx1100"),
    "rocminfo in one line": ((agent(1, "gfx906") + agent(2, "gfx1030", "", 0x73DF)).replace("\n", " "), "gfx1031 gfx906"),
    "partitions": ("".join(agent(n + 1, "gfx942", "", 0x74A1, 0x1B00 + n) for n in range(8)), "gfx942"),
    "rocminfo twice": (agent(2, "gfx1030") + agent(2, "gfx1031"), "gfx1031 gfx1030"),
    "isa lines": ("Name: amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-\n" * 2, "gfx90a"),
    "override and lspci": (f"{NAVI22}$ rocm_agent_enumerator\ngfx000\ngfx1030\n", "gfx1031"),
    "override alone": ("$ HSA_OVERRIDE_GFX_VERSION=10.3.0 rocminfo | grep gfx\n  Name: gfx1030\n", "unknown"),
    "override that changes nothing": ("HSA_OVERRIDE_GFX_VERSION=10.3.0\n" + agent(2, "gfx1030", "", 0x73BF), "gfx1030"),
    "grep VGA misses one": (f"{VGA} Raphael\n$ amdgpu-arch\ngfx906\ngfx1036\n", "gfx906 gfx1036"),
    "rocminfo names what lspci cannot": (f"{VGA} Device 1fff\n" + agent(2, "gfx1154", "", 0x1FFF), "gfx1154"),
    "two platforms": ("Platform Name  rusticl\n Device Name  AMD Radeon RX 6600 (radeonsi, navi23, LLVM 17.0.6, DRM 3.57, 6.8.0)\nPlatform Name  AMD Accelerated Parallel Processing\n Device Name  gfx1030\n", "gfx1032"),
    "mesa gfx name": ("Device Name  AMD Radeon Graphics (radeonsi, gfx1103_r1, LLVM 18.1.8, DRM 3.57)\n", "gfx1103"),
    "mesa fish": ("Device Name  AMD SIENNA_CICHLID (DRM 3.40.0, 5.11.0, LLVM 12.0.0)\n", "gfx1030"),
    "mesa slashes": ("Device Name  AMD Radeon (TM) RX Graphics (AMD POLARIS10 / DRM 3.15.0 / 4.12.0, LLVM 4.0.1)\n", "gfx803"),
    "mesa two codenames": ("Device Name  AMD Radeon Graphics (radeonsi, raphael_mendocino, ACO, DRM 3.59)\n", "gfx1036"),
    "old chip ID": ("Agent 2\nName: gfx900\nChip ID: 5597\n", "gfx902"),
    "ID as board name": ("Board name: Device 73ff\nName: gfx1030\n", "gfx1032"),
    "npu": ("Agent 3\nName: aie2\nMarketing Name: AIE-ML\nVendor Name: AMD\n", "unknown"),
    "glxinfo": ("OpenGL renderer string: AMD Radeon Graphics (renoir, LLVM 15.0.6, DRM 3.49)\n", "gfx90c"),
    "clinfo with ID": ("Device Name  gfx1030\nDevice Board Name (AMD)  AMD Radeon Graphics\nDevice PCI-e ID (AMD)  0x164e\n", "gfx1036"),
    "older driver": ("Device Name  Ellesmere\nDevice Board Name (AMD)  Radeon RX 580 Series\n", "gfx803"),
    "older driver, list": ("Platform #0: AMD Accelerated Parallel Processing\n `-- Device #0: Ellesmere\n", "gfx803"),
    "pocl": ("Device Name  cpu-znver4-AMD Ryzen 7 7840HS w/ Radeon 780M Graphics\n", "gfx1103"),
    "rocm's clinfo": ("Device Type: CL_DEVICE_TYPE_GPU\nBoard name: AMD Radeon Graphics\nName: gfx1036\nDevice Type: CL_DEVICE_TYPE_GPU\nBoard name:\nName: gfx906:sramecc+:xnack-\n", "gfx906 gfx1036"),
    "rocm-smi misprint": ("GPU[0] : Card Series: N/A\nGPU[0] : GFX Version: gfx9010\n", "gfx90a"),
    "rocm-smi subsystem": ("GPU[0] : Card series: AMD Radeon Graphics\nGPU[0] : Card model: 0x7550\n", "unknown"),
    "rocm-smi -i": ("GPU[0]\t\t: GPU ID: 0x66af\nGPU[1]\t\t: GPU ID: 0x687f\n", "gfx906 gfx900"),
    "rocm-smi --showhw": ("GPU  NODE  DID     GUID   GFX VER  GFX RAS\n0    2     0x740f  1234   gfx9010  ENABLED\n", "gfx90a"),
    "old --showhw": ("GPU  DID   GFX RAS  SDMA RAS\n0    73bf  N/A      N/A\n1    66a1  DISABLED  ENABLED\n", "gfx1030 gfx906"),
    "rocm-smi --json": ('{"card0": {"Card Series": "Custom", "Card Model": "0x7408", "Subsystem ID": "0x0b0c"}}', "gfx90a"),
    "rocm-smi --csv": ("device,Card series,Card model,Card vendor\ncard0,Arcturus GL-XL,0x0c34,Advanced Micro Devices Inc.\n", "gfx908"),
    "rocm-smi without IDs": ("GPU  Temp   AvgPwr  SCLK\n0    35.0c  7.0W    500Mhz\n", "unknown"),
    "amd-smi table": ("| BDF   GPU-Name | Mem-Uti |\n| 0000:05:00.0  AMD Instinct MI300X | 0 % |\n| 0000:05:00.1  AMD Instinct MI300X | N/A |\n| 0000:26:00.0 ...Radeon RX 7900 XTX | 0 % |\n", "gfx1100 gfx942"),
    "amd-smi --json": ('[{"gpu": 0, "asic": {"market_name": "Navi 48", "device_id": "0x7550"}}, {"gpu": 1, "asic": {"device_id": "0x13c0"}}]', "gfx1201 gfx1036"),
    "amd-smi grep": ("TARGET_GRAPHICS_VERSION: gfx950\nTARGET_GRAPHICS_VERSION: gfx950\n", "gfx950"),
    "kfd grep -r": ("nodes/0/properties:gfx_target_version 0\nnodes/1/properties:gfx_target_version 90012\nnodes/2/properties:gfx_target_version 90010\n", "gfx90a gfx90c"),
    "kfd, old kernel": ("cpu_cores_count 8\nsimd_count 0\nvendor_id 0\ndevice_id 0\ncpu_cores_count 0\nsimd_count 144\nvendor_id 4098\ndevice_id 26591\n", "gfx803"),
    "kfd, cpu only": ("gfx_target_version 0\n", "unknown"),
    "bare ISA": ("gfx1100\n", "gfx1100"),
    "enumerator, no GPU": ("$ rocm_agent_enumerator\ngfx000\n", "unknown"),
    "build targets": ("-- GPU_TARGETS: gfx900;gfx906\nSupported:\ngfx1030\ngfx1100\n", "unknown"),
    "bundle list": ("hipv4-amdgcn-amd-amdhsa--gfx1030 - [Unsupported]\n", "unknown"),
    "empty": ("", "unknown"),
    "whole list, another maker": (f"$ lspci | grep VGA\n{INTEL}$ lspci\n{INTEL}", "none"),
    "grep that keeps AMD": (f"$ lspci | grep -Ei 'vga|display|amd'\n{INTEL}", "none"),
    "grep VGA on a laptop": (f"$ lspci -k | grep -EA3 'VGA|3D'\n{INTEL}", "unknown"),
    "one slot": (f"$ lspci -nns 00:02.0\n{INTEL}", "unknown"),
    "lines left out": (f"{INTEL}[...]\n", "unknown"),
    "cut in an address": (f"{INTEL}03:", "unknown"),
    "only the audio function": (f"{INTEL}03:00.1 Audio device: {AMD} Device ab30\n", "unknown"),
    "an AMD line of another tool": (f"{INTEL}GPU 2: AMD Radeon RX 6600\n", "gfx1032"),
    "no pci.ids": ("03:00.0 Class 0300: Device 1002:73bf\n04:00.0 Class [0380]: Device [1002:66a1]\n", "gfx1030 gfx906"),
    "markdown escapes": (NAVI22.replace("[", r"\[").replace("]", r"\]"), "gfx1031"),
    "bold": (NAVI22.replace("VGA compatible controller", "**VGA compatible controller**"), "gfx1031"),
    "two cards at one address": (f"{NAVI22}After the swap:\n{VGA} Navi 31\n", "gfx1100 gfx1031"),
    "accelerator that grep VGA misses": (f"{VGA} Cezanne\nName: gfx908\n", "gfx908 gfx90c"),
    "second GPU of the same group": (f"{VGA} Rembrandt\nName: gfx1032\n", "gfx1032 gfx1035"),
    "override to a relative": (f"{VGA} Phoenix1\nName: gfx1102\n", "gfx1102 gfx1103"),
    "override in Python": ("os.environ['HSA_OVERRIDE_GFX_VERSION'] = '10.3.0'\nName: gfx1030\n", "unknown"),
    "override echoed": ("$ echo $HSA_OVERRIDE_GFX_VERSION\n10.3.0\nName: gfx1030\n", "unknown"),
    "override in a sentence": ("HSA\\_OVERRIDE\\_GFX\\_VERSION is set to 11.0.0.\nName: gfx1100\n", "unknown"),
    "grep Marketing": ("Marketing Name: AMD EPYC 7763\nMarketing Name: AMD Instinct MI210\nMarketing Name: AMD Radeon RX 6600\n", "gfx1032 gfx90a"),
    "grep gfx and type": ("Device Type: CPU\nName: gfx1150\nDevice Type: GPU\nDevice Type: DSP\n", "gfx1150"),
    "list after a compiler option": ("hipcc --offload-arch=all built:\ngfx906\ngfx1030\n", "unknown"),
    "long bare list": ("gfx803\ngfx900\ngfx906\ngfx908\ngfx1030\n", "unknown"),
    "zink": ("Device Name  zink Vulkan 1.3(AMD Radeon Graphics (RADV NAVI22))\n", "gfx1031"),
    "mesa product as chip": ("Device Name  AMD Radeon Graphics (radeonsi, mi100, LLVM 17.0.6, DRM 3.57)\n", "gfx908"),
    "mesa family": ("Device Name  AMD Instinct MI300X (radeonsi, gfx940, LLVM 19.1.7, DRM 3.61)\n", "gfx942"),
    "mesa family alone": ("Device Name  AMD Radeon Graphics (radeonsi, gfx940, LLVM 19.1.7, DRM 3.61)\n", "gfx942"),
    "rocm-smi, Intel's ID": ("GPU[0] : GPU ID: 0x1902\nGPU[0] : Card vendor: Intel Corporation\nGPU[1] : GPU ID: 0x67df\n", "gfx803"),
    "rocm-smi, NVIDIA's name": ("GPU[0] : Card series: GK104M [GeForce GTX 780M]\n", "unknown"),
    "rocm-smi twice": ("GPU[0] : GPU ID: 0x738c\nGPU[0] : GPU ID: 0x738c\nGPU[0] : GPU ID: 0x66a1\n", "gfx908 gfx906"),
    "two tables": (f"{DID}0  1  0x744c  11\n{DID}0  1  0x744c  11\n{DID}0  1  0x740f  12\n", "gfx1100 gfx90a"),
    "--showhw with a revision": ("GPU  DID   DREV  GFX RAS\n0    744c  c8    N/A\n", "gfx1100"),
    "grep Board": ("Device Board Name (AMD)  Navi 14 [Radeon RX 5500/5500M]\n", "gfx1012"),
    "rocm-smi cut after a model": ("GPU[0] : Card Model: 0x744c\nGPU[0] : Subsystem ID: 0x5315\nGPU[1] : Card Model: 0x164e\n", "gfx1100 gfx1036"),
    "second CSV": ("device,Driver version\ncardsystem,6.1.0\n$\ndevice,GPU ID\ncard0,0x66af\n", "gfx906"),
}  # fmt: skip


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(archmap, name):
    text, expected = SAMPLES[name]
    choice = choose(archmap, read_report(archmap, text))
    isas = [gpu.isa for gpu in choice.gpus if gpu.isa]
    assert (" ".join(isas) or choice.status) == expected
    assert not isas or choice.status != "unknown"


def test_an_override_is_told_from_a_misreported_name(archmap):
    def shown_as(name):
        return read_report(archmap, SAMPLES[name][0]).gpus[0].shown_as

    assert shown_as("chip ID") == shown_as("override and lspci") == "gfx1030"
    assert shown_as("renoir as gfx902") is None


def test_a_gpu_that_shows_only_under_an_override_is_unknown(archmap):
    text = f"{VGA} Cezanne\nHSA_OVERRIDE_GFX_VERSION=10.3.0\nName: gfx1030\n"
    gpus = read_report(archmap, text).gpus
    assert [(gpu.isa, gpu.shown_as) for gpu in gpus] == [("gfx90c", None), (None, "gfx1030")]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            "### GPU\nRadeon RX 7900 XT\n$ amdgpu-arch\ngfx1036\n",
            "names Radeon RX 7900 XT (gfx1100)",
        ),
        (f"$ lspci | grep VGA\n{VGA} Cezanne\n", "leaves out devices"),
        ("With HSA_OVERRIDE_GFX_VERSION set:\nName: gfx1100\n", "may be false"),
        ("found 2 ROCm devices:\nDevice 0: AMD Radeon RX 7600, gfx1102\n", "counts 2 devices"),
        ("Device 0: AMD Radeon RX 7600\nDevice 1: AMD Radeon Graphics\n", "does not name"),
        ("simd_count 4\ngfx_target_version 100306\nsimd_count 80\n", "cut short"),
        ("cat: 1/properties: Operation not permitted\ngfx_target_version 100306\n", "unreadable"),
        (f"My RX 6700 XT:\n$ lspci | grep VGA\n{NAVI22}", None),
    ],
)
def test_signs_of_a_missing_gpu_are_told_even_when_quiet(tmp_path, text, note):
    (tmp_path / "report").write_text(text)
    result = invoke("detect", "-q", "--root", tmp_path, "--from", tmp_path / "report", status=None)
    assert note in result.stderr if note else (result.stdout, result.stderr) == ("gfx10\n", "")


def test_rocminfo_under_rocr_visible_devices_does_not_number_the_gpus(archmap):
    text = agent(1, "gfx1100") + agent(2, "gfx1036")
    assert [gpu.indexes for gpu in read_report(archmap, text).gpus] == [(0,), (1,)]
    gpus = read_report(archmap, f"$ ROCR_VISIBLE_DEVICES=2,0 rocminfo\n{text}").gpus
    assert [gpu.indexes for gpu in gpus] == [(), ()]


def test_no_mixture_of_fragments_crashes(archmap):
    generator = random.Random(4)
    texts = [text for text, _ in SAMPLES.values()]
    for _ in range(400):
        pieces = generator.sample(texts, 4)
        text = "".join(p[generator.randrange(9) : generator.randrange(len(p) + 9)] for p in pieces)
        assert {g.isa for g in read_report(archmap, text).gpus} <= {None, *archmap.isas}


@pytest.mark.parametrize(
    "data", [random.Random(1).randbytes(5000), gzip.compress(NAVI22.encode()), bytes(100)]
)
def test_binary_data_is_refused(data):
    with pytest.raises(UserError, match="binary data"):
        paste.decode(data)


def test_standard_input(tmp_path):
    arguments = ("detect", "-q", "libfoo0", "--root", tmp_path, "--from")
    assert debgen(*arguments, "-", input=NAVI22.encode("utf-8-sig")).stdout == "libfoo0-gfx10\n"
    empty = debgen(*arguments, "-", status=3)
    assert (empty.stdout, "empty" in empty.stderr, "lspci -nn" in empty.stderr) == ("", True, True)
    assert (
        "/dev/zero: larger than the limit of 4 MiB"
        in debgen(*arguments, "/dev/zero", status=2).stderr
    )
    assert f"{tmp_path}: cannot read" in debgen(*arguments, tmp_path, status=2).stderr
