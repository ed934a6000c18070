"""Each page's commands, typed on trixie and on sid, with Debian's real packages.

A test sets up what its page takes for granted. `pytest -s` shows all that the commands print.
"""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.addon import example, support
from tests.formats import samples
from tests.formats.split import IMPORT
from tests.setup.auto import auto_deb
from tests.setup.machine import HOME, Machine
from tests.setup.packages import split_library
from tests.shipping.source import copy_source
from tests.slim.test_real_wheels import wheels
from tests.source.debs import installed
from tests.support import manual, reader, toy
from tests.support.archive import security_mirror, unpacked_package
from tests.support.cache import cached
from tests.support.chroot import Chroot
from tests.support.cli import ROOT
from tests.support.reader import Reader
from tests.support.sysfs import write_sysfs

SUITES = ("trixie", "sid")
ROCSPARSE = {"trixie": "librocsparse0", "sid": "librocsparse1"}
CLUSTER_WITH_AN_MI300A = "debgen doctor --gpu MI100,MI210,MI300A"
NO_SIGNING = "mkdir -p ~/.config/dpkg; echo no-sign >~/.config/dpkg/buildpackage.conf"

# Other tests do what these pages say, on both suites.
ELSEWHERE = {
    "docs/case.md": "tests/emulated_gpu/test_compare_on_gpu.py",
    "docs/uploading.md": "tests/shipping/installed.py",
}
FOLLOWED = set()


def follows(*pages):
    FOLLOWED.update(pages)
    on_each_suite = pytest.mark.parametrize("suite", SUITES)
    return lambda test: pytest.mark.long(pytest.mark.chroot(on_each_suite(test)))


def test_no_page_with_commands_is_left_out():
    assert {page for page in manual.PAGES if manual.steps(page)} == {*FOLLOWED, *ELSEWHERE}
    assert all((ROOT / path).exists() for path in ELSEWHERE.values())


def desktop(suite, *gpus, packages=()):
    """A machine with debgen, and with what docs/installing.md installs beside it."""
    machine = Machine(suite, *reader.PACKAGES, "apt-utils", "xz-utils", *packages)
    machine.run(f"python3 -m compileall -q {HOME}")
    machine.plug(*gpus)
    return machine


