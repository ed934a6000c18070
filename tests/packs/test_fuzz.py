"""Both readers of compressed Tensile files, given damaged ones."""

import random
import subprocess

import pytest

from debgen.base.errors import UserError
from debgen.formats import tensilefile
from debgen.formats.region import Region
from tests.loader import build
from tests.support.needs import need_tools

from .standin import SOURCES, repetitive

PLAIN = repetitive("gfx1030")
PACKED = b"".join(tensilefile.compressed("a_gfx1030.co", "reinstall foo", Region.of(PLAIN)))


@pytest.mark.parametrize("rounds", [5_000, pytest.param(500_000, marks=pytest.mark.long)])
def test_the_loaders_under_asan_and_ubsan(tmp_path, rounds):
    need_tools("cc")
    (tmp_path / "file").write_bytes(PACKED)
    flags = ["-g", "-no-pie", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    sources = [SOURCES / "fuzz.c", build.SOURCES / "tensile_format.c", f"-I{build.SOURCES}"]
    subprocess.run(["cc", *flags, *sources, "-lzstd", "-o", "fuzz"], cwd=tmp_path, check=True)
    output = subprocess.check_output(["./fuzz", "file", str(rounds), "1"], cwd=tmp_path)
    unpacked, refused = map(int, output.split())
    assert min(unpacked, refused) > rounds // 20


def test_pythons_gives_the_plain_file_or_an_error():
    chance, refused = random.Random(1), 0
    for _ in range(1000):
        data = bytearray(PACKED[: chance.choice([len(PACKED), chance.randrange(1, len(PACKED))])])
        data[chance.randrange(min(len(data), chance.choice([96, 9999])))] = chance.randrange(256)
        try:
            assert b"".join(tensilefile.plain_chunks(Region.of(bytes(data)))) == PLAIN
        except UserError:
            refused += 1
    assert 500 < refused < 1000
