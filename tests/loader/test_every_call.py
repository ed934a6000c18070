"""Each watched call, on each runtime, with its code and with each way to lack it.

It does what it does in the fat library, or the loader says why not. No process ends with status 0
after work was lost, and none dies of a signal.
"""

import re
import shutil
from pathlib import Path

import pytest

from debgen.formats import stub
from debgen.formats.elf import Elf
from debgen.formats.region import Region
from debgen.formats.stub import Remedy
from debgen.packs import interface
from tests.pretend_gpu import SUITES, PretendGpus
from tests.support.chroot import Chroot

from . import build, sample
from .conftest import LIB

pytestmark = pytest.mark.chroot
NAME = "libcalls.so"
STOPPED = 69 << 8  # as wait() gives it
INVALID_DEVICE_FUNCTION = 98
IS_A_QUESTION = re.compile(r"hip(Func|Occupancy|KernelName|Get(Func|Symbol|Texture))")
CRASH_WHEN_FAT = ["hipOccupancyAvailableDynamicSMemPerBlock"]  # in HIP 7.2.4, with its code there
REMEDY = Remedy("run: sudo debgen setup", "run: sudo debgen setup --undo")


def without_gfx1100(targets):
    return [target for target in targets if target.processor != "gfx1100"]


def remove_the_pack(root):
    next(root.rglob("gfx1100.pack")).unlink()


