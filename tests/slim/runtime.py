"""Ask the real HIP runtime which code it takes from a library, before and after a slim."""

from tests.formats import hipcc
from tests.pretend_gpu import PretendGpus

_LAUNCHER = """
extern "C" int launch_NAME() {
    float *x = 0;
    void *arguments[] = {&x};
    return hipLaunchKernel((const void *)NAME, {1, 1, 1}, {1, 1, 1}, arguments, 0, 0);
}
"""
_LAUNCH_ALL = """
extern "C" __attribute__((weak)) int launch_b();
extern "C" int launch() { return launch_a() | (launch_b ? launch_b() : 0); }
"""


def write_sources(directory):
    """hipcc's sample sources, where launch() launches the kernel of each one that is linked."""
    hipcc.write_sources(directory)
    for name, more in (("a", _LAUNCH_ALL), ("b", "")):
        with open(directory / f"{name}.hip", "a") as file:
            file.write(_LAUNCHER.replace("NAME", name) + more)


def compare(machine, fat, slims, kept, dropped, workload="launch", env=None):
    """The slim ones load and dispatch the fat one's code on `kept`, and stop on `dropped`.

    Gives the fat one's run on the kept GPUs.
    """
    gpus = PretendGpus(machine, *kept)
    before = gpus.call(workload, fat, env=env)
    assert set(before.isas_by_agent) == set(range(len(kept)))
    for slim in slims:
        after = gpus.call(workload, slim, env=env)
        assert after.dispatches == before.dispatches, slim
    for gpu in dropped:
        gpus = PretendGpus(machine, gpu)
        assert gpus.call(workload, fat, env=env).dispatches
        stopped = gpus.call(workload, slims[0], env=env, check=False)
        assert (stopped.returncode, stopped.dispatches) == (69, [])
        assert "run debgen slim on the original" in stopped.stderr
    return before
