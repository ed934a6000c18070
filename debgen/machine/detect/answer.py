"""A detection, as one screen of text or as JSON."""

import json
from collections.abc import Iterator

from debgen.gpus.archmap import ArchMap, Fit
from debgen.gpus.gpu import Gpu
from debgen.machine.detect.choice import Choice, group_name, unique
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
        "packages": found.packages,
        "install": found.install,
        "libraries": _libraries(choice),
        "marker": marker,
        "advice": found.advice,
    }
    return json.dumps(answer, indent=2)


def _libraries(choice: Choice) -> list[dict[str, object]]:
    libraries: dict[str, dict[str, object]] = {}
    for match in choice.matches:
        package, code = match.package, match.installed
        if match.group and package.is_known:
            name = code.package if code else match.apt_name
            libraries[name] = {
                "package": name,
                "split": None if package.unsplit else "packs",
                "installed": code is not None,
                "size": (code.size if code else 0) or package.sizes.get(match.apt_name) or None,
                "needed_by": package.needed_by,
            }
    return list(libraries.values())


def as_text(archmap: ArchMap, found: Detection, marker: str | None) -> str:
    choice = found.choice
    rows = list(_gpu_rows(archmap, choice.gpus))
    # Only names that apt or dpkg knows are shown.
    known = [match for match in choice.matches if match.usable and match.package.is_known]
    if known and found.packages:
        names = (match.installed.package if match.installed else match.apt_name for match in known)
        rows.append(("Package", " ".join(unique(names))))
    elif choice.groups and choice.status != "unsupported":
        rows.append(("Group", " ".join(choice.groups)))
    present = {m.apt_name for m in known if m.installed and m.installed_fit is not Fit.NO}
    present.update(found.installed_applications)
    guessed = {match.apt_name for match in choice.matches if not match.package.is_known}
    if install := [name for name in found.install if name not in present | guessed]:
        rows.append(("Install", f"sudo apt install {' '.join(install)}"))
    if marker:
        rows.append(("Marker", f"sudo {marker}"))
    width = max((len(label) for label, _ in rows), default=0) + 2
    lines = [f"{label + ':':{width}}{value}" for label, value in rows]
    if choice.status in _VERDICTS:
        partly = "The answer is incomplete." if found.packages else ""
        lines.append(partly or _VERDICTS[choice.status])
    if found.advice:
        lines += ["", *(f"- {line}" for line in found.advice)]
    return "\n".join(lines)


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
