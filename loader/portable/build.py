"""Build the portable loader: `python3 build.py DIRECTORY`. It needs $CC, readelf and libzstd.a.

A slimmed wheel carries this build to machines that have neither debgen nor libzstd, and whose C
library may be as old as manylinux2014's. The linker would bind each call to the newest version
that this machine has. So the library is linked twice: first to learn what it calls, and then
against stand-ins for the C library that offer only the old versions of those calls.

The result is DIRECTORY/TRIPLET/, with the library under two names:

    libamdgpu-packs.so.1        for a package of the loader
    libamdgpu-packs-HASH.so     for wheels, where one build must never be taken for another
"""

import hashlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

OLDEST_GLIBC = (2, 17)
SONAME = "libamdgpu-packs.so.1"

_HERE = Path(__file__).resolve().parent
_CC = shlex.split(os.environ.get("CC", "cc"))
_COMPILE = (
    "-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-fvisibility=hidden", "-ffunction-sections",
    "-fstack-protector-strong", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2",
)  # fmt: skip
_LINK = (
    "-shared", "-s", "-Wl,-z,nodelete,-z,relro,-z,now,-z,defs,--gc-sections",
    f"-Wl,--version-script={_HERE.parent / 'exports.map'}",
)  # fmt: skip
# In readelf's table of symbols: the section's number or UND, then NAME@GLIBC_2.14.
_SYMBOL = re.compile(r" (\w+) (\w+)@@?GLIBC_([\d.]+)")


class Symbol(NamedTuple):
    name: str
    version: tuple[int, ...]
    library: str


def build(directory: Path) -> Path:
    """Gives the directory that it made for this compiler's architecture."""
    processor = _output(*_CC, "-dumpmachine").partition("-")[0]
    result = directory / f"{processor}-linux-gnu"
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        sources = [*sorted(_HERE.parent.glob("*.c")), _HERE / "newer_calls.c"]
        _output(*_CC, *_COMPILE, "-r", "-nostdlib", *sources, "-o", work / "loader.o")
        link: list[str | Path] = [*_CC, *_LINK, work / "loader.o", "-l:libzstd.a"]
        _output(*link, "-ldl", "-lpthread", "-o", work / "trial.so")
        stand_ins = _stand_ins(_old_versions(work / "trial.so"), work)
        link += ["-nodefaultlibs", "-lc_nonshared", "-lgcc", *stand_ins]

        result.mkdir(parents=True)
        _output(*link, f"-Wl,-soname,{SONAME}", "-o", result / SONAME)
        digest = hashlib.sha256((result / SONAME).read_bytes()).hexdigest()
        name = f"libamdgpu-packs-{digest[:12]}.so"
        _output(*link, f"-Wl,-soname,{name}", "-o", result / name)
    return result


def _output(*command: str | Path) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, text=True, env=environment).strip()


def _symbols(path: Path, *, defined: bool) -> list[Symbol]:
    found = []
    for section, name, version in _SYMBOL.findall(_output("readelf", "-W", "--dyn-syms", path)):
        if (section != "UND") == defined:
            found.append(Symbol(name, tuple(map(int, version.split("."))), path.name))
    return found


def _old_versions(trial: Path) -> list[Symbol]:
    """For each of its imports, the version that the oldest C library would give it."""
    offered = []
    for library in re.findall(r"Shared library: \[(.+)\]", _output("readelf", "-d", trial)):
        offered += _symbols(Path(_output(*_CC, f"-print-file-name={library}")), defined=True)
    chosen = []
    for wanted in _symbols(trial, defined=False):
        old = [s for s in offered if s.name == wanted.name and s.version <= OLDEST_GLIBC]
        if not old:
            raise SystemExit(f"{wanted.name} is too new; add it to {_HERE / 'newer_calls.c'}")
        chosen.append(max(old))
    return chosen


def _old_home(symbol: Symbol) -> str:
    """glibc 2.34 moved these into libc.so.6. Before 2.30, a file must name their own library."""
    if re.fullmatch(r"dl[a-z]+1?", symbol.name):
        return "libdl.so.2"
    if symbol.name.startswith(("pthread_", "__pthread_", "sem_")):
        return "libpthread.so.0"
    return symbol.library


def _stand_ins(symbols: list[Symbol], work: Path) -> list[Path]:
    """Libraries that define just these symbols, as empty functions."""
    libraries: dict[str, dict[tuple[int, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for symbol in symbols:
        libraries[_old_home(symbol)][symbol.version].append(symbol.name)
    for library, versions in libraries.items():
        source, script = "", ""
        for version, names in versions.items():
            source += "".join(f"void {name}(void) {{}}\n" for name in names)
            script += f"GLIBC_{'.'.join(map(str, version))} {{ {'; '.join(names)}; }};\n"
        (work / "stand-in.c").write_text(source)
        (work / "stand-in.map").write_text(script)
        _output(
            *_CC, "-shared", "-fPIC", "-nostdlib", "-fno-builtin", "-w", work / "stand-in.c",
            f"-Wl,-soname,{library},--version-script={work / 'stand-in.map'}", "-o", work / library,
        )  # fmt: skip
    return [work / library for library in sorted(libraries)]


if __name__ == "__main__":
    build(Path(sys.argv[1]))
