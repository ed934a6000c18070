"""The forecasts, and what is recommended."""

import json
import random
import shutil
from dataclasses import replace

import pytest

from debgen.formats.model import Binary, Bundle, ElfFacts, Entry, Member
from debgen.formats.target_id import Target
from debgen.packs import choices
from debgen.packs.summary import MIB, summarise
from tests.support.cli import debgen

from . import samples
from .samples import FAT, MAP, bundle, code_object, compressed
from .split import IMPORT, split

TEN = "gfx803 gfx900 gfx906 gfx908 gfx90a gfx1010 gfx1030 gfx1100 gfx1101 gfx1102"
RDNA3 = "gfx1100 gfx1101 gfx1102"
# A runtime that reads compressed bundles properly, as none of Debian's does.
MENDED = replace(MAP.suite("sid"), name="mended", compressed_bundles_abort=False)
SUITES = {**MAP.suites, "mended": MENDED, None: None}


def library(targets, mib_each, stored="plain", kind="shared"):
    entries = tuple(Entry(t, Target(t), 0, mib_each * MIB, None) for t in targets.split())
    size = sum(entry.size for entry in entries)
    facts = ElfFacts("amd64", kind, None, (), (), (), size)
    binary = Binary("elf", facts, (Bundle(stored, 0, size, entries),))
    return [Member("lib.so", "file", size + MIB, binary=binary)]


def data_files(targets, mib_each):
    names = targets.split()
    return [Member(f"{t}.dat", "file", mib_each * MIB, named_target=Target(t)) for t in names]


@pytest.mark.parametrize(
    ("members", "suite", "best"),
    [
        (library(TEN, 116), None, "packs"),
        (library(TEN, 1), None, "leave"),
        (library(TEN, 30), "mended", "compress"),
        (library(TEN, 116), "mended", "packs"),
        (library(TEN, 30), None, "packs"),
        (library(TEN, 30), "sid", "packs"),
        (library(TEN, 30), "trixie", "packs"),
        (library(TEN, 30, "compressed-2"), "sid", "packs"),
        (library(RDNA3, 100, "compressed-2"), None, "packs"),
        (library(RDNA3, 100), "trixie", "packs"),
        (library(TEN, 30) + data_files(TEN, 40), None, "packs-split"),
        (data_files(TEN, 40), None, "packs-split"),
        (library(TEN, 30, kind="object"), None, "leave"),
    ],
)
def test_verdict(members, suite, best):
    summary = summarise(MAP, members)
    assert choices.recommend(summary, choices.forecast(MAP, summary, SUITES[suite])).name == best


def test_the_four_choices():
    """1 MiB of host code, and 12 MiB of code and 3 of data for each of three ISAs."""
    three = "gfx1010 gfx1030 gfx1100"
    found = choices.forecast(MAP, summarise(MAP, library(three, 12) + data_files(three, 3)))
    assert [(c.name, c.default_size / MIB, c.one_gpu_size / MIB, c.means_new) for c in found] == [
        ("leave", 46, 46, False),
        ("compress", 19, 19, False),
        ("packs", 13, 13, False),
        ("packs-split", 13, 7, True),
    ]


def test_the_advice_that_init_repeats():
    assert "recommends packs in one package" in choices.split_advice(MAP, library(TEN, 116))
    assert "recommends leaving it alone" in choices.split_advice(MAP, library(TEN, 1))
    assert choices.split_advice(MAP, data_files(TEN, 40)) is None
    assert "saves at most 8.0 MiB" in choices.split_advice_by_size(10 * MIB, 5)
    assert choices.split_advice_by_size(200 * MIB, 5) is None


def test_compressed_bundles_come_with_a_warning(tmp_path):
    (tmp_path / "k.co").write_bytes(compressed(bundle()))
    assert "Warning: on sid, comgr's cache" in debgen("inspect", tmp_path / "k.co").stdout


def repetitive(target, salt, unique):
    """A code object of 400 kB that repeats `unique` bytes, which all bundles share."""
    code, pattern = code_object(target, 400_000, salt=salt), random.Random(target).randbytes(unique)
    return code[:64] + (pattern * 400)[:390_000] + code[390_064:]


@pytest.mark.parametrize(
    ("unique", "wrap"), [(20_000, bytes), (390_000, bytes), (20_000, compressed)]
)
def test_the_forecast_for_packs_follows_the_code(tmp_path, linker, unique, wrap):
    def one(salt):
        entries = [(f"hipv4-amdgcn-amd-amdhsa--{t}", repetitive(t, salt, unique)) for t in FAT]
        return wrap(samples.raw_bundle([(samples.HOST, b""), *entries]))

    bundles = [one(0), one(1)]
    found = json.loads(debgen("inspect", "--json", linker.link(bundles, extra=IMPORT)).stdout)
    shutil.rmtree(split(linker, tmp_path, bundles) / "debug", ignore_errors=True)
    real = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    forecast = {choice["choice"]: choice["default"] for choice in found["choices"]}
    assert forecast["packs"] == pytest.approx(real, rel=0.15)
