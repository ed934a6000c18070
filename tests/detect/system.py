"""A fake Debian system: its GPUs, installed packages and apt lists. apt itself is the real one."""

import json
import subprocess

from click.testing import CliRunner

from debgen.cli import cli
from debgen.formats.target_id import parse_targets
from debgen.packs import manifest
from tests.support.needs import need_tools
from tests.support.sysfs import write_sysfs

TRIPLET = "x86_64-linux-gnu"
DEBIAN = "gfx803 gfx900 gfx906 gfx908 gfx90a gfx1010 gfx1030 gfx1100 gfx1101 gfx1102"
SPLIT = {
    "gfx8": "gfx803",
    "gfx9-gcn": "gfx900 gfx906",
    "gfx9-cdna": "gfx908 gfx90a",
    "gfx10": "gfx1010 gfx1030",
    "gfx11": "gfx1100 gfx1101 gfx1102",
}


def invoke(*arguments, status=0, env=None):
    """Run a command in this process, which is much cheaper. A UserError is raised as it is."""
    runner = CliRunner()
    runner.mix_stderr = False  # click 8.1 mixes the streams; later versions ignore this
    result = runner.invoke(cli, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert status in (None, result.exit_code), result.output
    return result


class System:
    def __init__(self, directory, *cards, suite="sid"):
        self.root = directory
        self.sysfs = write_sysfs(directory / "sys", *cards)
        self.options = ("--sysfs", self.sysfs, "--root", self.root)
        self.write("etc/os-release", f"VERSION_CODENAME={suite}\n")
        self.write("var/lib/dpkg/status", "")
        self.write("dev/kfd", "")

    def write(self, path, text, append=False):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a" if append else "w") as stream:
            stream.write(text)
        return file

    def record(self, package, *fields):
        lines = [f"Package: {package}", "Status: install ok installed", "Version: 1", *fields]
        self.write("var/lib/dpkg/status", "\n".join([*lines, "Architecture: all\n\n"]), append=True)

    def install(self, package, groups, built=SPLIT):
        """Record a split package and these of its group packages as installed, without code."""
        targets = {group: parse_targets(isas.split()) for group, isas in built.items()}
        for path, text in manifest.packs_files(package, TRIPLET, targets, []).items():
            self.write(path, text)
        self.record(f"{package}-common")
        for group in groups:
            self.record(f"{package}-{group}", f"Provides: amdgpu-code-{group}")

    def unpack(self, package, files, *fields):
        """Install a package with these files: their bytes, by path."""
        self.record(package, *fields)
        for path, data in files.items():
            self.write(path, "").write_bytes(data)
        self.write(f"var/lib/dpkg/info/{package}.list", "".join(f"/{path}\n" for path in files))

    def offer(self, packages, *fields, version=2):
        """Put these packages, each with its X-ROCm-GPU-Architecture or None, in apt's lists."""
        need_tools("apt-cache")
        self.write("etc/apt/sources.list", "deb [trusted=yes] file:/archive ./\n")
        arch = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        for name, targets in packages.items():
            field = f"X-ROCm-GPU-Architecture: {targets}\n" if targets else ""
            lines = [f"Package: {name}", f"Version: {version}", f"Architecture: {arch}", *fields]
            stanza = "\n".join([*lines, f"{field}Filename: x.deb\n\n"])
            self.write("var/lib/apt/lists/_archive_._Packages", stanza, append=True)

    def offer_split(self, package, built=SPLIT):
        groups = {f"{package}-{group}": targets for group, targets in built.items()}
        self.offer({package: " ".join(built.values()), **groups})

    def detect(self, *arguments, status=0, env=None):
        result = invoke("detect", "--json", *self.options, *arguments, status=status, env=env)
        answer = json.loads(result.stdout)
        return {**answer, "text": "\n".join(answer["advice"])}
