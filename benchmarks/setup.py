"""What setup's hook adds to an apt run that changes no GPU package, against starting Python."""

import re

from tests.pretend_gpu import RUNTIME
from tests.setup.machine import Machine

from .harness import Result

PACKAGES = 2500  # as a desktop has
RUNS = 40

# The chroot has far fewer, so its own packages are entered again under other names.
_FILL_DATABASE = f"""
import pathlib
dpkg = pathlib.Path("/var/lib/dpkg")
records = (dpkg / "status").read_text().strip().split("\\n\\n")
for number in range({PACKAGES} - len(records)):
    fields = records[number].partition("\\n")[2]
    records.append(f"Package: copy{{number}}\\n{{fields}}")
    for kind in ("list", "md5sums", "shlibs", "triggers"):
        (dpkg / f"info/copy{{number}}.{{kind}}").touch()
(dpkg / "status").write_text("\\n\\n".join(records) + "\\n")
"""


def measure() -> list[Result]:
    with Machine("trixie", *RUNTIME["trixie"]) as machine:
        machine.plug("gfx1100", "gfx1036")
        machine.say("debgen setup --yes")
        (machine.shared / "fill.py").write_text(_FILL_DATABASE)
        machine.run("python3 fill.py")
        hook = machine.hook_command()
        machine.run(hook)  # It is not idle until it has seen the new packages.

        def cpu_milliseconds(command: str) -> float:
            # The second line of `times` is the user and system time of the shell's children.
            said = machine.output(f"for run in $(seq {RUNS}); do {command}; done 2>&1; times")
            _, children = said.splitlines()
            times = re.findall(r"(\d+)m([\d.]+)s", children)
            return sum(60 * int(m) + float(s) for m, s in times) * 1000 / RUNS

        ours, python = cpu_milliseconds(hook), cpu_milliseconds("python3 -c pass")
    return [Result("apt hook when idle, CPU", ours, "starting Python", python, "ms", 2)]
