"""Small fat packages, and an archive that offers them as Debian would."""

import itertools
import os
import struct
import subprocess
import time

from debgen.base import deb822
from tests.formats import samples

LIBDIR = "usr/lib/x86_64-linux-gnu"
TARGETS = ("gfx906", "gfx1030", "gfx1100")
GROUPS = ("gfx9-gcn", "gfx10", "gfx11")
SUPPORT = {"libamdgpu-packs1"}
_SECONDS = itertools.count(int(time.time()))


def code_object(target):
    """With a loaded segment, without which the cutter leaves its debug information alone."""
    code = bytearray(samples.code_object(target, debug=1000))
    struct.pack_into("<Q", code, 32, 64)  # e_phoff
    struct.pack_into("<H", code, 56, 1)  # e_phnum
    loaded = code.index(b"\0.text\0") - 1000  # The sections' names follow the debug information.
    struct.pack_into("<IIQQQQQQ", code, 64, 1, 5, 0, 0, 0, loaded, loaded, 4096)
    return bytes(code)


def write_deb(directory, package, version="1.0-1", files=None, control_files=None, **fields):
    """An underscore in a field's name stands for a hyphen."""
    fields = {
        "Package": package,
        "Version": version,
        "Architecture": "amd64",
        "Maintainer": "debgen tests <tests@debgen.example>",
        "Description": "a sample\n It has kernels.",
        **{name.replace("_", "-"): value for name, value in fields.items()},
    }
    files = {f"usr/share/doc/{package}/copyright": b"CC0\n", **(files or {})}
    parents = {path[:at]: None for path in files for at, c in enumerate(path) if c == "/"}
    control = samples.tar({"control": deb822.dump(fields).encode(), **(control_files or {})})
    members = [
        ("debian-binary", b"2.0\n"),
        ("control.tar", control),
        ("data.tar", samples.tar({"": None, **parents, **files})),
    ]
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{package}_{version}_amd64.deb"
    path.write_bytes(samples.ar(members))
    return path


def library_files(code, name="foo"):
    """The library, and data files that are named as Tensile's are."""
    files = {
        f"{LIBDIR}/lib{name}.so.0.1": code,
        f"{LIBDIR}/lib{name}.so.0": ("symlink", f"lib{name}.so.0.1"),
    }
    for isa in (*TARGETS, "fallback"):
        files[f"{LIBDIR}/{name}/library/TensileLibrary_{isa}.dat"] = isa.encode()
    return files


def write_stack(directory, code, version="1.0-1"):
    """libfoo0 with its -dev, libbar0 that uses it, and a program without GPU code on top."""
    hip = {"X_ROCm_GPU_Architecture": " ".join(TARGETS), "Installed_Size": "100000"}
    return [
        write_deb(directory, "libfoo0", version, library_files(code), **hip),
        write_deb(directory, "libfoo-dev", version, Depends=f"libfoo0 (= {version})"),
        write_deb(
            directory,
            "libbar0",
            "2.0-1",
            library_files(code, "bar"),
            Depends="libfoo0 (>= 1)",
            **hip,
        ),
        write_deb(directory, "app", "3.0-1", Depends="libbar0 (>= 2)"),
    ]


def index(directory, **release):
    """`release` has the fields of a Release file, such as Label."""
    listing = subprocess.check_output(["apt-ftparchive", "packages", "."], cwd=directory)
    (directory / "Packages").write_bytes(listing)
    # apt takes an index of the same size and second for the one in its cache.
    second = next(_SECONDS)
    os.utime(directory / "Packages", (second, second))
    if release:
        options = [f"-oAPT::FTPArchive::Release::{name}={text}" for name, text in release.items()]
        text = subprocess.check_output(["apt-ftparchive", *options, "release", "."], cwd=directory)
        (directory / "Release").write_bytes(text)
        os.utime(directory / "Release", (second, second))
    return directory


def apt_environment(root, *sources):
    """For an apt that knows these sources and nothing of this machine."""
    for name in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial"):
        (root / name).mkdir(parents=True, exist_ok=True)
    (root / "etc/apt/sources.list").write_text("".join(f"{line}\n" for line in sources))
    (root / "apt.conf").write_text(
        f'Dir "{root}/";\nDir::State::status "/dev/null";\nDir::Cache "";\n'
        'APT::Architecture "amd64";\nAPT::Architectures { "amd64"; };\n'
    )
    return {"APT_CONFIG": str(root / "apt.conf"), "XDG_CACHE_HOME": str(root / "cache")}


def seen_by_apt(root, repository, trust="trusted=yes"):
    """Each package's version, once the real apt has fetched and checked all that is indexed."""
    env = {**os.environ, **apt_environment(root, f"deb [{trust}] file:{repository} ./")}

    def apt(*command):
        result = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    apt("apt-get", "update", "--error-on=any")
    stanzas = list(deb822.stanzas(apt("apt-cache", "dumpavail")))
    apt("apt-get", "download", *(stanza.package for stanza in stanzas))
    for deb in root.glob("*.deb"):
        deb.unlink()
    return {stanza.package: stanza["Version"] for stanza in stanzas}


def snapshot(directory):
    """By relative path, each file's contents and time."""
    return {
        str(path.relative_to(directory)): path.is_file()
        and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in directory.rglob("*")
    }
