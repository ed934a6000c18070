"""Write what the amdgpu-auto package knows of GPUs, from the map.

python3 -m tools.auto_tables DIRECTORY
"""

import sys
from pathlib import Path

from debgen.gpus import archmap as archmaps
from debgen.gpus.archmap import ArchMap
from debgen.machine import marker

COMPONENT = "org.debian.amdgpu_auto"

_METAINFO = """\
<?xml version="1.0" encoding="UTF-8"?>
<component>
  <id>{component}</id>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <name>amdgpu-auto</name>
  <summary>Fetch only the ROCm code for this machine's AMD GPUs</summary>
  <description>
    <p>
      ROCm libraries have code for every supported AMD GPU. With this package, apt fetches only the
      part that this machine can run, and adds the part for a new card with the next upgrade.
    </p>
  </description>
  <provides>
{modaliases}
  </provides>
</component>
"""


def table(archmap: ArchMap) -> str:
    """A key and its groups on each line. A key with none is a GPU that no library has code for."""
    groups = {"every": list(archmap.groups)}
    for name in (*archmap.groups, *archmap.isas):
        if fixed := marker.group_named(archmap, name):
            groups[f"name:{name}"] = marker.groups_for(archmap, (), fixed)
    for isa in archmap.isas.values():
        major, minor, stepping = isa.version
        version = major * 10000 + minor * 100 + stepping
        groups[f"kfd:{version}"] = marker.groups_for(archmap, [isa.name])
    for device, isa in sorted(archmap.pci.items()):
        groups[f"pci:{device}"] = marker.groups_for(archmap, [isa.name])
    for device in sorted(archmap.too_old_pci):
        groups[f"pci:{device}"] = []
    lines = [" ".join([key, *names]) for key, names in groups.items()]
    return "\n".join(["# Generated from debgen's archmap.yaml.", *lines, ""])


def metainfo(archmap: ArchMap) -> str:
    """AppStream's modaliases, by which isenkram offers the package for each GPU in a group."""
    lines = []
    for device, isa in sorted(archmap.pci.items()):
        if archmap.group_of(isa.name):
            lines.append(f"    <modalias>pci:v00001002d0000{device.upper()}sv*</modalias>")
    return _METAINFO.format(component=COMPONENT, modaliases="\n".join(lines))


def write(directory: Path) -> None:
    archmap = archmaps.load()
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "gpus").write_text(table(archmap))
    (directory / f"{COMPONENT}.metainfo.xml").write_text(metainfo(archmap))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
