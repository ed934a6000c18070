"""Logs, summaries and forms. The texts were written for these tests, and are model-labelled.

Those named after an issue are shortened reconstructions of what was pasted there.
"""

# ruff: noqa: E501

import pytest

from debgen.base.errors import UserError
from debgen.gpus.reports import read_report
from debgen.machine.detect.choice import choose

RAPHAEL = (
    "12:00.0 VGA compatible controller: Advanced Micro Devices, Inc. [AMD/ATI] Raphael (rev c1)\n"
)
NAVI31 = RAPHAEL.replace("Raphael", "Navi 31")

# text: the ISAs, the main GPU's first; "?" if the status is unknown
CASES = {
    # Programs' logs.
    "ollama, inference compute": ('level=INFO msg="amdgpu is supported" gpu=0 gpu_type=gfx1101\nlevel=INFO msg="inference compute" id=0 library=rocm compute=gfx1101 driver=6.8 name=1002:747e total="16.0 GiB"', "gfx1101"),
    "ollama, unsupported": ('msg="amdgpu is not supported" gpu=0 gpu_type=gfx1032 library=/opt/rocm/lib supported_types="[gfx1030 gfx1100 gfx900]"', "gfx1032"),
    "ollama, two versions": ('msg="detected amdgpu versions [gfx1036 gfx1100]"\nmsg="amdgpu [0] gfx1036 is not supported by /tmp/rocm [gfx1030 gfx1100 gfx1101 gfx906]"', "gfx1100 gfx1036"),
    "ollama, override": ('msg="skipping rocm gfx compatibility check" HSA_OVERRIDE_GFX_VERSION=10.3.0\nmsg="inference compute" library=ROCm compute=gfx1030 name=ROCm0 description="AMD Radeon RX 6650 XT"', "gfx1032"),
    "ollama, only an override": ("HSA_OVERRIDE_GFX_VERSION:11.0.0 HTTPS_PROXY:\nlibrary=ROCm compute=gfx1100 description=\"AMD Radeon Graphics\"", "?"),
    "ollama/ollama#14927": ("$ vulkaninfo | grep deviceName\ndeviceName = AMD Radeon RX 9060 XT (RADV GFX1200)\n* CPU: AMD Ryzen 5 9600X\n* GPU: AMD Radeon RX 9060 XT (gfx1201 / RDNA4)", "gfx1200"),
    "ollama/ollama#9999": ("OS: Ubuntu 24.04\nGPU: Radeon 890M (gfx1150, 16GB dynamic VRAM)", "gfx1150"),
    "Comfy-Org/ComfyUI#7798": ("- **Name:** cuda:0 AMD Radeon Graphics : native\n2025-04-25T15:51:00.752933 - AMD arch: gfx1103\n2025-04-25T15:51:00.752998 - Device: cuda:0 AMD Radeon Graphics : native", "gfx1103"),
    "Comfy-Org/ComfyUI#8211": ("AMD arch: gfx1151\nDevice: cuda:0 Radeon 8060S Graphics : hipMallocAsync", "gfx1151"),
    "LykosAI/StabilityMatrix#941": ("2024-10-10 11:55:19,995 - root - INFO - Device: cuda:0 AMD Radeon RX 7900 XTX : native", "gfx1100"),
    "ComfyUI, override": ("AMD arch: gfx1030\nDevice: cuda:0 AMD Radeon RX 6700 XT : native", "gfx1031"),
    "pytorch/ao#2853": ("Currently only gfx90a is supported. Compiling only for gfx90a.\n_CudaDeviceProperties(name='AMD Instinct MI300X', major=9, minor=4, gcnArchName='gfx942:sramecc+:xnack-', total_memory=196592MB)", "gfx942"),
    "torch's list": (">>> torch.cuda.get_arch_list()\n['gfx900', 'gfx906', 'gfx1030']\n>>> torch.cuda.get_device_name(0)\n'AMD Radeon RX 7800 XT'", "gfx1101"),
    "torch's property": (">>> torch.cuda.get_device_properties(0).gcnArchName\n'gfx906:sramecc+:xnack-'", "gfx906"),
    "ROCm/tensorflow-upstream#1951": ("gpu_device.cc:1990] Ignoring visible gpu device (device: 0, name: AMD Radeon RX 6600 XT, pci bus id: 0000:0c:00.0) with AMDGPU version : gfx1032. The supported AMDGPU versions are gfx1030, gfx900, gfx906.", "gfx1032"),
    "ROCm/tensorflow-upstream#237": ("Ignoring visible gpu device (device: 0, name: AMD A10-8700P Radeon R6, pci bus id: 0000:00:01.0) with AMDGPU ISA gfx801. The minimum required AMDGPU ISA is gfx803.", "gfx801"),
    "HIP's log": (":1:hip_code_object.cpp :485 : 8 us:   Devices:\n:1:hip_code_object.cpp :487 : 9 us:     amdgcn-amd-amdhsa--gfx1031 - [Not Found]\n:1:hip_code_object.cpp :492 : 9 us:   Bundled Code Objects:\n:1:hip_code_object.cpp :509 : 9 us:     host-x86_64-unknown-linux - [Unsupported]\n:1:hip_code_object.cpp :506 : 9 us:     hipv4-amdgcn-amd-amdhsa--gfx900 - [code object v4 is amdgcn-amd-amdhsa--gfx900]", "gfx1031"),
    "llama.cpp, two devices": ("ggml_cuda_init: found 2 ROCm devices:\n  Device 0: AMD Radeon RX 7600, gfx1102 (0x1102), VMM: no\n  Device 1: AMD Radeon Graphics, gfx1100 (0x1100), VMM: no", "gfx1102 gfx1100"),
    "llama.cpp, override": ("  Device 0: AMD Radeon 780M, gfx1030 (0x1030), VMM: no\nrocBLAS error: no file for GPU arch : gfx1030", "gfx1103"),
    "ggml-org/llama.cpp#20142": ("**Hardware:** Framework Desktop AI Max+ 395 (gfx1151 / 64GB)\nggml_vulkan: 0 = AMD Radeon Graphics (RADV GFX1151) (radv) | uma: 1", "gfx1151"),
    "ollama/ollama#5059": ("Vulkan0: Radeon RX 570 Series (AMD proprietary driver) | uma: 0\nllm_load_tensors: Radeon RX 570 Series buffer size = 4155.99 MiB", "gfx803"),
    "ggml-org/llama.cpp#9716": ("Vulkan0: AMD Radeon(TM) Graphics (AMD proprietary driver) | uma: 1", "?"),
    "vLLM's platform": ("(Worker pid=77) INFO 03-01 10:00:00 [rocm.py:40] Detected GPU architecture: gfx90a", "gfx90a"),
    "Triton": ("GPUTarget(backend='hip', arch='gfx942', warp_size=64)", "gfx942"),
    "ROCm/hipBLASLt#251": ("Query device success: there are 1 devices\nDevice ID 0 : AMD Radeon VII gfx906:sramecc+:xnack-", "gfx906"),
    "ROCm/MIOpen#1709": ("YOLOv5 v6.2 Python-3.8.10 torch-1.12.1+rocm5.1.1 CUDA:0 (AMD Radeon RX 6800 XT, 16368MiB)", "gfx1030"),
    "ggml-org/whisper.cpp#3459": ('$ cmake .. -DGPU_TARGETS="gfx1100"\n  Device 0: AMD Radeon Graphics, gfx1151 (0x1151), VMM: no', "gfx1151"),
    "hashcat": ("HIP API (HIP 6.1)\n* Device #1: AMD Radeon RX 6900 XT, 16256/16368 MB, 40MCU", "gfx1030"),
    "DXVK": ("info:  AMD Radeon RX 5700 XT (RADV NAVI10):\ninfo:    Driver : radv 23.1.0", "gfx1010"),
    "blakeblackshear/frigate#1162": ("vainfo: Driver version: Mesa Gallium driver 21.1.1 for AMD RENOIR (DRM 3.40.0, LLVM 12.0.0)", "gfx90c"),
    "jax-ml/jax#38883": ("$ python -c \"import jax; print(jax.local_devices(backend='gpu')[0].compute_capability)\"\ngfx950", "gfx950"),
    "bevyengine/bevy#3373": ('AdapterInfo { name: "AMD Radeon(TM) Graphics", vendor: 4098, device: 5686, backend: Vulkan }', "gfx90c"),
    "Xorg": ("[    21.503] (--) PCI:*(3@0:0:0) 1002:73ff:1002:73bf rev 193, Mem @ 0xd0000000", "gfx1032"),
    "hashcat/hashcat#2800": ("  Backend Device ID #1\n    Type...........: GPU\n    Vendor.........: Advanced Micro Devices, Inc.\n    Name...........: gfx900:xnack-\n    Version........: OpenCL 2.0", "gfx900"),
    "FoldingAtHome/fah-issues#1589": ("08:47:31:         GPUs: 1\n08:47:31:        GPU 0: Bus:45 Slot:0 Func:0 AMD:6 Navi 10 [Radeon RX 5600 OEM/5600 XT /\n08:47:31:               5700/5700 XT]\n08:47:31:         CUDA: Not detected", "gfx1010"),
    "cupy/cupy#4108": ("cuTENSOR Version             : None\nDevice 0 Name                : Vega 20\nDevice 0 Compute Capability  : 96", "gfx906"),
    "rjmalagon/ollama-linux-amd-apu#2": ("$ amdgpu_top -d\nDevice Name              : [AMD Radeon Graphics]\nDeviceID.RevID           : 0x1636.0xD9\ngfx_target_version       : gfx90c\nGPU Type  : APU\nFamily    : Raven (RV)\nASIC Name : Renoir", "gfx90c"),
    "a job's name": ("- name: gfx1100", "?"),
    "a release's codename": ("Codename: Phoenix\nName: Raven", "?"),
    # The kernel.
    "ilya-zlobintsev/LACT#1071": ("[    4.516386] amdgpu 0000:03:00.0: detected ip block number 6 <gfx_v11_0_0> (gfx_v11_0)\n[    4.516925] Loading firmware: amdgpu/gc_11_0_0_pfp.bin\n[    4.517033] Loading firmware: amdgpu/gc_11_0_0_me.bin", "gfx1100"),
    "Debian's kernel": ("amdgpu 0000:05:00.0: firmware: direct-loading firmware amdgpu/navi12_dmcu.bin\namdgpu 0000:05:00.0: firmware: direct-loading firmware amdgpu/green_sardine_pfp.bin", "gfx90c"),
    "firmware that is not installed": ("amdgpu 0000:03:00.0: firmware: failed to load amdgpu/navy_flounder_me.bin (-2)\nDirect firmware load for amdgpu/navy_flounder_me.bin failed with error -2", "gfx1031"),
    "ROCm/legacy-rocm-build#739": ("$ dmesg | grep kfd\n[   14.284558] kfd kfd: added device 1002:6fdf", "gfx803"),
    "ROCm/amdgpu#66": ("[drm] initializing kernel modesetting (FIJI 0x1002:0x7300 0x1002:0x0B36 0xCA).\n[drm] add ip block number 2 <tonga_ih>\n[drm] initializing kernel modesetting (RAVEN 0x1002:0x15DD 0x1002:0x15DD 0xC6).", "gfx803 gfx902"),
    "Bumblebee-Project/Bumblebee#1078": ("[drm] initializing kernel modesetting (RENOIR 0x1002:0x1638 0x17AA:0x3A4F 0xC5).\n[drm] add ip block number 2 <vega10_ih>\namdgpu: ATOM BIOS: 113-CEZANNE-020", "gfx90c"),
    "ROCm/legacy-rocm-build#5724": ("Nov 02 10:00:00 fw kernel: amdgpu 0000:c1:00.0: amdgpu: initializing kernel modesetting (IP DISCOVERY 0x1002:0x150E 0xF111:0x000B 0xC1).", "gfx1150"),
    "a bus scan": ("pci 0000:01:00.0: [1002:1478] type 01 class 0x060400\npci 0000:03:00.0: [1002:744c] type 00 class 0x030000\npci 0000:03:00.1: [1002:ab30] type 00 class 0x040300", "gfx1100"),
    "a new card": ("amdgpu: Topology: Add dGPU node [0x164e:0x1002]\nkfd kfd: amdgpu: added device 1002:164e\nkfd kfd: amdgpu: added device 1002:7fff", "gfx1036 ?"),
    "firmware warnings": ("W: Possible missing firmware /lib/firmware/amdgpu/navi12_gpu_info.bin for module amdgpu\nW: Possible missing firmware /lib/firmware/amdgpu/gc_11_0_0_pfp.bin", "?"),
    "uevent": ("DRIVER=amdgpu\nPCI_ID=1002:7480\nPCI_SUBSYS_ID=1002:73BF\nMODALIAS=pci:v00001002d00007480sv00001002sd000073BFbc03sc00i00", "gfx1102"),
    # Summaries of a system.
    "inxi": ("Graphics:\n  Device-1: Advanced Micro Devices [AMD/ATI] Navi 21 [Radeon RX 6800/6800 XT\n    / 6900 XT] driver: amdgpu v: kernel arch: RDNA-2\n    bus-ID: 03:00.0 chip-ID: 1002:73bf\nAudio:\n  Device-1: AMD Navi 31 HDMI/DP Audio driver: snd_hda_intel\n    chip-ID: 1002:ab28", "gfx1030"),
    "inxi, two GPUs": ("Graphics:\n  Device-1: AMD Navi 33 [Radeon RX 7700S/7600/7600S/7600M XT/PRO W7600] driver: amdgpu\n  Device-2: AMD Phoenix1 driver: amdgpu v: kernel\nAudio:\n  Device-1: AMD Rembrandt Radeon High Definition Audio driver: snd_hda_intel", "gfx1102 gfx1103"),
    "lseurttyuu/GPU-T#123": ("Graphics:\n  Device-1: AMD Lexa [Radeon 540X/550X/630 / RX 640 E9171 MCM] driver: amdgpu", "gfx803"),
    "dylanaraps/neofetch#1985": (" `ooo/   Host: ROG STRIX B550-F\n `+oooo:  CPU: AMD Ryzen 5 5600XT (12) @ 3.7GHz\n -+oooooo+:  GPU: AMD ATI Radeon RX 470/480/570/570X/580/580X/590", "gfx803"),
    "neofetch, by codename": ("GPU: AMD ATI 0b:00.0 Raphael\nGPU: AMD ATI 03:00.0 Device 7550", "gfx1201 gfx1036"),
    "fastfetch-cli/fastfetch#1924": ('"name": "AMD Device 9851 (VGA compatible)",', "gfx703"),
    "hwinfo": ('  Model: "ATI VGA compatible controller"\n  Vendor: pci 0x1002 "ATI Technologies Inc"\n  Device: pci 0x73df\n  SubVendor: pci 0x1002 "ATI Technologies Inc"\n  SubDevice: pci 0x73bf', "gfx1031"),
    "lshw -short": ("/0/100/1.1/0   /dev/fb0   display     Navi 23 [Radeon RX 6600/6600 XT/6600M]\n/0/100/1.1     bridge      Navi 10 XL Upstream Port of PCI Express Switch", "gfx1032"),
    "nvtop": (" Device 0 [AMD Radeon Pro WX 5100] PCIe GEN 3@16x RX: N/A TX: N/A", "gfx803"),
    "ValveSoftware/steam-for-linux#2318": ("Video Card:\n    Driver:  ATI Technologies Inc. AMD Radeon HD 7900 Series\nVendorID:  0x1002\nDeviceID:  0x679a", "gfx600"),
    "vulkaninfo, two makers": ("GPU0:\n vendorID = 0x8086\n deviceID = 0x1902\nGPU1:\n vendorID = 0x1002\n deviceID = 0x7340", "gfx1012"),
    "Windows": ("Card name: AMD Radeon(TM) Graphics\nDevice Key: Enum\\PCI\\VEN_1002&DEV_1681&SUBSYS_0B8C1028", "gfx1035"),
    "Blender": ("Graphics card: AMD Radeon Graphics (radeonsi, renoir, LLVM 17.0.6, DRM 3.57) AMD 4.6 (Core Profile)", "gfx90c"),
    "KDE": ("Processors: 8 x AMD Custom APU 0405\nGraphics Processor: AMD Custom GPU 0405", "gfx1033"),
    # Forms and sentences.
    "Bforartists/Bforartists#2913": ("Version: \n3.0.1\n\nGPU: \nRX 5700XT", "gfx1010"),
    "Bforartists/Bforartists#6501": ("Graphics card: rx 9060xt 16 gb version.\nProcessor: i5 14400F.", "gfx1200"),
    "ROCm/tensorflow-upstream#2404": ("### GPU model and memory\n\n7900 xtx\n\n### Current behavior?", "gfx1100"),
    "ROCm/tensorflow-upstream#2488": ("### GPU model and memory\nRadeon 6800m (gfx1031, converted to gfx1030 with an override)", "gfx1031"),
    "ROCm/legacy-rocm-build#2061": ("i have an rx 6600 and a i5 8400 and it just fails", "gfx1032"),
    "vladmandic/sdnext#1973": ("I replaced an old rx580, and my rx7600 is not used.", "gfx1102"),
    "LykosAI/StabilityMatrix#1390": ("### What GPU / hardware type are you using?\n\nAMD 9070 XT", "gfx1201"),
    "ROCm/MIOpen#1651": ("Hi, I'm using MI210 which is gfx90a arch and has 104 compute units.", "gfx90a"),
    "ROCm/MIOpen#1606": ("Getting this warning when using my 6900XT with pytorch:", "gfx1030"),
    "TypeWhisper/typewhisper-win#188": ("I have an AMD GPU (Strix HALO, AMD Ryzen AI (gfx1151)) and there is no option for it.", "gfx1151"),
    "darktable-org/darktable#15980": ("I have a workstation with two Xeons and a RX 6750 XT, and it freezes.", "gfx1031"),
    "ROCm/legacy-rocm-build#2235": ("I have two types of cards, RX6300, and Radeon VII. One of them fails.", "gfx1034 gfx906"),
    "ROCm/rocBLAS#775": ("the env is ROCM 2.9, Radeon VII, and pytorch is from the source", "gfx906"),
    "jellyfin/jellyfin-ffmpeg#33": ("It is hard to get it to work on 3400G (Vega 11).", "gfx902"),
    "patientx/ComfyUI-Zluda#431": ("Getting this error on 1031 (6750xt)", "gfx1031"),
    "todxx/teamredminer#251": ("Have a 5700xt and a 6700xt installed, and the start fails:\nInitialize error, unknown device name: 'gfx1031'", "gfx1031 gfx1010"),
    "a card that it works on": ("It works on MI210 but fails on RX 6600, and I wonder why.", "gfx1032"),
    "hearsay": ("I have read that the RX 7900 XTX is fast. I use Debian, but people like an MI50.", "?"),
    "flightlessmango/MangoHud#1509": ("- Arch Linux\n- RX 6600 desktop", "gfx1032"),
    "a table's row": ("| CPU | Ryzen 9 7950X |\n| GPU | 2x MI210 |", "gfx90a"),
    "another language": ("Grafikkarte: AMD Radeon RX 7800 XT\n显卡：AMD Radeon RX 7800 XT", "gfx1101"),  # noqa: RUF001
    "a form's list against a tool": (f"### GPU\nAMD Instinct MI300X\n{NAVI31}", "gfx1100"),
    # Processors.
    "Comfy-Org/ComfyUI#12164": ("- Have AMD Ryzen 7 5700U with Radeon Graphics", "gfx90c"),
    "a processor as the GPU": ("### GPU\nRyzen 9 7950X", "gfx1036"),
    "darktable-org/darktable#16378": ("It is fine with my 7900 XTX.\nI did disable the iGPU on my AMD Ryzen 9 7950X3D, and it is still the same.", "gfx1100"),
    "a desktop processor": ("CPU: AMD Ryzen 9 7950X\nGPU: AMD Radeon Graphics", "?"),
    "a processor beside another maker": ("CPU: AMD Ryzen 7 7840HS\nGPU: NVIDIA GeForce RTX 4060", "?"),
    "a processor beside a card": ("CPU: AMD Ryzen 7 5700G\nGPU: AMD Radeon RX 6800", "gfx1030"),
    "an APU beside an unclear ISA": ("CPU: AMD Ryzen 7 5700G\nkernel failed, gfx906", "gfx90c ?"),
    # Targets that are not GPUs.
    "a build": ("cmake -DAMDGPU_TARGETS=gfx1030 ..\nexport PYTORCH_ROCM_ARCH=gfx1100\nclang++ --offload-arch=gfx906 -c a.hip\n1 error generated when compiling for gfx908.", "?"),
    "a setting": ("export GPU_ARCH=gfx1100", "?"),
    "two architectures": ("-- GPU arch: gfx900;gfx906", "?"),
    "files and packages": ("ii librocblas0-gfx1030\n/opt/rocm/lib/TensileLibrary_gfx906.co\nhttps://example.org/whl/gfx1151/", "?"),
    "supported cards": ("Supported GPUs:\n- AMD Radeon RX 7900 XTX\n- AMD Instinct MI210", "?"),
    "modular/modular#5310": ("amdgpu:gfx1030: Navi 21\namdgpu:gfx1031: Navi 22\namdgpu:gfx1032: Navi 23\namdgpu:gfx1034: Navi 24\namdgpu:gfx1036: APU", "?"),
    "intel/llvm#7311": ("BUILDING amdgcn--\n    DEVICE: tahiti ( pitcairn;verde;oland;hainan;polaris10;polaris11;gfx900;gfx902;gfx904;gfx906 )", "?"),
    "a project's README": ("Recommended GPU: Radeon RX 6800\nTested on:\n- AMD Radeon RX 7900 XTX", "?"),
    "a package's field": ("Package: libfoo0\nX-Rocm-Gpu-Architecture: gfx1030", "?"),
    "a wish": ("Please add support for the RX 580. Would an MI50 work?", "?"),
    "a denial": ("I don't have an RX 7900 XTX to test on.", "?"),
    "ordinary words": ("Phoenix and Raven run on a Sun in the park. RX 1234 packets, 780M of memory.", "?"),
    "a table of supported cards": ("Supported GPUs:\n| Card | ISA |\n|---|---|\n| AMD Radeon RX 6800 | gfx1030 |", "?"),
    "an underlined heading": ("Supported hardware\n==================\nAMD Radeon RX 6800", "?"),
    "subheadings": ("Supported hardware:\nDesktops:\n- AMD Radeon RX 6800\nServers:\n- AMD Instinct MI210", "?"),
    "requirements": ("## Requirements\n- Debian\n- AMD Radeon RX 6800 or later", "?"),
    "a machine after requirements": ("## Requirements\n- Debian\nMy system:\n- AMD Radeon RX 6600", "gfx1032"),
    "unsupported cards": ("Unsupported cards:\n- AMD Radeon RX 580", "?"),
    "CMake's report": ("-- HIP arch: gfx1100", "?"),
    "a directory's listing": ("kernels-gfx906.hsaco\ngfx906\ngfx1100", "?"),
    # What a form brings along.
    "unticked boxes": ("### GPU\n- [ ] AMD Radeon RX 6800\n- [x] AMD Instinct MI210\n- [ ] Other", "gfx90a"),
    "a hint in a comment": ("<!-- Like this:\nGPU: AMD Radeon RX 580\n-->\nGPU: RX 6700 XT", "gfx1031"),
    "a hint in brackets": ("GPU (e.g. Radeon RX 580): RX 6700 XT", "gfx1031"),
    # Short names, and earlier cards.
    "a laptop's card": (f"{RAPHAEL}GPU: 6700M", "gfx1031 gfx1036"),
    "an R9": (f"{RAPHAEL}GPU: R9 Fury", "gfx803 gfx1036"),
    "a card that HIP has no name for": ("GPU models and configuration: Device 66a1", "gfx906"),
    "a codename as the GPU": ("GPU: Rembrandt", "gfx1035"),
    "a laptop's processor": ("CPU: AMD 5700U", "gfx90c"),
    "built-in graphics": ("The built-in GPU [1002:15bf] is the only one in this laptop.", "gfx1103"),
    "an upgrade": ("We upgraded from an RX 580 to an RX 7600, and it stopped working.", "gfx1102"),
    "an earlier card in a field": ("GPU: RX 7600 (previously RX 580)", "gfx1102"),
    "what a program got": ("Error: the supported types are gfx90a and gfx942, but got gfx1031", "gfx1031"),
    "a numbered device": ("  #0: name: gfx90a:sramecc+:xnack-, vendor: AMD", "gfx90a"),
    # Questions, comments and recommendations.
    "a question": ("Does the AMD Radeon RX 7900 XTX work?", "?"),
    "a question with no mark": ("Can I use the RX 580 with Debian", "?"),
    "a question about an ID": ("What about 1002:744c?", "?"),
    "a question about a processor": ("Does it run on a Ryzen 7 7840HS?", "?"),
    "a choice": ("Which GPU: RX 7800 XT or RX 6800?", "?"),
    "a question about one's own card": ("Why does my RX 6600 hang?", "gfx1032"),
    "a question after one's own card": ("I have an RX 6600, does it work?", "gfx1032"),
    "a question after a field": ("GPU: RX 6600, is that enough?", "gfx1032"),
    "the answer to a form's question": ("What GPU are you using?: RX 6600", "gfx1032"),
    "a question beside a card": ("Is a Radeon RX 7900 XTX faster?\nGPU: RX 6600", "gfx1032"),
    "a question beside an iGPU": (f"{RAPHAEL}Is a Radeon RX 7900 XTX faster?", "gfx1036 ?"),
    "a request's title": ("Radeon RX 9070 XT support", "?"),
    "a lower limit": ("GPU: AMD Radeon RX 6800 or better", "?"),
    "a shell's comment": ("# Radeon RX 7900 XTX\nexport FOO=1", "?"),
    "a setting that is commented out": ("#GPU=Radeon RX 580\nGPU: RX 6600", "gfx1032"),
    "a comment after a field": ("GPU: RX 6600 # like the Radeon RX 580", "gfx1032"),
    "a comment on one's own card": ("export FOO=1 # for my RX 6600", "gfx1032"),
    "a line of comment in C": ("// workaround for Radeon RX 5700 (gfx1010)", "?"),
    "a block of comment in C": ("/*\n * Radeon RX 5700 (gfx1010) hangs here\n */", "?"),
    "a heading is no comment": ("### GPU: RX 6800", "gfx1030"),
    "a logo is no comment": (" //ss+ #oo+   GPU: AMD Radeon RX 6800", "gfx1030"),
    # Articles.
    "a card in general": ("Memory is the limit on the RX 7600, and it shows in large models.", "?"),
    "a failure on that card": ("It starts, but the test fails on the RX 7600.", "gfx1102"),
    "a range of cards": ("The article covers all from the RX 580 to the RX 7600.", "?"),
    "a price list": ("RX 7600 8GB $270\nAMD Radeon RX 6800 16GB $400", "?"),
    "a benchmark's rows": ("RX 7600  31 tok/s\nRX 6800  52 tok/s", "?"),
    "a title about compatibility": ("Compatibility with AMD Radeon RX 6800", "?"),
    "a laptop's parts": ("It is a laptop with a Ryzen 7 6800H CPU and a Radeon RX 6700M.", "gfx1031"),
    "a card in brackets": ("It will not start on my discrete graphics card (RX 6600).", "gfx1032"),
    # JSON.
    "a codename in a GPU's record": ('{\n "type": "GPU",\n "result": [{\n  "index": 0,\n  "name": "Raphael"\n}]}', "gfx1036"),
    "codenames on one line": ('{"gpus": [{"name": "Raphael"}, {"name": "Navi 31"}]}', "gfx1100 gfx1036"),
    "a codename under a GPU's key": ("{'gpu_name': 'Rembrandt'}", "gfx1035"),
    "a person's name": ('{"author": {"name": "Raphael"}}', "?"),
    # A second GPU that has no name.
    "a nameless device with another number": ("Device 0: AMD Radeon Graphics, gfx1036\nDevice 1: AMD Radeon Graphics", "gfx1036 ?"),
    "a nameless device under the same label": ("GPU: AMD Radeon 780M\nGPU: AMD Radeon", "gfx1103 ?"),
    "a nameless device in a list": ("GPU: AMD Radeon 780M + AMD Radeon Graphics", "gfx1103 ?"),
    "two nameless devices and one in lspci": (f"{RAPHAEL}GPU 0: AMD Radeon Graphics\nGPU 1: AMD Radeon Graphics", "gfx1036 ?"),
    "two nameless devices and an APU": ("CPU: Ryzen 7 7840HS\nGPU 0: AMD Radeon Graphics\nGPU 1: AMD Radeon Graphics", "gfx1103 ?"),
    "only the second of a runtime's devices": (f"{RAPHAEL}Device 1: AMD Radeon Graphics", "gfx1036 ?"),
    "the second after another maker's": (f"{RAPHAEL}GPU 0: GeForce RTX 3060\nGPU 1: AMD Radeon Graphics", "gfx1036"),
    "one nameless device twice": (f"{RAPHAEL}Device 0: AMD Radeon Graphics\nloading\nDevice 0: AMD Radeon Graphics", "gfx1036"),
    "a nameless device beside a card": ("GPU 0: RX 6800\nGPU 1: AMD Radeon Graphics", "gfx1030"),
    "a series of cards": (f"{RAPHAEL}Device 1: AMD Radeon RX Series", "gfx1036 ?"),
    "a card in words": (f"{RAPHAEL}My discrete AMD GPU is not found.", "gfx1036 ?"),
    "no card in words": (f"{RAPHAEL}There is no discrete AMD GPU.", "gfx1036"),
    # Doubt.
    "a list of devices that is cut short": ("found 2 ROCm devices:\n  Device 0: AMD Radeon Graphics, gfx1036", "gfx1036 ?"),
    "another maker's device in the count": ("found 2 devices\nDEVICE: 0: 'gfx1103'\nDEVICE: 1: 'GeForce MX550'", "gfx1103"),
    "a card's log beside an iGPU": (f"{RAPHAEL}rocBLAS error: no file for GPU arch : gfx906", "gfx906 gfx1036"),
    "an unclear ISA beside an iGPU": (f"{RAPHAEL}MIOpen: no kernel, gfx906", "gfx1036 ?"),
    "a missed file beside an iGPU": (f"{RAPHAEL}MIOpen(HIP): Warning Missing system database file: gfx906_60.kdb", "gfx1036 ?"),
    "ROCm/MIOpen#1996": ("MIOpen(HIP): Missing system database file: gfx1030_18.kdb\nGPU: Radeon RX 5700 (with XT bios)", "gfx1010"),
    "an unknown card beside an iGPU": (f"{RAPHAEL}Device 0: AMD Radeon RX 9999 XT", "gfx1036 ?"),
    "an unclear ISA beside a card": (f"{NAVI31}MIOpen: no kernel, gfx906", "gfx1100 ?"),
    "targets beside an iGPU": (f"{RAPHAEL}Built for: gfx900, gfx906", "gfx1036"),
    "an earlier card": (f"{RAPHAEL}It was all fine with the old RX 580 that I sold.", "gfx1036"),
}  # fmt: skip


def answer(archmap, text):
    choice = choose(archmap, read_report(archmap, f"{text}\n"))
    isas = [gpu.isa for gpu in choice.gpus if gpu.isa]
    return " ".join(isas + ["?"] * (choice.status == "unknown"))


@pytest.mark.parametrize("name", CASES)
def test_case(archmap, name):
    text, expected = CASES[name]
    assert answer(archmap, text) == expected


def test_an_integrated_gpu_gets_no_package_while_there_is_doubt(archmap):
    survey = read_report(archmap, CASES["an unclear ISA beside an iGPU"][0])
    assert "names gfx906" in survey.doubt
    assert choose(archmap, survey).groups == ()


def test_a_flood_of_names_is_refused(archmap):
    with pytest.raises(UserError, match="more than 20,000 times"):
        read_report(archmap, "x gfx906 " * 20_001)
