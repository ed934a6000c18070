"""make demo: split hipdemo into packs, build it with hipcc, and compute on two emulated GPUs."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.addon import support
from tests.addon.example import unsplit_source
from tests.pretend_gpu import PretendGpus
from tests.setup.auto import auto_deb
from tests.support import toy
from tests.support.cli import ROOT, debgen
from tests.support.sysfs import write_sysfs

GPUS = {"Radeon RX 6800 XT": "gfx1030", "Radeon RX 7900 XT": "gfx1100"}

# One process that prints the sum of the squares of 1 to COUNT, from each GPU in turn.
COUNT = 300
PROGRAM = f"""
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p, sizeof

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
hip, library = CDLL("libamdhip64.so.5"), CDLL("libhipdemo.so.0")

def to_gpu(data):
    buffer, size = c_void_p(), c_size_t(sizeof(data))
    assert hip.hipMalloc(byref(buffer), size) == 0
    assert hip.hipMemcpy(buffer, byref(data), size, HOST_TO_DEVICE) == 0
    return buffer

for device in 0, 1:
    assert hip.hipSetDevice(device) == 0
    total = c_float(0)
    vector, result = to_gpu((c_float * {COUNT})(*range(1, {COUNT} + 1))), to_gpu(total)
    assert library.hipdemo_dot({COUNT}, vector, vector, result) == 0
    assert hip.hipMemcpy(byref(total), result, c_size_t(sizeof(total)), DEVICE_TO_HOST) == 0
    print(total.value)
"""


def show(command, result):
    print(f"\n$ {command}\n{result.stdout}{result.stderr or ''}", end="", flush=True)


def why_no_chroot():
    if os.geteuid() != 0:
        return "a chroot needs root"
    if not shutil.which("mmdebstrap"):
        return "mmdebstrap is not installed"
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        return "this machine does not allow mount namespaces"
    return None


def show_lines(command, log, pattern):
    print(f"\n$ {command}", *re.findall(pattern, log, re.MULTILINE), sep="\n", flush=True)


def build(machine, tree):
    log = toy.build(machine, tree).stdout
    show_lines("dpkg-buildpackage -b", log, "^dh_debgen: .*")
    for deb in sorted(tree.parent.glob("*.deb")):
        isas = machine.output(f"dpkg-deb -f {deb.name} X-ROCm-GPU-Architecture")
        print(f"  {deb.name:42} {isas}".rstrip())


def install_by_hardware(machine):
    (first, first_isa), (second, second_isa) = GPUS.items()
    shutil.copy(auto_deb(), machine.shared)
    support.offer(machine)
    # Only the local packages are to be upgraded.
    machine.run("rm /etc/apt/sources.list")

    print(f"\nThis machine has a {first}, so the metapackage brings only its group.")
    write_sysfs(machine.sysfs, first_isa)
    for package in "amdgpu-auto", "libhipdemo0":
        log = machine.run(f"apt -y install {package}").stdout
        show_lines(f"apt install {package}", log, "^Setting up .*")
    assert "libhipdemo0-gfx10" in log and "libhipdemo0-gfx11" not in log, log

    print(f"\nNow a {second} is added.")
    write_sysfs(machine.sysfs, first_isa, second_isa)
    log = machine.run("apt update && apt -y upgrade").stdout
    show_lines("apt update && apt upgrade", log, "^Setting up .*")


def compute(machine):
    print(f"\nOne process now has hipdemo_dot() add up the squares of 1 to {COUNT}, on each GPU.")
    print("Debian's own HIP and ROCr load the code from the packs. The GPUs are emulated.")
    results = PretendGpus(machine, *GPUS.values()).emulate(shlex.join(["python3", "-c", PROGRAM]))
    assert [execution.gpu for execution in results.executions] == [0, 1], results.executions
    expected = sum(number * number for number in range(1, COUNT + 1))
    for (name, isa), line in zip(GPUS.items(), results.stdout.splitlines(), strict=True):
        assert float(line) == expected, f"{name} says {line}, and the CPU {expected}"
        print(f"  {name} ({isa}): {float(line):,.0f}, which is right")


def keep_files(scratch):
    kept = ROOT / "build/demo"
    shutil.rmtree(kept, ignore_errors=True)
    shutil.copytree(scratch, kept, symlinks=True, ignore=shutil.ignore_patterns("obj-*"))
    if os.geteuid() == 0:
        subprocess.run(["chown", "-hR", f"--reference={ROOT}", kept.parent], check=True)
    print("\nThe source and whatever was built from it are in build/demo.")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        tree = unsplit_source(Path(scratch))
        print("hipdemo starts as an ordinary source package with one library.")
        show("debgen init", debgen("init", tree))
        for gpu in GPUS:
            command = ("detect", "--quiet", "--gpu", gpu, "libhipdemo0")
            show(shlex.join(["debgen", *command]), debgen(*command))
        if reason := why_no_chroot():
            keep_files(scratch)
            print(f"\nLeft out: the build with hipcc and the computation, because {reason}.")
            return
        print("\nBuilding in a trixie chroot. The first run downloads hipcc ...", flush=True)
        with support.builder("trixie", scratch) as machine:
            build(machine, tree)
            keep_files(scratch)
            install_by_hardware(machine)
            command = "ls /usr/lib/*/amdgpu-packs/libhipdemo.so.0.1"
            show(command, machine.run(command))
            compute(machine)


if __name__ == "__main__":
    main()
