import shlex
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from debgen.base.errors import UserError
from tests.detect.system import SPLIT, TRIPLET, System, invoke
from tests.support.cli import ROOT, debgen
from tests.support.needs import need_tools
from tests.support.sysfs import CARDS

ROCR = "ROCR_VISIBLE_DEVICES"
LINKS = [("/usr/bin/foo", "bin/foo"), ("/usr/lib/python3/dist-packages/foo.py", "python3/foo.py")]


@pytest.fixture
def system(tmp_path):
    system = System(tmp_path / "a root", "gfx1036", "gfx1030", "gfx1100", "gfx1100")
    system.install("libfoo0", SPLIT, "gfx11", links=LINKS)
    return system


def exports(system, *arguments, **env):
    output = invoke("run", *system.options, "--print", *arguments, env=env).stdout
    return dict(word.split("=", 1) for word in shlex.split(output) if word != "export")


def test_the_program_gets_that_groups_library_program_and_module(system):
    need_tools("cc")
    for group, number in (("gfx10", 10), ("gfx11", 11)):
        directory = f"usr/lib/{TRIPLET}/{group}"
        system.write(f"{directory}/python3/foo.py", f"group = {number}\n")
        system.write(f"{directory}/bin/foo", f"#!/bin/sh\necho {number}\n").chmod(0o755)
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", system.root / directory / "libfoo.so.0"],
            input=f"int group(void) {{ return {number}; }}".encode(), check=True,
        )  # fmt: skip
    code = "import ctypes, foo; print(foo.group, ctypes.CDLL('libfoo.so.0').group())"
    script = f'foo; "$0" -c "{code}"; echo ${ROCR}'
    for gpu, expected in (("1", "10 10 10 1"), ("3", "11 11 11 3")):
        result = debgen("run", *system.options, "--gpu", gpu, "sh", "-c", script, sys.executable)
        assert (result.stdout.split(), result.stderr) == (expected.split(), "")


@pytest.mark.parametrize(
    ("arguments", "env", "visible", "group"),
    [
        ([], {}, "2,3", "gfx11"),
        (["--gpu", "3,2"], {}, "3,2", "gfx11"),
        ([], {ROCR: "1"}, "1", "gfx10"),
        (["--gpu", "0"], {ROCR: "3,1"}, "3", "gfx11"),
        (["--gpu", "1"], {ROCR: "1,0", "HIP_VISIBLE_DEVICES": "1,0"}, "1", "gfx10"),
        ([], {ROCR: "3,1", "HIP_VISIBLE_DEVICES": "1"}, "1", "gfx10"),
        ([], {ROCR: "1,x,2"}, "1", "gfx10"),
        ([], {ROCR: "GPU-00000000000000ff"}, "1", "gfx10"),
    ],
)
def test_which_gpu(system, arguments, env, visible, group):
    system.write("sys/class/kfd/kfd/topology/nodes/2/properties", "unique_id 255\n", append=True)
    variables = exports(system, *arguments, **env, LD_LIBRARY_PATH="")
    assert variables[ROCR] == visible
    assert variables["LD_LIBRARY_PATH"] == f"{system.root}/usr/lib/{TRIPLET}/{group}"
    assert variables.get("HIP_VISIBLE_DEVICES") == ("0" if "HIP_VISIBLE_DEVICES" in env else None)


@pytest.mark.parametrize(
    ("env", "visible"), [({}, "1"), ({ROCR: "0,2"}, "2"), ({"HIP_VISIBLE_DEVICES": "3"}, "3")]
)
def test_cudas_variable_is_narrowed_and_never_widened(system, env, visible):
    variables = exports(system, CUDA_VISIBLE_DEVICES="1", **env)
    assert (variables[ROCR], variables["HIP_VISIBLE_DEVICES"]) == (visible, "0")


def test_a_gpu_that_hip_ignores(tmp_path):
    system = System(tmp_path, "gfx1201", suite="trixie")
    assert "does not know gfx1201" in invoke("run", *system.options, "--print").stderr


def test_search_paths_keep_what_they_had(system):
    assert exports(system, LD_LIBRARY_PATH="/opt/it's")["LD_LIBRARY_PATH"].endswith("11:/opt/it's")


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["--gpu", "4"], {}, "no GPU 4"),
        (["--gpu", "2"], {ROCR: "2"}, "no GPU 2 .*0 is Navi 31"),
        ([], {ROCR: ""}, "no GPU is visible"),
        ([], {"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "1"}, "no GPU is visible"),
        ([], {"CUDA_VISIBLE_DEVICES": ""}, "no GPU is visible"),
        ([], {ROCR: "3", "HIP_VISIBLE_DEVICES": "3"}, "no GPU is visible.*counts within"),
        (["--gpu", "1,2"], {}, "different groups"),
    ],
)
def test_refusals(system, arguments, env, message):
    with pytest.raises(UserError, match=message):
        exports(system, *arguments, **env)


def test_with_no_usable_gpu(tmp_path):
    invoke("run", *System(tmp_path).options, "--print", status=1)
    with pytest.raises(UserError, match="ROCm cannot use"):
        exports(System(tmp_path, replace(CARDS["gfx1030"], kfd=False)))


def test_warnings(system):
    plugin, data = f"/usr/lib/{TRIPLET}/bar/plugin.so", f"/usr/lib/{TRIPLET}/bar/kernels"
    system.install("libbar0", SPLIT, "gfx11", links=[(plugin, "bar/plugin.so"), (data, "bar/k")])
    system.install("libbaz0", ["gfx11"], "gfx11")
    assert debgen("run", *system.options, "--gpu", "2", "true").stderr == ""
    warnings = debgen("run", *system.options, "--gpu", "0", "true").stderr
    assert f"cannot redirect {plugin}:" in warnings
    assert "apt install libbaz0-gfx10" in warnings
    assert "no code for gfx1036; it is known to work with `export HSA_OVERRIDE" in warnings


def test_status_and_arguments_pass_through(system):
    run = ("run", *system.options, "--")
    result = debgen(*run, "sh", "-c", 'cat; echo "$@"; exit 7', "-", "--gpu", input="x", status=7)
    assert result.stdout == "x--gpu\n"
    debgen(*run, "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)
    debgen(*run, "no-such-program", status=127)
    debgen(*run, system.root / "dev/kfd", status=126)


def test_a_signal_reaches_the_program(system):
    script = "trap 'exit 42' TERM; echo ready; read line"
    command = [sys.executable, "-m", "debgen", "run", *system.options, "sh", "-c", script]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        # sh sleeps through a signal that comes just before it begins to read. The end wakes it.
        process.stdin.close()
        assert process.wait(60) == 42
