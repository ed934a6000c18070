"""Debian's rocBLAS or hipBLASLt in a chroot, as shipped and packed, side by side."""

import os
import shutil
import subprocess

from debgen.packs.cutter import PackDestination, Settings
from debgen.packs.packing import pack_tree
from debgen.packs.split import move_data_files
from tests.formats.samples import MAP
from tests.loader.build import loader
from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot

from .standin import LIB, SOURCES
from .support import only

SONAMES = {
    "librocblas0": "librocblas.so.0",
    "librocblas4": "librocblas.so.4",
    "librocblas5": "librocblas.so.5",
    "libhipblaslt1": "libhipblaslt.so.1",
}


class RealLibrary(Chroot):
    """/build has the trees "fat" and "packed". The second has code for `isas` alone.

    The packages in `users` go into both trees too, and those in `installed` into the chroot.
    """

    def __init__(self, suite, package, isas, users=(), installed=()):
        tracing = () if suite == "trixie" else ("libroctx64-4",)
        super().__init__(suite, packages=(*RUNTIME[suite], *tracing, *installed))
        self.package = package
        shutil.copy(loader(), self.shared)
        self.run(f"cp {loader().name} /{LIB} && ldconfig")
        command = ["cc", "-shared", "-fPIC", SOURCES / "calls.c", "-o", self.shared / "calls.so"]
        subprocess.run(command, check=True)

        self.copy(unpacked_package(suite, package), "fat")
        for user in users:
            self._link(unpacked_package(suite, user), self.shared / "fat")
        root = self.copy(self.shared / "fat", "packed")
        home = PackDestination(package, root, None)
        self.packed = pack_tree(root, home, MAP, Settings(threads=2), keep=only(*isas))

    def copy(self, tree, name):
        shutil.rmtree(self.shared / name, ignore_errors=True)
        return self._link(tree, self.shared / name)

    @staticmethod
    def _link(tree, copy):
        """Packing replaces files and never writes into one, so hard links will do."""
        return shutil.copytree(tree, copy, symlinks=True, copy_function=os.link, dirs_exist_ok=True)

    def split_with_only(self, group):
        """Make the tree "split", in which Tensile's files of other groups are not installed."""
        root = self.copy(self.shared / "packed", "split")
        groups = {}
        for each in MAP.default_groups:
            name = f"{self.package}-{each.name}"
            tree = root if each.name == group else self.shared / "split-away"
            groups[each] = PackDestination(name, tree, None)
        move_data_files(root, self.package, groups, (), MAP)
        return root

    def path_in(self, tree):
        return f"/build/{tree}/{LIB}/{SONAMES[self.package]}"

    def command(self, tree, workload):
        """The command, and the variables that it needs."""
        library = self.path_in(tree)
        holder = library if workload == "rocblas" else "/build/calls.so"
        return PretendGpus.call_command(workload, holder), {"LIBRARY": library}

    def call(self, tree, workload, *gpus, check=True, **variables):
        command, needed = self.command(tree, workload)
        return PretendGpus(self, *gpus).run(command, env={**needed, **variables}, check=check)


def launches(run):
    """What was dispatched, but for the code's bytes, which name the GPU."""
    return [(d.agent, d.kernel, d.grid, d.workgroup, d.argument_bytes) for d in run.dispatches]
