"""Advice on the state of this machine's driver."""

import grp
import os
from collections.abc import Iterator

from debgen.machine.detect.choice import Choice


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