def python_packages(machine):
    """A directory with the wheels that pip needs to install debgen there."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = ["pip", *project["build-system"]["requires"], *project["project"]["dependencies"]]
    python = machine.output(r"apt-cache show python3 | sed -n 's/^Version: \(3\.[0-9]*\).*/\1/p'")

    def download(directory):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", f"--dest={directory}"]
        platforms = [f"--platform={name}_x86_64" for name in ("manylinux2014", "manylinux_2_28")]
        options = ["--only-binary=:all:", f"--python-version={python}", *platforms]
        subprocess.run([*pip, *options, *wanted], check=True)

    return cached(f"wheels/python{python}+{'+'.join(wanted)}", download)


def machine_with_a_clone(suite):
    machine = Chroot(suite, packages=reader.PACKAGES)
    write_sysfs(machine.sysfs, "gfx1030")
    copy_source(machine.shared / "debgen")
    shutil.copytree(python_packages(machine), machine.shared / "wheels")
    machine.run(r"printf '[global]\nno-index = yes\nfind-links = /build/wheels\n' >/etc/pip.conf")
    return machine


@follows("README.md")
def test_readme(suite):
    with machine_with_a_clone(suite) as machine, Reader("README.md", machine) as user:
        user.do("sudo chown -R $USER debgen; cd debgen")
        user.follow()


@follows("docs/installing.md")
def test_installing(suite):
    with machine_with_a_clone(suite) as machine, Reader("docs/installing.md", machine) as user:
        user.do("sudo chown -R $USER debgen; cd debgen")
        user.follow()
        user.do("~/.local/bin/debgen --version; /usr/bin/debgen --version")


@follows("docs/choosing.md")
def test_choosing(suite):
    instead = {"librocsparse0": ROCSPARSE[suite]}
    with desktop(suite, "gfx1031") as machine, Reader("docs/choosing.md", machine, instead) as user:
        machine.plug("gfx1031" if suite == "trixie" else "gfx1030")  # sid has no code for the first
        user.follow(until="debgen run")
        assert ROCSPARSE[suite] in machine.installed()
        machine.plug("gfx1030", "gfx1100")
        user.do("touch train.py")
        user.follow()


@follows("docs/setup.md", "docs/tensile.md")
def test_setup(suite):
    """The first example is as large as it says. A smaller library serves for the others."""
    page = "docs/setup.md"
    instead = {"llama.cpp libggml0-backend-hip": "librocblas0"} if suite == "trixie" else {}
    with (
        desktop(suite, "gfx1100", "gfx1036") as large,
        desktop(suite, "gfx1100", packages=["librocrand1"]) as small,
        desktop(suite) as image,
        Reader(page, large, instead) as user,
    ):
        user.follow(until="sudo debgen setup --all")
        with Reader("docs/tensile.md", large) as other:
            other.do("sudo apt-get install zstd")
            other.follow()
            index = "TensileLibrary.dat" if suite == "trixie" else "TensileLibrary_lazy_gfx1100.dat"
            checksum = f"$(md5sum <plain/{index} | cut -c -32)"
            other.do(f'grep "^{checksum} .*/{index}$" /var/lib/dpkg/info/librocblas*.md5sums')

        user.move_to(small)
        user.follow(until="apt-get update")
        assert small.output("dpkg --verify librocrand1") == ""

        user.move_to(image)
        user.follow(until="debgen doctor")
        user.do("sudo debgen setup --undo; mkdir venv")
        library = unpacked_package(suite, "librocrand1").glob("usr/lib/*/librocrand.so.1")
        shutil.copy(next(library), image.shared / "venv")
        user.follow(negative=[CLUSTER_WITH_AN_MI300A])


@follows("docs/doctor.md")
def test_doctor(suite):
    """The example of a lost file is sid's."""
    lost = "TensileLibrary_Type_DD_Contraction_l_Ailk_Bjlk_Cijk_Dijk_fallback.dat"
    with (
        desktop(suite, "gfx1100", packages=["librocrand1"]) as machine,
        Reader("docs/doctor.md", machine) as user,
    ):
        user.do("mkdir venv; cp /usr/lib/*/librocrand.so.1 venv")
        negative = [CLUSTER_WITH_AN_MI300A]
        if suite == "sid":
            machine.apt("install librocblas4")
            machine.run(f"rm /usr/lib/*/rocblas/*/library/{lost}")
            negative.append("debgen doctor")
        user.follow(negative=negative)


@follows("docs/inspect.md")
def test_inspect(suite):
    files = {"librocsparse.so.0.1": ROCSPARSE[suite], "librocrand.so.1": "librocrand1"}
    with desktop(suite) as machine, Reader("docs/inspect.md", machine) as user:
        for name, package in files.items():
            library = next(unpacked_package(suite, package).glob("usr/lib/*/lib*.so.*"))
            os.link(library.resolve(), machine.shared / name)
        no_code = 'debgen inspect --gpu "RX 7900 XT" --gpu "RX 6700 XT" librocsparse.so.0.1'
        user.follow(negative=[no_code])


@follows("docs/slimming.md")
def test_slimming(suite, tmp_path):
    """These suites' Pythons cannot install CuPy's wheel, so the container gets a made-up one."""
    with (
        desktop(suite, packages=["python3-venv"]) as machine,
        Reader("docs/slimming.md", machine) as user,
    ):
        shutil.copy(next(wheels().glob("cupy*")), machine.shared)
        code = samples.bundle(("gfx906", "gfx908"))
        library = samples.Linker(tmp_path).link([code], extra=IMPORT)
        wheel = samples.wheel({"foo/libfoo.so": library.read_bytes()})
        (machine.shared / "foo-1-py3-none-any.whl").write_bytes(wheel)
        user.do("python3 -m zipfile --extract cupy*.whl venv; ls ./foo*.whl >requirements.txt")
        user.follow()


def add_security_archive(machine):
    """An installed trixie has it, and convert insists on it."""
    if machine.suite == "trixie":
        source = f"deb {security_mirror()} trixie-security main"
        machine.run(f"echo '{source}' >>/etc/apt/sources.list; apt-get update")


