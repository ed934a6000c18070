"""The loader's package, which every converted library needs, however debgen was installed."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from debian.debian_support import Version

from debgen import __version__
from debgen.base import names, resources
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.machine import dpkg
from debgen.packs import staging
from debgen.packs.cutter import LOADER_SONAME
from debgen.repository import assemble, tools, watcher
from debgen.repository.apt import Archive
from debgen.repository.controls import LEAST_LOADER

_PACKAGE = names.LOADER_PACKAGE
_NOT_OF_A_DEB = ("status", "config-version", "conffiles", "installed-size")
# No libzstd-dev is needed, and a new compiler's warnings are not the user's concern.
_MAKE = (
    "make", "BUILD=.", "WARNINGS=", "CFLAGS=-O2 -fstack-protector-strong",
    "CPPFLAGS=-D_FORTIFY_SOURCE=2 -DPACKS_WITHOUT_ZSTD_H", "LDFLAGS=-s -Wl,-z,relro,-z,now",
    "LDLIBS=-l:libzstd.so.1",
)  # fmt: skip

# It is given an unused path for its tree, the revision, and the directory for the .deb.
Builder = Callable[[Path, int, Path], None]


@dataclass(frozen=True)
class LoaderSource:
    """One way to get the package."""

    origin: str  # for the user: "from apt"
    fingerprint: str
    build: Builder


def is_new_enough(version: str) -> bool:
    return Version(version) >= Version(LEAST_LOADER)


def find(architecture: str, archive: Archive | None, machine: str = "/") -> LoaderSource:
    """Without an archive the target is unknown, and apt checks the package's Depends there."""
    offered = archive.newest([_PACKAGE, "libc6"]) if archive else {}
    libc = offered["libc6"]["Version"] if "libc6" in offered else None
    fields = offered.get(_PACKAGE)
    # A version of convert's own is in a converted repository that this machine has enabled.
    if archive and fields and _fits(fields, architecture, libc):
        return LoaderSource("from apt", fields["SHA256"], _downloader(archive, fields))
    for package in dpkg.packages(machine, rf"^Package: {_PACKAGE}\n"):
        if _fits(Stanza(package.fields), architecture, libc):
            builder = _repacker(machine, package)
            return LoaderSource("as installed here", package.version, builder)
    compiler = _compiler(architecture)
    tools.require("make", "make", f"compiling {_PACKAGE}")
    digest = hashlib.sha256(f"{__version__} {_MAKE}".encode())
    for path in _sources():
        digest.update(path.read_bytes())
    return LoaderSource("compiled here", digest.hexdigest(), _builder(compiler, architecture, libc))


def _sources() -> list[Path]:
    return sorted(path for path in Path(resources.LOADER).iterdir() if path.is_file())


def _fits(fields: Stanza, architecture: str, libc: str | None) -> bool:
    version = fields["Version"]
    if fields["Architecture"] != architecture or not is_new_enough(version) or "~local" in version:
        return False
    for clause in fields.clauses("Depends"):
        needed = clause.alternatives[0]
        if libc and needed.name == "libc6" and Version(needed.version or "0") > Version(libc):
            return False
    return True


def _downloader(archive: Archive, fields: Stanza) -> Builder:
    def download(_root: Path, _revision: int, directory: Path) -> None:
        archive.download(fields, directory)

    return download


def _repacker(machine: str, package: dpkg.InstalledPackage) -> Builder:
    def repack(root: Path, _revision: int, directory: Path) -> None:
        # A container may have left out the documentation, so a file can be absent.
        for path in dpkg.files(machine, package):
            source = Path(machine, path)
            if source.is_file():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, root / path, follow_symlinks=False)
        if not any(root.glob(f"usr/lib/*/{LOADER_SONAME}")):
            raise UserError(f"the installed {_PACKAGE} lacks its library", remedy="reinstall it")
        for name in ("shlibs", "symbols", "triggers"):
            source = Path(machine, dpkg.DATABASE, "info", f"{package.qualified_name}.{name}")
            if source.exists():
                staging.write_text(root, f"{staging.CONTROL_DIRECTORY}/{name}", source.read_text())
        fields = {n.title(): v for n, v in package.fields.items() if n.lower() not in _NOT_OF_A_DEB}
        assemble.build(root, fields, {}, watcher.MTIME, directory)

    return repack


def _compiler(architecture: str) -> list[str]:
    triplet = tools.triplet(architecture)
    processor = triplet.partition("-")[0]
    for words in (shlex.split(os.environ.get("CC", "")), ["cc"], [f"{triplet}-gcc"], ["clang"]):
        if words and shutil.which(words[0]):
            target = tools.attempt([*words, "-dumpmachine"]).stdout
            if target.startswith(f"{processor}-"):
                return words
    raise UserError(
        f"{_PACKAGE} {__version__} for {architecture} is not to be had from apt or this machine,"
        " and there is no C compiler to build it",
        remedy=f"install gcc-{triplet.replace('_', '-')} or gcc, with make and libc6-dev;"
        " or name the loader's .deb as an input",
    )


def _builder(compiler: list[str], architecture: str, libc: str | None) -> Builder:
    def build(root: Path, revision: int, directory: Path) -> None:
        library = root / "usr/lib" / tools.triplet(architecture) / LOADER_SONAME
        library.parent.mkdir(parents=True)
        work = root.with_name("source")
        work.mkdir()
        for path in _sources():
            shutil.copy(path, work)
        remedy = f"install libc6-dev and libzstd1 for {architecture}"
        command = [*_MAKE, f"CC={shlex.join(compiler)}"]
        tools.output(command, f"cannot compile {_PACKAGE}", remedy, cwd=work)
        (work / LOADER_SONAME).rename(library)
        needed = _libc_needed(library)
        if libc and Version(needed) > Version(libc):
            cause = f"{_PACKAGE}, compiled here, needs libc6 {needed}, and that suite has {libc}"
            raise UserError(cause, remedy="run convert on that suite, or on an older one")
        shlibs = f"libamdgpu-packs 1 {_PACKAGE} (>= {LEAST_LOADER})\n"
        for name, text in (("shlibs", shlibs), ("triggers", "activate-noawait ldconfig\n")):
            staging.write_text(root, f"{staging.CONTROL_DIRECTORY}/{name}", text)
        watcher.write_copyright(root, _PACKAGE)
        fields = {
            "Package": _PACKAGE,
            "Source": "debgen",
            "Version": watcher.local_version(revision),
            "Architecture": architecture,
            "Maintainer": watcher.MAINTAINER,
            "Depends": f"libc6 (>= {needed}), libzstd1 (>= 1.4.0)",
            "Section": "libs",
            "Priority": "optional",
            "Multi-Arch": "same",
            "Description": "loader for AMD GPU code that is installed in packs\n"
            " It hands the installed packs of a library to the HIP runtime.",
        }
        assemble.build(root, fields, {}, watcher.MTIME, directory)

    return build


def _libc_needed(library: Path) -> str:
    """The newest symbol version that it names, as dpkg-shlibdeps would find."""
    named = re.findall(rb"\0GLIBC_(\d+(?:\.\d+)+)(?=\0)", library.read_bytes())
    return str(max(Version(version.decode()) for version in named))
