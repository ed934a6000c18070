"""Which wheel installed a file, what it has lost since, and how to install it again."""

import json
import os
import shlex
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlparse

from debgen.base.textfile import read_bytes, read_or_empty
from debgen.formats import kernelfiles
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.machine.doctor.fixes import Fix
from debgen.machine.slim import piprecord

_RECORD_BYTES = 64 << 20


@dataclass(frozen=True)
class Wheel:
    """A distribution that pip or uv has installed."""

    about: str  # its .dist-info directory, on this machine
    paths: frozenset[str]  # of all that it installed, on this machine
    dropped: tuple[Target, ...]  # by `debgen slim`, or with files that someone deleted

    @property
    def site(self) -> str:
        return os.path.dirname(self.about)

    def had(self, path: str) -> bool:
        """Whether it installed this file, or anything in this directory."""
        return path in self.paths or any(each.startswith(f"{path}/") for each in self.paths)

    def reinstall(self) -> Fix:
        name, _, version = os.path.basename(self.about).removesuffix(".dist-info").partition("-")
        if origin := self._origin():
            return Fix(self._installer(), (origin,))
        # PyPI has no local versions, such as 2.5.1+rocm6.2, and pip keeps no note of the index.
        remark = "with the --index-url that it came from" if "+" in version else ""
        return Fix(self._installer(), (f"{name}=={version}",), remark)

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


def record_of(path: str) -> str | None:
    """The RECORD of the wheel that installed this file."""
    for record in piprecord.records_above(os.path.dirname(path)):
        site = os.path.dirname(os.path.dirname(record))
        if os.fsencode(os.path.relpath(path, site)) in read_bytes(record, _RECORD_BYTES):
            return record
    return None


def read(archmap: ArchMap, record: str) -> Wheel:
    about = os.path.dirname(record)
    site = os.path.dirname(about)
    dropped = set(piprecord.dropped_in(read_or_empty(os.path.join(about, piprecord.LABEL))))
    paths = set()
    for row in read_bytes(record, _RECORD_BYTES).splitlines():
        name = os.fsdecode(row.rsplit(b",", 2)[0].strip(b'"'))
        path = os.path.normpath(os.path.join(site, name))
        paths.add(path)
        # Images are often made smaller with `rm -r`, which leaves RECORD as it was.
        if "gfx" in name and not os.path.lexists(path):
            found = kernelfiles.recognise(name, archmap)
            dropped.update(found.targets if found else ())
    return Wheel(about, frozenset(paths), tuple(sorted(dropped)))
