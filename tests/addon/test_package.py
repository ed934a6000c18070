"""The add-on and the loader as debian/ packages them. Other tests copy debgen's files in."""

import shutil

import pytest

from debgen import __version__
from tests.addon import hiptoy, support
from tests.pretend_gpu import PretendGpus
from tests.shipping.source import DEB, PORTABLE_DEB, build_deb, build_dependencies, copy_source
from tests.source import debs
from tests.support import toy
from tests.support.chroot import Chroot

pytestmark = pytest.mark.chroot

LOADER = "libamdgpu-packs1"


def test_a_maintainer_needs_only_the_manuals_commands(once, tmp_path):
    built = once("debgen-trixie", lambda directory: build_deb("trixie", directory))
    (tmp_path / "archive").mkdir()
    for deb in (built / DEB, *built.glob(f"{LOADER}_*.deb"), *built.glob(PORTABLE_DEB)):
        shutil.copy(deb, tmp_path / "archive")
    tree = hiptoy.write_library(tmp_path / "toy", targets="gfx1030;gfx1100")
    with Chroot("trixie", "build", build_dependencies(), tmp_path) as machine:
        machine.run("apt-get install -y --no-install-recommends apt-utils")
        machine.run("rm -rf /etc/apt/sources.list /var/lib/apt/lists/*_* /var/cache/apt/*.bin")
        toy.offer(machine, "archive")
        machine.run("apt-get install -y --no-install-recommends dh-sequence-debgen")
        assert "Leave files that have" in machine.output("man --nj --nh dh_debgen_installdeb")
        machine.run("test -f /usr/share/debgen/large-gpu-code.ld")

        # As on a build daemon, with no root.
        machine.run(
            """
            chown -R nobody /build; cd toy
            setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=/nonexistent sh -ec '
                debgen init
                sed -i 1s/UNRELEASED/unstable/ debian/changelog
                dpkg-buildpackage -us -uc -b
                debgen check ../*.changes
            '
            """
        )
        assert (tree / "debian/debgen.yaml").exists()
        toy.offer(machine)
        machine.run("apt-get install -y libtoy0")
        run = PretendGpus(machine, "gfx1030", "gfx1100").call("toy_launch", "libtoy.so.0")
        assert run.isas_by_agent == {0: {"gfx1030"}, 1: {"gfx1100"}}


def test_the_loader_needs_no_version_of_hip():
    directory = support.loader_deb().parent
    needed = {clause.split()[0] for clause in debs.field(directory, LOADER, "Depends").split(",")}
    assert needed == {"libc6", "libzstd1"}
    assert debs.files(directory, LOADER) == {f"{debs.LIBDIR}/libamdgpu-packs.so.1"}


@pytest.mark.long
@pytest.mark.parametrize(
    ("arch", "triplet"), [("arm64", "aarch64-linux-gnu"), ("ppc64el", "powerpc64le-linux-gnu")]
)
def test_the_loader_builds_for_the_other_architectures_that_have_hip(tmp_path, arch, triplet):
    tree = copy_source(tmp_path / "debgen")
    tools = (*build_dependencies(), f"gcc-{triplet}", f"libc6-dev-{arch}-cross")
    with Chroot("trixie", "build", tools, tmp_path) as machine:
        machine.run(
            f"""
            dpkg --add-architecture {arch}; apt-get -qq update
            apt-get install -y --no-install-recommends libzstd-dev:{arch}
            """
        )
        toy.build(machine, tree, f"-B -d --host-arch {arch} -Pcross,nocheck")
        deb = f"{LOADER}_{__version__}_{arch}.deb"
        assert debs.files(tmp_path, LOADER) == {f"usr/lib/{triplet}/libamdgpu-packs.so.1"}
        # Among other things, lintian compares the library's machine with the package's.
        assert machine.output(f"lintian --allow-root --fail-on none {deb}") == ""
