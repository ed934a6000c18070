"""Build the stand-in and the `call` driver, once for each version of their sources."""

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


def processor_table():
    """The map's ISAs and generic targets, as the rows of the stand-in's PROCESSORS."""
    gpus = archmap.load()
    rows = []
    for processor in (*gpus.isas.values(), *gpus.generics.values()):
        sramecc, xnack = (str(name in processor.features).lower() for name in archmap.FEATURES)
        generic = getattr(processor, "generic", None) or ""
        rows.append(f'{{"{processor.name}", {processor.mach}, {sramecc}, {xnack}, "{generic}"}},\n')
    return "".join(rows)


def _sources():
    sources = {"processors.inc": processor_table().encode()}
    for path in (HERE / "Makefile", HERE / "call.c", *sorted(HERE.glob("hsa/*"))):
        sources[str(path.relative_to(HERE))] = path.read_bytes()
    return sources


@functools.cache
def built():
    """The cached directory that holds LIBRARY and DRIVER."""
    sources = _sources()

    def make(directory):
        # The newest headers name all that any HIP asks for, and what trixie builds runs everywhere.
        headers = unpacked_package("experimental", "libhsa-runtime-dev") / "usr/include"
        with Chroot("trixie", "build") as builder:
            shutil.copytree(headers, builder.shared / "include", symlinks=True)
            for name, content in sources.items():
                (builder.shared / name).parent.mkdir(exist_ok=True)
                (builder.shared / name).write_bytes(content)
            builder.run("make")
            for name in LIBRARY, DRIVER:
                shutil.copy(builder.shared / name, directory)

    digest = hashlib.sha256(repr(sources).encode()).hexdigest()[:12]
    return cached(f"pretend-gpu/{digest}", make)
