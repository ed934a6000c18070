"""Ten times the input takes about ten times the work and the memory, and not a hundred.

Work is counted in function calls, which a busy machine does not change.
"""

import cProfile
import io
import pstats
import tracemalloc

import pytest

from debgen.base import resources, textfile
from debgen.formats.scan import read_path
from debgen.gpus import archmap
from debgen.gpus.reports import read_report
from debgen.source import adopt, control, generate
from debgen.source.tree import Tree
from tests.check.support import MAP, append, check
from tests.formats import samples
from tests.support import toy
from tests.support.cli import ROOT

MOST_GROWTH = 12


def repeated(text, count):
    return "".join(text.replace("@", str(number)) for number in range(count))


def source(directory, scale):
    """At scale 1, larger than rocBLAS's packaging."""
    debian = toy.write_library(directory) / "debian"
    stanza = "\nPackage: toy@-tests\nArchitecture: any\nDepends: libtoy0\nDescription: test @\n @\n"
    append(debian / "control", repeated(stanza, 10 * scale))
    append(debian / "rules", repeated("V@ = $(CMAKE_FLAGS)\nt@:\n\techo $(V@)\n", 30 * scale))
    append(debian / "changelog", repeated("\n" + toy.changelog_entry("toy", "0.@-1"), 50 * scale))
    symbols = "libtoy.so.0 libtoy0 #MINVER#\n" + repeated(" toy_@_f 1.0\n", 1000 * scale)
    (debian / "libtoy0.symbols").write_text(symbols)
    for number in range(10 * scale):
        (debian / f"toy{number}-tests.install").write_text(f"usr/bin/test{number}\n")
    return directory


def split(directory, scale):
    tree = Tree(source(directory, scale))
    adopt.adopt(tree, adopt.Choices())
    tree.commit()
    return directory


def package(directory, scale):
    files = {
        f"usr/lib/foo/kernel{number}_{target}.hsaco": samples.code_object(target, size=2000)
        for number in range(20 * scale)
        for target in ("gfx1030", "gfx1100")
    }
    (directory / "foo.deb").write_bytes(samples.deb(files))
    return directory / "foo.deb"


def report(_directory, scale):
    return (ROOT / "tests/detect/reports/lspci-mi300x-8gpu.txt").read_text() * scale


def larger_map(directory, scale):
    with open(resources.ARCHMAP) as file:
        isas = repeated("  gfx2@:\n    kind: discrete\n    products: [Card @]\n", 1000)
        added = "".join(isas.splitlines(True)[300 : 300 + 150 * scale])
        (directory / "map").write_text(file.read().replace("\nisas:\n", f"\nisas:\n{added}"))
    return directory / "map"


JOBS = {
    "init": (source, lambda root: adopt.adopt(Tree(root), adopt.Choices())),
    "generate": (split, lambda root: generate.update(Tree(root))),
    "check a source": (split, check),
    "check a package": (package, check),
    "inspect": (package, lambda path: read_path(path, MAP)),
    "detect": (report, lambda text: read_report(MAP, text)),
    "load the map": (larger_map, archmap.load),
}


def cost(job, given):
    """The number of calls, and the most bytes held."""
    control.parse_stanzas.cache_clear()
    tracemalloc.start()
    try:
        with cProfile.Profile() as profile:
            job(given)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return pstats.Stats(profile).total_calls, peak


def in_memory(path, mode):
    with open(path, mode) as file:
        return io.BytesIO(file.read())


@pytest.mark.parametrize("name", JOBS)
def test_cost_grows_in_step_with_the_input(name, tmp_path_factory, monkeypatch):
    # A read from a real file first reserves the size limit, which would hide all other memory.
    monkeypatch.setattr(textfile, "open", in_memory, raising=False)
    make, job = JOBS[name]
    usual, large = (make(tmp_path_factory.mktemp("input"), scale) for scale in (1, 10))
    job(usual)  # Imports and compiled patterns are paid for once.
    before, after = cost(job, usual), cost(job, large)
    assert after[0] / before[0] < MOST_GROWTH
    assert after[1] / before[1] < MOST_GROWTH
