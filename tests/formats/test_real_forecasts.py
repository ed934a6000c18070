"""inspect's forecasts against real results, on Debian's libraries."""

import json

import pytest

from debgen.base import names
from debgen.formats.region import open_region
from debgen.formats.scan import read_path
from tests.repository import real
from tests.support.archive import unpacked_package
from tests.support.chroot import Chroot
from tests.support.cli import debgen

from .samples import MAP

pytestmark = [pytest.mark.chroot, pytest.mark.long]
PACKAGES = [
    ("trixie", "librocrand1"),
    ("sid", "librocrand1"),
    ("trixie", "librocsparse0"),
    ("sid", "librocsparse1"),
    ("sid", "libggml0-backend-hip"),
]
WITH_TENSILES_FILES = [
    ("trixie", "librocblas0"),
    ("sid", "librocblas4"),
    ("sid", "libhipblaslt1"),
    ("experimental", "librocblas5"),
]


def forecasts(tree):
    found = json.loads(debgen("inspect", "--json", tree).stdout)
    return {choice["choice"]: choice for choice in found["choices"]}


def size_of(tree):
    return sum(path.lstat().st_size for path in tree.rglob("*") if not path.is_dir())


def the_library(tree):
    (member,) = (member for member in read_path(tree, MAP).members if member.bundles)
    return member


def assert_close(what, forecast, size):
    print(f"{what}: forecast {forecast / 2**20:.1f} MiB, real {size / 2**20:.1f} MiB")
    assert forecast == pytest.approx(size, rel=0.15), what


@pytest.mark.parametrize(("suite", "package"), [*PACKAGES, *WITH_TENSILES_FILES])
def test_packs(suite, package):
    sizes = {}
    for file in real.converted(suite, package)["files"]:
        if not file["package"].endswith(names.DBGSYM_SUFFIX):
            sizes[file["package"]] = file["installed_size"]
    found = forecasts(unpacked_package(suite, package))
    assert_close("all packs", found["packs"]["default"], sum(sizes.values()))
    groups = found["packs-split"]["groups"]
    alone = [sizes[package] + sizes[names.group_package(package, group)] for group in groups]
    assert_close("one GPU", found["packs-split"]["one_gpu"], sum(alone) / len(alone))


@pytest.mark.parametrize(("suite", "package"), PACKAGES)
def test_offload_compress(suite, package):
    """sid's own bundler compresses each bundle, as hipcc has it do."""
    fat = unpacked_package(suite, package)
    library, size = the_library(fat), size_of(fat)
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
            size += (machine.shared / "out").stat().st_size - bundle.size
    assert_close("--offload-compress", forecasts(fat)["compress"]["default"], size)
