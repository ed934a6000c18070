"""Record what a release makes and offers, for test_release.py.

Copy this directory into a checkout of the release, and run `python -m tests.release.record DIR`
there. Never run it on later code to make a test pass.
"""

import json
import shlex
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.formats import hipcc, samples
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import ROOT, debgen
from tests.support.sysfs import write_sysfs

from . import interface

# Run among the stored files, with the stored map.
COMMANDS = (
    "detect libtoy0 --json --sysfs sys --root sys --suite trixie",
    "detect libtoy0 --json --gpu 'RX 7900 XT' --root sys",
    "detect --json --gpu 1002:fffe --root sys",
    "detect -q libtoy0 --sysfs sys --root sys",
    "run --print --sysfs sys --root sys",
    "targets gfx9-cdna --format json",
    "targets gfx10 --suite trixie --format cmake",
    "inspect --json libtoy0.deb",
    "inspect --json kernels.co --gpu gfx1030 --gpu gfx1201 --suite trixie",
    "slim --json --dry-run kernels.co --group gfx10",
    "check --json --archive Packages --suite trixie libtoy0.deb",
)


def write_files(directory):
    shutil.copy(ROOT / "archmap.yaml", directory)
    toy.write_library(directory / "unsplit", data=True)
    debgen("init", shutil.copytree(directory / "unsplit", directory / "split"))
    write_sysfs(directory / "sys", "gfx1036", "gfx1030")
    with Chroot("trixie", "build") as builder:
        hipcc.write_sources(builder.shared)
        compiler = hipcc.compiler("gfx90a:xnack-", "gfx1010", "gfx1030", "gfx1100")
        builder.run(f"{compiler} --genco a.hip -o kernels.co")
        shutil.copy(builder.shared / "kernels.co", directory)
    package = samples.deb({"usr/lib/kernels.co": (directory / "kernels.co").read_bytes()})
    (directory / "libtoy0.deb").write_bytes(package)
    (directory / "Packages").write_text("Package: hello\nVersion: 1\nArchitecture: all\n")


def run(line, directory):
    result = debgen("--archmap", "archmap.yaml", *shlex.split(line), cwd=directory, status=None)
    output = json.loads(result.stdout) if "json" in line else result.stdout
    return {"status": result.returncode, "output": output}


def write_json(path, sections):
    """JSON with one line for each entry of each section."""
    texts = []
    for title, entries in sections.items():
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
        texts.append(f' "{title}": {{\n' + ",\n".join(lines) + "\n }")
    path.write_text("{\n" + ",\n".join(texts) + "\n}\n")


def main(output):
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        write_files(directory)
        with tarfile.open(output / "files.tar.xz", "w:xz") as archive:
            archive.add(directory, ".")
        answers = {line: run(line, directory) for line in COMMANDS}
    sections = {"command line": interface.command_line(), "answers": answers}
    write_json(output / "recorded.json", sections)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
