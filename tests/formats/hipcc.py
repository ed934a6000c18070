"""Tiny HIP sources, and comparisons with the toolchain's own readers."""

import re

from debgen.formats.scan import read_path

from .samples import MAP

# Without HIP's main header, which takes far longer to parse than these take to compile.
KERNEL = """
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
typedef struct ihipStream_t *hipStream_t;
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, hipStream_t);
__global__ void NAME(float *x) { *x *= 2; }
extern "C" void throw_NAME() { throw 42; }
"""
CATCHER = """
#include <cstdio>
extern "C" void throw_a();
int main() { try { throw_a(); } catch (int number) { std::printf("caught %d\\n", number); } }
"""


def write_sources(directory):
    for name in "ab":
        (directory / f"{name}.hip").write_text(KERNEL.replace("NAME", name))
    (directory / "catch.cpp").write_text(CATCHER)


def compiler(*targets):
    return "hipcc -nogpuinc -fPIC " + " ".join(f"--offload-arch={target}" for target in targets)


def assert_agrees_with_roc_obj_ls(machine, name):
    rows = re.findall(
        r"(\d+) +(\S+) .*#offset=(\d+)&size=(\d+)", machine.output(f"roc-obj-ls {name}")
    )
    (member,) = read_path(machine.shared / name, MAP).members
    assert rows and rows == [
        (str(number), entry.id, str(bundle.offset + entry.offset), str(entry.size))
        for number, bundle in enumerate(member.bundles, 1)
        for entry in bundle.entries
    ]


def assert_agrees_with_the_bundler(machine, name, clang):
    """clang-offload-bundler lists the same entries, and extracts as many bytes for each."""
    (member,) = read_path(machine.shared / name, MAP).members
    assert member.bundles
    data = (machine.shared / name).read_bytes()
    bundler = f"clang-offload-bundler-{clang} --type=o --input=one.bundle"
    for bundle in member.bundles:
        whole = data if bundle.format == "sections" else data[bundle.offset :][: bundle.size]
        (machine.shared / "one.bundle").write_bytes(whole)
        entries = bundle.device_entries
        targets = ",".join(entry.id for entry in entries)
        outputs = " ".join(f"--output={n}.out" for n in range(len(entries)))
        listed = machine.output(
            f"{bundler} --list; {bundler} --unbundle --targets={targets} {outputs}"
        )
        assert sorted(listed.split()) == sorted(entry.id for entry in bundle.entries)
        for number, entry in enumerate(entries):
            assert (machine.shared / f"{number}.out").stat().st_size == entry.size
