"""Small HIP libraries and programs from each suite's real compiler, fat and cut."""

import shutil
from pathlib import Path
from unittest import mock

import pytest

from debgen.formats import frames
from debgen.packs.cutter import PackDestination, Settings, cut_file
from tests.pretend_gpu import PretendGpus
from tests.support.chroot import Chroot

from . import build, sample

LIB = "usr/lib/x86_64-linux-gnu"


def cut_tree(fat, root, debug_root=None, **settings):
    """Copy a tree and cut all its files, by default into pack files of libfoo0-GROUP."""

    def destination(target):
        return PackDestination(
            f"libfoo0-{sample.MAP.group_of(target.processor).name}", root, debug_root
        )

    shutil.copytree(fat, root, symlinks=True)
    for path in sorted(root.rglob("*")):
        if path.is_file() and not path.is_symlink():
            options = Settings(**{"inside": False, **settings})
            cut_file(root, str(path.relative_to(root)), destination, sample.MAP, options)
    return root


def cut_on_demand(fat, root, **settings):
    """With a frame for each bundle, small though they are."""
    with mock.patch.multiple(frames, SMALL=1, LARGE=1):
        return cut_tree(fat, root, on_demand=True, **settings)


class Bench:
    """A chroot whose /build has the trees fat, cut, plain, debug and demand.

    In demand, packs are inside, are unpacked bundle by bundle, and serve near GPUs. `trial` is a
    test's own.
    """

    def __init__(self, chroot, built):
        self.chroot, self.suite, self.top = chroot, chroot.suite, chroot.shared
        shutil.copytree(built / "fat", self.top / "fat")
        shutil.copy(built / "script", self.top)
        cut_tree(built / "fat", self.top / "cut", self.top / "debug")
        cut_tree(built / "fat", self.top / "plain", compress=False, keep_debug=True)
        cut_on_demand(built / "fat", self.top / "demand", inside=True, near_gpus=True)
        shutil.copy(build.loader(), self.top)
        chroot.run(f"cp {build.loader().name} /{LIB}")

    def gpus(self, *gpus):
        return PretendGpus(self.chroot, *gpus)

    def trial(self, source="cut", without=()):
        """Make /build/trial a copy of a tree, less the packs of some targets."""
        root = self.top / "trial"
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(self.top / source, root)
        for target in without:
            packs = list(root.rglob(f"{target}*.pack"))
            assert packs
            for pack in packs:
                pack.unlink()
        return root


@pytest.fixture(
    scope="module", params=["trixie", "sid", pytest.param("experimental", marks=pytest.mark.long)]
)
def bench(request, once):
    suite = request.param

    def make(directory):
        shutil.copytree(Path(__file__).parent / "hip", directory, dirs_exist_ok=True)
        shutil.copytree(build.SOURCES, directory / "loader")
        with Chroot(suite, "build", shared=directory) as builder:
            builder.run(f"make -j2 SUITE={suite}")

    built = once(f"loader-{suite}", make)
    with Chroot(suite, "build") as chroot:
        yield Bench(chroot, built)


@pytest.fixture(scope="session")
def toolchain(tmp_path_factory):
    return sample.Toolchain(tmp_path_factory.mktemp("toolchain"))
