"""Seeded: every run tries the same cases. `python -m tests.formats.fuzz` tries new ones."""

import random
from collections import Counter

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from debgen.formats.scan import read_path
from debgen.formats.target_id import Target
from debgen.machine.slim.choice import Request

from . import fuzz
from .samples import MAP, bundle, compressed, deb

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    max_examples=60,
)
TARGETS = [*MAP.isas, *MAP.generics, "gfx90a:xnack+", "gfx90a:xnack-", "gfx906:sramecc-:xnack-"]
target_lists = st.lists(st.sampled_from(TARGETS), min_size=1, max_size=12, unique=True)
bundles = st.tuples(
    target_lists,
    st.sampled_from([1, 8, 4096]),
    st.integers(500, 9000),
    st.none() | st.tuples(st.integers(1, 3), st.sampled_from(["zlib", "zstd"])),
)


def written(directory, specifications):
    data = b""
    for targets, align, size, packing in specifications:
        plain = bundle(targets, align, size=size)
        data += bytes(-len(data) % align) + (compressed(plain, *packing) if packing else plain)
    (directory / "in.co").write_bytes(data)
    return directory / "in.co"


@seeded
@given(st.lists(bundles, min_size=1, max_size=4))
def test_what_was_bundled_is_found(tmp_path_factory, specifications):
    path = written(tmp_path_factory.getbasetemp(), specifications)
    found = read_path(path, MAP).members[0].bundles
    assert [
        [(str(e.target), str(e.code.target), e.size) for e in b.device_entries] for b in found
    ] == [[(target, target, size) for target in targets] for targets, _, size, _ in specifications]


@settings(seeded, max_examples=300)
@given(target_lists, st.sampled_from(list(MAP.isas)))
def test_no_runtime_finds_worse_code_after_a_slim(targets, isa):
    codes = [Target.parse(target) for target in targets]
    kept = Request(MAP, (Target(isa),)).keep(codes)
    for suite in (None, *MAP.suites.values()):
        for features in ((), *(((f, on),) for f in MAP.isas[isa].features for on in (False, True))):
            gpu = Target(isa, features)
            for override in (False, True):
                before = MAP.best_fit(codes, gpu, suite, override=override)
                assert MAP.best_fit(kept, gpu, suite, override=override) == before


def test_control_files_that_the_fuzzer_found(tmp_path):
    files = {"a.co": bundle()}
    assert fuzz.exercise(deb(files, "Description:\n"), tmp_path) == 2
    # Some versions of python-debian take a form feed for the end of a line, and refuse it.
    assert fuzz.exercise(deb(files, "Homepage: a\x0cb\n"), tmp_path) in (0, 2)


def test_mutated_inputs_are_read_or_refused(linker, tmp_path):
    rng, reached = random.Random(1), Counter()
    for valid, wrap in fuzz.corpus(linker):
        assert fuzz.exercise(wrap(valid), tmp_path) > 0
        for _ in range(60):
            reached[fuzz.exercise(wrap(fuzz.mutate(valid, rng)), tmp_path)] += 1
    assert min(reached[depth] for depth in range(3)) > 50
