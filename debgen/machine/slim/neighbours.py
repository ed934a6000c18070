"""What else has a claim on the files that change in place: dpkg, and hard links elsewhere."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from debgen.base.errors import UserError
from debgen.base.wording import amount, counted, printable
from debgen.formats.model import Member
from debgen.machine import dpkg


def refuse_files_of_dpkg(root: Path, changing: Collection[Member]) -> None:
    """An upgrade would undo the change, and leave Tensile's files and their library out of step."""
    paths = {root / member.path for member in changing}
    base_names = {path.name for path in paths}
    # The files may be those of this machine, or of a chroot or an image on it.
    for system in sorted({parent for path in paths for parent in path.parents}):
        if not os.path.isdir(system / dpkg.DATABASE):
            continue
        for package in dpkg.packages(str(system)):
            for name in dpkg.files(str(system), package):
                # dpkg may know a file of /usr/lib by way of /lib.
                if os.path.basename(name) in base_names and _real(system / name) in paths:
                    where = "" if system == Path("/") else f" in {printable(str(system))}"
                    raise UserError(
                        f"{printable(str(system / name))} belongs to the package {package.name}",
                        remedy=f"run `sudo debgen setup`{where}, which keeps up with upgrades",
                    )


def _real(path: Path) -> Path:
    """The last name stays, for a package may hold a link to a file that is not its own."""
    return Path(os.path.realpath(path.parent), path.name)


def hard_link_warnings(
    root: Path, changing: Iterable[Member], members: Iterable[Member]
) -> list[str]:
    names_here = Counter(member.link for member in members if member.kind == "hardlink")
    sizes = []
    for member in changing:
        status = (root / member.path).lstat()
        if status.st_nlink > 1 + names_here[member.path]:
            sizes.append(status.st_size)
    if not sizes:
        return []
    return [
        f"Warning: the disk will grow at first. Hard links elsewhere, as in uv's cache, keep"
        f" {counted(len(sizes), 'full file')} ({amount(sum(sizes))}). To free that space, remove"
        " them afterwards, as with `uv cache clean`."
    ]
