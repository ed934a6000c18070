"""A small library that the real cutter has split into packs, as the add-on would."""

import shutil
import subprocess

from debgen.formats import stub
from debgen.formats.elf import Elf
from debgen.formats.region import Region
from debgen.packs.cutter import PackDestination, Settings, cut_file

from . import samples
from .samples import MAP, bundle

LIBRARY = "usr/lib/x86_64-linux-gnu/libfoo.so.0.1"
PACKS = "usr/lib/x86_64-linux-gnu/amdgpu-packs/libfoo.so.0.1"
IMPORT = ".data\n.quad __hipRegisterFatBinary"


def split(linker, top, bundles=None, **settings):
    """Make top/libfoo0-common and top/libfoo0-GROUP, and top/debug for the -dbgsym packages."""
    fat = linker.link(bundles or [bundle(debug=1000), bundle(salt=1)], extra=IMPORT)
    (top / "libfoo0-common" / LIBRARY).parent.mkdir(parents=True)
    shutil.copy(fat, top / "libfoo0-common" / LIBRARY)

    def destination(target):
        package = f"libfoo0-{MAP.group_of(target.processor).name}"
        return PackDestination(package, top / package, top / "debug")

    assert cut_file(top / "libfoo0-common", LIBRARY, destination, MAP, Settings(**settings))
    return top


def packs_inside(data):
    """By target, the bytes of each pack within these contents of a linked file."""
    file = Elf(Region.of(data))
    section = file.data(*file.named(".hip_fatbin"))
    if not stub.is_stub(section.peek(0, 8)):
        return {}
    packs = [pack for pack in stub.read(section).packs if pack.place == "inside"]
    return {str(pack.target): section.read(pack.offset, pack.size) for pack in packs}


def packs_inside_deb(deb, path):
    extract = 'dpkg-deb --fsys-tarfile "$0" | tar -xO "./$1"'
    return packs_inside(subprocess.check_output(["sh", "-c", extract, deb, path]))


def install(top, root, *groups):
    """Copy -common and these groups into one tree."""
    for suffix in ("common", *groups):
        shutil.copytree(top / f"libfoo0-{suffix}", root, dirs_exist_ok=True)
    return root


def as_deb(tree):
    files = {str(p.relative_to(tree)): p.read_bytes() for p in tree.rglob("*") if p.is_file()}
    deb = tree.with_name(f"{tree.name}.deb")
    deb.write_bytes(samples.deb(files))
    return deb
