"""Look at what slim has made."""

import csv
import os

from debgen.formats.scan import read_path
from tests.formats import samples

FAT = ["gfx900", "gfx906", "gfx90a:xnack-", "gfx90a:xnack+", "gfx1010", "gfx1030", "gfx1100"]
WHEEL = "foo-1-py3-none-any.whl"


def snapshot(top):
    return {
        str(path.relative_to(top)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in top.rglob("*")
    }


def write(top, files):
    for path, data in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_bytes(data)
    return top


def packs_in(path):
    """The targets whose packs are inside a cut file."""
    (member,) = read_path(path, samples.MAP).members
    return [str(pack.target) for pack in member.stub.packs if pack.place == "inside"]


def loads(toolchain, path, **options):
    """Whether the dynamic linker finds all that the file needs, and its bundles are registered."""
    run = toolchain.run(path.parent, path.name, **options)
    return (run.returncode, run.stderr, len(run.bundles)) == (0, "", 2)


def assert_record_is_true(site, name="foo"):
    """It lists just the files whose paths start with the name, with their hashes and sizes."""
    with open(site / f"{name}-1.dist-info/RECORD") as record:
        rows = sorted(row for row in csv.reader(record) if row[1])
    files = [path for path in site.glob(f"{name}*/**/*") if path.is_file()]
    contents = {str(p.relative_to(site)): p.read_bytes() for p in files if p.name != "RECORD"}
    assert rows == sorted([p, samples.record_hash(d), str(len(d))] for p, d in contents.items())
