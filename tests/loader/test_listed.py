"""The checks that the map records for its libraries, repeated on Debian's builds of them."""

import re
from typing import NamedTuple

import pytest

from debgen.formats import elf
from debgen.formats.elf import Elf
from debgen.formats.region import open_region
from debgen.packs import interface
from debgen.packs.cut import imports
from tests.support.archive import unpacked_package

from .sample import MAP

pytestmark = pytest.mark.long

# Each package, and the one that has its headers.
PACKAGES = {
    "trixie": {
        "librocrand1": "librocrand-dev", "librocsparse0": "librocsparse-dev",
        "librocblas0": "librocblas-dev", "librocsolver0": "librocsolver-dev",
    },
    "sid": {
        "librocrand1": "librocrand-dev", "librocsparse1": "librocsparse-dev",
        "librocblas4": "librocblas-dev", "librocsolver0": "librocsolver-dev",
        "libggml0-backend-hip": "libggml-dev", "librccl1": "librccl-dev",
        "libmagma2-rocm": "libmagma-rocm-dev", "libmagma-sparse2-rocm": "libmagma-rocm-dev",
    },
    "experimental": {
        "librocrand1": "librocrand-dev", "librocsparse1": "librocsparse-dev",
        "librocblas5": "librocblas-dev",
    },
}  # fmt: skip
# No function of these takes a kernel, but for those of HIP that the loader watches.
HARMLESS = re.compile(
    r"(ld-linux|lib(amdhip64|c|m|stdc\+\+|gcc_s|gfortran|quadmath|fmt|openblas|roctx64|rocm_smi64"
    r"|rocblas|rocsparse|hipblas|hipsparse|magma|ggml-base)\.so)"
)


class Facts(NamedTuple):
    name: str
    needed: tuple[str, ...]
    imported: set[str]
    kernels: set[str]  # those that it exports
    refusals: list[str]


def facts_of(suite, package):
    files = unpacked_package(suite, package).rglob("lib*.so*")
    (path,) = (file for file in files if not file.is_symlink())
    with open_region(path) as region:
        file = Elf(region)
        facts, table = file.facts(), file.first(elf.SHT_DYNSYM)
        strings, kernels = file.strings(table.link), set()
        for symbol in file.symbols(table):
            name = strings.at(symbol.name_offset)
            # A kernel's handle is one relocated pointer. C++ has other such objects, named _ZT*.
            is_handle = symbol.size == 8 and file.names[symbol.section] == ".data.rel.ro"
            if is_handle and not name.startswith("_ZT"):
                kernels.add(name)
        name = facts.soname or path.name
        _, refusals = interface.allowances(file, MAP.library(name), None, None)
        return Facts(name, facts.needed, set(imports.imported(file).values()), kernels, refusals)


@pytest.mark.parametrize("suite", PACKAGES)
def test_no_kernel_leaves_a_listed_library(suite):
    libraries = {package: facts_of(suite, package) for package in PACKAGES[suite]}
    imported = set().union(*(library.imported for library in libraries.values()))
    for package, library in libraries.items():
        listed = MAP.library(library.name)
        assert (listed.on_demand, library.refusals) == (True, []), package
        assert [name for name in library.needed if not HARMLESS.match(name)] == []
        assert not library.kernels & imported
        if not listed.private_kernels:
            assert not library.kernels
            continue
        headers = list(unpacked_package(suite, PACKAGES[suite][package]).rglob("*.h*"))
        assert headers
        for header in headers:
            # trixie's rocSPARSE has a macro for its own static kernels there.
            lines = [line for line in header.read_bytes().splitlines() if b"#define" not in line]
            assert not any(b"__global__" in line for line in lines), header


def test_every_listed_library_is_checked():
    checked = {facts_of(suite, package).name for suite in PACKAGES for package in PACKAGES[suite]}
    assert checked == set(MAP.libraries)