def damage_the_pack(root):
    data = bytearray((root / NAME).read_bytes())
    file = Elf(Region.of(bytes(data)))
    (section,) = file.named(".hip_fatbin")
    pack = stub.read(file.data(section)).packs[1]
    data[section.offset + pack.offset + pack.size * 2 // 3] ^= 1
    (root / NAME).write_bytes(data)


# The settings for the cut, what happens afterwards, the GPU, and how the loader's line ends.
WAYS_TO_LACK_CODE = {
    "absent": ({}, remove_the_pack, "gfx1100", "it is not installed; install libfoo0"),
    "dropped": (
        {"inside": True, "keep": without_gfx1100, "remedy": REMEDY},
        None, "gfx1100", "it was left out to save space; run: sudo debgen setup",
    ),
    "damaged": (
        {"inside": True, "remedy": REMEDY},
        damage_the_pack, "gfx1100", "its pack is not usable; run: sudo debgen setup --undo",
    ),
    "damaged-plain": (
        {"inside": True, "compress": False},
        damage_the_pack, "gfx1100", "its pack is not usable; reinstall libfoo0",
    ),
    "never-built": ({"inside": True}, None, "gfx1101", "so its kernels cannot run there"),
}  # fmt: skip
TIMES = pytest.mark.parametrize("on_demand", [False, True], ids=["at-load", "on-demand"])


class Calls:
    def __init__(self, chroot, built):
        self.chroot, self.top = chroot, chroot.shared
        for name in NAME, "libbase.so":
            shutil.copy(built / "calls" / name, self.top)
        shutil.copy(build.loader(), self.top)
        chroot.run(f"cp {build.loader().name} /{LIB}")
        self.fat = self.run("gfx1100", tree=".", skip=CRASH_WHEN_FAT)
        self.names = list(statuses(self.fat))
        if chroot.suite == "experimental":
            self.names += CRASH_WHEN_FAT

    def fresh_copy(self):
        shutil.rmtree(self.top / "cut", ignore_errors=True)
        (self.top / "cut").mkdir()
        shutil.copy(self.top / NAME, self.top / "cut")
        return self.top / "cut"

    def cut(self, afterwards=None, **settings):
        sample.cut(self.fresh_copy(), NAME, **settings)
        if afterwards:
            afterwards(self.top / "cut")

    def run(self, gpu, function="each_call", tree="cut", skip=(), **variables):
        """Beside a GPU that has its code."""
        gpus = PretendGpus(self.chroot, gpu, "gfx1030")
        variables["SKIP"] = f" {' '.join(skip)} "
        return gpus.call(function, f"/build/{tree}/{NAME}", devices=[0], env=variables)


@pytest.fixture(scope="module", params=SUITES)
def calls(request, once):
    def make(directory):
        for name in "calls", "hip":
            shutil.copytree(Path(__file__).with_name(name), directory / name)
        with Chroot(request.param, "build", shared=directory) as builder:
            builder.run("make -C calls")

    built = once(f"loader-calls-{request.param}", make)
    with Chroot(request.param, "build") as chroot:
        yield Calls(chroot, built)


def statuses(run, kind="call"):
    lines = [line.split() for line in run.stdout.splitlines()]
    return {words[1]: int(words[2]) for words in lines if words[0] == kind}


@TIMES
def test_with_its_code_each_call_does_what_it_does_in_the_fat_library(calls, on_demand):
    calls.cut(inside=True, on_demand=on_demand)
    cut = calls.run("gfx1100", skip=CRASH_WHEN_FAT)
    assert (cut.stdout, cut.stderr) == (calls.fat.stdout, calls.fat.stderr)
    assert cut.dispatches == calls.fat.dispatches
    assert len({dispatch.kernel for dispatch in cut.dispatches}) >= 9
    # The pretend GPU has no textures and no cooperative launches.
    failed = [name for name, status in statuses(cut).items() if status]
    assert [name for name in failed if not re.search("Texture|Cooperative|MultiDevice", name)] == []


def assert_each_says_why(run, names, ending):
    for name in names:
        if IS_A_QUESTION.match(name):
            assert (statuses(run, "end")[name], statuses(run)[name]) == (0, 98), name
        else:
            assert (statuses(run, "end")[name], name in statuses(run)) == (STOPPED, False), name
    assert len([line for line in run.stderr.splitlines() if line.endswith(ending)]) >= len(names)


@TIMES
@pytest.mark.parametrize("way", WAYS_TO_LACK_CODE)
def test_without_its_code_a_call_stops_the_process_and_a_question_fails(calls, way, on_demand):
    settings, afterwards, gpu, ending = WAYS_TO_LACK_CODE[way]
    calls.cut(afterwards, on_demand=on_demand, **settings)
    assert_each_says_why(calls.run(gpu, "each_call_in_a_child"), calls.names, ending)


@TIMES
def test_a_program_with_its_own_fallback_can_get_an_error_from_each_call(calls, on_demand):
    calls.cut(remove_the_pack, on_demand=on_demand)
    run = calls.run("gfx1100", AMDGPU_PACKS_RETURN_ERRORS="1")
    assert statuses(run) == dict.fromkeys(calls.names, INVALID_DEVICE_FUNCTION)
    assert run.dispatches == []
    assert run.stderr.count("amdgpu-packs: ") == 1


def test_format_1_is_watched_in_the_calls_that_it_makes_through_the_loader(calls):
    root = calls.fresh_copy()
    sample.cut_in_format_1(root, NAME)
    assert calls.run("gfx1100", skip=CRASH_WHEN_FAT).dispatches == calls.fat.dispatches

    remove_the_pack(root)
    renamed = re.findall(r"amdgpu_packs_(\w+)", (root / NAME).read_text("latin-1"))
    names = [name for name in calls.names if name in renamed]
    assert len(names) == 13
    run = calls.run("gfx1100", "each_call_in_a_child", skip=set(calls.names) - set(names))
    assert_each_says_why(run, names, "install libfoo0-gfx11")


_DECLARATION = re.compile(r"(?:hipError_t|char\s*\*)\s+(hip\w+)\s*\(([^;{]*)\)\s*;")
_KERNEL_OR_SYMBOL = re.compile(
    r"const\s+void\s*\*\s*(f|fPtr|func\w*|hostFunction|kernel\w*|symbol\w*)\b"
    r"|\b(hipLaunchParams|const\s+hipKernelNodeParams|hipGraphNodeParams)\b"
    r"|const\s+char\s*\*\s*symbol\b"
)


def test_every_function_that_takes_a_kernel_or_a_symbol_is_watched_and_tried(calls):
    headers = calls.chroot.output("cat /usr/include/hip/*.h /usr/include/hip/amd_detail/*_api.h")
    declared = _DECLARATION.findall(re.sub(r"/\*.*?\*/|//[^\n]*", "", headers, flags=re.DOTALL))
    takers = {name for name, parameters in declared if _KERNEL_OR_SYMBOL.search(parameters)}
    assert len(takers) >= 30
    assert takers - set(interface.REDIRECTION.names) == set()

    library = f"$(realpath /{LIB}/libamdhip64.so)"
    exported = set(re.findall(r" T (\w+)", calls.chroot.output(f"nm -D {library}")))
    assert interface.unwatched(exported) == []
    assert (takers | set(interface.WATCHED)) & exported <= set(calls.names)
