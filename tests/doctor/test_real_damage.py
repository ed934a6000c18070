"""Whenever a damaged rocBLAS or hipBLASLt fails on a pretend GPU, doctor and check have said so."""

import contextlib
import os
import random

import pytest

from debgen.base import deb822
from debgen.check.build import Build
from debgen.check.package import Package
from debgen.check.rule import Hit, Place
from debgen.check.rules import code, kernels, packs
from debgen.formats.model import Scan
from debgen.formats.scan import read_path
from tests.check.support import check
from tests.formats.samples import MAP
from tests.loader.build import loader
from tests.packs.real import SONAMES, RealLibrary
from tests.packs.standin import LIB
from tests.support.archive import binary_package, unpacked_package
from tests.support.cli import debgen

from .trees import doctor, write

pytestmark = pytest.mark.chroot

LIBRARIES = [
    ("trixie", "librocblas0", "gfx1030"),
    ("sid", "librocblas4", "gfx1100"),
    ("sid", "libhipblaslt1", "gfx1100"),
    ("experimental", "librocblas5", "gfx90a"),
    ("experimental", "libhipblaslt1", "gfx90a"),
]
WORKLOADS = {"librocblas": ["rocblas"], "libhipblaslt": ["two_matmuls", "softmax"]}
# Parts of the names of the files that those workloads open. Most other files, they would not miss.
OPENED = (
    "lazy_", "Kernels.so", "TensileLibrary.dat", "TensileLibrary_gfx", "ExtOp", "extop",
    "Type_SS_Contraction_l_Ailk_Bljk", "Type_DD_Contraction_l_Ailk_Bjlk",
    "HH_HA_Bias_SAV_UA_Type_HH_HPA_Contraction_l_Ailk_Bljk",
)  # fmt: skip
RULES = (
    kernels.isa_data_missing, kernels.isa_data_empty, code.gpu_code_damaged, packs.pack_missing,
)  # fmt: skip
NO_CACHE = {"AMD_COMGR_CACHE": "0"}  # With it, sid's comgr mixes up compressed bundles.


def delete(path, original):
    """The original is out of the tree already."""


def empty(path, original):
    path.mkdir() if original.is_dir() else path.touch()


def rename(path, original):
    original.rename(path.with_name(f"{path.name}.orig"))


def link_to_nothing(path, original):
    path.symlink_to("/nix/store/gone")


def link_to_itself(path, original):
    path.symlink_to(path.name)


def link_to_its_new_name(path, original):
    """This one does no harm."""
    original.rename(path.with_name("moved"))
    path.symlink_to("moved")


DAMAGES = (delete, empty, rename, link_to_nothing, link_to_itself, link_to_its_new_name)


@contextlib.contextmanager
def damaged(path, damage, outside):
    """No file is written into: each is a hard link to the cache's."""
    original = path.rename(outside / "original")
    damage(path, original)
    yield
    if os.path.lexists(path):
        path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
    places = (original, path.with_name(f"{path.name}.orig"), path.with_name("moved"))
    next(place for place in places if os.path.lexists(place)).rename(path)


