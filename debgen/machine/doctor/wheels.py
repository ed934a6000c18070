"""Which wheel installed a file, what it has lost since, and how to install it again."""

import json
import os
import shlex
import zipfile
from contextlib import suppress
from urllib.parse import unquote, urlparse

from debgen.base.textfile import read_or_empty
from debgen.formats import kernelfiles
from debgen.gpus.archmap import ArchMap
from debgen.machine.doctor.fixes import Fix
from debgen.machine.slim import piprecord
from debgen.machine.slim.piprecord import Distribution


class Wheel:
    """A distribution that pip or uv has installed."""

    def __init__(self, archmap: ArchMap, distribution: Distribution) -> None:
        self._distribution = distribution
        self._about = distribution.record.parent  # its .dist-info directory
        self.site = self._about.parent
        self.dropped = set(distribution.dropped())
        # Images are often made smaller with `rm -r`, which leaves RECORD as it was.
        for path in distribution.rows:
            if "gfx" in path and not os.path.lexists(path):
                found = kernelfiles.recognise(path, archmap)
                self.dropped.update(found.targets if found else ())

    def had(self, path: str) -> bool:
        """Whether it installed this file, or anything in this directory."""
        return any(f"{each}/".startswith(f"{path}/") for each in self._distribution.rows)

    def reinstall(self) -> Fix:
        if origin := self._origin():
            return Fix(self._installer(), (origin,))
        requirement = self._distribution.requirement
        # PyPI has no local versions, such as 2.5.1+rocm6.2, and pip keeps no note of the index.
        remark = "with the --index-url that it came from" if "+" in requirement else ""
        return Fix(self._installer(), (requirement,), remark)

    def _installer(self) -> str:
        # site is VENV/lib/python3.N/site-packages.
        python = os.path.normpath(self.site / "../../../bin/python")
        pip = "install --force-reinstall --no-deps"
        if not os.path.lexists(python):
            return f"python3 -m pip {pip}"
        if (self.site / "pip").is_dir():
            return f"{shlex.quote(python)} -m pip {pip}"
        if read_or_empty(self._about / "INSTALLER").strip() == "uv":
            # uv links files from its cache, so that may hold the damage too.
            return f"uv pip install --python {shlex.quote(python)} --reinstall --no-cache --no-deps"
        return f"python3 -m pip --python {shlex.quote(python)} {pip}"

    def _origin(self) -> str | None:
        """The file or URL that it was installed from, unless that may lack code as well."""
        with suppress(
            ValueError, LookupError, TypeError, AttributeError, OSError, zipfile.BadZipFile
        ):
            url: str = json.loads(read_or_empty(self._about / "direct_url.json"))["url"]
            if not url.endswith(".whl"):
                return None
            if not url.startswith("file:"):
                return url
            path = unquote(urlparse(url).path)
            with zipfile.ZipFile(path) as archive:
                was_cut = any(name.endswith(f"/{piprecord.LABEL}") for name in archive.namelist())
            return None if was_cut else path
        return None
