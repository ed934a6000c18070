"""Make a .deb of a tree on disk, with dpkg-deb."""

import hashlib
import os
import stat
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from debgen.base import atomic, deb822, programs

CONTROL_DIRECTORY = "DEBIAN"
# Packs are compressed already, so xz would take minutes and gain little.
DEFAULT_COMPRESSION = "zstd"
# The date of the packages that debgen makes from nothing, so that they reproduce.
FIXED_MTIME = 1_767_225_600

SCRIPTS = ("preinst", "postinst", "prerm", "postrm", "config")

# By path, the tar headers of the package that a tree came from.
Headers = Mapping[str, tarfile.TarInfo]


def file_name(fields: Mapping[str, str]) -> str:
    without_epoch = fields["Version"].rpartition(":")[2]
    return f"{fields['Package']}_{without_epoch}_{fields['Architecture']}.deb"


def build(
    root: Path,
    fields: Mapping[str, str],
    output: Path,
    *,
    headers: Headers | None = None,
    mtime: int = FIXED_MTIME,
    compression: str = DEFAULT_COMPRESSION,
) -> None:
    """Write DEBIAN/control and md5sums into the tree, and pack it.

    A path in `headers` gets that mode, owner and time. Any other is root's, and has `mtime`.
    dpkg-deb reads owners from the disk, so only root can pack a file of another user's.
    """
    programs.require("dpkg-deb", "dpkg", "writing a .deb")
    headers = headers or {}
    (root / CONTROL_DIRECTORY).mkdir(parents=True, exist_ok=True)
    _write_control_files(root, fields)
    has_other_owners = any(header.uid or header.gid for header in headers.values())
    for path in _paths(root):
        header = headers.get(path)
        if has_other_owners:
            os.lchown(root / path, header.uid if header else 0, header.gid if header else 0)
        _set_mode_and_time(root, path, header, mtime)

    options = [f"-Z{compression}", "--nocheck"]
    if not has_other_owners:
        options.append("--root-owner-group")
    # dpkg-deb's temporary file is as large as the package, and /tmp may be in memory.
    settings = [f"SOURCE_DATE_EPOCH={mtime}", f"TMPDIR={root.absolute().parent}"]
    command = ["env", *settings, "dpkg-deb", *options, "--build", "--", str(root), str(output)]
    programs.output(command, f"cannot write {fields['Package']}", "free some space")


def write_empty_package(path: atomic.StrPath, control: str, mtime: int) -> None:
    """A package of relations alone, which anyone may read, put in place atomically."""
    with atomic.scratch_directory(path) as scratch:
        package = Path(scratch, "package.deb")
        build(Path(scratch, "tree"), deb822.first_stanza(control), package, mtime=mtime)
        package.chmod(0o644)  # apt reads it as the user _apt.
        package.rename(path)


def _paths(root: Path, path: str = "") -> Iterator[str]:
    """Each directory comes after its contents, which its final mode may close to this user."""
    if (root / path).is_dir() and not (root / path).is_symlink():
        for name in sorted(os.listdir(root / path)):
            yield from _paths(root, os.path.join(path, name))
    yield path


def _write_control_files(root: Path, fields: Mapping[str, str]) -> None:
    """As dh_md5sums and dpkg-gencontrol would."""
    directory = root / CONTROL_DIRECTORY
    listed = directory / "conffiles"
    conffiles = listed.read_bytes().splitlines() if listed.exists() else []
    sums, kib, inodes = [], 0, set()
    for path in _paths(root):
        if path.partition("/")[0] == CONTROL_DIRECTORY:
            continue
        status = (root / path).lstat()
        if not stat.S_ISREG(status.st_mode):
            kib += 1
            continue
        if status.st_ino not in inodes:
            inodes.add(status.st_ino)
            kib += (status.st_size + 1023) // 1024
        name = os.fsencode(path)
        if b"/" + name not in conffiles:  # dpkg keeps the sums of those itself.
            sums.append(md5(root / path).encode() + b"  " + name + b"\n")

    (directory / "md5sums").unlink(missing_ok=True)
    if sums:
        (directory / "md5sums").write_bytes(b"".join(sums))
    sized = {n: v for n, v in fields.items() if n.lower() not in ("installed-size", "description")}
    sized |= {"Installed-Size": str(kib), "Description": fields["Description"]}  # last, by custom
    (directory / "control").write_bytes(deb822.dump(sized).encode())


def md5(path: Path) -> str:
    """As the md5sums file has it."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _set_mode_and_time(root: Path, path: str, header: tarfile.TarInfo | None, mtime: int) -> None:
    file = root / path
    if not file.is_symlink():
        is_script = path in (f"{CONTROL_DIRECTORY}/{name}" for name in SCRIPTS)
        is_executable = is_script or file.stat().st_mode & stat.S_IXUSR
        usual = 0o755 if is_executable else 0o644
        file.chmod(header.mode & 0o7777 if header else usual)
    seconds = min(max(int(header.mtime), 0), mtime) if header else mtime
    os.utime(file, (seconds, seconds), follow_symlinks=False)
