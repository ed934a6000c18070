"""The root of a Debian system, with dpkg's records of what is in it."""

import json
from pathlib import Path

from debgen.formats.target_id import Target
from debgen.packs import manifest
from tests.formats.samples import FAT, MAP
from tests.support.cli import debgen
from tests.support.sysfs import write_sysfs

TRIPLET = "x86_64-linux-gnu"
LIB = f"usr/lib/{TRIPLET}"
HIP = {"trixie": "libamdhip64.so.5.7.1", "sid": "libamdhip64.so.6.4.3"}
# doctor only looks whether an ELF file has this name.
LOADER = {f"{LIB}/libamdgpu-packs.so.1": Path("/bin/true").read_bytes()}
BUILT = {}
for target in map(Target.parse, FAT):
    BUILT.setdefault(MAP.group_of(target.processor).name, []).append(target)


class Image:
    def __init__(self, directory, *cards, suite="sid"):
        self.root, self.sysfs = directory / "root", directory / "sys"
        self.swap(*cards)
        self.write({"var/lib/dpkg/status": b"", f"{LIB}/{HIP[suite]}": b""})

    def swap(self, *cards):
        write_sysfs(self.sysfs, *cards)

    def write(self, files):
        for path, data in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(data.encode() if isinstance(data, str) else data)

    def install(self, package, files, fields="Depends: libamdhip64-6\n", version="1"):
        self.write(
            {**files, f"var/lib/dpkg/info/{package}.list": "".join(f"/{p}\n" for p in files)}
        )
        with (self.root / "var/lib/dpkg/status").open("a") as status:
            status.write(f"Package: {package}\nStatus: install ok installed\nVersion: {version}\n")
            status.write(f"Architecture: amd64\n{fields}\n")

    def install_packs(self, trees, *groups):
        """libfoo0, from the trees that tests.formats.split makes."""
        self.install("libamdgpu-packs1", LOADER, "")
        for suffix in ("common", *groups):
            top = trees / f"libfoo0-{suffix}"
            files = {str(p.relative_to(top)): p.read_bytes() for p in top.rglob("*") if p.is_file()}
            if suffix == "common":
                files |= manifest.packs_files("libfoo0", TRIPLET, BUILT, [])
            relation = "Depends: libamdgpu-packs1\n" if suffix == "common" else ""
            self.install(top.name, files, f"Source: foo\n{relation}")

    def text(self, *arguments, status=0, env=None):
        named = any(argument.startswith("--gpu") for argument in arguments)
        gpus = () if named else ("--sysfs", self.sysfs)
        return debgen("doctor", self.root, *gpus, *arguments, status=status, env=env).stdout

    def doctor(self, *arguments, status=0, env=None):
        (tree,) = json.loads(self.text("--json", *arguments, status=status, env=env))["trees"]
        return tree