@follows("docs/convert.md")
def test_convert(suite, web_server, tmp_path):
    """One machine is the lab's server, and then a machine of the lab."""
    instead = {"--suite trixie": f"--suite {suite}", "http://lab.example": f"http://{web_server}"}
    with (
        desktop(suite, packages=["gpg", "gpg-agent", "librocrand1"]) as lab,
        desktop(suite) as image,
        Reader("docs/convert.md", lab, instead) as user,
    ):
        add_security_archive(lab)
        add_security_archive(image)
        user.follow(until="debgen convert --suite")

        (tmp_path / "www").symlink_to(lab.host_path("/srv/www"))
        lab.run("""echo 'Acquire::http::Proxy::127.0.0.1 "DIRECT";' >/etc/apt/apt.conf.d/lab""")
        user.do("sudo install -d -o $USER /srv/www")
        user.do("gpg --batch --passphrase= --quick-generate-key admin@lab.example ed25519")
        user.follow(until="/usr/lib/apt/apt-helper")
        user.follow(until="debgen convert --suite", user="root")
        assert "librocrand1-gfx10" in lab.installed()

        user.move_to(image)
        user.follow(until="sudo apt install --allow-downgrades")
        assert image.groups("librocrand1") == {"gfx11"}

        user.move_to(lab)
        user.do("sudo rm /etc/apt/sources.list.d/lab.list")
        user.follow()
        assert installed(lab, "librocrand1*") == {"librocrand1"}


@follows("docs/amdgpu-auto.md")
def test_amdgpu_auto(suite):
    with (
        Chroot(suite, packages=reader.PACKAGES) as machine,
        Reader("docs/amdgpu-auto.md", machine) as user,
    ):

        def groups():
            names = installed(machine, "libhipdemo0-gfx*")
            return {name.removeprefix("libhipdemo0-") for name in names}

        split_library(machine.shared, "libhipdemo0")
        shutil.copy(auto_deb(), machine.shared)
        machine.run("rm /etc/apt/sources.list")
        toy.offer(machine)
        write_sysfs(machine.sysfs, "gfx1030")
        user.follow(until="sudo apt update")
        assert groups() == {"gfx10"}
        write_sysfs(machine.sysfs, "gfx1100")
        user.follow(until="sudo apt install amdgpu-local-")
        assert groups() == {"gfx10", "gfx11"}
        user.do("sudo apt purge amdgpu-auto")
        user.follow()
        assert groups() == {"gfx9-gcn", "gfx10", "gfx11"}


@follows("docs/splitting.md", "docs/checking.md")
def test_splitting_and_checking(suite):
    with support.builder(suite, packages=(*reader.PACKAGES, "devscripts")) as machine:
        machine.run("python3 -m compileall -q /usr/lib/python3/dist-packages/debgen")
        example.unsplit_source(machine.shared / "unsplit")

        with Reader("docs/splitting.md", machine) as user:
            user.do("sudo rm /dev/kfd")  # or the build would test the library on a GPU
            user.do(f"{NO_SIGNING}; cp -r unsplit/hipdemo .")
            user.follow(until="dch")
            # The rest of the page goes on as if there had been no upload.
            user.do("mkdir ../built; cp -r . ../built/hipdemo; cd ../built/hipdemo")
            user.do("tar --exclude=debian -C .. -czf ../hipdemo_0.1.orig.tar.gz hipdemo")
            # dch opens an editor, and wants to see the file saved.
            user.do("sudo ln -s /usr/bin/touch /usr/local/bin/sensible-editor")
            user.follow(until="sed")
            user.do("cd /build/hipdemo")
            user.follow()

        with Reader("docs/checking.md", machine) as user:
            user.do("rm -r hipdemo; cp -r unsplit/hipdemo .")
            user.follow(until="debgen check --lintian", negative=["debgen check --suite trixie"])
            user.do("cd /build/unsplit; sudo chown -R $USER .; cd hipdemo; dpkg-buildpackage -b")
            user.do("cd /build/built/hipdemo; mkdir ../old; cp /build/unsplit/*.deb ../old")
            user.follow()
