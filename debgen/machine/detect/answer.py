"""A detection, as one screen of text or as JSON."""

import json
from collections.abc import Iterator

from debgen.base import names
from debgen.base.wording import unique
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu
from debgen.machine.detect.choice import group_name
from debgen.machine.detect.detection import Detection

_VERDICTS = {
    "none": "No AMD GPU was found.",
    "unknown": "Cannot tell which package is needed.",
    "unsupported": "No package fits.",
}


def as_json(archmap: ArchMap, found: Detection, marker: str | None) -> str:
    choice = found.choice
    gpus = [
        {
            "isa": gpu.isa,
            "group": group_name(archmap, gpu),
            "name": gpu.name,
            "integrated": gpu.integrated,
            "source": gpu.source,
            "pci_id": gpu.pci_id and f"1002:{gpu.pci_id}",
            "address": gpu.address,
            "indexes": gpu.indexes,
        }
        for gpu in choice.gpus
    ]
    answer = {
        "status": choice.status,
        "gpus": gpus,
        "groups": choice.groups,
        "packages": _packages(found),
        "install": found.install,
        "libraries": _libraries(found),
        "marker": marker,
        "advice": found.advice,
    }
    return json.dumps(answer, indent=2)


def _packages(found: Detection) -> tuple[str, ...]:
    """A library that was asked about has its group package's name, even if it is not split."""
    packages = list(found.applications)
    for match in found.to_name:
        is_library = match.package.name.startswith("lib") and not match.package.needed_by
        packages.append(match.group_package if is_library else match.apt_name)
    return unique(packages)


def _libraries(found: Detection) -> list[dict[str, object]]:
    libraries: dict[str, dict[str, object]] = {}
    for match in found.choice.matches:
        package, name = match.package, match.apt_name
        if match.group and package.is_known:
            on_disk = found.sizes.get(name) if package.unsplit else None
            libraries[name] = {
                "package": name,
                "split": None if package.unsplit else "packs",
                "installed": name in found.present,
                "size": on_disk or package.sizes.get(name) or None,
                "needed_by": package.needed_by,
            }
    return list(libraries.values())


def as_text(archmap: ArchMap, found: Detection, marker: str | None) -> str:
    choice = found.choice
    rows = [*_gpu_rows(archmap, choice.gpus), *_package_rows(found)]
    guessed = {match.apt_name for match in choice.matches if not match.package.is_known}
    if install := [name for name in found.install if name not in found.present | guessed]:
        rows.append(("Install", f"sudo apt install {' '.join(install)}"))
    if marker:
        rows.append(("Marker", f"sudo {marker}"))
    width = max((len(label) for label, _ in rows), default=0) + 2
    lines = [f"{label + ':':{width}}{value}" for label, value in rows]
    if choice.status in _VERDICTS:
        lines.append("The answer is incomplete." if found.apt_names else _VERDICTS[choice.status])
    if found.advice:
        lines += ["", *(f"- {line}" for line in found.advice)]
    return "\n".join(lines)


def _package_rows(found: Detection) -> Iterator[tuple[str, str]]:
    """The group packages, and those that there would be if the libraries were split."""
    by_remark: dict[str, list[str]] = {}
    for match in found.choice.matches:
        if not match.usable:
            continue
        if not match.package.is_known:
            remark = " (not in apt)"
        elif match.group_package != match.apt_name:
            remark = " (once split; not in apt yet)"
        else:
            remark = ""
        by_remark.setdefault(remark, []).append(match.group_package)
    if found.choice.groups and not found.choice.matches:
        pattern = [names.group_package("LIBRARY", group) for group in found.choice.groups]
        by_remark[" (for each library that is split)"] = pattern
    for remark, packages in by_remark.items():
        yield "Package", " ".join(unique(packages)) + remark


def _gpu_rows(archmap: ArchMap, gpus: tuple[Gpu, ...]) -> Iterator[tuple[str, str]]:
    """One row for each kind of card, with the numbers that `debgen run --gpu` takes."""
    kinds: dict[str, list[Gpu]] = {}
    for gpu in gpus:
        group = group_name(archmap, gpu)
        facts = [str(gpu), f"group {group}" if group else "unknown" if gpu.unknown else "no group"]
        facts += ["integrated"] * gpu.integrated + ["vfio"] * gpu.vfio + ["hidden"] * gpu.hidden
        kinds.setdefault(", ".join(facts), []).append(gpu)
    for text, same in kinds.items():
        indexes = sorted(index for gpu in same for index in gpu.indexes)
        numbers = ",".join(map(str, indexes))
        if len(indexes) > 2 and indexes[-1] - indexes[0] == len(indexes) - 1:
            numbers = f"{indexes[0]}-{indexes[-1]}"
        yield f"GPU {numbers}".strip(), f"{len(same)} x {text}" if len(same) > 1 else text
