"""A user's machine with the real apt, a mock of Debian's archive, and a converted repository."""

import re
import shutil

from debgen.gpus import archmap
from debgen.machine import marker
from debgen.repository import enabling
from tests.repository import support
from tests.repository.support import GROUPS, LIBDIR
from tests.support.cli import ROOT, debgen

INSTALL = "apt-get install -y"
ALL = list(support.TARGETS)


def parts(library, *groups):
    """With no group named, all that a plain installation brings."""
    return {library, *(f"{library}-{group}" for group in groups or ("gfx", *GROUPS))}


def blocks(heading):
    """The code blocks of a section of the manual."""
    section = (ROOT / "docs/convert.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.M | re.S)


class Machine:
    def __init__(self, chroot, code):
        self.chroot, self.code, self.run = chroot, code, chroot.run
        self.repo = chroot.shared / "repo"
        self.codename = chroot.output(". /etc/os-release; echo $VERSION_CODENAME")
        self.run(
            """
            rm -rf /var/lib/apt/lists/*_* /var/cache/apt/*.bin
            echo 'deb [trusted=yes] file:/build/debian ./' >/etc/apt/sources.list
            echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes
            """
        )
        self.upload("1.0-1")

    def upload(self, version):
        """Debian's security archive has this version of libfoo0, and no other."""
        archive = self.chroot.shared / "debian"
        shutil.rmtree(archive, ignore_errors=True)
        self.debs = support.write_stack(archive, self.code, version)
        codename = f"{self.codename}-security"
        support.index(archive, Origin="Debian", Label="Debian-Security", Codename=codename)
        self.run("rm -f /var/lib/apt/lists/*debian*; apt-get update")

    def convert(self, *options, program=debgen):
        program("convert", self.debs[0], self.debs[2], "-o", self.repo, *options)
        line = "deb [trusted=yes] file:/build/repo ./"
        self.run(f"echo '{line}' >/etc/apt/sources.list.d/repo.list; apt-get update")

    def allow_new_packages(self):
        """As the commands that convert prints do."""
        self.run(f"echo '{enabling.ALLOW_NEW}' >/etc/apt/apt.conf.d/50repo")

    def rule_out_all_but(self, group):
        control = marker.control(archmap.load(), [group])
        marker.write(str(self.chroot.shared / "marker.deb"), control)
        self.run(f"{INSTALL} ./marker.deb")

    def versions(self):
        listing = (
            "dpkg-query -Wf '${db:Status-Status} ${Package} ${Version}\\n'"
            " 'libfoo*' 'libbar*' 'debgen*' app"
        )
        rows = map(str.split, self.run(listing, check=False, merge=False).stdout.splitlines())
        return {row[1]: row[2] for row in rows if row[0] == "installed"}

    def served(self, name="foo"):
        """The ISAs for which both the code and the data are there. All else must be in order."""
        installed = " ".join(self.versions())
        assert self.chroot.output(f"apt-get -qq check; dpkg --audit; dpkg -V {installed}") == ""
        library = self.chroot.host_path(f"{LIBDIR}/lib{name}.so.0.1")
        is_split = self.chroot.host_path(f"usr/share/amdgpu-variants/lib{name}0").is_dir()
        found = []
        for isa in support.TARGETS:
            pack = library.parent / f"amdgpu-packs/{library.name}/{isa}.pack"
            data = library.parent / f"{name}/library/TensileLibrary_{isa}.dat"
            if (pack if is_split else library).is_file() and data.is_file():
                found.append(isa)
        return found
