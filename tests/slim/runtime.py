"""Ask the real HIP runtime which code it takes from a library, before and after a slim."""

import shutil
import zlib
from pathlib import Path

from debgen.formats import elf
from debgen.formats.region import Region, open_region
from debgen.formats.scan import read_path
from tests.formats import hipcc
from tests.formats.samples import MAP
from tests.pretend_gpu import PretendGpus

_LAUNCHER = """
extern "C" int launch_NAME() {
    float *x = 0;
    void *arguments[] = {&x};
    return hipLaunchKernel((const void *)NAME, {1, 1, 1}, {1, 1, 1}, arguments, 0, 0);
}
"""
_LAUNCH_ALL = """
extern "C" __attribute__((weak)) int launch_b();
extern "C" int launch() { return launch_a() | (launch_b ? launch_b() : 0); }
"""


def write_sources(directory):
    """hipcc's sample sources, where launch() launches the kernel of each one that is linked."""
    hipcc.write_sources(directory)
    for name, more in (("a", _LAUNCH_ALL), ("b", "")):
        with open(directory / f"{name}.hip", "a") as file:
            file.write(_LAUNCHER.replace("NAME", name) + more)


def compare(machine, fat, slims, kept, dropped, workload="launch", env=None):
    """The slim ones load and dispatch the fat one's code on `kept`, and nothing on `dropped`.

    Gives the fat one's run on the kept GPUs.
    """
    gpus = PretendGpus(machine, *kept)
    before = gpus.call(workload, fat, env=env)
    assert set(before.isas_by_agent) == set(range(len(kept)))
    for slim in slims:
        after = gpus.call(workload, slim, env=env)
        assert (after.loads, after.dispatches) == (before.loads, before.dispatches), slim
    for gpu in dropped:
        gpus = PretendGpus(machine, gpu)
        assert gpus.call(workload, fat, env=env).dispatches
        assert not gpus.call(workload, slims[0], env=env, check=False).dispatches
    return before


class Probe:
    """probe.c, for the runtimes that cannot have pretend GPUs: bookworm's, and that of arm64.

    It stops short of a dispatch, where the runtime picks each bundle's code object.
    """

    def __init__(self, machine, compiler="gcc", emulator=""):
        shutil.copy(Path(__file__).with_name("probe.c"), machine.shared)
        machine.run(f"{compiler} -O2 -Wall -Werror -rdynamic probe.c -o /probe")
        self._machine = machine
        self._command = f"{emulator} /probe libamdhip64.so.5 libamd_comgr.so.2"

    def look_up(self, library, gpus):
        """From bundle number and GPU to the size and hash of the code, or to None."""
        output = self._machine.output(f"{self._command} {library} {' '.join(gpus)}")
        rows = (line.split() for line in output.splitlines())
        return {(int(n), gpu): (size, hash) if int(size) else None for n, gpu, size, hash in rows}

    def compare(self, fat, slims, kept, dropped, bundles):
        """The slim ones give the fat one's code for `kept`, and none for `dropped`."""
        before = self.look_up(fat, kept + dropped)
        assert len(before) == bundles * len(kept + dropped) and all(before.values())
        expected = {key: code if key[1] in kept else None for key, code in before.items()}
        for slim in slims:
            assert self.look_up(slim, kept + dropped) == expected, slim


def ideal_size(fat, isas):
    """Host code plus the code for these ISAs, with no padding."""
    (member,) = read_path(fat, MAP).members
    entries = [entry for bundle in member.bundles for entry in bundle.device_entries]
    kept = sum(entry.size for entry in entries if entry.target.processor in isas)
    return member.size - sum(bundle.size for bundle in member.bundles) + kept


def kernels_by_checksum(fat, isa):
    """The names of the kernels in each code object for this ISA."""
    (member,) = read_path(fat, MAP).members
    kernels = {}
    with open_region(fat) as region:
        for bundle in member.bundles:
            (entry,) = (one for one in bundle.device_entries if one.target.processor == isa)
            code = region.read(bundle.offset + entry.offset, entry.size)
            file = elf.Elf(Region.of(code))
            table = file.first(elf.SHT_DYNSYM)
            strings = file.strings(table.link)
            names = (strings.at(symbol.name_offset) for symbol in file.symbols(table))
            kernels[zlib.crc32(code)] = {name for name in names if name.endswith(".kd")}
    return kernels
