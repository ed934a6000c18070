"""Build the stand-in, the `call` program and the emulator, once for each version of them."""

import functools
import hashlib
import shutil
from pathlib import Path

from debgen.gpus import archmap
from tests.support.archive import unpacked_package
from tests.support.cache import cached
from tests.support.chroot import Chroot

HERE = Path(__file__).parent
LIBRARY = "libhsa-runtime64.so.1"
DRIVER = "call"
EMULATOR = "libemulated-gpu.so"
WORKLOADS = "libworkloads.so"


def processor_table():
    """The map's ISAs and generic targets, as the rows of the stand-in's PROCESSORS."""
    gpus = archmap.load()
    rows = []
    for processor in (*gpus.isas.values(), *gpus.generics.values()):
        sramecc, xnack = (str(name in processor.features).lower() for name in archmap.FEATURES)
        generic = getattr(processor, "generic", None) or ""
        rows.append(f'{{"{processor.name}", {processor.mach}, {sramecc}, {xnack}, "{generic}"}},\n')
    return "".join(rows)


def _compile(name, sources, products):
    """The cached directory with the `products` that make builds from {relative path: bytes}."""

    def make(directory):
        # The newest headers name all that any HIP asks for, and what trixie builds runs everywhere.
        headers = unpacked_package("experimental", "libhsa-runtime-dev") / "usr/include"
        with Chroot("trixie", "build") as builder:
            shutil.copytree(headers, builder.shared / "include", symlinks=True)
            for path, content in sources.items():
                (builder.shared / path).parent.mkdir(exist_ok=True)
                (builder.shared / path).write_bytes(content)
            builder.run("make --jobs=2")
            for product in products:
                shutil.copy(builder.shared / product, directory)

    digest = hashlib.sha256(repr(sources).encode()).hexdigest()[:12]
    return cached(f"{name}/{digest}", make)


def _read(directory, *patterns):
    paths = [path for pattern in patterns for path in sorted(directory.glob(pattern))]
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


@functools.cache
def built():
    """The cached directory that holds LIBRARY, DRIVER and `offer`."""
    sources = _read(HERE, "Makefile", "*.c", "hsa/*")
    sources["processors.inc"] = processor_table().encode()
    return _compile("pretend-gpu", sources, (LIBRARY, DRIVER, "offer"))


@functools.cache
def built_emulator():
    """The cached directory that holds EMULATOR and WORKLOADS."""
    patterns = ("Makefile", "driver/*", "interpreter/*", "workloads/*")
    sources = _read(HERE.with_name("emulated_gpu"), *patterns)
    return _compile("emulated-gpu", sources, (EMULATOR, WORKLOADS))
