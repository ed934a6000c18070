"""Small trees that are laid out as rocBLAS's and hipBLASLt's are, with indexes in their format."""

import functools
import json
import os
import re
import subprocess
import sys

from tests.formats import samples
from tests.formats.samples import bundle, code_object
from tests.support.cli import ROOT, debgen

ISAS = ("gfx90a", "gfx1030", "gfx1100")
KERNELS = "rocblas/4.4.1/library"
TUNED = "TensileLibrary_Type_SS_Contraction_{}"
FALLBACK = "TensileLibrary_Type_DD_Contraction_fallback"
# What Debian's real libraries have among their strings.
STRINGS = {
    "librocblas.so.4": ("rocBLAS", f"/{KERNELS}", "/TensileLibrary_lazy_", "Kernels.so-000-"),
    "libhipblaslt.so.1": (
        "TensileLibrary_", "Kernels.so-000-", "TensileLiteLibrary_lazy_Mapping.dat",
        "hipblasltExtOpLibrary.dat", "hipblasltTransform.hsaco",
    ),
}  # fmt: skip


@functools.cache
def library(linker, soname, targets=ISAS, strings=None):
    strings = STRINGS.get(soname, ()) if strings is None else strings
    extra = "\n".join([".section .rodata", *(f'.asciz "{text}"' for text in strings)])
    bundles = [bundle(targets, size=2000)] if targets else []
    return linker.link(bundles, f"-shared -Wl,-soname,{soname}", extra=extra).read_bytes()


def packed(value):
    """As MessagePack."""
    if isinstance(value, bool):
        return b"\xc3" if value else b"\xc2"
    if isinstance(value, str):
        head = [0xA0 + len(value)] if len(value) < 32 else [0xD9, len(value)]
        return bytes(head) + value.encode()
    if isinstance(value, list):
        return bytes([0x90 + len(value)]) + b"".join(map(packed, value))
    return bytes([0x80 + len(value)]) + b"".join(packed(k) + packed(v) for k, v in value.items())


def index(parts=(), source=(), processors=()):
    """`source` says of each of its kernels whether it is a source kernel."""
    rows = [{"type": "Placeholder", "value": part} for part in parts]
    rows += [{"type": "Processor", "value": isa} for isa in processors]
    return packed({"solutions": [{"sourceKernel": s} for s in source], "library": {"rows": rows}})


def _source_code(stem, isa):
    modes = ("xnack-", "xnack+") if isa == "gfx90a" else ()
    by_mode = {f"{stem}-{mode}.hsaco": code_object(f"{isa}:{mode}", 2000) for mode in modes}
    return by_mode or {f"{stem}.hsaco": code_object(isa, 2000)}


def kernel_files(isas=ISAS):
    files = {f"{FALLBACK}.dat": index(source=[True])}
    for isa in isas:
        tuned = TUNED.format(isa)
        files[f"TensileLibrary_lazy_{isa}.dat"] = index([tuned, FALLBACK], processors=[isa])
        files[f"{tuned}.dat"] = index(source=[False, True])
        files[f"{tuned}.co"] = code_object(isa, 2000)
        for stem in (tuned, f"{FALLBACK}_{isa}", f"Kernels.so-000-{isa}"):
            files |= _source_code(stem, isa)
    return files


def below(directory, files):
    return {f"{directory}/{name}": data for name, data in files.items()}


def rocblas(linker):
    files = {"librocblas.so.4.4": library(linker, "librocblas.so.4")}
    files["librocblas.so.4"] = ("symlink", "librocblas.so.4.4")
    return files | below(KERNELS, kernel_files())


def hipblaslt(linker):
    files = kernel_files() | {f"extop_{isa}.co": code_object(isa, 2000) for isa in ISAS}
    files["TensileLiteLibrary_lazy_Mapping.dat"] = packed({"0": TUNED.format("gfx1100")})
    files["hipblasltExtOpLibrary.dat"] = packed({i: {"co_path": f"extop_{i}.co"} for i in ISAS})
    files["hipblasltTransform.hsaco"] = bundle(ISAS, size=2000)
    host = {"libhipblaslt.so.1": library(linker, "libhipblaslt.so.1", ())}
    return host | below("hipblaslt/library", files)


def write(top, files):
    """From paths to bytes, ("symlink", text), or None for a directory."""
    for name, data in files.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if data is None:
            path.mkdir(exist_ok=True)
        elif isinstance(data, tuple):
            path.symlink_to(data[1])
        else:
            path.write_bytes(data)
    return top


def as_deb(path, files, fields=""):
    path.write_bytes(samples.deb(below("usr/lib/x86_64-linux-gnu", files), fields))
    return path


def doctor(path, *arguments, status=0, env=None):
    """The JSON of one tree."""
    said = debgen("doctor", "--json", path, *arguments, status=status, env=env).stdout
    return json.loads(said)["trees"][0]


def causes(tree):
    return "\n".join(c for each in tree["libraries"] for gpu in each["gpus"] for c in gpu["causes"])


def cure(path, *arguments, env=None, prelude=""):
    """Ask, type each fix as it is printed, and ask again in that shell. Gives the fixes."""
    text = debgen("doctor", path, *arguments, status=1, env=env).stdout
    fixes = [line.partition(": ")[2] for line in text.splitlines() if line.startswith("To fix")]
    assert fixes, text
    function = f'debgen() {{ "{sys.executable}" -m debgen "$@"; }}'
    script = "\n".join([function, prelude, *fixes, "env -0"])
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    shell = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, check=False)
    assert shell.returncode == 0, (script, shell.stderr)
    after = re.findall(
        r"[\0\n]((?:HSA|ROC|HIP|AMDGPU|LD_LIBRARY)\w+)=([^\0]*)", f"\0{shell.stdout.decode()}"
    )
    debgen("doctor", path, *arguments, env=dict(after))
    return fixes
