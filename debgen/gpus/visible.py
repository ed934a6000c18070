"""Which GPUs the visibility variables leave to a program.

ROCr, the layer below HIP, applies ROCR_VISIBLE_DEVICES. HIP then applies its own list to what is
left, even if the two lists are equal. A variable that is set and empty hides every GPU.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from debgen.gpus.archmap import Suite
from debgen.gpus.gpu import Gpu

ROCR = "ROCR_VISIBLE_DEVICES"
HIP = "HIP_VISIBLE_DEVICES"
CUDA = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Device:
    """A GPU as the runtime counts them: a card, or one partition of it."""

    gpu: Gpu
    token: str  # what names it in ROCR_VISIBLE_DEVICES
    uuid: str


def devices(
    gpus: Iterable[Gpu], environment: Mapping[str, str], suite: Suite | None = None
) -> list[Device]:
    """The devices that a program would see, in its order."""
    numbered = {}
    for gpu in gpus:
        for part, index in enumerate(gpu.indexes):
            numbered[index] = Device(gpu, str(index), gpu.uuids[part] if gpu.uuids else "")
    seen = [numbered[index] for index in sorted(numbered)]
    if ROCR in environment:
        seen = _select_as_rocr(seen, environment[ROCR])
    if (variable := _hips_variable(environment)) in environment:
        takes_uuids = suite is None or suite.hip_version >= (6, 0)
        seen = _select_as_hip(seen, environment[variable], takes_uuids)
    return seen


def gpus_in_view(
    gpus: Sequence[Gpu], environment: Mapping[str, str], suite: Suite | None = None
) -> list[Gpu]:
    """The GPUs that the variables leave. Without a driver they have no numbers, so all stay."""
    if not settings(environment) or not any(gpu.indexes for gpu in gpus):
        return list(gpus)
    seen = [device.gpu for device in devices(gpus, environment, suite)]
    return [gpu for gpu in gpus if gpu in seen]


def _hips_variable(environment: Mapping[str, str]) -> str:
    """HIP reads CUDA's variable only if its own is not set."""
    return HIP if HIP in environment else CUDA


def settings(environment: Mapping[str, str]) -> list[str]:
    """The settings that decide which GPUs a program sees."""
    names = (ROCR, _hips_variable(environment))
    return [f"{name}={environment[name][:80]!r}" for name in names if name in environment]


def hiding(gpus: Sequence[Gpu], kept: Sequence[Gpu], environment: Mapping[str, str]) -> str | None:
    """The command that hides all GPUs but `kept`. None if that is all, or they have no numbers."""
    indexes = sorted(index for gpu in kept for index in gpu.indexes)
    others = [gpu for gpu in gpus if gpu.indexes and gpu not in kept]
    if not (indexes and others):
        return None
    command = f"export {ROCR}={','.join(map(str, indexes))}"
    # HIP's own list would count among the devices that are left, so it has to go.
    unset = " ".join(name for name in (HIP, CUDA) if name in environment)
    return f"unset {unset}; {command}" if unset else command


def _select_as_rocr(among: list[Device], value: str) -> list[Device]:
    """The first token that names no one device, or one that was named before, ends the list."""
    chosen: list[Device] = []
    for text in value.split(","):
        token = text.strip().lower()
        found = []
        if re.fullmatch(r"[0-9]{1,9}", token):
            found = among[int(token) : int(token) + 1]
        elif len(token) > len("gpu-"):
            found = [device for device in among if device.uuid.lower().startswith(token)]
        if len(found) != 1 or found[0] in chosen:
            break
        chosen.append(found[0])
    return chosen


def _select_as_hip(among: list[Device], value: str, takes_uuids: bool) -> list[Device]:
    """HIP skips a repeated device, but takes neither spaces nor leading zeros.

    It takes the first device whose UUID starts with the token, in the same case.
    """
    chosen: list[Device] = []
    for token in value.split(","):
        found = []
        if re.fullmatch(r"0|[1-9][0-9]{0,8}", token):
            found = among[int(token) : int(token) + 1]
        elif takes_uuids and token.startswith("GPU-"):
            # ROCr calls a device that has no UUID, such as an integrated one, GPU-XX.
            found = [device for device in among if (device.uuid or "GPU-XX").startswith(token)]
        if not found:
            break
        if found[0] not in chosen:
            chosen.append(found[0])
    return chosen
