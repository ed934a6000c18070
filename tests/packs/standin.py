"""A small tree like rocBLAS's, with a library that opens its files in the same way."""

import shutil
import subprocess
from pathlib import Path

from tests.formats.samples import bundle, code_object, compressed
from tests.loader.build import loader
from tests.support.needs import need_tools

LIB = "usr/lib/x86_64-linux-gnu"
LIBRARY = f"{LIB}/librocblas.so.4"
KERNELS = f"{LIB}/rocblas/4.4/library"
SOURCES = Path(__file__).parent / "tensile"


def index(name):
    """A MessagePack map with one long text."""
    text = (name.encode() * 9000)[:9000]
    return b"\x81\xa1k\xda" + len(text).to_bytes(2, "big") + text


def repetitive(target, salt=0):
    code = code_object(target, 30_000, salt=salt)
    return code[:64] + (code[64:164] * 250) + code[25_064:]


# By name, what the library must get when it opens the file.
CONTENTS = {"TensileLibrary_Type_SS_fallback.dat": index("shared")}
for _isa in ("gfx1030", "gfx1100"):
    CONTENTS[f"TensileLibrary_lazy_{_isa}.dat"] = index(_isa)
    CONTENTS[f"TensileLibrary_Type_SS_{_isa}.dat"] = index(f"SS{_isa}")
    CONTENTS[f"TensileLibrary_Type_SS_{_isa}.co"] = repetitive(_isa)
    CONTENTS[f"Kernels.so-000-{_isa}.hsaco"] = repetitive(_isa, salt=1)
CONTENTS["Kernels.so-000-gfx90a-xnack-.hsaco"] = repetitive("gfx90a:xnack-")
CONTENTS["extop_gfx1100.co"] = code_object("gfx1100")
# As shipped, one is in a compressed bundle, and one is of a kind that stays plain.
SHIPPED = {
    **CONTENTS,
    "extop_gfx1100.co": compressed(bundle(["gfx1100"])),
    "hipblasltExtOpLibrary.dat": index("plain"),
}


class StandIn:
    def __init__(self, directory):
        need_tools("g++")
        self.directory = directory
        library = f"g++ -O1 -shared -fPIC {SOURCES}/reader.cpp libamdhip64.so.6"
        script = f"""
            gcc -shared -fPIC {SOURCES}/hip.c -Wl,-soname,libamdhip64.so.6 -o libamdhip64.so.6
            {library} -Wl,-soname,librocblas.so.4 -o known.so
            {library} -Wl,-soname,librocblas.so.4 -DOPENS_ANOTHER_WAY -o unknown.so
            gcc {SOURCES}/main.c known.so -Wl,-rpath-link,. -o read
        """
        subprocess.run(["sh", "-ec", script], cwd=directory, check=True)

    def tree(self, root, library="known.so"):
        for name, data in SHIPPED.items():
            (root / KERNELS).mkdir(parents=True, exist_ok=True)
            (root / KERNELS / name).write_bytes(data)
        shutil.copy(self.directory / library, root / LIBRARY)
        return root

    def read(self, root, name, how="ifstream"):
        """Have the tree's library open one of its files."""
        search = f"{root / LIB}:{self.directory}:{loader().parent}"
        return subprocess.run(
            [self.directory / "read", how, root / KERNELS / name],
            env={"LD_LIBRARY_PATH": search}, capture_output=True, check=False,
        )  # fmt: skip
