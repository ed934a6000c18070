"""CuPy's and ONNX Runtime's ROCm wheels, installed by pip where there is no debgen."""

import json
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pretend_gpu import RUNTIME, PretendGpus
from tests.setup.machine import Machine
from tests.setup.test_recipes import recipe
from tests.support.cache import cached
from tests.support.chroot import Chroot
from tests.support.cli import debgen

pytestmark = [pytest.mark.chroot, pytest.mark.long]

REQUIREMENTS = ("cupy-rocm-5-0==13.3.0", "onnxruntime-rocm==1.22.2.post3")
PLATFORMS = ("manylinux_2_34", "manylinux_2_28", "manylinux2014")
FOR_PYTHON_3_11 = (
    "--only-binary=:all:", "--python-version=3.11",
    *(f"--platform={name}_x86_64" for name in PLATFORMS),
)  # fmt: skip
CHECK_RECORDS = """
import base64, hashlib, importlib.metadata as metadata
for name in ("cupy-rocm-5-0", "onnxruntime-rocm"):
    for file in filter(lambda file: file.hash, metadata.files(name)):
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest())
        assert digest.decode().rstrip("=") == file.hash.value, file
"""


def wheels():
    """For bookworm's Python, with what they depend on."""

    def download(directory):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", f"--dest={directory}"]
        subprocess.run([*pip, *FOR_PYTHON_3_11, *REQUIREMENTS], check=True)

    return cached(f"wheels/{'+'.join(REQUIREMENTS)}", download)


def audit(wheel):
    """The tag that its versioned symbols allow, and the libraries that it does not carry."""
    command = [sys.executable, "-m", "auditwheel", "show", "--json", wheel]
    found = json.loads(subprocess.check_output(command))
    return found["sym_tag"], sorted(found["external_libs"])


def test_cupy_computes_on_every_gpu_that_is_kept_and_stops_on_another(tmp_path):
    (fat,) = wheels().glob("cupy*")
    sizes = json.loads(debgen("slim", fat, "-o", f"{tmp_path}/all/", "--json").stdout)
    assert sizes["before"] > 256 << 20 and sizes["after"] <= 130 << 20
    assert audit(tmp_path / "all" / fat.name) == audit(fat)
    debgen("slim", tmp_path / "all" / fat.name, "--gpu=MI100", "-o", f"{tmp_path}/one/")
    (tmp_path / "fat").mkdir()
    shutil.copy(fat, tmp_path / "fat")
    shutil.copy(Path(__file__).with_name("cupy_random.py"), tmp_path)

    with Chroot("trixie", packages=("python3-pip", *RUNTIME["trixie"]), shared=tmp_path) as node:
        pip = f"pip install --no-index --no-deps --no-compile {' '.join(FOR_PYTHON_3_11)}"
        node.run(f"for name in fat all one; do {pip} --target /opt/$name $name/*.whl; done")

        def numbers(gpu, name, check=True):
            return PretendGpus(node, gpu).emulate(
                f"python3 cupy_random.py /opt/{name}", check=check
            )

        expected = numbers("gfx906", "fat").stdout
        uniform = set(map(float, expected.split()))
        assert len(uniform) == 256 and 0.4 < statistics.mean(uniform) < 0.6
        for gpu, name in ("gfx906", "all"), ("gfx908", "all"), ("gfx908", "one"):
            assert numbers(gpu, name).stdout == expected
        stopped = numbers("gfx906", "one", check=False)
        assert (stopped.returncode, stopped.stdout) == (69, "")
        assert re.search("gfx906.*pip install .* cupy_rocm_5_0==13.3.0", stopped.stderr)


def test_the_manuals_recipe_for_a_container():
    with Machine("bookworm", "python3-venv") as builder:
        shutil.copytree(wheels(), builder.shared / "wheels")
        (builder.shared / "requirements.txt").write_text("\n".join(REQUIREMENTS))
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/build/wheels", "PIP_NO_COMPILE": "0"}
        said = builder.run(recipe("slimming.md", "In a container"), env=offline).stdout
        print(said[said.index("/opt/venv: ") :])
        assert "Kept: gfx908" in said
        builder.run(f"/opt/venv/bin/python -c '{CHECK_RECORDS}import onnxruntime'")

        verdict = json.loads(builder.output("debgen doctor /opt/venv --gpu MI100 --json"))
        libraries = verdict["trees"][0]["libraries"]
        assert len(libraries) == 4 and not any(library["saving"] for library in libraries)
        builder.plug("gfx1030")
        fix = "/opt/venv/bin/python -m pip install --force-reinstall --no-deps onnxruntime"
        assert fix in builder.say("debgen doctor /opt/venv", status=1)

        builder.run("/opt/venv/bin/pip uninstall -y cupy-rocm-5-0 onnxruntime-rocm")
        assert builder.output("find /opt/venv -name 'amdgpu-loader*'") == ""
