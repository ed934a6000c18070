"""Run other programs, such as apt's and gpg, and turn their failures into a UserError."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence

from debgen.base.atomic import StrPath
from debgen.base.errors import UserError

_TICK_SECONDS = 0.2


def require(program: str, package: str, purpose: str) -> None:
    if not shutil.which(program):
        raise UserError(f"{purpose} needs {program}", remedy=f"install {package}")


def attempt(
    command: Sequence[StrPath], cwd: StrPath | None = None, tick: Callable[[], None] = lambda: None
) -> subprocess.CompletedProcess[str]:
    """Whatever its status. `tick` is called now and then while it runs."""
    with subprocess.Popen(
        command, cwd=cwd, env={**os.environ, "LC_ALL": "C"}, encoding="utf-8", errors="replace",
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
    ) as process:  # fmt: skip
        try:
            while True:
                try:
                    output, messages = process.communicate(timeout=_TICK_SECONDS)
                except subprocess.TimeoutExpired:
                    tick()
                else:
                    return subprocess.CompletedProcess(command, process.wait(), output, messages)
        finally:
            process.kill()


def output(
    command: Sequence[StrPath], failure: str, remedy: str, cwd: StrPath | None = None
) -> str:
    result = attempt(command, cwd)
    if result.returncode:
        raise UserError(f"{failure} ({complaint(result)})", remedy=remedy)
    return result.stdout


def complaint(result: subprocess.CompletedProcess[str]) -> str:
    """The line of standard error that best says what went wrong."""
    lines = [" ".join(line.split()) for line in result.stderr.splitlines() if line.strip()]
    errors = [line for line in lines if line.startswith("E: ") or "error" in line]
    return (errors or lines or [f"status {result.returncode}"])[0].removeprefix("E: ")
