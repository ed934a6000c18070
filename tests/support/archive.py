"""Download real packages and sources from the Debian mirror that this machine's apt uses."""

import functools
import os
import subprocess

from .cache import cached
from .needs import need_tools, unavailable

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@functools.cache
def mirror():
    """The main archive's URI: $DEBGEN_TEST_MIRROR, or the one in apt's configuration."""
    if uri := os.environ.get("DEBGEN_TEST_MIRROR"):
        return uri
    return _configured("Debian", "run apt-get update, or set DEBGEN_TEST_MIRROR")


def security_mirror():
    return _configured("Debian-Security", "add it to apt's sources, and run apt-get update")


def _configured(label, remedy):
    need_tools("apt-get")
    uris = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}"], text=True
    ).split()
    if not uris:
        unavailable(f"apt knows no {label} mirror: {remedy}")
    return uris[0]


def apt_environment(suite, arch="amd64"):
    """An environment in which apt tools see only this suite and architecture."""

    def write_config(directory, root):
        (directory / "apt.conf").write_text(
            f'Dir "{root}/";\nDir::State::status "{root}/status";\n'
            f'APT::Architecture "{arch}";\nAPT::Architectures {{ "{arch}"; }};\n'
            'Acquire::Check-Valid-Until "false";\nAcquire::Languages "none";\n'
            'Acquire::Retries "3";\nAPT::Sandbox::User "root";\n'
        )

    def make(root):
        for directory in ("apt.conf.d", "preferences.d"):
            (root / "etc/apt" / directory).mkdir(parents=True)
        for directory in ("lib/apt/lists", "cache/apt/archives"):
            (root / "var" / directory).mkdir(parents=True)
        (root / "status").touch()
        (root / "etc/apt/sources.list").write_text(
            "".join(
                f"{t} [signed-by={KEYRING}] {mirror()} {suite} main\n" for t in ("deb", "deb-src")
            )
        )
        write_config(root, root)
        environment = {**os.environ, "APT_CONFIG": str(root / "apt.conf")}
        subprocess.run(["apt-get", "-qq", "--error-on=any", "update"], env=environment, check=True)
        write_config(root, root.with_suffix(""))

    return {**os.environ, "APT_CONFIG": str(cached(f"apt/{suite}-{arch}", make) / "apt.conf")}


def _fetch(name, suite, arch, pattern, *arguments):
    def make(directory):
        # A mirror may lack a source's extra tarballs, so the wanted file decides, not apt's status.
        result = subprocess.run(
            ["apt-get", "-qq", *arguments], cwd=directory, env=apt_environment(suite, arch),
            capture_output=True, text=True, check=False,
        )  # fmt: skip
        if not any(directory.glob(pattern)):
            raise AssertionError(f"cannot download {name} from {suite}:\n{result.stderr}")

    return next(cached(f"downloads/{suite}-{arch}/{name}", make).glob(pattern))


def binary_package(suite, package, arch="amd64"):
    """The path of the archive's .deb."""
    return _fetch(package, suite, arch, "*.deb", "download", package)


def unpacked_package(suite, package, arch="amd64"):
    """A directory that holds the files of the archive's .deb. Do not change it."""
    deb = binary_package(suite, package, arch)
    return cached(
        f"unpacked/{suite}-{arch}/{package}",
        lambda directory: subprocess.run(["dpkg-deb", "-x", deb, directory], check=True),
    )


def packaging_tarball(suite, source):
    """The path of the source package's debian.tar."""
    arguments = ("source", "--diff-only", "--only-source", source)
    return _fetch(f"{source}.debian", suite, "amd64", "*.debian.tar.?z", *arguments)


def upstream_tarball(suite, source):
    """The path of the source package's orig.tar."""
    arguments = ("source", "--tar-only", "--only-source", source)
    return _fetch(f"{source}.orig", suite, "amd64", "*.orig.tar.?z", *arguments)
