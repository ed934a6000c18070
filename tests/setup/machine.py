"""A user's machine with debgen on it. setup must never run anywhere but in such a chroot."""

import json
import shutil
import subprocess

from debgen.packs import portable
from tests.shipping.source import LIBRARIES
from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.cli import ROOT
from tests.support.sysfs import write_sysfs

HOME = "/opt/debgen"
HOOK = "/etc/apt/apt.conf.d/80debgen-setup"
_SITE = "usr/lib/python3/dist-packages"


def copy_debgen(site, source=ROOT):
    """As an installation has it. `source` may be an earlier release."""
    data = site / "debgen/data"
    shutil.copytree(source / "debgen", data.parent, ignore=shutil.ignore_patterns("__pycache__"))
    data.mkdir()
    for name in ("archmap.yaml", "LICENSE"):
        shutil.copy(source / name, data)
    if source == ROOT:
        for name in ("auto", "templates"):
            shutil.copytree(ROOT / name, data / name)
        shutil.copytree(portable.built_in_checkout(), data / "portable")


def debgen_deb(directory, version, source=ROOT):
    """debgen's files and maintainer scripts, without the minutes that its real build takes."""
    control = f"""
        Package: debgen
        Version: {version}
        Architecture: all
        Maintainer: {toy.MAINTAINER}
        Depends: libamdgpu-packs1
        Description: debgen
    """
    files = {
        "DEBIAN/control": control.rstrip(" "),
        "usr/bin/debgen": '#!/bin/sh\nexec python3 -I -m debgen "$@"\n',
    }
    for script in source.glob("debian/debgen.post*"):
        files[f"DEBIAN/{script.suffix[1:]}"] = script.read_text()
    tree = toy.write_files(directory.parent / f"debgen-{version}", files)
    copy_debgen(tree / _SITE, source)
    subprocess.run(["dpkg-deb", "-Znone", "-b", tree, directory], check=True, capture_output=True)


class Machine(Chroot):
    """It has debgen in HOME, as a source other than Debian's would install it."""

    def __init__(self, suite, *packages):
        super().__init__(suite, "minimal", (*LIBRARIES, *packages))
        copy_debgen(self.host_path(HOME))
        self.run(f"""
            printf '#!/bin/sh\\nPYTHONPATH={HOME} exec python3 -m debgen "$@"\\n' >/usr/bin/debgen
            chmod 755 /usr/bin/debgen
        """)

    def plug(self, *gpus):
        write_sysfs(self.sysfs, *gpus)

    def say(self, script, status=0):
        """All that the script prints, on one line."""
        result = self.run(script, check=False)
        assert result.returncode == status and "Traceback" not in result.stdout, result.stdout
        return " ".join(result.stdout.split())

    def apt(self, arguments):
        return self.say(f"apt-get -y -o Dpkg::Use-Pty=0 --no-install-recommends {arguments}")

    def installed(self):
        lines = self.output("dpkg-query -Wf '${db:Status-Status} ${Package}\\n'").splitlines()
        return {line.split()[1] for line in lines if line.startswith("installed ")}

    def groups(self, library):
        """Those whose package is installed."""
        prefix = f"{library}-"
        return {n.removeprefix(prefix) for n in self.installed() if n.startswith(f"{prefix}gfx")}

    def forget_the_archive(self):
        """apt is much quicker without Debian's lists."""
        self.run("rm -rf /etc/apt/sources.list /var/lib/apt/lists/*_* /var/cache/apt/*.bin")

    def record(self):
        return json.loads(self.host_path("/var/lib/debgen/setup.json").read_text())

    def hook_command(self):
        """What apt runs after dpkg."""
        return self.host_path(HOOK).read_text().split('"')[1]
