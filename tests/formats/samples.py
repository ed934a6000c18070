"""Small inputs, written from the formats' descriptions and without debgen's own writers.

The libraries are linked by the host's real toolchain around made-up code objects, which is far
quicker than hipcc. test_hipcc.py and test_runtime.py use the real compiler and runtime.
"""

import base64
import functools
import hashlib
import io
import random
import struct
import subprocess
import tarfile
import zipfile
import zlib

import zstandard

from debgen.formats.scan import read_path
from debgen.formats.target_id import Target
from debgen.gpus import archmap
from tests.support.needs import need_tools

MAP = archmap.load()
HOST = "host-x86_64-unknown-linux-gnu-"
FAT = ("gfx900", "gfx906", "gfx90a:xnack+", "gfx90a:xnack-", "gfx1010", "gfx1030", "gfx1100")


@functools.cache
def code_object(target, size=20000, debug=0, salt=0):
    """An AMDGPU ELF file of `size` bytes, which differs for each target and salt."""
    parsed = Target.parse(target)
    known = MAP.isas.get(parsed.processor) or MAP.generics[parsed.processor]
    flags = known.mach
    for feature, shift in (("xnack", 8), ("sramecc", 10)):
        if feature in known.features:
            flags |= {None: 1, False: 2, True: 3}[dict(parsed.features).get(feature)] << shift
    names = b"\0.text\0.debug_info\0.symtab\0.shstrtab\0.strtab\0"
    table = size - 6 * 64
    text = table - 64 - debug - len(names)
    rows = [(0, 0, 0, 0), (1, 1, 64, text), (7, 1, 64 + text, debug), (19, 2, 64, 0)]
    rows += [(27, 3, table - len(names), len(names)), (37, 3, table - len(names), 1)]
    return b"".join(
        [
            b"\x7fELF\x02\x01\x01\x40\x02".ljust(16, b"\0"),
            struct.pack("<HHIQQQIHHHHHH", 3, 224, 1, 0, 0, table, flags, 64, 56, 0, 64, 6, 4),
            random.Random(f"{target}{salt}").randbytes(text + debug),
            names,
            *(struct.pack("<IIQQQQIIQQ", n, t, 0, 0, at, s, 0, 0, 1, 0) for n, t, at, s in rows),
        ]
    )


def raw_bundle(entries, align=4096):
    """From pairs of ID and contents."""
    position = 32 + sum(24 + len(name) for name, _ in entries)
    table, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for name, data in entries:
        padding = -position % align
        table += struct.pack("<QQQ", position + padding, len(data), len(name)) + name.encode()
        body += bytes(padding) + data
        position += padding + len(data)
    return table + body


def bundle(targets=FAT, align=4096, **options):
    codes = [(f"hipv4-amdgcn-amd-amdhsa--{t}", code_object(t, **options)) for t in targets]
    return raw_bundle([(HOST, b""), *codes], align)


def compressed(plain, version=2, method="zstd"):
    data = zstandard.compress(plain) if method == "zstd" else zlib.compress(plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(data), len(plain)),
        3: struct.pack("<QQ", 32 + len(data), len(plain)),
    }[version]
    start = b"CCOB" + struct.pack("<HH", version, method == "zstd")
    return start + sizes + hashlib.md5(plain).digest()[:8] + data


_HOST_CODE = r"""
#include <stdio.h>
struct Wrapper { unsigned magic, version; const unsigned char *bundle; void *unused; };
extern "C" __attribute__((visibility("hidden"))) Wrapper wrappers[], wrappers_end[];
static const char *volatile greeting = "read-only data";
__attribute__((noinline)) static void thrower() { throw 42; }

// Prints what the loader made of this file: data, unwinding, and where each wrapper leads.
extern "C" int show() {
    try { thrower(); } catch (int number) { printf("%s %d\n", greeting, number); }
    for (Wrapper *w = wrappers; w != wrappers_end; w++) {
        if (w->bundle[0] == 'C') { printf("%.4s\n", w->bundle); continue; }
        const unsigned long *row = (const unsigned long *)(w->bundle + 32);
        for (unsigned long n = row[-1]; n--;) {
            unsigned long sum = 0;
            for (unsigned long i = 0; i < row[1]; i++) sum = sum * 31 + w->bundle[row[0] + i];
            printf("%.*s %lx\n", (int)row[2], (const char *)(row + 3), sum);
            row = (const unsigned long *)((const char *)(row + 3) + row[2]);
        }
    }
    return 0;
}
extern "C" __attribute__((weak)) int main() { return show(); }
"""


