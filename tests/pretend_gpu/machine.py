"""Give a chroot its GPUs: in /sys, and under HIP."""

import shlex
import shutil

from tests.emulated_gpu import results, topology
from tests.support.sysfs import write_sysfs

from . import build, log

# What a "minimal" chroot needs to run HIP programs. A "build" chroot has it already.
RUNTIME = {
    "trixie": ("libamdhip64-5",),
    "sid": ("libamdhip64-6",),
    "experimental": ("libamdhip64-7",),
}
SUITES = tuple(RUNTIME)

DIRECTORY = "/opt/pretend-gpu"
LOG = f"{DIRECTORY}/log"


class PretendGpus:
    """The GPUs of a Chroot: any ISAs of the map, as "gfx1030" or "gfx90a:xnack+".

    A feature that is left open is as the GPU is sold: xnack off, and sramecc on but for gfx906.
    To swap the cards, make another PretendGpus of the same chroot.
    """

    def __init__(self, chroot, *gpus):
        self.chroot = chroot
        self.gpus = gpus
        write_sysfs(chroot.sysfs, *gpus)
        shutil.copytree(build.built(), chroot.host_path(DIRECTORY), dirs_exist_ok=True)
        chroot.host_path(LOG).touch()
        chroot.host_path(LOG).chmod(0o666)
        self.environment = {
            "LD_PRELOAD": f"{DIRECTORY}/{build.LIBRARY}",
            "PRETEND_GPUS": ",".join(gpus),
            "PRETEND_SUITE": chroot.suite,
            "PRETEND_GPU_LOG": LOG,
        }

    def _run(self, script, cwd, ours, env):
        """Run a script with our variables and the caller's. Returns the arguments of a parse()."""
        variables = {**ours, **(env or {})}
        if variables["LD_PRELOAD"] != ours["LD_PRELOAD"]:
            # The caller's goes first, as a sanitizer's runtime must.
            variables["LD_PRELOAD"] += " " + ours["LD_PRELOAD"]
        log_file = self.chroot.host_path(LOG)
        log_file.write_text("")
        result = self.chroot.run(script, cwd=cwd, env=variables, check=False, merge=False)
        return log_file.read_text(), result.returncode, result.stdout, result.stderr

    def run(self, script, *, env=None, check=True, cwd="/build"):
        """Run a shell script on the stand-in for ROCr, and return what it logged: a log.Run."""
        run = log.parse(*self._run(script, cwd, self.environment, env))
        if check and run.returncode:
            output = (run.stdout + run.stderr + run.log)[-12000:]
            raise AssertionError(f"exit {run.returncode} from: {script}\n{output}")
        return run

    def call(self, workload, library, *, late=False, devices=(), **options):
        """Open `library` (a SONAME or a path in the chroot) and call into it on every GPU.

        `workload` is "rocrand", "rocsparse", "rocblas" or the name of an `int function(void)`.
        With `late`, HIP has started before the library is opened. `devices` picks GPUs, in order.
        """
        return self.run(self.call_command(workload, library, late, devices), **options)

    @staticmethod
    def call_command(workload, library, late=False, devices=(), flags=()):
        """The command that call() runs, for use in a longer script."""
        flags = [*flags, "-l"] if late else [*flags]
        flags += [f"-d{device}" for device in devices]
        return shlex.join([f"{DIRECTORY}/{build.DRIVER}", *flags, workload, str(library)])

    def emulate(self, script, *, env=None, check=True, cwd="/build", seconds=3600):
        """Run a shell script on Debian's ROCr, with kernels that execute. Returns a Results.

        A script that takes more than `seconds` fails the test, whatever `check` says.
        """
        write_sysfs(self.chroot.sysfs, *self.gpus)
        topology.complete(self.chroot.sysfs, self.gpus)
        home = self.chroot.host_path(DIRECTORY)
        shutil.copytree(build.built_emulator(), home, dirs_exist_ok=True)
        ours = {
            **self.environment,
            "LD_PRELOAD": f"{DIRECTORY}/{build.EMULATOR}",
            # The emulated GPU has neither copy engines nor image hardware.
            "HSA_ENABLE_SDMA": "0",
            "HSA_DISABLE_IMAGE": "1",
        }
        if any("xnack+" in gpu for gpu in self.gpus):
            ours["HSA_XNACK"] = "1"  # a real driver has one setting for the whole process
        limited = shlex.join(["timeout", str(seconds), "sh", "-ec", script])
        outcome = results.parse(*self._run(limited, cwd, ours, env))
        if check and outcome.returncode:
            output = (outcome.stdout + outcome.stderr)[-12000:]
            raise AssertionError(f"exit {outcome.returncode} from: {script}\n{output}")
        return outcome

    def compute(self, workload, library, *, late=False, devices=(), check=True, **options):
        """As call(), but kernels execute, and the results are compared with the CPU's.

        `workload` is "kernels" (for emulated_gpu.kernels), "rocrand", "rocsparse", "rocprim" (for
        rocSPARSE too) or "rocblas". With `check`, a wrong answer fails the test.
        """
        flags = [f"-w{DIRECTORY}/{build.WORKLOADS}"]
        command = self.call_command(f"check_{workload}", library, late, devices, flags)
        outcome = self.emulate(command, check=check, seconds=600, **options)
        if check:
            assert outcome.answers and not outcome.wrong, outcome
        return outcome
