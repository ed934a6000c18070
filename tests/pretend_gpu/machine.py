"""Give a chroot its GPUs: in /sys, and under HIP."""

import shlex
import shutil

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
            "PRETEND_GPU_LOG": LOG,
        }

    def run(self, script, *, env=None, check=True, cwd="/build"):
        """Run a shell script with the GPUs under HIP, and return a log.Run."""
        env = {**self.environment, **(env or {})}
        if env["LD_PRELOAD"] != self.environment["LD_PRELOAD"]:
            # The caller's goes first, as a sanitizer's runtime must.
            env["LD_PRELOAD"] += " " + self.environment["LD_PRELOAD"]
        log_file = self.chroot.host_path(LOG)
        log_file.write_text("")
        result = self.chroot.run(script, cwd=cwd, env=env, check=False, merge=False)
        run = log.parse(log_file.read_text(), result.returncode, result.stdout, result.stderr)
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
    def call_command(workload, library, late=False, devices=()):
        """The command that call() runs, for use in a longer script."""
        flags = ["-l"] if late else []
        flags += [f"-d{device}" for device in devices]
        return shlex.join([f"{DIRECTORY}/{build.DRIVER}", *flags, workload, str(library)])
