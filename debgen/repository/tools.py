"""Run the programs that convert relies on: apt's, gpg and the C compiler."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence

from debgen.base.atomic import StrPath
from debgen.base.errors import UserError

_TICK_SECONDS = 0.2
_TRIPLETS = {
    "amd64": "x86_64-linux-gnu",
    "arm64": "aarch64-linux-gnu",
    "ppc64el": "powerpc64le-linux-gnu",
}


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


def triplet(architecture: str) -> str:
    """Such as x86_64-linux-gnu. dpkg-architecture knows them all, but is in dpkg-dev."""
    if architecture in _TRIPLETS:
        return _TRIPLETS[architecture]
    require("dpkg-architecture", "dpkg-dev", f"a package for {architecture}")
    command = ["dpkg-architecture", f"-a{architecture}", "-qDEB_HOST_MULTIARCH"]
    return output(command, f"dpkg does not know {architecture}", "check the package").strip()
