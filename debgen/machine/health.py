"""What stands between a machine's GPUs and any library: the driver, the runtime, the variables."""

import grp
import os
from collections.abc import Iterator, Mapping, Sequence

from debgen.gpus import override, visible
from debgen.gpus.archmap import OVERRIDE, ArchMap, Suite
from debgen.gpus.gpu import Gpu


def problems(
    archmap: ArchMap,
    gpus: Sequence[Gpu],
    suite: Suite | None,
    environment: Mapping[str, str],
    root: str | None,
) -> list[str]:
    """Finished sentences. `root` is the system that has these GPUs, or None if they were named.

    The main GPU comes first in `gpus`.
    """
    gpus = [gpu for gpu in gpus if archmap.group_of(gpu.isa or "")]
    of_the_host = [gpu for gpu in gpus if not gpu.vfio]
    in_view = visible.gpus_in_view(of_the_host, environment, suite)
    lines = [*_out_of_reach(gpus, in_view, environment)]
    if root is not None and of_the_host:
        lines += _driver(of_the_host, root)
    lines += of_the_runtime(archmap, in_view, suite, environment)
    lines += _cautions(archmap, in_view, environment)
    return list(dict.fromkeys(lines))


def _out_of_reach(
    gpus: Sequence[Gpu], in_view: Sequence[Gpu], environment: Mapping[str, str]
) -> Iterator[str]:
    for gpu in gpus:
        if gpu.vfio:
            yield f"{gpu} is bound to {gpu.driver} for a virtual machine; ROCm here cannot use it."
        elif gpu.hidden:
            yield f"{gpu} is hidden from this process by a container or scheduler."
    # Hiding some GPUs is usual. Hiding all, or all but an integrated one, is likely a mistake.
    hides_main = gpus and gpus[0].indexes and gpus[0] not in in_view
    if hides_main and all(gpu.integrated for gpu in in_view):
        yield f"{' with '.join(visible.settings(environment))} hides {gpus[0]} from programs."


def _driver(gpus: Sequence[Gpu], root: str) -> Iterator[str]:
    device = os.path.join(root, "dev/kfd")
    if not os.path.exists(device):
        if any(gpu.indexes or gpu.hidden for gpu in gpus):
            yield (
                "/dev/kfd is missing, so ROCm finds no GPU. A container needs "
                "`--device /dev/kfd --device /dev/dri`, and a user the render or video group."
            )
        else:
            yield (
                "/dev/kfd is missing, so ROCm finds no GPU. Install firmware-amd-graphics, "
                "run `modprobe amdgpu`, and join the render and video groups."
            )
        return
    if not os.access(device, os.R_OK | os.W_OK):
        yield _access_remedy(os.stat(device).st_gid)
    for gpu in gpus:
        if not gpu.indexes and not gpu.hidden:
            yield (
                f"{gpu} has no KFD node, so ROCm cannot use it. It may need a later kernel, "
                "firmware or PCIe atomics; `dmesg | grep -iE 'amdgpu|kfd'` tells."
            )


def _access_remedy(owner: int) -> str:
    try:
        group = grp.getgrgid(owner).gr_name
    except KeyError:
        return (
            f"You may not use /dev/kfd, which belongs to group {owner}, the host's render or "
            f"video. Start the container with `--group-add {owner}`."
        )
    owned = "" if group in ("render", "video") else f" It belongs to group {group}."
    return (
        f"You may not use /dev/kfd.{owned} Run `sudo usermod -aG render,video $USER` and "
        "log in again."
    )


def of_the_runtime(
    archmap: ArchMap, gpus: Sequence[Gpu], suite: Suite | None, environment: Mapping[str, str]
) -> Iterator[str]:
    """Overrides that do harm or nothing, and GPUs that HIP ignores. A program sees all `gpus`."""
    yield from _idle_overrides(gpus, suite, environment)
    for gpu in gpus:
        isa = archmap.isas.get(gpu.isa or "")
        if isa is None:
            continue
        forced = override.forced_isa(archmap, gpu, suite, environment)
        if fault := override_fault(archmap, gpu, suite, environment):
            yield fault
        elif suite and (forced or isa.name) not in suite.loads:
            remedy = "whatever is installed; it needs a later release"
            if isa.override in suite.loads:
                remedy = f"without {archmap.override_setting(isa.name)}"
            yield (
                f"HIP {suite.hip}, in {suite.name}, does not know {isa.name} and ignores it "
                f"{remedy}."
            )


def override_fault(
    archmap: ArchMap, gpu: Gpu, suite: Suite | None, environment: Mapping[str, str]
) -> str | None:
    """What is wrong with this GPU's override, unless it has none, or one that the map lists."""
    name = override.variable_for(gpu, suite, environment)
    forced = override.forced_isa(archmap, gpu, suite, environment)
    isa = archmap.isas.get(gpu.isa or "")
    if name is None or isa is None:
        return None
    if forced is None:
        return (
            f"{name} is {environment[name][:40]!r}, which names no ISA and stops the runtime. "
            "It takes three decimal numbers, like 10.3.0; correct it or unset it."
        )
    if forced in (isa.name, isa.override):
        return None
    right = f", or use {name}={archmap.isas[isa.override].dotted}" if isa.override else ""
    return (
        f"{name}={environment[name]} looks wrong: it makes the {isa.name} GPU run {forced} "
        f"code, which is not known to work. Unset it{right}."
    )


def _idle_overrides(
    gpus: Sequence[Gpu], suite: Suite | None, environment: Mapping[str, str]
) -> Iterator[str]:
    numbered = {f"{OVERRIDE}_{node}": gpu for gpu in gpus for node in gpu.nodes}
    for name in override.variables(environment):
        if name == OVERRIDE:
            continue
        if suite and not override.works_per_gpu(suite):
            yield f"HIP {suite.hip}, in {suite.name}, ignores {name}. It obeys only {OVERRIDE}."
        elif numbered and name not in numbered:
            right = ", ".join(f"{variable} is for {gpu}" for variable, gpu in numbered.items())
            yield f"{name} is for no GPU that programs see, since CPUs count too: {right}."


def _cautions(
    archmap: ArchMap, gpus: Sequence[Gpu], environment: Mapping[str, str]
) -> Iterator[str]:
    for isa in (archmap.isas[gpu.isa] for gpu in gpus if gpu.isa):
        for setting in isa.environment:
            name, _, value = setting.partition("=")
            if environment.get(name) != value:
                yield f"{isa.name} may need `export {setting}`."
        if isa.cautions:
            yield f"Take care with {isa.name}: {'; '.join(isa.cautions)}."
