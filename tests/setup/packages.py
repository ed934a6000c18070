"""Small packages for a test's own repository."""

import hashlib

from debgen.formats.target_id import Target
from debgen.gpus import archmap
from debgen.packs import manifest, relations
from debgen.packs.allocation import Allocation
from tests.formats import samples

GROUPS = {"gfx9-gcn": "gfx906", "gfx10": "gfx1030", "gfx11": "gfx1100"}


def package(directory, name, version="1", fields="", files=None):
    files = files or {}
    control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\n{fields}"
    control += "Installed-Size: 1024\nMaintainer: A <a@example.org>\nDescription: a\n"
    sums = "".join(f"{hashlib.md5(data).hexdigest()}  {path}\n" for path, data in files.items())
    control_files = {"control": control.encode(), "md5sums": sums.encode()}
    directory.mkdir(exist_ok=True)
    (directory / f"{name}_{version}.deb").write_bytes(samples.deb(files, "", control_files))


def split_library(directory, name, version="1", groups=GROUPS):
    """Packages with no code, and the relations that the add-on gives a split."""
    built = {group: [Target(isa)] for group, isa in groups.items()}
    allocation = Allocation({archmap.load().group(g): tuple(built[g]) for g in built}, ())
    depends = ", ".join(relations.metapackage(name, allocation, version, {}).depends)
    package(directory, name, version, f"Depends: {depends}\n")
    facts = manifest.packs_files(name, "x86_64-linux-gnu", built, [])
    files = {path: text.encode() for path, text in facts.items()}
    package(directory, f"{name}-common", version, files=files)
    for group in groups:
        fields = f"Depends: {name}-common (= {version})\n"
        fields += f"Provides: {name} (= {version}), amdgpu-code-{group}\n"
        package(directory, f"{name}-{group}", version, fields)
