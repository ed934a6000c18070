"""Earlier releases of debgen, taken from this repository's history."""

import io
import os
import subprocess
import sys
import tarfile

from .cache import cached
from .cli import ROOT
from .needs import need_tools, unavailable

RELEASE_0_1 = "782303a720b0"
RELEASE_0_2 = "1c3c4597d2db"


def checkout(commit):
    """A directory with that commit's files. Read-only."""

    def make(directory):
        need_tools("git")
        command = ["git", "-c", f"safe.directory={ROOT}", "-C", ROOT, "archive", commit]
        archive = subprocess.run(command, capture_output=True, check=False)
        if archive.returncode:
            unavailable(f"this copy of debgen has no git history with commit {commit}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(directory)

    return cached(f"releases/{commit}", make)


def old_debgen(commit, *arguments, cwd=None):
    """Run that release's command line, which must succeed."""
    result = subprocess.run(
        [sys.executable, "-P", "-m", "debgen", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(checkout(commit))},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result