class Tree:
    """One of a RealLibrary's trees, and the three opinions on it."""

    def __init__(self, library, name, gpu):
        self.library, self.name, self.gpu = library, name, gpu
        self.root = library.shared / name
        # The chroot has the loader, and doctor runs outside that.
        write(self.root, {f"lib/{loader().name}": loader().read_bytes()})

    def behaviour(self):
        workloads = WORKLOADS[self.library.package.rstrip("0123456789")]
        runs = [
            self.library.call(self.name, w, self.gpu, check=False, **NO_CACHE) for w in workloads
        ]
        return [(run.returncode, run.dispatches) for run in runs]

    def doctor(self):
        """Its exit status and warnings."""
        arguments = (self.root, "--gpu", self.gpu, "--suite", self.library.suite)
        said = debgen("doctor", *arguments, status=None)
        return said.returncode, [line for line in said.stdout.splitlines() if "Warning" in line]

    def check(self):
        """The rules on GPU code, as for a .deb of this tree, which would take long to build."""
        fields = f"Package: {self.library.package}\nX-ROCm-GPU-Architecture: {self.gpu}\n"
        members = read_path(self.root, MAP, Scan(verify_packs=True)).members
        origin = Place("tree", self.library.package, "control")
        package = Package(deb822.first_stanza(fields), origin, "1", built=True, members=members)
        build = Build(
            input="tree", name="source", version="1", packages=(package,), archmap=MAP,
            distribution=self.library.suite, archives=None,
        )  # fmt: skip
        return [hit for rule in RULES for hit in rule.check(build) if isinstance(hit, Hit)]

    def victims(self, rng):
        """The library, its links and directories, the files that it opens, and a few others."""
        paths = sorted((self.root / LIB).rglob("*"))
        kernel_files = [path for path in paths if path.parent.name == "library"]
        own = [path for path in kernel_files if self.gpu in path.name or "gfx" not in path.name]
        opened = [path for path in own if any(part in path.name for part in OPENED)]
        stored = [path.resolve() for path in opened if path.is_symlink()]
        others = [path for path in paths if path.is_dir() or path.name.startswith("lib")]
        return opened + stored + others + rng.sample(kernel_files, 2)


def hold_to_the_property(library, name, gpu, trials):
    tree = Tree(library, name, gpu)
    sound, sound_verdict = tree.behaviour(), tree.doctor()
    assert all(status == 0 and dispatches for status, dispatches in sound)
    assert (sound_verdict[0], tree.check()) == (0, [])

    rng = random.Random(f"{library.suite} {library.package} {name}")
    victims, failures = tree.victims(rng), 0
    for number in range(trials):
        path, damage = rng.choice(victims), DAMAGES[number % len(DAMAGES)]
        story = f"{damage.__name__} {path.relative_to(tree.root)}"
        with damaged(path, damage, library.shared):
            fails = tree.behaviour() != sound
            if damage is link_to_its_new_name:
                assert not fails and tree.doctor()[0] == 0, story
            elif fails:
                status, warnings = tree.doctor()
                # Without the link, the library is sound for a program that names its file.
                is_the_link = path.name == SONAMES[library.package]
                assert status == 1 or (is_the_link and warnings != sound_verdict[1]), story
                assert tree.check(), story
        failures += fails
    assert failures >= trials // 4, "too few of the damages made the library fail"


@contextlib.contextmanager
def prepared(suite, package, gpu):
    """Other GPUs' kernel files are taken out of the fat tree, as reading them takes long."""
    with RealLibrary(suite, package, [gpu]) as library:
        for path in (library.shared / "fat").glob(f"{LIB}/**/library/*gfx*"):
            if gpu not in path.name:
                path.unlink()
        yield library


def test_a_few_damages():
    with prepared("sid", "libhipblaslt1", "gfx908") as library:
        for name in ("fat", "packed"):
            hold_to_the_property(library, name, "gfx908", trials=3)


@pytest.mark.long
@pytest.mark.parametrize(("suite", "package", "gpu"), LIBRARIES)
def test_many_damages(suite, package, gpu):
    """DEBGEN_TEST_TRIALS sets the number of damages to each tree."""
    trials = int(os.environ.get("DEBGEN_TEST_TRIALS", "30"))
    with prepared(suite, package, gpu) as library:
        library.split_with_only(MAP.group_of(gpu).name)
        for name in ("fat", "packed", "split"):
            hold_to_the_property(library, name, gpu, trials)


@pytest.mark.long
@pytest.mark.parametrize(("suite", "package"), [row[:2] for row in LIBRARIES])
def test_debians_packages_raise_no_false_alarm(suite, package):
    tree = unpacked_package(suite, package)
    helpers = tree.glob(f"{LIB}/**/Kernels.so-000-*")
    isas = sorted({path.name.split("-")[2].removesuffix(".hsaco") for path in helpers})
    found = doctor(tree, "--suite", suite, "--gpu", ",".join(isas))
    assert len(isas) >= 8 and len(found["libraries"]) == 1
    findings = check(binary_package(suite, package), suite=suite).findings
    assert [finding for finding in findings if finding.tag in {rule.tag for rule in RULES}] == []
