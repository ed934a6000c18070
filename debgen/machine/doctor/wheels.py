"""Which wheel installed a file, what it has lost since, and how to install it again."""

import json
import os
import shlex
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

from debgen.base.textfile import read_or_empty
from debgen.formats import kernelfiles
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.machine.doctor.fixes import Fix
from debgen.machine.slim import piprecord


@dataclass(frozen=True)
class Wheel:
    """A distribution that pip or uv has installed."""

    about: str  # its .dist-info directory, on this machine
    requirement: str  # foo==1.0
    paths: Collection[str]  # of all that it installed, on this machine
    dropped: tuple[Target, ...]  # by `debgen slim`, or with files that someone deleted

    @property
    def site(self) -> str:
        return os.path.dirname(self.about)

    def had(self, path: str) -> bool:
        """Whether it installed this file, or anything in this directory."""
        return path in self.paths or any(each.startswith(f"{path}/") for each in self.paths)

    def reinstall(self) -> Fix:
        if origin := self._origin():
            return Fix(self._installer(), (origin,))
        # PyPI has no local versions, such as 2.5.1+rocm6.2, and pip keeps no note of the index.
        remark = "with the --index-url that it came from" if "+" in self.requirement else ""
        return Fix(self._installer(), (self.requirement,), remark)

    def _installer(self) -> str:
        # site is VENV/lib/python3.N/site-packages.
        python = os.path.normpath(os.path.join(self.site, "../../../bin/python"))
        by_uv = read_or_empty(os.path.join(self.about, "INSTALLER")).strip() == "uv"
        pip = "install --force-reinstall --no-deps"
        if not os.path.lexists(python):
            return f"python3 -m pip {pip}"
        if os.path.isdir(os.path.join(self.site, "pip")):
            return f"{shlex.quote(python)} -m pip {pip}"
        if by_uv:
            # uv links files from its cache, so that may hold the damage too.
            return f"uv pip install --python {shlex.quote(python)} --reinstall --no-cache --no-deps"
        return f"python3 -m pip --python {shlex.quote(python)} {pip}"

    def _origin(self) -> str | None:
        """The file or URL that it was installed from, unless that may lack code as well."""
        with suppress(
            ValueError, LookupError, TypeError, AttributeError, OSError, zipfile.BadZipFile
        ):
            url: str = json.loads(read_or_empty(os.path.join(self.about, "direct_url.json")))["url"]
            if not url.endswith(".whl"):
                return None
            if not url.startswith("file:"):
                return url
            path = unquote(urlparse(url).path)
            with zipfile.ZipFile(path) as archive:
                was_cut = any(name.endswith(f"/{piprecord.LABEL}") for name in archive.namelist())
            return None if was_cut else path
        return None


class Wheels:
    """Finds the wheel of a file. Each RECORD is read once."""

    def __init__(self, archmap: ArchMap) -> None:
        self._archmap = archmap
        self._by_record: dict[str, Wheel] = {}

    def owner_of(self, path: str) -> Wheel | None:
        for record in piprecord.records_above(os.path.dirname(path)):
            if record not in self._by_record:
                self._by_record[record] = self._read(record)
            if path in self._by_record[record].paths:
                return self._by_record[record]
        return None

    def _read(self, record: str) -> Wheel:
        about = os.path.dirname(record)
        distribution = piprecord.read(Path(record))
        dropped = set(piprecord.dropped_in(read_or_empty(os.path.join(about, piprecord.LABEL))))
        # Images are often made smaller with `rm -r`, which leaves RECORD as it was.
        for path in distribution.rows:
            if "gfx" in path and not os.path.lexists(path):
                found = kernelfiles.recognise(path, self._archmap)
                dropped.update(found.targets if found else ())
        return Wheel(about, distribution.requirement, distribution.rows, tuple(sorted(dropped)))
