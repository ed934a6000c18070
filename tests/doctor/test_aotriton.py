"""`debgen doctor` on AOTriton's directories, as PyTorch lays them out."""

import io
import json
import shlex
import shutil
import zipfile

import pytest

from tests.formats import samples
from tests.support.cli import debgen

from .image import LIB, Image

IMAGES = "foo/lib/aotriton.images"
SIZE = 5000
REINSTALL = ["python3 -m pip install --force-reinstall --no-deps foo==1"]


def kernels(above):
    return {
        f"{above}/amd-{family}/flash/attn_fwd/k.aks2": b"AKS2".ljust(SIZE)
        for family in ("gfx90a", "gfx110x", "gfx120x")
    }


@pytest.fixture
def site(tmp_path):
    with zipfile.ZipFile(io.BytesIO(samples.wheel(kernels(IMAGES)))) as archive:
        archive.extractall(tmp_path / "site-packages")
    return tmp_path / "site-packages"


def doctor(path, gpu, status=0):
    said = debgen("doctor", "--json", path, "--gpu", gpu, status=status).stdout
    return json.loads(said)["trees"][0]


def test_a_wheel_that_was_slimmed_for_another_gpu(site):
    (images,) = doctor(site, "gfx1101")["libraries"]
    assert (images["name"], images["saving"]) == (f"{IMAGES}/*/", 2 * SIZE)
    debgen("slim", site, "--gpu=gfx1101", "--in-place")
    assert doctor(site, "gfx1101")["libraries"][0]["saving"] == 0
    assert doctor(site, "gfx90a", 1)["fixes"] == doctor(site, "gfx1201", 1)["fixes"] == REINSTALL


def test_a_directory_that_was_deleted_or_spoilt(site):
    shutil.rmtree(site / IMAGES / "amd-gfx120x")
    (site / IMAGES / "amd-gfx90a/flash/attn_fwd/k.aks2").write_bytes(b"")
    assert doctor(site, "gfx90a", 1)["fixes"] == doctor(site, "gfx1201", 1)["fixes"] == REINSTALL
    assert doctor(site, "gfx1100")["fixes"] == []


def test_a_gpu_that_the_wheel_never_had_kernels_for_does_without(site):
    assert "slower attention" in debgen("doctor", site, "--gpu=gfx908").stdout


def test_outside_a_wheel_the_printed_command_saves_and_another_gpu_then_fails(site):
    shutil.rmtree(site / "foo-1.dist-info")
    text = debgen("doctor", site, "--gpu=gfx90a").stdout
    debgen(*shlex.split(text.splitlines()[-1].partition(": debgen ")[2]))
    assert [path.name for path in (site / IMAGES).iterdir()] == ["amd-gfx90a"]
    (gpu,) = doctor(site, "gfx1100", 1)["libraries"][0]["gpus"]
    assert gpu["causes"] == ["has code only for gfx90a"]


def test_a_debian_package(tmp_path):
    image = Image(tmp_path, "gfx1100")
    image.install("libaotriton0", kernels(f"{LIB}/aotriton.images"))
    assert image.doctor()["libraries"][0]["saving"] == 2 * SIZE
    shutil.rmtree(image.root / LIB / "aotriton.images/amd-gfx110x")
    assert image.doctor(status=1)["fixes"] == ["sudo apt install --reinstall libaotriton0"]
