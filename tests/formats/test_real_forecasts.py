"""inspect's forecasts against real results, on Debian's libraries."""

import json
import shutil

import pytest

from debgen.formats.region import open_region
from debgen.formats.scan import read_path
from debgen.packs.cutter import PackDestination, Settings, cut_file
from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot
from tests.support.cli import debgen

from .samples import MAP

pytestmark = [pytest.mark.chroot, pytest.mark.long]
each_package = pytest.mark.parametrize(
    ("suite", "package"),
    [
        ("trixie", "librocrand1"),
        ("sid", "librocrand1"),
        ("trixie", "librocsparse0"),
        ("sid", "librocsparse1"),
        ("sid", "libggml0-backend-hip"),
    ],
)


def forecasts(tree):
    found = json.loads(debgen("inspect", "--json", tree).stdout)
    return {choice["choice"]: choice for choice in found["choices"]}


def size_of(tree):
    return sum(path.lstat().st_size for path in tree.rglob("*") if not path.is_dir())


def the_library(tree):
    (member,) = (member for member in read_path(tree, MAP).members if member.bundles)
    return member


def assert_close(what, forecast, real):
    print(f"{what}: forecast {forecast / 2**20:.1f} MiB, real {real / 2**20:.1f} MiB")
    assert forecast == pytest.approx(real, rel=0.15), what


@each_package
def test_packs(tmp_path, suite, package):
    fat, common = unpacked_package(suite, package), tmp_path / "common"
    path = the_library(fat).path
    shutil.copytree(fat, common, symlinks=True)

    def destination(target):
        group = MAP.group_of(target.processor).name
        return PackDestination(group, tmp_path / group, None)

    cut_file(common, path, destination, MAP, Settings())
    found = forecasts(fat)
    assert_close("all packs", found["packs"]["default"], size_of(tmp_path))
    for group, size in found["packs-split"]["groups"].items():
        assert_close(group, size, size_of(common) + size_of(tmp_path / group))


@each_package
def test_offload_compress(suite, package):
    """sid's own bundler compresses each bundle, as hipcc has it do."""
    fat = unpacked_package(suite, package)
    library, real = the_library(fat), size_of(fat)
    with Chroot("sid", "build") as machine, open_region(fat / library.path) as region:
        for bundle in library.bundles:
            for number, entry in enumerate(bundle.entries):
                code = region.read(bundle.offset + entry.offset, entry.size)
                (machine.shared / f"{number}.in").write_bytes(code)
            targets = ",".join(entry.id for entry in bundle.entries)
            inputs = " ".join(f"--input={number}.in" for number in range(len(bundle.entries)))
            machine.run(
                "clang-offload-bundler-21 --type=o --compress --bundle-align=4096 "
                f"--targets={targets.replace('-linux,', '-linux-gnu,')} {inputs} --output=out"
            )
            real += (machine.shared / "out").stat().st_size - bundle.size
    assert_close("--offload-compress", forecasts(fat)["compress"]["default"], real)
