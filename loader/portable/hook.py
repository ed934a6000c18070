"""Hatch's build hook: it puts the portable loader into debgen's wheel."""

import platform
import runpy
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PortableLoader(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            return  # A checkout builds its own, whenever the sources have changed.
        builder = runpy.run_path(str(Path(__file__).with_name("build.py")))
        try:
            built = builder["build"](Path(self._scratch.name))
        except (OSError, subprocess.CalledProcessError) as error:
            # Most commands need no loader, and those that do will say what is missing.
            self.app.display_warning(f"No loader is included: {error}")
            return
        build_data["force_include"][str(built)] = f"debgen/data/portable/{built.name}"
        major, minor = builder["OLDEST_GLIBC"]
        build_data["tag"] = f"py3-none-manylinux_{major}_{minor}_{platform.machine()}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
