import shlex
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from debgen.base.errors import UserError
from tests.detect.system import SPLIT, System, invoke
from tests.support.cli import ROOT, debgen
from tests.support.sysfs import CARDS

ROCR = "ROCR_VISIBLE_DEVICES"
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@pytest.fixture
def system(tmp_path):
    system = System(tmp_path / "a root", "gfx1036", "gfx1030", "gfx1100", "gfx1100")
    system.install("libfoo0", SPLIT)
    return system


def exports(system, *arguments, **env):
    output = invoke("run", *system.options, "--print", *arguments, env=env).stdout
    return dict(word.split("=", 1) for word in shlex.split(output) if word != "export")


def test_the_program_sees_only_the_chosen_gpu(system):
    result = debgen("run", *system.options, "--gpu", "3", "sh", "-c", f"echo ${ROCR}")
    assert (result.stdout, result.stderr) == ("3\n", "")


@pytest.mark.parametrize(
    ("arguments", "env", "visible"),
    [
        ([], {}, "2,3"),
        (["--gpu", "3,2"], {}, "3,2"),
        ([], {ROCR: "1"}, "1"),
        (["--gpu", "0"], {ROCR: "3,1"}, "3"),
        (["--gpu", "1"], {ROCR: "1,0", "HIP_VISIBLE_DEVICES": "1,0"}, "1"),
        ([], {ROCR: "3,1", "HIP_VISIBLE_DEVICES": "1"}, "1"),
        ([], {ROCR: "1,x,2"}, "1"),
        ([], {ROCR: "GPU-00000000000000ff"}, "1"),
    ],
)
def test_which_gpu(system, arguments, env, visible):
    system.write("sys/class/kfd/kfd/topology/nodes/2/properties", "unique_id 255\n", append=True)
    variables = exports(system, *arguments, **env)
    assert variables[ROCR] == visible
    assert variables.get("HIP_VISIBLE_DEVICES") == ("0" if "HIP_VISIBLE_DEVICES" in env else None)


@pytest.mark.parametrize(
    ("env", "visible"), [({}, "1"), ({ROCR: "0,2"}, "2"), ({"HIP_VISIBLE_DEVICES": "3"}, "3")]
)
def test_cudas_variable_is_narrowed_and_never_widened(system, env, visible):
    variables = exports(system, CUDA_VISIBLE_DEVICES="1", **env)
    assert (variables[ROCR], variables["HIP_VISIBLE_DEVICES"]) == (visible, "0")


@pytest.mark.parametrize(
    ("suite", "gpus", "env", "expected"),
    [
        ("sid", "0", {}, {OVERRIDE: "10.3.0"}),
        ("sid", "0,1", {}, {OVERRIDE: "10.3.0"}),
        ("sid", "1", {}, {}),
        ("sid", "2,0", {}, {f"{OVERRIDE}_1": "10.3.0"}),
        ("sid", "0", {OVERRIDE: "10.3.1"}, {}),
        ("trixie", "0", {}, {}),
    ],
)
def test_the_override_is_set_where_it_is_needed(tmp_path, suite, gpus, env, expected):
    system = System(tmp_path, "gfx1031", "gfx1030", "gfx1100", suite=suite)
    assert exports(system, "--gpu", gpus, **env) == {ROCR: gpus, **expected}


def test_a_gpu_that_hip_ignores(tmp_path):
    system = System(tmp_path, "gfx1201", suite="trixie")
    assert "does not know gfx1201" in invoke("run", *system.options, "--print").stderr


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["--gpu", "4"], {}, "no GPU 4"),
        (["--gpu", "2"], {ROCR: "2"}, "no GPU 2 .*0 is Navi 31"),
        ([], {ROCR: ""}, "no GPU is visible"),
        ([], {"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "1"}, "no GPU is visible"),
        ([], {"CUDA_VISIBLE_DEVICES": ""}, "no GPU is visible"),
        ([], {ROCR: "3", "HIP_VISIBLE_DEVICES": "3"}, "no GPU is visible.*counts within"),
    ],
)
def test_refusals(system, arguments, env, message):
    with pytest.raises(UserError, match=message):
        exports(system, *arguments, **env)


def test_with_no_usable_gpu(tmp_path):
    invoke("run", *System(tmp_path).options, "--print", status=1)
    with pytest.raises(UserError, match="ROCm cannot use"):
        exports(System(tmp_path, replace(CARDS["gfx1030"], kfd=False)))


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
