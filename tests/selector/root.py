"""A directory that stands for a machine: the selector runs on it through DPKG_ROOT."""

import functools
import os
import subprocess

import jinja2

from debgen.base import resources
from debgen.gpus import archmap
from debgen.source.rebuild import selector
from tests.support.sysfs import write_sysfs

TRIPLET = "x86_64-linux-gnu"
LIB = f"/usr/lib/{TRIPLET}"
VARIANTS = {
    "gfx8": "gfx803",
    "gfx9-gcn": "gfx900 gfx906",
    "gfx9-cdna": "gfx908 gfx90a:xnack-",
    "gfx10": "gfx1010 gfx1030",
    "gfx11": "gfx1100 gfx1101",
}


@functools.cache
def render(template, map_path=None, **variables):
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resources.TEMPLATES), undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True,
        comment_start_string="{##", comment_end_string="##}",
    )  # fmt: skip
    tables = selector.tables(archmap.load(map_path))
    text = environment.get_template(template).render(banner="# Generated.", **tables, **variables)
    return text.replace("#DEB_HOST_MULTIARCH#", TRIPLET)


class Root:
    """Split packages laid out by hand, and the real update-alternatives."""

    def __init__(self, path, map_path=None):
        self.path, self._map_path = path, map_path
        for directory in ("var/lib/dpkg/alternatives", "var/log", "etc/alternatives", "sys"):
            (path / directory).mkdir(parents=True)

    def __truediv__(self, path):
        return self.path / path.lstrip("/")

    def write(self, path, text=""):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(text)
        return self / path

    def plug(self, *cards):
        write_sysfs(self / "sys", *cards)

    def hip(self, version):
        """Install the files of this HIP runtime, such as "5.7", and no other."""
        for old in (self / LIB).glob("libamdhip64*"):
            old.unlink()
        if version:
            self.write(f"{LIB}/libamdhip64.so.{version}.31921")

    def install(self, variants=VARIANTS, *, built=None, package="libfoo0", master=None, slaves=()):
        """Unpack -common and these variants, in place of any others."""
        self.write(self.selector(package), render("select", self._map_path)).chmod(0o755)
        share = f"/usr/share/amdgpu-variants/{package}/{TRIPLET}"
        self.write(f"{share}/groups", "".join(f"{g} {t}\n" for g, t in (built or variants).items()))
        for old in (self / share).glob("*.manifest"):
            old.unlink()
        for group, targets in variants.items():
            lines = ["format 1", f"group {group}", f"targets {targets}"]
            for file in (master or f"{package}.so", *slaves):
                self.write(f"{LIB}/{group}/{file}")
                name = file.replace(" ", "_").replace("/", "_")
                lines.append(f"link\t{name}-{TRIPLET}\t{LIB}/{file}\t{LIB}/{group}/{file}")
            self.write(f"{share}/{group}.manifest", "\n".join(lines) + "\n")

    def selector(self, package="libfoo0"):
        return f"/usr/libexec/amdgpu-variants/{package}/{TRIPLET}/select"

    def run(self, *command, status=0, **variables):
        environment = {"PATH": os.environ["PATH"], "DPKG_ROOT": str(self.path), **variables}
        result = subprocess.run(
            command, env=environment, cwd=self.path, capture_output=True, text=True, check=False
        )
        assert status in (None, result.returncode), result
        return result

    def select(self, *arguments, package="libfoo0", **options):
        return self.run(self / self.selector(package), *arguments, **options)

    def probe(self):
        """The columns of --probe for each GPU."""
        result = self.select("--probe", status=None)
        assert result.stderr == ("" if result.stdout else "libfoo0: found no AMD GPU\n")
        return [line.split() for line in result.stdout.splitlines()]

    def choose_by_hand(self, group, file="libfoo0.so"):
        self.run("update-alternatives", "--set", f"{file}-{TRIPLET}", f"{LIB}/{group}/{file}")

    def active(self, file="libfoo0.so"):
        """The group that the link at the file's usual path leads to."""
        target = os.readlink(self / os.readlink(self / f"{LIB}/{file}"))
        assert (self / target).exists()
        return target.removeprefix(f"{LIB}/").split("/")[0]