class Linker:
    """Links HIP-shaped libraries and programs in `directory`."""

    def __init__(self, directory):
        need_tools("g++")
        self.directory = directory
        self.count = 0
        (directory / "host.cpp").write_text(_HOST_CODE)
        (directory / "load.c").write_text(
            "#include <dlfcn.h>\n#include <stdio.h>\n"
            "int main(int n, char **v) { void *h = dlopen(v[1], RTLD_NOW);\n"
            '  return h ? ((int (*)(void))dlsym(h, "show"))() : (puts(dlerror()), 1); }\n'
        )
        self._run("g++", "-fPIC", "-O1", "-c", "host.cpp")
        self._run("gcc", "load.c", "-o", "load", "-ldl")

    def _run(self, *command):
        subprocess.run(command, cwd=self.directory, check=True)

    def link(self, bundles, flags="-shared", align=4096, extra="", magic=0x48495046):
        """`extra` is more assembly, which may name bundle0, bundle1 and so on."""
        self.count += 1
        lines = ['.section .note.GNU-stack,"",@progbits', '.section .hip_fatbin,"a",@progbits']
        for number, data in enumerate(bundles):
            (self.directory / f"{number}.bin").write_bytes(data)
            lines += [f".balign {align}", f'bundle{number}: .incbin "{number}.bin"', ".byte 0"]
        lines += ['.section .hipFatBinSegment,"aw",@progbits', ".balign 8"]
        lines += [".globl wrappers, wrappers_end", ".hidden wrappers, wrappers_end", "wrappers:"]
        lines += [f".long {magic}, 1\n.quad bundle{n}, 0" for n in range(len(bundles))]
        (self.directory / "gpu.s").write_text("\n".join([*lines, "wrappers_end:", extra, ""]))
        path = self.directory / f"lib{self.count}.so"
        self._run("g++", "host.o", "gpu.s", "-o", path, *flags.split())
        return path

    def show(self, path, program=False):
        command = [path] if program else [self.directory / "load", path]
        return subprocess.check_output(command, text=True).splitlines()


def targets_in(path):
    """The targets of each bundle of a file."""
    (member,) = read_path(path, MAP).members
    return [[str(target) for target in found.targets] for found in member.bundles]


def tar(files):
    """From path to bytes, to ("symlink" or "hardlink", target), or to None for a directory."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, data in files.items():
            header = tarfile.TarInfo(f"./{path}")
            header.mtime, header.uname, header.gname = 1700000000, "root", "root"
            if data is None:
                header.type, header.mode = tarfile.DIRTYPE, 0o755
            elif isinstance(data, tuple):
                header.type = tarfile.SYMTYPE if data[0] == "symlink" else tarfile.LNKTYPE
                header.linkname = data[1]
            else:
                header.size = len(data)
            archive.addfile(header, io.BytesIO(data) if header.size else None)
    return buffer.getvalue()


def ar(members):
    return b"!<arch>\n" + b"".join(
        f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode()
        + data
        + b"\n" * (len(data) % 2)
        for name, data in members
    )


CONTROL = (
    "Package: libfoo0\nVersion: 1:2.0-3\nArchitecture: amd64\nMaintainer: Zoë <z@example.org>\n"
    "Description: a library\n Its long description.\n"
)


def deb(files, fields="", control_files=None, suffix="", compress=lambda data: data):
    parents = {path[:at]: None for path in files for at, c in enumerate(path) if c == "/"}
    control = tar({"control": (CONTROL + fields).encode(), **(control_files or {})})
    data = compress(tar({"": None, **parents, **files}))
    return ar([("debian-binary", b"2.0\n"), ("control.tar", control), (f"data.tar{suffix}", data)])


def record_hash(data):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def wheel(files):
    files = {
        **files,
        "foo-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: foo\nVersion: 1\n",
        "foo-1.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
    }
    rows = [f'"{path}",{record_hash(data)},{len(data)}\r\n' for path, data in files.items()]
    files["foo-1.dist-info/RECORD"] = ("".join(rows) + "foo-1.dist-info/RECORD,,\r\n").encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in files.items():
            header = zipfile.ZipInfo(path, (2024, 1, 2, 3, 4, 6))
            header.external_attr = (0o100755 if ".so" in path else 0o100644) << 16
            archive.writestr(header, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tensile(directory):
    """Data files, named as rocBLAS names them."""
    files = {f"{directory}/TensileLibrary_Type_SS_fallback.dat": b"shared"}
    for target in FAT:
        name = target.replace(":", "-")
        files[f"{directory}/Kernels.so-000-{name}.hsaco"] = code_object(target, 2000)
        files[f"{directory}/TensileLibrary_lazy_{target.partition(':')[0]}.dat"] = b"x" * 100
    return files
