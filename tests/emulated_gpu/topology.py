"""Add to a fake /sys what the real ROCr reads there."""

from debgen.gpus import archmap
from tests.support.sysfs import card_of

# The bits of a node's "capability". With SVM, ROCr gives GPUs the host's own addresses.
ATOMICS_AND_WATCH_POINTS = 0x280
AQL_DOORBELL = 2 << 12
SRAM_ECC = 1 << 26
SVM = 1 << 27


def _has_sramecc(gpu):
    if "sramecc" in gpu:
        return "sramecc+" in gpu
    name = gpu.partition(":")[0]
    return "sramecc" in archmap.load().isas[name].features and name != "gfx906"


def _compute_properties(gpu):
    is_rdna = card_of(gpu).version >= 100000
    capability = ATOMICS_AND_WATCH_POINTS | AQL_DOORBELL | SVM
    return {
        "capability": capability | SRAM_ECC if _has_sramecc(gpu) else capability,
        "wave_front_size": 32 if is_rdna else 64,
        "simd_per_cu": 2 if is_rdna else 4,
        "array_count": 2,
        "simd_arrays_per_engine": 1,
        "cu_per_simd_array": 8,
        "max_waves_per_simd": 8,
        "max_slots_scratch_cu": 32,
        "lds_size_in_kb": 64,
        "num_cp_queues": 8,
        "num_sdma_engines": 2,
        "max_engine_clk_fcompute": 1000,
        "fw_version": 1000,
    }


def complete(sysfs, gpus):
    """`sysfs` is as write_sysfs() left it for these GPUs."""
    topology = sysfs / "class/kfd/kfd/topology"
    (sysfs / "devices/system/node/node0").mkdir(parents=True, exist_ok=True)
    link = sysfs / "devices/virtual/kfd"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to("../../class/kfd")
    (topology / "generation_id").write_text("1\n")
    (topology / "system_properties").write_text("platform_oem 0\n")

    def add(directory, **properties):
        path = topology / f"nodes/{directory}/properties"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.writelines(f"{key} {value}\n" for key, value in properties.items())

    add(0, mem_banks_count=1, io_links_count=len(gpus))
    add("0/mem_banks/0", heap_type=0, size_in_bytes=16 << 30)
    for node, gpu in enumerate(gpus, 1):
        add(node, mem_banks_count=1, io_links_count=1, caches_count=1, **_compute_properties(gpu))
        add(f"{node}/mem_banks/0", heap_type=1, size_in_bytes=8 << 30, width=256, mem_clk_max=1000)
        add(f"{node}/caches/0", level=1, size=16, cache_line_size=64, type=9)
        add(f"{node}/io_links/0", type=2, node_from=node, node_to=0, weight=20, flags=1)
        add(f"0/io_links/{node - 1}", type=2, node_from=0, node_to=node, weight=20, flags=1)
