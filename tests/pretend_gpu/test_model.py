"""Hold the stand-in's model of ROCr to each suite's real ROCr, on the emulated GPU."""

import itertools
import struct

import pytest

from debgen.gpus import archmap
from tests.emulated_gpu import kernels
from tests.support.chroot import Chroot

from . import RUNTIME, SUITES, PretendGpus
from .machine import DIRECTORY

pytestmark = pytest.mark.chroot

MAP = archmap.load()
OFFER = f"{DIRECTORY}/offer"
OTHER_FEATURES = (":xnack+", ":sramecc+", ":sramecc-")

# In a code object's ELF header.
ABI_VERSION, FLAGS = 8, slice(48, 52)
FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}
FEATURE_BITS = {"": 1, "-": 2, "+": 3}
FIRST_GENERIC_VERSION = 1 << 24


def headers():
    """For each target that the map allows: its name, its code object version and its flags."""
    for processor in (*MAP.isas.values(), *MAP.generics.values()):
        features = [name for name in FEATURE_SHIFTS if name in processor.features]
        for signs in itertools.product(FEATURE_BITS, repeat=len(features)):
            name, flags = processor.name, processor.mach
            for feature, sign in zip(features, signs, strict=True):
                name += f":{feature}{sign}" if sign else ""
                flags |= FEATURE_BITS[sign] << FEATURE_SHIFTS[feature]
            if processor.name in MAP.generics:
                yield name, 6, flags | FIRST_GENERIC_VERSION
                yield f"{name}.unversioned", 6, flags
            else:
                yield name, 5, flags
                yield f"{name}.version-6", 6, flags


@pytest.fixture(scope="module")
def code_objects(tmp_path_factory):
    """A directory of copies of one code object, each with the ELF header of another target."""
    library = kernels.library("trixie", "gfx1030", "gfx90a").read_bytes()
    code = bytearray(library[library.index(b"\x7fELF", 1) :])
    directory = tmp_path_factory.mktemp("code-objects")
    for name, version, flags in headers():
        code[ABI_VERSION] = version - 2
        code[FLAGS] = struct.pack("<I", flags)
        (directory / name).write_bytes(code)
    return directory


@pytest.fixture(scope="module", params=SUITES)
def chroot(request, code_objects):
    with Chroot(request.param, "minimal", RUNTIME[request.param], code_objects) as machine:
        yield machine


def accepted(run):
    return {gpu: set(files) for gpu, *files in map(str.split, run.stdout.splitlines())}


@pytest.mark.parametrize(
    "features", ["", *(pytest.param(text, marks=pytest.mark.long) for text in OTHER_FEATURES)]
)
def test_each_gpu_accepts_the_same_code(chroot, features):
    loaded = MAP.suite(chroot.suite).loads
    isas = [isa for isa in MAP.isas.values() if isa.name in loaded]
    isas = [isa for isa in isas if not features or features.strip(":+-") in isa.features]
    gpus = PretendGpus(chroot, *(isa.name + features for isa in isas))
    real = accepted(gpus.emulate(f"{OFFER} *"))
    assert len(real) == len(isas) and all(real.values())
    assert accepted(gpus.run(f"{OFFER} *")) == real


@pytest.mark.parametrize(
    "settings",
    [
        "ROCR_VISIBLE_DEVICES=2,0",
        "ROCR_VISIBLE_DEVICES=",
        "ROCR_VISIBLE_DEVICES=1,1,0",
        "ROCR_VISIBLE_DEVICES=1,7,0",
        "ROCR_VISIBLE_DEVICES=1,x,0",
        "HSA_OVERRIDE_GFX_VERSION=10.3.0",
        "HSA_OVERRIDE_GFX_VERSION=9.0.10",
        "HSA_OVERRIDE_GFX_VERSION=9.0.0",
        "HSA_OVERRIDE_GFX_VERSION=10.3",
        "HSA_OVERRIDE_GFX_VERSION=10.3.0x",
        "HSA_OVERRIDE_GFX_VERSION=gfx1030",
        "HSA_OVERRIDE_GFX_VERSION=",
        "HSA_OVERRIDE_GFX_VERSION=10.9.9",
        "HSA_OVERRIDE_GFX_VERSION_1=10.3.0",
        "HSA_OVERRIDE_GFX_VERSION_2=9.0.0 HSA_OVERRIDE_GFX_VERSION=10.3.0",
        "HSA_OVERRIDE_GFX_VERSION_2=9.0.0 ROCR_VISIBLE_DEVICES=1,2",
    ],
)
def test_the_variables_change_the_gpus_alike(chroot, settings):
    gpus = PretendGpus(chroot, "gfx1031", "gfx90c", "gfx908")
    real = gpus.emulate(f"{settings} {OFFER}", check=False)
    model = gpus.run(f"{settings} {OFFER}", check=False)
    assert (model.returncode, model.stdout) == (real.returncode, real.stdout)
