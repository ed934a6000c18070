"""Advice on the state of this machine: its driver, and which variants are active."""

import grp
import os
from collections.abc import Iterator, Sequence

from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.gpu import Survey
from debgen.machine.detect.advice.situation import listed
from debgen.machine.detect.choice import Choice, choose, variant_group
from debgen.machine.installed import SplitLibrary
from debgen.machine.marker import fixed_group, ruled_out_groups


def driver(choice: Choice, root: str) -> Iterator[str]:
    usable = [gpu for gpu in choice.wanted if not gpu.vfio]
    if not usable:
        return
    loaded = any(gpu.indexes or gpu.hidden for gpu in choice.gpus)
    device = os.path.join(root, "dev/kfd")
    if not os.path.exists(device):
        if loaded:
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
    for gpu in usable:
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


def activation(
    archmap: ArchMap,
    survey: Survey,
    suite: Suite | None,
    libraries: Sequence[SplitLibrary],
    root: str,
) -> Iterator[str]:
    fixed = fixed_group(archmap, root)
    for library in libraries:
        if library.packs:  # nothing is activated
            continue
        main = choose(archmap, survey, [library.as_gpu_package()], suite).wanted[:1]
        right = variant_group(archmap, main[0], library.built) if main else None
        if right is None or right == library.active:
            continue
        name = library.package
        state = f"{name}-{library.active} is active" if library.active else f"No {name} is active"
        if right not in library.installed and right in ruled_out_groups(root):
            remedy = "Run `sudo debgen setup`, which renews the marker."
        elif right not in library.installed:
            remedy = f"Run `sudo apt install {name}-{right}`."
        elif fixed and main[0].isa not in archmap.groups[fixed].isas:
            remedy = f"/etc/amdgpu-group says {fixed}: remove it and run `sudo {library.selector}`."
        else:
            undo = "".join(
                f"update-alternatives --auto {link.name} && sudo "
                for link in library.installed[right].links[:1]
                if library.active
            )
            remedy = f"Run `sudo {undo}{library.selector}`."
        yield f"{state}, but {main[0]} needs {name}-{right}. {remedy}"

    active = [library for library in libraries if library.active in archmap.groups]
    isas = [set(archmap.groups[library.active or ""].isas) for library in active]
    if isas and not set.intersection(*isas):
        variants = listed(f"{library.package}-{library.active}" for library in active)
        yield (
            f"The active variants are of different groups: {variants}. A program that loads "
            f"several has no GPU that suits them all. Run `sudo {active[0].selector} --all`."
        )
